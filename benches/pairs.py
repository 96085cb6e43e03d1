"""Near-duplicates, against rensa's MinHash index."""

import gc
import itertools
import sqlite3
from functools import lru_cache
from pathlib import Path

from rensa import RMinHash, RMinHashLSH

from benches import texts
from benches.harness import SHORT_REPEATS, best, in_turns, once, query, report, scaled

PAIRS = "SELECT count(*) FROM dup_pairs('notes', ?)"


def rensa_pairs(path: Path, threshold: float, bands: int) -> int:
    """Candidates from 128 permutations, each checked exactly. Short batches and no garbage collection are fastest."""
    gc.disable()
    rows = [" ".join(row[0].lower().split()) for row in sqlite3.connect(path).execute("SELECT content FROM notes")]

    def grams(row: int) -> list[str]:
        text = rows[row]
        return [text[at : at + 3] for at in range(max(len(text) - 2, 1))]

    sketches = []
    for first in range(0, len(rows), 500):
        sketches += RMinHash.from_token_sets(list(map(grams, range(first, min(first + 500, len(rows))))), 128, 42)
    index = RMinHashLSH(threshold, 128, bands)
    index.insert_many(sketches)
    gram_set = lru_cache(maxsize=None)(lambda row: set(grams(row)))
    found = 0
    for a, candidates in enumerate(index.query_all(sketches)):
        for b in candidates:
            if b > a:
                shared = len(gram_set(a) & gram_set(b))
                found += shared / (len(gram_set(a)) + len(gram_set(b)) - shared) >= threshold
    return found


def compare(name: str, path: Path, threshold: float, bands: int = 16, repeats: int = SHORT_REPEATS) -> None:
    ours, peer = in_turns(
        lambda: once(query, path, PAIRS, {"threshold": threshold}),
        lambda: once(rensa_pairs, path, threshold, bands),
        repeats,
    )
    assert ours.result >= peer.result
    ratio = f"{peer.seconds / ours.seconds:.1f} times as fast"
    report(name, f"{ours.result:,} pairs", ours, f"rensa {peer.result:,} pairs", peer, ratio)


def against_rensa() -> None:
    """dup_pairs on English text, from the database to the pairs"""
    path = texts.corpus(texts.glosses, scaled(100_000))
    compare("100,000 rows at 0.8", path, 0.8)
    report("the same on one thread", best(query, path, PAIRS, {"threads": 1}))
    report("dup_groups in similar mode", best(query, path, PAIRS.replace("pairs", "groups"), {"mode": "similar"}))


def shapes() -> None:
    """dup_pairs on other inputs; one run each, where rensa takes over ten seconds"""
    compare("100,000 rows at 0.5", texts.corpus(texts.glosses, scaled(100_000)), 0.5, bands=32, repeats=1)
    compare("1,000,000 rows at 0.8", texts.corpus(texts.spliced, scaled(1_000_000)), 0.8, repeats=1)
    compare("100,000 Chinese rows at 0.8", texts.corpus(texts.chinese, scaled(100_000)), 0.8)
    compare("10,000 documents of 4 kB at 0.8", texts.corpus(texts.documents, scaled(10_000)), 0.8, repeats=1)


def floods() -> None:
    """seconds for 10,000 and for 100,000 rows that are equal, or differ in a counter"""
    calls = {
        "dup_groups": "SELECT sum(n) FROM dup_groups('notes', ?)",
        "dup_rows": "SELECT count(why) FROM dup_rows('notes', ?)",
        "tidy_dedupe": "SELECT tidy_dedupe('notes', ?)",
    }
    lines = {
        "equal": "Upload of the nightly report failed",
        "counter": "Upload of the nightly report failed, attempt {}",
    }
    modes: list[dict[str, object]] = [{"mode": mode} for mode in ("exact", "normalized", "template", "similar")]
    for (kind, line), options in itertools.product(lines.items(), [*modes, {"mode": "similar", "hold": False}]):
        paths = [texts.notes(kind, map(line.format, itertools.count()), scaled(count)) for count in (10_000, 100_000)]
        figures = [
            f"{name} " + ", ".join(f"{once(query, path, sql, options).seconds:.2f}" for path in paths)
            for name, sql in calls.items()
        ]
        report(f"{kind}: {options['mode']}{' without holds' * ('hold' in options)}", *figures)
