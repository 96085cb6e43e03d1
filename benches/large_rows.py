"""Memory follows the number of rows, and not their bytes."""

import json
import random
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from benches.harness import cached, copy_of, once, query, report, scaled

ROWS, ROW_BYTES = 10_000, 100_000
MOST_MEGABYTES = 150
APPLY = {"apply": True, "backup": False}


def build(path: Path, rows: int) -> None:
    """Memories of 100 kB, of which every second is a copy of the one before."""
    rng = random.Random(0)
    words = [rng.randbytes(4).hex() for _ in range(5000)]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE memories (id INTEGER PRIMARY KEY, created_at INTEGER, content TEXT)")
        for number in range(0, rows, 2):
            text = " ".join(rng.choices(words, k=ROW_BYTES // 9))
            pair = [(1_700_000_000 + 60 * at, text) for at in (number, number + 1)]
            db.executemany("INSERT INTO memories VALUES (NULL, ?, ?)", pair)


def show(name: str, path: Path, sql: str, *values: Any) -> None:
    run = once(query, path, sql, *values)
    rows = json.loads(run.result).get("rows", 0) if isinstance(run.result, str) else run.result
    verdict = "under" if run.megabytes < MOST_MEGABYTES else "OVER"
    report(name, run, f"{rows:,} rows", f"{verdict} {MOST_MEGABYTES} MB")


def peak_memory() -> None:
    """The peak memory of each operation on a 1 GB file of 100 kB rows, Python's own included."""
    rows = scaled(ROWS)
    source, keep = cached(f"large-rows-{rows}.db", partial(build, rows=rows)), {"keep_last": 10}
    show("scan", source, "SELECT sum(copies) FROM tidy_scan")
    show("findings", source, "SELECT sum(rows) FROM tidy_findings")
    show("prune, preview", source, "SELECT tidy_prune('memories', ?)", keep)
    with copy_of(source) as path:
        show("clean", path, "SELECT tidy_clean(?)", APPLY)
        show("undo of the clean", path, "SELECT tidy_undo()")
    with copy_of(source) as path:
        show("prune", path, "SELECT tidy_prune('memories', ?, ?)", keep, APPLY)
        show("search of the history", path, "SELECT count(*) FROM tidy_batch_rows(NULL, ?)", {"contains": "abc"})
        show("undo of the prune", path, "SELECT tidy_undo()")
    with copy_of(source) as path:
        size = {"max_bytes": rows * ROW_BYTES // 100}
        show("prune to a size, in steps", path, "SELECT tidy_prune('memories', ?, ?)", size, {**APPLY, "undo": False})
    with copy_of(source) as path:
        policy = {"table": "memories", "do": "prune", "select": keep, "max_fraction": 1}
        show("policy", path, "SELECT tidy_policy('last', ?)", policy)
        show("run", path, "SELECT tidy_run(?)", {**APPLY, "batch_rows": 200})
