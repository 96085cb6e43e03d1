"""tests/formats holds a dump of each stored format. Never edit one: every later release must open it."""

import os
import signal
import time
from itertools import count
from pathlib import Path

import pytest

from support.hosts import ERRORS, ROOT


@pytest.fixture
def stored(db):
    writer = db.another(load=False).script((ROOT / "tests/formats/1.sql").read_text())
    writer.raw.close()
    return db


def test_format_1_undoes_to_its_first_state(stored):
    operations = stored.column("SELECT operation FROM tidy_history")
    assert operations == ["retire", "dedupe", "retire", "restore", "purge", "merge"]
    assert stored.rows("SELECT id, tidy_state, tidy_reason FROM notes_audit") == [
        (1, None, None),
        (3, "noise", "a test"),
        (4, None, None),
    ]
    assert [stored.call("tidy_undo")["batch"] for _ in operations] == [6, 5, 4, 3, 2, 1]
    assert stored.rows("SELECT id, text, weight, data, is_deleted FROM notes_active") == [
        (1, "Likes tea", 0.5, b"\0\xff", 0),
        (2, "Likes tea", 2, None, 0),
        (3, "test", None, None, 0),
        (4, "Bob", None, None, 0),
        (5, "Robert", None, "é", 0),
    ]
    assert stored.rows("SELECT * FROM links") == [(2,), (5,), (99,)]
    assert stored.rows("SELECT * FROM tags UNION ALL SELECT * FROM total") == [(2,), (5,)]
    assert stored.rows("SELECT * FROM latest") == [("deleted", None)]
    assert (stored.search("notes_fts", "tea"), stored.search("notes_fts", "robert")) == ([1, 2], [])


def test_format_1_goes_on_with_triage(stored):
    lines = "2026-01-01T00:01:00Z a BLOCKED\n2026-01-01T00:02:00Z a fine\n2026-01-01T00:03:00Z a BLOCKED"
    report = stored.call("triage_feed", lines)
    assert (report["emitted"], report["alerts"]) == (2, 0)
    assert stored.rows("SELECT lines, alerts FROM triage_stats") == [(4, 1)]


def test_format_1_knows_where_it_was_in_a_log(stored, tmp_path):
    log = tmp_path / "events.log"
    log.write_text("2026-01-01T00:00:00Z a BLOCKED\n2026-01-01T00:01:00Z a fine\n")
    stored.rows("UPDATE triage_sources SET source = ?", str(log.resolve()))
    assert stored.call("triage_poll", str(log))["lines"] == 1


def test_a_newer_format_is_refused(stored):
    stored.script("UPDATE tidy_meta SET value = 4 WHERE name = 'format'")
    for call in [("tidy_undo",), ("tidy_setup", "notes"), ("tidy_dedupe", "notes"), ("triage_feed", "")]:
        stored.refuses("newer sqlite-tidy.*upgrade", *call)
    with pytest.raises(ERRORS, match="newer sqlite-tidy"):
        stored.groups("notes")


def test_a_damaged_journal_changes_nothing(stored):
    stored.script("UPDATE tidy_journal SET data = substr(data, 1, length(data) - 1)")
    stored.refuses("damaged", "tidy_undo")


def stored_format(db):
    return db.one("SELECT value FROM tidy_meta WHERE name = 'format'")


@pytest.mark.parametrize("readonly", [True, False])
def test_reading_and_previewing_never_migrate(stored, readonly):
    stored.another(load=False).script("INSERT INTO notes (id, text, data) VALUES (6, 'bob', 'é')")
    before, db = Path(stored.path).read_bytes(), stored.another(readonly=readonly)
    assert db.groups("notes", mode="normalized") == [(4, [6])]
    for finder in ("tidy_scan", "tidy_doctor", "tidy_history", "tidy_references('notes')", "dup_pairs('notes')"):
        assert "not examined" not in str(db.rows(f"SELECT * FROM {finder}"))
    assert db.call("tidy_profile", "notes")["text"] == ["text"]
    assert db.call("tidy_purge", "notes", {"retired": True})["ids"] == [3]
    assert db.call("tidy_dedupe", "notes", mode="normalized")["ids"] == [6]
    assert db.call("tidy_clean", mode="normalized")["ids"] == [6]
    assert db.call("tidy_merge", "notes", [[6, 4]])["rows"] == db.call("tidy_retire", "notes", 1)["rows"] == 1
    assert db.call("tidy_restore", "notes", 3, apply=False)["rows"] == db.call("tidy_forget", 1)["rows"] == 1
    assert db.call("tidy_repair")["rows"] > 0
    assert Path(stored.path).read_bytes() == before


@pytest.mark.parametrize("begin", ["SELECT 1", "BEGIN"])
def test_the_first_write_migrates_and_renews_the_set_up(stored, begin):
    plan, old = stored.call("tidy_retire", "notes", 4)["plan"], dict(stored.schema())
    assert stored.script(begin).call("tidy_retire", "notes", 4, plan=plan, apply=True)["batch"] == 7
    stored.rows("COMMIT" if begin == "BEGIN" else begin)
    migrated = dict(stored.schema())
    assert stored_format(stored) == 3
    assert all(migrated[name] != old[name] for name in ("notes_active", "notes_audit", "tidy_notes_guard"))
    stored.call("tidy_setup", "notes")
    assert dict(stored.schema()) == migrated
    application = stored.another(load=False).script("INSERT INTO notes VALUES (8, 'Likes tea', 0.5, x'00ff', 0)")
    assert application.rows("SELECT id, tidy_state FROM notes_audit") == [
        (1, None),
        (3, "noise"),
        (4, "retired"),
        (8, "duplicate"),
    ]
    assert [stored.call("tidy_undo")["batch"] for _ in range(7)] == [7, 6, 5, 4, 3, 2, 1]
    assert stored.ids("notes_active") == [1, 2, 3, 4, 5]


def test_a_refused_write_does_not_migrate(stored):
    stored.refuses("expect", "tidy_retire", "notes", 4, expect=2, apply=True)
    stored.refuses("no batch", "tidy_undo", 99)
    assert stored_format(stored) == 1


def test_a_kill_at_any_point_of_the_migration_leaves_the_database_whole(stored):
    def state():
        return stored_format(stored), stored.schema(), stored.snapshot(), stored.rows("SELECT * FROM tidy_ledger")

    before = state()
    for fatal in count(0, 9):
        if (child := os.fork()) == 0:
            try:
                db, writes = stored.another().script("PRAGMA synchronous = OFF; PRAGMA cache_size = 1"), count()

                def kill(db=db, writes=writes, fatal=fatal):
                    if db.raw.in_transaction and next(writes) == fatal:
                        os.kill(os.getpid(), signal.SIGKILL)
                    return False

                db.raw.set_progress_handler(kill, 50)
                db.call("tidy_undo")
            finally:
                os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(child, 0)[1]) or stored_format(stored) == 3:
            break
        assert state() == before
    assert fatal > 50
    assert (stored_format(stored), stored.one("PRAGMA integrity_check")) == (3, "ok")
    assert stored.ids("notes") == [1, 3, 4, 5]


def test_format_2_keeps_its_meaning_and_undoes_to_its_first_state(db):
    db.another(load=False).script((ROOT / "tests/formats/2.sql").read_text()).raw.close()
    assert db.rows("SELECT id, tidy_state FROM notes_audit WHERE tidy_state IS NOT NULL") == [(6, "noise")]
    assert db.rows("SELECT name, last_rows FROM tidy_policies") == [("copies", 1)]
    # Rows 3 and 4 are decided to be distinct, and 7 was restored.
    assert (db.groups("notes"), db.call("tidy_run")["rows"]) == ([(5, [7])], 0)
    assert db.column("SELECT id FROM dup_matches('notes', 'likes green tea')") == [1]
    assert db.column("SELECT id FROM dup_matches('notes', 'written later on')") == [8]
    assert [db.call("tidy_undo")["operation"] for _ in range(6)] == [
        "dedupe",
        "relabel",
        "decide",
        "restore",
        "retire",
        "retire",
    ]
    assert db.rows("SELECT id, project FROM notes_active WHERE id < 3") == [(1, "App"), (2, "app")]
    assert (db.one("SELECT count(*) FROM notes_active"), db.column("SELECT note FROM links")) == (8, [2])


def test_format_3_keeps_its_meaning_and_undoes_to_its_first_state(db):
    db.another(load=False).script((ROOT / "tests/formats/3.sql").read_text()).raw.close()
    db = db.another()
    assert db.rows("SELECT id, rule, keep_id FROM tidy_batch_rows(4)") == [(2, "copies", 1)]
    # Row 1 is from 2020, and as young as the copy that it took in.
    assert db.call("tidy_prune", "notes", {"older_than": int(time.time()) - 1_700_000_000})["rows"] == 0
    # Row 4 was restored, and what it added to its survivor is not added again.
    db.apply("tidy_dedupe", "notes", combine={"uses": "sum"})
    assert db.one("SELECT uses FROM notes WHERE id = 3") == 90
    db.script("INSERT INTO notes VALUES (8, 's4', 'Keeps bees on the shed roof', 1, '2026-12-04')")
    assert db.call("tidy_run")["rows"] == 1
    db.script("DELETE FROM notes WHERE id = 8; UPDATE cards SET text = 'A card about wasps'")
    assert (db.search("cards_fts", "bees"), len(db.search("cards_fts", "wasps"))) == ([], 1)
    assert [db.call("tidy_undo")["operation"] for _ in range(4)] == ["dedupe", "clean", "restore", "dedupe"]
    assert db.column("SELECT uses FROM notes ORDER BY id") == [1, 1, 70, 20, 1, 1, 1]
    assert db.column("SELECT note FROM links") == [2]
