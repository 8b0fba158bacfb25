"""Which images are copies of each other: their vectors are close, and they don't show different texts."""

import numpy as np

from curation.dedup.clusters import BAND, link_bands
from curation.dedup.groups import make_rows
from curation.dedup.semantic import cosines, quantize
from curation.hashing import scramble
from curation.words import split_words

# To an image encoder, two pages of a book look alike. A MinHash of their pairs of words tells them apart.
_HASHES, _FEWEST_WORDS, _LEAST_AGREEING = 32, 6, 16
_ROWS_AT_ONCE = 256


def member_type(size: int) -> np.dtype:
    """An image in the cluster `key`, for fingerprints of this many bytes. `id` is the start of its own."""
    place = [("key", "<u8"), ("block", "<u4"), ("row", "<u4"), ("id", "<u8")]
    return np.dtype([*place, ("words", "u1", (_HASHES,)), ("vector", "i1", (size - _HASHES,))])


def fingerprint(vector: np.ndarray, text: str) -> bytes:
    """The `words` and the `vector` of a member. With as few words as a watermark has, the first are zeros."""
    words, least = split_words(text).hashes, np.zeros(_HASHES, np.uint64)
    if len(words) >= _FEWEST_WORDS:
        pairs = scramble(words[:-1]) + words[1:]
        least = np.array([scramble(pairs + np.uint64(seed)).min() for seed in range(_HASHES)]) % 255 + 1
    return least.astype(np.uint8).tobytes() + quantize(vector).tobytes()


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

    labels, words, has_text = np.arange(len(cluster)), cluster["words"], cluster["words"].any(1)
    for start in range(0, len(cluster), _ROWS_AT_ONCE):
        end = start + _ROWS_AT_ONCE
        ends, others = np.nonzero(cosines(cluster["vector"][start:end], cluster["vector"][:end]) >= threshold)
        ends += start
        agree = ~(has_text[ends] & has_text[others])
        agree[~agree] = (words[ends[~agree]] == words[others[~agree]]).sum(1) >= _LEAST_AGREEING
        edges = coo_array(
            (np.ones(agree.sum(), bool), (labels[ends[agree]], labels[others[agree]])), (len(labels),) * 2
        )
        labels = csgraph.connected_components(edges, directed=False)[1][labels]
    return labels
