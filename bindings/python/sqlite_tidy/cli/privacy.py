"""Keeps triage's files no more readable than the log whose lines they hold."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from sqlite_tidy.cli.feeds import is_standard_output

GROUP, OTHERS = 0o060, 0o006


def forbidden(log: os.stat_result, group: int) -> int:
    """The permissions that a file of this group may not have."""
    if log.st_mode & stat.S_IROTH:
        return 0
    return OTHERS if log.st_mode & stat.S_IRGRP and group == log.st_gid else GROUP | OTHERS


def follow(log: Path, files: list[Path]) -> None:
    """Narrows the files that exist, and those that are made from now on. The log may appear, or change, at any time."""
    try:
        source = log.stat()
    except OSError:
        return
    if os.name != "posix" or not stat.S_ISREG(source.st_mode):
        return
    os.umask(os.umask(0o077) | forbidden(source, os.getegid()))
    for path in files:
        # A file may not be there yet, or be another user's.
        with suppress(OSError):
            own = path.stat()
            excess = own.st_mode & forbidden(source, own.st_gid)
            if excess and stat.S_ISREG(own.st_mode) and not is_standard_output(path):
                path.chmod(stat.S_IMODE(own.st_mode) & ~excess)
