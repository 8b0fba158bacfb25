import pytest

from fodder.cli.running import ProgressLines


def lines(capsys, *jobs):
    """Each job is its name and the percent that is done at some seconds."""
    now = 0
    watch = ProgressLines(lambda: now)
    for name, progress in jobs:
        for second, done in progress.items():
            now = second
            watch(name, done, 100)
    return capsys.readouterr().err.splitlines()


def test_start_up_does_not_count_towards_the_time_left(capsys):
    # After 29 seconds of loading, a percent takes a second.
    progress = {second: max(0, second - 29) for second in range(70)}
    assert lines(capsys, ("Read", progress)) == ["Read...", "Read: 1%", "Read: 31%, about 1 min 9 s left"]


@pytest.mark.parametrize("progress", [{0: 0, 29: 1, 30: 20}, {0: 0, 1: 20, 30: 20}], ids=["one batch", "no progress"])
def test_no_time_is_given_until_there_is_a_pace(capsys, progress):
    assert lines(capsys, ("Read", progress)) == ["Read...", "Read: 20%"]


def test_work_from_an_earlier_run_or_job_does_not_count_towards_the_pace(capsys):
    shown = lines(capsys, ("Read", {0: 0, 1: 10, 5: 100}), ("Write", {10: 80, 40: 85}))
    assert shown == ["Read...", "Write...", "Write: 85%, about 1 min 30 s left"]
