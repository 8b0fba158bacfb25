"""What a user must hear while a run goes on, such as why it is waiting. It goes to standard error."""

import logging
import sys


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, as a progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


log = logging.getLogger("fodder")
log.setLevel(logging.INFO)
log.addHandler(_ToStandardError())
log.propagate = False  # Beam gives the root a handler, which would repeat each notice.


def notify(message: str) -> None:
    """On one line, and without the control characters that a server's words may hold."""
    log.info("%s", " ".join("".join(each if each.isprintable() else " " for each in message).split()))
