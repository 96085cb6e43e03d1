"""An erased text is gone from the file, or the report says where it still is."""

import json
import os
import zlib
from pathlib import Path

import pytest

from support.hosts import ROOT, Db, warned

SECRET = "zq7secret41"


def erase(db, text=SECRET, **options):
    """Previews, applies, and checks that neither report gives the text away."""
    before = db.snapshot(), db.schema()
    preview = db.call("tidy_erase", text, **options)
    assert (db.snapshot(), db.schema()) == before
    report = db.call("tidy_erase", text, apply=True, **options)
    assert text not in json.dumps([preview, report])
    assert report["unreached"] or (preview["rows"], preview["batches"]) == (report["rows"], report["batches"])
    assert db.one("PRAGMA integrity_check") == "ok"
    return report


def places(report, key):
    return sorted((place["table"], place["column"]) for place in report[key])


def holders(db, text=SECRET):
    return [file["role"] for file in db.call("tidy_traces", text)["files"] if file["holds"]]


def check_gone(db, report, text=SECRET):
    assert report["unreached"] == [] and report["vacuum"]["safe"]
    db.script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    for path in Path(db.path).parent.glob("test.db*"):
        assert ".bak-" in path.name or text.encode() not in path.read_bytes()
    assert set(holders(db, text)) <= {"backup"}


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_secret_in_three_tables_a_retired_row_and_a_purged_one(db, journal):
    db.rows(f"PRAGMA journal_mode = {journal}")
    for table in ("a", "b", "c"):
        db.script(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, text)")
        db.insert(table, ["plain", f"the key is {SECRET}", f"{SECRET} " + "long " * 500])
        db.call("tidy_setup", table, fts=True)
    db.apply("tidy_retire", "a", [2, 3], reason=f"it has {SECRET}")
    backup = db.apply("tidy_purge", "b", 2)["backup"]
    db.apply("tidy_purge", "c", 1, backup=False)
    report = erase(db)
    assert 2 in report["batches"] and 3 not in report["batches"]
    assert report["backups"] == [{"path": backup, "holds": True, "deleted": False}]
    check_gone(db, report)
    assert db.column("SELECT id FROM a_active") == [1]
    assert db.search("a_fts", "erased") == [2, 3]
    assert db.call("tidy_undo", 3)["rows"] == 1
    db.refuses("forgotten", "tidy_undo", 2)
    assert db.findings() == []


@pytest.mark.parametrize("text", [SECRET, 'pa"ss\\wo/rd', "пароль-鍵😀", "two\nlines", "it's mine"])
def test_json_stays_json_however_it_escapes_the_text(db, text):
    def values(text):
        inner = {"key": f"is {text}.", text: [1, 2.50]}
        return [inner, {"body": json.dumps(inner)}, [json.dumps([json.dumps(inner)])]]

    def parsed(value):
        if isinstance(value, str):
            return parsed(json.loads(value)) if value.startswith(("{", '["')) else value
        if isinstance(value, dict):
            return {key: parsed(inner) for key, inner in value.items()}
        return [parsed(inner) for inner in value] if isinstance(value, list) else value

    db.texts(*[json.dumps(value, ensure_ascii=ascii) for value in values(text) for ascii in (True, False)])
    check_gone(db, erase(db, text, replace='"x"'), text)
    wanted = [parsed(value) for value in values('"x"') for _ in range(2)]
    assert [parsed(value) for value in db.column("SELECT text FROM m")] == wanted


def test_a_blob_of_text_stays_a_blob_and_other_blobs_are_reported(db):
    db.script("CREATE TABLE b (text, packed, zipped, wide, number)")
    row = (b"\x00\xff" + SECRET.encode(), zlib.compress(SECRET.encode() * 9), SECRET.encode("utf-16-le"), 1234567)
    db.insert("b", [(f'{{"k":"{SECRET}"}}'.encode(), *row)])
    assert places(erase(db), "unreached") == [("b", "packed"), ("b", "wide"), ("b", "zipped")]
    assert ("b", "number") in places(erase(db, "1234567"), "unreached")
    assert db.rows("SELECT * FROM b") == [(b'{"k":"[erased]"}', *row)]


def test_keys_and_definitions_are_reported_and_left(keyed):
    keyed.script(f"""
        CREATE TABLE p (id TEXT PRIMARY KEY, note DEFAULT '{SECRET}');
        CREATE TABLE c (p REFERENCES p ON UPDATE CASCADE);
        INSERT INTO p (id) VALUES ('{SECRET}'); INSERT INTO c VALUES ('{SECRET}')""")
    assert places(erase(keyed), "unreached") == [("c", "p"), ("p", "id"), ("sqlite_schema", "sql")]
    assert keyed.rows("SELECT * FROM p, c") == [(SECRET, "[erased]", SECRET)]


@pytest.mark.parametrize("clause", ["", "ON CONFLICT REPLACE", "ON CONFLICT IGNORE", "ON CONFLICT FAIL"])
def test_a_unique_collision_loses_no_row(db, clause):
    db.script(f"CREATE TABLE m (id INTEGER PRIMARY KEY, text UNIQUE {clause})")
    db.texts("a [erased]", f"b {SECRET}", f"a {SECRET}", f"c {SECRET}")
    report = erase(db)
    assert (report["rows"], places(report, "unreached")) == (2, [("m", "text")])
    assert db.column("SELECT text FROM m ORDER BY id") == ["a [erased]", "b [erased]", f"a {SECRET}", "c [erased]"]


def test_no_trigger_copies_the_old_value_and_generated_columns_follow(db):
    db.script(f"""
        CREATE TABLE m (id INTEGER PRIMARY KEY, text, twice AS (text || text) STORED);
        CREATE TABLE w (k PRIMARY KEY, v) WITHOUT ROWID; CREATE TABLE audit (old);
        CREATE TRIGGER noted AFTER UPDATE ON m BEGIN INSERT INTO audit VALUES (old.text); END;
        CREATE TRIGGER fixed BEFORE UPDATE ON w BEGIN SELECT RAISE(ABORT, 'append only'); END;
        INSERT INTO m (text) VALUES ('{SECRET}'); INSERT INTO w VALUES (1, '{SECRET}');
        CREATE INDEX by_text ON m (text); ANALYZE""")
    schema = db.schema()
    check_gone(db, erase(db))
    assert (db.rows("SELECT * FROM audit"), db.schema()) == ([], schema)


STORAGES = {"external": ", content=m, content_rowid=id", "contentless": ", content=''", "standalone": ""}


def index(db, storage, options, events):
    add = "INSERT INTO f (rowid, text) VALUES (new.id, new.text);"
    remove = "INSERT INTO f (f, rowid, text) VALUES ('delete', old.id, old.text);"
    remove = "DELETE FROM f WHERE rowid = old.id;" if storage == "standalone" else remove
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text)")
    db.script(f"CREATE VIRTUAL TABLE f USING fts5(text, {options}{STORAGES[storage]})")
    for event, body in {"insert": add, "update": remove + add, "delete": remove}.items():
        if event in events:
            db.script(f"CREATE TRIGGER on_{event} AFTER {event} ON m BEGIN {body} END")


def words(db):
    db.script("CREATE VIRTUAL TABLE IF NOT EXISTS temp.words USING fts5vocab(main, f, row)")
    return " ".join(db.column("SELECT term FROM temp.words"))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("events", ["insert update delete", "insert"])
@pytest.mark.parametrize(
    "options", ["tokenize=porter", "tokenize=trigram", "tokenize=ascii, prefix=3", "detail=none", "detail=column"]
)
def test_every_kind_of_search_index_loses_it(db, storage, options, events):
    index(db, storage, options, events)
    db.texts("plain", f"key {SECRET}", f"glued{SECRET}on")
    check_gone(db, erase(db))
    assert "zq7" not in words(db)
    assert (db.search("f", "plain"), db.search("f", "erased")) == ([1], [2, 3])
    db.check_index("f")


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("options", ["detail=full", "detail=none", "tokenize=trigram", "tokenize=trigram, detail=none"])
@pytest.mark.parametrize("change", ["DELETE FROM m WHERE id = 2", "UPDATE m SET text = 'key' WHERE id = 2"])
@pytest.mark.parametrize("text", [f"key my-{SECRET}", f"key dummy-{SECRET}s"])
def test_a_stale_index_loses_it_though_no_row_has_it(db, storage, options, change, text):
    index(db, storage, options, "insert")
    db.texts("plain", text).script(change)
    check_gone(db, erase(db, f"my-{SECRET}"), f"my-{SECRET}")
    assert "zq7" not in words(db)


@pytest.mark.parametrize("module", ["fts3", "fts4", "fts5"])
def test_an_index_that_is_the_only_holder_of_its_text(db, module):
    db.script(f"CREATE VIRTUAL TABLE f USING {module}(text)").insert("f", [("plain",), (f"key {SECRET}",)])
    check_gone(db, erase(db))
    assert db.search("f", "erased") == [2]


@pytest.mark.parametrize(
    "module", ["fts5(text, content='')", "fts5(text, content='', detail=none)", "fts4(text, content='')"]
)
def test_an_index_that_no_table_fills_is_reported(db, module):
    db.script(f"CREATE VIRTUAL TABLE f USING {module}; INSERT INTO f (rowid, text) VALUES (7, 'my-{SECRET}')")
    assert places(db.call("tidy_erase", f"my-{SECRET}"), "unreached") == [("f", None)]
    assert places(erase(db, f"my-{SECRET}"), "unreached") == [("f", None)]
    assert places(erase(db, "secret41"), "unreached") == [("f", None)]


def test_a_vector_table_is_erased_or_reported(db):
    db.with_vectors().script("CREATE VIRTUAL TABLE v USING vec0(e float[2], kind text, +note text)")
    db.rows("INSERT INTO v VALUES (1, '[1,2]', ?1, ?1)", f"the key is {SECRET}")
    other = db.another()
    assert ("v", None) in places(other.call("tidy_erase", SECRET, apply=True), "unreached")
    other.raw.close()
    check_gone(db, erase(db))
    assert db.rows("SELECT kind, note FROM v") == [("the key is [erased]",) * 2]


def test_triage_loses_it(db):
    db.call("triage_feed", f"2026-01-01T00:00:00Z builder BLOCKED on {SECRET}\n")
    report = erase(db)
    assert {("triage_events", "event"), ("triage_lanes", "event")} <= set(places(report, "found"))
    check_gone(db, report)


def test_a_policy_that_holds_it_is_dropped_and_never_rewritten(db):
    db.texts("a", "b", "c", "plain text", "x", "y", "z", "q")
    db.call("tidy_policy", "leak", {"table": "m", "do": "purge", "select": {"regex": SECRET}})
    report = erase(db)
    assert '"leak" holds the text' in warned(report)
    check_gone(db, report)
    assert db.call("tidy_run", apply=True)["rows"] == 0


@pytest.mark.parametrize("word", ["duplicate", "protect", "dedupe", "scope"])
def test_our_own_vocabulary_is_not_rewritten(db, word):
    db.texts("a", "a", "b")
    db.call("tidy_setup", "m", protect="id = 3")
    db.apply("tidy_dedupe", "m")
    assert erase(db, word)["rows"] == 0
    assert db.rows("SELECT tidy_state FROM m_audit") == [(None,), ("duplicate",), (None,)]
    assert db.apply("tidy_purge", "m", 3)["rows"] == 0


def test_retired_copies_stay_retired_and_keep_their_survivor(db):
    db.texts(f"Key {SECRET}", f"key {SECRET}", f"Key {SECRET}", *[f"{SECRET} " + "long " * 500] * 2)
    db.call("tidy_setup", "m")
    db.apply("tidy_dedupe", "m", mode="normalized")
    check_gone(db, erase(db))
    assert db.column("SELECT id FROM m_active") == [1, 4]
    assert db.rows("SELECT message FROM tidy_doctor WHERE check_name = 'lost_survivor'") == []


def test_format_1(db):
    db.another(load=False).script((ROOT / "tests/formats/1.sql").read_text()).raw.close()
    report = erase(db, "Likes tea")
    assert report["batches"] == [2, 5]
    check_gone(db, report, "Likes tea")
    assert db.call("tidy_undo", 6)["rows"] == 1


def test_only_backups_that_are_provably_ours_are_deleted(db, tmp_path):
    db.texts(*[SECRET] * 4)
    ours, changed = (db.apply("tidy_purge", "m", key)["backup"] for key in (1, 2))
    named = db.apply("tidy_purge", "m", 3, backup=str(tmp_path / "mine"))["backup"]
    os.utime(changed, (1, 1))
    report = erase(db, backups=True)
    assert {file["path"]: file["deleted"] for file in report["backups"]} == {ours: True, changed: False, named: False}
    assert [os.path.exists(path) for path in (ours, changed, named)] == [False, True, True]


def test_traces_finds_a_text_that_two_pages_share(db):
    db.script("PRAGMA page_size = 512; PRAGMA secure_delete = ON").texts("")
    split = 0
    for before in range(0, 1100, 3):
        db.rows("UPDATE m SET text = ?", "." * before + SECRET + "." * (1100 - before))
        split += SECRET.encode() not in Path(db.path).read_bytes()
        assert holders(db) == ["database"]
        assert holders(db, SECRET[:-1] + "2") == []
    assert split > 3


@pytest.mark.parametrize("text", ["", "abcd", "  a      "])
def test_a_short_text_is_refused(db, text):
    db.texts("abcd").refuses("(too short|missing)", "tidy_erase", text, apply=True)


def test_a_replacement_that_holds_the_text_is_refused(db):
    db.texts(SECRET).refuses("holds the text", "tidy_erase", SECRET, replace=f"was {SECRET}", apply=True)


def test_a_key_that_stays_is_still_known_to_the_match_index_and_the_ledger(db):
    db.script("CREATE TABLE m (id TEXT PRIMARY KEY, text)").call("tidy_setup", "m", match_index=True)
    db.insert("m", [(SECRET, "Bob prefers tea in the morning")])
    db.call("tidy_retire", "m", [SECRET], apply=True)
    assert {place["table"] for place in erase(db)["unreached"]} >= {"m", "tidy_match_pending"}
    assert db.rows("SELECT id, state FROM dup_matches('m', 'Bob prefers tea in the morning')") == [(SECRET, "retired")]


@pytest.mark.parametrize("length", [10, 60_000])
def test_a_batch_that_marked_an_erased_row_is_reported_and_forgotten(db, length):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, deleted_at)")
    db.insert("m", [(1, f"{'x' * length} {SECRET}", None), (2, "y" * length, None)])
    for key in (1, 2):
        db.call("tidy_retire", "m", key, apply=True)
    assert erase(db)["batches"] == [1]
    assert db.call("tidy_undo", 2)["rows"] == 1


@pytest.mark.parametrize("index", ["fts5(text, content=m, content_rowid=id, columnsize=0)", "fts4(text, content=m)"])
def test_an_old_entry_that_has_the_text_inside_a_word_is_reported(db, index):
    db.texts("密钥是Zq7Secret41请保存", "other").script(f"CREATE VIRTUAL TABLE f USING {index}")
    db.script("INSERT INTO f (f) VALUES ('rebuild'); DELETE FROM m WHERE id = 1")
    report = db.call("tidy_erase", "Zq7Secret41", apply=True)
    assert [place["table"] for place in report["unreached"]] == ["f"]
    assert "f cannot be checked against its table" in warned(report)


def test_a_plan_does_not_pass_to_another_rows_text(db):
    plan = db.texts("key sk-live-1", "key sk-live-2").call("tidy_erase", "sk-live-1")["plan"]
    db.refuses("no longer what this would do", "tidy_erase", "sk-live-2", plan=plan, apply=True)


def test_a_plan_pins_what_is_erased(db):
    plan = db.texts(f"key {SECRET}").call("tidy_erase", SECRET)["plan"]
    db.texts("unrelated")
    assert db.call("tidy_erase", SECRET)["plan"] == plan
    db.texts(f"again {SECRET}")
    db.refuses("no longer what this would do", "tidy_erase", SECRET, plan=plan, apply=True)
    assert db.call("tidy_erase", SECRET, plan=db.call("tidy_erase", SECRET)["plan"], apply=True)["rows"] == 2


KEY = "sk-" + "Zq7Lm2Xv9RtB4nZ8cKw1YhD6s"


def files_with(db, *texts):
    """By their bytes, in any case, backups included."""
    db.script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    contents = {path.name: path.read_bytes().lower() for path in Path(db.path).parent.iterdir()}
    return [name for name, content in contents.items() if any(text.lower().encode() in content for text in texts)]


@pytest.mark.parametrize("journal", ["wal", "delete"])
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("text", "options"), [(KEY, {}), (r"\bsk-\w{20,}", {"regex": True}), (None, {"found": True})], ids=str
)
def test_no_file_keeps_a_key(db, journal, storage, text, options):
    db.rows(f"PRAGMA journal_mode = {journal}")
    index(db, storage, "tokenize=porter", "insert")
    db.texts("plain", f"use {KEY}.", json.dumps({"note": f"first\n{KEY}"}), KEY, f"{KEY} was here", "last")
    db.rows("DELETE FROM m WHERE id = 5")
    db.apply("tidy_retire", "m", 2, reason=f"has {KEY}")
    backup = db.apply("tidy_purge", "m", 4)["backup"]
    preview = db.call("tidy_erase", text, **options)
    report = db.call("tidy_erase", text, **options, plan=preview["plan"], apply=True)
    assert KEY[5:] not in json.dumps([preview, report])
    assert (report["unreached"], report["backups_left"], files_with(db, KEY[5:])) == ([], [], [])
    assert db.column("SELECT text FROM m") == ["plain", "use [erased].", '{"note": "first\\n[erased]"}', "last"]
    db.check_index("f")
    kept = Db(db.host, backup)
    assert (kept.one("SELECT text FROM m WHERE id = 4"), kept.search("f", "plain")) == ("[erased]", [1])
    kept.raw.close()
    assert len(db.call("tidy_compact", keep_backups=0)["backups_deleted"]) == len(report["backups"])


@pytest.mark.parametrize("replacement", ["[erased]", "GONE", '"'])
def test_found_erases_by_shape_and_by_name_and_spares_the_rest(db, replacement):
    def texts(token, password, word):
        nested = json.dumps({"body": json.dumps({"password": password, "n": 1})})
        return [f"the token is {token}", f"I pasted {token}", nested, f"postgres://app:{word}@db", "We run postgres"]

    harmless = ["commit 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", "The password reset page is slow"]
    db.texts(*texts(KEY[3:], "hunter2000", "postgres"), *harmless)
    report = db.call("tidy_erase", None, found=True, replace=replacement, apply=True)
    assert (report["rows"], report["unreached"]) == (4, [])
    assert db.column("SELECT text FROM m") == [*texts(*[replacement] * 3), *harmless]


def test_found_erases_more_credentials_than_it_remembers(db):
    db.texts(*[f"key sk-{number:06}{KEY[3:]}" for number in range(4000)])
    assert db.call("tidy_erase", None, found=True, apply=True)["rows"] == 4000
    assert files_with(db, KEY[5:]) == []


def test_a_pattern_takes_only_its_matches_and_reaches_a_row_that_only_the_journal_has(db):
    db.texts("4111111111111111", "order x4111111111111111y", "5500000000000004", "other").call("tidy_setup", "m")
    db.apply("tidy_purge", "m", 3)
    db.apply("tidy_purge", "m", 4)
    report = db.call("tidy_erase", r"^\d{16}$", regex=True, apply=True)
    assert (report["batches"], report["unreached"], files_with(db, "5500000000000004")) == ([1], [], [])
    assert db.column("SELECT text FROM m") == ["[erased]", "order x4111111111111111y"]
    assert places(db.call("tidy_erase", r"\d{16}", regex=True), "unreached") == []


def test_a_pattern_that_is_given_as_a_text_is_not_said_to_be_gone(db):
    (place,) = db.texts(KEY).call("tidy_erase", "sk-[A-Za-z0-9]+", apply=True)["unreached"]
    assert (place["table"], "use regex" in place["why"], db.column("SELECT text FROM m")) == ("m", True, [KEY])
    assert db.call("tidy_erase", "[key-1]")["unreached"] == []


def test_an_index_whose_tokenizer_is_missing_is_not_said_to_be_clean(db):
    application = Db("apsw", db.path)
    application.raw.register_fts5_tokenizer("own", lambda connection, _: connection.fts5_tokenizer("unicode61"))
    index(application, "external", "tokenize=own", "insert")
    application.texts("plain", SECRET, f"{SECRET[:-1]}0").rows("DELETE FROM m WHERE id = 2")
    assert ("f", None) in places(db.call("tidy_erase", SECRET, apply=True), "unreached")
    assert application.call("tidy_erase", SECRET, apply=True)["unreached"] == []
    assert SECRET not in words(application)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(" + SECRET, {"regex": True}, "pattern is bad: unclosed group; write"),
        (r"\w*", {"regex": True}, "matches an empty text"),
        (r"\w{6}", {"regex": True}, "replacement holds"),
        (SECRET, {"found": True}, "give NULL"),
        (None, {}, "missing"),
    ],
)
def test_what_cannot_be_meant_is_refused(db, text, options, message):
    db.texts(SECRET).refuses(message, "tidy_erase", text, **options, apply=True)


@pytest.mark.parametrize(("text", "options"), [(KEY, {}), (None, {"found": True})], ids=str)
def test_an_invalid_byte_stops_nothing(db, text, options):
    damaged = [b"caf\xe9 %s", b'{"caf\xe9": "\xff %s"}']
    for form in damaged:
        db.texts("").rows("UPDATE m SET text = CAST(? AS TEXT) WHERE text = ''", form % KEY.encode())
    assert db.call("tidy_erase", text, **options, apply=True)["unreached"] == []
    assert db.rows("SELECT CAST(text AS BLOB), typeof(text) FROM m") == [(it % b"[erased]", "text") for it in damaged]


def test_a_table_of_ours_is_reached_whatever_its_name(db):
    db.texts("a").call("tidy_setup", "m")
    db.script(f"""CREATE TABLE tidy_new ( /* sqlite-tidy */ note); INSERT INTO tidy_new VALUES ('{SECRET}');
        CREATE TABLE tidy_known ( /* sqlite-tidy */ /* cache */ digest); INSERT INTO tidy_known VALUES (1)""")
    check_gone(db, erase(db))
    assert (db.rows("SELECT * FROM tidy_new"), db.rows("SELECT * FROM tidy_known")) == ([("[erased]",)], [])


@pytest.mark.parametrize("content", ["", ", content=m"])
def test_fts4_with_languages_is_cleaned_and_erased(db, content):
    add = "INSERT INTO f (docid, text, lid) VALUES (new.id, new.text, new.lid)"
    db.script(f"""CREATE TABLE m (id INTEGER PRIMARY KEY, text, lid);
        CREATE VIRTUAL TABLE f USING fts4(text, languageid=lid, prefix=2{content});
        CREATE TRIGGER ai AFTER INSERT ON m BEGIN {add}; END;
        CREATE TRIGGER au AFTER UPDATE ON m BEGIN {add}; END;
        CREATE TRIGGER bu BEFORE UPDATE ON m BEGIN DELETE FROM f WHERE docid = old.id; END;
        CREATE TRIGGER bd BEFORE DELETE ON m BEGIN DELETE FROM f WHERE docid = old.id; END""")
    db.insert("m", [(1, "guten Tag", 3), (2, "guten Tag", 3), (3, f"Tag {SECRET}", 3), (4, "OTHER-WORDS", 5)])
    assert db.apply("tidy_dedupe", "m", purge=True)["rows"] == 1
    check_gone(db, erase(db))
    assert db.column("SELECT docid FROM f WHERE f MATCH 'tag' AND lid = 3") == [1, 3]
    assert "still finds its words" in erase(db, "Other words")["unreached"][0]["why"]


def test_one_stale_entry_among_many_is_found(db):
    index(db, "external", "tokenize=porter", "insert update")
    db.texts(*[f"note number {number}" for number in range(20_001)], "filler " * 1000 + KEY[3:], "last")
    trigger = db.one("SELECT sql FROM sqlite_master WHERE name = 'on_update'")
    db.script(f"DROP TRIGGER on_update; UPDATE m SET text = replace(text, '{KEY[3:]}', 'redacted'); {trigger}")
    assert ("stale_index", "f", 1) in db.findings()
    assert db.call("tidy_erase", None, found=True, apply=True)["unreached"] == []
    assert files_with(db, KEY[5:]) == []


@pytest.mark.parametrize("events", ["insert update delete", "insert"])
def test_rows_are_erased_in_several_steps(db, events):
    index(db, "external", "detail=full", events)
    db.texts(*[f"{number} {SECRET} {'.' * 30_000}" for number in range(600)])
    check_gone(db, erase(db))
    assert len(db.search("f", "erased")) == 600
    db.check_index("f")
