import sqlite3
import time

import pytest

from support.hosts import ERRORS, ROOT, Db


def test_the_flood_is_cleaned_and_comes_back(flood):
    before = flood.snapshot()
    flood.call("tidy_setup", "events")
    report = flood.apply("tidy_dedupe", "events", reason="tool loop", actor="me")
    assert (report["rows"], report["ids"], report["time"]) == (30, list(range(79, 109)), "created_at")
    flood.call("event_retire", 77, "only a test")
    assert "30 retired copies depend" in flood.call("event_mark_noise", 78, "noise")["warnings"][0]
    assert flood.column("SELECT id FROM orient_events LIMIT 3") == [76, 75, 74]
    assert flood.snapshot() == before
    audit = "SELECT tidy_state, tidy_reason, tidy_by, tidy_batch FROM events_audit WHERE id IN (76, 77, 79)"
    assert flood.rows(audit) == [(None,) * 4, ("retired", "only a test", None, 2), ("duplicate", "tool loop", 78, 1)]
    assert [flood.call("tidy_undo")["batch"] for _ in range(4)] == [3, 2, 1, None]
    assert flood.ids("events_active") == flood.ids("events")
    assert flood.rows("SELECT operation, rows, actor, undone_at NOTNULL FROM tidy_history")[0] == (
        "dedupe",
        30,
        "me",
        1,
    )


def test_a_flood_that_resumes(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, ts)").insert("m", [(None, "same", 100)] * 3)
    assert db.apply("tidy_dedupe", "m")["ids"] == [2, 3]
    db.insert("m", [(4, "same", 100)])
    assert db.apply("tidy_dedupe", "m")["ids"] == [4]
    assert db.apply("tidy_dedupe", "m")["batch"] is None


@pytest.mark.parametrize(
    ("column", "is_marked"),
    [
        ("is_deleted INT DEFAULT 0", lambda value: value == 1),
        ("deleted_at REAL", lambda value: isinstance(value, float) and abs(value - time.time()) < 600),
        ("deleted_at INTEGER", lambda value: isinstance(value, int) and abs(value - time.time()) < 600),
        ("retired_at TEXT", lambda value: value[10] == " " and len(value) == 19),
    ],
)
def test_the_hosts_mark_is_written_and_put_back(db, column, is_marked):
    db.script(f"CREATE TABLE m (id INTEGER PRIMARY KEY, text, created_at DEFAULT CURRENT_TIMESTAMP, {column})")
    before = db.script("INSERT INTO m (text) VALUES ('a')").snapshot()
    assert "warnings" not in db.apply("tidy_retire", "m", 1)
    assert is_marked(db.rows("SELECT * FROM m")[0][-1])
    db.call("tidy_restore", "m", 1)
    assert db.snapshot() == before
    db.call("tidy_undo")
    assert is_marked(db.rows("SELECT * FROM m")[0][-1])
    db.call("tidy_undo")
    assert db.snapshot() == before


def test_a_mark_of_now_is_written_in_the_tables_own_time_format(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, created_at, gone)")
    before = db.insert("m", [(1, "a", "2026-01-02T03:04:05Z", None)]).snapshot()
    db.call("tidy_setup", "m", soft_delete={"column": "gone", "live": None, "retired": "now"})
    db.apply("tidy_retire", "m", 1)
    assert db.one("SELECT gone GLOB '????-??-??T??:??:??Z' AND abs(unixepoch(gone) - unixepoch()) < 600 FROM m")
    db.call("tidy_undo")
    assert db.snapshot() == before


@pytest.mark.parametrize("state", ["retired", "noise", "retracted"])
def test_the_audit_view_gives_the_state_that_was_asked_for(db, state):
    db.texts("a", "b").call("tidy_setup", "m")
    db.apply("tidy_retire", "m", 1, state=state)
    assert (db.ids("m_active"), db.one("SELECT tidy_state FROM m_audit WHERE id = 1")) == ([2], state)


def test_cerebros_status_comes_from_its_preset(db):
    db.script((ROOT / "examples/data/fragments.sql").read_text())
    db.apply("tidy_retire", "memory_fragments", 2)
    assert db.one("SELECT status FROM memory_fragments WHERE id = 2") == "merged"
    db.call("tidy_restore", "memory_fragments", 2)
    assert db.one("SELECT status FROM memory_fragments WHERE id = 2") == "active"


def test_the_hosts_own_marks_count(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, is_deleted)").insert("m", [(1, "a", 1), (2, "a", 0)])
    db.call("tidy_setup", "m")
    assert (db.ids("m_active"), db.groups()) == ([2], [])
    db.apply("tidy_retire", "m", 2)
    db.script("UPDATE m SET is_deleted = 0")
    assert db.ids("m_active") == [1, 2]


@pytest.mark.parametrize("triggers", [True, False])
def test_a_retirement_never_passes_to_a_row_that_takes_the_key(db, triggers):
    db.texts("a", "b").call("tidy_setup", "m", triggers=triggers)
    db.apply("tidy_retire", "m", 2)
    plain = db.another(load=False).script("DELETE FROM m WHERE id = 2; INSERT INTO m (text) VALUES ('c')")
    assert plain.ids("m_active") == [1, 2]
    assert db.call("tidy_purge", "m", {"retired": True})["rows"] == 0


def test_suppressed_events_stay_active(flood):
    flood.call("tidy_setup", "events")
    flood.call("event_suppress_from_orient", "78-108", "loud")
    assert flood.one("SELECT id FROM orient_events") == 77
    assert flood.ids("events_active") == flood.ids("events")
    assert flood.call("tidy_purge", "events", {"retired": True})["rows"] == 0
    assert flood.call("event_restore", 108)["ids"] == [108]
    assert flood.one("SELECT id FROM orient_events") == 108


def test_supersede(flood):
    flood.call("tidy_setup", "events")
    flood.call("event_supersede", 74, 75, "newer")
    flood.call("event_supersede", 76, "decisions:1", "decided")
    assert flood.column("SELECT tidy_by FROM events_audit WHERE tidy_state = 'superseded'") == [75, "decisions:1"]
    flood.refuses("cycle", "event_supersede", 75, 74)
    flood.refuses("cycle", "event_supersede", 75, 75)
    flood.refuses("no such row", "event_supersede", 75, "decisions:9")


def test_bulk_retire_previews_unless_told(flood):
    for dry_run in [(), (None,), (1,)]:
        assert not flood.call("event_bulk_retire", "95, 96, 99-101", "why", *dry_run)["applied"]
    report = flood.call("event_bulk_retire", "95, 96, 99-101, 500", "why", 0)
    assert (report["ids"], report["skipped"]) == ([95, 96, 99, 100, 101], [{"id": 500, "why": "missing"}])
    assert "still see" in report["warnings"][0]


@pytest.mark.parametrize(
    ("selection", "ids"),
    [
        (None, []),
        ("", []),
        ([], []),
        (77.0, [77]),
        (" 77 ,74 - 75,77", [74, 75, 77]),
        ([77, "74"], [74, 77]),
        ({"where": "event_type = 'error' -- why"}, [76]),
        ({"where": "id < 75", "older_than": "1 day"}, [72, 73, 74]),
        ({"older_than": "100 years"}, []),
        ({"match": "postgres OR staging"}, [74, 75]),
    ],
)
def test_selections(flood, selection, ids):
    flood.call("tidy_setup", "events", fts="events_fts")
    assert flood.call("tidy_retire", "events", selection)["ids"] == ids


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({}, "says too little"),
        ({"where": None}, "says too little"),
        ({"were": "1"}, 'did you mean "where"'),
        ({"where": '"sumary" IS NOT NULL'}, 'did you mean "summary"'),
        ({"match": "x"}, "needs a full-text index"),
        ("101-99", "reversed"),
        ("1-9999999999999", "past the limit"),
        ("seven", "not a key"),
        ("[1,", "not valid JSON"),
    ],
)
def test_bad_selections(flood, selection, message):
    flood.refuses(message, "event_retire", selection)


def test_expect(flood):
    flood.refuses("would take 30", "tidy_dedupe", "events", apply=True, expect=29)
    assert flood.apply("tidy_dedupe", "events", expect=30)["batch"] == 1


def test_a_batch_joins_the_callers_transaction(flood):
    flood.rows("BEGIN")
    flood.rows("INSERT INTO decisions VALUES (41, 'mine', NULL)")
    flood.call("event_retire", 77)
    flood.refuses("no such row", "event_supersede", 75, 9)
    assert flood.rows("SELECT last_insert_rowid(), count(*) FROM tidy_history") == [(41, 1)]
    flood.rows("ROLLBACK")
    assert flood.rows("SELECT * FROM tidy_history") == []


@pytest.mark.parametrize("action", ["SAVEPOINT", "TRANSACTION", "DELETE"])
def test_a_statement_that_the_host_denies_leaves_the_callers_transaction(db, action):
    db.texts("a", "b").rows("BEGIN")
    db.texts("mine")
    denied = getattr(sqlite3, f"SQLITE_{action}")
    db.raw.set_authorizer(lambda asked, *_: sqlite3.SQLITE_DENY if asked == denied else sqlite3.SQLITE_OK)
    db.refuses("not authorized", "tidy_purge", "m", 1, apply=True, backup=False)
    db.raw.set_authorizer(None)
    db.rows("COMMIT")
    assert db.ids("m") == [1, 2, 3]


def test_writers_refuse_write_statements_and_stored_sql(flood):
    flood.script("CREATE TABLE log (report); CREATE VIEW sly AS SELECT event_retire(77)")
    with pytest.raises(ERRORS, match="call it from a plain SELECT"):
        flood.rows("INSERT INTO log SELECT event_retire(77)")
    with pytest.raises(ERRORS, match="unsafe use"):
        flood.rows("SELECT * FROM sly")
    assert flood.rows("SELECT * FROM tidy_history") == []


@pytest.mark.parametrize("lock", ["BEGIN IMMEDIATE", "BEGIN; SELECT * FROM events"])
def test_a_locked_database_is_busy(flood, lock):
    other = flood.another(load=False).script(lock)
    flood.refuses("busy_timeout", "event_retire", 77)
    other.rows("COMMIT")
    assert flood.call("event_retire", 77)["batch"] == 1


def test_undo_names_a_later_batch_or_change_in_its_way(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, deleted_at)").insert("m", [(1, "a", None), (2, "b", None)])
    db.apply("tidy_retire", "m", 1)
    db.apply("tidy_purge", "m", 1)
    db.refuses("batch 2 has since changed", "tidy_undo", 1)
    db.call("tidy_undo", 2)
    db.script("UPDATE m SET deleted_at = 'mine' WHERE id = 1")
    db.refuses("deleted_at of m 1 has since been changed", "tidy_undo", 1)
    db.refuses("no batch 9", "tidy_undo", 9)


def test_brainctl_still_works_after_set_up(host, brain, tmp_path):
    for _ in range(31):
        brain.log("Disk almost full", event_type="warning")
    db = Db(host, tmp_path / "brain.db")
    assert db.call("tidy_preset", "brainctl")["tables"] == ["events", "memories", "entities"]
    assert db.apply("tidy_dedupe", "events")["rows"] == 30
    brain.log("Still here", project="after")
    assert "Still here" in [event["summary"] for event in brain.orient(project="after")["recent_events"]]
    assert db.one("SELECT count(*) FROM orient_events WHERE event_type = 'warning'") == 1


def test_a_memory_is_searchable_again_despite_brainctls_triggers(host, brain, tmp_path):
    memory = brain.remember("The walrus prefers tabs")
    db = Db(host, tmp_path / "brain.db")
    schema = db.rows("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY tbl_name, rowid")
    db.apply("tidy_retire", "memories", memory)
    assert brain.search("walrus") == []
    db.call("tidy_restore", "memories", memory)
    assert db.search("memories_fts", "walrus") == [memory]
    assert db.rows("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' ORDER BY tbl_name, rowid") == schema
    db.check_index("memories_fts")
    assert [found["id"] for found in brain.search("walrus")] == [memory]


def test_restore_leaves_a_status_that_is_no_retirement(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, status)").insert(
        "m", [(1, "a", "draft"), (2, "b", "merged")]
    )
    db.call("tidy_setup", "m", soft_delete={"column": "status", "live": "active", "retired": "merged"})
    assert db.call("tidy_restore", "m", "1-2")["skipped"] == [{"id": 1, "why": "not retired"}]
    assert db.column("SELECT status FROM m") == ["draft", "active"]


def test_a_retirement_outlasts_a_merge_of_what_the_row_points_at(db):
    db.texts("a", "b").script("CREATE TABLE r (id INTEGER PRIMARY KEY, m REFERENCES m, weight)").insert(
        "r", [(1, 1, 5)]
    )
    db.apply("tidy_retire", "r", 1)
    db.apply("tidy_merge", "m", [[1, 2]])
    assert db.call("tidy_restore", "r", 1)["ids"] == [1]
