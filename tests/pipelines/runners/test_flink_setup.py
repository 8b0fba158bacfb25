"""What the Flink runner does before Java starts. `make test-flink` has the rest."""

import glob
import json
import socket
import tempfile
import zipfile
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.utils.subprocess_server import JavaJarServer

from fodder_core.errors import FodderError
from pipelines.runners import Execution, check_execution, open_runner
from pipelines.runners.flink.cluster import Cluster, find_cluster
from pipelines.runners.flink.jars import find_class_path


def write_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def write_jar(path):
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr("Main.class", "code")
    return path


@pytest.fixture(autouse=True)
def old_java(tmp_path, monkeypatch):
    write_program(tmp_path / "bin/java", "echo 'Unrecognized option: --add-opens' >&2; exit 1")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def flink(*options):
    return Execution(runner="flink", beam_options=options)


def pose_as_cluster(web, version="1.20.3", hosts=("10.0.0.1", "localhost")):
    machines = [{"path": f"pekko.tcp://flink@{host}:41/user/rpc/taskmanager_0", "slotsNumber": 4} for host in hosts]
    web.files["/config"] = json.dumps({"flink-version": version}).encode()
    web.files["/taskmanagers"] = json.dumps({"taskmanagers": machines}).encode()
    return web.url.removeprefix("http://")


def test_no_java_is_named_before_anything_is_written(fodder, tmp_path):
    (tmp_path / "bin/java").unlink()
    result = fodder("curate", "in.jsonl", "--output", tmp_path / "out", "--runner", "flink")
    assert result.code == 1
    assert "needs Java" in result.err
    assert not (tmp_path / "out").exists()


def test_a_job_server_that_ends_at_once_says_why(tmp_path):
    jar = write_jar(tmp_path / "own.jar")
    with (
        pytest.raises(FodderError, match="didn't start: Unrecognized option: --add-opens"),
        open_runner(flink(f"--flink_job_server_jar={jar}")),
    ):
        pass


def test_a_cluster_is_found_however_its_address_is_written(web):
    master = pose_as_cluster(web)
    for address in (master, f" HTTP://{master}/", f"http://{master}/#/overview"):
        assert find_cluster(address) == Cluster(master, "1.20", (4, 4), is_on_this_machine=False)
    pose_as_cluster(web, hosts=["localhost", "127.0.0.1"])
    assert find_cluster(master).is_on_this_machine


def test_a_cluster_that_cannot_run_a_job_is_refused(web):
    def refusal(master):
        with pytest.raises(FodderError) as error:
            check_execution(flink(f"--flink_master={master}"), [])
        return str(error.value)

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert "No Flink cluster answers" in refusal(f"127.0.0.1:{silent.getsockname()[1]}")
    assert "No Flink cluster answers" in refusal(web.url)
    assert "no TaskManagers" in refusal(pose_as_cluster(web, hosts=[]))
    assert "runs Flink 1.14" in refusal(pose_as_cluster(web, version="1.14.6"))
    assert "hush" not in refusal(web.url.replace("//", "//user:hush@"))


@pytest.fixture
def repository(web, tmp_path, monkeypatch):
    """The only one that a test can reach: the real Maven is not on the path."""
    monkeypatch.setattr(JavaJarServer, "MAVEN_CENTRAL_REPOSITORY", web.url)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return web


def test_without_maven_beams_jar_is_fetched_once_and_whole(repository, tmp_path):
    def fetch():
        return find_class_path("1.20", None, str(tmp_path / "cache"))

    path = JavaJarServer.path_to_beam_jar(":runners:flink:1.20:job-server:shadowJar").removeprefix(repository.url)
    repository.faults += [403] * 3
    with pytest.raises(FodderError, match=r"(?s)answered 403.*Maven, which is not installed.*--flink_job_server_jar"):
        fetch()
    repository.files[path] = b"<html>Sign in to this network</html>"
    with pytest.raises(FodderError, match="is no jar"):
        fetch()

    content = repository.files[path] = write_jar(tmp_path / "a.jar").read_bytes()
    repository.faults += [503, "cut"]
    assert Path(fetch()).read_bytes() == content
    repository.files.clear()
    assert Path(fetch()).read_bytes() == content


def pose_as_maven(tmp_path, **goals):
    """It runs the line of shell that is given for a goal, with the output folder in `$out`."""
    script = 'for each; do case "$each" in -DoutputDirectory=*) out="${each#*=}";; esac; done; PATH=/usr/bin:/bin\n'
    cases = " ".join(f"*:{goal.replace('_', '-')}) {line};;" for goal, line in goals.items())
    write_program(tmp_path / "bin/mvn", f'{script}case "$each" in {cases} esac')


def test_maven_fetches_the_parts_if_the_bundle_is_refused_and_each_refusal_is_passed_on(repository, tmp_path):
    cache, refusal = tmp_path / "cache", "echo 'WARNING: old Java'; echo '[ERROR] No {}: 403'; exit 1"
    pose_as_maven(tmp_path, copy=refusal.format("bundle"), copy_dependencies=refusal.format("part"))
    with pytest.raises(FodderError, match=r"\.jar: Maven says: .ERROR. No bundle: 403\nIts parts: .* No part: 403"):
        find_class_path("1.20", None, str(cache))
    assert not list(cache.iterdir())

    pose_as_maven(tmp_path, copy=refusal.format("bundle"), copy_dependencies='mkdir "$out"; touch "$out/part.jar"')
    class_path = find_class_path("1.20", None, str(cache))
    assert [Path(path).name for path in glob.glob(class_path)] == ["part.jar"]
    (tmp_path / "bin/mvn").unlink()
    assert find_class_path("1.20", None, str(cache)) == class_path
    assert not repository.requests


def test_maven_fetches_the_bundle_where_it_is_served(repository, tmp_path):
    name, jar = f"beam-runners-flink-1.20-job-server-{beam.__version__}.jar", write_jar(tmp_path / "a.jar")
    pose_as_maven(tmp_path, copy=f'echo "$@" >{tmp_path}/asked; mkdir "$out"; cp {jar} "$out/{name}"')
    assert find_class_path("1.20", None, str(tmp_path / "cache")) == str(tmp_path / "cache" / name)
    assert (
        f"=org.apache.beam:beam-runners-flink-1.20-job-server:{beam.__version__} " in (tmp_path / "asked").read_text()
    )


def test_a_count_of_retries_that_is_no_number_is_refused():
    with pytest.raises(FodderError, match="--number_of_execution_retries: invalid int value: 'few'"):
        check_execution(flink("--number_of_execution_retries=few"), [])


@pytest.mark.parametrize("option", ["--job_endpoint=localhost:8099", "--flink_submit_uber_jar"])
def test_another_job_server_is_refused(option):
    with pytest.raises(FodderError, match="starts its own job server"):
        check_execution(flink(option), [])


def test_a_job_server_whose_ports_cannot_be_confined_is_not_started(tmp_path):
    with zipfile.ZipFile(tmp_path / "own.jar", "w") as jar:
        jar.writestr("org/apache/beam/runners/flink/FlinkJobServerDriver.class", "code")
    with (
        pytest.raises(FodderError, match="can't keep off the network"),
        open_runner(flink(f"--flink_job_server_jar={tmp_path}/own.jar")),
    ):
        pass
