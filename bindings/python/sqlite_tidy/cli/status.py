"""How a command ends: its exit code, its failure, or a signal to stop."""

import signal
from enum import IntEnum

from sqlite_tidy.client import TidyError


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNHEALTHY = 3
    LOCKED = 4
    BRAKED = 5
    INTERRUPTED = 130


CODES = {Exit.USAGE: "usage", Exit.LOCKED: "locked", Exit.INTERRUPTED: "interrupted"}


class Failure(TidyError):
    def __init__(self, message: str, status: Exit = Exit.FAILED, *, code: str | None = None) -> None:
        super().__init__(message, code or CODES.get(status, "failed"))
        self.status = status


_received: list[int] = []


def catch_stop_signals() -> None:
    """Ctrl-C and SIGTERM only leave a note, so that work stops at a point of our choosing."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _frame: _received.append(number))


def is_stopping() -> bool:
    return bool(_received)
