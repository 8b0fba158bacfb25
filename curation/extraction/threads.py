"""Threads and questions, whose replies are content even where they are marked up like a blog's comments."""

import re

import numpy as np

from curation.extraction import words as w
from curation.extraction.features import PAGE_TYPES, Lexicon, MeasuredOutline, score_page_types

_ADDRESS = re.compile(r"forum|thread|discuss|viewtopic|/(?:questions?|issues|pull|comments|t)/|/item\?", re.I)
_FORUM_LIKENESS = 3
_SHORTEST_REPLY = 50
_NO_REPLY = ("navigation", "footer", "aside", "promotion", "prompt", "overlay", "hidden", "credits")


def looks_like_a_forum(page: MeasuredOutline, lexicon: Lexicon) -> bool:
    likeness = dict(zip(PAGE_TYPES, score_page_types(page, lexicon).tolist(), strict=True))
    return likeness["forum"] > max(_FORUM_LIKENESS, likeness["article"])


def is_thread(page: MeasuredOutline, url: str, source: bytes) -> bool:
    """Say whether its address or its type in schema.org says so, or its comments are each in a form, to be edited."""
    if _ADDRESS.search(url[:500]):
        return True
    comments = page.lies_in("comments", outside=0.02) & (page.sizes > _SHORTEST_REPLY)
    if not comments.any():
        return False
    in_forms = np.flatnonzero(comments & page.lies_in("form") & (page.linked < 0.2))
    likes = page.layout.templates[0, in_forms]
    forms = {(like, _form_around(page, block)) for like, block in zip(likes.tolist(), in_forms.tolist(), strict=True)}
    if len(set(page.copies[in_forms])) > 1 and len(forms) > len(set(likes)):
        return True
    return b"DiscussionForumPosting" in source or b'QAPage"' in source


def _form_around(page: MeasuredOutline, block: int) -> int:
    outline, element = page.outline, page.outline.owners[block]
    for _ in range(6):
        if outline.tags[element] == "form":
            return element
        element = outline.parents[element]
    return 0


def find_replies(page: MeasuredOutline, kept: np.ndarray) -> np.ndarray:
    """Return the posts of a thread that the model passed over: sentences, in markup that several posts share."""
    possible = page.lies_in("comments", "post", "form", outside=0.02) & ~page.lies_in(*_NO_REPLY) & (page.linked < 0.5)
    possible &= (np.bincount(page.copies)[page.copies] == 1) & ~page.has_tag("button")
    sentences = (page.sizes > _SHORTEST_REPLY) & (page.counts[w.DIGITS] < 0.08 * page.sizes)
    likes = page.layout.templates[0]
    written = np.bincount(likes, (possible & sentences) * page.sizes)
    replies = possible & (written > 0.6 * np.bincount(likes, page.sizes))[likes]
    # Where the model has found several posts, text in other markup is remarks on them, or signatures.
    found = _in_several_boxes(page, kept & sentences & page.has_tag("p", "div", "td"))
    return replies & (found if found.any() else _in_several_boxes(page, possible & sentences))


def _in_several_boxes(page: MeasuredOutline, chosen: np.ndarray) -> np.ndarray:
    """Return the blocks with whose markup there are chosen blocks under more than one parent."""
    likes, boxes = page.layout.templates[0], page.layout.parents[page.layout.owners]
    last_box = np.zeros(len(likes), np.int64)
    last_box[likes[chosen]] = boxes[chosen]
    return np.bincount(likes, chosen & (boxes != last_box[likes]))[likes] > 0
