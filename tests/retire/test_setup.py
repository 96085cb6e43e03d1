import pytest

from support.hosts import ERRORS, warned


def test_set_up_is_idempotent_and_teardown_keeps_history(flood):
    flood.call("tidy_setup", "events", scope="agent_id", guard=True)
    flood.call("event_retire", 77)
    version = flood.one("PRAGMA schema_version")
    assert "block a migration" in flood.call("tidy_setup", "events")["warnings"][0]
    assert flood.one("PRAGMA schema_version") == version
    flood.call("tidy_teardown", "events")
    assert flood.rows("SELECT name FROM sqlite_master WHERE type IN ('view', 'trigger') OR name GLOB '*guard*'") == []
    assert flood.call("tidy_profile", "events")["scope"] == ["agent_id"]
    flood.call("tidy_setup", "events")
    assert 77 not in flood.ids("events_active")


def test_what_is_stored_works_without_the_extension(flood):
    flood.call("tidy_setup", "events", guard={"window": 300}, fts="events_fts")
    flood.apply("tidy_dedupe", "events")
    plain = flood.another(load=False)
    plain.script(
        "PRAGMA trusted_schema = ON; ALTER TABLE decisions RENAME TO choices; DELETE FROM events WHERE id = 77"
    )
    assert plain.column("SELECT id FROM orient_events LIMIT 2") == [78, 76]
    plain.check_index("events_fts")


def test_temporary_views(flood):
    flood.call("tidy_setup", "events", views="temp", triggers=False)
    assert flood.one("SELECT id FROM orient_events") == 108
    assert flood.rows("SELECT name FROM sqlite_master WHERE type IN ('view', 'trigger')") == []


def test_orient_events_uses_the_time_index(flood):
    flood.call("tidy_setup", "events")
    plan = " ".join(step[3] for step in flood.rows("EXPLAIN QUERY PLAN SELECT * FROM orient_events LIMIT 10"))
    assert "events_by_time" in plan
    assert "TEMP B-TREE" not in plan


def test_orient_events_sorts_mixed_spellings_by_their_instants(flood):
    flood.script("UPDATE events SET created_at = '2026-03-02 23:00:00' WHERE id = 74")
    assert "several ways" in flood.call("tidy_setup", "events")["warnings"][0]
    assert flood.one("SELECT id FROM orient_events") == 74


def test_a_new_profile_keeps_earlier_retirements(flood):
    flood.call("event_retire", 77)
    flood.call("tidy_setup", "events", text=["summary", "event_type"], time=None)
    assert 77 not in flood.ids("events_active")


def test_the_guard_retires_repeats_in_its_window(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, user, text, ts)").call("tidy_setup", "m", guard={"window": 300})
    plain = db.another(load=False)
    rows = [("a", "x", 1000), ("a", "x", 1100), ("a", "x", 1200), ("b", "x", 1200), ("a", "x", 9000), ("a", "X", 9000)]
    plain.insert("m", [(None, *row) for row in rows])
    assert plain.one("SELECT last_insert_rowid()") == 6
    assert plain.rows("SELECT id, tidy_by FROM m_audit WHERE tidy_state = 'duplicate'") == [(2, 1), (3, 1)]
    assert db.call("tidy_restore", "m", 3)["ids"] == [3]
    assert db.apply("tidy_purge", "m", {"retired": True})["ids"] == [2]


def test_the_guard_can_reject_and_knows_retired_rows(db):
    db.texts("known").call("tidy_setup", "m", guard={"action": "reject"})
    db.apply("tidy_retire", "m", 1)
    with pytest.raises(ERRORS, match="duplicate"):
        db.rows("INSERT INTO m (text) VALUES ('known')")
    db.call("tidy_setup", "m", guard=False)
    assert db.texts("known").ids("m_active") == [2]


def test_undo_passes_the_guard(db):
    db.texts("a", "a", "b").call("tidy_setup", "m", guard={"action": "reject"})
    db.apply("tidy_dedupe", "m", purge=True)
    db.call("tidy_undo")
    assert db.ids("m_active") == [1, 2, 3]


@pytest.mark.parametrize("key", ["INTEGER", "TEXT"])
def test_fts_makes_an_index_and_keeps_it(db, key):
    db.script(f"CREATE TABLE m (id {key} PRIMARY KEY, text)").insert("m", [(1, "red fox"), (2, "red hen")])
    db.call("tidy_setup", "m", fts="m_search")
    db.another(load=False).script(
        "INSERT INTO m VALUES (3, 'red cow'); UPDATE m SET text = 'blue fox' WHERE id = 1; DELETE FROM m WHERE id = 2"
    )
    assert db.column("SELECT text FROM m_search('red')") == ["red cow"]
    db.check_index("m_search")
    assert db.findings() == []


def test_a_made_index_survives_replace(db):
    db.texts("red fox").call("tidy_setup", "m", fts=True)
    db.script("REPLACE INTO m VALUES (1, 'blue hen')").check_index("m_fts")
    assert (db.search("m_fts", "red"), db.search("m_fts", "blue")) == ([], [1])


def test_a_later_set_up_keeps_the_earlier_choices(flood):
    flood.call("tidy_setup", "events", views=False, triggers=False)
    flood.call("tidy_setup", "events", scope="agent_id")
    assert flood.rows("SELECT name FROM sqlite_master WHERE type IN ('view', 'trigger')") == []


def test_a_rebuild_does_not_hand_out_purged_keys(db):
    columns = "(id INTEGER PRIMARY KEY AUTOINCREMENT, text)"
    db.script(f"CREATE TABLE m {columns}").texts("a", "b").call("tidy_setup", "m")
    db.apply("tidy_purge", "m", 2)
    db.call("tidy_teardown", "m")
    db.script(
        f"CREATE TABLE n {columns}; INSERT INTO n SELECT id, text FROM m; DROP TABLE m; ALTER TABLE n RENAME TO m"
    )
    db.call("tidy_setup", "m")
    db.texts("c").call("tidy_undo")
    assert db.rows("SELECT * FROM m") == [(1, "a"), (2, "b"), (3, "c")]


def test_views_of_a_dropped_table_are_found(db):
    db.texts("a").call("tidy_setup", "m")
    db.script("DROP TABLE m").script(db.one("SELECT fix FROM tidy_doctor WHERE check_name = 'left_over_view'"))
    assert db.rows("SELECT name FROM sqlite_master WHERE type = 'view'") == []


def test_the_guard_lets_a_text_live_again_once_its_survivor_is_gone(db):
    db.texts("a").call("tidy_setup", "m", guard=True)
    db.texts("a").script("DELETE FROM m WHERE id = 1")
    assert db.texts("a", "a").ids("m_active") == [3]


@pytest.mark.parametrize("spelling", ["2026-01-01T01:01:00+01", "20260101T000100Z", "2026-01-01 00:01:00 GMT"])
def test_the_guard_reads_times_as_the_finders_do(db, spelling):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, ts)").call("tidy_setup", "m", guard={"window": 60})
    db.insert("m", [(1, "a", 1767225600), (2, "a", spelling), (3, "b", 1767225599), (4, "b", spelling)])
    assert db.ids("m_active") == [1, 3, 4]


def test_dropping_the_triggers_of_a_search_index_warns(db):
    db.texts("red fox").call("tidy_setup", "m", fts=True)
    assert "goes stale" in warned(db.call("tidy_setup", "m", triggers=False))
