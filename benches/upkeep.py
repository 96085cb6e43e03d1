"""Keeping a store small and its labels whole: policies, retention, erasing and relabelling."""

import json
import sqlite3
import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benches import events
from benches.events import MILLION
from benches.harness import DATA, connect, copy_of, cost, in_turns, once, once_on_copy, query, report, scaled

NIGHTS = 90
FLOOD = "Upload of the nightly report to the archive server failed"
SECRET = "key-7f3a9c1e5b"
APPLY = {"apply": True, "backup": False}


def run_policies(db: sqlite3.Connection, path: Path) -> None:
    """tidy_run, and a VACUUM once a quarter of the file is free."""
    policies = json.loads(db.execute("SELECT tidy_run('{\"apply\":true}')").fetchone()[0])["policies"]
    assert all(policy["outcome"] == "done" for policy in policies), policies
    free = db.execute("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size").fetchone()[0]
    if free > path.stat().st_size / 4:
        db.execute("VACUUM")


def simulate(undo_days: int) -> None:
    fresh, flooded = scaled(300), scaled(1500)
    policies = {
        "1 copies": {"table": "events", "do": "dedupe", "options": {"purge": True}, "max_fraction": 1},
        "2 space": {"do": "compact", "options": {"older_than": f"{undo_days} days", "keep_backups": 2}},
    }
    with TemporaryDirectory(dir=DATA) as folder, closing(connect(path := Path(folder, "store.db"))) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {events.SCHEMA}")
        for name, spec in policies.items():
            db.execute("SELECT tidy_policy(?, ?)", [name, json.dumps(spec)]).fetchall()
        rows, start = events.rows(NIGHTS * fresh), time.perf_counter()
        for _ in range(NIGHTS):
            day = [row[:4] for row in islice(rows, fresh)]
            day += [("agent-0", "warning", FLOOD, day[-1][3])] * flooded
            db.execute("BEGIN")
            db.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, NULL)", day)
            # A day passes.
            db.execute("UPDATE tidy_batches SET at = strftime('%Y-%m-%dT%H:%M:%SZ', at, '-1 day')")
            db.execute("COMMIT")
            run_policies(db, path)
        seconds, files = time.perf_counter() - start, list(Path(folder).iterdir())
        total = sum(file.stat().st_size for file in files)
        with closing(sqlite3.connect(live := Path(folder, "live.db"))) as copy:
            copy.executescript(events.SCHEMA)
            copy.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", db.execute("SELECT * FROM events"))
            copy.executescript("VACUUM")
        least = live.stat().st_size
        sizes = f"{total / 1e6:.1f} MB in {len(files)} files", f"fresh {least / 1e6:.1f} MB"
        report(f"undo kept for {undo_days} days", *sizes, f"{total / least:.2f} times the size", f"{seconds:.1f} s")


def nights() -> None:
    """the file and its backups after ninety nights of flood and tidy_run, against a fresh file of the live rows"""
    for undo_days in (2, 7):
        simulate(undo_days)


def keep_last() -> None:
    """a preview of purging all but the newest events of each agent, against the window query that lists them"""
    path = events.table(MILLION)
    window = """SELECT json_array_length(json_group_array(id)) FROM (
      SELECT id, row_number() OVER (PARTITION BY agent_id ORDER BY created_at DESC, id DESC) AS place FROM events)
    WHERE place > ?"""
    for kept in (scaled(45_000), 5):
        selection = {"keep_last": kept, "per": ["agent_id"]}
        ours, peer = in_turns(
            partial(once, query, path, "SELECT tidy_purge('events', ?) ->> 'rows'", selection),
            partial(once, query, path, window, kept),
            repeats=2,
        )
        assert ours.result == peer.result
        report(f"{ours.result:,} of {MILLION:,} go", ours, f"window {peer}", cost(ours.seconds, peer.seconds))


def erase() -> None:
    """erasing a key from ten events and their search index, against a smaller file and the bare search, one run each"""
    rates = []
    for count in (MILLION // 100, MILLION // 10):
        with copy_of(events.linked(count)) as path:
            query(path, "UPDATE events SET summary = summary || ' ' || ? WHERE id % ? = 0", SECRET, count // 10)
            megabytes = path.stat().st_size / 1e6
            search = "SELECT count(*) FROM events WHERE instr(summary, ?)", SECRET
            peer = once(query, path, *search)
            ours = once(query, path, "SELECT tidy_erase(?, ?)", SECRET, {"apply": True})
            assert peer.result == 10 and query(path, *search) == 0
        rates.append(ours.seconds / megabytes)
        growth = f"{rates[-1] * 1000:.1f} ms for each MB, {rates[-1] / rates[0]:.2f} times the first"
        report(f"{megabytes:.0f} MB", ours, growth, f"instr {peer}", cost(ours.seconds, peer.seconds))


def relabel() -> None:
    """relabelling two agents of twenty with backup off, against the bare UPDATE"""
    call = "SELECT tidy_relabel('agent_id', ?, ?) ->> 'rows'", {"agent-1": "agent-0", "agent-2": "agent-0"}, APPLY
    where = "WHERE agent_id IN ('agent-1', 'agent-2')"
    for name, source in (("plain", events.table(MILLION)), ("with a search index", events.linked(MILLION))):
        run = partial(once_on_copy, query, source)
        bare = partial(run, f"UPDATE events SET agent_id = 'agent-0' {where}")
        ours, peer = in_turns(partial(run, *call), bare, repeats=2)
        assert ours.result == query(source, f"SELECT count(*) FROM events {where}")
        report(f"{ours.result:,} of {MILLION:,}, {name}", ours, f"UPDATE {peer}", cost(ours.seconds, peer.seconds))
