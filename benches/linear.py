"""Costs that must grow no faster than their input, and the memory of the command `erase`."""

import io
import random
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch
from uuid import UUID

from benches import large_rows
from benches.harness import REPEATS, ROOT, cached, copy_of, once, query, report, scaled

MOST_GROWTH = 15
KEY = "sk-" + "Zq7Lm2Xv9RtB4nZ8cKw1YhD6s"


def command(*arguments: object) -> float:
    """Runs the checkout's command in this process. Returns its processor time, which leaves out Python's start."""
    sys.path.insert(0, str(ROOT / "bindings" / "python"))
    main = import_module("sqlite_tidy.cli").main
    library = patch("sqlite_tidy.client.loadable_path", lambda: str(ROOT / "dist" / "tidy0"))
    with library, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        start = time.process_time()
        assert main(list(map(str, arguments))) == 0, errors.getvalue()
        return time.process_time() - start


def statement(path: Path, sql: str, *values: object) -> float:
    start = time.process_time()
    query(path, sql, *values)
    return time.process_time() - start


def show_growth(name: str, sources: list[Path], work: Callable[[Path], float]) -> None:
    def seconds(source: Path) -> float:
        with copy_of(source) as path:
            return float(once(work, path).result)

    turns = [[seconds(source) for source in sources] for _ in range(REPEATS)]
    small, large = map(min, zip(*turns, strict=True))
    verdict = "within" if large <= MOST_GROWTH * small else "OVER"
    report(name, f"{small:.3f} s", f"{large:.3f} s", f"{large / small:.1f} times, {verdict} {MOST_GROWTH}")


def build_notes(path: Path, rows: int) -> None:
    """Notes of 30 common words, each with a key, under an external-content index that only inserts reach."""
    rng = random.Random(0)
    words = [f"word{number}" for number in range(500)]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("""CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT);
            CREATE VIRTUAL TABLE notes_fts USING fts5(content, content=notes, content_rowid=id);
            CREATE TRIGGER added AFTER INSERT ON notes BEGIN
              INSERT INTO notes_fts (rowid, content) VALUES (new.id, new.content); END""")
        notes = ([" ".join([*rng.choices(words, k=30), KEY])] for _ in range(rows))
        db.executemany("INSERT INTO notes (content) VALUES (?)", notes)


def doctor(path: Path) -> float:
    return statement(path, "SELECT tidy_doctor_json()")


def erase(text: str, path: Path) -> float:
    return statement(path, "SELECT tidy_erase(?, ?)", text, {"apply": True})


def index_rows() -> None:
    """processor time at ten times the rows of a full-text index, best of three"""
    for rows in (1_000, scaled(10_000)):
        sources = [cached(f"indexed-{count}.db", partial(build_notes, rows=count)) for count in (rows, 10 * rows)]
        show_growth(f"doctor, from {rows:,} rows", sources, doctor)
        show_growth(f"erase in no row, from {rows:,} rows", sources, partial(erase, "no such text"))
        show_growth(f"erase in every row, from {rows:,} rows", sources, partial(erase, KEY))


def build_tables(path: Path, tables: int) -> None:
    """Each has random keys, and three columns of ids that no foreign key declares."""
    rng = random.Random(0)
    keys = [[str(UUID(int=rng.getrandbits(128), version=4)) for _ in range(200)] for _ in range(tables)]
    with closing(sqlite3.connect(path)) as db, db:
        for number, own in enumerate(keys):
            db.execute(f"CREATE TABLE t{number} (id TEXT PRIMARY KEY, a_id, b_id, c_id, content, created_at)")
            parents = rng.sample(keys, 3)
            rows = ([key, *map(rng.choice, parents), f"Note {at // 2} is here", at] for at, key in enumerate(own))
            db.executemany(f"INSERT INTO t{number} VALUES (?, ?, ?, ?, ?, 1700000000 + ?)", rows)


def table_counts() -> None:
    """processor time at 30 and at 300 tables, best of three"""
    sources = [cached(f"tables-{count}.db", partial(build_tables, tables=count)) for count in (30, scaled(300))]
    show_growth("scan", sources, partial(command, "scan"))
    show_growth("doctor", sources, doctor)


def build_texts(path: Path, length: int) -> None:
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT)")
        texts = ([f"Note {number // 2} says" + " é and so" * (length // 10)] for number in range(80))
        db.executemany("INSERT INTO notes (content) VALUES (?)", texts)


def preview(flags: list[str], path: Path) -> float:
    return command("clean", path, "--table", "notes", *flags)


def text_lengths() -> None:
    """processor time of previewing 40 copies of 100 kB and of 1 MB, best of three"""
    lengths = scaled(100_000), scaled(1_000_000)
    sources = [cached(f"long-texts-{length}.db", partial(build_texts, length=length)) for length in lengths]
    show_growth("for a person", sources, partial(preview, []))
    show_growth("with --json", sources, partial(preview, ["--json"]))


def erase_memory() -> None:
    """the peak memory of the command, with its vacuum, on a 1 GB file of 100 kB rows that each hold a key"""
    rows = scaled(large_rows.ROWS)
    with copy_of(cached(f"large-rows-{rows}.db", partial(large_rows.build, rows=rows))) as path:
        query(path, "UPDATE memories SET content = content || ' ' || ? || id", KEY)
        run = once(command, "erase", path, "--found", "--apply")
        assert query(path, "SELECT count(*) FROM memories WHERE instr(content, ?)", KEY) == 0
    verdict = "under" if run.megabytes < large_rows.MOST_MEGABYTES else "OVER"
    report("erase --found", run, f"{verdict} {large_rows.MOST_MEGABYTES} MB")
