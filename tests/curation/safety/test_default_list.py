"""The list that is fetched on first use, from a server on this machine."""

import gzip
import io
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from curation.document import Document
from curation.safety import default_list
from pipelines.config import load_config
from pipelines.engine.steps import resolve_stages
from pipelines.stage_list import list_stages

DOMAINS = {name: f"{number}.example\n" for number, name in enumerate((*default_list.CATEGORIES, "press"))}


def archive(domains):
    """As GitHub packs a commit of the mirror, which compresses its longest list and has links for other names."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", pax_headers={"comment": "abc"}) as tar:
        for category, text in domains.items():
            name, content = (
                ("domains.gz", gzip.compress(text.encode())) if category == "adult" else ("domains", text.encode())
            )
            member = tarfile.TarInfo(f"ut1-blacklists-abc/blacklists/{category}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("ut1-blacklists-abc/blacklists/porn")
        link.type, link.linkname = tarfile.SYMTYPE, "adult"
        tar.addfile(link)
    return buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.status, running.body = 0, 200, archive(DOMAINS)
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FODDER_UT1_URL", f"http://127.0.0.1:{running.server_port}/may.tar.gz?key=secret")
        monkeypatch.setenv("FODDER_CACHE", str(tmp_path / "cache"))
        yield running
        running.shutdown()


def resolve(preset="llama3", *overrides):
    (stage,) = (stage for stage in list_stages(load_config(preset, overrides)) if stage.name == "safety")
    resolve_stages([stage])
    # As the engine does, for assets that are in memory.
    for name, asset in stage.assets.items():
        if isinstance(asset.source, bytes):
            (path := default_list.storage.cache_folder().parent / f"asset-{asset.sha256}").write_bytes(asset.source)
            stage.assets[name] = asset._replace(source=str(path))
    return stage


def reasons(stage, *hosts):
    drops = [stage.apply(Document(id="1", url=f"https://{host}/")) for host in hosts]
    return [drop and drop.reason for drop in drops]


def test_the_list_is_fetched_once_credited_and_blocks_four_categories(server, tmp_path):
    (tmp_path / "allowed").write_text("help.0.example\n")
    first, second = resolve(), resolve("llama3", f"safety.allow_lists={tmp_path}/allowed")
    assert reasons(first, *(f"{number}.example" for number in range(5))) == [*["blocked_domain"] * 4, None]
    assert reasons(second, "0.example", "help.0.example") == ["blocked_domain", None]
    assert server.requests == 1
    (used,) = (each for each in first.lists() if "UT1" in each.name)
    assert (used.version, used.licence, len(used.sha256)) == ("may.tar.gz", "CC BY-SA 4.0", 64)
    assert list(first.warnings({})) == []


@pytest.mark.parametrize("config", [("fast",), ("fineweb",), ("llama3", "safety.default_list=false")])
def test_the_offline_presets_and_the_setting_ask_no_server(server, config):
    assert reasons(resolve(*config), "0.example", "a.xxx") == [None, "adult_address"]
    assert server.requests == 0


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (503, b"", "answered 503"),
        (200, b"<html>Log in to the hotel's network</html>", "no whole archive"),
        (200, archive(DOMAINS)[:-40], "no whole archive"),
        (200, archive({"adult": "0.example\n", "press": "4.example\n"}), "no whole archive"),
    ],
    ids=["refused", "portal", "cut", "incomplete"],
)
def test_a_run_goes_on_without_the_list_and_starts_over_when_it_appears(server, tmp_path, status, body, cause):
    server.status, server.body = status, body
    without = resolve()
    assert reasons(without, "0.example", "a.xxx") == [None, "adult_address"]
    (warning,) = without.warnings({})
    assert cause in warning
    assert "secret" not in warning and str(tmp_path) not in warning
    assert [each.name for each in without.lists()] == ["Fodder's address rules"]
    server.status, server.body = 200, archive(DOMAINS)
    assert resolve().identity() != without.identity()


def test_a_silent_server_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(default_list, "_SILENT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("FODDER_UT1_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/a.tar.gz")
        assert "ReadTimeout" in next(resolve().warnings({}))


def test_a_damaged_cache_is_fetched_again_and_a_new_list_changes_the_key(server):
    before = resolve()
    default_list.fetch_default_list().unlink()
    assert resolve().identity() == before.identity()
    (path := default_list.fetch_default_list()).unlink()
    path.write_bytes(b"ARROW1")
    server.body = archive(DOMAINS | {"adult": "new.example\n"})
    after = resolve()
    assert reasons(after, "new.example") == ["blocked_domain"]
    assert after.identity() != before.identity()


def test_a_cache_that_cannot_be_written_is_no_fault(server, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert "cache can't be written" in next(resolve().warnings({}))
