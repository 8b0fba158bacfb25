"""Training documents that are copies of validation documents, as when folders were tokenized apart."""

from collections.abc import Sequence

import numpy as np

from mixes.token_files import TokenFile, TokenReader, document_hashes


def without_held_out_copies(files: Sequence[TokenFile], segments: np.ndarray) -> tuple[np.ndarray, int]:
    """An inventory's segments, cut around those copies, and how many there are. One file is in memory at a time."""
    validation = [document_hashes(files[number]) for number in np.unique(segments["file"][segments["held_out"]])]
    if not validation:
        return segments, 0
    held_out, kept, found = np.unique(np.concatenate(validation)), [], 0
    for rows in np.split(segments, np.flatnonzero(np.diff(segments["file"])) + 1):
        if not rows["held_out"][0]:
            file = files[rows["file"][0]]
            hashes = document_hashes(file)
            copies = np.flatnonzero(held_out[held_out.searchsorted(hashes) % len(held_out)] == hashes)
            found += len(copies)
            rows = _cut(rows, copies, TokenReader(file.path).lengths) if len(copies) else rows
        kept.append(rows)
    return np.concatenate(kept), found


def _cut(rows: np.ndarray, documents: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The runs of one file, which cover it, without some of its documents."""
    edges = np.unique(np.concatenate([rows["start"], documents, documents + 1, [len(lengths)]]))
    is_kept = ~np.isin(edges[:-1], documents)
    starts, stops = edges[:-1][is_kept], edges[1:][is_kept]
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    pieces = rows[rows["start"].searchsorted(starts, "right") - 1]
    pieces["start"], pieces["documents"], pieces["tokens"] = starts, stops - starts, offsets[stops] - offsets[starts]
    return pieces
