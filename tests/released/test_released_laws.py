import csv
import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("law", "question"),
    [
        ("isoflop", "--flops 1e22"),
        ("parametric", "--params 8B --tokens 1T"),
        ("repetition", "--params 1B --tokens 100B --unique-tokens 10B"),
        ("downstream", "--params 8B --tokens 1T"),
    ],
)
def test_a_scaling_law_predicts_as_it_did(run, law, question):
    got = json.loads(run(f"scaling predict laws/{law}.json {question} --json"))
    released = json.loads(Path(f"answers/{law}.json").read_text())
    for name, interval in released["intervals"].items():
        assert [got[name], *got["intervals"][name]] == pytest.approx([released[name], *interval], rel=1e-5), name


def test_a_mixing_law_predicts_as_it_did(run):
    def losses(path):
        rows = csv.DictReader(Path(path).read_text().splitlines())
        return [float(row[column]) for row in rows for column in ("loss_general", "loss_code")]

    run("mix predict laws/mix.json inputs/mixes.csv --output predicted.csv")
    assert len(losses("predicted.csv")) == 48
    assert losses("predicted.csv") == pytest.approx(losses("answers/mixes.csv"), rel=1e-5)
