"""Which images are copies of each other: their vectors are close, their layouts agree, and so do their texts."""

import numpy as np
from PIL import Image

from curation.dedup.clusters import BAND, link_bands
from curation.dedup.groups import make_rows
from curation.dedup.semantic import cosines, quantize
from curation.hashing import scramble
from curation.words import split_words

# To an image encoder, two pages of a book look alike. A MinHash of their pairs of words tells them apart.
_HASHES, _FEWEST_WORDS, _LEAST_AGREEING = 32, 6, 16
# So do two photographs of one subject. Where light and dark lie, in 8 × 8 cells, tells most of those apart.
_CELLS, _LEAST_CORRELATION = 8, 0.7
_ROWS_AT_ONCE = 256


def member_type(size: int) -> np.dtype:
    """An image in the cluster `key`, for fingerprints of this many bytes. `id` is the start of its own."""
    place = [("key", "<u8"), ("block", "<u4"), ("row", "<u4"), ("id", "<u8")]
    checks = [("words", "u1", (_HASHES,)), ("layout", "i1", (_CELLS**2,))]
    return np.dtype([*place, *checks, ("vector", "i1", (size - _HASHES - _CELLS**2,))])


def fingerprint(vector: np.ndarray, text: str, image: Image.Image | None = None) -> bytes:
    """The `words`, `layout` and `vector` of a member. Zeros agree with all, as for the few words of a watermark."""
    words, least = split_words(text).hashes, np.zeros(_HASHES, np.uint64)
    if len(words) >= _FEWEST_WORDS:
        pairs = scramble(words[:-1]) + words[1:]
        least = np.array([scramble(pairs + np.uint64(seed)).min() for seed in range(_HASHES)]) % 255 + 1
    layout = layout_of(image) if image else np.zeros(_CELLS**2, np.int8)
    return least.astype(np.uint8).tobytes() + layout.tobytes() + quantize(vector).tobytes()


def layout_of(image: Image.Image) -> np.ndarray:
    cells = np.asarray(image.convert("L").resize((_CELLS, _CELLS), Image.Resampling.BILINEAR), float).ravel()
    return quantize(cells - cells.mean())


def layouts_agree(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each left one with each right one, or with its mirror image."""
    mirrored = right.reshape(-1, _CELLS, _CELLS)[..., ::-1].reshape(right.shape)
    correlations = np.maximum(cosines(left, right), cosines(left, mirrored))
    return (correlations >= _LEAST_CORRELATION) | ~left.any(1, keepdims=True) | ~right.any(1)


def link_copies(members: np.ndarray, threshold: float) -> np.ndarray:
    """Links from each image to the first of its connected component in each cluster: n - 1 for n copies."""
    members = members[members["key"].argsort(kind="stable")]
    labels, done = np.zeros(len(members), np.uint64), 0
    for cluster in np.split(members, np.flatnonzero(np.diff(members["key"])) + 1):
        labels[done : done + len(cluster)] = done + _components(cluster, threshold)
        done += len(cluster)
    return link_bands(make_rows(BAND, len(members), key=labels, block=members["block"], row=members["row"]))


def _components(cluster: np.ndarray, threshold: float) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph

    labels, words, has_text = np.arange(len(cluster)), cluster["words"], np.any(cluster["words"], axis=1)
    for start in range(0, len(cluster), _ROWS_AT_ONCE):
        new, seen = cluster[start : start + _ROWS_AT_ONCE], cluster[: start + _ROWS_AT_ONCE]
        is_close = cosines(new["vector"], seen["vector"]) >= threshold
        ends, others = np.nonzero(is_close & layouts_agree(new["layout"], seen["layout"]))
        ends += start
        agree = ~(has_text[ends] & has_text[others])
        agree[~agree] = (words[ends[~agree]] == words[others[~agree]]).sum(1) >= _LEAST_AGREEING
        edges = coo_array(
            (np.ones(agree.sum(), bool), (labels[ends[agree]], labels[others[agree]])), (len(labels),) * 2
        )
        labels = csgraph.connected_components(edges, directed=False)[1][labels]
    return labels
