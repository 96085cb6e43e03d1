"""The JSON files that triage replaces whole: its counts and its alert state. Nothing reads them back."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.terminal import complain

# A large file waits its turn, so that a busy log cannot wear the disk out.
BYTES_PER_SECOND = 50_000


def stats(db: Database) -> Row:
    columns = "lines AS events, emitted AS changes, rule_matches AS crit_raw, rule_alerts AS crit_emitted"
    return db.rows(f"SELECT {columns} FROM triage_stats")[0]


def alert_state(db: Database) -> Row:
    sql = "SELECT lane_id, rule, signature, alerted_at_us / 1e6 AS alerted_at FROM triage_alerts"
    return {"written_by": "sqlite-tidy", "alerts": db.rows(sql)}


# Each kind's content, and the keys by which an existing file shows that it is of that kind.
KINDS: dict[str, tuple[Callable[[Database], Row], set[str]]] = {
    "stats_file": (stats, {"events", "changes", "crit_raw", "crit_emitted"}),
    "alert_state_file": (alert_state, {"written_by", "alerts"}),
}


def is_replaceable(path: Path, keys: set[str]) -> bool:
    text = path.read_bytes() if path.exists() else b""
    try:
        return not text.strip() or keys <= json.loads(text).keys()
    except (ValueError, AttributeError):
        return False


class Snapshot:
    def __init__(self, db: Database, kind: str, path: Path) -> None:
        self.db, self.path = db, path.resolve()
        self.content, keys = KINDS[kind]
        self.is_ours = is_replaceable(self.path, keys)
        self.written_for: Row | None = None
        self.due_at = 0.0
        if not self.is_ours:
            complain(f"warning: {path} holds another program's data, so it is left alone; the state is in {db.path}")

    def refresh(self) -> None:
        counts = stats(self.db)
        if not self.is_ours or (counts == self.written_for and self.path.exists()) or time.monotonic() < self.due_at:
            return
        content = (json.dumps(self.content(self.db), indent=2) + "\n").encode()
        if not self.path.exists() or self.path.read_bytes() != content:
            self.replace(content)
        self.written_for, self.due_at = counts, time.monotonic() + len(content) // BYTES_PER_SECOND

    def replace(self, content: bytes) -> None:
        # A reader sees the old file or the new one, never half of either.
        partial = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)
