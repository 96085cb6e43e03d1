"""A connection with the extension loaded, whose long calls show progress and stop on a signal."""

import json
import os
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import sqlite_tidy
from sqlite_tidy.cli.status import Exit, Failure, is_stopping
from sqlite_tidy.cli.terminal import Progress

Row = dict[str, Any]
INTERRUPTED = "interrupted; nothing was changed"


def connect(path: Path, may_create: bool) -> tuple[Any, type[Exception]]:
    """The connection and its errors' class. apsw comes first: its SQLite is current, so it reads any schema."""
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if may_create else 'rw'}"
    try:
        driver = import_module("apsw")
        flags = driver.SQLITE_OPEN_URI | driver.SQLITE_OPEN_READWRITE | driver.SQLITE_OPEN_CREATE
        settings = {"flags": flags}
    except ImportError:
        driver = import_module("sqlite3")
        settings = {"uri": True, "isolation_level": None, "check_same_thread": False}
    try:
        return driver.Connection(uri, **settings), driver.Error
    except driver.Error as error:
        raise Failure(f"cannot open {path}: {error}; check its path and permissions") from error


def companions(args: Namespace) -> list[str]:
    """Other extensions to load. A purge has to open the virtual tables that refer to its rows."""
    found: list[str] = []
    with suppress(ImportError):
        found.append(import_module("sqlite_vec").loadable_path())
    return found + list(args.load)


class Database:
    def __init__(self, path: Path, args: Namespace, *, writes: bool, may_create: bool = False) -> None:
        if not may_create and not path.is_file():
            raise Failure(f"there is no database at {path}; check the path")
        self.path = path
        self.connection, self.error_class = connect(path, may_create)
        self.worker = ThreadPoolExecutor(1)
        for library in [sqlite_tidy.loadable_path(), *companions(args)]:
            try:
                sqlite_tidy._load_library(self.connection, library)
            except sqlite_tidy.ExtensionsUnavailableError as error:
                raise Failure("this Python's sqlite3 cannot load extensions; run: pip install apsw") from error
            except self.error_class as error:
                raise Failure(f"cannot load {library}: {error}") from error
        self.rows(f"PRAGMA busy_timeout = {round(args.timeout * 1000)}")
        # Not a read-only connection, which could not roll back the journal that a crash left.
        self.rows(f"PRAGMA query_only = {int(not writes)}")
        self.rows("SELECT count(*) FROM sqlite_master")

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, *_error: object) -> None:
        self.worker.shutdown()
        self.connection.close()

    def rows(self, sql: str, *values: object) -> list[Row]:
        """Dicts are bound as JSON, and blobs come back as JSON writes them in a selection."""
        bound = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        try:
            cursor = self.connection.execute(sql, bound)
            return [
                {
                    column[0]: {"hex": value.hex()} if isinstance(value, bytes) else value
                    for column, value in zip(cursor.description, row, strict=True)
                }
                for row in cursor
            ]
        except UnicodeError as error:
            raise Failure(f"an argument or a key is not valid UTF-8: {error}") from error
        except self.error_class as error:
            raise self.explain(str(error)) from error

    def explain(self, message: str) -> Failure:
        if is_stopping() and ("interrupt" in message or "database is locked" in message):
            return Failure(INTERRUPTED, Exit.INTERRUPTED)
        if "database is locked" in message:
            return Failure(f"{self.path} is locked by another process; try again, or raise --timeout", Exit.LOCKED)
        if "not a database" in message:
            return Failure(f"{self.path} is not a SQLite database; check the path")
        return Failure(message)

    def work(self, doing: str, sql: str, *values: object) -> list[Row]:
        """As `rows`, on another thread: Python sees no signal while its main thread is inside SQLite."""
        if is_stopping():
            raise Failure(INTERRUPTED, Exit.INTERRUPTED)
        job, progress = self.worker.submit(self.rows, sql, *values), Progress(doing)
        while not wait([job], timeout=0.05).done:
            progress.update()
            if is_stopping():
                self.connection.interrupt()
        progress.clear()
        return job.result()

    def call(self, doing: str, function: str, *values: object) -> Row:
        """The report of one of the extension's writers."""
        (row,) = self.work(doing, f"SELECT {function}({', '.join('?' * len(values))}) AS report", *values)
        return dict(json.loads(row["report"]))

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE" if writes else "BEGIN")
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            # After an interrupt, SQLite has rolled back already.
            with suppress(Failure):
                self.rows("ROLLBACK")
            raise


def is_same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else os.path.realpath(a) == os.path.realpath(b)
