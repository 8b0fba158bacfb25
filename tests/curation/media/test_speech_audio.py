import io
import socket
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.made_up_clips import not_speech, sound_file, video_file
from classifiers.media.voice_activity import VoiceActivity, find_voice_model
from curation.media.containers import Unfit
from curation.media.speech.audio import RATE, decode_audio, to_flac, to_samples
from curation.media.speech.fingerprint import fingerprint
from curation.media.speech.segments import FRAME, Frame, find_segments
from curation.media.speech.settings import SegmentSettings, SpeechCopySettings
from fodder_core.errors import FodderError

TONE = 0.5 * np.sin(2 * np.pi * 440 * np.arange(2 * RATE) / RATE)


def reason(data, max_seconds=100):
    with pytest.raises(Unfit) as unfit:
        list(decode_audio(io.BytesIO(data), max_seconds))
    return unfit.value.drop.reason


@pytest.mark.parametrize(
    "form",
    [
        ("wav", "pcm_s24le", 44_100, "stereo"),
        ("wav", "pcm_mulaw", 8_000, "mono"),
        ("flac", "flac", 48_000, "5.1"),
        ("mp3", "libmp3lame", 22_050, "stereo"),
        ("ogg", "libopus", 48_000, "mono"),
        ("ipod", "aac", 44_100, "stereo"),
        ("aiff", "pcm_s16be", 32_000, "mono"),
    ],
)
def test_every_format_keeps_its_length_and_pitch(form):
    samples = to_samples(sound_file(TONE, *form))
    assert len(samples) / RATE == pytest.approx(2, abs=0.05)
    assert np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples) == pytest.approx(440, abs=1)


def test_joined_mp3_files_of_two_rates_are_read_to_the_end():
    parts = [sound_file(TONE, "mp3", "libmp3lame", rate, tags={"title": "part"}) for rate in (44_100, 22_050)]
    assert len(to_samples(b"".join(parts))) / RATE == pytest.approx(4, abs=0.2)


def test_a_video_gives_its_sound_track():
    pictures = [Image.new("RGB", (64, 48))] * 5
    assert len(to_samples(video_file(pictures, sound=True))) / RATE == pytest.approx(0.5, abs=0.05)
    assert reason(video_file(pictures)) == "no_sound"


def test_flac_loses_nothing():
    samples = np.random.default_rng(0).integers(-32768, 32768, 70_001).astype(np.int16)
    assert (to_samples(to_flac(samples)) * 32768 == samples).all()


def test_the_limit_on_duration_holds_where_the_header_understates_it():
    flac = bytearray(sound_file(TONE, "flac", "flac"))
    assert reason(bytes(flac), max_seconds=1) == "too_long"
    flac[22:26] = (100).to_bytes(4)  # STREAMINFO's count of samples.
    assert reason(bytes(flac), max_seconds=1) == "too_long"


def test_a_tiny_sample_rate_is_not_blown_up():
    with wave.open(file := io.BytesIO(), "wb") as recording:
        recording.setparams((1, 2, 100, 0, "NONE", ""))
        recording.writeframes(bytes(2000))
    assert reason(file.getvalue()) == "low_sample_rate"


@pytest.mark.parametrize("data", [b"", b"<html>Not found</html>", b"RIFF" + bytes(500)])
def test_other_bytes_are_damage(data):
    assert reason(data) == "damaged_record"


def test_a_playlist_opens_no_file_and_no_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp3").write_bytes(sound_file(TONE, "mp3", "libmp3lame"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for name in ("other.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/other.mp3"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:2,\n{name}\n#EXT-X-ENDLIST\n"
            for playlist in (hls, f"ffconcat version 1.0\nfile {name}\n"):
                assert reason(playlist.encode()) == "damaged_record"
        with pytest.raises(BlockingIOError):
            server.accept()


def frames_of(runs):
    """From pairs of a score and a number of frames. Each frame's samples are its number."""
    scores = [score for score, count in runs for _ in range(count)]
    return [Frame(at, np.full(FRAME, at, np.int16), score) for at, score in enumerate(scores)]


def spans(runs, has_transcript=False, **settings):
    found = find_segments(frames_of(runs), SegmentSettings(**settings), has_transcript)
    return [(each.samples[0], each.samples[-1] + 1) for each in found]


def test_long_pauses_are_left_out_but_a_short_recording_with_a_transcript_stays_whole():
    runs = [(0, 100), (0.9, 50), (0, 30), (0.9, 50), (0.7, 200), (0.9, 20), (0, 100)]
    assert spans(runs) == [(100 - 12, 230 + 12), (430 - 12, 450 + 12)]
    assert spans(runs, has_transcript=True) == [(0, 550)]


def test_long_speech_is_cut_in_its_longest_pause():
    (_, end), (start, _) = spans([(1, 1000), (0, 5), (1, 300), (0, 20), (1, 300), (0, 5), (1, 1000)])
    assert 1305 < end == start < 1325


@given(st.lists(st.tuples(st.sampled_from([0, 0.6, 0.8]), st.integers(1, 120)), max_size=12), st.booleans())
def test_segments_hold_all_speech_once_and_are_short_enough(runs, has_transcript):
    frames, settings = frames_of(runs), SegmentSettings(max_seconds=5, min_speech_seconds=0.01)
    found = list(find_segments(frames, settings, has_transcript))
    numbers = [number for each in found for number in each.samples[::FRAME]]
    assert numbers == sorted(set(numbers))
    assert {frame.number for frame in frames if frame.score > 0.7} <= set(numbers)
    assert all(len(each.samples) <= 5 * RATE for each in found)
    assert [each.start for each in found] == pytest.approx([each.samples[0] * 0.032 for each in found])


def test_a_segment_is_given_before_the_next_minutes_are_read():
    frames = iter(frames_of([(1, 6000)]))
    next(find_segments(frames, SegmentSettings(), has_transcript=True))
    assert next(frames).number == 1876


def test_the_voice_model_finds_speech_and_none_in_noise(shared_data):
    voice = VoiceActivity(find_voice_model(None))

    def has_speech(data):
        return any(find_segments(voice.score(decode_audio(io.BytesIO(data), 100)), SegmentSettings(), True))

    assert has_speech((shared_data / "media/speech/fleurs-en-004.ogg").read_bytes())  # The softest clip.
    assert [name for name, noise in not_speech(2).items() if has_speech(sound_file(noise))] == []


def test_another_file_is_refused_as_the_voice_model(tmp_path):
    (tmp_path / "vad.onnx").write_text("no model")
    with pytest.raises(FodderError, match="not Silero"):
        find_voice_model(str(tmp_path / "vad.onnx"))


def test_a_copy_has_the_fingerprint_of_its_original_and_the_same_voice_does_not(shared_data):
    clip, other = (to_samples((shared_data / f"media/speech/LJ001-000{n}.wav").read_bytes()) for n in (2, 8))
    copy = to_samples(sound_file(np.pad(clip / 3, (5000, 9000)), "mp3", "libmp3lame", 22_050, bit_rate=32_000))
    assert fingerprint(clip) @ fingerprint(copy) > SpeechCopySettings().threshold
    assert fingerprint(clip) @ fingerprint(other) < 0.5
