"""Ranks that are slow, stopped, killed or corrupted."""

import json
import os
import re
import subprocess
import sys
import time
from functools import partial

import pytest
import torch
import torch.distributed as dist

from fodder.reports import write_report
from fodder_core import storage
from tests.fodder.reports.pages import parse, rows_in, text_of
from tests.fodder_core.storage.conftest import s3, s3_front
from tests.training.ranks import faults
from tests.training.ranks.group import LOOPBACK, Ranks
from tests.training.reliability.conftest import spiky
from training.loop.schedule import Schedule
from training.objectives.pretraining.objective import Pretraining
from training.outputs import folders
from training.outputs.events import read_events
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train
from training.reliability.checksums import Corrupted

__all__ = ["s3", "s3_front", "spiky"]

IMPATIENT = "reliability.hang_minutes=0.2"
TENSOR, CONTEXT, PIPELINE = (f"hardware.{name}_parallel=2" for name in ("tensor", "context", "pipeline"))


def events_of(folder, *kinds):
    return [event for event in read_events(folder) if event.kind in kinds]


def test_torchrun_restarts_after_a_killed_and_a_stopped_rank_and_ends_with_the_same_losses(
    ranks, recipe, settings, train_arguments, tmp_path
):
    folder = tmp_path / "disturbed"
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    options = ["--nproc-per-node=2", "--max-restarts=2", "--shutdown-timeout=20", "-m", "tests.training.ranks.faults"]
    arguments = [*train_arguments, "--output", folder, "--set=checkpoints.every_steps=5", f"--set={IMPATIENT}"]
    ran = subprocess.run(
        [*torchrun, *options, *arguments], env=os.environ | LOOPBACK, text=True, stderr=subprocess.PIPE, timeout=900
    )
    assert ran.returncode == 0, ran.stderr

    events = events_of(folder, "lost rank", "hang", "restart")
    assert [(event.kind, event.step, event.ranks) for event in events] == [
        ("lost rank", 9, [1]),
        ("restart", 5, []),
        ("hang", 14, [1]),
        ("restart", 10, []),
    ]
    for event in events[::2]:
        assert re.search(r"No answer comes from rank 1 .* Rank 0 waits in gloo:\w*all_gather", event.message)
        assert event.message in ran.stderr
        assert event.message in text_of(parse(folder).css_first("#reliability"))
    assert read_summary(folder).time.lost > 20

    ranks(2).run(train, recipe, tmp_path / "calm", settings())
    assert [step.loss for step in read_metrics(folder)] == [step.loss for step in read_metrics(tmp_path / "calm")]
    assert len({(run / "model" / "model.safetensors").read_bytes() for run in tmp_path.iterdir()}) == 1


@pytest.mark.parametrize(("count", "layout"), [(4, TENSOR), (2, PIPELINE)])
def test_a_rank_that_never_comes_is_named_and_all_dump_their_state_and_exit(recipe, settings, tmp_path, count, layout):
    with Ranks(count) as group:
        group.run(faults.before_step, count - 1, 3, faults.sleep_for_ever)
        group.start(train, recipe, tmp_path, settings(IMPATIENT, layout))
        assert group.exit_codes() == [1] * count
    (event,) = read_events(tmp_path)
    assert (event.kind, event.step, event.ranks) == ("hang", 3, [count - 1])
    assert re.search(r"busy with step 3 in \S+sleep_for_ever.* waits in gloo:", event.message)
    (dumps,) = (tmp_path / "faults").iterdir()
    stacks = [(dumps / f"rank-{rank}.stacks.txt").read_text() for rank in range(count)]
    assert ["sleep_for_ever" in text for text in stacks] == [False] * (count - 1) + [True]
    assert not any("/" in text for text in stacks)
    entries = json.loads((dumps / "rank-0.collectives.json").read_text())["gloo"]["entries"]
    assert {entry["state"] for entry in entries} == {"completed", "scheduled"}


def take_long_over_everything(seconds):
    """One rank at a time, while the other waits in a collective."""

    def slowly(rank, owner, name):
        method = getattr(owner, name)

        def slow(*given, **options):
            setattr(owner, name, method)
            time.sleep(seconds * (dist.get_rank() == rank))
            return method(*given, **options)

        setattr(owner, name, slow)

    def compile_slowly(_):
        torch.compile(lambda x: x + 1, backend=lambda graph, _: time.sleep(seconds) or graph)(torch.ones(1))

    slowly(0, Pretraining, "check")
    slowly(1, Pretraining, "work")
    slowly(0, folders, "publish")
    faults.before_step(1, 3, compile_slowly)


def test_checking_reading_compiling_and_exporting_are_no_hangs(recipe, settings, tmp_path):
    with Ranks(2) as group:
        group.run(take_long_over_everything, 7)
        group.run(train, recipe, tmp_path, settings("reliability.hang_minutes=0.07", "checkpoints.at_end=false"))
    assert read_summary(tmp_path).status == "finished"
    assert not events_of(tmp_path, "hang")


@pytest.mark.parametrize("layout", ["seed=0", TENSOR, CONTEXT, PIPELINE])
def test_a_slow_rank_is_named_though_all_ranks_wait_for_it(recipe, settings, tmp_path, layout):
    with Ranks(2) as group:
        group.run(faults.before_step, 1, 1, faults.slow_down)
        group.run(partial(train, stop_at_tokens=930), recipe, tmp_path, settings(layout))
    assert [(event.kind, event.ranks) for event in read_events(tmp_path)] == [("straggler", [1])]
    write_report(tmp_path)
    page = parse(tmp_path)
    assert "rank 1." in text_of(page.css_first(".warnings"))
    own = {row[0]: float(row[2].replace(",", "")) for row in rows_in(page, "#reliability") if row[0][0].isdigit()}
    assert own["1 (named as a straggler)"] > 150 + own["0"]


def test_a_pipeline_rank_with_more_layers_is_no_straggler(recipe, settings, tmp_path):
    with Ranks(3) as group:
        for rank in range(3):
            group.run(faults.before_step, rank, 1, faults.slow_down)
        uneven = settings("hardware={pipeline_parallel: 3, pipeline_stages: 1}", "model.shape.layers=4")
        group.run(partial(train, stop_at_tokens=930), recipe, tmp_path, uneven)
    first, middle, last = (own.seconds for own in read_summary(tmp_path).rank_times)
    assert middle > 1.25 * min(first, last)
    assert not read_events(tmp_path)


def roll_back_a_harmful_step(*arguments):
    Schedule.rate = lambda _, step: 10 if step == 50 else 0.006
    return train(*arguments)


def test_a_pipeline_skips_a_spike_and_rolls_back_as_one_rank_does(spiky, settings, tmp_path):
    options = ("reliability.spikes=roll_back", "checkpoints.every_steps=39")
    for count, layout in ((1, "seed=0"), (2, PIPELINE)):
        with Ranks(count) as group:
            group.run(roll_back_a_harmful_step, spiky, tmp_path / str(count), settings(layout, *options))
    one, two = (read_metrics(tmp_path / count) for count in "12")
    assert [step.step for step in two if step.skipped] == [36, *range(41, 51)]
    assert [step.loss for step in two] == pytest.approx([step.loss for step in one], rel=1e-3)


def train_until_corrupted(*arguments):
    with pytest.raises(Corrupted):
        train(*arguments)


@pytest.mark.parametrize(
    ("count", "options", "name", "found"),
    [
        (3, ["hardware.replicas=3", "reliability.checksum_every_steps=3"], "weight.norm.weight", (3, [1])),
        (4, ["hardware.replicas=2", TENSOR], "second_moment.layers.1.mlp.up_proj.weight", (4, [1, 3])),
        (2, [PIPELINE, "model.shape.tied_embeddings=true"], "weight.embed_tokens.weight", (4, [0, 1])),
    ],
)
def test_a_flipped_bit_stops_the_run_before_it_is_saved(recipe, settings, tmp_path, count, options, name, found):
    with Ranks(count) as group:
        group.run(faults.before_step, 1, 3, partial(faults.flip_a_bit, name))
        group.run(train_until_corrupted, recipe, tmp_path, settings("checkpoints.every_steps=2", *options))
    (event,) = read_events(tmp_path)
    assert (event.kind, (event.step, event.ranks)) == ("corruption", found)
    assert folders.checkpoint_step(folders.find_checkpoint(tmp_path)) == 2


def test_each_rank_uploads_its_shard_and_one_rank_goes_on_from_them(s3, recipe, settings, assert_same_run, tmp_path):
    copied = settings(f"checkpoints.bucket=s3://bucket/{tmp_path.name}")
    with Ranks(2) as group:
        group.run(use_bucket, s3.url)
        uploads = group.run(train_and_list_uploads, recipe, tmp_path / "lost", copied)
    assert [[name[:11] for name in names if name.startswith("shard")] for names in uploads] == [
        ["shard-00001"],
        ["shard-00002"],
    ]
    train(recipe, tmp_path / "new", copied)
    assert_same_run(tmp_path / "new", 1e-4)


def use_bucket(url):
    os.environ["AWS_ENDPOINT_URL"] = url
    os.environ.pop("AWS_ENDPOINT_URL_S3", None)


def train_and_list_uploads(*arguments):
    names, publish = [], storage.publish
    storage.publish = lambda path: names.append(storage.name(path)) or publish(path)
    train(*arguments, stop_at_tokens=300)
    return names
