from itertools import count

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from curation.document import Document, Drop
from pipelines.engine.columns import Changes, read_columns, to_rows
from pipelines.engine.source import cut_batches

SCHEMA = pa.schema({"text": pa.string(), "url": pa.string(), "values": pa.map_(pa.string(), pa.float64())})
EDITS = st.fixed_dictionaries(
    {},
    optional={
        "text": st.sampled_from(["", "a", "é"]),
        "url": st.sampled_from([None, "u"]),
        "values": st.dictionaries(st.sampled_from("xy"), st.sampled_from([0.0, 1.5])),
        "drop": st.builds(Drop, st.just("why"), st.sampled_from(["", "because"])),
    },
)


@given(st.lists(st.lists(EDITS, min_size=3, max_size=3), max_size=4), st.sets(st.sampled_from(SCHEMA.names)))
def test_changes_laid_over_each_other_equal_the_rows_themselves(tmp_path_factory, stages, wanted):
    folder, rows = tmp_path_factory.mktemp("work"), [Document(str(n), "first", "a") for n in range(3)]
    files, changes = [(f"{folder}/first", SCHEMA)], Changes(SCHEMA, whole=True)
    changes.record(rows)
    changes.write(files[0][0], {})
    for number, edits in enumerate(stages):
        schema = pa.schema(field for field in SCHEMA if any(field.name in edit for edit in edits))
        changes = Changes(schema)
        for row, edit in zip(rows, edits, strict=True):
            before = changes.snapshot([row])
            for name, value in edit.items():
                row.values.update(value) if name == "values" else setattr(row, name, value)
            changes.record([row], before)
        changes.write(f"{folder}/{number}", {"stages": number + 1})
        files.append((f"{folder}/{number}", schema))

    table, tally = read_columns(files, pa.schema(field for field in SCHEMA if field.name in wanted))
    assert tally.get("stages", 0) == len(stages)
    for found, row in zip(to_rows(table, Document), rows, strict=True):
        assert (found.id, found.drop) == (row.id, row.drop)
        assert {name: getattr(found, name) for name in SCHEMA.names if hasattr(found, name)} == {
            name: getattr(row, name) for name in wanted
        }


def test_few_rows_are_held_at_once_and_a_large_one_is_alone():
    for size, most in ((0, 32), (300_000, 4), (16_000_000, 1)):
        numbers, text = count(), "a" * size
        assert len(next(cut_batches((Document(text=text) for _ in numbers), 32))) == most == next(numbers)
