"""Cosine pairs, against numpy's blocked matrix product."""

import json
import sqlite3
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benches import embeddings, texts
from benches.embeddings import WIDTH, Vectors, unit
from benches.harness import REPEATS, Run, cached, in_turns, once, query, report, scaled

ROWS = scaled(50_000)
THRESHOLD = 0.8
# Sums of float32 differ with their order, so a pair this near the threshold may fall on either side.
ROUNDING = 1e-5
BLOCK = 1024
OPTIONS = {"metric": "cosine", "threshold": THRESHOLD, "vectors": "embedding", "max_pairs": 10_000_000}
PAIRS = "SELECT json_group_array(json_array(a, b, score)) FROM dup_pairs('notes', ?)"


def real() -> Vectors:
    def glosses() -> list[str]:
        return list(islice(texts.with_edited_copies(texts.glosses), ROWS))

    return embeddings.cached_vectors(f"minilm-{ROWS}", embeddings.minilm, glosses)


def blended(count: int, width: int) -> Vectors:
    """Each 384 dimensions are the sum of three real embeddings. One row in ten is a disturbed copy of the last."""
    rng, pool = np.random.default_rng(1), real()

    def draw(rows: int) -> Vectors:
        parts = [
            np.sum([pool[rng.integers(len(pool), size=rows)] for _ in range(3)], axis=0) for _ in range(width // WIDTH)
        ]
        return unit(np.hstack(parts))

    vectors = draw(count)
    copies = np.arange(9, count, 10)
    vectors[copies] = unit(vectors[copies - 1] + rng.random((len(copies), 1), np.float32) * draw(len(copies)))
    return vectors


def store(name: str, vectors: Callable[[], Vectors]) -> Path:
    def build(path: Path) -> None:
        with sqlite3.connect(path) as db:
            db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT, embedding BLOB)")
            rows = enumerate(vector.tobytes() for vector in vectors())
            db.executemany("INSERT INTO notes VALUES (?1, 'note ' || ?1, ?2)", rows)

    return cached(f"{name}.db", build)


def real_store() -> Path:
    return store(f"embedded-{ROWS}", real)


def blended_store(count: int, width: int) -> Path:
    return store(f"blended-{count}x{width}", partial(blended, count, width))


def numpy_pairs(path: Path) -> str:
    """Only the blocks on and above the diagonal, and only their rows that hold a pair."""
    blobs = [blob for (blob,) in sqlite3.connect(path).execute("SELECT embedding FROM notes ORDER BY id")]
    vectors = unit(np.frombuffer(b"".join(blobs), np.float32).reshape(len(blobs), -1))
    del blobs
    pairs = []
    for top in range(0, len(vectors), BLOCK):
        for left in range(top, len(vectors), 4 * BLOCK):
            scores = vectors[top : top + BLOCK] @ vectors[left : left + 4 * BLOCK].T
            rows = np.flatnonzero(scores.max(axis=1) >= THRESHOLD)
            at, columns = np.nonzero(scores[rows] >= THRESHOLD)
            found = (top + rows[at]).tolist(), (left + columns).tolist(), scores[rows[at], columns].tolist()
            pairs += [(a, b, score) for a, b, score in zip(*found, strict=True) if a < b]
    return json.dumps(pairs)


def scores(run: Run) -> dict[tuple[int, int], float]:
    return {(a, b): score for a, b, score in json.loads(run.result)}


def dup_pairs(path: Path) -> Run:
    return once(query, path, PAIRS, OPTIONS)


def memory(run: Run, path: Path) -> str:
    megabytes = query(path, "SELECT sum(length(embedding)) FROM notes") / 1e6
    added = run.megabytes - once(query, path, "SELECT 1").megabytes
    whole = f"peak memory {run.megabytes / megabytes:.2f} times the vectors' {megabytes:.0f} MB"
    return f"{whole}, {added / megabytes:.2f} above an idle process"


def compare(name: str, path: Path, repeats: int) -> Run:
    ours, peer = in_turns(partial(dup_pairs, path), partial(once, numpy_pairs, path), repeats)
    found, expected = scores(ours), scores(peer)
    disputed = [score for pair, score in (found | expected).items() if (pair in found) != (pair in expected)]
    assert all(abs(score - THRESHOLD) < ROUNDING for score in disputed), f"{len(disputed):,} pairs differ from numpy's"
    report(name, ours, f"numpy {peer}", f"{peer.seconds / ours.seconds:.1f} times as fast")
    report("", f"{len(found):,} pairs", f"{len(disputed)} differ from numpy's, by rounding", memory(ours, path))
    return ours


def against_numpy() -> None:
    """dup_pairs at cosine 0.8 on all-MiniLM-L6-v2 embeddings, from the database to the pairs"""
    compare(f"{ROWS:,} embeddings", real_store(), REPEATS)


def wide() -> None:
    """the same on blended embeddings of 1,536 dimensions, one run each"""
    narrow = dup_pairs(blended_store(ROWS, WIDTH))
    ours = compare(f"{ROWS:,} of 1,536 dimensions", blended_store(ROWS, 4 * WIDTH), 1)
    report(f"{ROWS:,} of 384 dimensions", narrow, f"1,536 take {ours.seconds / narrow.seconds:.1f} times as long")


def large() -> None:
    """the growth of dup_pairs with ten times the blended embeddings, one run each"""
    runs = []
    for count in (ROWS, 10 * ROWS):
        path = blended_store(count, WIDTH)
        runs.append(run := dup_pairs(path))
        growth = f"{run.seconds / runs[0].seconds:.1f} times as long"
        report(f"{count:,} of 384 dimensions", run, f"{len(scores(run)):,} pairs", memory(run, path), growth)
