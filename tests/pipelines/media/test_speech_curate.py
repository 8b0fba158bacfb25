"""Runs on real recordings, with the smallest Whisper."""

import json

import numpy as np
import pytest

from benchmarks.made_up_clips import not_speech, sound_file
from classifiers.media.speech_model import find_recognizer
from classifiers.media.speech_recognition import _windows
from curation.media.speech.audio import RATE, to_samples
from fodder.reports import write_report
from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from tests.curation.media.made_media import write_files
from tests.pipelines.media.curated_media import bytes_of, everything, rows

NUMBER = "four one five five five five zero one three two"


def test_speech_is_cut_checked_transcribed_and_deduplicated(shared_data, tmp_path, fodder):
    folder, out = shared_data / "media/speech", tmp_path / "out"
    texts = {row["file"]: row["text"] for row in map(json.loads, (folder / "transcripts.jsonl").open())}
    names = ("LJ001-0002.wav", "LJ001-0004.wav", "LJ001-0006.wav", "LJ001-0007.wav", "LJ001-0008.wav")
    modern, books, mention, bible, surpassed = (
        (to_samples((folder / name).read_bytes()), texts[name]) for name in names
    )
    chapter = np.concatenate([mention[0], np.zeros(60 * RATE), surpassed[0]])
    pairs = {
        "clean.mp3": (
            sound_file(modern[0], "mp3", "libmp3lame", 44_100, "stereo", tags={"artist": "Annabel"}),
            modern[1],
        ),
        "copy.ogg": (sound_file(np.pad(modern[0], 4000), "ogg", "libopus", 48_000), modern[1][:-1]),
        "right.wav": (sound_file(books[0]), books[1]),
        "swapped.wav": (sound_file(books[0]), f"{bible[1]} {NUMBER}"),
        "number.wav": (sound_file(bible[0]), f"{bible[1]} four one five, double five five, oh one three two"),
        "chapter.flac": (sound_file(chapter, "flac", "flac"), f"Chapter one. {mention[1]} {surpassed[1]} The end."),
        "noise.wav": (sound_file(not_speech(2)["pink noise"]), NUMBER),
    }
    files = {name: data for name, (data, _) in pairs.items()} | {
        f"{name}.txt": text for name, (_, text) in pairs.items()
    }
    files |= {"bare.ogg": (folder / "fleurs-es-006.ogg").read_bytes(), "broken.wav": b"RIFF"}
    overrides = ["speech_transcript.model=openai/whisper-tiny", "input.max_damaged_share=0.5"]
    config = load_config(overrides=overrides, kind="media")
    curate(write_files(tmp_path / "in", files), out, config, execution=Execution(workers=1))
    write_report(out)

    dropped = {row["source"]: row for row in rows(out, "dropped")}
    assert {name: row["reason"] for name, row in dropped.items()} == {
        "copy.ogg": "near_duplicate",
        "swapped.wav": "transcript_mismatch",
        "number.wav": "personal_data",
        "noise.wav": "no_speech",
        "broken.wav": "damaged_record",
    }
    bare, first, second, clean, right = kept = sorted(
        rows(out, "corpus"), key=lambda row: (row["source"], row["start"])
    )
    assert (bare["language"], bare["transcribed"]) == ("es", True) and "luna" in bare["text"].lower()
    assert [row["text"] for row in kept[1:]] == [mention[1], surpassed[1], modern[1], books[1]]
    assert [first["start"], second["start"]] == pytest.approx([0, 65.4], abs=0.3)
    assert dropped["copy.ogg"]["duplicate_of"] == clean["id"]
    assert (to_samples(bytes_of(out, right)) == books[0]).all()
    assert not [secret for secret in (b"Annabel", b"four one five") if secret in everything(out)]
    assert "transcript_distance" in fodder("explain", out, dropped["swapped.wav"]["id"]).out


def test_a_run_without_the_recogniser_still_drops_noise_and_personal_data(shared_data, tmp_path):
    clip = (shared_data / "media/speech/LJ001-0002.wav").read_bytes()
    files = {"bare.wav": clip, "hum.wav": sound_file(not_speech(2)["hum"]), "number.wav": clip, "number.txt": NUMBER}
    config = load_config(skip=["speech_transcript", "dedup"], kind="media")
    curate(write_files(tmp_path / "in", files), out := tmp_path / "out", config, execution=Execution(workers=1))
    assert sorted(row["reason"] for row in rows(out, "dropped")) == ["no_speech", "personal_data"]
    assert [(row["source"], row["text"]) for row in rows(out)] == [("bare.wav", "")]
    assert b"four one five" not in everything(out)


@pytest.mark.parametrize("seconds", [0.3, 30, 30.01, 41, 60, 95])
def test_whisper_gets_all_of_a_segment_in_windows_that_are_neither_too_long_nor_scraps(seconds):
    samples = np.linspace(1, 0, int(seconds * RATE))
    windows = list(_windows(samples))
    assert (np.concatenate(windows) == samples).all()
    assert all(min(seconds, 10) <= len(window) / RATE <= 30 for window in windows)


def test_a_model_that_is_no_whisper_is_refused(tmp_path):
    write_files(tmp_path, {"config.json": "{}", "model.safetensors": b""})
    with pytest.raises(FodderError, match="not a multilingual Whisper"):
        find_recognizer(str(tmp_path))
