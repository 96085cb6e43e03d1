"""The files that triage appends to: the JSON log, the queue and the flags.

`triage_outputs` holds each file's last event and its size after that event. A crash can leave more in the file than
that says, so the bytes past the size are compared with what is due, and only the rest is written.
"""

import errno
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlite_tidy.cli.database import INTERRUPTED, Database, Row
from sqlite_tidy.cli.status import Exit, Failure, is_stopping
from sqlite_tidy.cli.terminal import say

EVENTS_PER_WRITE = 2_000
LONGEST_SUMMARY = 200
LONGEST_STATEMENT = 300


def one_line(text: str, longest: int | None = None) -> str:
    return " ".join(text.splitlines())[:longest]


def log_lines(event: Row) -> list[str]:
    return [event["line"]]


def queue_lines(event: Row) -> list[str]:
    matches = json.loads(event["matches"])
    rules = ",".join(match["rule"] for match in matches) or ("idle" if event["severity"] == "IDLE" else "-")
    summary = one_line(matches[0]["statement"] if matches else event["event"], LONGEST_SUMMARY)
    return ["\t".join([event["timestamp"], event["severity"], event["lane_id"], rules, summary])]


def flag_lines(event: Row) -> list[str]:
    origin = f"{event['timestamp']} {event['lane_id']}"
    lines = []
    if event["event"].startswith("IDLE "):
        lines.append(f"IDLE {origin} idle: {one_line(event['event'], LONGEST_STATEMENT)}")
    for match in json.loads(event["matches"]):
        if match["alert"]:
            lines.append(f"CRIT {origin} {match['rule']}: {one_line(match['statement'], LONGEST_STATEMENT)}")
    return lines


FORMATS: dict[str, Callable[[Row], list[str]]] = {
    "triage_log": log_lines,
    "queue_file": queue_lines,
    "flags_file": flag_lines,
}


def is_standard_output(path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False


def write_to_pipe(path: Path, due: bytes) -> None:
    """Never blocks inside the system, where no signal would be seen."""
    try:
        descriptor = os.open(path, os.O_WRONLY | getattr(os, "O_NONBLOCK", 0))
    except OSError as error:
        raise OSError(error.errno, "nothing reads it") if error.errno == errno.ENXIO else error from None
    try:
        # Line by line, so that a stop leaves no half line of ordinary length.
        for rest in due.splitlines(keepends=True):
            while rest:
                try:
                    rest = rest[os.write(descriptor, rest) :]
                except BlockingIOError:
                    if is_stopping():
                        raise Failure(INTERRUPTED, Exit.INTERRUPTED) from None
                    time.sleep(0.02)
    finally:
        os.close(descriptor)


class Feed:
    def __init__(self, db: Database, kind: str, path: Path) -> None:
        self.db, self.path, self.lines = db, path, FORMATS[kind]
        self.key = (kind, str(path.parent.resolve() / path.name))
        if path.is_file() or not path.exists():
            path.touch()
        # A new file starts with the next event: replaying old alerts would raise them again.
        db.rows(
            "INSERT OR IGNORE INTO triage_outputs SELECT ?, ?, ifnull(max(id), 0), ? FROM triage_events",
            *self.key,
            path.stat().st_size,
        )

    def position(self) -> tuple[int, int]:
        (row,) = self.db.rows("SELECT last_id, size FROM triage_outputs WHERE kind = ? AND path = ?", *self.key)
        return row["last_id"], row["size"]

    def refresh(self) -> None:
        while self.db.rows("SELECT 1 FROM triage_events WHERE id > ? LIMIT 1", self.position()[0]):
            # The write lock keeps a second poller from writing the same lines.
            with self.db.transaction():
                moved = self.append(*self.position())
                self.db.rows("REPLACE INTO triage_outputs VALUES (?, ?, ?, ?)", *self.key, *moved)

    def append(self, last_id: int, size: int) -> tuple[int, int]:
        sql = "SELECT * FROM triage_events JOIN triage_jsonl USING (id) WHERE id > ? ORDER BY id LIMIT ?"
        events = self.db.rows(sql, last_id, EVENTS_PER_WRITE)
        due = "".join(f"{line}\n" for event in events for line in self.lines(event)).encode()
        newest = events[-1]["id"] if events else last_id
        if is_standard_output(self.path):
            say(due.decode(), end="")
            return newest, 0
        if self.path.exists() and not self.path.is_file():
            write_to_pipe(self.path, due)
            return newest, 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            end = file.seek(0, os.SEEK_END)
            file.seek(size)
            written = file.read(len(due) + 1)
            if end < size or not due.startswith(written):
                # Another program has cut or added to the file. Its size is committed before anything more is written.
                return last_id, end
            file.write(due[len(written) :])
            file.flush()
            os.fsync(file.fileno())
        return newest, size + len(due)
