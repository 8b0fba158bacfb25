import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.locks import hold
from fodder_core.storage import leases
from fodder_core.storage.schemes import find_store


@pytest.fixture(params=["s3", "gs"])
def front(request, tmp_path):
    server = request.getfixturevalue(request.param)
    server.folder = f"{request.param}://bucket/{tmp_path.name}"
    server.lease = f"{server.folder}/.fodder.lease"
    return server


def plant_lease(front, seconds):
    """As a run on another machine would."""
    lease = json.dumps({"run": "other", "host": "elsewhere", "process": 1, "until": time.time() + seconds}).encode()
    store = find_store(front.lease)
    found = store.stat(front.lease)
    store.write_if_unchanged(front.lease, lease, found and found.version)


@pytest.mark.parametrize("has_lapsed", [False, True])
def test_of_two_runs_that_both_find_the_folder_free_one_gets_it(front, has_lapsed):
    if has_lapsed:
        plant_lease(front, -1)
    is_writing, may_write = threading.Event(), threading.Event()

    def hold_back_the_first_write(request):
        if request.command in ("PUT", "POST") and not is_writing.is_set():
            is_writing.set()
            may_write.wait(30)

    front.faults += [hold_back_the_first_write] * 10
    with ExitStack() as runs, ThreadPoolExecutor() as threads:
        slow = threads.submit(runs.enter_context, hold(front.folder))
        assert is_writing.wait(30)
        runs.enter_context(hold(front.folder))
        may_write.set()
        with pytest.raises(FodderError, match="Another run is using"):
            slow.result()
    assert not storage.exists(front.folder)


def test_a_run_that_lost_its_lease_changes_nothing_more_and_fails(front, monkeypatch):
    monkeypatch.setattr(leases, "_TRUSTED_SECONDS", 0)
    kept, new = f"{front.folder}/kept", f"{front.folder}/new"
    with pytest.raises(FodderError, match="lost its lease"), hold(front.folder):
        storage.write_bytes(kept, b"")
        plant_lease(front, 100)
        changes = (
            lambda: storage.write_bytes(new, b""),
            lambda: storage.move_all([(kept, new)]),
            lambda: storage.remove(kept),
        )
        for change in changes:
            with pytest.raises(FodderError, match="lost its lease"):
                change()
    assert [file.path for file in storage.list_files(front.folder)] == [front.lease, kept]
    assert json.loads(storage.read_bytes(front.lease))["run"] == "other"


def test_a_run_that_only_waits_finds_out_too(front, monkeypatch, capfd):
    monkeypatch.setattr(leases, "_TRUSTED_SECONDS", 0)
    monkeypatch.setattr(leases, "_LEASE_SECONDS", 0.4)
    with pytest.raises(FodderError, match="lost its lease"), hold(front.folder):
        for _ in range(300):
            plant_lease(front, 100)
            time.sleep(0.1)
            storage.check_leases()
        pytest.fail("It went on.")
    assert "has lost its lease" in capfd.readouterr().err


def test_a_write_whose_answer_was_lost_still_takes_the_lease(s3):
    s3.faults += [None, lambda request: request.pass_on(request.content) and 500]
    with hold("s3://bucket/unanswered"):
        assert not s3.faults


def test_a_store_without_conditional_writes_still_keeps_a_later_run_out(s3):
    s3.faults += [lambda request: 501 if "If-None-Match" in request.headers else None] * 20
    with hold("s3://bucket/plain"), pytest.raises(FodderError, match="Another run"), hold("s3://bucket/plain"):
        pass
