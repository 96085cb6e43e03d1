import json

import pytest
import sqlite_vec

from support.hosts import Db

ADD = "INSERT INTO f (rowid, text) VALUES (new.id, new.text);"
REMOVE = "INSERT INTO f (f, rowid, text) VALUES ('delete', old.id, old.text);"
EXTERNAL = "CREATE VIRTUAL TABLE f USING fts5(text, content=m, content_rowid=id{});"


def triggers(add=ADD, remove=REMOVE):
    return f"""
        CREATE TRIGGER added AFTER INSERT ON m BEGIN {add} END;
        CREATE TRIGGER removed AFTER DELETE ON m BEGIN {remove} END;
        CREATE TRIGGER changed AFTER UPDATE ON m BEGIN {remove} {add} END;"""


def indexed(db, schema):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text);" + schema)
    return db.texts("red fox", "red hen", "red cow", "blue jay")


@pytest.mark.parametrize(
    "schema",
    [
        EXTERNAL.format("") + triggers(),
        EXTERNAL.format(", tokenize=trigram") + triggers(),
        EXTERNAL.format("") + triggers() + "DROP TRIGGER removed",
        EXTERNAL.format("") + triggers(remove="DELETE FROM f WHERE rowid = old.id;"),
        "CREATE VIRTUAL TABLE f USING fts5(text, content='');" + triggers(),
        "CREATE VIRTUAL TABLE f USING fts5(text);" + triggers(remove="DELETE FROM f WHERE rowid = old.id;"),
        "CREATE VIRTUAL TABLE f USING fts5(text, tokenize=trigram);" + triggers(remove="SELECT 1;"),
        "CREATE VIRTUAL TABLE f USING fts4(text);" + triggers(remove="DELETE FROM f WHERE rowid = old.id;"),
    ],
)
def test_an_index_stays_true(db, schema):
    indexed(db, schema).apply("tidy_purge", "m", 2)
    assert db.search("f", "red") == [1, 3]
    db.call("tidy_undo")
    assert db.search("f", "red") == [1, 2, 3]
    if "fts4" not in schema:
        db.check_index("f")


def test_what_the_host_left_out_or_cut_short_stays_so(db):
    indexed(db, EXTERNAL.format(""))
    db.script("INSERT INTO f (rowid, text) VALUES (1, 'red'), (3, 'red cow'), (4, 'blue jay')")
    assert db.findings() == []
    db.apply("tidy_purge", "m", "1-3")
    assert db.search("f", "red") == []
    db.call("tidy_undo")
    assert (db.search("f", "red"), db.search("f", "fox")) == ([1, 3], [])


def test_an_index_that_cannot_be_kept_is_refused_by_name(db):
    indexed(db, "CREATE VIRTUAL TABLE f USING fts4(text, content=m)")
    db.refuses("search index f can only be kept", "tidy_purge", "m", 2)
    assert db.apply("tidy_purge", "m", 2, references=[{"table": "f", "action": "ignore"}])["rows"] == 1


def test_an_index_that_the_application_keeps(db):
    db.texts("one", "two", "three").script(
        "CREATE VIRTUAL TABLE s USING fts5(title, entity_id UNINDEXED, to_id UNINDEXED)"
    )
    before = db.insert("s", [("one", 1, None), ("two", 2, None), ("link", 1, 2), ("link", 1, 3)]).snapshot("s")
    references = [{"table": "s", "column": column, "action": "delete"} for column in ("entity_id", "to_id")]
    db.apply("tidy_purge", "m", 2, references=references)
    assert db.rows("SELECT * FROM s") == [("one", 1, None), ("link", 1, 3)]
    db.call("tidy_undo")
    assert db.snapshot("s") == before


@pytest.fixture
def vectors(db):
    db.load(sqlite_vec.loadable_path())
    db.texts("a", "a", "b").script("CREATE VIRTUAL TABLE vec_m USING vec0(embedding float[2])")
    for rowid in (1, 2, 3):
        db.rows("INSERT INTO vec_m (rowid, embedding) VALUES (?, ?)", rowid, [rowid, 0.5])
    return db


def nearest(db):
    return db.column("SELECT rowid FROM vec_m WHERE embedding MATCH '[2.1, 0]' AND k = 3")


def test_vectors(vectors):
    vectors.call("tidy_setup", "m", references=[{"table": "vec_m", "column": "rowid", "action": "delete"}])
    vectors.apply("tidy_dedupe", "m", purge=True)
    assert nearest(vectors) == [3, 1]
    vectors.call("tidy_undo")
    assert nearest(vectors) == [2, 3, 1]
    without = vectors.another()
    assert ("missing_module", "vec_m", None) in without.findings()
    without.refuses("cannot open vec_m", "tidy_purge", "m", 2, apply=True)


def test_vectors_that_a_trigger_deletes(vectors):
    vectors.script("CREATE TRIGGER gone AFTER DELETE ON m BEGIN DELETE FROM vec_m WHERE rowid = old.id; END")
    vectors.apply("tidy_purge", "m", 2)
    vectors.call("tidy_undo")
    assert nearest(vectors) == [2, 3, 1]


def mend(db):
    """Confirms each reference that the doctor only suspects, and then runs its fixes."""
    for table in db.column("SELECT table_name FROM tidy_scan WHERE kind <> 'overhead'"):
        for option in db.column("SELECT option FROM tidy_references(?) WHERE basis = 'likely'", table):
            db.call("tidy_setup", table, references=json.loads(option))
    for fix in db.column("SELECT fix FROM tidy_doctor"):
        db.script(fix)
    assert db.rows("SELECT check_name, message FROM tidy_doctor") == []


def test_orphaned_vectors(vectors):
    vectors.script("DELETE FROM m WHERE id = 2")
    assert ("orphaned_vectors", "vec_m", 1) in vectors.findings()
    mend(vectors)
    assert nearest(vectors) == [3, 1]


def test_a_stale_index_that_looks_healthy(db):
    indexed(db, EXTERNAL.format("") + triggers()).script("DROP TRIGGER removed; DELETE FROM m WHERE id < 3")
    assert db.findings() == [("stale_index", "f", 2), ("missing_trigger", "m", None)]
    db.apply("tidy_repair")
    assert (db.findings(), db.search("f", "red")) == ([], [3])
    db.script("DELETE FROM m WHERE id = 3").check_index("f")


def test_each_finding_comes_with_sql_that_mends_it(flood):
    flood.call("tidy_setup", "events")
    flood.script("""
        DROP TRIGGER tidy_events_deleted; UPDATE decisions SET event_id = 999;
        CREATE TABLE notes (event_id INTEGER); INSERT INTO notes VALUES (74);
        CREATE INDEX by_event ON notes (event_id)""")
    checks = {"dangling_reference", "missing_trigger", "suspected_reference", "duplicates", "unindexed_reference"}
    assert set(flood.column("SELECT check_name FROM tidy_doctor")) == checks
    mend(flood)
    assert flood.one("SELECT event_id FROM decisions") is None


def test_the_doctor_mends_brainctls_triggers(host, brain, tmp_path):
    memory = brain.remember("The walrus prefers tabs")
    db = Db(host, tmp_path / "brain.db").script("UPDATE memories SET confidence = 0.5")
    assert db.search("memories_fts", "walrus") == []
    for fix in db.column("SELECT fix FROM tidy_doctor WHERE check_name IN ('stale_index', 'faulty_trigger')"):
        db.script(fix)
    db.script("UPDATE memories SET confidence = 0.6")
    assert db.search("memories_fts", "walrus") == [memory]
