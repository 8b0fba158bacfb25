"""No test builds the images. These keep their files in step with the project."""

import importlib.util
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from pipelines.runners.flink.runner import FLINK_VERSION

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def read(path):
    return (ROOT / path).read_text()


@pytest.mark.parametrize("image", ["worker", "trainer"])
def test_an_image_installs_extras_that_exist_on_a_python_that_is_supported(image):
    steps = read(f"docker/{image}.Dockerfile")
    extras = re.search(r"--constraint constraints\.txt '\.\[(.*)\]'", steps)[1].split(",")
    assert set(extras) <= set(PROJECT["project"]["optional-dependencies"])
    python = re.search(r"(?:PYTHON_VERSION=|python:)(3\.\d+)", steps)[1]
    assert PROJECT["project"]["requires-python"] == f">={python}"


def test_the_workers_boot_program_is_of_the_pinned_beam():
    version = re.search(r"_sdk:(\S+)", read("docker/worker.Dockerfile"))[1]
    assert f"apache-beam=={version}" in read("constraints.txt").split()


def test_the_build_context_has_all_that_the_package_is_built_from():
    needed = {*PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], PROJECT["project"]["readme"]}
    assert set(re.findall(r"^!(.+)", read(".dockerignore"), re.M)) == needed | {"pyproject.toml", "constraints.txt"}


def test_compose_gives_each_task_manager_workers_on_the_flink_that_is_tested():
    services = yaml.safe_load(read("docker/compose.yaml"))["services"]
    tested = re.search(r"FLINK_VERSION := (\S+)", read("Makefile"))[1]
    assert tested.startswith(f"{FLINK_VERSION}.")
    assert {each["image"] for each in services.values() if "image" in each} == {f"flink:{tested}-java17"}

    workers = [each for each in services.values() if "build" in each]
    task_managers = [f"service:{name}" for name, each in services.items() if each.get("command") == "taskmanager"]
    assert [each["network_mode"] for each in workers] == task_managers
    for each in workers:
        assert (ROOT / "docker" / each["build"]["context"] / each["build"]["dockerfile"]).is_file()
        assert each["user"].startswith("${FODDER_USER:?")  # Root would write files that the driver can't move.
        assert importlib.util.find_spec(each["entrypoint"][-1])
    assert all(port.startswith("127.0.0.1:") for each in services.values() for port in each.get("ports", ()))
