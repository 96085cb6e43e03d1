"""On schemas with random names, all that could be read before a removal can be read after it, and undo is exact."""

import random
import re

import pytest

from support.hosts import ERRORS, STRESS, Db
from support.random_store import RandomStore

PARTS = 20 if STRESS else 1
REFUSALS = (
    "cannot be NULL|and lose its|seems to point at|would delete its survivor|prevented or reversed"
    "|would be nobody's|is retired, so no live row"
)


def stores(part, count):
    for seed in range(part * count, (part + 1) * count):
        db = Db(["sqlite3", "apsw"][seed % 2]).script(f"PRAGMA foreign_keys = {seed // 2 % 2}")
        try:
            yield seed, db, RandomStore(db, random.Random(seed))
        finally:
            db.raw.close()


@pytest.mark.parametrize("part", range(PARTS))
def test_a_default_clean_loses_nothing(part):
    count, cleaned = 1000 if STRESS else 200, 0
    for seed, db, store in stores(part, count):
        snapshot, readings, order = store.snapshot(), store.readings(), store.latest_first()
        report = db.call("tidy_clean", apply=True)
        assert (store.readings(), store.latest_first()) == (readings, order), f"harm with seed {seed}"
        if report["rows"]:
            cleaned += 1
            db.call("tidy_undo")
        assert store.snapshot() == snapshot, f"undo differs with seed {seed}"
    print(f"{cleaned} of {count} schemas had rows to take")
    assert cleaned > count / 4


def lossless(call):
    def step(db, store):
        before = store.readings()
        batch = call(db, store.table)
        assert store.readings() == before
        return batch

    return step


def run_policy(db, table):
    db.call("tidy_policy", "copies", {"table": table, "do": "dedupe", "options": {"purge": True}, "max_fraction": 1})
    return db.call("tidy_run", apply=True)["policies"][0].get("batch")


def retire_copies(db, store):
    db.call("tidy_setup", store.table, views=True)
    before = set(store.rows(f"{store.table}_active").values())
    batch = db.call("tidy_dedupe", store.table, apply=True)["batch"]
    assert set(store.rows(f"{store.table}_active").values()) == before
    db.call("tidy_undo") if batch else None


def insert_past_the_guard(db, store):
    """The guard sees only the new row, and not the children that it may get later."""
    db.call("tidy_setup", store.table, views=True, triggers=True, guard=True)
    live = set(store.rows(f"{store.table}_active", with_children=False).values())
    known = store.rows()
    store.insert()
    new = {said for key, said in store.rows(with_children=False).items() if key not in known}
    assert set(store.rows(f"{store.table}_active", with_children=False).values()) == live | new
    db.call("tidy_setup", store.table, guard=False)


def take_named(db, store, named, function, *values):
    """Only the named rows go, and no declared pointer at another is disturbed."""
    if "by text" in store.triggers.values():
        return None
    before, snapshot = store.rows(with_children=False), store.snapshot()
    try:
        report = db.call(function, store.table, *values, apply=True)
    except ERRORS as error:
        assert re.search(REFUSALS, str(error)) and store.snapshot() == snapshot
        return None
    after = store.rows(with_children=False)
    assert after.items() <= before.items() and before.keys() - after.keys() <= set(named)
    assert db.rows("PRAGMA foreign_key_check") == []
    # Whoever names a row has given up what merely mentions it.
    for (name, rowid), said in store.joins().items():
        db.rows(f"DELETE FROM {name} WHERE rowid = ? AND ?", rowid, said is None and store.pointers[name] != "declared")
    return report["batch"] and "kept"


def merge(db, store):
    if len(keys := list(store.rows())) < 2:
        return None
    alias, canonical = store.rng.sample(keys, 2)
    declared = [name for name, kind in store.children.items() if kind != "by a trigger"]
    cells = [set(db.column(f"SELECT {store.cell} FROM {name}")) for name in declared]
    batch = take_named(db, store, [alias], "tidy_merge", [[alias, canonical]])
    assert [set(db.column(f"SELECT {store.cell} FROM {name}")) for name in declared] == cells
    return batch


def prune(db, store):
    if not store.has_time:
        return None
    old = db.column(f"SELECT {store.key} FROM {store.table} WHERE created_at < '2050'")
    return take_named(db, store, old, "tidy_prune", {"older_than": "1 day"})


def relabel(db, store):
    if not store.values:
        return None
    labels = f"SELECT {store.key}, {{}} FROM {store.table} ORDER BY 1"
    expected = db.rows(labels.format(f"iif({store.values[0]} = 'lu', 'ka', {store.values[0]})"))
    batch = db.call("tidy_relabel", store.values[0], {"lu": "ka"}, apply=True)["batch"]
    assert db.rows(labels.format(store.values[0])) == expected
    return batch


STEPS = [
    lossless(lambda db, table: db.call("tidy_clean", apply=True)["batch"]),
    lossless(lambda db, table: db.call("tidy_dedupe", table, purge=True, apply=True)["batch"]),
    lossless(lambda db, table: db.call("tidy_repair", apply=True)["batch"]),
    lossless(run_policy),
    retire_copies,
    insert_past_the_guard,
    merge,
    prune,
    relabel,
]


def write(store):
    for _ in range(store.rng.randint(0, 2)):
        store.rng.choice([store.insert, store.insert, store.add_column])()


@pytest.mark.parametrize("part", range(PARTS))
def test_no_door_loses_anything_while_the_application_writes(part):
    undone = 0
    for seed, db, store in stores(part, 200 if STRESS else 60):
        for step in store.rng.choices(STEPS, k=4):
            print("seed", seed, "step", STEPS.index(step))
            snapshot, rows, joins = store.snapshot(), store.rows(), store.joins()
            batch, chance = step(db, store), store.rng.random()
            if isinstance(batch, int) and chance < 0.3:
                db.call("tidy_undo", batch)
                assert store.snapshot() == snapshot
            elif isinstance(batch, int) and chance < 0.7:
                write(store)
                db.call("tidy_undo", batch)
                assert rows.items() <= store.rows().items() and joins.items() <= store.joins().items()
                undone += 1
            write(store)
    assert undone > 5
