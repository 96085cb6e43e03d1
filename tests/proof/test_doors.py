"""Every call that removes rows passes the proof, and waives only what it states."""

import json
import re

import pytest

from support.hosts import ERRORS, warned

PAIRS = {
    "another status": (
        "events",
        """CREATE TABLE events (id INTEGER PRIMARY KEY, summary, outcome, created_at);
        INSERT INTO events VALUES (1, 'Export done', 'fine', 1750000000), (2, 'Export done', 'broken', 1750000005)""",
    ),
    "one is shelved": (
        "memories",
        """CREATE TABLE memories (id INTEGER PRIMARY KEY, content, shelved);
        INSERT INTO memories VALUES (1, 'Rows on Sundays', 1), (2, 'Rows on Sundays', 0)""",
    ),
    "another attachment": (
        "notes",
        """CREATE TABLE notes (id INTEGER PRIMARY KEY, body); INSERT INTO notes VALUES (1, 'Ticket'), (2, 'Ticket');
        CREATE TABLE scans (note INTEGER PRIMARY KEY REFERENCES notes ON DELETE CASCADE, image);
        INSERT INTO scans VALUES (1, x'aa'), (2, x'bb')""",
    ),
    "keys that are names": (
        "notes",
        """CREATE TABLE notes (id TEXT PRIMARY KEY, body);
        INSERT INTO notes VALUES ('footer-web', 'Thank you'), ('footer-print', 'Thank you')""",
    ),
    "another parent": (
        "folders",
        """CREATE TABLE folders (id INTEGER PRIMARY KEY, name, parent_id REFERENCES folders);
        INSERT INTO folders VALUES (1, 'Home', NULL), (2, 'Work', NULL), (3, 'Bills', 1), (4, 'Bills', 2)""",
    ),
    "another month's payment": (
        "payments",
        """CREATE TABLE payments (id INTEGER PRIMARY KEY, description, amount, created_at);
        INSERT INTO payments VALUES (1, 'Gym', 35, '2025-05-01'), (2, 'Gym', 35, '2025-06-01')""",
    ),
    "another count": (
        "items",
        """CREATE TABLE items (id INTEGER PRIMARY KEY, description, shelf_count);
        INSERT INTO items VALUES (1, 'Blue mug', 12), (2, 'Blue mug', 300)""",
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_no_door_takes_a_row_that_differs(db, name):
    table, script = PAIRS[name]
    before = db.script(script).snapshot()
    assert db.groups(table) == []
    assert db.apply("tidy_dedupe", table)["rows"] == db.apply("tidy_dedupe", table, purge=True)["rows"] == 0
    assert db.apply("tidy_clean")["rows"] == db.apply("tidy_clean", take="likely")["rows"] == 0
    db.call("tidy_policy", "copies", {"table": table, "do": "dedupe", "options": {"purge": True}, "max_fraction": 1})
    db.call("tidy_run", apply=True)
    assert (db.follow_doctor(), db.snapshot()) == ([], before)


MEMORIES = "CREATE TABLE memories (id INTEGER PRIMARY KEY, content, {}); INSERT INTO memories VALUES {};"
OWNERS = {
    "in JSON": MEMORIES.format(
        "extra", """(1, 'Rows', '{"user_id":"ines","n":70}'), (2, 'Rows', '{"user_id":"omar","n":80}')"""
    ),
    "nested in JSON": MEMORIES.format(
        "extra", """(1, 'Rows', '{"user":{"id":"ines"}}'), (2, 'Rows', '{"user":{"id":"omar"}}')"""
    ),
    "in JSON on one side": MEMORIES.format("extra", """(1, 'Rows', NULL), (2, 'Rows', '{"owner_email":"o@x.org"}')"""),
    "in a one-to-one table": MEMORIES.format("extra", "(1, 'Rows', 70), (2, 'Rows', 80)")
    + """CREATE TABLE details (memory INTEGER PRIMARY KEY REFERENCES memories, account_id);
    INSERT INTO details VALUES (1, 'ines'), (2, 'omar')""",
    "in a column": MEMORIES.format("extra, customer", "(1, 'Rows', 70, 'ines'), (2, 'Rows', 80, 'omar')"),
    "behind a session": MEMORIES.format("session_id, extra", "(1, 'Rows', 'sa', 70), (2, 'Rows', 'sb', 70)")
    + "CREATE TABLE sessions (id PRIMARY KEY, user_id); INSERT INTO sessions VALUES ('sa', 'ines'), ('sb', 'omar')",
    "in a partition": MEMORIES.format("extra", "(1, 'Rows', 70), (2, 'Rows', 80)")
    + """CREATE VIRTUAL TABLE memories_vec USING vec0(user_id TEXT PARTITION KEY, embedding float[1]);
    INSERT INTO memories_vec (rowid, user_id, embedding) VALUES (1, 'ines', '[1]'), (2, 'omar', '[1]')""",
}


def advised(report):
    """The options that a report's warnings tell a caller to add."""
    options = {}
    for added in re.findall(r'(?m), add (".*)$', warned(report)):
        options |= json.loads("{" + added + "}")
    return options


@pytest.mark.parametrize("name", OWNERS)
def test_nothing_but_a_scope_joins_two_owners(db, name):
    db.with_vectors().script(OWNERS[name])
    for options in ({}, {"strict": False}, {"text": "content"}, {"roles": {"extra": "bookkeeping"}}):
        for _ in range(3):
            report = db.call("tidy_dedupe", "memories", purge=True, suggest=True, **options)
            assert report["rows"] == 0 and "wider" not in report
            options = options | advised(report)
    assert db.call("tidy_clean", table="memories", take=["likely", "copies:possible"])["rows"] == 0
    assert (db.follow_doctor(), db.ids("memories")) == ([], [1, 2])


@pytest.mark.parametrize("name", ["in JSON", "in a column", "in a partition"])
def test_a_verdict_does_not_join_two_owners(db, name):
    db.with_vectors().script(OWNERS[name])
    db.refuses("whose", "tidy_decide", "memories", [[1, 2, "same"]], purge=True, apply=True)


def test_a_scope_waives_the_owners_that_it_leaves_out(db):
    report = db.script(OWNERS["in JSON"]).call("tidy_dedupe", "memories", scope=[], roles={"extra": "bookkeeping"})
    assert report["ids"] == [2] and any("says whose" in assumed["sentence"] for assumed in report["assumes"])


def test_a_path_in_json_can_be_waived(db):
    db.script(MEMORIES.format("extra", """(1, 'Rows', '{"run":70,"k":"a"}'), (2, 'Rows', '{"run":80,"k":"a"}')"""))
    options = advised(db.call("tidy_dedupe", "memories"))
    assert options == {"roles": {"extra$.run": "bookkeeping"}}
    assert db.call("tidy_dedupe", "memories", **options)["ids"] == [2]


def test_a_republished_post_joins_its_first_issue_and_no_other(db):
    db.script("""
        CREATE TABLE blog (id INTEGER PRIMARY KEY); INSERT INTO blog VALUES (1);
        CREATE TABLE item (id INTEGER PRIMARY KEY, guid NOT NULL, title, content, url, date INTEGER, seen, starred,
                           id_blog REFERENCES blog ON DELETE CASCADE, UNIQUE (id_blog, guid));
        CREATE TABLE itemtag (id_tag, id_item REFERENCES item ON DELETE CASCADE, PRIMARY KEY (id_tag, id_item));
        INSERT INTO item VALUES (1, 'p81', 'Bees', 'They dance.', '/81', 1750000000, 1, 0, 1),
            (2, 'p85', 'Bees', 'They dance.', '/81', 1750000700, 0, 1, 1),
            (3, 'p90', 'Digest', 'Read on.', '/90', 1750100000, 0, 0, 1),
            (4, 'p99', 'Digest', 'Read on.', '/99', 1750900000, 0, 0, 1);
        INSERT INTO itemtag VALUES (40, 1)""")
    report = db.call("tidy_dedupe", "item", suggest=True)
    assert report["rows"] == 0 and "wider" not in report
    combine = {"seen": "max", "starred": "max"}
    db.apply("tidy_dedupe", "item", text=["title", "content", "url"], combine=combine, purge=True)
    assert db.rows("SELECT id, seen, starred FROM item") == [(1, 1, 1), (3, 0, 0), (4, 0, 0)]
    assert db.rows("SELECT * FROM itemtag") == [(40, 1)]


def test_a_named_purge_follows_proved_references(db):
    first, second = "mem-5c1e9b7a40d2", "mem-e83f06a1c9b4"
    db.with_vectors().script(f"""
        CREATE TABLE memories (id INTEGER PRIMARY KEY, node TEXT UNIQUE, content);
        INSERT INTO memories VALUES (1, '{first}', 'Rows'), (2, '{second}', 'Goes rowing');
        CREATE VIRTUAL TABLE memories_vec USING vec0(embedding float[1]);
        INSERT INTO memories_vec (rowid, embedding) VALUES (1, '[1]'), (2, '[2]');
        CREATE TABLE edges (source_id NOT NULL, target_id NOT NULL, UNIQUE (source_id, target_id));
        INSERT INTO edges VALUES ('{second}', '{first}')""")
    assert set(db.column("SELECT basis FROM tidy_references('memories')")) == {"proved"}
    state = "SELECT (SELECT group_concat(rowid) FROM memories_vec), (SELECT count(*) FROM edges)"
    for call in (("tidy_purge", "memories", 2), ("tidy_merge", "memories", [[2, 1]])):
        db.apply(*call)
        assert db.rows(state) == [("1", 0)]
        db.call("tidy_undo")
        assert db.rows(state) == [("1,2", 1)]


@pytest.fixture
def libsql(db):
    """To stock SQLite, libSQL's vector index is an index with no entries, on a function that it lacks."""
    db.script("""
        CREATE TABLE notes (id INTEGER PRIMARY KEY, content, embedding F32_BLOB(1));
        CREATE INDEX notes_near ON notes (abs(embedding)) WHERE 0;
        INSERT INTO notes VALUES (1, 'Rows', x'0000803f'), (2, 'Rows', x'0000803f'), (3, 'Swims', x'00000040');
        CREATE TABLE notes_near_shadow (index_key INTEGER PRIMARY KEY, data);
        INSERT INTO notes_near_shadow SELECT id, x'00' FROM notes;
        PRAGMA writable_schema = ON;
        UPDATE sqlite_master SET sql = 'CREATE INDEX notes_near ON notes (libsql_vector_idx(embedding))'
        WHERE name = 'notes_near'""")
    return db.another()


def test_a_table_with_libsqls_vector_index_is_read_truly_and_not_written(libsql):
    assert libsql.one("SELECT count(*) FROM notes") == 0
    assert libsql.one("SELECT rows FROM tidy_scan WHERE table_name = 'notes'") == 3
    ((rows, summary),) = libsql.rows("SELECT rows, summary FROM tidy_findings WHERE rule = 'copies'")
    assert rows == 1 and "needs libSQL as the host" in summary
    assert "needs libSQL as the host" in warned(libsql.call("tidy_clean"))
    libsql.refuses("needs libSQL as the host", "tidy_clean", apply=True)
    libsql.refuses("needs libSQL as the host", "tidy_purge", "notes", 3, apply=True)


def test_a_mention_in_a_table_with_libsqls_vector_index_holds_a_row(libsql):
    keys = ["0b6f3c52-8e1d-4a97-b3f4-52d1c8a7e960", "d41c7e09-35ab-4f62-9c18-7be0a4f5d213"]
    libsql.script("CREATE TABLE facts (id PRIMARY KEY, content)").insert("facts", [(key, "Rows") for key in keys])
    libsql.rows("UPDATE notes SET content = json_object('about', ?) WHERE id = 2", keys[1])
    assert "notes.content may point at it" in libsql.held("facts")[keys[1]]


ENGRAM = """
CREATE TABLE sessions (id PRIMARY KEY, project, directory); CREATE TABLE user_prompts (session_id, content);
CREATE TABLE observations (id INTEGER PRIMARY KEY, sync_id, session_id, type, title, content, tool_name, project,
                           topic_key, created_at, {});
INSERT INTO observations (id, sync_id, title, content) VALUES
    (1, 'obs-5c1e9b7a40d2e6f1', 'Cache', 'Is off'), (2, 'obs-e83f06a1c9b47d20', 'Cache', 'Is off');"""


@pytest.mark.parametrize("column", ["org", "tenant_id", "mood"])
def test_a_preset_does_not_vouch_for_a_new_column(db, column):
    db.script(ENGRAM.format(column))
    assert db.call("tidy_clean")["ids"] == [2]
    report = db.script(f"UPDATE observations SET {column} = 'v' || id").call("tidy_dedupe", "observations")
    assert (report["rows"], bool(advised(report))) == (0, column == "mood")


def test_a_preset_does_not_vouch_for_a_new_table(db):
    db.script(ENGRAM.format("org") + "CREATE TABLE memory_relations (source_id, target_id); CREATE TABLE stars (x)")
    db.script("INSERT INTO memory_relations VALUES ('obs-e83f06a1c9b47d20', NULL); INSERT INTO stars VALUES (2)")
    assert db.call("tidy_clean")["rows"] == 0
    assert db.script("DELETE FROM stars").apply("tidy_clean")["ids"] == [2]
    assert db.column("SELECT source_id FROM memory_relations") == ["obs-5c1e9b7a40d2e6f1"]


def test_references_are_found_among_many_tables_with_random_keys(db):
    for number in range(30):
        db.script(f"CREATE TABLE t{number} (id TEXT PRIMARY KEY COLLATE NOCASE, up)")
        parent = f"(SELECT lower(max(id)) FROM t{number - 1})" if number else "NULL"
        db.script(f"INSERT INTO t{number} VALUES (hex(randomblob(15)) || 'A1', {parent})")
    assert db.rows("SELECT from_table, from_column, basis FROM tidy_references('t20')") == [("t21", "up", "proved")]


@pytest.mark.parametrize("none", ["0", "-1", "''", "'top'"])
def test_a_value_that_stands_for_none_is_not_repaired(db, none):
    before = db.script(f"""
        CREATE TABLE menus (id INTEGER PRIMARY KEY, name, up DEFAULT {none} REFERENCES menus ON DELETE CASCADE);
        INSERT INTO menus VALUES (1, 'Main', {none}), (2, 'Edit', 1), (3, 'Paste', 2)""").snapshot()
    assert db.apply("tidy_repair")["rows"] == 0
    assert (db.follow_doctor(), db.snapshot()) == ([], before)


def test_a_repair_does_not_cascade_into_sound_rows(db):
    db.script("""
        CREATE TABLE menus (id INTEGER PRIMARY KEY, name, up REFERENCES menus ON DELETE CASCADE);
        INSERT INTO menus VALUES (1, 'Main', 77), (2, 'Edit', 1), (3, 'Stray', 88), (4, 'Top', NULL)""")
    db.apply("tidy_repair")
    assert db.ids("menus") == [1, 2, 4]


@pytest.mark.parametrize(
    "texts",
    [
        ("Works from Leeds", "Works from Porto"),
        ("Mia is the reviewer", "Tom is the reviewer"),
        ("Eats meat", "Has stopped and is vegan now"),
        ("online", "offline"),
        ("住在东京", "住在大阪"),
        ("The limit is 10 per day", "The limit is 25 per day"),
        ("Prefers tabs for indenting", "Prefers spaces for indenting"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"purge": True}, {"mode": "normalized"}, {"text": "content", "scope": []}])
def test_a_fact_that_changed_back_stays_the_newest(db, texts, options):
    db.script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content, created_at)").call("tidy_setup", "memories")
    db.insert("memories", [(None, texts[at % 2], f"202{at}-01-01") for at in range(3)])
    for call in (lambda: db.apply("tidy_dedupe", "memories", **options), lambda: db.apply("tidy_clean")):
        call()
        assert db.one("SELECT content FROM memories_active ORDER BY created_at DESC") == texts[0]


@pytest.mark.parametrize("options", [{}, {"text": "content"}, {"text": "content", "scope": []}])
@pytest.mark.parametrize("column", ["user_id", "payload", "pinned"])
def test_a_column_that_came_after_the_set_up_counts(db, column, options):
    db.script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content, created_at)")
    db.call("tidy_setup", "memories", **options)
    db.script(f"ALTER TABLE memories ADD {column}")
    db.insert("memories", [(1, "Rows", "2020-01-01", 0), (2, "Rows", "2020-01-02", 1)])
    db.apply("tidy_dedupe", "memories", purge=True)
    assert db.ids("memories") == ([2] if column == "pinned" else [1, 2])
    assert db.call("tidy_prune", "memories", {"older_than": "1 day"})["rows"] == (0 if column == "pinned" else 2)


def test_an_age_spares_an_edited_row_unless_the_time_is_named(db):
    db.script("CREATE TABLE notes (id INTEGER PRIMARY KEY, body, created_at, updated_at)")
    db.script("INSERT INTO notes VALUES (1, 'a', '2020-01-01', datetime()), (2, 'b', '2020-01-01', '2020-02-01')")
    assert db.call("tidy_prune", "notes", {"older_than": "30 days"})["ids"] == [2]
    assert db.call("tidy_prune", "notes", {"older_than": "30 days"}, time="created_at")["ids"] == [1, 2]


def test_a_likely_reference_holds_a_search_and_refuses_a_name(db):
    db.script("""CREATE TABLE notes (id INTEGER PRIMARY KEY, body, created_at);
        INSERT INTO notes VALUES (1, 'a', '2020-01-01'), (2, 'a', '2020-01-02');
        CREATE TABLE stickies (note_id); INSERT INTO stickies VALUES (2)""")
    assert db.apply("tidy_dedupe", "notes", purge=True)["rows"] == 0
    assert db.call("tidy_prune", "notes", {"older_than": "1 day"})["ids"] == [1]
    db.refuses("stickies.note_id", "tidy_purge", "notes", 2, apply=True)
    db.refuses("stickies.note_id", "tidy_merge", "notes", [[2, 1]], apply=True)
    db.apply("tidy_merge", "notes", [[2, 1]], follow="likely")
    assert db.column("SELECT note_id FROM stickies") == [1]
    assert db.script("ALTER TABLE stickies RENAME TO audit_log").call("tidy_purge", "notes", 1)["ids"] == [1]


TEAMS = """CREATE TABLE teams (id INTEGER PRIMARY KEY, name, created_at);
INSERT INTO teams VALUES (1, 'Nobody', datetime()), (2, 'Reds', '2020-01-01'), (3, 'Blues', '2020-01-01');
CREATE TABLE kits (id INTEGER PRIMARY KEY, {}); INSERT INTO kits VALUES (7, 2);"""


@pytest.mark.parametrize("column", ["x REFERENCES teams ON DELETE RESTRICT", "team_id REFERENCES teams"])
def test_neither_restrict_nor_an_owner_becomes_null(keyed, column):
    keyed.script(TEAMS.format(column)).refuses("kits", "tidy_purge", "teams", 2, apply=True)
    assert keyed.apply("tidy_prune", "teams", {"older_than": "1 day"})["ids"] == [3]
    keyed.script("PRAGMA foreign_keys = OFF; DELETE FROM teams WHERE id = 2").apply("tidy_repair")
    keyed.follow_doctor()
    assert keyed.rows("SELECT * FROM kits") == [(7, 2)]


def test_a_stored_reference_whose_column_was_renamed_still_stops_a_purge(db):
    db.texts("a", "b").script("CREATE TABLE r (source); INSERT INTO r VALUES (2)")
    db.call("tidy_setup", "m", references=[{"table": "r", "column": "source"}], triggers=False)
    db.script("ALTER TABLE r RENAME source TO origin").refuses("r.origin", "tidy_purge", "m", 2, apply=True)


def test_set_default_sets_the_default(keyed):
    keyed.script(TEAMS.format("team_id DEFAULT 1 REFERENCES teams ON DELETE SET DEFAULT"))
    keyed.apply("tidy_purge", "teams", 2)
    assert keyed.rows("SELECT * FROM kits") == [(7, 1)]


def test_a_merge_drops_no_row_that_nobody_named(db):
    db.script("""CREATE TABLE members (id INTEGER PRIMARY KEY, name); INSERT INTO members VALUES (1, 'Jo'), (2, 'Joe');
        CREATE TABLE cards (member INTEGER PRIMARY KEY REFERENCES members, stamps);
        INSERT INTO cards VALUES (1, 30), (2, 900)""")
    with pytest.raises(ERRORS, match="lose its stamps") as refusal:
        db.call("tidy_merge", "members", [[2, 1]], apply=True)
    db.script(str(refusal.value).split("first: ")[1])
    assert db.apply("tidy_merge", "members", [[2, 1]])["rows"] == 1


def test_a_relabel_drops_no_row_with_another_value(db):
    db.script("""CREATE TABLE options (project, name, value, PRIMARY KEY (project, name));
        INSERT INTO options VALUES ('Api', 'port', 80), ('api', 'port', 443)""")
    db.refuses("lose its value", "tidy_relabel", "project", {"Api": "api"}, apply=True)


def test_a_merge_into_a_row_that_the_application_deleted_refuses(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, deleted_at)")
    db.insert("m", [(1, "a", "2025-01-01"), (2, "b", None)]).refuses("is retired", "tidy_merge", "m", [[2, 1]])


def test_a_prune_of_messages_leaves_a_fresh_memory(db):
    db.script("""
        CREATE TABLE chats (id INTEGER PRIMARY KEY, created_at);
        INSERT INTO chats VALUES (1, '2020-01-01'), (2, '2020-01-01');
        CREATE TABLE messages (id INTEGER PRIMARY KEY, chat_id REFERENCES chats ON DELETE CASCADE,
                               role, content, created_at);
        INSERT INTO messages SELECT id, id, 'user', 'Hello', created_at FROM chats;
        CREATE TABLE memories (id INTEGER PRIMARY KEY, chat_id REFERENCES chats ON DELETE CASCADE,
                               content, created_at);
        INSERT INTO memories VALUES (1, 1, 'Rows', datetime()), (2, 2, 'Swims', '2020-01-01')""")
    db.apply("tidy_prune", "messages", {"older_than": "30 days"})
    assert db.ids("memories") == db.ids("chats") == [1]


@pytest.mark.parametrize(
    "texts",
    [
        ("The plot is 4² metres", "The plot is 42 metres"),
        ("Water is H₂O", "Water is H2O"),
        ("Send it to IT", "Send it to it"),
        ("Draws 5 mA", "Draws 5 MA"),
        ("The link does 10 Mb a second", "The link does 10 MB a second"),
        ("Run ls -r", "Run ls -R"),
        ("Then git add .", "Then git add .."),
        ("It shipped?", "It shipped."),
        ("The wifi password is Tulip", "The wifi password is tulip"),
        ("Open /srv/Data", "Open /srv/data"),
        ("if a:\n  b()\n  c()", "if a:\n  b()\nc()"),
    ],
)
@pytest.mark.parametrize("mode", ["normalized", "similar"])
def test_normalizing_does_not_join_two_meanings(db, texts, mode):
    assert db.texts(*texts).call("tidy_dedupe", "m", mode=mode)["rows"] == 0
    assert db.call("tidy_clean", take="likely")["rows"] == 0


def test_normalizing_joins_two_spellings(db):
    db.texts("Rows on Sundays.", "rows  on sundays", "ROWS ON SUNDAYS!")
    assert db.call("tidy_dedupe", "m", mode="normalized")["ids"] == [2, 3]


@pytest.mark.parametrize("towns", ["OLOL", "OLOLO", "OLPOLP", "OLOPL", "OLLOOL", "OLPLOP"])
def test_the_newest_row_says_the_same_however_often_a_fact_changed_back(db, towns):
    names = {"O": "Oslo", "L": "Lima", "P": "Pune"}
    db.texts(*(f"Lives in {names[town]}" for town in towns))
    assert db.apply("tidy_dedupe", "m", purge=True)["rows"] > 0
    assert db.one("SELECT text FROM m ORDER BY id DESC") == f"Lives in {names[towns[-1]]}"
