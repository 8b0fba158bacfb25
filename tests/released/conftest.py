import shlex
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(Path(__file__).with_name("samples.tar.xz"), folder, filter="data")
    return folder


@pytest.fixture
def run(fodder, unpacked, tmp_path, monkeypatch):
    """Work in a fresh copy of the samples. Run a command line that must succeed, and return what it printed."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "samples"))

    def succeed(command):
        result = fodder(*shlex.split(command))
        assert result.code == 0, result.err
        return result.out

    return succeed
