"""What a running application feels: the wait for the write lock, and the cost of a small batch."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any

from benches import events, growth, texts
from benches.events import MILLION
from benches.harness import REPEATS, connect, copy_of, cost, once, once_on_copy, query, report, scaled

PAUSE = 0.01
SMALL_BATCHES = 50


def longest_wait(path: Path, done: Event) -> float:
    """An application without the extension, which inserts every 10 ms and waits with SQLite's own busy handler."""
    longest = 0.0
    with closing(sqlite3.connect(path, timeout=600, isolation_level=None)) as db:
        db.execute("PRAGMA synchronous = NORMAL")
        while not done.wait(PAUSE):
            start = time.perf_counter()
            db.execute("BEGIN IMMEDIATE")
            longest = max(longest, time.perf_counter() - start)
            db.execute("INSERT INTO events (agent_id, summary) VALUES ('writer', hex(randomblob(16)))")
            db.execute("COMMIT")
    return longest


def under_writer(policy: dict[str, object] | None, sql: str, *values: object) -> tuple[float, float]:
    """The writer's longest wait, and the seconds that the statement took."""
    with copy_of(events.linked(MILLION)) as path, ThreadPoolExecutor(1) as pool:
        query(path, "PRAGMA journal_mode = WAL")
        if policy:
            query(path, "SELECT tidy_policy('purge', ?)", policy)
        done = Event()
        wait = pool.submit(longest_wait, path, done)
        try:
            run = once(query, path, sql, *values)
        finally:
            done.set()
        left = query(path, "SELECT count(*) FROM events WHERE id <= ?", MILLION)
        assert left == MILLION - MILLION // 10, run.result
        return wait.result(), run.seconds


def writer() -> None:
    """a writer's longest wait while one event in ten is purged with backup on, against the bare DELETE"""
    where = f"id % 10 = 0 AND id <= {MILLION}"
    selection, options = {"where": where}, {"apply": True, "backup": True}
    policy: dict[str, object] = {"table": "events", "do": "purge", "select": selection}
    ways = {
        "DELETE": partial(under_writer, None, f"DELETE FROM events WHERE {where}"),
        "tidy_purge": partial(under_writer, None, "SELECT tidy_purge('events', ?, ?)", selection, options),
        "tidy_run": partial(under_writer, policy, "SELECT tidy_run(?)", options),
    }
    turns = [{name: way() for name, way in ways.items()} for _ in range(REPEATS)]
    best = {name: min(turn[name] for turn in turns) for name in ways}
    for name, (wait, seconds) in best.items():
        report(name, f"waits {wait:.3f} s", f"takes {seconds:.2f} s", f"{wait / best['DELETE'][0]:.2f} times the wait")


def one_row_milliseconds(retired: int, count: int) -> float:
    options = json.dumps({"apply": True})
    with copy_of(events.table(count)) as path, closing(connect(path)) as db:
        # The disk's flush would hide the growth.
        db.execute("PRAGMA synchronous = OFF")
        db.execute("SELECT tidy_setup('events')").fetchall()
        if retired:
            db.execute("SELECT tidy_retire('events', ?, ?)", [json.dumps({"where": f"id <= {retired}"}), options])
        times = []
        for key in range(count, count - SMALL_BATCHES, -1):
            start = time.perf_counter()
            rows = db.execute("SELECT tidy_retire('events', ?, ?) ->> 'rows'", [key, options]).fetchall()
            times.append((time.perf_counter() - start) * 1000)
            assert rows == [(1,)]
        return median(times)


def ledger() -> None:
    """retiring one row, the median of 50, against the same with an empty ledger"""
    times = []
    for retired in (0, scaled(18_000), scaled(180_000)):
        times.append(one_row_milliseconds(retired, MILLION))
        report(f"{retired:,} rows in the ledger", f"{times[-1]:.2f} ms", cost(times[-1], times[0]))


def longest_silence(path: Path, sql: str, *values: object) -> float:
    """The longest time in which a progress handler is not asked. An interrupt is seen at the same moments."""
    with closing(connect(path)) as db:
        asked = [time.perf_counter()]
        db.set_progress_handler(lambda: asked.append(time.perf_counter()), 10_000)
        db.execute(sql, [json.dumps(value) for value in values]).fetchall()
        return max(after - before for before, after in pairwise([*asked, time.perf_counter()]))


def interrupts() -> None:
    """the longest that an interrupt or a progress handler would wait, on 1,000,000 rows, one run each"""
    prose, mixed = texts.corpus(texts.spliced, MILLION), texts.notes("mixed-100", growth.mixed(100), MILLION)
    groups = "SELECT count(*) FROM dup_groups('notes', ?)"
    jobs: dict[str, tuple[Any, ...]] = {
        "dup_groups": (events.table(MILLION), "SELECT count(*) FROM dup_groups"),
        "dup_pairs": (prose, "SELECT count(*) FROM dup_pairs('notes')"),
        "a flood in prose, similar": (mixed, groups, {"mode": "similar"}),
        "a flood in prose, template": (mixed, groups, {"mode": "template"}),
        "dup_matches without an index": (prose, "SELECT count(*) FROM dup_matches('notes', 'a small tree')"),
        "building match_index": (prose, "SELECT tidy_setup('notes', ?)", {"match_index": True}),
        "tidy_clean, with a backup": (events.linked(MILLION), "SELECT tidy_clean(?)", {"apply": True}),
    }
    for name, (source, *call) in jobs.items():
        run = once_on_copy(longest_silence, source, *call)
        report(name, f"waits {run.result:.2f} s", f"takes {run.seconds:.2f} s")
