"""Looking at a database that is not known: tidy_scan, and the inference behind every call."""

import sqlite3
import time
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benches import events, texts
from benches.events import MILLION, count_rows
from benches.harness import DATA, cached, connect, cost, in_turns, once, query, report, scaled


def brainctl_store() -> Path:
    """Written by the real brainctl, with each event and memory twice."""
    count = scaled(500)

    def build(path: Path) -> None:
        from agentmemory import Brain

        with TemporaryDirectory(dir=DATA) as folder:
            brain = Brain(f"{folder}/brain.db", agent_id="ada")
            for text in 2 * list(islice(texts.with_edited_copies(texts.glosses), count)):
                brain.log(text)
                brain.remember(text)
            brain.close()
            with closing(sqlite3.connect(f"{folder}/brain.db")) as db:
                db.execute("VACUUM INTO ?", [str(path)])

    return cached(f"brainctl-{count}.db", build)


def against_groups() -> None:
    """tidy_scan of a whole database, against one dup_groups on its events"""
    tables = query(brainctl_store(), "SELECT count(*) FROM sqlite_schema WHERE type = 'table'")
    stores = {
        f"{MILLION:,} events": events.table(MILLION),
        "the same with an index and references": events.linked(MILLION),
        f"brainctl's {tables} tables": brainctl_store(),
    }
    for name, path in stores.items():
        run = partial(once, count_rows, path)
        ours, peer = in_turns(partial(run, "SELECT * FROM tidy_scan"), partial(run, "SELECT * FROM dup_groups"))
        report(name, ours, f"dup_groups {peer}", cost(ours.seconds, peer.seconds))


def profile_milliseconds(path: Path, table: str) -> float:
    """On a new connection that has read the schema."""
    with closing(connect(path)) as db:
        db.execute("SELECT count(*) FROM sqlite_schema").fetchall()
        start = time.perf_counter()
        db.execute("SELECT tidy_profile(?)", [table]).fetchall()
        return (time.perf_counter() - start) * 1000


def inference() -> None:
    """tidy_profile on a new connection, the median of 21, against the same on a small table"""
    tables = [(f"{count:,} events", events.linked(count), "events") for count in (scaled(1000), MILLION // 10, MILLION)]
    times = []
    for name, path, table in (*tables, ("brainctl's memories", brainctl_store(), "memories")):
        times.append(median(profile_milliseconds(path, table) for _ in range(21)))
        report(name, f"{times[-1]:.2f} ms", cost(times[-1], times[0]))
