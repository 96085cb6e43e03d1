import json
import unicodedata

import pytest

from support.hosts import ERRORS


def test_a_flood_is_one_group(flood):
    assert flood.rows("SELECT n, keep_id, min_score, text, scope, first_at, last_at FROM dup_groups") == [
        (
            31,
            78,
            1.0,
            "Disk almost full",
            '{"agent_id":"ada","event_type":"warning"}',
            "2026-03-02T09:00:00",
            "2026-03-02T09:02:50",
        )
    ]
    assert flood.groups("events", keep="last") == [(108, list(range(78, 108)))]
    assert flood.rows("SELECT action, count(*) FROM dup_rows GROUP BY 1") == [("keep", 1), ("retire", 30)]


def test_results_spell_composite_and_blob_keys_as_json(db):
    db.script("""CREATE TABLE m (a, b, text, agent_id, PRIMARY KEY (a, b));
        INSERT INTO m VALUES (1, x'ff', CAST(x'41ff' AS TEXT), 1.5), ('q"', 2.5, CAST(x'41ff' AS TEXT), 1.5)""")
    keep, copy = '[1,{"hex":"ff"}]', '["q\\"",2.5]'
    assert db.rows("SELECT keep_id, dup_ids, text, scope FROM dup_groups('m', ?)", {"scope": ["agent_id"]}) == [
        (keep, f"[{copy}]", "A\ufffd", '{"agent_id":1.5}')
    ]
    assert db.rows("SELECT id, keep_id FROM dup_rows('m', ?)", {"scope": []}) == [(keep, keep), (copy, keep)]
    assert db.rows("SELECT a, b FROM dup_pairs('m', ?)", {"scope": []}) == [(keep, copy)]


def test_groups_are_those_of_a_plain_group_by(flood):
    expected = flood.rows(
        "SELECT min(id), count(*) FROM events GROUP BY agent_id, event_type, summary "
        "HAVING count(*) > 1 ORDER BY 2 DESC"
    )
    options = {"scope": ["agent_id", "event_type"], "text": "summary", "include_types": "session_start"}
    assert flood.rows("SELECT keep_id, n FROM dup_groups('events', ?)", options) == expected == [(78, 31), (72, 2)]


def test_another_project_or_detail_is_no_copy(db):
    db.script("CREATE TABLE events (id INTEGER PRIMARY KEY, project, summary, detail)")
    db.insert("events", [(1, "a", "Saved", None), (2, "b", "Saved", None), (3, "a", "Saved", "x")])
    db.insert("events", [(4, "c", "ab", "c"), (5, "c", "a", "bc")])
    assert db.groups("events") == db.groups("events", mode="normalized") == []


def test_spellings_of_one_text(db):
    db.texts("Café menu saved", unicodedata.normalize("NFD", "Café menu saved"), " Café  menu saved\n")
    assert db.groups() == []
    assert db.groups(mode="normalized") == [(1, [2, 3])]


def test_owners_keep_their_own_copies(db):
    db.script("CREATE TABLE m (id TEXT PRIMARY KEY, user, text)")
    db.insert("m", [(key, user, "Likes tea") for key, user in zip("abcd", ["u1", "u2", "u1", None], strict=True)])
    assert db.groups() == [("a", ["c"])]
    db.insert("m", [("e", None, "Likes tea")])
    assert db.groups() == [("a", ["c"]), ("d", ["e"])]


@pytest.mark.parametrize("mode", ["exact", "normalized", "template", "similar"])
def test_flapping_stays_whole(db, mode):
    db.texts("db down", "db down", "db up", "db down")
    assert db.groups(consecutive=True, mode=mode) == [(1, [2])]
    db.apply("tidy_retire", "m", 3)
    assert db.groups(consecutive=1, mode=mode) == [(1, [2])]


def test_gap_reads_every_spelling_of_a_time(db):
    times = ["2026-01-01T00:00:00Z", "2026-01-01 00:00:50", "2026-01-01T01:01:40+01:00", 1767225750, 1767225800000]
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, ts)")
    db.insert("m", [(None, "same", time) for time in ["soon", *times, 1767226000.5, 1767226001]])
    assert db.groups(gap=60) == [(2, [3, 4, 5, 6]), (7, [8])]
    assert db.groups(gap="1 minute", min_group=3) == [(2, [3, 4, 5, 6])]
    assert db.groups()[0][0] == 2
    assert db.groups(keep="last")[0][0] == 8


def test_keep_by_order_but_protected_first(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, importance, pinned)")
    db.insert("m", [(1, "a", 1, 0), (2, "a", 9, 0), (3, "a", 5, 0), (4, "b", 9, 0), (5, "b", 1, 1), (6, "b", 0, 1)])
    assert db.groups(keep={"order_by": "importance DESC"}) == [(2, [1, 3]), (5, [4])]
    assert db.rows("SELECT action, why FROM dup_rows('m') WHERE id = 6") == [("hold", "protected")]
    assert db.groups(where="importance > 1", strict=False) == [(2, [3])]


def test_exclude_hides_rows_from_finders_but_not_from_a_selection(db):
    db.texts("tick", "tick", "tock", "tock").call("tidy_setup", "m", exclude="text = 'tick'")
    assert db.groups() == [(3, [4])]
    assert db.apply("tidy_retire", "m", 2)["ids"] == [2]


def test_rows_without_text_are_not_copies(db):
    db.texts(None, None, "", "", " \n", " \n")
    assert [db.groups(mode=mode) for mode in ("exact", "normalized", "template", "similar")] == [[]] * 4


def test_invalid_utf8_is_compared_by_its_bytes(db):
    db.texts("x").script("INSERT INTO m (text) VALUES (CAST(x'ff61' AS TEXT)), (CAST(x'fe61' AS TEXT))")
    db.script("INSERT INTO m (text) SELECT text FROM m WHERE id = 2")
    for mode in ("exact", "normalized", "template", "similar"):
        assert db.groups(mode=mode) == [(2, [4])]


def test_finders_read_other_schemas_and_read_only_databases(flood):
    reader = flood.another(readonly=True)
    assert reader.one("SELECT n FROM dup_groups") == 31
    assert reader.call("tidy_dedupe", "events", purge=True)["rows"] == 30
    assert reader.rows("SELECT * FROM tidy_history") == []
    reader.refuses("open it for writing", "event_retire", 77)
    flood.script("ATTACH ':memory:' AS side; CREATE TABLE side.m (text); INSERT INTO side.m VALUES ('a'), ('a')")
    assert flood.groups("side.m") == [(1, [2])]
    flood.refuses("only on main", "tidy_dedupe", "side.m")


def test_arguments_can_come_from_a_join_or_a_where(flood):
    flood.texts("a", "a")
    joined = 'SELECT t.value, n FROM json_each(\'["events","m"]\') AS t, dup_groups(t.value)'
    assert flood.rows(joined) == [("events", 31), ("m", 2)]
    assert flood.rows("SELECT n FROM dup_groups WHERE source = 'm'") == [(2,)]


def test_the_profile_is_inferred_whatever_the_case(db):
    db.script("CREATE TABLE t (ID INTEGER PRIMARY KEY, Body, TITLE, Owner_Id, status, createdAt, is_deleted)")
    profile = db.call("tidy_profile", "T")
    assert (profile["text"], profile["scope"], profile["time"]) == (["TITLE", "Body"], ["Owner_Id"], "createdAt")
    assert profile["soft_delete"] == {"column": "is_deleted", "live": 0, "retired": 1}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("evnts", {}, 'no table "evnts"; did you mean "events"'),
        ("events", {"text": "sumary"}, 'no column "sumary" in events; did you mean "summary"'),
        ("events", {"min_grup": 2}, 'did you mean "min_group"'),
        ("events", {"where": "sumary = 1"}, 'did you mean "summary"'),
        ("events", {"where": "1) OR (1"}, "one SQL expression"),
        ("events", {"where": "1; DELETE FROM events"}, "one SQL expression"),
        ("events", {"mode": "fuzzy"}, "choose from exact, normalized"),
        ("events", {"gap": -1}, '"gap" must be'),
        ("events", {"threshold": 0}, "above 0 and at most 1"),
        ("events", {"threshold": 1.5}, "above 0 and at most 1"),
        ("events", {"tokens": "fourgram"}, "choose from trigram"),
        ("events", "{broken", "not valid JSON"),
        ("numbers", {}, 'name them in "text", from a, b'),
    ],
)
def test_bad_input_names_the_function_and_the_cause(flood, table, options, message):
    flood.script("CREATE TABLE numbers (a, b)")
    with pytest.raises(ERRORS, match=f"dup_groups: .*{message}"):
        flood.rows("SELECT * FROM dup_groups(?, ?)", table, options if options == "{broken" else json.dumps(options))
