import pytest

from support.hosts import Db


@pytest.fixture
def linked(keyed):
    return keyed.texts("same", "same", "other", "last")


def round_trip(db, function, *values, check, **options):
    """Applies a batch, compares the rows of each query in `check`, and undoes it."""
    before = db.snapshot()
    report = db.apply(function, *values, backup=False, **options)
    assert {sql: db.rows(sql) for sql in check} == check
    assert db.rows("PRAGMA foreign_key_check") == []
    db.call("tidy_undo")
    assert db.snapshot() == before
    return report


def test_unmodified_brainctl(host, brain, tmp_path):
    real = [brain.log(text) for text in ("Chose Postgres", "Migrated staging")]
    copies = [brain.log("Disk almost full", event_type="warning") for _ in range(31)]
    decision, memory = brain.decide("Buy a disk", "it is full"), brain.remember("The walrus filled the disk")
    db = Db(host, tmp_path / "brain.db")
    db.rows("UPDATE decisions SET source_event_id = ? WHERE id = ?", copies[5], decision)
    # An update by the host would drop the memory from its index.
    db.rows(
        "INSERT INTO memories (agent_id, category, content, source_event_id, created_at) "
        "VALUES ('ada', 'lesson', 'The narwhal saw it', ?, '2026-01-01T00:00:00')",
        copies[6],
    )
    db.rows(
        "INSERT INTO knowledge_edges (source_table, source_id, target_table, target_id, relation_type) "
        "VALUES ('memories', ?, 'events', ?, 'about')",
        memory,
        copies[7],
    )
    tables = ("events", "decisions", "memories", "knowledge_edges")
    before = db.snapshot(*tables)
    db.call("tidy_preset", "brainctl")
    assert db.apply("tidy_dedupe", "events", purge=True)["rows"] == 30
    assert (
        db.column(
            "SELECT source_event_id FROM decisions UNION ALL SELECT max(source_event_id) FROM memories "
            "UNION ALL SELECT target_id FROM knowledge_edges WHERE relation_type = 'about'"
        )
        == [copies[0]] * 3
    )
    assert len(db.search("memories_fts", "narwhal")) == 1
    db.call("tidy_undo")
    assert db.snapshot(*tables) == before
    db.apply("tidy_dedupe", "events", purge=True)
    assert set(real) <= {event["id"] for event in brain.orient()["recent_events"]}
    assert db.rows("PRAGMA foreign_key_check") == []
    db.check_index("events_fts")
    db.check_index("memories_fts")
    assert len(brain.search("narwhal")) == 1


@pytest.mark.parametrize("keys", [0, 1])
def test_brainctls_retired_memories_are_not_unindexed_twice(host, brain, tmp_path, keys):
    gone, kept = brain.remember("The walrus is wrong"), brain.remember("The walrus is right")
    brain.forget(gone)
    db = Db(host, tmp_path / "brain.db").script(f"PRAGMA foreign_keys = {keys}")
    before = db.snapshot("memories", "memory_events", "workspace_broadcasts")
    assert db.apply("tidy_purge", "memories", {"retired": True})["ids"] == [gone]
    db.check_index("memories_fts")
    assert db.rows("PRAGMA foreign_key_check") == []
    db.call("tidy_undo")
    assert db.snapshot(*before) == before
    assert db.search("memories_fts", "walrus") == [kept]


@pytest.mark.parametrize("is_bare_delete", [False, True])
def test_one_field_at_a_time(keyed, is_bare_delete):
    keyed.script(
        "CREATE TABLE events (id INTEGER PRIMARY KEY, summary, cause REFERENCES events, root REFERENCES events)"
    )
    keyed.insert("events", [(1, "root", None, None), (2, "cause", 1, 1), (3, "effect", 2, 1)])
    if is_bare_delete:
        keyed.call("tidy_setup", "events")
        keyed.another(load=False).script("DELETE FROM events WHERE id = 2")
    else:
        keyed.apply("tidy_purge", "events", 2)
    assert keyed.rows("SELECT cause, root FROM events WHERE id = 3") == [(None, 1)]


def test_cascades(linked):
    linked.script("CREATE TABLE child (id INTEGER PRIMARY KEY, owner REFERENCES m ON DELETE CASCADE)")
    linked.insert("child", [(1, 3), (2, 4)])
    report = round_trip(linked, "tidy_purge", "m", 3, check={"SELECT * FROM child": [(2, 4)]})
    assert report["references"] == [{"table": "child", "column": "owner", "action": "delete", "rows": 1}]
    unlinked = {"table": "child", "column": "owner", "action": "null"}
    round_trip(linked, "tidy_purge", "m", 3, references=[unlinked], check={"SELECT owner FROM child": [(None,), (4,)]})


def test_a_cascade_deeper_than_sqlite_would_go(keyed):
    keyed.script("CREATE TABLE chain (id INTEGER PRIMARY KEY, parent INTEGER REFERENCES chain ON DELETE CASCADE)")
    keyed.script("CREATE INDEX up ON chain (parent)").insert("chain", [(n + 1, n or None) for n in range(3000)])
    round_trip(keyed, "tidy_purge", "chain", 2, check={"SELECT id FROM chain": [(1,)]})


def test_only_duplicates_hand_on_their_references(linked):
    linked.script("CREATE TABLE note (about REFERENCES m)").insert("note", [(2,), (3,)])
    linked.apply("tidy_dedupe", "m")
    linked.apply("tidy_retire", "m", 3, state="superseded", by=4)
    retired = {"retired": True}
    round_trip(linked, "tidy_purge", "m", retired, check={"SELECT * FROM note": [(1,), (None,)]})
    round_trip(linked, "tidy_purge", "m", retired, repoint=False, check={"SELECT * FROM note": [(None,), (None,)]})
    linked.apply("tidy_retire", "m", 1, state="duplicate", by=4)
    round_trip(linked, "tidy_purge", "m", retired, check={"SELECT * FROM note": [(4,), (None,)]})


def test_undeclared_references_of_every_kind(linked):
    linked.script("CREATE TABLE link (plain, kind, target, list, doc)")
    linked.insert("link", [(2, "m", 2, "[2, 3, 1]", '{"a": 1.50, "to": "2"}'), (3, "x", 2, "[3]", '{"to": 3}')])
    references = [
        {"table": "link", "column": "plain"},
        {"table": "link", "column": "target", "where": "kind = 'm'"},
        {"table": "link", "column": "list", "json": "$"},
        {"table": "link", "column": "doc", "json": "$.to"},
    ]
    after = [(1, "m", 1, "[1]", '{"a": 1.50, "to": "1"}'), (None, "x", 2, "[]", '{"to": null}')]
    check = {"SELECT * FROM link": after}
    round_trip(linked, "tidy_merge", "m", {"2": 1}, also_purge=3, references=references, check=check)


def test_composite_keys_and_unique_columns_as_targets(keyed):
    keyed.script("""
        CREATE TABLE doc (a, b, hash TEXT UNIQUE, text, PRIMARY KEY (a, b)) WITHOUT ROWID;
        CREATE TABLE cite (a, b, hash TEXT REFERENCES doc (hash), FOREIGN KEY (a, b) REFERENCES doc);
        INSERT INTO doc VALUES (1, 'x', 'h1', 'same'), (2, 'y', 'h2', 'same');
        INSERT INTO cite VALUES (2, 'y', 'h2')""")
    check = {"SELECT * FROM cite": [(1, "x", "h1")]}
    report = round_trip(keyed, "tidy_dedupe", "doc", purge=True, scope=[], roles={"hash": "bookkeeping"}, check=check)
    assert report["ids"] == [[2, "y"]]


def test_a_reference_that_cannot_be_null_refuses(linked):
    linked.script("CREATE TABLE child (owner NOT NULL REFERENCES m); INSERT INTO child VALUES (3)")
    linked.refuses("child.owner cannot be NULL", "tidy_purge", "m", 3)
    linked.refuses('"orphan":"delete"', "tidy_purge", "m", 3, apply=True)


def test_protected_rows_survive_cascades(linked):
    linked.script("CREATE TABLE child (owner REFERENCES m ON DELETE CASCADE, pinned); INSERT INTO child VALUES (3, 1)")
    linked.refuses("protected row child 1", "tidy_purge", "m", 3, apply=True)
    assert linked.apply("tidy_purge", "child", 1)["skipped"] == [{"id": 1, "why": "protected"}]


def test_a_lookalike_column_refuses_until_it_is_followed(flood):
    flood.script("CREATE TABLE notes (source_event_id); INSERT INTO notes VALUES (77)")
    flood.refuses(r'"references":\[{"table":"notes","column":"source_event_id"}\]', "tidy_purge", "events", 77)
    round_trip(flood, "tidy_purge", "events", 77, follow="likely", check={"SELECT * FROM notes": [(None,)]})


def test_what_triggers_delete_and_update_comes_back(linked):
    linked.script("""
        CREATE TABLE tag (id INTEGER PRIMARY KEY, item); INSERT INTO tag VALUES (1, 3), (2, 4);
        CREATE TABLE vote (tag REFERENCES tag ON DELETE CASCADE); INSERT INTO vote VALUES (1);
        CREATE TABLE total (n); INSERT INTO total VALUES (4);
        CREATE TABLE log (what);
        CREATE TRIGGER gone AFTER DELETE ON m BEGIN
          DELETE FROM tag WHERE item = old.id; UPDATE total SET n = n - 1; INSERT INTO log VALUES (old.id); END;
        CREATE TRIGGER came AFTER INSERT ON m BEGIN UPDATE total SET n = n + 1; END""")
    before = linked.snapshot("m", "tag", "vote", "total")
    effects = linked.apply("tidy_purge", "m", 3)["side_effects"]
    assert {(effect["table"], effect["action"]) for effect in effects} >= {("tag", "delete"), ("total", "update")}
    assert linked.rows("SELECT * FROM vote") == []
    linked.call("tidy_undo")
    assert linked.snapshot(*before) == before
    assert linked.rows("SELECT * FROM log") == [(3,)]


@pytest.mark.parametrize(
    ("raised", "message"),
    [
        ("ABORT, 'keep it'", "keep it"),
        ("FAIL, 'keep it'", "keep it"),
        ("ROLLBACK, 'no'", "no"),
        ("IGNORE", "prevented"),
    ],
)
def test_a_trigger_that_objects_changes_nothing(linked, tmp_path, raised, message):
    linked.script(f"CREATE TRIGGER stop BEFORE DELETE ON m WHEN old.id = 3 BEGIN SELECT RAISE({raised}); END")
    linked.refuses(message, "tidy_purge", "m", "1-4", apply=True)
    assert list(tmp_path.glob("*.bak-*")) == []


def test_two_hundred_thousand_keys(db):
    db.texts(*map(str, range(200_001)))
    report = db.call("tidy_purge", "m", list(range(1, 200_001)), apply=True, backup=False)
    assert (report["rows"], len(report["ids"]), db.ids("m")) == (200_000, 1000, [200_001])
    db.call("tidy_undo")
    assert db.one("SELECT count(*) FROM m WHERE text = CAST(id - 1 AS TEXT)") == 200_001


def test_a_reference_can_refuse_always_or_only_without_a_survivor(linked):
    linked.script("CREATE TABLE note (about); INSERT INTO note VALUES (2)")
    always, orphaned = ([{"table": "note", "column": "about", key: "refuse"}] for key in ("action", "orphan"))
    linked.refuses("note.about", "tidy_dedupe", "m", purge=True, apply=True, references=always)
    linked.refuses("note.about", "tidy_purge", "m", 2, apply=True, references=orphaned)
    round_trip(linked, "tidy_dedupe", "m", purge=True, references=orphaned, check={"SELECT * FROM note": [(1,)]})


@pytest.mark.parametrize(("unique", "left"), [({}, [1, 2, 3]), ({"unique": ["about", "label"]}, [1, 3])])
def test_unique_merges_rows_that_no_index_would(linked, unique, left):
    linked.script("CREATE TABLE tag (id INTEGER PRIMARY KEY, about, label)")
    linked.insert("tag", [(1, 1, "red"), (2, 2, "red"), (3, 2, "blue")])
    references = [{"table": "tag", "column": "about", **unique}]
    check = {"SELECT id, about FROM tag ORDER BY id": [(tag, 1) for tag in left]}
    round_trip(linked, "tidy_dedupe", "m", purge=True, references=references, check=check)
