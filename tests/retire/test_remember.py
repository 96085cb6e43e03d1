"""tidy_remember folds a row only where nothing is lost by it."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.steps import steps

TEA = "Likes green tea"


def memories(db, columns="", key="id INTEGER PRIMARY KEY", suffix="", name="memories"):
    return db.script(
        f"CREATE TABLE {name} ({key}, content TEXT, created_at DEFAULT CURRENT_TIMESTAMP {columns}) {suffix}"
    )


def remember(db, content=TEA, table="memories", options=None, **values):
    return db.call("tidy_remember", table, {"content": content, **values}, options or {})


def actions(db, *rows, **shared):
    """The first letter of each call's action."""
    rows = [row if isinstance(row, dict) else {"content": row} for row in rows]
    return "".join(remember(db, **(shared | row))["action"][0] for row in rows)


@pytest.mark.parametrize("guard", [None, True, {"action": "reject"}])
def test_a_repeat_is_folded_by_the_profiles_combine(db, guard, tmp_path):
    memories(db, ", user_id, seen INTEGER DEFAULT 1, tags")
    db.call("tidy_setup", "memories", combine={"seen": "sum", "tags": "union"}, fts=True, guard=guard or False)
    assert remember(db, user_id="ada", tags=["a"]) == {"id": 1, "action": "inserted"}
    assert remember(db, user_id="bob") == {"id": 2, "action": "inserted"}
    assert remember(db, "Works from Porto on Mondays", user_id="ada")["id"] == 3
    assert remember(db, user_id="ada", tags=["b"]) == {"id": 1, "action": "folded"}
    assert db.rows("SELECT seen, tags FROM memories WHERE id = 1") == [(2, '["a","b"]')]
    assert (db.search("memories_fts", "tea"), db.findings(), db.rows("SELECT * FROM tidy_history")) == ([1, 2], [], [])
    assert [path.name for path in tmp_path.iterdir()] == ["test.db"]


@pytest.mark.parametrize(
    ("column", "first", "second", "expected"),
    [
        ("amount", 5, 6, "ii"),
        ("amount", 5, None, "ii"),
        ("amount INTEGER", 5, "5", "if"),
        ("meta", {"a": 1, "b": 2}, {"b": 2, "a": 1}, "if"),
        ("meta", {"user_id": "ada"}, {"user_id": "bob"}, "ii"),
        ("access_count", 3, 0, "if"),
        ("pinned", 0, 1, "ii"),
        ("expires_at", "2020-01-01", None, "ii"),
        ("ttl", 60, 60, "ii"),
        ("deleted_at", "2026-01-01", None, "ii"),
        ("embedding", None, {"hex": "0000803f"}, "ii"),
        ("embedding", {"hex": "0000803f"}, None, "if"),
        ("digest UNIQUE", "x", "x", "if"),
    ],
)
def test_what_a_column_must_agree_in(db, column, first, second, expected):
    name = column.split()[0]
    assert actions(memories(db, f", {column}"), {name: first}, {name: second}) == expected


@pytest.mark.parametrize("default", ["'open'", '"open"', "(lower('OPEN'))"])
def test_a_column_that_is_left_out_has_its_default(db, default):
    assert actions(memories(db, f", stage DEFAULT {default}"), TEA, TEA, {"stage": "open"}) == "iff"
    assert actions(db.script("UPDATE memories SET stage = 'done'"), TEA) == "i"


@pytest.mark.parametrize("suffix", ["", "WITHOUT ROWID"])
def test_a_random_key_says_nothing(db, suffix):
    memories(db, key="id TEXT PRIMARY KEY DEFAULT (lower(hex(randomblob(16))))", suffix=suffix)
    first = remember(db)
    assert remember(db) == remember(db, id=str(uuid.uuid4())) == first | {"action": "folded"}
    assert actions(db, {"id": "user-1"}, {"id": "user-2"}) == "ii"


def test_a_key_that_is_named_after_something_else_counts(db):
    assert actions(memories(db, key="chat_id INTEGER PRIMARY KEY"), {"chat_id": 1}, {"chat_id": 2}) == "ii"


def test_a_fact_that_changed_back_is_inserted(db):
    assert actions(memories(db), "Build is red", "Build is green", "Build is red", "Build is red") == "iiif"
    assert actions(db, TEA, "Switched to coffee", TEA) == "iii"
    rows = [("Lives in Lima", "2022-01-01"), ("Lives in Oslo", "2020-01-01"), ("Lives in Oslo", "2026-01-01")]
    assert actions(db, *({"content": text, "created_at": time} for text, time in rows)) == "iii"


def test_a_retired_row_takes_nothing_in(db):
    remember(memories(db))
    db.apply("tidy_retire", "memories", 1)
    assert actions(db, TEA, TEA) == "if"


def test_events_fold_within_ten_minutes_of_the_last_and_a_transcript_never(db):
    times = [{"created_at": f"2026-01-01 09:{minute}:00"} for minute in ("00", "08", "16", "40")]
    assert actions(memories(db, name="events"), *times, table="events") == "iffi"
    assert actions(memories(db, name="messages"), "continue", "continue", table="messages") == "ii"


def test_a_folded_row_is_as_young_as_its_newest_copy(db):
    assert actions(memories(db), "Owns a bicycle", TEA, created_at="2020-01-01") + actions(db, TEA) == "iif"
    assert db.call("tidy_prune", "memories", {"older_than": "30 days"})["ids"] == [1]


def test_a_text_inside_json(db):
    text = {"sql": "CASE WHEN json_valid(content) THEN json_extract(content, '$.fact') END"}
    rows = [{"content": {"fact": fact}} for fact in (TEA, TEA, "Owns a bicycle")]
    assert actions(memories(db), *rows, options={"text": [text]}) == "ifi"


def test_bad_rows_change_nothing(db):
    memories(db, ", user_id NOT NULL")
    db.refuses('did you mean "content"', "tidy_remember", "memories", {"contnt": TEA})
    db.refuses("JSON object", "tidy_remember", "memories", [TEA])
    db.refuses("NOT NULL", "tidy_remember", "memories", {"content": TEA})


def test_two_writers_store_one_row(db):
    memories(db, ", seen DEFAULT 1").script("PRAGMA journal_mode = WAL")

    def write(_):
        writer = db.another().script("PRAGMA busy_timeout = 60000; PRAGMA synchronous = OFF")
        return actions(writer, *[TEA] * 20, options={"combine": {"seen": "sum"}})

    with ThreadPoolExecutor(2) as pool:
        assert "".join(pool.map(write, range(2))).count("i") == 1
    assert db.column("SELECT seen FROM memories") == [40]


def test_a_call_costs_the_same_in_a_large_table_and_its_indexes_outlast_set_up(db):
    memories(db, ", user_id").call("tidy_setup", "memories")
    costs = []
    for size in (300, 3000):
        db.insert("memories", [(None, f"{size} {n}", "2026-01-01", f"u{n % 2}") for n in range(size)])
        remember(db, user_id="u0")
        version = db.one("PRAGMA schema_version")
        db.call("tidy_setup", "memories")
        assert db.one("PRAGMA schema_version") == version
        rows = [{"content": text, "user_id": "u0"} for text in (TEA, f"Size {size}")]
        costs.append(sum(steps(db, "SELECT tidy_remember('memories', ?)", row) for row in rows))
    assert costs[1] < 1.5 * costs[0] + 10_000
    db.call("tidy_teardown", "memories")
    assert db.column("SELECT name FROM sqlite_master WHERE tbl_name = 'memories'") == ["memories"]
