"""How many edited copies of photographs `fodder media curate` finds, beside two perceptual hashes.

python benchmarks/media.py copies

Every second photograph of the sample sets the thresholds, and the others are scored. Each has edits of its own.
"""

import io
import random
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from classifiers.media.copies import CopyEncoder
from classifiers.media.vision import find_model
from curation.dedup.semantic import cosines, quantize
from curation.media import hashes, pictures
from curation.media.copies import layout_of, layouts_agree
from curation.media.settings import CopySettings
from tools.data import DATA

TUNING, SCORED = slice(0, None, 2), slice(1, None, 2)
WANTED = 0.98


def resized(image: Image.Image, lots: random.Random) -> Image.Image:
    scale = lots.uniform(0.3, 0.7)
    return image.resize((round(scale * image.width), round(scale * image.height)), Image.Resampling.BICUBIC)


def recompressed(image: Image.Image, lots: random.Random) -> Image.Image:
    image.save(file := io.BytesIO(), lots.choice(["JPEG", "WEBP"]), quality=lots.randint(15, 50))
    return pictures.decode(file.getvalue())


def cropped(image: Image.Image, lots: random.Random) -> Image.Image:
    left, top, right, bottom = (lots.uniform(0, 0.1) for _ in range(4))
    return image.crop((left * image.width, top * image.height, (1 - right) * image.width, (1 - bottom) * image.height))


def mirrored(image: Image.Image, lots: random.Random) -> Image.Image:
    return ImageOps.mirror(image)


def watermarked(image: Image.Image, lots: random.Random) -> Image.Image:
    """Half-transparent letters anywhere, across a third to two thirds of the width."""
    text = lots.choice(["© Stock Pictures", "photos.example.com", "PREVIEW ONLY", "All rights reserved"])
    width = lots.uniform(1 / 3, 2 / 3) * image.width
    font = ImageFont.load_default(100 * width / ImageFont.load_default(100).getlength(text))
    place = lots.uniform(0, image.width - width), lots.uniform(0, 0.9) * image.height
    ImageDraw.Draw(layer := Image.new("RGBA", image.size)).text(
        place, text, (255, 255, 255, lots.randint(100, 200)), font
    )
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def all_five(image: Image.Image, lots: random.Random) -> Image.Image:
    for edit in (cropped, mirrored, watermarked, resized, recompressed):
        image = edit(image, lots)
    return image


EDITS = (resized, recompressed, cropped, mirrored, watermarked, all_five)


def make_versions() -> list[Image.Image]:
    """For each photograph in turn, itself and then its copies."""
    versions = []
    for path in sorted((DATA / "media/images").glob("*.jpg")):
        image, lots = pictures.decode(path.read_bytes()), random.Random(path.name)
        versions += [image, *(edit(image, lots) for edit in EDITS)]
    return versions


def compare_hashes(hash: Callable[[Image.Image], bytes], versions: list[Image.Image]) -> np.ndarray:
    """The share of equal bits. The mirror image is tried too, as a careful user would."""
    own, mirror = (
        np.unpackbits(np.array([list(hash(view(each))) for each in versions], np.uint8), axis=1) * 2.0 - 1
        for view in (lambda image: image, ImageOps.mirror)
    )
    return (np.maximum(own @ own.T, own @ mirror.T) / own.shape[1] + 1) / 2


def show(name: str, likeness: np.ndarray, threshold: float | None) -> None:
    """Without a threshold, it takes the lowest that joins no two of the tuning photographs."""
    count = len(likeness) // (1 + len(EDITS))
    likeness = likeness.reshape(count, 1 + len(EDITS), count, 1 + len(EDITS))
    copies = likeness[np.arange(count), 0, np.arange(count), 1:]
    distinct = np.where(np.eye(count, dtype=bool), -1, likeness.max((1, 3)))
    distinct = np.maximum(distinct, distinct.T)
    if threshold is None:
        threshold = np.nextafter(distinct[TUNING, TUNING].max(), 1)
    else:
        enough = np.quantile(copies[TUNING, :-1], 1 - WANTED, method="lower")
        print(f"{name}: up to a threshold of {enough:.3f}, {WANTED:.0%} of the tuning copies of one edit are found.")
    found = copies[SCORED] >= threshold
    print(f"{name} from {threshold:.3f}: {found[:, :-1].sum()} of {found[:, :-1].size} copies of one edit are found.")
    print("  " + ", ".join(f"{edit.__name__} {share:.0%}" for edit, share in zip(EDITS, found.mean(0), strict=True)))
    pairs = distinct[np.triu_indices(count, 1)]
    print(f"  {(pairs >= threshold).sum()} of {len(pairs):,} pairs of photographs are joined by any of their versions.")
    print(f"  The closest pair has {pairs.max():.3f}.")


def measure_copies() -> None:
    versions, settings = make_versions(), CopySettings()
    vectors = quantize(CopyEncoder(find_model(settings.model, "dedup")[0]).embed(versions))
    layouts, likeness = np.array(list(map(layout_of, versions))), cosines(vectors, vectors)
    show(f"{settings.model} and layouts", likeness * layouts_agree(layouts, layouts), settings.threshold)
    show(f"{settings.model} alone", likeness, settings.threshold)
    for hash in (hashes.pdq, hashes.phash):
        show(hash.__name__, compare_hashes(hash, versions), None)
