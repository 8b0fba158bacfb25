"""From a page's true text, or from snippets of it, to a label and a weight for each block."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")
_SEED = 3
_MOST_CANDIDATES = 40


def split_words(text: str) -> list[str]:
    """Split text as the benchmarks do: lower-case runs of word characters, and each Han character alone."""
    return _WORD.findall(text.lower())


def label_by_text(blocks: Sequence[str], truth: str) -> np.ndarray:
    """Return the share of each block's words that the true text uses, each of whose words can be used once."""
    block_words = [split_words(block) for block in blocks]
    owners = np.repeat(np.arange(len(blocks)), [len(words) for words in block_words])
    used, left_over = _tile([word for words in block_words for word in words], split_words(truth))
    shares = np.bincount(owners, used, len(blocks)) / np.maximum(np.bincount(owners, minlength=len(blocks)), 1)
    # A line too short to start a match, such as a price, still counts where the truth has it as a whole line.
    lines = {tuple(split_words(line)) for line in truth.split("\n")}
    for block in sorted(range(len(blocks)), key=lambda block: -shares[max(block - 3, 0) : block + 4].sum()):
        words = block_words[block]
        if words and not shares[block] and tuple(words) in lines and all(left_over[word] > 0 for word in words):
            shares[block] = 1
            for word in words:
                left_over[word] -= 1
    return shares


def _tile(page: list[str], truth: list[str]) -> tuple[np.ndarray, dict[str, int]]:
    """Cover the truth from left to right with the longest unused runs of the page, the nearest among equals."""
    places = defaultdict(list)
    for place, seed in enumerate(zip(*(page[shift:] for shift in range(_SEED)), strict=False)):
        places[seed].append(place)
    used, left_over = bytearray(len(page)), defaultdict[str, int](int)
    at = last = 0
    while at < len(truth):
        best = (0, 0, 0)
        nearby = sorted(places.get(tuple(truth[at : at + _SEED]), ()), key=lambda place: abs(place - last))
        for place in nearby[:_MOST_CANDIDATES]:
            length, most = 0, min(len(page) - place, len(truth) - at)
            while length < most and page[place + length] == truth[at + length] and not used[place + length]:
                length += 1
            best = max(best, (length, -abs(place - last), place))
        length, _, place = best
        if length < _SEED:
            left_over[truth[at]] += 1
            at += 1
        else:
            used[place : place + length] = b"\1" * length
            at, last = at + length, place + length
    return np.frombuffer(used, np.uint8), left_over


def label_by_snippets(
    blocks: Sequence[str], must_have: Sequence[str], must_not_have: Sequence[str], guess: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return labels, and whether a snippet gave them. The others come from `guess`, another extractor's text."""
    labels = label_by_text(blocks, guess)
    folded = [" ".join(block.split()) for block in blocks]
    certain = np.zeros(len(blocks), bool)
    for snippets, label in ((must_not_have, 0), (must_have, 1)):
        for snippet in snippets:
            found = [block for block, text in enumerate(folded) if " ".join(snippet.split()) in text]
            found = [max(found, key=lambda block: labels[block])] if found and label else found
            labels[found], certain[found] = label, True
    return labels, certain
