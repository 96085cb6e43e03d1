"""What a removal holds back, refuses or tells of."""

import pytest


def warnings(report):
    return " ".join(report.get("warnings", []))


@pytest.mark.parametrize("change", ["DELETE FROM m WHERE id = 1", "UPDATE m SET text = 'other' WHERE id = 1"])
def test_the_last_copy_stays(db, change):
    db.texts("a", "a", "b").apply("tidy_dedupe", "m")
    assert "last copy" not in warnings(db.call("tidy_purge", "m", {"retired": True}))
    db.script(change)
    assert "it may be the last copy" in warnings(db.apply("tidy_purge", "m", {"retired": True}))
    assert 2 in db.ids("m")
    db.script(db.one("SELECT fix FROM tidy_doctor WHERE check_name = 'lost_survivor'"))
    assert db.call("tidy_purge", "m", {"retired": True})["rows"] == 0


def test_a_stranger_with_the_survivors_key_inherits_nothing(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, ts); CREATE TABLE r (m REFERENCES m)")
    db.insert("m", [(1, "a", 1), (2, "a", 2)]).insert("r", [(2,)]).apply("tidy_dedupe", "m")
    db.script("REPLACE INTO m VALUES (1, 'stranger', 3)").apply("tidy_purge", "m", 2)
    assert db.column("SELECT m FROM r") == [None]


def test_values_that_the_survivor_lacks_hold_a_row(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, url, seen_at)")
    db.insert("m", [(1, "a", "x", 1), (2, "a", "y", 2), (3, "a", None, 3)])
    assert "2 rows of m are held: differs in url;" in warnings(db.call("tidy_dedupe", "m", purge=True))


def test_a_merge_into_a_descendant_refuses(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, parent REFERENCES m)")
    db.insert("m", [(1, "a", None), (2, "b", 1), (3, "c", 2), (4, "d", None)])
    db.refuses("into a cycle", "tidy_merge", "m", [[1, 3]], apply=True)
    assert db.call("tidy_merge", "m", [[1, 4]])["rows"] == 1


def test_a_retired_canonical_refuses(db):
    db.texts("a", "b").apply("tidy_retire", "m", 2)
    db.refuses("the canonical 2 is retired", "tidy_merge", "m", [[1, 2]], apply=True)


def test_a_suspect_of_a_table_that_a_cascade_reaches_refuses(db):
    db.texts("a").script("""
        CREATE TABLE chunks (id INTEGER PRIMARY KEY, m REFERENCES m ON DELETE CASCADE);
        INSERT INTO chunks VALUES (7, 1);
        CREATE TABLE scores (chunk_id); INSERT INTO scores VALUES (7)""")
    db.refuses("scores.chunk_id", "tidy_purge", "m", 1, apply=True)


def test_duplicates_that_are_already_retired(db):
    db.texts("a", "a").apply("tidy_dedupe", "m")
    assert "leaves 1 duplicate already retired" in warnings(db.call("tidy_dedupe", "m", purge=True))


def test_a_profile_that_the_schema_has_outgrown(db):
    db.texts("a", "a").script("CREATE TABLE r (source)")
    db.call("tidy_setup", "m", references=[{"table": "r", "column": "source"}])
    db.script("ALTER TABLE m ADD COLUMN user_id; ALTER TABLE r RENAME source TO origin")
    report = db.script("UPDATE m SET user_id = 'user ' || id").call("tidy_dedupe", "m")
    assert report["rows"] == 0 and "names a column that is gone" in warnings(report)
    assert db.findings() == [("outdated_profile", "m", None)]
    db.call("tidy_setup", "m", scope="user_id", references=[{"table": "r", "column": "origin"}])
    assert db.findings() == []
