"""Our triggers never break the application, and every kind of index stays true through a batch."""

import pytest

from support.hosts import ERRORS, Db

SLUG = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)"


def found(db, word):
    return db.one("SELECT count(*) FROM notes_fts WHERE notes_fts MATCH ?", word)


@pytest.mark.parametrize("recursive", [0, 1])
@pytest.mark.parametrize(
    "notes",
    [
        "(id INTEGER PRIMARY KEY, slug UNIQUE, content)",
        "(id TEXT PRIMARY KEY, slug UNIQUE, content)",
        "(id TEXT PRIMARY KEY, slug UNIQUE, content) WITHOUT ROWID",
        "(id, slug UNIQUE, content, PRIMARY KEY (id, slug))",
    ],
)
def test_replace_leaves_no_old_text(db, notes, recursive):
    db.script(f"CREATE TABLE notes {notes}").insert("notes", [(1, "a", "first")]).call("tidy_setup", "notes", fts=True)
    app = db.another(load=False).script(f"PRAGMA recursive_triggers = {recursive}")
    app.rows(SLUG, 2, "a", "second")
    app.rows(SLUG, 2, "a", "third")
    app.script("DELETE FROM notes; INSERT INTO notes VALUES (1, 'b', 'fourth'), (3, 'c', 'fifth')")
    app.script("INSERT OR IGNORE INTO notes VALUES (4, 'c', 'ignored'); VACUUM")
    app.script("UPDATE OR REPLACE notes SET slug = 'b' WHERE slug = 'c'; VACUUM")
    app.script("INSERT INTO notes VALUES (5, 'd', 'sixth'); UPDATE notes SET content = 'seventh' WHERE slug = 'b'")
    words = ["first", "second", "third", "fourth", "fifth", "ignored", "sixth", "seventh"]
    assert [found(app, word) for word in words] == [0, 0, 0, 0, 0, 0, 1, 1]
    assert db.findings() == []


def test_a_replace_that_updates_other_rows_leaves_no_old_text(db):
    db.script("CREATE TABLE notes (id TEXT PRIMARY KEY, up REFERENCES notes ON DELETE SET NULL, content)")
    db.insert("notes", [("a", None, "first"), ("b", "a", "child")]).call("tidy_setup", "notes", fts=True)
    app = db.another(load=False).script("PRAGMA foreign_keys = ON; REPLACE INTO notes VALUES ('a', NULL, 'second')")
    assert [found(app, word) for word in ("first", "second", "child")] == [0, 1, 1]


def test_a_table_with_no_key_gets_no_index(db):
    db.script("CREATE TABLE notes (content)").refuses("no primary key", "tidy_setup", "notes", fts=True)


def external(db, options, value="{}.content"):
    new, old = value.format("new"), value.format("old")
    return db.script(
        f"""CREATE TABLE notes (id INTEGER PRIMARY KEY, content);
        CREATE VIRTUAL TABLE notes_fts USING fts5(content, {options});
        CREATE TRIGGER added AFTER INSERT ON notes BEGIN
          INSERT INTO notes_fts (rowid, content) VALUES (new.id, {new}); END;
        CREATE TRIGGER gone AFTER DELETE ON notes BEGIN
          INSERT INTO notes_fts (notes_fts, rowid, content) VALUES ('delete', old.id, {old}); END;
        INSERT INTO notes VALUES (1, 'keeper'), (2, 'old secret words')"""
    )


@pytest.mark.parametrize("edit", ["new plain text", "old secret", "secret old words too", "old old words"])
@pytest.mark.parametrize("detail", ["full", "column", "none"])
@pytest.mark.parametrize("checks", [None, "stale_index", "missing_trigger"])
def test_purging_an_edited_row_unindexes_its_old_text_or_refuses(db, detail, edit, checks):
    external(db, f"content=notes, content_rowid=id, detail={detail}")
    db.rows("UPDATE notes SET content = ? WHERE id = 2", edit)
    if detail != "full":
        db.refuses("out of step.*tidy_repair", "tidy_purge", "notes", 2, apply=True)
        db.call("tidy_repair", checks=checks, apply=True)
    db.apply("tidy_purge", "notes", 2)
    assert [found(db, word) for word in ("old", "secret", "words", "keeper")] == [0, 0, 0, 1]
    db.check_index("notes_fts")


def test_undo_keeps_an_entrys_locale(tmp_path):
    db = Db("apsw", tmp_path / "test.db").script(
        """CREATE TABLE notes (id INTEGER PRIMARY KEY, content);
        CREATE VIRTUAL TABLE notes_fts USING fts5(content, locale=1);
        CREATE TRIGGER added AFTER INSERT ON notes BEGIN
          INSERT INTO notes_fts (rowid, content) VALUES (new.id, fts5_locale('de', new.content)); END;
        CREATE TRIGGER edited AFTER UPDATE ON notes BEGIN
          UPDATE notes_fts SET content = fts5_locale('de', new.content) WHERE rowid = old.id; END;
        CREATE TRIGGER gone AFTER DELETE ON notes BEGIN DELETE FROM notes_fts WHERE rowid = old.id; END;
        INSERT INTO notes VALUES (1, 'Guten Tag'), (2, 'Bonjour');
        UPDATE notes_fts SET content = fts5_locale('fr', 'Bonjour') WHERE rowid = 2"""
    )
    assert db.findings() == []
    db.apply("tidy_purge", "notes", [1, 2])
    db.another().call("tidy_undo")
    assert db.rows("SELECT content, fts5_get_locale(notes_fts, 0) FROM notes_fts") == [
        ("Guten Tag", "de"),
        ("Bonjour", "fr"),
    ]


def test_a_doubled_entry_is_found_and_mended(db):
    db.script(
        """CREATE TABLE notes (id TEXT PRIMARY KEY, content); INSERT INTO notes VALUES ('a', 'hello');
        CREATE VIRTUAL TABLE notes_fts USING fts5(id UNINDEXED, content);
        INSERT INTO notes_fts VALUES ('a', 'hello'), ('a', 'hello')"""
    )
    assert db.findings() == [("stale_index", "notes_fts", 1)]
    db.apply("tidy_repair")
    assert (db.findings(), found(db, "hello")) == ([], 1)


def test_a_missing_tokenizer_fails_the_preview(db):
    external(db, "content=notes, content_rowid=id, tokenize=porter")
    db.script("PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, 'porter', 'jieba')")
    with pytest.raises(ERRORS, match="tokenizer"):
        db.another().call("tidy_purge", "notes", 2)
