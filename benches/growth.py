"""How the cost of a flood grows with its rows, for fixed texts of several lengths."""

import itertools
import json
import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Timer

from benches import texts
from benches.harness import REPEATS, connect, report, scaled

MODES = ("exact", "normalized", "template", "similar")
LENGTHS = (20, 100, 1000)
# A run that takes longer than this is not repeated.
REPEAT_SECONDS = 12


def flood(length: int) -> Iterator[str]:
    fixed = ". ".join(texts.glosses(random.Random(2))[:100])[:length]
    for attempt in itertools.count():
        yield f"{fixed}, attempt {attempt}"


def mixed(length: int) -> Iterator[str]:
    """Every tenth row of prose is a line of the flood."""
    lines = flood(length)
    for at, text in enumerate(texts.with_edited_copies(texts.spliced)):
        yield text if at % 10 else next(lines)


def inputs(count: int) -> dict[str, Path]:
    tables = {"prose alone": texts.corpus(texts.spliced, count)}
    for length in LENGTHS:
        tables[f"{length:,} characters"] = texts.notes(f"flood-{length}", flood(length), count)
        tables[f"{length:,} characters in prose"] = texts.notes(f"mixed-{length}", mixed(length), count)
    return tables


def seconds(path: Path, mode: str, patience: float) -> float | None:
    """None if it was interrupted, so that one quadratic case does not hold up the rest."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < REPEAT_SECONDS:
        with closing(connect(path)) as db:
            timer = Timer(patience, db.interrupt)
            timer.start()
            start = time.perf_counter()
            try:
                db.execute("SELECT sum(n) FROM dup_groups('notes', ?)", [json.dumps({"mode": mode})]).fetchall()
                times.append(time.perf_counter() - start)
            except sqlite3.OperationalError:
                if time.perf_counter() - start < patience * 0.99:
                    raise
                return None
            finally:
                timer.cancel()
    return min(times)


def tenfold(count: int, patience: float) -> None:
    small, large = inputs(count // 10), inputs(count)
    for name in small:
        # Else the first mode pays for reading the larger file from the disk.
        with large[name].open("rb") as file:
            while file.read(1 << 20):
                pass
        figures = []
        for mode in MODES:
            before = seconds(small[name], mode, patience)
            after = before and seconds(large[name], mode, patience)
            figure = f"{after:.2f} s, {after / before:.1f} times" if before and after else f"over {patience:.0f} s"
            figures.append(f"{mode} {figure}")
        report(name, *figures)


def to_100_000() -> None:
    """dup_groups on floods of 100,000 rows, against the same on a tenth of the rows"""
    tenfold(scaled(100_000), patience=20)


def to_1_000_000() -> None:
    """dup_groups on floods of 1,000,000 rows, against the same on a tenth of the rows"""
    tenfold(scaled(1_000_000), patience=180)
