"""Gives a file's free room back. SQL functions cannot vacuum, so `compact`, `erase` and `run` end with this."""

import shutil
from dataclasses import dataclass

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import complain, size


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


def lack_of_room(db: Database, vacuum: Row) -> str | None:
    free = shutil.disk_usage(db.path.resolve().parent).free
    if free >= vacuum["needs_bytes"]:
        return None
    return f"it needs {size(vacuum['needs_bytes'])} of disk room, and {size(free)} is free; make room"


def shrink(db: Database, vacuum: Row, *, is_quiet: bool = False) -> Shrinking:
    """`vacuum` is that key of the extension's report."""
    shrinking = Shrinking()
    try:
        with db.doing("Vacuuming", is_quiet=is_quiet):
            if vacuum["safe"]:
                if lack := lack_of_room(db, vacuum):
                    raise Failure(lack, code="disk_full")
                db.vacuum()
                shrinking.vacuumed = True
            shrinking.checkpointed = db.checkpoint()
    except Failure as error:
        cause = "interrupted" if error.status == Exit.INTERRUPTED else error
        message = f"the file was not shrunk: {cause}; the rest is done, and running the command again finishes it"
        shrinking.failure = Failure(message, error.status, code=error.code)
        return shrinking
    if not shrinking.checkpointed:
        message = "another connection is using the write-ahead log, so it was not emptied; run the command again later"
        shrinking.failure = Failure(message, Exit.LOCKED)
    return shrinking
