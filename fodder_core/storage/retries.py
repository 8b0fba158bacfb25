"""How often a request is tried, and how long the pauses between are."""

import random
import time

from fodder_core.notices import notify

ATTEMPTS = 8
THROTTLED_ATTEMPTS = 24
"""The pauses add up to between 16 and 32 minutes. Common Crawl can refuse a client for many minutes on end."""

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 120
_LONGEST_ASKED_SECONDS = 3600
_SECONDS_BETWEEN_NOTICES = 60
_UNREMARKED_FAILURES = 2

_last_notices: dict[str, float] = {}


def pause(failures: int, asked_seconds: float = 0) -> None:
    """It doubles with each failure. Part of it is random, or workers that were refused together would return so."""
    longest = min(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1), _LONGEST_PAUSE_SECONDS)
    time.sleep(min(asked_seconds, _LONGEST_ASKED_SECONDS) + random.uniform(longest / 2, longest))


def pause_for_throttling(server: str, status: int, failures: int, asked_seconds: float = 0) -> None:
    last, now = _last_notices.get(server), time.monotonic()
    if (failures > _UNREMARKED_FAILURES or asked_seconds) and (last is None or now - last > _SECONDS_BETWEEN_NOTICES):
        _last_notices[server] = now
        wait = f"Waiting {asked_seconds:.0f} s, as it asks" if asked_seconds else "Waiting for it to let up"
        notify(f"{server} is throttling requests (it answered {status}). {wait}.")
    pause(failures, asked_seconds)
