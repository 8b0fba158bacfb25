import pytest

from curation.document import CODE, MATH, PROSE, Drop
from curation.extraction import from_plain_text


@pytest.mark.parametrize("text", ["", " \n\t"])
def test_blank_text_is_a_drop(text):
    assert from_plain_text(text) == Drop("no_text")


def test_code_and_math_are_marked_and_measured():
    result = from_plain_text("Run:\n```\nx = 1\n```\n$$a=b$$")
    assert result.text == "Run:\n```\nx = 1\n```\n$$a=b$$"
    assert list(result.line_kinds) == [PROSE, CODE, CODE, CODE, MATH]
    assert (result.code_share, result.math_share, result.meta) == (11 / 26, 7 / 26, {})


def test_millions_of_lines_are_dropped_by_name():
    assert from_plain_text("a\n" * 4_000_000) == Drop(
        "too_many_lines", "4,000,001 lines; a document may have 1,000,000"
    )
