import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixes.inventory import load_inventory
from mixes.selection import Cell, Selection
from pipelines.tokenize import writing
from pipelines.tokenize.holdout import DRAWS, choose_held_out, held_out_among, survey
from tests.pipelines.tokenize.corpora import (
    as_version_1,
    sentence,
    texts_in_files,
    texts_of,
    write_texts,
)


def choose(documents, wanted=10_000, share=0.05, per_task=7):
    by_domain = {}
    for cell, draw in documents:
        by_domain.setdefault(cell[:2], []).append((cell, draw))
    tasks = [some[at : at + per_task] for some in by_domain.values() for at in range(0, len(some), per_task)]
    chosen = choose_held_out(map(survey, tasks), wanted, share)
    for task in tasks:
        assert set(held_out_among(survey(task).draws, chosen)) == {draw for _, draw in task} & set(chosen.tolist())
    return set(chosen.tolist())


def brute_force(documents, wanted, share, spared=frozenset()):
    """The rule of docs/tokens.md, on all documents at once."""
    domains = [[(cell, draw) for cell, draw in documents if cell[:2] == key] for key in {c[:2] for c, _ in documents}]
    chosen = set()
    for domain in domains:
        shares = [share / 2**halvings for halvings in range(20)]
        threshold = min(shares, key=lambda share: abs(math.log(share * len(domain) / wanted)))
        draws = sorted({draw for _, draw in domain} - spared)
        chosen |= {draw for draw in draws if draw / DRAWS < threshold}
        chosen |= set(draws[: max(1, min(5, len(domain) // 10))])
        for language, count in Counter(cell.language for cell, _ in domain).items():
            if count >= 10:
                chosen |= {min(draw for cell, draw in domain if cell.language == language)} - spared
    bare = {max(draw for _, draw in domain) for domain in domains if all(draw in chosen for _, draw in domain)}
    return brute_force(documents, wanted, share, spared | bare) if bare else chosen


CELLS = st.sampled_from([Cell(dataset, "general", language) for dataset in "abc" for language in ("en", "de")])
DRAWN = st.tuples(CELLS, st.integers(0, 60).map(lambda number: DRAWS // 61 * number + 1))


@given(
    st.lists(DRAWN, min_size=1, max_size=8) | st.lists(DRAWN, min_size=50, max_size=120),
    st.sampled_from([1, 3, 10_000]),
    st.sampled_from([0.05, 0.5]),
    st.integers(1, 30),
)
def test_the_choice_is_that_of_all_input_at_once_however_it_is_cut(documents, wanted, share, per_task):
    chosen = choose(documents, wanted, share, per_task)
    assert chosen == brute_force(documents, wanted, share) == choose(documents[::-1], wanted, share)
    for dataset in {cell.dataset for cell, _ in documents}:
        assert {draw for cell, draw in documents if cell.dataset == dataset} - chosen


@given(st.lists(DRAWN, min_size=1, max_size=40))
def test_copies_stay_together_and_both_sides_get_a_document(documents):
    draws = {draw for _, draw in documents}
    chosen = choose([(cell._replace(dataset="web"), draw) for cell, draw in documents])
    assert {draw in chosen for draw in draws} == ({False, True} if len(draws) > 1 else {False})


def test_a_small_domain_spares_a_tenth_and_a_language_of_ten_documents_one():
    cells = [Cell("web", "general", language) for language in ["en"] * 21 + ["de"] * 10 + ["fr"] * 9]
    chosen = choose([(cell, DRAWS // 2 + number) for number, cell in enumerate(cells)])
    assert sorted(draw - DRAWS // 2 for draw in chosen) == [0, 1, 2, 3, 21]


def test_text_in_two_data_sets_or_two_shards_is_in_no_training_file(run, tmp_path):
    for shard in range(3):
        write_texts(tmp_path / "large" / f"{shard}.jsonl", range(100 * shard, 100 * shard + 300))
    small = write_texts(tmp_path / "small.jsonl", range(150, 180))
    inventory = run(tmp_path / "large", small, validation_documents=5, task_bytes=1)
    assert not texts_in_files(inventory, True) & texts_in_files(inventory, False)
    assert len(texts_of(inventory, Selection(dataset="small"), ["validation"])) >= 3
    assert len(texts_of(inventory)) == 930


def test_a_rerun_redoes_only_the_tasks_that_have_text_which_new_input_holds_out(run, tmp_path, monkeypatch):
    for shard in range(3):
        write_texts(tmp_path / "large" / f"{shard}.jsonl", range(100 * shard, 100 * shard + 100))
    trained_on = texts_in_files(run(tmp_path / "large", task_bytes=1), False)
    small = write_texts(tmp_path / "small.jsonl", [seed for seed in range(100) if sentence(seed) in trained_on][:20])
    write, written = writing.write_token_file, []
    monkeypatch.setattr(writing, "write_token_file", lambda *arguments: written.append(1) or write(*arguments))
    inventory = run(tmp_path / "large", small, task_bytes=1)
    assert len(written) == 4
    assert len(texts_in_files(inventory, True) & trained_on) == 2
    assert not texts_in_files(inventory, True) & texts_in_files(inventory, False)


@pytest.mark.parametrize("is_version_1", [False, True])
def test_folders_planned_together_train_on_nothing_that_either_holds_out(run, tmp_path, is_version_1):
    large = run(write_texts(tmp_path / "large.jsonl", range(300)), output="a", validation_documents=5)
    small = run(write_texts(tmp_path / "small.jsonl", range(280, 320)), output="b")
    held_out = texts_in_files(large, True) | texts_in_files(small, True)
    training = [text for inventory in (large, small) for text in texts_of(inventory, side=["files"])]
    assert held_out & set(training)
    if is_version_1:
        as_version_1(tmp_path / "a")
    both = load_inventory(tmp_path / "a", tmp_path / "b")
    assert sorted(texts_of(both, side=["files"])) == sorted(text for text in training if text not in held_out)
    assert set(texts_of(both, side=["validation"])) == held_out
