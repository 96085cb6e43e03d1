"""The client as the command uses it: long calls show progress, and stop on a signal."""

import os
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from sqlite_tidy.cli.status import INTERRUPTED as INTERRUPTED
from sqlite_tidy.cli.status import Exit, Failure, is_stopping
from sqlite_tidy.cli.terminal import Progress
from sqlite_tidy.client import Row as Row
from sqlite_tidy.client import Tidy, TidyError

HEADER = b"SQLite format 3\0"
SMALLEST_PAGE = 512


class Database(Tidy):
    """Every error is a `Failure`, with the exit code that it calls for."""

    def __init__(self, path: Path, args: Namespace, *, writes: bool, may_create: bool = False) -> None:
        self.path = path
        try:
            super().__init__(
                path,
                readonly=not writes,
                create=may_create,
                timeout=args.timeout,
                load=args.load,
                should_stop=is_stopping,
            )
        except TidyError as error:
            if cause := why_unreadable(path, error.code):
                raise Failure(cause, code=error.code) from error
            raise self.failure(error) from error
        # From here on only `doing` stops, so that work which is done can still be reported.
        self.should_stop = lambda: False

    def rows(self, sql: str, *values: object) -> list[Row]:
        try:
            return super().rows(sql, *values)
        except TidyError as error:
            raise self.failure(error) from error

    def failure(self, error: TidyError) -> Failure:
        if is_stopping() and error.code in ("interrupted", "locked"):
            return Failure(INTERRUPTED, Exit.INTERRUPTED)
        if error.code == "locked":
            return Failure(f"{self.path} is locked by another process; try again, or raise --timeout", Exit.LOCKED)
        if error.code == "read_only" and not self.readonly:
            return Failure(f"cannot write {self.path}; check its permissions, and its folder's", code=error.code)
        return Failure(str(error), code=error.code)

    @contextmanager
    def doing(self, activity: str, *, on_stop: str = INTERRUPTED) -> Iterator[None]:
        """The calls inside show their progress under this name, and a signal stops them.

        `on_stop` is what to say then, for work that commits in several steps.
        """
        if is_stopping():
            raise Failure(on_stop, Exit.INTERRUPTED)
        progress, before = Progress(activity), self.should_stop

        def should_stop() -> bool:
            progress.update()
            return is_stopping()

        self.should_stop = should_stop
        try:
            yield
        except Failure as error:
            if error.status != Exit.INTERRUPTED:
                raise
            raise Failure(on_stop, Exit.INTERRUPTED) from error
        finally:
            self.should_stop = before
            progress.clear()

    def call(self, activity: str, function: str, *values: object) -> Row:
        """The report of a function that has no method."""
        with self.doing(activity):
            return dict(self.report(function, *values))


def why_unreadable(path: Path, code: str) -> str | None:
    """A better cause than SQLite gives. It opens the file, which the client may not: that drops a process's locks."""
    if code == "no_database" and (url := re.fullmatch(r"(?:jdbc:)?(sqlite[\w+]*|file):([^?]+).*", str(path))):
        # Three slashes, or four for an absolute path, have become one by now.
        name = unquote(url[2])
        name = name.removeprefix("/") if url[1] != "file" and not Path(name).exists() else name
        return f"the database is given as a URL; give the path of its file instead: {name}"
    if code not in ("not_a_database", "damaged"):
        return None
    with path.open("rb") as file:
        start, length = file.read(SMALLEST_PAGE), file.seek(0, os.SEEK_END)
    if start.startswith(HEADER):
        page_size = int.from_bytes(start[16:18], "big")
        stated = int.from_bytes(start[28:32], "big") * (65536 if page_size == 1 else page_size)
        if length < max(stated, SMALLEST_PAGE):
            whole = f" of {stated:,}" if stated > length else ""
            return f"{path} is truncated: it has only {length:,}{whole} bytes; copy it again, or restore a backup"
    # Whole pages of bytes that look random.
    elif length % SMALLEST_PAGE == 0 and len(set(start)) > 190:
        return (
            f"{path} seems to be encrypted, or is not a SQLite database; "
            "load the extension in the program that has its key, or give a decrypted copy"
        )
    return None


def is_same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else os.path.realpath(a) == os.path.realpath(b)
