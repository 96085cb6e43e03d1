"""Our idea of a table, a key and a row is SQLite's, and no row is taken for another that has its key."""

import pytest


@pytest.mark.parametrize("name", ["docs_chunks", "docs_rowids", "docs_stat", "docs_node", "docs_content"])
def test_a_table_named_like_a_shadow_table_is_the_applications(keyed, name):
    db = keyed.script(
        f"""CREATE TABLE memories (id INTEGER PRIMARY KEY, text); INSERT INTO memories VALUES (1, 'a'), (2, 'b');
        CREATE VIRTUAL TABLE docs USING fts5(body, content='');
        CREATE TABLE {name} (mem REFERENCES memories ON DELETE CASCADE); INSERT INTO {name} VALUES (2)"""
    )
    before = db.snapshot("memories", name)
    assert [followed["table"] for followed in db.apply("tidy_purge", "memories", 2)["references"]] == [name]
    assert db.rows(f"SELECT * FROM {name}") == []
    db.call("tidy_undo")
    assert db.snapshot("memories", name) == before


@pytest.mark.parametrize(
    ("parent", "key", "child", "pointer"),
    [
        ("id TEXT, PRIMARY KEY (id COLLATE NOCASE)", "A", "", "a"),
        ("id TEXT COLLATE RTRIM PRIMARY KEY", "a", "TEXT", "a  "),
        ("id ANY PRIMARY KEY", 1, "TEXT", "1"),
        ("id REAL PRIMARY KEY", 1.0, "TEXT", "1"),
        ("id INTEGER PRIMARY KEY", 1, "TEXT", "1.0"),
        ("id TEXT PRIMARY KEY", "1", "INTEGER", 1),
    ],
)
def test_keys_compare_as_in_sqlite(keyed, parent, key, child, pointer):
    db = keyed.script(f"CREATE TABLE p ({parent}); CREATE TABLE c (p {child} REFERENCES p ON DELETE CASCADE)")
    before = db.insert("p", [(key,)]).insert("c", [(pointer,)]).snapshot()
    assert db.rows("PRAGMA foreign_key_check") == db.findings() == []
    assert db.call("tidy_repair")["rows"] == 0
    db.apply("tidy_purge", "p", [key])
    assert db.rows("SELECT * FROM c") == []
    db.call("tidy_undo")
    assert db.snapshot() == before


@pytest.fixture
def shared(db):
    return db.script(
        """CREATE TABLE notes (id INTEGER PRIMARY KEY, content); INSERT INTO notes VALUES (1, 'hi'), (2, 'hi');
        CREATE TABLE shares (note_id REFERENCES notes, email, created_at);
        INSERT INTO shares VALUES (1, 'ada@x', 'noon'), (2, 'bob@x', 'noon'), (1, 'cy@x', 'noon')"""
    )


def test_undo_finds_a_keyless_row_after_a_vacuum(shared):
    shared.apply("tidy_dedupe", "notes", purge=True)
    shared.script("DELETE FROM shares WHERE email = 'ada@x'; VACUUM").call("tidy_undo")
    assert shared.rows("SELECT note_id, email FROM shares") == [(2, "bob@x"), (1, "cy@x")]


def test_undo_refuses_when_the_keyless_row_is_gone(shared):
    shared.apply("tidy_dedupe", "notes", purge=True)
    shared.script("DELETE FROM shares WHERE email = 'bob@x'; VACUUM").refuses("conflict", "tidy_undo")


@pytest.mark.parametrize(
    "users",
    [
        "id INTEGER PRIMARY KEY, name",
        "id INTEGER PRIMARY KEY, email UNIQUE",
        "id INTEGER PRIMARY KEY, password_hash",
        "id INTEGER PRIMARY KEY, external_id",
        "id INTEGER PRIMARY KEY, login, description",
        "id INT PRIMARY KEY, name",
    ],
)
def test_undo_does_not_give_a_row_to_whoever_took_its_parents_key(keyed, users):
    column = users.split(", ")[1].split()[0]
    db = keyed.script(
        f"""CREATE TABLE users ({users}); INSERT INTO users (id, {column}) VALUES (1, 'Ada');
        CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id REFERENCES users, content);
        INSERT INTO notes VALUES (1, 1, 'private')"""
    )
    db.apply("tidy_purge", "notes", 1)
    db.script(f"DELETE FROM users; INSERT INTO users (id, {column}) VALUES (1, 'Bob')")
    db.refuses("conflict.*users", "tidy_undo")
    assert db.call("tidy_undo", 1, same_parents=True)["rows"] == 1


@pytest.mark.parametrize("set_up", [False, True])
def test_a_retirement_does_not_pass_to_another_owners_row(db, set_up):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id, content)")
    db.insert("notes", [(1, "u1", "hi"), (2, "u1", "hi")])
    if set_up:
        db.call("tidy_setup", "notes", triggers=False)
    db.apply("tidy_retire", "notes", 2)
    db.script("DELETE FROM notes WHERE id = 2; INSERT INTO notes (user_id, content) VALUES ('u2', 'hi')")
    assert db.call("tidy_purge", "notes", {"retired": True})["rows"] == 0
    if set_up:
        assert db.ids("notes_active") == [1, 2]


@pytest.mark.parametrize("columns", ["name, email", "name, email UNIQUE", "description, email UNIQUE"])
def test_undo_does_not_give_a_note_to_a_namesake(db, columns):
    db.script(f"CREATE TABLE users (id INTEGER PRIMARY KEY, {columns})").insert("users", [(1, "Alex", "a@example.org")])
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id REFERENCES users, content)")
    db.insert("notes", [(1, 1, "private")]).apply("tidy_purge", "notes", 1)
    db.script("DELETE FROM users").insert("users", [(1, "Alex", "b@example.org")])
    db.refuses("conflict.*users", "tidy_undo")


def test_a_merges_plan_does_not_pass_to_another_canonical(db):
    plan = db.texts("a", "a").call("tidy_merge", "m", [[2, 1]])["plan"]
    db.script("REPLACE INTO m (id, text) VALUES (1, 'another')")
    db.refuses("no longer what this would do", "tidy_merge", "m", [[2, 1]], plan=plan, apply=True)


def test_an_ordinary_edit_of_a_parent_does_not_block_undo(db):
    db.script("CREATE TABLE users (id INTEGER PRIMARY KEY, name, credits)").insert("users", [(1, "Ada", 10)])
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, user_id REFERENCES users, content)")
    db.insert("notes", [(1, 1, "private")]).apply("tidy_purge", "notes", 1)
    assert db.script("UPDATE users SET credits = 9").call("tidy_undo")["ids"] == [1]
