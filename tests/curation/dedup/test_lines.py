from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh3_64_intdigest

from curation.dedup import LineDedupSettings
from curation.dedup.lines import ask_lines, find_frequent, hash_lines, in_bucket, lines_to_keep
from curation.document import CODE, MATH, PROSE

LINES = st.tuples(
    st.sampled_from(["", " ", "Home", " Home ", "home", "Page 1", "Page 2"]), st.sampled_from([0, 0, 1, 2])
)


@given(
    st.lists(st.tuples(st.sampled_from(["en", "de"]), st.lists(LINES, min_size=1, max_size=9)), min_size=1, max_size=12)
)
def test_frequent_lines_equal_a_plain_count_of_documents(documents):
    settings = LineDedupSettings(max_count=2)
    keys = [
        hash_lines("\n".join(line for line, _ in lines), bytes(kind for _, kind in lines), language)
        for language, lines in documents
    ]
    frequent = find_frequent(np.concatenate([ask_lines([each], block) for block, each in enumerate(keys)]), settings)
    seen = Counter(
        (language, line)
        for language, lines in documents
        for line in {text.strip() for text, kind in lines if kind == PROSE}
    )
    for block, (language, lines) in enumerate(documents):
        counts = dict(frequent[frequent["block"] == block][["key", "count"]].tolist())
        for key, (line, kind) in zip(keys[block].tolist(), lines, strict=True):
            count = seen[language, line.strip()]
            assert counts.get(key) == (count if kind == PROSE and line.strip() and count > 2 else None)


def test_code_and_math_lines_have_no_key():
    assert hash_lines("}\n$$x$$", bytes([CODE, MATH]), "en").tolist() == [0, 0]


def test_a_language_is_cut_into_even_buckets_that_count_apart():
    settings = LineDedupSettings(bucket_documents=250)
    menu = hash_lines("Menu", bytes(1), "en")
    sizes = Counter(in_bucket(menu, xxh3_64_intdigest(bytes(n)), 1000, settings)[0] for n in range(1000))
    assert len(sizes) == 4
    assert all(200 < size < 300 for size in sizes.values())


@pytest.mark.parametrize(
    ("text", "left"),
    [("X\n\na\n\nX\n\nb\n\nX", "a\n\nb"), ("a\nX\n\nb\n\n\nc", "a\n\nb\n\n\nc"), ("X\n\nX\n", ""), ("a\nX\nb", "a\nb")],
)
def test_a_removed_paragraph_leaves_no_gap(text, left):
    lines = text.split("\n")
    kept = lines_to_keep(lines, {index for index, line in enumerate(lines) if line == "X"})
    assert "\n".join(lines[index] for index in kept) == left
