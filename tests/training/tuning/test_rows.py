"""Which rows a run takes, how they are packed, and the intervals of its figures."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats

from fodder_core.chat import parse_row, to_row
from fodder_core.errors import FodderError
from fodder_core.manifest import Manifest, Shard, write_manifest
from training.loop.planning import plan_run
from training.objectives.tuning.figures import estimate
from training.objectives.tuning.packing import fill_sequences
from training.parallelism.batch_split import Split
from training.tune import prepare, tune


def drawn_rows(objective, ranks=1):
    """For each step, the numbers of its rows."""
    plan = plan_run(objective, objective.settings)
    steps = []
    for number in range(1, plan.schedule.steps + 1):
        works = [plan.work(number, Split(rank, ranks, 200)) for rank in range(ranks)]
        assert len({len(work.batches) for work in works}) == 1
        assert sum(work.terms for work in works) == works[0].divisor
        steps.append(sorted(row for work in works for batch in work.batches for row in batch.rows))
    return steps


def test_each_epoch_has_every_row_once_and_no_held_out_prompt_however_the_ranks_share_it(base, ranked, tuning):
    objective = prepare("dpo", [ranked], base, tuning("data.epochs=2"))
    steps = drawn_rows(objective)
    assert (
        steps
        == drawn_rows(objective, 3)
        != drawn_rows(prepare("dpo", [ranked], base, tuning("data.epochs=2", "seed=1")))
    )
    assert Counter(row for step in steps for row in step) == dict.fromkeys(range(len(objective.data.held_out), 64), 2)


def test_a_prompt_is_on_one_side_in_any_spelling_file_and_objective(base, write_rows, tuning):
    prompts = [f"cat {number}" for number in range(200)]
    answers = write_rows({"prompt": prompt, "completion": "dog"} for prompt in prompts)
    pairs = write_rows(
        {"prompt": f" {prompt.upper()}\n", "chosen": "dog", "rejected": "mat"} for prompt in prompts[::-1]
    )
    sft, dpo = (
        prepare("sft", [answers, pairs], base, tuning()).data,
        prepare("dpo", [pairs], base, tuning("seed=5")).data,
    )
    assert Counter(row.prompt for row in sft.held_out) == {row.prompt: 2 for row in dpo.held_out}
    assert 35 < len(dpo.held_out) < 65


def test_one_long_row_leaves_no_rank_idle(base, write_rows, tuning):
    rows = [{"prompt": f"cat {number}", "completion": "dog " * (1 if number else 100)} for number in range(60)]
    objective = prepare("sft", [write_rows(rows)], base, tuning("batch.tokens=200", "data.held_out=0"))
    plan = plan_run(objective, objective.settings)
    assert all(plan.work(step, Split(rank, 4)).terms for step in (1, 2, 3) for rank in range(4))


def test_a_validation_file_is_measured_and_rows_with_its_prompts_are_left_out(base, write_rows, tuning, tmp_path):
    data = write_rows({"prompt": prompt, "completion": "dog"} for prompt in ("cat", "mat", "tree"))
    validation = write_rows([{"prompt": "Mat", "completion": "house"}])
    summary = tune(
        "sft", [data], base, tmp_path / "run", tuning(), validation=[validation.rename(tmp_path / "a.jsonl")]
    )
    rows = summary.tuning
    assert (rows.trained, rows.held_out, rows.left_out) == (2, 1, {"prompt_in_validation": 1})
    assert summary.sources["a.jsonl"].validation_loss == rows.figures["loss"].after.value


def test_a_curated_folder_gives_its_mix_by_capability(base, tuning, tmp_path):
    shards = []
    for number, (domain, repeats) in enumerate([("code", 3), ("general", 1), ("general", None)]):
        row = to_row(parse_row({"prompt": f"cat {number}", "completion": "dog"})[0]) | {"repeats": repeats}
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / f"{number}.parquet")
        shards.append(Shard(path=f"{number}.parquet", kind="corpus", domain=domain, rows=1, bytes=0, sha256=""))
    write_manifest(str(tmp_path), Manifest(shards=shards))
    objective = prepare("sft", [tmp_path], base, tuning("data.held_out=0", "data.epochs=2"))
    assert Counter(row for step in drawn_rows(objective) for row in step) == {0: 6, 1: 2, 2: 2}
    assert {name: use.planned_tokens / use.unique_tokens for name, use in objective.sources.items()} == {
        "code": 6,
        "general": 2,
    }


def test_an_edit_that_changes_almost_nothing_is_compared_only_with_the_rejected_response(base, write_rows, tuning):
    row = {"prompt": "cat", "edited": "dog sat " * 20 + "mat", "chosen": "dog sat " * 20, "rejected": "tree"}
    [trained] = prepare("reward", [write_rows([row])], base, tuning("data.held_out=0")).data.trained
    assert trained.example.pairs == ((0, 2), (1, 2))


@pytest.mark.parametrize(
    ("kind", "override", "message"),
    [
        ("dpo", "seed=0", "No row is left to train on.\n  1 no_preference"),
        ("sft", "data.max_length=5", "1 too_long"),
        ("sft", "data.max_length=129", "context of 128"),
        ("sft", "data.held_out=0.9999", "Lower data.held_out"),
    ],
)
def test_a_run_with_nothing_to_train_on_says_why(base, write_rows, tuning, kind, override, message):
    with pytest.raises(FodderError, match=message):
        prepare(kind, [write_rows([{"prompt": "cat", "completion": "dog"}])], base, tuning(override))


@pytest.mark.parametrize("seed", range(3))
def test_sequences_hold_each_row_once_and_are_nearly_full(seed):
    sizes = np.random.default_rng(seed).lognormal(5, 0.8, 3000).astype(int).tolist()
    sequences = fill_sequences(range(3000), sizes, 1024)
    assert sorted(row for sequence in sequences for row in sequence) == list(range(3000))
    fills = [sum(sizes[row] for row in sequence) for sequence in sequences]
    assert all(fill <= 1024 or len(sequence) == 1 for fill, sequence in zip(fills, sequences, strict=True))
    assert np.minimum(fills, 1024).mean() > 0.97 * 1024


def test_an_interval_is_students_and_copies_of_a_prompt_do_not_narrow_it():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    for copies in (1, 5):
        found = estimate(values.repeat(copies), np.ones(12 * copies), np.arange(12).repeat(copies))
        assert (found.value, found.low, found.high) == pytest.approx((values.mean(), *expected))


@pytest.mark.parametrize("wins", [0, 3, 350, 500])
def test_a_shares_interval_is_wilsons_even_when_every_row_agrees(wins):
    found = estimate(np.arange(500) < wins, np.ones(500), np.arange(500), is_share=True)
    expected = stats.binomtest(wins, 500).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=2e-4)
