import math
import random
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.selection import SelectSettings
from curation.selection.condition import _connect, check_condition, meets
from curation.selection.ranking import Quotas, rank
from fodder_core.errors import FodderError
from fodder_core.settings import build_settings
from pipelines.engine.tally import merge_tallies


def choose(rows, share, lowest=False, most=1000, blocks=3):
    """`rows` are (group, value, id). Returns the chosen ids, and how many contenders were sorted."""
    parts = [rows[start::blocks] for start in range(blocks)]
    ranked = [
        (np.array([row[0] for row in part], str), rank([row[1] for row in part], [row[2] for row in part], lowest))
        for part in parts
    ]
    quotas = Quotas(Counter(row[0] for row in rows), share, most)
    while not quotas.is_narrow:
        quotas.narrow(merge_tallies(quotas.count(*each) for each in ranked))
    contenders = np.concatenate(
        [quotas.contenders(*each, at, np.arange(len(each[0]))) for at, each in enumerate(ranked)]
    )
    places = quotas.decide(contenders)[["block", "row"]].tolist()
    places += [(at, row) for at, each in enumerate(ranked) for row in np.flatnonzero(quotas.sides(*each) < 0)]
    return sorted(parts[block][row][2] for block, row in places), len(contenders)


def choose_by_sorting(rows, share, lowest):
    share, chosen = Fraction(str(share)), []
    rows = sorted(rows, key=lambda row: (row[1] if lowest else -row[1], row[2]))
    for domain in {row[0].split("/")[0] for row in rows}:
        members = [row for row in rows if row[0].startswith(domain)]
        sure, next_best = [], []
        for group, size in Counter(row[0] for row in members).items():
            ordered = [row for row in members if row[0] == group]
            sure += ordered[: math.floor(share * size)]
            next_best += ordered[math.floor(share * size) : math.ceil(share * size)]
        chosen += sure + [row for row in members if row in next_best][: math.ceil(share * len(members)) - len(sure)]
    return sorted(row[2] for row in chosen)


def with_ids(pairs):
    rng = random.Random(0)
    return [(group, value, rng.randbytes(16).hex()) for group, value in pairs]


_GROUPS = st.sampled_from(["general/en", "code/en", "code/zh", *(f"multilingual/l{n}" for n in range(4))])
_VALUES = st.sampled_from([0.0, -0.0, 1.5]) | st.floats(allow_nan=False) | st.floats(1, 1.0001)


@given(
    st.lists(st.tuples(_GROUPS, _VALUES), min_size=20, max_size=120),
    st.sampled_from([0.01, 0.07, 0.1, 1 / 3, 0.5, 0.99, 1.0]),
    st.booleans(),
    st.sampled_from([1, 20, 1000]),
)
def test_narrowing_chooses_what_a_full_sort_does(pairs, share, lowest, most):
    rows = with_ids(pairs)
    assert choose(rows, share, lowest, most)[0] == choose_by_sorting(rows, share, lowest)


def test_languages_of_one_document_compete_for_a_tenth_of_the_places():
    rows = with_ids((f"multilingual/l{n}", n) for n in range(1000))
    assert choose(rows, 0.1)[0] == sorted(row[2] for row in rows[900:])


def test_few_are_sorted_even_where_all_scores_are_equal():
    rows = with_ids([("general/en", 2.0)] * 20_000)
    chosen, contenders = choose(rows, 0.1, most=50)
    assert chosen == sorted(row[2] for row in rows)[:2000]
    assert contenders <= 50


@pytest.mark.parametrize("typed", ["7%", "0.07", " 7 % ", 0.07])
def test_seven_in_a_hundred_is_seven(typed):
    share = SelectSettings(top=typed).top
    assert len(choose(with_ids(("general/en", n) for n in range(100)), share)[0]) == 7


@pytest.mark.parametrize("typed", ["10", "0", "-5%", "101%", "a tenth", "", True])
def test_a_share_out_of_range_is_refused(typed):
    with pytest.raises(FodderError, match=r"such as 10% or 0\.1"):
        build_settings(SelectSettings, {"top": typed})


TABLE = pa.table(
    {
        "language": ["en", "de", None],
        "score": pa.array([0.9, 0.1, None], pa.float32()),
        "date": [datetime(2023, 12, 31, 23, 30, tzinfo=UTC), datetime(2024, 1, 1, 0, 30, tzinfo=UTC), None],
        "metadata": ['{"licence": "cc0"}', "{}", None],
    }
)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("score >= 0.9", [True, False, False]),
        ("LANGUAGE not in ('en', 'fr') -- no English", [False, True, False]),
        ("coalesce(score, 0) < 0.5", [False, True, True]),
        ("year(date) = 2024 and date >= '2024-01-01'", [False, True, False]),
        ("(metadata->>'licence') = 'cc0'", [True, False, False]),
    ],
)
def test_a_condition_is_met_as_in_a_where_clause(condition, expected):
    check_condition(condition, TABLE.schema)
    assert meets(condition, TABLE).tolist() == expected


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ('language = "en"', "The columns are language, score, date, metadata. Put text in single quotes"),
        ("score >", "syntax error"),
        ("", "can't be used"),
        ("score", "not true or false"),
        ("score > avg(score)", "can't be used"),
        ("score > avg(score) over ()", "window"),
        ("true; select 1", "can't be used"),
        ("language in (select * from 'languages.csv')", "subquery"),
        ("random() < 0.1", "random changes from run to run"),
        ("date < current_date", "current_date changes"),
        ("date < now()", "now changes"),
    ],
)
def test_a_bad_condition_is_explained(condition, complaint):
    with pytest.raises(FodderError, match=complaint):
        check_condition(condition, TABLE.schema)


def test_a_fault_in_one_row_is_explained():
    with pytest.raises(FodderError, match="Could not convert string 'en'"):
        meets("language::int = 1", TABLE)


def test_the_connection_reads_no_file(tmp_path):
    (tmp_path / "note.txt").write_text("private")
    with pytest.raises(FodderError, match="disabled"), _connect("", TABLE.schema) as connection:
        connection.execute("SELECT * FROM read_text(?)", [str(tmp_path / "note.txt")]).fetchall()
