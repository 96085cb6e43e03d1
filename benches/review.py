"""Holds and the review queue, on labelled sentence pairs."""

import csv
import hashlib
import json
import os
import random
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from benches import embeddings
from benches.embeddings import Model, Vectors
from benches.harness import connect, report, scaled

SAMPLE = 600
MODELS = {"MiniLM": embeddings.minilm, "e5-small-v2": embeddings.e5}
CONTRADICTION, DUPLICATE, DIFFERENT = "contra", "dup", "diff"


@dataclass(frozen=True)
class Pair:
    a: str
    b: str
    label: str


def read(path: Path) -> list[Pair]:
    with path.open(newline="", encoding="utf-8") as file:
        lines = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [Pair(line["text_a"], line["text_b"], line["label"]) for line in lines]


def labelled_sets() -> dict[str, list[Pair]]:
    paths = sorted(Path(os.environ["PAIRS"]).glob("*.tsv")) if "PAIRS" in os.environ else []
    if not paths:
        report("skipped", "set PAIRS to a folder of TSV files with the columns text_a, text_b and label")
    return {path.stem: read(path) for path in paths}


def texts_of(pairs: list[Pair]) -> list[str]:
    return [text for pair in pairs for text in (pair.a, pair.b)]


def store(pairs: list[Pair], vectors: Vectors | None = None) -> sqlite3.Connection:
    """Pair n is the rows 2n and 2n + 1."""
    db = connect(":memory:")
    db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT)")
    db.executemany("INSERT INTO notes VALUES (?, ?)", enumerate(texts_of(pairs)))
    if vectors is not None:
        db.execute("ALTER TABLE notes ADD embedding BLOB")
        db.executemany("UPDATE notes SET embedding = ?2 WHERE id = ?1", enumerate(row.tobytes() for row in vectors))
    return db


def merged(pairs: list[Pair], subsets: bool) -> set[int]:
    """The pairs of which a similar dedupe takes a row, whichever text is the older."""
    options = {"mode": "similar", "text": "content", "scope": [{"sql": "id / 2"}], "subsets": subsets}
    sql = "SELECT id / 2 FROM dup_rows('notes', ?) WHERE action = 'retire'"
    orders = pairs, [Pair(pair.b, pair.a, pair.label) for pair in pairs]
    return {at for order in orders for (at,) in store(order).execute(sql, [json.dumps(options)])}


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.2%})" if whole else "none"


def among(chosen: set[int], pairs: list[Pair], label: str) -> set[int]:
    return {at for at in chosen if pairs[at].label == label}


def share_of_label(chosen: set[int], pairs: list[Pair], label: str) -> str:
    return share(len(among(chosen, pairs, label)), sum(pair.label == label for pair in pairs))


def holds() -> None:
    """labelled pairs that similar mode merges in either order, against the same with subsets allowed"""
    sets = {name: pairs[: scaled(len(pairs))] for name, pairs in labelled_sets().items()}
    if not sets:
        return
    everything = [pair for pairs in sets.values() for pair in pairs]
    runs = [(name, pairs, False) for name, pairs in sets.items()]
    for name, pairs, subsets in (*runs, ("all", everything, False), ("all, with subsets", everything, True)):
        taken = merged(pairs, subsets)
        labels = CONTRADICTION, DIFFERENT, DUPLICATE
        report(name, *(f"{label} {share_of_label(taken, pairs, label)}" for label in labels))


def sample(pairs: list[Pair]) -> list[Pair]:
    """Seeded, and with no text twice, since the queue shows equal rows once."""
    seen: set[str] = set()
    chosen = []
    for pair in random.Random(1).sample(pairs, len(pairs)):
        if pair.a != pair.b and seen.isdisjoint((pair.a, pair.b)):
            seen.update((pair.a, pair.b))
            chosen.append(pair)
    return chosen[: scaled(SAMPLE)]


def vectors_of(pairs: list[Pair], model: Model) -> Vectors:
    texts = texts_of(pairs)
    digest = hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:12]
    return embeddings.cached_vectors(f"{model.__name__}-pairs-{digest}", model, lambda: texts)


def review(name: str, pairs: list[Pair], vectors: Vectors | None) -> None:
    options = {"text": "content", "limit": 10 * len(pairs)} | ({} if vectors is None else {"vectors": "embedding"})
    sql = "SELECT a / 2, b / 2, conflict FROM dup_review('notes', ?)"
    queue = store(pairs, vectors).execute(sql, [json.dumps(options)]).fetchall()
    shown = {a for a, b, _ in queue if a == b}
    marked = {a for a, b, conflict in queue if a == b and conflict is not None}
    report(name, f"a queue of {len(queue):,}", f"{len(queue) - len(shown):,} across labelled pairs")
    for label in (CONTRADICTION, DUPLICATE):
        conflicts = share(len(among(marked, pairs, label)), len(among(shown, pairs, label)))
        report(f"  {label}", f"shown {share_of_label(shown, pairs, label)}", f"with a conflict {conflicts}")


def conflicts() -> None:
    """labelled pairs that dup_review shows and gives a conflict, with each model's vectors against words alone"""
    if pairs := sample([pair for pairs in labelled_sets().values() for pair in pairs]):
        review(f"{len(pairs):,} pairs, by words", pairs, None)
        for name, model in MODELS.items():
            review(f"{len(pairs):,} pairs, with {name}", pairs, vectors_of(pairs, model))
