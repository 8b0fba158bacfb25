import threading

import pytest

from fodder_core.errors import FodderError
from fodder_core.locks import hold, lock_file


@pytest.mark.parametrize("name", ["new", "."])
def test_a_busy_lock_refuses_with_its_message_or_waits_without_one(tmp_path, name):
    entered = threading.Event()

    def wait():
        with lock_file(tmp_path / name, None):
            entered.set()

    with lock_file(tmp_path / name, "Busy."):
        with pytest.raises(FodderError, match="Busy"), lock_file(tmp_path / name, "Busy."):
            pass
        threading.Thread(target=wait).start()
        assert not entered.wait(0.1)
    assert entered.wait(30)


def test_a_folder_is_held_by_one_run_at_a_time(folder):
    for _ in range(2):
        with hold(folder), pytest.raises(FodderError, match="Another run"), hold(folder):
            pass
