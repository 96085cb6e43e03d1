"""How a command ends: its exit code, its failure, or a signal to stop."""

import signal
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNHEALTHY = 3
    LOCKED = 4
    INTERRUPTED = 130


class Failure(Exception):
    def __init__(self, message: str, status: Exit = Exit.FAILED) -> None:
        super().__init__(message)
        self.status = status


_received: list[int] = []


def catch_stop_signals() -> None:
    """Ctrl-C and SIGTERM only leave a note, so that work stops at a point of our choosing."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _frame: _received.append(number))


def is_stopping() -> bool:
    return bool(_received)
