"""A set-up outlives changes to its table, and can be written out as a script."""

import re
import uuid
from pathlib import Path

import pytest

from support.hosts import ROOT, Db, warned

COLUMNS = "user_id TEXT, content TEXT, created_at TEXT, deleted_at TEXT"


def objects(db):
    return db.rows("SELECT name, sql FROM sqlite_master WHERE type <> 'table' AND sql LIKE '%sqlite-tidy%' ORDER BY 1")


@pytest.fixture(params=["INTEGER", "TEXT"])
def notes(db, request):
    """Three rows, of which the second is retracted."""
    db.script(f"CREATE TABLE notes (id {request.param} PRIMARY KEY, {COLUMNS})")
    db.keys = [n if request.param == "INTEGER" else str(uuid.uuid4()) for n in range(1, 9)]
    texts = ["red fox", "red herring", "blue hen"]
    db.insert("notes", [(key, "ada", text, "2026-01-01", None) for key, text in zip(db.keys, texts, strict=False)])
    db.call("tidy_setup", "notes", guard=True, fts=True, soft_delete=False, protect="content = 'keep'")
    db.apply("tidy_retire", "notes", [db.keys[1]], state="retracted")
    return db


def assert_it_all_works(db, text="content"):
    application = db.another(load=False)
    for key in db.keys[3:5]:
        application.rows(f"INSERT INTO notes (id, {text}) VALUES (?, 'red cow')", key)
    assert application.column(f"SELECT {text} FROM notes_active ORDER BY 1") == ["blue hen", "red cow", "red fox"]
    assert application.one("SELECT count(*) FROM notes_fts('red')") == 4
    assert db.findings() == []


@pytest.mark.parametrize("is_suspended", [True, False])
@pytest.mark.parametrize(
    ("change", "text"),
    [
        ("ADD weight REAL DEFAULT 0.5", "content"),
        ("RENAME content TO said", "said"),
        ("RENAME user_id TO person; ALTER TABLE notes RENAME created_at TO made", "content"),
    ],
)
def test_a_set_up_follows_a_changed_table(notes, is_suspended, change, text):
    if is_suspended:
        notes.call("tidy_suspend")
    notes.script(f"ALTER TABLE notes {change}")
    notes.call("tidy_resume") if is_suspended else notes.call("tidy_setup", "notes")
    assert_it_all_works(notes, text)
    assert text in notes.call("tidy_profile", "notes")["protect"]


def test_a_dropped_column_leaves_the_profile(notes):
    notes.call("tidy_suspend")
    assert warned(notes.script("ALTER TABLE notes DROP user_id").call("tidy_resume")) == ""
    assert_it_all_works(notes)


def test_a_last_column_is_not_taken_for_the_mark_that_was_dropped(db):
    db.script(f"CREATE TABLE notes (id INTEGER PRIMARY KEY, {COLUMNS})").insert("notes", [(1, "a", "b", None, None)])
    db.call("tidy_setup", "notes", soft_delete="deleted_at")
    db.call("tidy_suspend")
    db.script("ALTER TABLE notes DROP deleted_at; ALTER TABLE notes ADD seen_at TEXT DEFAULT '2026-01-01'")
    assert 'give "soft_delete"' in warned(db.call("tidy_resume"))
    db.call("tidy_setup", "notes", soft_delete=False)
    assert db.ids("notes_active") == [1]


def test_a_rebuild_between_suspend_and_resume(notes):
    notes.call("triage_feed", "")
    before, definition = objects(notes), notes.one("SELECT sql FROM sqlite_master WHERE name = 'notes'")
    own = notes.another(readonly=True).call("tidy_suspend", apply=False)["own_tables"]
    for _ in range(2):
        assert (notes.call("tidy_suspend")["own_tables"], objects(notes)) == (own, [])
    tables = notes.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    assert set(tables) - set(own) == {"notes"}
    notes.another(load=False).script(f"""
        {definition.replace("notes", "rebuilt")}; INSERT INTO rebuilt SELECT * FROM notes ORDER BY content;
        DROP TABLE notes; ALTER TABLE rebuilt RENAME TO notes; UPDATE notes SET content = 'x' WHERE content = 'blue hen'
    """)
    notes.call("tidy_resume")
    assert (objects(notes), notes.one("SELECT count(*) FROM notes_fts('x')")) == (before, 1)
    changes = notes.one("SELECT total_changes()"), notes.one("PRAGMA schema_version")
    notes.call("tidy_resume")
    assert (notes.one("SELECT total_changes()"), notes.one("PRAGMA schema_version")) == changes
    assert_it_all_works(notes.script("UPDATE notes SET content = 'blue hen' WHERE content = 'x'"))
    assert notes.call("tidy_undo")["rows"] == 1


def test_they_leave_an_untouched_database_and_a_torn_down_table_alone(db):
    before = db.texts("a").schema()
    assert db.call("tidy_suspend")["views"] == db.call("tidy_resume")["views"] == []
    assert db.schema() == before
    db.call("tidy_setup", "m", fts=True)
    db.call("tidy_suspend")
    db.call("tidy_teardown", "m")
    assert db.call("tidy_resume")["triggers"] == []


def test_the_triggers_that_a_repair_added_come_back(db):
    db.texts("a").script("""
        CREATE VIRTUAL TABLE f USING fts5(text); INSERT INTO f (rowid, text) SELECT * FROM m;
        CREATE TRIGGER added AFTER INSERT ON m BEGIN INSERT INTO f (rowid, text) VALUES (new.id, new.text); END""")
    db.call("tidy_repair", apply=True)
    assert db.call("tidy_suspend")["triggers"] == db.call("tidy_resume")["triggers"] != []
    assert db.script("DELETE FROM m").search("f", "a") == []


@pytest.mark.parametrize("change", ["user_id = 'bob'", "created_at = '2027-01-01', user_id = NULL"])
def test_a_retirement_lasts_through_a_change_of_owner_but_a_duplicates_does_not(notes, change):
    application = notes.another(load=False)
    application.rows("INSERT INTO notes VALUES (?, 'ada', 'blue hen', '2026-01-02', NULL)", notes.keys[3])
    assert application.one("SELECT count(*) FROM notes_active") == 2
    application.rows(f"UPDATE notes SET {change} WHERE id IN (?, ?)", notes.keys[1], notes.keys[3])
    assert application.column("SELECT content FROM notes_active ORDER BY 1") == ["blue hen", "blue hen", "red fox"]


def test_drizzle_can_read_every_view(flood):
    flood.call("tidy_setup", "events")
    flood.call("triage_feed", "")
    views = flood.column("SELECT sql FROM sqlite_master WHERE type = 'view'")
    assert len(views) == 5 and all(re.search(r"\bAS\b\s+(SELECT.+)$", sql) for sql in views)


def test_any_table_can_be_the_events_table(flood):
    flood.call("tidy_setup", "events")
    flood.texts("a", "b", "c").call("tidy_setup", "m", events=True)
    flood.call("event_suppress_from_orient", 2)
    flood.call("tidy_setup", "events")
    flood.call("tidy_suspend")
    flood.call("tidy_resume")
    assert flood.column("SELECT text FROM orient_events") == ["c", "a"]
    flood.call("tidy_setup", "m", events=False)
    flood.call("tidy_resume")
    assert flood.one("SELECT id FROM orient_events") == 108


@pytest.mark.parametrize("key", ["INTEGER", "TEXT"])
def test_a_script_does_what_the_call_would(db, host, key):
    table = f"CREATE TABLE notes (id {key} PRIMARY KEY, {COLUMNS})"
    before = Path(db.script(table).path).read_bytes()
    options = {"guard": True, "fts": True, "events": True}
    report = db.call("tidy_setup", "notes", script=True, **options)
    assert (report["applied"], Path(db.path).read_bytes()) == (False, before)

    other = Db(host, load=False).script(table.replace(", ", ",\n")).insert("notes", [(1, "a", "red fox", None, None)])
    for _ in range(2):
        other.script(report["script"])
    other.insert("notes", [(2, "a", "red fox", None, None)])
    assert (other.one("SELECT count(*) FROM orient_events"), len(other.search("notes_fts", "fox"))) == (1, 2)
    db.call("tidy_setup", "notes", **options)
    assert other.schema()[1:] == db.schema()[1:]
    other.load(str(ROOT / "dist/tidy0"))
    assert other.findings() == []


def test_a_script_stops_on_another_format(db, host):
    script = db.texts("a").call("tidy_setup", "m", script=True)["script"]
    old = Db(host, load=False).script((ROOT / "tests/formats/2.sql").read_text())
    tables = old.schema()
    with pytest.raises(Exception, match="NOT NULL constraint failed: tidy_meta"):
        old.script(script)
    assert old.schema() == tables
