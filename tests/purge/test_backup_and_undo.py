from pathlib import Path

import pytest

from support.hosts import Db


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_backup_holds_the_last_commit_with_its_permissions(flood, journal):
    flood.rows(f"PRAGMA journal_mode = {journal}")
    Path(flood.path).chmod(0o640)
    before = flood.script("UPDATE decisions SET title = 'latest'").snapshot()
    first, second = (Path(flood.apply("tidy_purge", "events", key)["backup"]) for key in (77, 76))
    assert first != second
    assert first.name.startswith("test.db.bak-")
    assert first.stat().st_mode & 0o777 == 0o640
    assert Db(flood.host, first, load=False).snapshot() == before


def test_a_failed_backup_refuses_the_batch(flood, tmp_path):
    (tmp_path / "taken").write_text("mine")
    for path in (tmp_path / "taken", tmp_path / "no" / "folder", flood.path):
        flood.refuses('"backup":false', "tidy_purge", "events", 77, apply=True, backup=str(path))
    assert (tmp_path / "taken").read_text() == "mine"


def test_no_backup_in_memory_or_with_nothing_to_do(flood):
    assert "backup" not in flood.apply("tidy_purge", "events", 9999)
    assert "backup" not in Db(flood.host).texts("a").apply("tidy_purge", "m", 1)


def test_undo_never_overwrites_through_a_replace_constraint(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text UNIQUE ON CONFLICT REPLACE)").texts("a", "b")
    db.apply("tidy_purge", "m", 1)
    db.texts("a").refuses("UNIQUE", "tidy_undo")


def test_undo_leaves_no_dangling_reference(flood):
    flood.apply("tidy_purge", "decisions", 1)
    flood.apply("tidy_purge", "events", 90)
    flood.refuses("would point at a row of events that is gone", "tidy_undo", 1)


def test_undo_keeps_the_hosts_later_work(flood):
    flood.apply("tidy_dedupe", "events", purge=True)
    flood.script("ALTER TABLE decisions ADD COLUMN note; UPDATE decisions SET note = 'later'")
    flood.script("ALTER TABLE events ADD COLUMN mood DEFAULT 'calm'; VACUUM")
    flood.call("tidy_undo")
    assert flood.rows("SELECT note, event_id FROM decisions") == [("later", 90)]
    assert flood.one("SELECT mood FROM events WHERE id = 90") == "calm"


def test_undo_puts_back_types(db):
    db.script("CREATE TABLE t (v)").insert(
        "t", [(value,) for value in (1, 1.0, "1", b"1", b"", "", None, 2**63 - 1, 1e999, "a\0b")]
    )
    before = db.snapshot()
    db.apply("tidy_purge", "t", {"where": "1"})
    db.call("tidy_undo")
    assert db.snapshot() == before


def test_forget_erases_for_good(db):
    db.texts("the secret word", "b", "c").script("PRAGMA secure_delete = ON")
    db.apply("tidy_retire", "m", 2)
    db.apply("tidy_purge", "m", 1, backup=False)
    assert b"secret" in Path(db.path).read_bytes()
    assert db.apply("tidy_forget", {"older_than": "1 day"})["rows"] == 0
    assert db.apply("tidy_forget", "1-2")["ids"] == [1, 2]
    assert b"secret" not in Path(db.path).read_bytes()
    db.refuses("forgotten", "tidy_undo", 2)
    assert db.call("tidy_restore", "m", 2)["rows"] == 1


def test_a_read_only_connection_never_starts_a_backup(flood, tmp_path):
    reader = flood.another(readonly=True)
    reader.refuses("open it for writing", "tidy_purge", "events", 77, apply=True, backup=str(tmp_path / "no/copy"))


def test_undo_leaves_no_dangling_key_in_json(db):
    db.texts("a", "b", "c").script("CREATE TABLE lists (ids); INSERT INTO lists VALUES ('[1]')")
    db.call("tidy_setup", "m", references=[{"table": "lists", "column": "ids", "json": "$"}])
    db.apply("tidy_purge", "lists", 1)
    db.apply("tidy_purge", "m", 1)
    db.refuses("would point at a row of m that is gone", "tidy_undo", 1)


def test_undo_never_lets_a_trigger_evict_another_row(db):
    db.texts("a", "b", "c").script(
        "CREATE TRIGGER cap AFTER INSERT ON m WHEN (SELECT count(*) FROM m) > 3 "
        "BEGIN DELETE FROM m WHERE id = (SELECT min(id) FROM m); END"
    )
    db.apply("tidy_purge", "m", 2)
    db.texts("d").refuses("a trigger would delete m 1", "tidy_undo")


def test_undo_brings_back_a_row_that_a_trigger_replaced(db):
    db.texts("a", "b").script("""
        CREATE TABLE last (name PRIMARY KEY, value); INSERT INTO last VALUES ('deleted', 'none');
        CREATE TRIGGER note AFTER DELETE ON m BEGIN REPLACE INTO last VALUES ('deleted', old.text); END""")
    before = db.snapshot()
    db.apply("tidy_purge", "m", 1)
    db.call("tidy_undo")
    assert db.snapshot() == before


def test_a_time_that_a_trigger_keeps_may_move_on(db):
    db.script("""
        CREATE TABLE m (id INTEGER PRIMARY KEY, text, is_deleted DEFAULT 0, hits DEFAULT 0, updated_at DEFAULT 0);
        CREATE TRIGGER touch AFTER UPDATE OF is_deleted, hits ON m
        BEGIN UPDATE m SET updated_at = updated_at + 1 WHERE id = new.id; END;
        INSERT INTO m (text) VALUES ('a')""")
    db.apply("tidy_retire", "m", 1)
    assert "left to the triggers" in db.script("UPDATE m SET hits = 5").call("tidy_undo")["warnings"][0]
    assert db.rows("SELECT is_deleted, hits, updated_at FROM m") == [(0, 5, 3)]


def test_a_conflict_names_the_value_to_put_back(flood):
    flood.apply("tidy_dedupe", "events", purge=True)
    flood.script("UPDATE decisions SET event_id = 72").refuses("event_id .* set it back to 78", "tidy_undo")
