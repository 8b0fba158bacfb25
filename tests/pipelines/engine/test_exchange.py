from collections import Counter

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner.execution import GroupingBuffer, ListBuffer

from curation.dedup.groups import make_rows
from pipelines.engine import KEY, exchange
from pipelines.engine.exchange import Deliver, GroupRows, SaveCombined
from pipelines.engine.stage import Block, load_arrays
from pipelines.engine.tasks import run_once
from pipelines.runners import Execution, open_runner

BLOCKS, ROWS = 40, 5000


def ask(block):
    keys = np.random.default_rng(block.index).integers(0, 150_000, block.rows)
    return make_rows(KEY, block.rows, key=keys, block=block.index, row=np.arange(block.rows))


def repeated(keys):
    _, group, counts = np.unique(keys["key"], return_inverse=True, return_counts=True)
    return keys[counts[group] > 1]


@pytest.fixture
def held(monkeypatch):
    """The sizes of all that Beam's local runner keeps in the driver."""
    sizes = []
    for kind in (GroupingBuffer, ListBuffer):
        monkeypatch.setattr(
            kind, "append", lambda self, data, add=kind.append: sizes.append(len(data)) or add(self, data)
        )
    return sizes


def test_the_tallies_of_tasks_are_merged_before_they_reach_the_driver(tmp_path, held):
    blocks, count = [Block(index, "", 1, 0) for index in range(BLOCKS)], beam.Map(lambda block: {"x" * 100_000: 1})
    with open_runner(Execution(workers=1)) as runner:
        tally = run_once(runner, "Count", str(tmp_path / "receipt"), blocks, lambda tasks: tasks | count)
    assert tally == {"x" * 100_000: BLOCKS}
    assert sum(held) < 300_000


@pytest.mark.parametrize("is_spilled", [True, False])
def test_answers_equal_brute_force_and_spilled_keys_stay_out_of_the_driver(tmp_path, monkeypatch, held, is_spilled):
    blocks = [Block(index, "", ROWS if index else 0, 0) for index in range(BLOCKS)]
    spills = str(tmp_path / "spills") * is_spilled
    monkeypatch.setattr(exchange, "_BUFFER_BYTES", 10 * ROWS * KEY.itemsize)
    monkeypatch.setattr(exchange, "_SPILLED_PARTITION_BYTES", 10_000)  # More partitions than a byte can number.
    monkeypatch.setattr(exchange, "_BLOCK_GROUPS", 16)

    def build(pipeline):
        tasks = pipeline | beam.Create(blocks, reshuffle=False)
        halves = [tasks | str(half) >> beam.Map(lambda block, at: ask(block)[at::2], half) for half in range(2)]
        answers = tuple(halves) | GroupRows(KEY, BLOCKS * ROWS, spills) | beam.Map(repeated)
        (tasks, answers) | Deliver(KEY, lambda block, rows: np.save(tmp_path / str(block.index), rows["row"]), spills)
        counts = tasks | beam.Map(lambda block: (f"sum{block.index % 2}", np.full(10_000, block.index)))
        counts | SaveCombined(np.add, str(tmp_path), spills)

    with open_runner(Execution(workers=1)) as runner:
        runner.run("Shuffle", build)

    counts = Counter(key for block in blocks for key in ask(block)["key"].tolist())
    for block in blocks:
        expected = [row for key, _, row in ask(block).tolist() if counts[key] > 1]
        assert sorted(np.load(tmp_path / f"{block.index}.npy").tolist()) == expected
    assert load_arrays(f"{tmp_path}/sum1.npz")["array"].tolist() == [400] * 10_000
    assert (sum(held) < BLOCKS * ROWS * KEY.itemsize / 20) == is_spilled
    assert len(list(tmp_path.glob("spills/*"))) == (9 if is_spilled else 0)
