import tracemalloc

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.document import CODE, PROSE
from curation.extraction import detect_line_kinds


def kinds(text):
    return "".join(".CM"[kind] for kind in detect_line_kinds(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "."),
        ("Run this:\n```sh\nmake all\n\n```\nThen wait.", ".CCCC."),
        ("Like so:\nint main() {\n  int x = 1;\n\n  return x;\n}\n\nThat is all.", ".CCCCC.."),
        ("Like so:\r\ndef add(a, b):\r\n    total = sum([a, b])\r\n    return total\r\nDone.", ".CCC."),
        (
            '"""A module.\n\nIt says hello to you, and then it stops.\n"""\nimport os\n# Say it.\nprint(os.name)\n',
            "C" * 8,
        ),
        ("/*\nAnyone may copy this file, for any purpose at all.\n*/\n#include <a.h>\nvoid f(void);", "C" * 5),
        ("We have\n$$x^2 = 4$$\nand\n\\[\ny = 1\n\\]\nso $x$ is 2.", ".M.MMM."),
        ("\\begin{align}\na &= b;\n\\end{align}\nHence.", "MMM."),
        ("$$\nx = 1\nand it is never closed", "..."),
    ],
)
def test_code_and_display_math_are_found(text, expected):
    assert kinds(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Home\nAbout\nimport cars\nreturn policy\nclass schedule\nContact",
        "The tenant shall:\n(a) pay the rent (monthly);\n(b) keep the garden;\n(c) return the keys;",
        "    Roses are red,\n    violets are blue;\n    this is indented,\n    and so are you.",
        "Price: $$ - $$$\n$$ cheap $$\n#travel\n#food",
        "Title\n~~~~~\nText under it.\nx = 5\ny = 7",
        "{\nOne brace proves nothing.",
    ],
)
def test_menus_lists_and_verse_are_prose(text):
    assert set(kinds(text)) == {"."}


@given(
    st.lists(
        st.sampled_from(["```", "$$", "\\[", '"""', "/*", "}", "\n", "\n", "a = f(x);", " "]) | st.text(max_size=4)
    )
)
def test_there_is_one_kind_for_each_line(pieces):
    text = "".join(pieces)
    assert len(detect_line_kinds(text)) == len(text.split("\n"))


@pytest.mark.parametrize(
    ("file", "kind", "share"), [("topics/code_github", CODE, 0.98), ("webtext/fineweb_english", PROSE, 0.998)]
)
def test_source_files_are_code_and_web_text_is_prose(shared_data, file, kind, share):
    texts = pq.read_table(shared_data / "labelled" / f"{file}.parquet")["text"].to_pylist()
    found = b"".join(map(detect_line_kinds, texts))
    assert found.count(kind) / len(found) > share


def test_a_text_of_many_short_lines_takes_memory_in_proportion():
    text = "ab\n" * 300_000 + "import os\nimport re\n"
    tracemalloc.start()
    kinds = detect_line_kinds(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kinds == bytes([PROSE] * 300_000 + [CODE, CODE, PROSE])
    assert peak < 20 * len(text)
