"""What a set-up adds to an application's own writes and reads, and whether that grows with the table."""

import json
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from uuid import UUID

from benches.harness import SHORT_REPEATS, cached, connect, copy_of, report, scaled

CALLS = 300
AGENTS = 20
WORDS = [f"{start}{end}" for start in ("ka", "lo", "mi", "nu", "pe", "ro", "su", "ti") for end in range(500)]
TABLE = """
    CREATE TABLE events (id {} PRIMARY KEY, agent_id TEXT, summary TEXT, created_at INTEGER, access_count DEFAULT 0);
    CREATE INDEX events_by_agent ON events (agent_id, created_at)"""
# The plain index is of our kind. The external one stores no text, and breaks if rowids change, as under text keys.
SETUPS = {
    "ours": """SELECT tidy_setup('events', '{"guard":true, "fts":true}')""",
    "plain": """
        CREATE VIRTUAL TABLE search USING fts5(summary, id UNINDEXED);
        INSERT INTO search SELECT summary, id FROM events;
        CREATE TRIGGER indexed AFTER INSERT ON events BEGIN INSERT INTO search VALUES (new.summary, new.id); END""",
    "external": """
        CREATE VIRTUAL TABLE search USING fts5(summary, content=events);
        INSERT INTO search (search) VALUES ('rebuild');
        CREATE TRIGGER indexed AFTER INSERT ON events BEGIN
          INSERT INTO search (rowid, summary) VALUES (new.rowid, new.summary);
        END""",
}
INSERT = "INSERT INTO events (id, agent_id, summary, created_at) VALUES (:id, :agent_id, :summary, :created_at)"

Row = dict[str, object]


def rows(key: str, start: int, count: int) -> Iterator[Row]:
    chance = random.Random(start)
    for n in range(start, start + count):
        yield {
            "id": str(UUID(int=chance.getrandbits(128))) if key == "TEXT" else None,
            "agent_id": f"agent-{n % AGENTS}",
            "summary": " ".join(chance.choices(WORDS, k=12)),
            "created_at": 1_700_000_000 + n,
        }


def build(key: str, size: int, setup: str, path: Path) -> None:
    with closing(connect(path)) as db:
        db.executescript(TABLE.format(key) + "; BEGIN")
        db.executemany(INSERT, rows(key, 0, size))
        db.executescript(SETUPS[setup])


def insert(db: sqlite3.Connection, row: Row) -> None:
    db.execute(INSERT, row)


def count(db: sqlite3.Connection, row: Row) -> None:
    db.execute("UPDATE events SET access_count = access_count + 1 WHERE rowid = :created_at % 1000", row)


def remember(db: sqlite3.Connection, row: Row) -> None:
    for action in ("inserted", "folded"):
        assert action in db.execute("SELECT tidy_remember('events', ?)", [json.dumps(row)]).fetchall()[0][0]


def orient(db: sqlite3.Connection, row: Row) -> None:
    assert len(db.execute("SELECT * FROM orient_events WHERE agent_id = :agent_id LIMIT 20", row).fetchall()) == 20


class Store:
    def __init__(self, stack: ExitStack, key: str, size: int, setup: str) -> None:
        source = cached(f"writes-{key}-{size}-{setup}.db", partial(build, key, size, setup))
        self.db = stack.enter_context(closing(connect(stack.enter_context(copy_of(source)))))
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        self.key, self.size = key, size

    def microseconds(self, work: Callable[[sqlite3.Connection, Row], None], is_one_transaction: bool) -> float:
        """Processor time for each call."""
        fresh = list(rows(self.key, self.size, CALLS // 10 if work is remember else CALLS))
        self.size += CALLS
        start = time.process_time()
        if is_one_transaction:
            self.db.execute("BEGIN")
        for row in fresh:
            work(self.db, row)
        self.db.commit()
        return (time.process_time() - start) / len(fresh) * 1e6


def write_path() -> None:
    """An application's statements on 30,000 and 300,000 rows with our guard and index, against FTS5 triggers"""
    for key, label in (("INTEGER", "integer keys"), ("TEXT", "UUID keys")):
        with ExitStack() as stack:
            stores = [Store(stack, key, scaled(size), setup) for setup in SETUPS for size in (30_000, 300_000)]
            for name, work, is_one_transaction in (
                ("insert", insert, False),
                ("insert, in one transaction", insert, True),
                ("update of a counter", count, False),
                ("remember, new and repeated", remember, False),
                ("20 rows of orient_events", orient, False),
            ):
                timed = stores if work is insert else stores[:2]
                turns = [[it.microseconds(work, is_one_transaction) for it in timed] for _ in range(SHORT_REPEATS)]
                small, large, *peers = (sorted(times)[len(times) // 2] for times in zip(*turns, strict=True))
                pairs = zip(list(SETUPS)[1:], peers[::2], peers[1::2], strict=False)
                ratios = [f"{small / first:.1f} and {large / second:.1f} times {peer}" for peer, first, second in pairs]
                report(f"{label}: {name}", f"{small:.0f} µs", f"{large:.0f} µs", f"grows {large / small:.2f}", *ratios)
