"""The guard takes a row for a repeat only where that is sure. Rows are written by a client without the extension."""

import pytest

from support.hosts import ERRORS, warned
from support.steps import steps

ACTIONS = [True, {"window": 300}, {"action": "reject"}]


def guarded(db, columns="", guard=True, key="id INTEGER PRIMARY KEY", suffix="", **options):
    db.script(f"CREATE TABLE memories ({key}, content TEXT, created_at DEFAULT 1000000000 {columns}) {suffix}")
    db.call("tidy_setup", "memories", guard=guard, **options)
    return db.another(load=False).script("PRAGMA synchronous = OFF")


def write(application, *contents, **values):
    for content in contents:
        names, marks = ", ".join(["content", *values]), ", ?" * len(values)
        application.rows(f"INSERT INTO memories ({names}) VALUES (?{marks})", content, *values.values())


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


def test_the_guard_lets_a_text_live_again_once_its_survivor_is_gone(db):
    db.texts("a").call("tidy_setup", "m", guard=True)
    db.texts("a").script("DELETE FROM m WHERE id = 1")
    assert db.texts("a", "a").ids("m_active") == [3]


@pytest.mark.parametrize("spelling", ["2026-01-01T01:01:00+01", "20260101T000100Z", "2026-01-01 00:01:00 GMT"])
def test_the_guard_reads_times_as_the_finders_do(db, spelling):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, ts)").call("tidy_setup", "m", guard={"window": 60})
    db.insert("m", [(1, "a", 1767225600), (2, "a", spelling), (3, "b", 1767225599), (4, "b", spelling)])
    assert db.ids("m_active") == [1, 3, 4]


@pytest.mark.parametrize("guard", ACTIONS)
def test_a_fact_that_the_application_deleted_can_be_stated_again(db, guard):
    application = guarded(db, ", deleted_at", guard)
    write(application, "Vegan")
    application.script("UPDATE memories SET deleted_at = '2026-01-01'")
    write(application, "Vegan")
    assert db.ids("memories_active") == [2]


@pytest.mark.parametrize("guard", ACTIONS)
def test_a_fact_that_changes_back_is_live(db, guard):
    write(guarded(db, guard=guard), "Build is red", "Build is green", "Build is red")
    assert db.ids("memories_active") == [1, 2, 3]


@pytest.mark.parametrize(
    "rows",
    [
        [("Lima", "2022-01-01"), ("Oslo", "2020-01-01"), ("Oslo", "2026-01-01")],
        [("Oslo", "2026-01-01T10:00"), ("Lima", "2026-01-01 11:00"), ("Oslo", "2026-01-01T12:00")],
        [("Oslo", "2020-01-01"), ("Lima", None), ("Oslo", "2026-01-01")],
    ],
)
def test_a_row_may_lie_between_by_time_or_by_rowid(db, rows):
    application = guarded(db)
    for content, time in rows:
        write(application, content, created_at=time)
    assert db.ids("memories_active") == [1, 2, 3]


def test_another_owners_rows_do_not_lie_between(db):
    application = guarded(db, ", user_id")
    for user in ("ada", "bob") * 3:
        write(application, f"Ping from {user}", user_id=user)
    assert db.ids("memories_active") == [1, 2]


@pytest.mark.parametrize("columns", ["", ", deleted_at"])
@pytest.mark.parametrize(("state", "live"), [("superseded", [2, 3]), ("retracted", [2]), ("noise", [2])])
def test_only_a_row_that_was_retired_by_name_keeps_its_copies_out(db, columns, state, live):
    application = guarded(db, columns)
    write(application, "Port 8080", "Port 8443")
    db.apply("tidy_retire", "memories", 1, state=state, **({"by": 2} if state == "superseded" else {}))
    write(application, "Port 8080", "Port 8080")
    assert db.ids("memories_active") == live


@pytest.mark.parametrize("options", [{}, {"text": "content"}])
@pytest.mark.parametrize(("column", "values"), [("expires_at", ["2020-01-01", None]), ("ttl", [60, 60])])
def test_a_copy_that_outlasts_its_equal_is_live(db, options, column, values):
    application = guarded(db, f", {column}", **options)
    for value in values:
        write(application, "Door code is 4411", **{column: value})
    assert db.ids("memories_active") == [1, 2]


@pytest.mark.parametrize("change", ["ADD tribe", "DROP hit_count; ALTER TABLE memories ADD tribe"])
def test_a_guard_that_no_longer_fits_lets_rows_in_until_it_is_repaired(db, change):
    application = guarded(db, ", hit_count", roles={"hit_count": "bookkeeping"})
    application.script(f"ALTER TABLE memories {change}")
    for user in ("ada", "bob"):
        write(application, "Likes tea", tribe=user)
    assert db.ids("memories_active") == [1, 2]
    assert ("missing_trigger", "memories") in [finding[:2] for finding in db.findings()]
    db.call("tidy_repair", apply=True)
    for user in ("bob", "cy"):
        write(application, "Likes tea", tribe=user)
    assert db.ids("memories_active") == [1, 2, 4]


def test_without_a_rowid_the_time_gives_the_order(db):
    application = guarded(db, key="id TEXT PRIMARY KEY", suffix="WITHOUT ROWID")
    keys = [f"{digit * 8}-0f3a-4b7c-9d2e-5a6b7c8d9e0f" for digit in "9a3f"]
    for time, (key, content) in enumerate(zip(keys, ["red", "red", "green", "red"], strict=True)):
        write(application, content, id=key, created_at=1_700_000_000 + time)
    assert db.column("SELECT id FROM memories_audit WHERE tidy_state NOT NULL") == [keys[1]]


def test_a_repeat_costs_the_same_however_long_the_flood(db):
    application, insert = guarded(db, ", user_id"), "INSERT INTO memories (content) VALUES ('ping')"
    write(application, *["ping"] * 5)
    early = steps(application, insert)
    write(application, *["ping"] * 200)
    assert steps(application, insert) == early
    assert db.ids("memories_active") == [1]


@pytest.mark.parametrize(
    ("key", "values", "live"),
    [
        ("chat_id INTEGER", [1, 2], 2),
        ("day TEXT", ["2026-01-01", "2026-01-02"], 2),
        ("id INTEGER", [551234, 998877], 2),
        ("id INTEGER", [551234, 551235], 1),
        ("id TEXT", ["user-1", "user-2"], 2),
        ("id TEXT", ["2026-01-01", "2026-01-02"], 2),
        ("id TEXT", ["mem-1", "mem-2"], 1),
        ("id TEXT", ["ada:3f2b8c1e9d4a", "bob:7c1d9e0f2a3b"], 2),
        ("id TEXT", ["user_3f2b8c1e9d4a", "user_7c1d9e0f2a3b"], 2),
        ("id TEXT", ["mem_3f2b8c1e9d4a", "mem_7c1d9e0f2a3b"], 1),
        ("id TEXT", ["01J9ZK3M7Q8R2T5V6W4X0YBCDE", "01J9ZK3M7Q4N6P8S1G2H3JKMNP"], 1),
    ],
)
def test_a_key_that_says_whose_a_row_is_makes_it_no_repeat(db, key, values, live):
    application = guarded(db, key=f"{key} PRIMARY KEY")
    for value in values:
        write(application, "Likes tea", **{key.split()[0]: value})
    assert db.one("SELECT count(*) FROM memories_active") == live


def test_the_first_part_of_a_key_counts_and_a_guard_that_can_do_nothing_says_so(db):
    db.script("CREATE TABLE memories (shelf, id INTEGER, content, PRIMARY KEY (shelf, id))")
    db.call("tidy_setup", "memories", guard=True)
    assert db.insert("memories", [("a", 1, "x"), ("b", 2, "x"), ("b", 3, "x")]).ids("memories_active") == [1, 2]
    db.script("CREATE TABLE notes (chat_id INTEGER PRIMARY KEY, content)")
    assert '"roles":{"chat_id":"bookkeeping"}' in warned(db.call("tidy_setup", "notes", guard=True))
    db.call("tidy_setup", "notes", roles={"chat_id": "bookkeeping"})
    assert db.insert("notes", ["x", "x"]).column("SELECT chat_id FROM notes_active") == [1]


def test_a_survivor_is_as_young_as_the_copy_that_the_guard_retired(db):
    application = guarded(db)
    write(application, "Owns a bicycle", "Likes tea", created_at="2020-01-01")
    write(application, "Likes tea", created_at=db.one("SELECT date()"))
    assert db.call("tidy_prune", "memories", {"older_than": "30 days"})["ids"] == [1]
    db.apply("tidy_purge", "memories", {"retired": True})
    assert db.call("tidy_prune", "memories", {"older_than": "30 days"})["ids"] == [1]
