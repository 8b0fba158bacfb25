import os
import signal
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tools.data import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

# No test may reach a cloud with the credentials of whoever runs it.
os.environ.update(AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy", AWS_EC2_METADATA_DISABLED="true")
os.environ.update(NO_GCE_CHECK="true", HF_HUB_DISABLE_TELEMETRY="1")
# Nor may one download the default block list.
os.environ.update(FODDER_UT1_URL="")

# A shell starts background jobs with Ctrl-C ignored, and the programs that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """All processes must give a test the same name, and the bytes of gzip, zip or tar hold the time of day."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        pytest.skip("needs the public data sets: set FODDER_DATASETS to their folder")
    return DATA


@pytest.fixture
def fodder(monkeypatch, capfd):
    """Run the program in this process, and return its `code`, `out` and `err`."""
    from fodder.cli.main import main

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["fodder", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run
