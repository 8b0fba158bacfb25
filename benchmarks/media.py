"""The speed, the memory and the accuracy of `fodder media curate`, on the sample photographs, clips and recordings.

python benchmarks/media.py [image] [video] [speech] [memory] [clips] [match] [copies] [--set KEY=VALUE]...

A modality's part runs the command on a tenth of its sample, and on all of it. `memory` does so with many more images,
and without the models, whose memory is the same for any input. With no part named, all run.
"""

import argparse
import io
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from process_tree import measure, processor

from fodder_core.manifest import read_manifest
from fodder_core.summary import read_summary
from tools.data import DATA

SAMPLES = {"image": DATA / "media/images", "video": DATA / "media/video", "speech": DATA / "media/speech"}
PARTS = [*SAMPLES, "memory", "clips", "match", "copies"]
WITHOUT_MODELS = ("--skip", "quality,dedup,ocr,unsafe,faces")
SHARDS, IMAGES_A_SHARD = (1, 10, 50), 540


def read_rows(modality: str) -> list[dict]:
    if modality == "video":
        from video import CAPTIONS

        return [{"file": name, "captions": captions} for name, captions in CAPTIONS.items()]
    [table] = SAMPLES[modality].glob("*.jsonl")
    return list(map(json.loads, table.read_text().splitlines()))


def run(inputs: list[Path], output: Path, options: list[str]) -> None:
    """In one process, from its start to its end."""
    command = [sys.executable, "-m", "fodder", "media", "curate", *map(str, inputs), "--output", str(output)]
    usage = measure([*command, "--workers", "1", *options], output.with_suffix(".log"))
    counts, stages = read_manifest(str(output)).counts, read_summary(str(output))["cpu"]
    print(
        f"{output.name}: {counts.records:,} records, {counts.kept:,} kept, {usage.cpu_seconds:.0f} CPU-seconds, "
        f"{counts.records / usage.cpu_seconds:.3g} records a CPU-second, {max(map(max, usage.megabytes.values())):,} MB"
    )
    dearest = sorted(stages, key=stages.get, reverse=True)[:5]
    print("  CPU-seconds in", ", ".join(f"{name} {stages[name]:.0f}" for name in dearest), flush=True)


def measure_sample(modality: str, folder: Path, options: list[str]) -> None:
    for name, step in ((f"{modality}-tenth", 10), (modality, 1)):
        (inputs := folder / f"{name}-input").mkdir()
        rows = read_rows(modality)[::step]
        (inputs / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        for row in rows:
            shutil.copy(SAMPLES[modality] / row["file"], inputs)
        run([inputs], folder / name, options)


def measure_memory(folder: Path) -> None:
    rows, shards = read_rows("image"), [folder / f"{number:05}.tar" for number in range(max(SHARDS))]
    for path in shards:
        with tarfile.open(path, "w") as shard:
            for number in range(IMAGES_A_SHARD):
                row = rows[number % len(rows)]
                members = {"jpg": (SAMPLES["image"] / row["file"]).read_bytes(), "txt": row["captions"][0].encode()}
                for extension, content in members.items():
                    header = tarfile.TarInfo(f"{number}.{extension}")
                    header.size = len(content)
                    shard.addfile(header, io.BytesIO(content))
    for count in SHARDS:
        run(shards[:count], folder / f"memory-{count}", list(WITHOUT_MODELS))


def measure_clips(folder: Path, options: list[str]) -> None:
    """The sample has too few clips for a tenth, so this repeats one, with dedup off."""
    for count in (1, 10):
        (inputs := folder / f"clips-{count}-input").mkdir()
        for number in range(count):
            shutil.copy(SAMPLES["video"] / "sign-book.mkv", inputs / f"{number}.mkv")
        run([inputs], folder / f"clips-{count}", [*options, "--skip", "dedup"])


def measure_match() -> None:
    """On the photographs that the threshold was not chosen on: each with its first caption, and with the others'."""
    from media_copies import SCORED

    from classifiers.media.matching import Matcher, find_matcher
    from curation.media import pictures
    from curation.media.settings import MatchSettings

    rows, matcher = read_rows("image")[SCORED], Matcher(find_matcher(settings := MatchSettings())[0])
    images = matcher.embed_images([pictures.decode((SAMPLES["image"] / row["file"]).read_bytes()) for row in rows])
    stays = images @ matcher.embed_texts([row["captions"][0] for row in rows]).T >= settings.min_score
    swapped = stays[~np.eye(len(rows), dtype=bool)]
    print(f"match: {stays.trace()} of {len(rows)} true pairs stay, and {swapped.sum()} of {swapped.size:,} swapped.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=[*PARTS, []])
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--output", type=Path, help="Keep the curated folders here.")
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.output or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for part in arguments.parts or PARTS:
            if part in SAMPLES:
                measure_sample(part, folder, [f"--set={each}" for each in arguments.set])
            elif part == "memory":
                measure_memory(folder)
            elif part == "clips":
                measure_clips(folder, [f"--set={each}" for each in arguments.set])
            elif part == "match":
                measure_match()
            else:
                from media_copies import measure_copies

                measure_copies()


if __name__ == "__main__":
    main()
