"""Exact duplicates, the views, purge and undo, on a table of events of which one in ten is a copy."""

import random
import shutil
import sqlite3
import string
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benches.harness import (
    DATA,
    REPEATS,
    SHORT_REPEATS,
    cached,
    connect,
    fastest,
    in_turns,
    once,
    query,
    report,
    scaled,
)

SCHEMA = """
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, agent_id TEXT, event_type TEXT, summary TEXT,
                     created_at TEXT, caused_by INTEGER REFERENCES events);
CREATE INDEX events_by_time ON events (created_at);
"""
REFERENCES = """
CREATE INDEX events_by_cause ON events (caused_by);
CREATE TABLE decisions (id INTEGER PRIMARY KEY, event_id INTEGER REFERENCES events);
CREATE INDEX decisions_by_event ON decisions (event_id);
CREATE TABLE unindexed (id INTEGER PRIMARY KEY, event_id INTEGER REFERENCES events);
INSERT INTO decisions (event_id) SELECT id FROM events WHERE id % 21 = 0;
INSERT INTO unindexed (event_id) SELECT id FROM events WHERE id % 19 = 0;
CREATE VIRTUAL TABLE events_fts USING fts5(summary, content=events, content_rowid=id);
INSERT INTO events_fts (events_fts) VALUES ('rebuild');
CREATE TRIGGER added AFTER INSERT ON events BEGIN
  INSERT INTO events_fts (rowid, summary) VALUES (new.id, new.summary); END;
CREATE TRIGGER removed AFTER DELETE ON events BEGIN
  INSERT INTO events_fts (events_fts, rowid, summary) VALUES ('delete', old.id, old.summary); END;
CREATE TRIGGER changed AFTER UPDATE ON events BEGIN
  INSERT INTO events_fts (events_fts, rowid, summary) VALUES ('delete', old.id, old.summary);
  INSERT INTO events_fts (rowid, summary) VALUES (new.id, new.summary); END;
"""
GROUP_BY = """SELECT min(id), count(*) AS n, group_concat(id), summary, min(created_at), max(created_at)
FROM events GROUP BY agent_id, event_type, summary, caused_by HAVING n > 1 ORDER BY n DESC"""
MILLION = scaled(1_000_000)


def rows(count: int) -> Iterator[tuple[object, ...]]:
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(5000)]
    originals: list[tuple[str, str, str]] = []
    for at in range(count):
        if at % 10 < 9:
            kind = rng.choice(["warning", "result", "observation"])
            originals.append((f"agent-{rng.randrange(20)}", kind, " ".join(rng.choices(words, k=9))))
        written = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1_767_225_600 + at))
        cause = rng.randint(1, at) if at % 53 == 52 else None
        yield *(originals[-1] if at % 10 < 9 else rng.choice(originals)), written, cause


def table(count: int) -> Path:
    def build(path: Path) -> None:
        with sqlite3.connect(path) as db:
            db.executescript(SCHEMA)
            db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", rows(count))

    return cached(f"events-{count}.db", build)


def linked(count: int) -> Path:
    """The same events, with a search index and three references."""

    def build(path: Path) -> None:
        sqlite3.connect(shutil.copy(table(count), path)).executescript(REFERENCES)

    return cached(f"linked-{count}.db", build)


def count_rows(path: Path, sql: str) -> int:
    return sum(1 for _ in connect(path).execute(sql))


def groups() -> None:
    """dup_groups against GROUP BY with group_concat, reading every result row"""
    for count, repeats in ((MILLION, SHORT_REPEATS), (10 * MILLION, REPEATS)):
        run = partial(once, count_rows, table(count))
        ours, peer = in_turns(partial(run, "SELECT * FROM dup_groups"), partial(run, GROUP_BY), repeats)
        # A copy is held where a row before it may be a correction, which GROUP BY does not ask.
        assert 0 < ours.result <= peer.result
        name = f"{count:,} events, {ours.result / peer.result:.1%} of the groups"
        report(name, ours, f"GROUP BY {peer}", f"{peer.seconds / ours.seconds:.1f} times as fast")


def orient() -> None:
    """the newest ten of 1,000,000 events with 10% retired, against the bare query"""
    db = connect(shutil.copy(table(MILLION), DATA / "work.db"))
    db.execute("SELECT tidy_setup('events'), tidy_dedupe('events', '{\"apply\":true}')").fetchall()

    def microseconds(sql: str) -> float:
        return min(timeit.repeat(lambda: db.execute(sql).fetchall(), number=1000, repeat=5)) * 1000

    ours = microseconds("SELECT * FROM orient_events LIMIT 10")
    bare = microseconds("SELECT * FROM events ORDER BY created_at DESC LIMIT 10")
    report("orient_events", f"{ours:.1f} µs", f"bare {bare:.1f} µs", f"{ours / bare:.1f} times the cost")


def purge() -> None:
    """purging one event in ten, with a search index and three references, against the bare DELETE"""
    for count, repeats in ((MILLION // 10, REPEATS), (MILLION, REPEATS), (10 * MILLION, 1)):
        source, work = linked(count), DATA / "work.db"
        deletes, purges, undos = [], [], []
        for _ in range(repeats):
            deletes.append(once(count_rows, shutil.copy(source, work), "DELETE FROM events WHERE id % 10 = 0"))
            call = "SELECT tidy_purge('events', ?, ?)", {"where": "id % 10 = 0"}, {"apply": True, "backup": False}
            purges.append(once(query, shutil.copy(source, work), *call))
            undos.append(once(query, work, "SELECT tidy_undo()"))
        bare = fastest(deletes)
        for name, run in (("purge", fastest(purges)), ("undo", fastest(undos))):
            ratio = f"{run.seconds / bare.seconds:.1f} times the cost"
            report(f"{name} {count // 10:,} of {count:,}", run, f"DELETE {bare}", ratio)
