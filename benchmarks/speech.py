"""Speech: what the stages keep of clean clips, of noise, of wrong transcripts and of copies.

python benchmarks/speech.py [--data FOLDER] [--model WHISPER] [--hour]
"""

import argparse
import io
import itertools
import json
import resource
import tempfile
import time
import wave
from pathlib import Path

import numpy as np
from made_up_clips import not_speech, sound_file
from process_tree import processor

from classifiers.media.speech_model import find_recognizer
from classifiers.media.voice_activity import VoiceActivity, find_voice_model
from curation.language import LanguageIdentifier, LanguageSettings, check_language
from curation.media.speech.audio import RATE, decode_audio, to_flac, to_samples
from curation.media.speech.fingerprint import fingerprint
from curation.media.speech.privacy import find_spoken_pii
from curation.media.speech.segments import find_segments
from curation.media.speech.settings import SegmentSettings, SpeechCopySettings, TranscriptSettings
from curation.media.speech.transcripts import check_heard, distance, find_passage
from curation.privacy import PiiSettings
from tools.data import DATA

VOICE = VoiceActivity(find_voice_model(None))
COPIES = {
    "MP3 at 32 kbit/s": lambda clip: to_samples(sound_file(clip, "mp3", "libmp3lame", 22_050, bit_rate=32_000)),
    "AAC at 48 kbit/s": lambda clip: to_samples(sound_file(clip, "adts", "aac", 44_100, bit_rate=48_000)),
    "Opus at 16 kbit/s": lambda clip: to_samples(sound_file(clip, "ogg", "libopus", bit_rate=16_000)),
    "telephone": lambda clip: to_samples(sound_file(clip, "wav", "pcm_mulaw", 8_000)),
    "softer, with silence added": lambda clip: np.pad(clip / 2, (12_345, 30_000)),
    "noise at -30 dB": lambda clip: clip + np.random.default_rng(0).normal(0, clip.std() / 31.6, len(clip)),
    "first half alone": lambda clip: clip[: len(clip) // 2],
}


def segments(file, has_transcript):
    return find_segments(VOICE.score(decode_audio(file, np.inf)), SegmentSettings(), has_transcript)


def cut_long_recordings(clips):
    for minutes in (6, 60):
        with tempfile.TemporaryFile() as file:
            with wave.open(file, "wb") as recording:
                recording.setparams((1, 2, RATE, 0, "NONE", ""))
                endless = itertools.cycle(clips)
                while recording.tell() < 60 * minutes * RATE:
                    recording.writeframes((next(endless) * 32768).astype("<i2").tobytes())
            file.seek(0)
            start = time.process_time()
            lengths = [len(each.samples) / RATE for each in segments(file, False) if to_flac(each.samples)]
        spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(
            f"{minutes} minutes: {len(lengths)} segments of at most {max(lengths):.1f} s, in "
            f"{spent:.1f} CPU-seconds; peak {peak} MB"
        )


def compare_transcripts(rows, clips, model):
    from classifiers.media.speech_recognition import Recognizer

    recognizer, written, settings = Recognizer(find_recognizer(model)[0]), LanguageIdentifier(), TranscriptSettings()
    start = time.process_time()
    heard = [recognizer.hear(clip, written.identify(row["text"])[0]) for row, clip in zip(rows, clips, strict=True)]
    print(f"{model}: {sum(map(len, clips)) / RATE / (time.process_time() - start):.2f} s of sound a CPU-second")
    pairs, texts = list(zip(rows, heard, strict=True)), [row["text"] for row in rows]
    for name, passes in {
        "language is right": lambda row, each: each.language == row["language"],
        "language is sure enough": lambda _, each: not check_language(*each[1:3], LanguageSettings()),
        "fit to be the transcript": lambda _, each: not check_heard(each, settings),
        "no personal data": lambda row, each: not find_spoken_pii(f"{row['text']}\n{each.text}", PiiSettings()),
        "found exactly in all the transcripts joined": lambda row, each: (
            find_passage(" ".join(texts), each).split() == row["text"].split()
        ),
    }.items():
        print(f"  {name}: {sum(itertools.starmap(passes, pairs))} of {len(pairs)}")
    for name, distances in {
        "own transcript": [distance(row["text"], each) for row, each in pairs],
        "another clip's": [distance(text, each) for row, each in pairs for text in texts if text != row["text"]],
        "first half of its own": [distance(row["text"][: len(row["text"]) // 2], each) for row, each in pairs],
    }.items():
        kept = sum(each <= settings.max_distance for each in distances)
        print(f"  {name}: {kept} of {len(distances)} kept, at distances {min(distances):.2f} to {max(distances):.2f}")


def compare_copies(rows, clips):
    threshold, vectors = SpeechCopySettings().threshold, np.array(list(map(fingerprint, clips)))
    print(f"Distinct clips: cosines up to {np.tril(vectors @ vectors.T, -1).max():.2f}, against {threshold}")
    # The fingerprint's constants were chosen on the other half.
    held_out = np.argsort([row["file"] for row in rows])[1::2]
    for name, change in COPIES.items():
        cosines = [fingerprint(change(clips[at])) @ vectors[at] for at in held_out]
        print(f"  {name}: {sum(each >= threshold for each in cosines)} of {len(cosines)} found")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "media" / "speech")
    parser.add_argument("--model", default=TranscriptSettings().model)
    parser.add_argument("--hour", action="store_true", help="also cut an hour-long recording")
    options = parser.parse_args()
    print(processor())
    rows = [json.loads(line) for line in (options.data / "transcripts.jsonl").read_text().splitlines()]
    files = [(options.data / row["file"]).read_bytes() for row in rows]
    clips, noises = list(map(to_samples, files)), list(map(sound_file, not_speech().values()))
    for name, sounds in {"Clean clips": files, "Silence, noise and tones": noises}.items():
        print(f"{name} with speech: {sum(any(segments(io.BytesIO(each), True)) for each in sounds)} of {len(sounds)}")
    if options.hour:
        cut_long_recordings(clips)
    compare_copies(rows, clips)
    compare_transcripts(rows, clips, options.model)


if __name__ == "__main__":
    main()
