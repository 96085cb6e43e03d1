"""Runs each measurement in a fresh process, so that its peak memory is its own."""

import json
import os
import resource
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "build" / "bench"
REPEATS = 3
# A busy spell on a shared machine can cover three runs of a job that takes under a second.
SHORT_REPEATS = 9
SCALE = float(os.environ.get("BENCH_SCALE", "1"))


@dataclass
class Run:
    seconds: float
    megabytes: float
    result: Any

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def scaled(count: int) -> int:
    return max(round(count * SCALE), 1)


def connect(path: Path | str, readonly: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(f"{Path(path).as_uri()}?mode=ro" if readonly else path, isolation_level=None, uri=True)
    db.enable_load_extension(True)
    db.load_extension(str(ROOT / "dist" / "tidy0"))
    return db


def query(path: Path, sql: str, *values: object) -> Any:
    """The first value of a query on a new connection, if it has one. Dicts are bound as JSON."""
    bound = [json.dumps(value) if isinstance(value, dict) else value for value in values]
    rows = connect(path).execute(sql, bound).fetchall()
    return rows[0][0] if rows else None


def peak_megabytes() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # On Linux, ru_maxrss starts from the parent's.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def timed(work: Callable[..., Any], *arguments: object) -> Run:
    start = time.perf_counter()
    result = work(*arguments)
    return Run(time.perf_counter() - start, peak_megabytes(), result)


def once(work: Callable[..., Any], *arguments: object) -> Run:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(timed, work, *arguments).result()


def best(work: Callable[..., Any], *arguments: object) -> Run:
    return fastest([once(work, *arguments) for _ in range(REPEATS)])


def in_turns(ours: Callable[[], Run], peer: Callable[[], Run], repeats: int = REPEATS) -> tuple[Run, Run]:
    """The best run of each. They alternate, so that a busy spell on the machine falls on both."""
    turns = [(ours(), peer()) for _ in range(repeats)]
    return fastest([first for first, _ in turns]), fastest([second for _, second in turns])


def fastest(runs: list[Run]) -> Run:
    return min(runs, key=lambda run: run.seconds)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A generated input, built once."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.unlink(missing_ok=True)
        build(partial)
        partial.rename(path)
    return path


@contextmanager
def copy_of(source: Path) -> Iterator[Path]:
    """A copy in a folder of its own, which takes the backups with it when it goes."""
    with TemporaryDirectory(dir=DATA) as folder:
        path = Path(shutil.copy(source, folder))
        # Else the first commit pays for writing the whole copy to the disk.
        with path.open("rb+") as file:
            os.fsync(file)
        yield path


def once_on_copy(work: Callable[..., Any], source: Path, *arguments: object) -> Run:
    with copy_of(source) as path:
        return once(work, path, *arguments)


def cost(ours: float, peer: float) -> str:
    return f"{ours / peer:.2f} times the cost"


def report(name: str, *figures: object) -> None:
    print(f"  {name:<44}", " | ".join(map(str, figures)), flush=True)
