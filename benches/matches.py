"""dup_matches with its index, against the scan."""

import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import mean

from benches import texts
from benches.harness import connect, copy_of, cost, query, report, scaled, timed

INSERTS = 1000
MATCHES = "SELECT id, score, state FROM dup_matches('notes', ?)"


def probes(path: Path, count: int, rows: int) -> list[str]:
    """Edited copies of stored rows."""
    rng = random.Random(3)
    stored = (query(path, "SELECT content FROM notes WHERE id = ?", rng.randint(1, rows)) for _ in range(count))
    return [texts.edited(text, rng) for text in stored]


def ask(path: Path, asked: list[str], fresh: bool) -> tuple[float, list[object]]:
    """The mean milliseconds of a call on a read-only connection, and the answers."""
    db = connect(path, readonly=True)
    times = []
    answers: list[object] = []
    for text in asked:
        if fresh:
            db = connect(path, readonly=True)
        start = time.perf_counter()
        answers.append(db.execute(MATCHES, [text]).fetchall())
        times.append((time.perf_counter() - start) * 1000)
    return mean(times), answers


def insert_microseconds(path: Path, written: list[str]) -> float:
    """One commit for each row, without the extension and without the disk's flush."""
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = OFF")
        start = time.perf_counter()
        for text in written:
            db.execute("INSERT INTO notes (content) VALUES (?)", [text])
        return (time.perf_counter() - start) * 1e6 / len(written)


def compare(rows: int, calls: int) -> None:
    source = texts.corpus(texts.spliced, rows)
    written = probes(source, scaled(INSERTS), rows)
    asked = written[:calls]
    with copy_of(source) as plain, copy_of(source) as indexed:
        build = timed(query, indexed, "SELECT tidy_setup('notes', ?)", {"match_index": True})
        size, table = indexed.stat().st_size - plain.stat().st_size, plain.stat().st_size
        report(
            f"index {rows:,} rows", f"{build.seconds:.2f} s", f"{size / 1e6:.1f} MB", f"{size / table:.2f} of the table"
        )

        def against_scan(connections: dict[str, bool]) -> None:
            scan, expected = ask(plain, asked, fresh=False)
            for name, fresh in connections.items():
                ours, answers = ask(indexed, asked, fresh)
                assert answers == expected
                report(name, f"{ours:.2f} ms", f"scan {scan:.0f} ms", f"{scan / ours:.0f} times as fast")

        against_scan({"a new connection for each call": True, "one connection": False})
        bare, ours = insert_microseconds(plain, written), insert_microseconds(indexed, written)
        report("the application's insert", f"{ours:.0f} µs", f"bare {bare:.0f} µs", cost(ours, bare))
        against_scan({f"after {len(written):,} such inserts": True})


def at_100_000() -> None:
    """dup_matches with match_index on 100,000 rows, against the scan, with the same answers"""
    compare(scaled(100_000), calls=10)


def at_1_000_000() -> None:
    """the same on 1,000,000 rows"""
    compare(scaled(1_000_000), calls=3)
