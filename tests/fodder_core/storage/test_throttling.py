import json
import time
from email.utils import formatdate

import pytest

from fodder_core import storage
from fodder_core.errors import FodderError

WARC = "/crawl-data/CC-MAIN-2026-04/segments/1/warc/0.warc.gz"


@pytest.mark.parametrize("status", [403, 429, 503])
def test_common_crawls_throttling_is_outlasted_and_named(web, pauses, capfd, status):
    web.files[WARC] = b"records"
    web.faults += [status] * 20
    assert storage.read_bytes(web.url + WARC) == b"records"
    assert sum(pauses) > 10 * 60 and pauses[0] < 1
    assert len(set(pauses[-10:])) == 10  # Workers that were refused together come back apart.
    notices = capfd.readouterr().err.splitlines()
    assert f"is throttling requests (it answered {status})" in notices[0]
    assert len(notices) <= 1 + sum(pauses) / 60


def test_throttling_that_never_ends_is_named_in_the_end(web, pauses):
    web.faults += [403] * 50
    with pytest.raises(FodderError, match=r"still throttling.*403.*fewer --workers"):
        storage.stat(web.url + WARC)
    assert 16 * 60 <= sum(pauses) <= 33 * 60


def test_a_403_for_a_file_that_was_public_a_moment_ago_is_throttling(web, pauses):
    web.files["/file"] = b"content"
    storage.stat(f"{web.url}/file")
    web.faults += [403] * 10
    assert storage.read_bytes(f"{web.url}/file") == b"content"


@pytest.mark.parametrize("refused", ["/private", "/file?X-Amz-Signature=expired"])
def test_a_real_403_fails_within_seconds(web, pauses, capfd, refused):
    web.files["/file"] = b"content"
    storage.stat(f"{web.url}/file?X-Amz-Signature=expired")
    web.faults += [403] * 10
    with pytest.raises(FodderError, match=r"answered 403\. Check the address and your access"):
        storage.read_bytes(web.url + refused)
    assert sum(pauses) < 2 and "throttling" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("header", "value", "seconds"),
    [
        ("RateLimit", '"resolvers";r=0;t=281', 282),
        ("RateLimit", '"resolvers";r=90;t=281', 0),
        ("Retry-After", "200", 200),
        ("Retry-After", "soon", 0),
    ],
)
def test_the_wait_that_the_hub_asks_for_is_kept(web, pauses, monkeypatch, header, value, seconds):
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    web.files["/datasets/owner/name/resolve/main/0.jsonl"] = b"row"
    web.faults.append((429, {header: value}))
    assert storage.read_bytes("hf://datasets/owner/name/0.jsonl") == b"row"
    assert seconds <= sum(pauses) <= seconds + 1


def test_retry_after_may_be_a_date(web, pauses):
    web.files["/file"] = b"content"
    web.faults.append((503, {"Retry-After": formatdate(time.time() + 300, usegmt=True)}))
    assert storage.read_bytes(f"{web.url}/file") == b"content"
    assert 270 < sum(pauses) < 301


def test_a_listing_on_the_hub_keeps_the_wait_too(web, monkeypatch):
    slept = []
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    monkeypatch.setattr(time, "sleep", slept.append)
    tree = [{"type": "file", "path": "0.jsonl", "size": 3, "oid": "2"}]
    web.files["/api/datasets/owner/name/tree/main"] = json.dumps(tree).encode()
    web.faults.append((429, {"RateLimit": '"api";r=0;t=55'}))
    assert len(storage.list_files("hf://datasets/owner/name")) == 1
    assert 56 in slept


def test_s3_is_given_as_long_to_let_up(s3, pauses, capfd):
    s3.faults += [503] * 15
    storage.write_bytes("s3://bucket/busy", b"content")
    assert storage.read_bytes("s3://bucket/busy") == b"content"
    assert "is throttling requests" in capfd.readouterr().err
    s3.faults += [503] * 24
    with pytest.raises(FodderError, match="is throttling requests"):
        storage.read_bytes("s3://bucket/busy")


def test_a_file_is_streamed_in_two_requests_and_hanging_up_saves_the_rest(web):
    content = web.files[WARC] = bytes(100 << 20)
    with storage.open_read(web.url + WARC) as file:
        assert sum(map(len, iter(lambda: file.read(1 << 16), b""))) == len(content)
    assert len(web.requests) == 2
    web.sent = 0
    with storage.open_read(web.url + WARC) as file:
        for _ in range(16):
            file.read(1 << 16)
    assert web.sent < len(content) / 4
