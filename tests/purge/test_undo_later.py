"""Undo, after the application has gone on writing."""

import json

import pytest

from support.hosts import warned

NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, content); INSERT INTO notes VALUES (1, 'tea'), (2, 'milk');"


def test_a_row_whose_key_is_taken_returns_under_a_new_one(db):
    db.texts("a", "b", "c").apply("tidy_purge", "m", "2-3")
    assert db.texts("new").call("tidy_undo")["new_keys"] == [{"table": "m", "old": 2, "new": 4}]
    assert db.rows("SELECT * FROM m") == [(1, "a"), (2, "new"), (3, "c"), (4, "b")]


def test_references_follow_the_new_key(keyed):
    db = keyed.script(f"""{NOTES}
        CREATE TABLE bodies (note_id INTEGER PRIMARY KEY REFERENCES notes ON DELETE CASCADE, body);
        CREATE TABLE tags (body REFERENCES bodies ON DELETE CASCADE, tag, PRIMARY KEY (body, tag));
        CREATE TABLE tasks (id INTEGER PRIMARY KEY, about REFERENCES notes, sources, kind, ref TEXT);
        INSERT INTO bodies VALUES (2, 'old'); INSERT INTO tags VALUES (2, 'x');
        INSERT INTO tasks VALUES (1, 2, '[1, 2]', 'note', '2'), (2, 2, '[]', 'other', '2')""")
    named = [
        {"table": "tasks", "column": "sources", "json": "$"},
        {"table": "tasks", "column": "ref", "where": "kind = 'note'"},
    ]
    db.apply("tidy_purge", "notes", 2, references=named)
    db.script("""INSERT INTO notes (content) VALUES ('new'); INSERT INTO bodies VALUES (2, 'new');
        INSERT INTO tags VALUES (2, 'x'); INSERT INTO tasks VALUES (3, 2, '[2]', 'note', '2')""")
    assert db.call("tidy_undo")["new_keys"] == [{"table": "notes", "old": 2, "new": 3}]
    assert db.rows("SELECT * FROM bodies") == [(2, "new"), (3, "old")]
    assert db.rows("SELECT * FROM tags ORDER BY 1") == [(2, "x"), (3, "x")]
    assert db.rows("SELECT * FROM tasks") == [
        (1, 3, "[1, 3]", "note", "3"),
        (2, 3, "[]", "other", "2"),
        (3, 2, "[2]", "note", "2"),
    ]


def test_rows_that_a_trigger_deleted_follow_too(db):
    db.script(f"""{NOTES}
        CREATE TABLE extra (id INTEGER PRIMARY KEY, x); INSERT INTO extra VALUES (2, 'old');
        CREATE TABLE arcs (t1, n1, t2, n2); INSERT INTO arcs VALUES ('note', 2, 'file', 2);
        CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM extra WHERE id = old.id;
          DELETE FROM arcs WHERE (t1 = 'note' AND n1 = old.id) OR (t2 = 'note' AND n2 = old.id); END""")
    db.apply("tidy_purge", "notes", 2)
    db.script("INSERT INTO notes (content) VALUES ('new'), ('newer'); INSERT INTO extra VALUES (2, 'new')")
    db.call("tidy_undo")
    assert db.rows("SELECT content, x FROM notes JOIN extra USING (id)") == [("new", "new"), ("milk", "old")]
    assert db.rows("SELECT * FROM arcs") == [("note", 4, "file", 2)]


@pytest.mark.parametrize("indexed", ["new.content", "substr(new.content, 1, 3)"])
@pytest.mark.parametrize("content", ["", ", content='notes', content_rowid='id'"])
def test_index_entries_follow_the_new_key(db, content, indexed):
    old = indexed.replace("new.", "old.")
    removal = f"INSERT INTO f (f, rowid, content) VALUES ('delete', old.id, {old})"
    removal = removal if content else "DELETE FROM f WHERE rowid = old.id"
    db.script(f"""CREATE TABLE notes (id INTEGER PRIMARY KEY, content);
        CREATE VIRTUAL TABLE f USING fts5(content{content});
        CREATE TRIGGER i AFTER INSERT ON notes BEGIN INSERT INTO f (rowid, content) VALUES (new.id, {indexed}); END;
        CREATE TRIGGER d AFTER DELETE ON notes BEGIN {removal}; END;
        INSERT INTO notes (content) VALUES ('tea'), ('milk'), ('unlisted');
        {removal.replace("old.id", "3").replace("old.content", "'unlisted'")}
        """)
    db.apply("tidy_purge", "notes", "2-3")
    db.script("INSERT INTO notes (content) VALUES ('jam'), ('ham')").call("tidy_undo")
    assert [db.search("f", word) for word in ("jam", "ham", "mil*", "unl*")] == [[2], [3], [4], []]


VECTORS = """CREATE VIRTUAL TABLE notes_vec USING vec0({columns});
    CREATE TABLE notes (id INTEGER PRIMARY KEY, content, embedding);
    CREATE TRIGGER embed AFTER INSERT ON notes BEGIN
      INSERT INTO notes_vec ({link}, v) VALUES (new.id, new.embedding); END;
    INSERT INTO notes VALUES (1, 'tea', '[1,0]'), (2, 'milk', '[0,1]')"""


@pytest.mark.parametrize(("columns", "link"), [("v float[2]", "rowid"), ("v float[2], note_id integer", "note_id")])
@pytest.mark.parametrize("action", ["delete", "ignore"])
def test_a_vector_that_a_trigger_makes_is_not_doubled(db, columns, link, action):
    db.with_vectors().script(VECTORS.format(columns=columns, link=link))
    db.apply("tidy_purge", "notes", 2, references=[{"table": "notes_vec", "column": link, "action": action}])
    db.call("tidy_undo")
    assert db.column(f"SELECT {link} FROM notes_vec ORDER BY 1") == [1, 2]


def test_a_vector_follows_the_new_key(db):
    db.with_vectors().script(VECTORS.format(columns="v float[2]", link="rowid"))
    db.script("CREATE TRIGGER unembed AFTER DELETE ON notes BEGIN DELETE FROM notes_vec WHERE rowid = old.id; END")
    db.apply("tidy_purge", "notes", 2)
    db.script("INSERT INTO notes VALUES (NULL, 'jam', '[1,1]')").call("tidy_undo")
    vectors = db.rows("SELECT rowid, vec_to_json(v) FROM notes_vec ORDER BY 1")
    assert [(key, json.loads(vector)) for key, vector in vectors] == [(1, [1, 0]), (2, [1, 1]), (3, [0, 1])]


@pytest.mark.parametrize(
    "key", ["id TEXT PRIMARY KEY", "chat_id INTEGER PRIMARY KEY", "id INTEGER PRIMARY KEY AUTOINCREMENT"]
)
def test_a_key_that_the_application_chose_does_not_move(db, key):
    db.script(f"CREATE TABLE notes ({key}, content); INSERT INTO notes VALUES (7, 'old')")
    db.apply("tidy_purge", "notes", 7)
    db.script("INSERT INTO notes VALUES (7, 'new')").refuses("a newer row has taken the key", "tidy_undo")


def test_earlier_batches_find_a_row_that_has_moved(keyed):
    db = keyed.script(f"{NOTES} CREATE TABLE tasks (id INTEGER PRIMARY KEY, about REFERENCES notes, title)")
    db.script("INSERT INTO tasks VALUES (1, 1, 'buy'), (2, 2, 'sell')")
    db.apply("tidy_purge", "tasks", 2)
    db.apply("tidy_merge", "notes", [[1, 2]])
    db.apply("tidy_retire", "notes", 2)
    db.apply("tidy_purge", "notes", 2)
    db.script("INSERT INTO notes (content) VALUES ('jam'), ('ham')").apply("tidy_retire", "notes", 2)
    db.call("tidy_undo", 4)
    assert db.call("tidy_purge", "notes", {"retired": True})["ids"] == [2, 3]
    for batch in (3, 2, 1):
        db.call("tidy_undo", batch)
    assert db.call("tidy_purge", "notes", {"retired": True})["ids"] == [2]
    about = "SELECT title, content FROM tasks JOIN notes ON about = notes.id ORDER BY 1"
    assert db.rows(about) == [("buy", "tea"), ("sell", "milk")]


def test_one_key_can_have_been_three_rows(db):
    db.texts("first", "a").apply("tidy_retire", "m", 2)
    db.apply("tidy_purge", "m", 2)
    db.texts("b").apply("tidy_purge", "m", 2)
    db.texts("c").call("tidy_undo")
    db.call("tidy_undo")
    assert db.column("SELECT text FROM m") == ["first", "c", "b", "a"]
    assert db.call("tidy_purge", "m", {"retired": True})["ids"] == [4]
    db.call("tidy_undo")
    assert db.rows("SELECT * FROM tidy_ledger") == db.rows("SELECT * FROM tidy_moves") == []


@pytest.mark.parametrize(
    ("users", "owner", "key"),
    [
        ("id TEXT PRIMARY KEY, name", "user_id REFERENCES users", "u1"),
        ("id TEXT PRIMARY KEY, name", "user_id", "u1"),
        ("id INTEGER PRIMARY KEY, name", "user_id", 1),
        ("id INTEGER PRIMARY KEY, name", "authorId", 1),
        ("login TEXT UNIQUE, name", "owner REFERENCES users (login)", "al"),
    ],
)
def test_undo_refuses_if_the_owners_key_has_passed_on(db, users, owner, key):
    db.script(f"CREATE TABLE users ({users}); CREATE TABLE notes (id INTEGER PRIMARY KEY, {owner}, content)")
    db.insert("users", [(key, "Ada")]).insert("notes", [(1, key, "private")]).apply("tidy_purge", "notes", 1)
    db.script("UPDATE users SET name = 'Bob'").refuses("conflict.*users", "tidy_undo")
    assert db.script("UPDATE users SET name = 'Ada'").call("tidy_undo")["rows"] == 1


@pytest.mark.parametrize(
    ("columns", "insert"),
    [
        ("id INTEGER PRIMARY KEY, at", "VALUES (old.id, datetime())"),
        ("n INTEGER PRIMARY KEY, name UNIQUE", "(name) VALUES ('note:' || old.id)"),
        ("kind DEFAULT 'note', id, PRIMARY KEY (kind, id)", "(id) VALUES (old.id)"),
        ("id INTEGER PRIMARY KEY, content", "SELECT * FROM notes WHERE id = old.id"),
    ],
)
def test_a_tombstone_goes_when_its_row_returns(db, columns, insert):
    db.script(f"""{NOTES} CREATE TABLE gone ({columns}); CREATE TABLE audit (n INTEGER PRIMARY KEY, id);
        CREATE TRIGGER bury BEFORE DELETE ON notes BEGIN
          INSERT INTO gone {insert}; INSERT INTO audit VALUES (NULL, old.id); END""")
    db.apply("tidy_purge", "notes", 1)
    assert warned(db.call("tidy_undo")) == "the undo leaves the 1 row that triggers added to audit"
    assert (db.rows("SELECT * FROM gone"), db.rows("SELECT * FROM audit")) == ([], [(1, 1)])
    db.script("DELETE FROM notes")


def test_undo_ends_its_batchs_renewals(db):
    db.texts("a", "b").apply("tidy_purge", "m", 1)
    db.script("INSERT INTO tidy_renewals VALUES (1, 'm', 5, 5), (0, 'm', 5, 5)").call("tidy_undo")
    assert db.column("SELECT batch FROM tidy_renewals") == [0]
