"""An option means one thing however it is spelled, and is never silently ignored."""

import pytest

from support.hosts import ERRORS, example, warned


def test_a_null_option_counts_as_left_out(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, user_id, text, pinned, is_deleted DEFAULT 0)")
    db.insert("m", [(1, "a", "hi", 0, 0), (2, "b", "hi", 0, 0), (3, "a", "hi", 1, 0), (4, "a", "hi", 0, 1)])
    for option in ("protect", "scope", "text", "time", "exclude", "references", "roles", "kind", "keep", "strict"):
        assert db.call("tidy_dedupe", "m", **{option: None}) == db.call("tidy_dedupe", "m")
    assert db.call("tidy_purge", "m", 3, protect=None)["skipped"] == [{"id": 3, "why": "protected"}]
    assert 2 not in db.call("tidy_dedupe", "m", scope=None)["ids"]
    assert db.call("tidy_profile", "m", soft_delete=None)["soft_delete"] is None
    assert db.call("tidy_purge", "m", {"retired": True}, soft_delete=None)["rows"] == 0


@pytest.mark.parametrize("spelling", [{"column": ["mid"]}, {"column": "MID"}, {"table": "C", "to": "id"}])
def test_a_reference_overrides_the_stored_one_in_any_spelling(db, spelling):
    db.texts("a", "b").script("CREATE TABLE c (mid); INSERT INTO c VALUES (2)")
    stored = {"table": "c", "column": "mid", "action": "delete"}
    db.call("tidy_setup", "m", references=[stored])
    db.refuses("c.mid", "tidy_purge", "m", 2, references=[stored | spelling | {"action": "refuse"}], apply=True)


def test_two_applications_in_one_file_each_get_their_preset(db):
    db.script(example("fragments.sql") + example("graph.sql"))
    assert [db.call("tidy_profile", table)["preset"] for table in ("memory_fragments", "Nodes")] == ["cerebro", "neo"]
    assert db.apply("tidy_purge", "Nodes", ["AGENT:*"])["skipped"] == [{"id": "AGENT:*", "why": "protected"}]
    db.apply("tidy_retire", "memory_fragments", 2)
    assert db.one("SELECT status FROM memory_fragments WHERE id = 2") == "merged"


@pytest.mark.parametrize("function", ["tidy_purge", "tidy_retire"])
def test_a_stale_plan_refuses(db, function):
    selection = {"where": "text = 'junk'"}
    plan = db.texts("good", "junk", "good too").call(function, "m", selection)["plan"]
    db.script("UPDATE m SET text = iif(id = 3, 'junk', 'good')")
    db.refuses('"plan"', function, "m", selection, plan=plan, apply=True)
    assert db.call("tidy_last_error")["code"] == "stale_plan"
    db.script("UPDATE m SET text = iif(id = 2, 'junk', 'edited')").texts("unrelated")
    assert db.call(function, "m", selection, plan=plan, apply=True)["ids"] == [2]


def test_a_plan_covers_the_rows_that_follow(db):
    db.texts("a", "a").script("CREATE TABLE c (id INTEGER PRIMARY KEY, m REFERENCES m ON DELETE CASCADE)")
    plan = db.call("tidy_purge", "m", 2)["plan"]
    db.script("INSERT INTO c VALUES (1, 2)").refuses('"plan"', "tidy_purge", "m", 2, plan=plan, apply=True)


def test_an_option_that_would_be_ignored_says_so(flood):
    with pytest.raises(ERRORS, match="gap"):
        flood.rows("SELECT * FROM dup_pairs('events', ?)", {"gap": 1})
    report = flood.call("event_bulk_retire", "2", "r", 0, apply=False)
    assert not report["applied"] and "disagree" in warned(report)
    assert flood.rows("SELECT * FROM tidy_history") == []


def test_an_outdated_profile_does_not_stop_the_repair_of_other_tables(db):
    db.texts("a").script(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, body); CREATE TABLE c (m REFERENCES m); INSERT INTO c VALUES (9)"
    )
    db.call("tidy_setup", "a", views=False)
    db.script("ALTER TABLE a RENAME body TO prose")
    report = db.apply("tidy_repair")
    assert db.column("SELECT m FROM c") == [None]
    assert "a was not fully checked" in warned(report)


@pytest.mark.parametrize("key", [1, "1", 2])
def test_except_spares_a_group_by_any_spelling_of_any_of_its_keys(db, key):
    assert db.texts("a", "a", "b", "b").call("tidy_dedupe", "m", **{"except": [key]})["ids"] == [4]
