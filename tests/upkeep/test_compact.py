import os
import random
import shutil

import pytest

from support.hosts import Db, warned


def test_a_trigram_index_gives_its_room_back(db, tmp_path):
    rng = random.Random(1)
    texts = ["".join(rng.choices("abcdefgh ", k=1_000_000)) for _ in range(5)]

    def fill(db, texts):
        db.script("""CREATE TABLE m (id INTEGER PRIMARY KEY, text);
            CREATE VIRTUAL TABLE f USING fts5(text, content=m, content_rowid=id, tokenize=trigram);
            CREATE TRIGGER added AFTER INSERT ON m BEGIN INSERT INTO f (rowid, text) VALUES (new.id, new.text); END""")
        return db.texts(*texts)

    fresh = fill(Db(db.host, tmp_path / "fresh.db"), texts[:1])
    fill(db, texts).call("tidy_purge", "m", [2, 3, 4, 5], apply=True, backup=False)
    report = db.call("tidy_compact", older_than="0 days", apply=True)
    assert (report["batches"], report["indexes"], report["vacuum"]["safe"]) == ([1], ["f"], True)
    db.rows("VACUUM")
    assert os.path.getsize(db.path) < 1.25 * os.path.getsize(fresh.path)
    db.check_index("f")


def test_nothing_is_given_up_unasked(db):
    backup = db.texts("a", "b").apply("tidy_purge", "m", 1)["backup"]
    for options in ({"apply": True}, {"apply": True, "older_than": "1 day"}):
        assert db.call("tidy_compact", options)["rows"] == 0
    assert db.call("tidy_compact", older_than="0 days", keep_backups=0)["rows"] == 2
    assert os.path.exists(backup) and db.call("tidy_undo")["rows"] == 1


def test_the_oldest_of_our_own_backups_go(db, tmp_path):
    db.texts(*"abcdef")
    paths = [db.apply("tidy_purge", "m", key)["backup"] for key in (1, 2, 3, 4)]
    named = db.apply("tidy_purge", "m", 5, backup=str(tmp_path / "mine"))["backup"]
    stranger = shutil.copy(paths[0], db.path + ".bak-by-me")
    with open(paths[0], "ab") as file:
        file.write(b"changed")
    planted = tmp_path / "thesis"
    planted.write_text("precious")
    db.rows("INSERT INTO tidy_backups (path, proof) VALUES (?, ?)", str(planted), f"8 {planted.stat().st_mtime_ns}")
    report = db.call("tidy_compact", keep_backups=1, apply=True)
    assert [file["path"] for file in report["backups_deleted"]] == paths[1:3]
    assert "4 backup(s) stay" in warned(report)
    db.call("tidy_compact", keep_backups=0, apply=True)
    assert [os.path.exists(path) for path in [*paths, named, stranger, planted]] == [1, 0, 0, 0, 1, 1, 1]


def keyless(db, schema="CREATE TABLE k (text)"):
    return db.script(f"{schema}; INSERT INTO k (rowid, text) VALUES (2, 'alpha'), (5, 'beta'), (9, 'gamma')")


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE k (text)",
        "CREATE TABLE k (text UNIQUE)",
        "CREATE TABLE k (text PRIMARY KEY)",
        "CREATE TABLE k (id INTEGER PRIMARY KEY, text)",
        "CREATE TABLE k (text CHECK (text <> ''), loud AS (upper(text)) STORED); CREATE INDEX i ON k (loud)",
        "CREATE TABLE k (text); CREATE INDEX i ON k (length(text)) WHERE text > 'b'",
    ],
)
def test_a_vacuum_is_safe_exactly_where_sqlite_keeps_the_rowids(db, schema):
    keyless(db, schema).script(
        "CREATE VIRTUAL TABLE f USING fts5(text, content=k); INSERT INTO f (f) VALUES ('rebuild')"
    )
    before, is_safe = db.snapshot("k"), db.call("tidy_compact")["vacuum"]["safe"]
    db.rows("VACUUM")
    assert is_safe == (db.snapshot("k") == before) == (schema != "CREATE TABLE k (text)")


@pytest.mark.parametrize(
    "dependant",
    [
        "CREATE VIRTUAL TABLE f USING fts5(words, content=''); INSERT INTO f (rowid, words) SELECT rowid, text FROM k",
        "CREATE VIEW v AS SELECT rowid AS n, text FROM k;"
        "CREATE VIRTUAL TABLE f USING fts5(text, content=v, content_rowid=n)",
        "CREATE VIRTUAL TABLE f USING fts4(text, content=k)",
        "CREATE VIRTUAL TABLE f USING fts5(text); INSERT INTO f (rowid, text) SELECT rowid, text FROM k",
        "CREATE VIRTUAL TABLE f USING vec0(e float[1]); INSERT INTO f (rowid, e) SELECT rowid, '[1]' FROM k",
        "CREATE VIRTUAL TABLE f USING rtree(id, x0, x1); INSERT INTO f SELECT rowid, 0, 1 FROM k",
    ],
)
def test_a_vacuum_is_unsafe_where_an_index_may_use_the_rowids(db, dependant):
    assert keyless(db).call("tidy_compact")["vacuum"]["safe"]
    db.with_vectors().script(dependant)
    for connection in (db, db.another()):
        assert "renumber the rows of k" in connection.call("tidy_compact")["vacuum"]["why"]


def test_a_vacuum_waits_for_an_undo_and_for_retirements(db):
    keyless(db).apply("tidy_purge", "k", 5, backup=False)
    assert "batch 1" in db.call("tidy_compact")["vacuum"]["why"]
    assert db.call("tidy_compact", older_than="0 days")["vacuum"]["safe"]
    db.apply("tidy_retire", "k", 9)
    assert "retired rows" in db.call("tidy_compact", older_than="0 days", apply=True)["vacuum"]["why"]


def test_a_plan_pins_what_is_given_up(db):
    db.texts("a", "b", "c").call("tidy_purge", "m", 1, apply=True)
    options = {"older_than": "0 days", "keep_backups": 0}
    plan = db.call("tidy_compact", **options)["plan"]
    db.call("tidy_purge", "m", 2, apply=True)
    db.refuses("no longer what this would do", "tidy_compact", **options, plan=plan, apply=True)
    plan = db.call("tidy_compact", **options)["plan"]
    assert db.call("tidy_compact", **options, plan=plan, apply=True)["batches"] == [1, 2]
