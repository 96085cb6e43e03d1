import json
import os
import random
import shutil
from pathlib import Path

import pytest

from support.hosts import ERRORS, Db, warned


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
    assert "not ours to delete: 4 backups" in warned(report)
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


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE t (text); CREATE INDEX i ON t (text COLLATE own)",
        "CREATE TABLE t (text COLLATE own UNIQUE)",
        "CREATE TABLE t (text); CREATE UNIQUE INDEX [an index] ON t (own(text))",
        "CREATE TABLE t (text); CREATE INDEX i ON t (text) WHERE own(text)",
        "CREATE TABLE t (text, twin AS (own(text)) STORED)",
        "CREATE TABLE t (text CHECK (own(text)))",
        "CREATE TABLE t (text DEFAULT (own(1))); CREATE VIEW v AS SELECT own(text) FROM t",
        "CREATE TABLE t (text CHECK (t.text <> '')); CREATE INDEX i ON t (lower(text))",
    ],
)
def test_a_preview_knows_whether_a_vacuum_can_run(db, schema):
    application = Db("apsw", db.path, load=False)
    application.raw.create_collation("own", lambda a, b: (a > b) - (a < b))
    application.raw.create_scalar_function("own", ord, 1, deterministic=True)
    application.script(f"{schema}; INSERT INTO t (text) VALUES ('a'), ('b')").raw.close()
    vacuum = db.another(readonly=True).call("tidy_compact")["vacuum"]
    if vacuum["safe"]:
        db.rows("VACUUM")
    else:
        assert "own); load the extension" in vacuum["why"] and "before" not in vacuum
        with pytest.raises(ERRORS, match="own"):
            db.rows("VACUUM")


def test_a_vocabulary_table_needs_no_extension(db):
    keyless(db).script("CREATE VIRTUAL TABLE f USING fts5(text); CREATE VIRTUAL TABLE words USING fts5vocab(f, row)")
    assert db.call("tidy_compact")["vacuum"]["safe"]
    assert db.call("tidy_erase", "alpha", apply=True)["unreached"] == []


def test_the_statements_around_a_vacuum_keep_the_rowids(db):
    keyless(db).apply("tidy_purge", "k", 5, backup=False)
    vacuum, before = db.call("tidy_compact")["vacuum"], (db.snapshot(), db.schema())
    db.script(";".join([*vacuum["before"], "VACUUM", *vacuum["after"]]))
    assert (db.snapshot(), db.schema()) == before
    assert db.call("tidy_undo")["rows"] == 1


@pytest.mark.parametrize("padding", ["", " and so on" * 100])
def test_our_copy_of_a_retired_text_goes_when_the_application_drops_it(db, padding):
    db.rows("PRAGMA secure_delete = ON")
    db.texts(*[f"{word}{padding}" for word in ("deleted-later", "redacted-later", "stays")]).call("tidy_setup", "m")
    db.apply("tidy_retire", "m", [1, 2, 3])
    db.script("DELETE FROM m WHERE id = 1; UPDATE m SET text = '' WHERE id = 2")
    db.call("tidy_compact", apply=True)
    assert b"ed-later" not in Path(db.path).read_bytes()
    assert db.column("SELECT id FROM m_active") == [2]
    db.call("tidy_undo")
    assert db.column("SELECT id FROM m_active") == [2, 3]


@pytest.mark.parametrize("padding", ["", " and so on" * 100])
@pytest.mark.parametrize("fts", [False, True])
def test_the_journal_of_a_mark_loses_that_text_too_and_still_undoes_the_rest(db, padding, fts):
    db.script("PRAGMA secure_delete = ON; CREATE TABLE m (id TEXT PRIMARY KEY, text, deleted_at)")
    db.insert(
        "m",
        [(key, f"{word}{padding}", None) for key, word in zip("abc", ("gonelater", "cutlater", "stays"), strict=True)],
    )
    db.call("tidy_setup", "m", fts=fts)
    db.apply("tidy_retire", "m", ["a", "b", "c"])
    db.script("DELETE FROM m WHERE id = 'a'; UPDATE m SET text = '' WHERE id = 'b'").call("tidy_compact", apply=True)
    assert b"later" not in b"".join(db.column("SELECT data FROM tidy_journal"))
    assert not any(word in Path(db.path).read_bytes() for word in (b"gonelater", b"cutlater"))
    db.call("tidy_undo")
    assert db.column("SELECT id FROM m WHERE deleted_at IS NULL") == ["c"]


def test_a_retired_row_that_a_later_batch_purged_still_returns_live(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, deleted_at); INSERT INTO m VALUES (1, 'tea', NULL)")
    db.apply("tidy_retire", "m", 1)
    db.apply("tidy_purge", "m", 1)
    db.call("tidy_compact", apply=True)
    db.script("INSERT INTO m VALUES (NULL, 'jam', NULL)").call("tidy_undo")
    db.call("tidy_compact", apply=True)
    db.call("tidy_undo")
    assert db.rows("SELECT text, deleted_at FROM m") == [("jam", None), ("tea", None)]


def test_backups_stay_ours_when_the_database_is_renamed_but_not_when_it_is_copied(db, tmp_path):
    backup = db.texts("a", "b").apply("tidy_purge", "m", 1)["backup"]
    copy = Db(db.host, shutil.copy(db.path, tmp_path / "copy.db"))
    assert copy.call("tidy_compact", keep_backups=0, apply=True)["backups_deleted"] == []
    os.unlink(db.path)
    assert [file["path"] for file in copy.call("tidy_compact", keep_backups=0, apply=True)["backups_deleted"]] == [
        backup
    ]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_step_offered_for_backups_frees_one(db, count):
    db.texts(*"abcd")
    for key in range(count):
        db.apply("tidy_purge", "m", key + 1)
    (row,) = (row for row in db.call("tidy_scan_json") if "(backups)" in row.values())
    (step,) = (value for value in row.values() if "tidy_compact(" in str(value))
    assert len(json.loads(db.one(step))["backups_deleted"]) == 1


def test_the_newer_tables_of_sqlite_vec_are_not_the_applications(db):
    db.with_vectors().script("CREATE VIRTUAL TABLE v USING vec0(e float[2])")
    for name in ("rescore_chunks00", "rescore_vectors00", "diskann_nodes00", "vectors00", "notes"):
        db.script(f"CREATE TABLE v_{name} (id INTEGER PRIMARY KEY, text); INSERT INTO v_{name} VALUES (1, 'a')")
        if name != "notes":
            db.refuses("internal table", "tidy_purge", f"v_{name}", 1)
    assert db.call("tidy_purge", "v_notes", 1)["rows"] == 1
