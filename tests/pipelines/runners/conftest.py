import socket

import pytest

from tests.fodder_core.storage.conftest import gs, gs_front, s3, s3_front, web

__all__ = ["gs", "gs_front", "s3", "s3_front", "web"]


@pytest.fixture
def loopback_only(monkeypatch):
    refused, look_up = [], socket.getaddrinfo

    def guarded(host, *more, **options):
        if host not in ("localhost", "127.0.0.1"):
            refused.append(host)
            raise AssertionError(f"A call to {host} would have left the machine.")
        return look_up(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not refused
