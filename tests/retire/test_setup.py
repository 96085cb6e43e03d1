import pytest

from support.hosts import warned
from support.steps import steps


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


def test_dropping_the_triggers_of_a_search_index_warns(db):
    db.texts("red fox").call("tidy_setup", "m", fts=True)
    assert "goes stale" in warned(db.call("tidy_setup", "m", triggers=False))


@pytest.mark.parametrize("suffix", ["", "WITHOUT ROWID"])
@pytest.mark.parametrize(
    "write",
    [
        "INSERT INTO m VALUES ('new', 'word', 0)",
        "REPLACE INTO m VALUES ('k1500', 'word', 0)",
        "UPDATE m SET text = 'word' WHERE id = 'k1500'",
        "UPDATE m SET text = 'word', id = 'new' WHERE id = 'k1999'",
        "DELETE FROM m WHERE id = 'k1999'",
    ],
)
def test_no_write_scans_the_index_of_a_table_with_text_keys(db, suffix, write):
    db.script(f"CREATE TABLE m (id TEXT PRIMARY KEY, text, hits) {suffix}")
    db.insert("m", [(f"k{n}", f"text {n}", 0) for n in range(2000)]).call("tidy_setup", "m", fts=True)
    db.apply("tidy_purge", "m", ["k1999"])
    assert db.one("SELECT count(*) FROM tidy_search_keys") == 1999
    db.call("tidy_undo")
    assert steps(db.another(load=False), write) < 2000
    assert db.rows("SELECT link, entry FROM tidy_search_keys") == db.rows("SELECT id, rowid FROM m_fts ORDER BY id")
    assert db.findings() == []


def test_an_index_with_wrong_notes_is_still_kept(db):
    db.script("CREATE TABLE m (id TEXT PRIMARY KEY, text)").insert("m", [("a", "red fox"), ("b", "red hen")])
    db.call("tidy_setup", "m", fts=True)
    db.script("UPDATE tidy_search_keys SET entry = 3 - entry; DELETE FROM m WHERE id = 'a'")
    assert db.column("SELECT id FROM m_fts('red')") == ["b"]
    db.call("tidy_teardown", "m")
    assert db.rows("SELECT * FROM tidy_search_keys") == []


@pytest.mark.parametrize("key", ["INTEGER", "TEXT"])
def test_an_update_of_a_counter_leaves_the_index_alone(db, key):
    db.script(f"CREATE TABLE m (id {key} PRIMARY KEY, text, hits)").insert("m", [(1, "a", 0)])
    db.call("tidy_setup", "m", fts=True, guard=True)
    changes = db.one("SELECT total_changes()")
    assert db.script("UPDATE m SET hits = 1").one("SELECT total_changes()") == changes + 1


def test_orient_events_for_one_agent_uses_that_index(db):
    db.script("""
        CREATE TABLE events (id TEXT PRIMARY KEY, agent_id, summary, created_at);
        CREATE INDEX by_agent ON events (agent_id, created_at)""").call("tidy_setup", "events")
    db.insert("events", [(f"k{n}", "ada", "text", 1_700_000_000 + n) for n in range(2000)])
    assert steps(db, "SELECT * FROM orient_events WHERE agent_id = 'ada' LIMIT 20") < 2000
