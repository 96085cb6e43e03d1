"""Seeded tables notes(id, content), in which one row in ten is an edited copy of an earlier one."""

import os
import random
import sqlite3
import string
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path

from benches.harness import cached

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
ENDINGS = (" (updated)", " - see above", " again", ", confirmed", " [2]")
Source = Callable[[random.Random], Iterable[str]]


def glosses(rng: random.Random) -> list[str]:
    """The definitions in WordNet 3.0 (Princeton University), shuffled."""
    if not WORDNET.exists():
        sys.exit("This needs WordNet: apt install wordnet-base, or set WORDNET to the folder of its data files")
    lines = (line for kind in ("adj", "adv", "noun", "verb") for line in (WORDNET / f"data.{kind}").open())
    distinct = [gloss for gloss in dict.fromkeys(line.partition(" | ")[2].strip() for line in lines) if gloss]
    rng.shuffle(distinct)
    return distinct


def spliced(rng: random.Random) -> Iterator[str]:
    """WordNet is too small for a million rows, so each text is the halves of two definitions."""
    split = [gloss.split() for gloss in glosses(rng)]
    while True:
        first, second = rng.choices(split, k=2)
        yield " ".join(first[: len(first) // 2 + 1] + second[len(second) // 2 :])


def documents(rng: random.Random) -> Iterator[str]:
    """About 4 kB each."""
    pool = glosses(rng)
    while True:
        yield ". ".join(rng.choices(pool, k=52))


def chinese(rng: random.Random) -> Iterator[str]:
    """Made-up words of Han characters, drawn by Zipf's law and unspaced."""
    characters = [chr(0x4E00 + at) for at in range(3500)]
    weights = list(accumulate(1 / rank for rank in range(1, 30_001)))
    words = ["".join(rng.choices(characters, cum_weights=weights[:3500], k=rng.randint(1, 3))) for _ in weights]
    while True:
        yield "".join(rng.choices(words, cum_weights=weights, k=rng.randint(10, 30)))


def edited(text: str, rng: random.Random) -> str:
    words = text.split()
    match rng.randrange(3):
        case 0 if len(words) > 1:
            words.pop(rng.randrange(len(words)))
            return " ".join(words)
        case 1:
            at = rng.randrange(len(text))
            return f"{text[:at]}{rng.choice(string.ascii_lowercase)}{text[at + 1 :]}"
    return text + rng.choice(ENDINGS)


def with_edited_copies(source: Source) -> Iterator[str]:
    rng = random.Random(1)
    written: list[str] = []
    for original in source(rng):
        fresh = len(written)
        while written and rng.random() < 0.1:
            written.append(edited(rng.choice(written), rng))
        written.append(original)
        yield from written[fresh:]


def notes(name: str, texts: Iterable[str], count: int) -> Path:
    def build(path: Path) -> None:
        with sqlite3.connect(path) as db:
            db.execute("CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT)")
            db.executemany("INSERT INTO notes (content) VALUES (?)", zip(islice(texts, count)))

    return cached(f"{name}-{count}.db", build)


def corpus(source: Source, count: int) -> Path:
    return notes(source.__name__, with_edited_copies(source), count)
