"""On a table that no preset knows, whatever may matter is kept, and the report says why."""

import json

import pytest

from support.hosts import warned

OWNED = {
    "embeddings (collection_id, id, content, PRIMARY KEY (collection_id, id))": [(1, "a", "tea"), (2, "a", "tea")],
    "order_lines (id INTEGER PRIMARY KEY, order_id, description, quantity)": [(1, 1, "Tea", 2), (2, 2, "Tea", 2)],
    "messages (id INTEGER PRIMARY KEY, session_id, role, content)": [(1, "a", "user", "yes"), (2, "b", "user", "yes")],
    "results (id INTEGER PRIMARY KEY, tool_call_id, content)": [(1, "call_1", "ok"), (2, "call_2", "ok")],
    "notes (id INTEGER PRIMARY KEY, folder NOT NULL REFERENCES notes, body)": [(1, 1, "hi"), (2, 2, "hi")],
    "parts (id INTEGER PRIMARY KEY, sheet, position, text, UNIQUE (sheet, position))": [(1, 1, 0, "a"), (2, 2, 0, "a")],
    "pieces (id INTEGER PRIMARY KEY, message_id, text)": [(1, "a", "ok"), (2, "b", "ok")],
    "chat_items (id INTEGER PRIMARY KEY, session_id, content)": [(1, "a", "ok"), (2, "a", "ok")],
    "lines (id INTEGER PRIMARY KEY, session_id, message_data)": [(1, "a", "ok"), (2, "a", "ok")],
    "observations (id INTEGER PRIMARY KEY, entity_name, content)": [(1, "Ada", "Likes tea"), (2, "Bob", "Likes tea")],
    "memories (id INTEGER PRIMARY KEY, teamId, memory)": [(1, "a", "Likes tea"), (2, "b", "Likes tea")],
}


@pytest.mark.parametrize("table", OWNED)
def test_equal_texts_of_two_owners_both_stay(db, table):
    name = table.split()[0]
    before = db.script(f"CREATE TABLE {table}").insert(name, OWNED[table]).snapshot()
    report = db.apply("tidy_dedupe", name, purge=True)
    assert report["rows"] == db.apply("tidy_clean")["rows"] == 0
    assert '"scope"' in warned(report)
    assert (db.follow_doctor(), db.snapshot()) == ([], before)
    assert db.call("tidy_dedupe", name, text=report["text"], scope=[])["rows"] == 1


@pytest.mark.parametrize(
    ("table", "text", "column", "values"),
    [
        ("chats", "title", "chat", ['{"messages":["a"]}', '{"messages":["b"]}']),
        ("customers", "name", "address", ["1 Elm St", "9 Oak St"]),
        ("notes", "title", "amount", [5, 7]),
    ],
)
def test_a_copy_with_another_payload_is_held(db, table, text, column, values):
    db.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, {text}, {column})")
    db.insert(table, [(None, "New Chat", value) for value in values])
    assert db.apply("tidy_dedupe", table, purge=True)["rows"] == 0
    assert db.rows("SELECT id, why FROM dup_rows(?) WHERE why IS NOT NULL", table) == [(2, f"differs in {column}")]
    assert db.call("tidy_dedupe", table, text=text)["ids"] == [2]


@pytest.mark.parametrize("column", ["origin_hash REFERENCES origins", "origin UNIQUE REFERENCES origins"])
def test_a_foreign_key_is_never_bookkeeping(db, column):
    keys = ["7c9e6679-7425-40de-944b-e07fc1f90ae7", "16fd2706-8baf-433b-82eb-8c7fada847da"]
    db.script(f"CREATE TABLE origins (id PRIMARY KEY); CREATE TABLE notes (id INTEGER PRIMARY KEY, body, {column})")
    db.insert("origins", [(key,) for key in keys]).insert("notes", [(None, "hi", key) for key in keys])
    assert db.held("notes", strict=True) == {2: f"differs in {column.split()[0]}"}


@pytest.mark.parametrize(
    ("table", "column", "rows"),
    [
        ("memories", "user_hash", 0),
        ("memories", "secret_hash", 0),
        ("memories", "access", 0),
        ("memories", "token", 0),
        ("food_log", "created_at", 0),
        ("calendar_events", "created_at", 0),
        ("events", "started_at", 0),
        ("grades", "score", 0),
        ("memories", "tokens", 0),
        ("agent_events", "created_at", 0),
        ("log_entries", "created_at", 0),
        ("memories", "content_hash", 1),
        ("memories", "created_at", 1),
    ],
)
def test_a_whole_database_clean_takes_only_what_is_plainly_noise(db, table, column, rows):
    db.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, content, {column})")
    db.insert(table, [(1, "the same words", 1_767_225_600), (2, "the same words", 1_767_312_000)])
    assert db.call("tidy_clean")["rows"] == rows


def test_a_column_goes_only_once_it_is_waived(db):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, body, source, hits)")
    db.insert("notes", [(1, "hi", "web", 1), (2, "hi", "web", 5), (3, "hi", "mail", 1)])
    assert db.held("notes") == {2: "differs in hits", 3: "differs in source"}
    assert db.call("tidy_clean")["ids"] == []
    assert db.call("tidy_dedupe", "notes", roles={"hits": "bookkeeping"})["ids"] == [2]
    assert db.call("tidy_dedupe", "notes", strict=False)["ids"] == [2, 3]


def test_a_transcript_loses_only_what_was_written_twice(db):
    db.script("CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, created_at)")
    db.insert("messages", [(None, "s", "user", "continue", 1_767_225_600 + at) for at in (0, 0.03, 300)])
    report = db.call("tidy_dedupe", "messages")
    assert report["rows"] == 0 and '"gap"' in warned(report)
    assert db.call("tidy_dedupe", "messages", gap=1)["ids"] == [2]


NOTES = """CREATE TABLE notes (id INTEGER PRIMARY KEY, content);
INSERT INTO notes VALUES (1, 'same'), (2, 'same'), (3, 'other');"""
LIKELY = {
    "a unique column": (
        """CREATE TABLE memories (id INTEGER PRIMARY KEY, content_hash TEXT UNIQUE, content);
        INSERT INTO memories VALUES (1, 'h1', 'same'), (2, 'h2', 'same'), (3, 'h3', 'other');
        CREATE TABLE memory_graph (source_hash TEXT, target_hash TEXT); INSERT INTO memory_graph VALUES ('h2', 'h3')""",
        "memories",
        2,
        [("memory_graph", "source_hash", "content_hash"), ("memory_graph", "target_hash", "content_hash")],
    ),
    "a composite key": (
        """CREATE TABLE facts (thread_id, ns, fact_id, content, PRIMARY KEY (thread_id, ns, fact_id));
        INSERT INTO facts VALUES ('t', '', 1, 'same'), ('t', '', 2, 'same');
        CREATE TABLE writes (thread_id, ns, fact_id, idx, PRIMARY KEY (thread_id, ns, fact_id, idx));
        INSERT INTO writes VALUES ('t', '', 1, 0), ('t', '', 2, 0)""",
        "facts",
        ["t", "", 2],
        [("writes", "thread_id, ns, fact_id", "thread_id, ns, fact_id")],
    ),
    "an irregular plural": (
        NOTES.replace("notes", "addresses") + "CREATE TABLE orders (address_id); INSERT INTO orders VALUES (2)",
        "addresses",
        2,
        [("orders", "address_id", "id")],
    ),
    "no suffix": (
        NOTES + "CREATE TABLE stars (note INTEGER); INSERT INTO stars VALUES (2)",
        "notes",
        2,
        [("stars", "note", "id")],
    ),
    "the ends of a link": (
        NOTES + "CREATE TABLE links (src INTEGER, dst INTEGER); INSERT INTO links VALUES (2, 3)",
        "notes",
        2,
        [("links", "src", "id"), ("links", "dst", "id")],
    ),
    "a type and an id": (
        NOTES + "CREATE TABLE likes (item_type, item_id); INSERT INTO likes VALUES ('note', 2), ('photo', 1)",
        "notes",
        2,
        [("likes", "item_id", "id")],
    ),
    "vectors under the same keys": (
        NOTES + "CREATE TABLE note_embeddings (id INTEGER PRIMARY KEY, embedding);"
        "INSERT INTO note_embeddings VALUES (1, '[1,2]'), (2, '[1,2]')",
        "notes",
        2,
        [("note_embeddings", "id", "id")],
    ),
    "a JSON list": (
        NOTES + "CREATE TABLE digests (note_ids); INSERT INTO digests VALUES ('[2,3]')",
        "notes",
        2,
        [("digests", "note_ids", "id")],
    ),
}


@pytest.mark.parametrize("name", LIKELY)
def test_a_likely_reference_is_listed_and_respected(db, name):
    script, table, key, expected = LIKELY[name]
    before, child = db.script(script).snapshot(), expected[0][0]
    listed = "SELECT from_table, from_column, to_column FROM tidy_references(?) WHERE basis = 'likely'"
    assert db.rows(listed, table) == expected
    db.refuses(f"{child}.* seems to point at", "tidy_purge", table, [key])
    assert "seems to point at it" in warned(db.call("tidy_dedupe", table, strict=True, expect=0))
    assert (db.follow_doctor(), db.snapshot()) == ([], before)
    options = [json.loads(option)[0] for option in db.column("SELECT option FROM tidy_references(?)", table)]
    report = db.apply("tidy_dedupe", table, strict=True, purge=True, references=options)
    assert (report["ids"], report["references"][0]["table"]) == ([key], child)


def test_a_generic_foreign_key_points_only_at_its_own_model(db):
    db.script("""
        CREATE TABLE django_content_type (id INTEGER PRIMARY KEY, app_label, model);
        INSERT INTO django_content_type VALUES (1, 'shop', 'note'), (2, 'shop', 'orderline');
        CREATE TABLE shop_note (id INTEGER PRIMARY KEY, body); CREATE TABLE blog_note (id INTEGER PRIMARY KEY, body);
        CREATE TABLE shop_orderline (id INTEGER PRIMARY KEY, price);
        INSERT INTO shop_note VALUES (1, 'Call Bob'), (2, 'Call Bob'), (3, 'Other');
        INSERT INTO blog_note VALUES (1, 'a'), (2, 'b'); INSERT INTO shop_orderline VALUES (1, 5), (2, 5);
        CREATE TABLE tagged (id INTEGER PRIMARY KEY, object_id INTEGER NOT NULL,
                             content_type_id INTEGER NOT NULL REFERENCES django_content_type);
        INSERT INTO tagged VALUES (1, 2, 1), (2, 2, 2);
    """)
    assert db.rows("SELECT * FROM tidy_references('blog_note')") == []
    assert db.call("tidy_clean")["rows"] == 0
    option = json.loads(db.one("SELECT option FROM tidy_references('shop_note')"))
    db.apply("tidy_dedupe", "shop_note", purge=True, references=option)
    assert db.column("SELECT object_id FROM tagged ORDER BY id") == [1, 2]


@pytest.mark.parametrize(
    "table",
    [
        "episodes (rowid INTEGER PRIMARY KEY, content)",
        "note_embeddings (id INTEGER PRIMARY KEY AUTOINCREMENT, embedding)",
        "note_embeddings (id INTEGER PRIMARY KEY, model_id)",
    ],
)
def test_a_key_that_only_counts_its_own_rows_is_no_reference(db, table):
    db.script("CREATE TABLE notes (id TEXT PRIMARY KEY, content); INSERT INTO notes VALUES ('1', 'a'), ('2', 'a')")
    db.script(f"CREATE TABLE {table}").insert(table.split()[0], [(1, "x"), (2, "y")])
    assert db.rows("SELECT * FROM tidy_references('notes')") == []


@pytest.mark.parametrize(
    ("columns", "kept", "copy", "taken"),
    [
        ("content, cancelled_at", "2026-01-01", None, 0),
        ("content, dismissedAt", "2026-01-01", None, 0),
        ("content, replaced_by", 9, None, 0),
        ("content, updated_at", "2026-01-01", None, 1),
        ("content, strength", "5mg", "10mg", 0),
        ("content, strength", 0.5, 0.9, 0),
        ("content, occurred_at", "2025-01-01", "2026-06-01", 0),
        ("title, score", 1, 7, 0),
        ("content, score", 1, 7, 0),
    ],
)
def test_a_clean_loses_only_bookkeeping(db, columns, kept, copy, taken):
    db.script(f"CREATE TABLE notes (id INTEGER PRIMARY KEY, created_at, {columns})")
    db.insert("notes", [(1, "2026-01-01", "Evening tablet", kept), (2, "2026-02-01", "Evening tablet", copy)])
    assert db.call("tidy_clean")["rows"] == taken


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        *((f"{name} (id INTEGER PRIMARY KEY, content)", "transcript") for name in ("sms", "ZMESSAGE", "mensajes")),
        ("episodic_memory (id INTEGER PRIMARY KEY, content, session_id, author_id)", "facts"),
        ("long_term_memories (id INTEGER PRIMARY KEY, task_description TEXT)", "facts"),
        ("events (id INTEGER PRIMARY KEY, content, session_id, author_id)", "transcript"),
    ],
)
def test_messages_are_told_from_memories(db, table, kind):
    assert db.script(f"CREATE TABLE {table}").call("tidy_profile", table.split()[0])["kind"] == kind


def test_a_name_without_matching_values_is_no_reference(db):
    db.script(NOTES + "CREATE TABLE imports (note_id); INSERT INTO imports VALUES ('evernote-71')")
    assert db.rows("SELECT * FROM tidy_references('notes')") == []


@pytest.mark.parametrize("empty", ["null", "[]", "{}"])
def test_empty_json_is_no_text_unless_the_column_is_named(db, empty):
    db.texts(empty, empty, "a fact", "a fact")
    assert [db.call("tidy_dedupe", "m", **options)["ids"] for options in ({}, {"text": "text"})] == [[4], [2, 4]]


def test_conversations_with_one_title_are_held(db):
    db.script("""
        CREATE TABLE chats (id INTEGER PRIMARY KEY, title);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, chat_id REFERENCES chats ON DELETE CASCADE, role, content);
        INSERT INTO chats VALUES (1, 'New chat'), (2, 'New chat');
        INSERT INTO messages VALUES (1, 1, 'user', 'Hello'), (2, 2, 'user', 'Hi')""")
    assert "its rows in messages differ" in db.held("chats", purge=True, scope=[])[2]
    db.script("UPDATE messages SET content = 'Hello'")
    assert "is a conversation" in db.held("chats", purge=True)[2]
    assert db.call("tidy_dedupe", "chats", scope=[])["ids"] == [2]


def test_an_option_of_one_table_is_not_taken_for_a_typo(db):
    db.texts("a").refuses('no option "text"; choose from', "tidy_clean", text="text")
