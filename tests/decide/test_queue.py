import itertools
import random

import pytest

OSLO, LIMA = "Bo lives in Oslo", "Bo now lives in Lima"


def queue(db, **options):
    return db.rows("SELECT a, b FROM dup_review('m', ?)", options)


@pytest.mark.parametrize(
    "pair",
    [
        ("lives in Oslo", "now lives in Lima"),
        ("用户住在北京", "用户住在上海"),
        ("Prefers Emacs for long documents", "Switched to Helix last week"),
        ("Lives in Leeds", "Relocated to York"),
    ],
)
def test_a_changed_fact_is_offered_however_unlike_its_words(db, pair):
    assert queue(db.texts("Kittens nap often", *pair)) == [(2, 3)]


@pytest.mark.parametrize(
    ("table", "rows", "ordered"),
    [
        ("(id TEXT PRIMARY KEY, text, updated_at)", [("a", LIMA, "2026-02-01"), ("z", OSLO, "2026-01-01")], 1),
        ("(id TEXT PRIMARY KEY, text)", [("z", OSLO), ("a", LIMA)], 1),
        ("(id TEXT PRIMARY KEY, text, created_at)", [("z", OSLO, "2026-01-01"), ("a", LIMA, "2026-01-01")], 1),
        ("(id TEXT PRIMARY KEY, text) WITHOUT ROWID", [("z", LIMA), ("a", OSLO)], 0),
    ],
)
def test_the_order_is_that_of_the_time_or_the_rowid(db, table, rows, ordered):
    db.script(f"CREATE TABLE m {table}").insert("m", rows)
    assert db.rows("SELECT a_text, b_text, ordered FROM dup_review('m')") == [(OSLO, LIMA, ordered)]
    assert db.column("SELECT suggested FROM dup_clusters('m')") == ["outdated" if ordered else "keep", "keep"]


def test_a_pair_says_that_a_row_is_protected(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, pinned)").insert("m", [(1, OSLO, 1), (2, LIMA, 0)])
    assert db.rows("SELECT a_protected, b_protected FROM dup_review('m')") == [(1, 0)]
    assert db.rows("SELECT suggested, protected FROM dup_clusters('m')") == [("keep", 1), ("keep", 0)]


def test_the_fuller_of_two_vector_columns_is_chosen(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, old_embedding, embedding)")
    db.insert("m", [(1, "a", "[1,0]", "[1,0]"), (2, "b", "[1,0]", "[0,1]"), (3, "c", None, "[1,0.01]")])
    assert queue(db) == [(1, 3)]


def test_decisions_do_not_hide_the_pairs_that_are_left(db):
    rng = random.Random(0)
    endings = ["".join(rng.choices("bcdfghklmnprstvz", k=8)) for _ in range(246)]
    db.texts(*(f"{ending} notes on the long meeting about next year's plans for the garden" for ending in endings))
    pairs = list(itertools.combinations(range(1, 247), 2))
    left = set(rng.sample(pairs, 50))
    db.apply("tidy_decide", "m", [[*pair, "distinct"] for pair in pairs if pair not in left])
    assert set(queue(db)) == left


def test_a_cluster_has_the_rows_about_one_thing_in_time_order(db):
    db.texts(OSLO, "Kittens nap often", OSLO, "Bo is allergic to nuts", LIMA, LIMA + ".", "Bo is allergic to latex")
    clusters = {}
    for cluster, *member in db.rows("SELECT cluster, id, suggested, keep_id FROM dup_clusters('m')"):
        clusters.setdefault(cluster, []).append(tuple(member))
    assert sorted(clusters.values()) == [
        [(1, "outdated", 6), (3, "outdated", 6), (5, "same", 6), (6, "keep", None)],
        [(4, "keep", None), (7, "keep", None)],
    ]
    assert db.column("SELECT DISTINCT cluster FROM dup_clusters('m', ?)", {"limit": 1}) == [1]
