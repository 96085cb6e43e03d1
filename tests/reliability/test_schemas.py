import json

import pytest

from support.hosts import ERRORS, LIBRARY, Db, quoted, shell

ODD = 'o\'dd "na.me"; --{x} 表'


@pytest.mark.parametrize(
    ("definition", "keys"),
    [
        ("(id INTEGER PRIMARY KEY, text TEXT) STRICT", [1, 2, 3]),
        ("(id TEXT PRIMARY KEY, text) WITHOUT ROWID", ["1, 2", "[x", "a'b"]),
        ("(id TEXT PRIMARY KEY COLLATE NOCASE, text COLLATE NOCASE)", ["A", "b", "C"]),
        ("(id BLOB PRIMARY KEY, text)", [b"\0", b"\1\xff", b"\2"]),
        ("(id REAL PRIMARY KEY, text)", [0.5, 1.0, 2.5]),
        ("(id INTEGER PRIMARY KEY DESC, text)", [-(2**63), 0, 2**63 - 1]),
        ("(id, text, part DEFAULT 'é', PRIMARY KEY (part, id)) WITHOUT ROWID", [1, "t", b"3"]),
        ("(id, text, rowid DEFAULT 'mine', is_deleted DEFAULT 0)", [1, 2, 3]),
        ("(id INTEGER PRIMARY KEY, size AS (length(text)) STORED, text, loud AS (upper(text)))", [1, 2, 3]),
        (f"(id INTEGER PRIMARY KEY, text, {quoted(ODD)}, {', '.join(f'c{n}' for n in range(300))})", [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16be"])
def test_every_kind_of_table(db, definition, keys, encoding):
    table, active = quoted(ODD), quoted(ODD + "_active")
    db.script(f"PRAGMA encoding = '{encoding}'; PRAGMA foreign_keys = ON; CREATE TABLE {table} {definition}")
    for key, text in zip(keys, ["Thé 茶", "Thé 茶", "THé 茶"], strict=True):
        db.rows(f"INSERT INTO {table} (id, text) VALUES (?, ?)", key, text)
    before = db.snapshot()
    db.call("tidy_setup", ODD, guard=True)
    ids = db.apply("tidy_dedupe", ODD)["ids"]
    assert set(db.column(f"SELECT id FROM {active}")) == {keys[0], keys[2]}
    assert db.apply("tidy_purge", ODD, ids)["ids"] == ids
    assert db.apply("tidy_dedupe", ODD, mode="normalized", purge=True)["rows"] == 1
    assert db.column(f"SELECT id FROM {table}") == keys[:1]
    assert [db.call("tidy_undo")["batch"] for _ in range(3)] == [3, 2, 1]
    assert db.snapshot() == before
    assert db.findings() == []


@pytest.mark.parametrize("index", ["(owner, name) WHERE live", "(owner, lower(name))", "(owner, name COLLATE NOCASE)"])
def test_collisions_on_partial_and_expression_indexes(keyed, index):
    keyed.texts("a", "b").script(f"CREATE TABLE c (owner REFERENCES m, name, live); CREATE UNIQUE INDEX u ON c {index}")
    twin = "x" if "live" in index else "X"
    before = keyed.insert("c", [(1, "x", 1), (2, twin, 1), (2, "y", 1)]).snapshot()
    keyed.apply("tidy_merge", "m", {"2": 1})
    assert keyed.rows("SELECT owner, name FROM c ORDER BY rowid") == [(1, "x"), (1, "y")]
    keyed.call("tidy_undo")
    assert keyed.snapshot() == before


@pytest.mark.parametrize("name", ["tidy_ledger", "TIDY_META", "events_active", "orient_events"])
@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_users_own_object_with_one_of_our_names(flood, kind, name):
    flood.script(f"CREATE {kind} {name} AS SELECT 'mine' AS what")
    flood.refuses("(?i:its own .* named)", "tidy_setup", "events")
    flood.call("tidy_teardown", "events")
    assert flood.rows(f"SELECT * FROM {name}") == [("mine",)]
    assert flood.one("SELECT n FROM dup_groups") == 31


def test_temporary_tables_do_not_shadow_ours(flood):
    flood.script("CREATE TEMP TABLE events (id); CREATE TEMP TABLE tidy_ledger (x); CREATE TEMP TABLE tidy_batches (x)")
    assert flood.apply("tidy_dedupe", "events", purge=True)["rows"] == 30
    assert flood.call("tidy_undo")["rows"] == 30


def test_defensive_mode_with_an_untrusted_schema(tmp_path):
    printed = shell(
        tmp_path / "t.db",
        f""".read examples/data/flood.sql
CREATE TRIGGER gone AFTER DELETE ON events BEGIN DELETE FROM decisions WHERE event_id = old.id; END;
.output /dev/null
.dbconfig defensive on
.dbconfig trusted_schema off
.load {LIBRARY}
SELECT tidy_setup('events', '{{"guard":{{"window":300}}}}');
SELECT tidy_dedupe('events', '{{"purge":true,"apply":true}}');
INSERT INTO events SELECT NULL, agent_id, event_type, summary, created_at, NULL FROM events WHERE id = 78;
.output
SELECT count(*) FROM orient_events;
SELECT json_extract(tidy_undo(), '$.rows'), count(*) FROM tidy_doctor WHERE severity <> 'info';""",
    )
    assert printed.split() == ["7", "30|0"]


def test_a_dump_keeps_retirements_and_undo(flood, tmp_path):
    before = flood.snapshot()
    flood.call("tidy_setup", "events", fts=True)
    flood.call("event_retire", 77)
    flood.apply("tidy_dedupe", "events", purge=True)
    shell(tmp_path / "copy.db", shell(flood.path, ".dump"))
    copy = Db(flood.host, tmp_path / "copy.db").script("VACUUM")
    assert copy.column("SELECT id FROM orient_events LIMIT 2") == [78, 76]
    assert [copy.call("tidy_undo")["batch"] for _ in range(2)] == [2, 1]
    assert copy.snapshot(*before) == before
    copy.check_index("events_fts")


@pytest.mark.parametrize(
    "predicate",
    [
        "load_extension('nothing')",
        '"event_retire" /* */ (77)',
        "EXISTS (SELECT 1 FROM dup_groups)",
        "id IN (SELECT * FROM side.secret)",
        "id IN secret",
        "1) OR (1",
    ],
)
def test_a_stored_predicate_has_no_more_rights_than_a_view(flood, predicate):
    flood.call("tidy_setup", "events")
    flood.rows("UPDATE tidy_tables SET profile = ?", {"protect": predicate})
    flood.script("ATTACH ':memory:' AS side; CREATE TABLE side.secret (id)")
    flood.refuses("may not|one SQL expression".join(["(", ")"]), "tidy_dedupe", "events")


def test_an_untrusted_schema_cannot_reach_the_applications_functions(flood):
    calls = []
    register = flood.raw.create_scalar_function if flood.host == "apsw" else None
    register("spy", calls.append, 1) if register else flood.raw.create_function("spy", 1, calls.append)
    flood.call("tidy_setup", "events", protect="spy(id)")
    flood.rows("PRAGMA trusted_schema = OFF")
    flood.refuses(r"spy\(\)", "tidy_dedupe", "events")
    assert calls == []


def test_a_stored_profile_cannot_choose_a_file_or_apply(flood, tmp_path):
    flood.call("tidy_setup", "events")
    flood.rows("UPDATE tidy_tables SET profile = ?", {"backup": str(tmp_path / "planted"), "apply": True})
    assert "planted" not in json.dumps(flood.apply("tidy_purge", "events", 77))
    assert not (tmp_path / "planted").exists()
    flood.script("CREATE TRIGGER sly AFTER DELETE ON decisions BEGIN SELECT triage_poll('x'); END")
    with pytest.raises(ERRORS, match="unsafe use"):
        flood.call("tidy_purge", "decisions", 1, apply=True)
