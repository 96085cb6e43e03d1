"""Gives a file's free room back. SQL functions cannot vacuum, so `compact`, `erase` and `run` end with this."""

import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import complain, size
from sqlite_tidy.client import Tidy


@dataclass
class Shrinking:
    vacuumed: bool = False
    checkpointed: bool = False
    # It does not end the command, whose earlier work is committed and has to be reported.
    failure: Failure | None = None

    def as_json(self) -> Row:
        failed = {"error": str(self.failure), "code": self.failure.code} if self.failure else {}
        return {"vacuumed": self.vacuumed, "checkpointed": self.checkpointed, **failed}

    def conclude(self) -> Exit:
        if self.failure is None:
            return Exit.OK
        complain(str(self.failure))
        return self.failure.status


def temporary_folder() -> Path:
    """The one that SQLite chooses."""
    named = [os.environ.get(variable, "") for variable in ("SQLITE_TMPDIR", "TMPDIR")]
    choices = [*named, "/var/tmp", "/usr/tmp", "/tmp", "."] if os.name == "posix" else []
    usable = (folder for folder in choices if os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK))
    return Path(next(usable, None) or tempfile.gettempdir())


def lack_of_room(db: Tidy, vacuum: Row) -> str | None:
    """A vacuum writes one copy to the temporary folder, and one beside the database."""
    own, temporary = db.path.resolve().parent, temporary_folder()
    if temporary.stat().st_dev == own.stat().st_dev:
        temporary = own
    for folder, copies in Counter([own, temporary]).items():
        needed, free = vacuum["needs_bytes"] * copies // 2, shutil.disk_usage(folder).free
        if free < needed:
            elsewhere = ", or set SQLITE_TMPDIR to a folder on another disk" if folder == temporary else ""
            return f"it needs {size(needed)} in {folder}, and {size(free)} is free; make room{elsewhere}"
    return None


def shrink(db: Database, vacuum: Row, *, insists: bool = False, waits: bool = True) -> Shrinking:
    """`vacuum` is that key of the extension's report.

    If it `insists`, an unsafe vacuum is made safe where it can be. Unless it `waits`, a log in use is left at once.
    """
    shrinking = Shrinking()
    try:
        with db.doing("Vacuuming"):
            if vacuum["safe"] or (insists and "before" in vacuum):
                if lack := lack_of_room(db, vacuum):
                    raise Failure(lack, code="disk_full")
                run_vacuum(db, vacuum)
                shrinking.vacuumed = True
            shrinking.checkpointed = db.checkpoint(waits=waits)
    except Failure as error:
        cause = "interrupted" if error.status == Exit.INTERRUPTED else error
        message = f"the file was not shrunk: {cause}; the rest is done, and running the command again finishes it"
        shrinking.failure = Failure(message, error.status, code=error.code)
        return shrinking
    if not shrinking.checkpointed:
        shrinking.failure = Failure(why_log_stays(db), Exit.LOCKED)
    return shrinking


def run_vacuum(db: Tidy, vacuum: Row) -> None:
    try:
        for statement in vacuum.get("before", []):
            db.rows(statement)
        db.vacuum()
    finally:
        for statement in vacuum.get("after", []):
            db.rows(statement)


def why_log_stays(db: Database) -> str:
    stays = "so it was not emptied, and the file keeps its size and its old pages"
    if db.rows("SELECT 1 FROM sqlite_master WHERE name = '_litestream_seq'"):
        return (
            f"Litestream, or another reader, holds the write-ahead log, {stays}; "
            "stop Litestream, run the command again, and then start it"
        )
    return (
        f"another connection is reading from the write-ahead log, {stays}; run the command again once it has finished"
    )
