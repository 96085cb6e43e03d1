import itertools
import math
import random
import struct

import pytest
import sqlite_vec

from support.hosts import ERRORS

COSINE = {"metric": "cosine", "threshold": 0.9001}


def blob(vector):
    return struct.pack(f"{len(vector)}f", *vector)


def cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


def embeddings(seed, topics, *, shared=0.0):
    """Two close vectors for each of the first five topics, then one for each other. `shared` makes all alike."""
    rng = random.Random(seed)
    vectors = []
    for topic in range(topics):
        centre = [rng.gauss(shared, 1) for _ in range(96)]
        vectors += [[x + rng.gauss(0, 0.25) for x in centre] for _ in range(2 if topic < 5 else 1)]
    return vectors


def unrelated_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz ", k=30)) for _ in range(count)]


def fill(db, values):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, embedding)")
    return db.insert("m", [(None, *row) for row in zip(unrelated_texts(len(values)), values, strict=True)])


PLANTED = [(1, 2), (3, 4), (5, 6), (7, 8), (9, 10)]


@pytest.mark.parametrize("store", [blob, str])
def test_cosine_pairs_equal_brute_force(db, store):
    rng = random.Random(3)
    vectors = [[rng.randint(-9, 9) + 0.5 for _ in range(4)] for _ in range(150)]
    fill(db, [store(vector) for vector in vectors])
    pairs = itertools.combinations(enumerate(vectors, 1), 2)
    expected = [(a, b, pytest.approx(cosine(x, y))) for (a, x), (b, y) in pairs if cosine(x, y) >= 0.9001]
    assert db.rows("SELECT * FROM dup_pairs('m', ?)", COSINE) == expected != []
    with pytest.raises(ERRORS, match="more than 5 pairs"):
        db.rows("SELECT * FROM dup_pairs('m', ?)", {**COSINE, "max_pairs": 5})


@pytest.mark.parametrize("shared", [0, 1.7])
def test_review_needs_no_threshold_whatever_the_background(db, shared):
    fill(db, [blob(vector) for vector in embeddings(1, 60, shared=shared)])
    assert sorted(db.rows("SELECT a, b FROM dup_review('m') WHERE \"by\" = 'vectors'")) == PLANTED


def test_unusable_vectors_are_counted_and_their_rows_compared_by_words(db):
    broken = [blob([0] * 96), blob([math.nan] * 96), blob([1, 2]), b"odd", None]
    fill(db, [*map(blob, embeddings(1, 30)), *broken])
    db.script("UPDATE m SET text = (SELECT text || ' too' FROM m WHERE id = 20) WHERE id = 36")
    assert sorted(db.rows('SELECT a, b, "by", passed_over FROM dup_review(?)', "m")) == [
        *((a, b, "vectors", 4) for a, b in PLANTED),
        (20, 36, "words", 4),
    ]


@pytest.mark.parametrize(
    ("create", "table", "option"),
    [
        ("CREATE VIRTUAL TABLE vec_m USING vec0(embedding float[96])", "vec_m", None),
        ("CREATE TEMP TABLE mine (embedding)", "mine", {"table": "mine", "column": "embedding", "key": "rowid"}),
    ],
)
def test_vectors_in_another_table(db, create, table, option):
    db.load(sqlite_vec.loadable_path())
    vectors = embeddings(2, 30)
    db.texts(*unrelated_texts(len(vectors))).script(create)
    for rowid, vector in enumerate(vectors, 1):
        db.rows(f"INSERT INTO {table} (rowid, embedding) VALUES (?, ?)", rowid, blob(vector))
    assert db.rows("SELECT a, b FROM dup_pairs('m', ?)", {**COSINE, "vectors": option}) == PLANTED
    assert db.rows("SELECT * FROM dup_review('m', ?)", {"vectors": False}) == []


def test_vectors_only_propose(db):
    fill(db, [blob([1, 2, 3])] * 2)
    assert db.rows("SELECT * FROM dup_pairs('m', ?)", {**COSINE, "threshold": 1}) == [(1, 2, 1.0)]
    assert db.call("tidy_dedupe", "m", mode="similar")["rows"] == 0


def test_cosine_without_vectors_says_what_to_name(db):
    with pytest.raises(ERRORS, match='dup_pairs: .*"vectors"'):
        db.texts("a", "b").rows("SELECT * FROM dup_pairs('m', ?)", COSINE)


@pytest.mark.parametrize("options", [{}, {"vectors": {"table": "vec_notes", "column": "embedding"}}])
def test_vectors_with_a_column_for_their_row_are_not_linked_by_rowid(db, options):
    db.with_vectors().script("""
        CREATE TABLE notes (id INTEGER PRIMARY KEY, content); INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c');
        CREATE VIRTUAL TABLE vec_notes USING vec0(embedding float[2], note_id integer);
        INSERT INTO vec_notes (embedding, note_id) VALUES ('[0,1]', 2), ('[1,0.01]', 3), ('[1,0]', 1);
    """)
    assert db.column("SELECT from_column FROM tidy_references('notes')") == ["note_id"]
    assert db.rows("SELECT a, b FROM dup_pairs('notes', ?)", {**COSINE, **options}) == [(1, 3)]
