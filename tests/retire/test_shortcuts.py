"""A finder takes shortcuts that a writer with a condition does not, and must still agree with it."""

import random

import pytest

SCHEMA = """
CREATE TABLE events (id INTEGER PRIMARY KEY, summary TEXT, cause INTEGER REFERENCES events ON DELETE CASCADE);
CREATE TABLE pins (slot INTEGER);
CREATE TABLE remarks (id INTEGER PRIMARY KEY, event_id INTEGER NOT NULL REFERENCES events, remark TEXT);
"""


@pytest.mark.parametrize("seed", range(8))
def test_the_groups_are_those_of_a_purge(db, seed):
    rng = random.Random(seed)
    words = [f"{first}{second}" for first in ("Ka", "lo", "mi", "ru", "te") for second in ("ban", "dor", "fex", "gil")]
    texts = [" ".join(rng.choices(words, k=rng.choice([2, 3, 6, 6, 6]))) for _ in range(60)]
    texts += [f"filler{at} of{at} size{at}" for at in range(600)]
    texts += rng.choices(texts[:90], k=80) + (["690", "690"] if seed % 2 else [])
    rng.shuffle(texts)
    causes = [rng.randint(1, at) if at and rng.random() < 0.1 else None for at in range(len(texts))]
    db.script(SCHEMA).insert("events", [(None, *row) for row in zip(texts, causes, strict=True)])
    db.insert("pins", [(rng.randint(2, 700),) for _ in range(150)])
    db.insert("remarks", [(None, rng.randint(1, 700), rng.choice("ab")) for _ in range(60)])

    report = db.call("tidy_dedupe", "events", purge=True, details=True, where="id > 0", limit=1000)
    assert db.groups("events") == [(group["keep_id"], group["dup_ids"]) for group in report["duplicates"]]
    reasons = " ".join(hold["why"] for hold in report["holds"])
    assert report["rows"] > 10 and "pins.slot" in reasons and "correction" in reasons
