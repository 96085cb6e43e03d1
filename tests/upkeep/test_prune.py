import hashlib
import json

import pytest

from support.hosts import ERRORS, warned

CHATS = """
CREATE TABLE sessions (id TEXT PRIMARY KEY, created_at TEXT);
CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
  role TEXT, content TEXT, created_at TEXT);
INSERT INTO sessions VALUES ('over', datetime('now', '-200 days')), ('resumed', datetime('now', '-300 days')),
  ('new', datetime('now', '-2 days')), ('empty', datetime('now', '-100 days'));
INSERT INTO messages SELECT NULL, id, 'user', 'hello', created_at FROM sessions WHERE id <> 'empty';
INSERT INTO messages VALUES (NULL, 'resumed', 'user', 'again', datetime('now', '-1 day'));
"""
CHECKPOINTS = """
CREATE TABLE checkpoints (thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
  parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB,
  PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id));
CREATE TABLE writes (thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
  task_id TEXT NOT NULL, idx INTEGER NOT NULL, channel TEXT NOT NULL, type TEXT, value BLOB,
  PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx));
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 59)
INSERT INTO checkpoints SELECT i % 3, '', printf('%03d', i), NULL, 'msgpack', zeroblob(20000), NULL FROM n;
INSERT INTO writes SELECT thread_id, '', checkpoint_id, 'task', 0, 'said', 'msgpack', x'00' FROM checkpoints;
"""


@pytest.mark.parametrize("table", ["messages", "sessions"])
@pytest.mark.parametrize(
    ("selection", "left"),
    [
        ({"older_than": "30 days"}, ["new", "resumed"]),
        ({"keep_last": 1}, ["resumed"]),
        ({"keep_last": 3, "older_than": "30 days"}, ["empty", "new", "resumed"]),
    ],
)
def test_conversations_go_whole_by_their_last_activity(keyed, table, selection, left):
    before = keyed.script(CHATS).snapshot()
    report = keyed.apply("tidy_prune", table, selection)
    assert (report["table"], report["conversations"], keyed.ids("sessions")) == ("sessions", True, left)
    assert keyed.one("SELECT count(*) FROM messages WHERE session_id = 'resumed'") == 2
    assert keyed.rows("PRAGMA foreign_key_check") == []
    keyed.call("tidy_undo")
    assert keyed.snapshot() == before


def test_a_conversation_with_an_unreadable_time_stays(db):
    db.script(CHATS + "INSERT INTO messages VALUES (NULL, 'over', 'user', 'when?', NULL)")
    report = db.apply("tidy_prune", "messages", {"older_than": "30 days"})
    assert report["ids"] == ["empty"] and "cannot be read" in warned(report)


def test_other_selections_are_refused_and_per_takes_lines(db):
    db.script(CHATS).refuses("pruned whole", "tidy_prune", "messages", {"where": "role = 'user'"}, apply=True)
    report = db.apply("tidy_prune", "messages", {"keep_last": 1, "per": ["session_id"]})
    assert (report["table"], report["ids"]) == ("messages", [2])


def test_a_cascade_from_a_user_is_no_conversation(db):
    db.script(CHATS.replace("sessions", "users").replace("session_id", "user_id"))
    assert db.apply("tidy_prune", "messages", {"older_than": "30 days"})["ids"] == [1, 2]
    assert len(db.ids("users")) == 4


def test_a_policy_spares_a_conversation_that_undo_brought_back(db):
    db.script(CHATS).call("tidy_policy", "old", {"table": "messages", "do": "prune", "select": {"keep_last": 2}})
    assert db.call("tidy_run", apply=True)["rows"] == 2
    db.call("tidy_undo")
    assert db.call("tidy_run", apply=True)["rows"] == 0


def test_scan_leads_to_the_last_five_checkpoints_of_each_thread(keyed):
    before = keyed.script(CHECKPOINTS).snapshot()
    ((step, command),) = keyed.rows("SELECT next, command FROM tidy_scan WHERE table_name = 'checkpoints'")
    assert json.loads(keyed.one(step))["rows"] == 45
    assert json.loads(command)[:5] == ["prune", "--table", "checkpoints", "--keep-last", "5"]
    keyed.apply("tidy_prune", "checkpoints", {"keep_last": 5, "per": ["thread_id"]})
    for table in ("checkpoints", "writes"):
        assert keyed.column(f"SELECT checkpoint_id FROM {table} ORDER BY 1") == [f"{n:03}" for n in range(45, 60)]
    keyed.call("tidy_undo")
    assert keyed.snapshot() == before


def test_scan_offers_to_prune_only_a_big_transcript(db):
    step = "SELECT ifnull(next, '') FROM tidy_scan WHERE table_name = 'messages'"
    assert "tidy_prune" not in db.script(CHATS).one(step)
    db.script("UPDATE messages SET content = hex(zeroblob(200000))")
    assert json.loads(db.one(db.one(step)))["ids"] == ["empty", "over"]


def test_a_table_of_another_database_is_refused(db):
    db.script(CHATS + "ATTACH ':memory:' AS aux;" + CHATS.replace("TABLE ", "TABLE aux.").replace("INTO ", "INTO aux."))
    selection = {"older_than": "30 days"}
    db.refuses("writers work only on main", "tidy_prune", "aux.messages", selection, apply=True)
    spec = {"table": "aux.messages", "do": "prune", "select": selection}
    db.refuses("writers work only on main", "tidy_policy", "old", spec)


@pytest.mark.parametrize("way", ["option", "stored", "policy"])
def test_a_protected_line_keeps_its_conversation(db, way):
    db.script(CHATS)
    selection, protect = {"older_than": "30 days"}, {"protect": "id = 1 AND role = 'user'"}
    assert db.one("SELECT session_id FROM messages WHERE id = 1") == "over"
    if way == "stored":
        db.call("tidy_setup", "messages", **protect)
    if way == "policy":
        db.call("tidy_policy", "old", {"table": "messages", "do": "prune", "select": selection, "options": protect})
        report = db.call("tidy_run", apply=True)["policies"][0]
    else:
        report = db.apply("tidy_prune", "messages", selection, **(protect if way == "option" else {}))
    assert db.ids("sessions") == ["new", "over", "resumed"]
    assert "1 conversation in sessions must stay for a protected row" in warned(report)


def test_options_describe_the_table_that_is_named(db):
    db.script(CHATS + "ALTER TABLE messages ADD seen; UPDATE messages SET seen = datetime('now')")
    assert db.call("tidy_prune", "messages", {"older_than": "30 days"}, time="seen")["ids"] == ["empty"]


def test_a_survivor_is_as_young_as_its_newest_copy(db):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, text, created_at)")
    db.script("INSERT INTO notes VALUES (1, 'Takes insulin', '2020-01-01'), (2, 'Takes insulin', datetime('now'))")
    assert db.call("tidy_prune", "notes", OLD, details=True)["listed"] == [{"id": 1, "text": "Takes insulin"}]
    db.call("tidy_clean", apply=True)
    assert db.ids("notes") == [1]
    assert db.call("tidy_prune", "notes", OLD)["rows"] == db.call("tidy_purge", "notes", OLD)["rows"] == 0


OLD = {"older_than": "30 days"}


def test_a_conversation_stays_for_its_active_fork(db):
    db.script(CHATS + "ALTER TABLE sessions ADD parent_id REFERENCES sessions ON DELETE CASCADE")
    db.script("UPDATE sessions SET parent_id = CASE id WHEN 'new' THEN 'empty' WHEN 'empty' THEN 'over' END")
    report = db.call("tidy_prune", "messages", OLD)
    assert (report["ids"], "2 conversations in sessions" in warned(report)) == ([], True)
    db.script("UPDATE sessions SET parent_id = NULL WHERE id = 'new'")
    assert db.apply("tidy_prune", "messages", OLD)["ids"] == ["empty", "over"]


def test_a_deleted_conversation_is_not_among_the_last(db):
    db.script(
        CHATS + "ALTER TABLE sessions ADD deleted_at; UPDATE sessions SET deleted_at = date() WHERE id = 'resumed'"
    )
    assert db.call("tidy_prune", "messages", {"keep_last": 1})["ids"] == ["empty", "over"]


@pytest.mark.parametrize("column", ["updatedAt", "modified_at", "last_active"])
def test_a_conversation_is_as_new_as_its_own_row(db, column):
    db.script(CHATS + f"ALTER TABLE sessions ADD {column}; UPDATE sessions SET {column} = datetime() WHERE id = 'over'")
    assert db.call("tidy_prune", "messages", OLD)["ids"] == ["empty"]


def test_a_conversation_stays_for_a_memory_that_is_not_known_to_be_old(db):
    db.script(
        CHATS + "CREATE TABLE memories (id INTEGER PRIMARY KEY, s REFERENCES sessions ON DELETE CASCADE, content)"
    )
    db.insert("memories", [(1, "over", "Likes tea")])
    db.call("tidy_policy", "old", {"table": "messages", "do": "prune", "select": OLD})
    assert "memories 1 would be deleted with it" in warned(db.call("tidy_run", apply=True)["policies"][0])
    assert db.ids("memories") == [1]


def test_the_way_past_a_trigger_that_writes_a_dangling_reference_works(db):
    db.script(CHATS + "CREATE TABLE changes (s REFERENCES sessions)")
    db.script("CREATE TRIGGER gone AFTER DELETE ON messages BEGIN INSERT INTO changes VALUES (old.session_id); END")
    with pytest.raises(ERRORS, match="dangling") as refusal:
        db.call("tidy_prune", "messages", OLD, apply=True)
    db.script(str(refusal.value).split("first: ")[1])
    assert db.call("tidy_prune", "messages", OLD, apply=True)["ids"] == ["empty", "over"]


DIGESTS = [hashlib.sha256(bytes([n])).digest() for n in range(5)]


@pytest.mark.parametrize("spell", [bytes, bytes.hex, lambda digest: "mem_" + digest.hex()])
def test_keep_last_refuses_to_order_by_a_hash(db, spell):
    db.script("CREATE TABLE notes (id PRIMARY KEY, content)").insert("notes", [(spell(key), "x") for key in DIGESTS])
    db.refuses("its keys are random", "tidy_purge", "notes", {"keep_last": 1}, apply=True)
    assert db.call("tidy_purge", "notes", {"keep_last": 1, "order_by": "rowid"})["rows"] == 4


def test_keep_last_refuses_where_keys_are_out_of_order(db):
    db.script("CREATE TABLE notes (id PRIMARY KEY, content)").insert("notes", [("note-9", "x"), ("note-10", "x")])
    db.refuses("were not written last", "tidy_purge", "notes", {"keep_last": 1})
    ulids = ["01HZX3K9QW7R2T4V6Y8A0B1C2D", "01JB2M4N6P8Q0R1S3T5V7W9X0Y"]
    db.script("DELETE FROM notes").insert("notes", [(key, "x") for key in ulids])
    assert db.call("tidy_purge", "notes", {"keep_last": 1})["ids"] == ulids[:1]


def test_copies_that_went_from_other_tables_renew_nothing(db):
    for table, text in (("notes", "a"), ("memories", "b")):
        db.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, content, created_at)")
        db.script(f"INSERT INTO {table} VALUES (1, 'a', '2020-01-01'), (2, '{text}', datetime())")
    db.call("tidy_clean", apply=True)
    assert [db.call("tidy_purge", name, OLD)["ids"] for name in ("notes", "memories")] == [[], [1]]
