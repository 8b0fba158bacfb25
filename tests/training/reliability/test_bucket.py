import shutil

import pytest

from fodder.reports import write_report
from fodder_core import locks, storage
from fodder_core.errors import FodderError
from training.outputs import bucket as buckets
from training.outputs import folders
from training.outputs.events import read_events
from training.outputs.records import Diverged, read_summary
from training.pretrain import train


@pytest.fixture
def bucket(s3, tmp_path):
    return f"s3://bucket/{tmp_path.name}"


@pytest.fixture
def copied(settings, bucket):
    return lambda *overrides: settings(f"checkpoints.bucket={bucket}", *overrides)


def names_in(bucket):
    return [file.path.removeprefix(f"{bucket}/") for file in storage.list_files(bucket)]


def steps_in(bucket):
    return sorted({int(name.split("/")[1][5:]) for name in names_in(bucket) if name.startswith("checkpoints/")})


def test_a_killed_run_goes_on_from_the_bucket_on_an_empty_disk(recipe, copied, bucket, assert_same_run, tmp_path):
    def kill(summary, _):
        if summary.step == 21:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "lost", copied("checkpoints.every_steps=6"), observe=kill)
    assert steps_in(bucket) == [12, 18]
    shutil.rmtree(tmp_path / "lost")
    storage.write_bytes(f"{bucket}/checkpoints/step-00000024/shard-00002-model-00001-of-00001.safetensors", b"half")
    storage.write_bytes(f"{bucket}/spikes/../../outside", b"")

    steps = []
    train(recipe, tmp_path / "new", copied(), observe=lambda run, _: steps.append(run.step))
    assert steps[0] == 18
    assert_same_run(tmp_path / "new")
    assert steps_in(bucket) == [18, 24]

    train(recipe, tmp_path / "third", copied(), observe=lambda *_: pytest.fail("it trained"))
    assert_same_run(tmp_path / "third")
    assert len(list(folders.find_checkpoint(tmp_path / "third").glob("*.safetensors"))) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "third"]


def test_a_bucket_with_another_run_or_other_files_is_left_alone(recipe, copied, bucket, tmp_path):
    train(recipe, tmp_path / "first", copied(), stop_at_tokens=1)
    before = storage.list_files(bucket)
    with pytest.raises(FodderError, match=f"{bucket} holds a run in which seed is 0.*new checkpoints.bucket"):
        train(recipe, tmp_path / "second", copied("seed=1"))
    assert storage.list_files(bucket) == before
    assert not (tmp_path / "second" / "run.json").exists()
    storage.remove(f"{bucket}/run.json")
    with pytest.raises(FodderError, match=r"but no run\.json"):
        train(recipe, tmp_path / "second", copied())


def test_a_run_waits_for_the_lease_of_another_and_then_gives_up(recipe, copied, bucket, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(buckets, "_LEASE_PAUSES", (0,))
    with locks.hold(bucket), pytest.raises(FodderError, match="Another run is using"):
        train(recipe, tmp_path, copied())
    assert "Waiting" in capfd.readouterr().err


def test_training_outlasts_a_bucket_that_fails_and_catches_up(recipe, copied, bucket, s3, tmp_path):
    def refuse_step_2(request):
        return 403 if request.command == "PUT" and "step-00000002" in request.path else None

    s3.faults[:] = [refuse_step_2] * 1000
    train(recipe, tmp_path, copied("checkpoints.every_steps=2"), stop_at_tokens=250)
    assert [(event.kind, event.step) for event in read_events(tmp_path)] == [("upload", 2)]
    assert steps_in(bucket) == [3]
    page = storage.read_bytes(write_report(bucket)).decode()
    assert "stopped after step 3" in page and "did not reach the bucket" in page and "No step has been" not in page


def test_a_checkpoint_with_weights_that_failed_leaves_the_bucket_too(recipe, copied, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("training.loop.schedule.Schedule.rate", lambda _, step: 1e30 if step == 2 else 0.001)
    with pytest.raises(Diverged):
        train(recipe, tmp_path, copied("checkpoints.every_steps=1"))
    assert (steps_in(bucket), read_summary(bucket).status) == ([1], "diverged")


def test_a_rollback_reaches_a_checkpoint_that_only_the_bucket_had(spiky, copied, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("training.loop.schedule.Schedule.rate", lambda _, step: 10 if step == 50 else 0.006)
    settings = copied("reliability.spikes=roll_back", "checkpoints={every_steps: 30, keep: 1}")
    train(spiky, tmp_path / "lost", settings, stop_at_tokens=96 * 52)
    assert steps_in(bucket) == [30, 52]
    assert train(spiky, tmp_path / "new", settings).loss < 0.1
    assert steps_in(bucket) == [30, 60, 70]
    assert read_summary(f"{bucket}/checkpoints/step-00000030").spikes.rollbacks == [51]
