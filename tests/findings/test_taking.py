"""Findings, what they assume, and how a clean takes them."""

import json
import random
import uuid

import pytest

from support.hosts import ERRORS, warned

MEMORIES = "CREATE TABLE memories (id INTEGER PRIMARY KEY, user_id, session_id, content, status)"


def findings(db, **options):
    """The findings of copies and variants, as (id, rule, certainty, rows, what it assumes)."""
    rows = db.rows("SELECT id, rule, certainty, rows, assumes FROM tidy_findings(?)", options)
    sentences = ([item["sentence"] for item in json.loads(row[4])] for row in rows)
    return [(*row[:4], " / ".join(said)) for row, said in zip(rows, sentences, strict=True) if row[1] in RULES]


RULES = ("copies", "variants")


def random_ids(count):
    rng = random.Random(count)
    return [str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in range(count)]


@pytest.fixture
def store(db):
    return db.script(MEMORIES).insert(
        "memories",
        [
            (1, "ann", "s1", "Keeps bees on the roof", "new"),
            (2, "ann", "s1", "Keeps bees on the roof", "new"),
            (3, "ann", "s1", "Sails on Sundays", "new"),
            (4, "ann", "s2", "Sails on Sundays", "new"),
            (5, "ann", "s2", "Reads before bed", "new"),
            (6, "ann", "s2", "Reads before bed", "checked"),
            (7, "ann", "s2", "Grows her own leeks", "new"),
            (8, "ann", "s2", "grows her own  leeks.", "new"),
            (9, "bo", "s3", "Sails on Sundays", "new"),
        ],
    )


def test_each_finding_says_what_it_assumes(store):
    found = sorted(row[1:] for row in findings(store))
    assert found == [
        ("copies", "likely", 1, "session_id does not matter in memories"),
        ("copies", "possible", 1, "status does not matter in memories"),
        ("copies", "safe", 1, ""),
        ("variants", "likely", 1, "case, spacing and closing punctuation do not change what a text says"),
    ]
    assert [row[2] for row in findings(store)] == ["safe", "likely", "likely", "possible"]


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({}, [2]),
        ({"take": "likely"}, [2, 4, 8]),
        ({"take": "copies"}, [2, 4]),
        ({"take": " Variants, copies:possible "}, [2, 4, 6, 8]),
        ({"take": ["variants"], "only": True}, [8]),
        ({"take": "likely", "leave": "variants"}, [2, 4]),
        ({"take": "likely", "leave": [{"table": "memories", "ids": [2, 8]}]}, [4]),
        ({"take": "likely", "table": "memories", "leave": [4]}, [2, 8]),
    ],
)
def test_take_and_leave(store, options, gone):
    before = store.snapshot()
    report = store.apply("tidy_clean", **options)
    assert sorted(report["ids"]) == gone == sorted(set(range(1, 10)) - set(store.ids("memories")))
    assert sum(finding["rows"] for finding in report["findings"]) == len(gone)
    store.call("tidy_undo")
    assert store.snapshot() == before


def test_an_id_names_its_rows_and_outlasts_new_ones(store):
    (likely,) = (row[0] for row in findings(store) if row[1:3] == ("copies", "likely"))
    listed = "SELECT id, text, keep_id, keep_text FROM tidy_finding_rows(?)"
    assert store.rows(listed, likely) == [(4, "Sails on Sundays", 3, "Sails on Sundays")]
    store.insert("memories", [(10, "bo", "s4", "Sails on Sundays", "new")])
    report = store.apply("tidy_clean", take=likely, only=True)
    assert report["ids"] == [4, 10]
    assert report["assumes"][0]["option"] == {"roles": {"session_id": "bookkeeping"}}
    assert store.rows("SELECT id, rule, keep_id FROM tidy_batch_rows(1)") == [(4, "copies", 3), (10, "copies", 9)]
    store.refuses("there are copies-", "tidy_clean", take=likely, apply=True)
    with pytest.raises(ERRORS, match="its cause is gone"):
        store.rows(listed, likely)


def test_an_unknown_rule_lists_the_rules(store):
    store.refuses("the rules are .*variants", "tidy_clean", take="copys", apply=True)


def test_the_option_of_an_assumption_makes_its_rows_safe(store):
    sql = "SELECT assumes FROM tidy_findings WHERE rule = 'copies' AND certainty = 'likely'"
    (assumed,) = json.loads(store.one(sql))
    store.call("tidy_setup", assumed["table"], **assumed["option"])
    assert store.call("tidy_clean")["ids"] == [2, 4]


def test_overlapping_findings_leave_one_row(db):
    texts = [("s1", "Drinks green tea"), ("s1", "drinks green tea"), ("s1", "Drinks green tea")]
    texts += [("s2", "Drinks green tea"), ("s2", "Drinks green tea")]
    db.script(MEMORIES + "; CREATE TABLE pins (memory REFERENCES memories)")
    db.insert("memories", [(None, "ann", session, text, None) for session, text in texts])
    db.insert("pins", [(key,) for key in range(1, 6)])
    assert db.apply("tidy_clean", take="likely")["rows"] == 4
    assert set(db.column("SELECT memory FROM pins")) == set(db.ids("memories"))


def test_a_saved_answer_takes_the_same_kind_of_row_and_no_other(store):
    assert store.call("tidy_clean", take="copies", save=True, apply=True)["saved"] == "clean"
    later = [("ann", "s7", "Walks to work", "new"), ("ann", "s8", "Walks to work", "new")]
    later += [("ann", "s8", "Walks to work", "checked"), ("bo", "s9", "Walks to work", "new")]
    store.insert("memories", [(key, *row) for key, row in enumerate(later, 20)])
    (policy,) = store.call("tidy_run", apply=True)["policies"]
    assert (policy["outcome"], policy["rows"]) == ("done", 1)
    assert "differs in status" in warned(policy)
    assert store.ids("memories") == [1, 3, 5, 6, 7, 8, 9, 20, 22, 23]
    store.call("tidy_undo")
    assert store.call("tidy_run", apply=True)["rows"] == 0


def test_a_preview_saves_nothing_and_a_policy_runs_no_sql_of_its_own(store):
    assert "saved" not in store.call("tidy_clean", take="likely", save=True)
    assert store.rows("SELECT * FROM tidy_policies") == []
    leave = [{"table": "memories", "ids": {"where": "1"}}]
    store.refuses("only by their keys", "tidy_policy", "p", {"do": "clean", "options": {"leave": leave}})


def test_a_cleaning_policy_has_a_brake(db):
    db.texts(*["Keeps bees on the roof"] * 5).call("tidy_policy", "p", {"do": "clean"})
    assert db.call("tidy_run", apply=True)["policies"][0]["outcome"] == "braked"
    assert len(db.ids("m")) == 5


@pytest.mark.parametrize("call", [("tidy_clean",), ("tidy_dedupe", "m")])
def test_a_running_flood_does_not_void_a_preview_that_is_given_its_as_of(db, call):
    preview = db.texts("Disk almost full", "Disk almost full").call(*call, purge=True)
    db.texts("Disk almost full").refuses('"plan"', *call, purge=True, plan=preview["plan"], apply=True)
    assert db.call(*call, purge=True, plan=preview["plan"], as_of=preview["as_of"], apply=True)["ids"] == [2]


def test_a_table_of_another_kind_is_a_question_until_it_is_named(db):
    db.script("CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content)")
    db.insert("messages", [(None, session, "user", "My locker is by the stairs") for session in ("s1", "s2")])
    assert {row[2] for row in findings(db)} == {"possible"}
    assert db.call("tidy_clean", take="likely")["rows"] == db.call("tidy_clean", table="messages")["rows"] == 0
    assert db.call("tidy_clean", take="likely", table="messages")["ids"] == [2]


def test_events_far_apart_are_a_question(db):
    db.script("CREATE TABLE events (id INTEGER PRIMARY KEY, summary, created_at)")
    db.insert("events", [(day, "The backup ran", f"2026-01-0{day}") for day in (1, 2)])
    assert [row[2:4] for row in findings(db)] == [("possible", 1)]


OWNED = {
    "in JSON": """CREATE TABLE notes (id INTEGER PRIMARY KEY, body, meta);
        INSERT INTO notes SELECT key + 1, 'Has a ferry pass',
            json_object('user_id', value ->> 0, 'thread', value ->> 1) FROM json_each('{rows}')""",
    "behind the session": """CREATE TABLE sessions (id TEXT PRIMARY KEY, user_id);
        CREATE TABLE notes (id INTEGER PRIMARY KEY, body, session_id);
        INSERT INTO sessions SELECT value ->> 1, value ->> 0 FROM json_each('{rows}');
        INSERT INTO notes SELECT key + 1, 'Has a ferry pass', value ->> 1 FROM json_each('{rows}')""",
    "in a child": """CREATE TABLE notes (id INTEGER PRIMARY KEY, body);
        CREATE TABLE about (note INTEGER PRIMARY KEY REFERENCES notes ON DELETE CASCADE, owner, session);
        INSERT INTO notes SELECT key + 1, 'Has a ferry pass' FROM json_each('{rows}');
        INSERT INTO about SELECT key + 1, value ->> 0, value ->> 1 FROM json_each('{rows}')""",
    "in its other half": """CREATE TABLE notes (id INTEGER PRIMARY KEY, uuid, body);
        CREATE TABLE halves (uuid TEXT PRIMARY KEY, data);
        INSERT INTO notes SELECT key + 1, value ->> 2, 'Has a ferry pass' FROM json_each('{rows}');
        INSERT INTO halves SELECT value ->> 2, json_object('user', value ->> 0, 'session', value ->> 1)
            FROM json_each('{rows}')""",
}


@pytest.mark.parametrize("where", OWNED)
def test_no_finding_joins_two_owners(db, where):
    rows = list(zip(["ann", "bo", "bo"], ["s1", "s2", "s3"], random_ids(3), strict=True))
    before = db.script(OWNED[where].replace("{rows}", json.dumps(rows))).snapshot()
    assert db.apply("tidy_clean", take="copies:possible", table="notes")["rows"] == 1
    assert db.ids("notes") in ([1, 2], [1, 3])
    assert all(len(kept) == 2 for table, kept in db.snapshot().items() if table != "sessions")
    db.call("tidy_undo")
    assert db.snapshot() == before


@pytest.mark.parametrize(("column", "certainties"), [("flatmate", []), ("session_id", ["possible"])])
def test_a_column_that_parts_many_equal_facts_may_be_an_owner(db, column, certainties):
    db.script(f"CREATE TABLE memories (id INTEGER PRIMARY KEY, {column}, content)")
    db.insert("memories", [(None, who, f"Owns the book on shelf {n}") for who in ("ann", "bo") for n in range(30)])
    assert [row[2] for row in findings(db)] == certainties


def test_a_text_inside_json_is_found_and_the_rest_still_compared(db):
    db.script("CREATE TABLE memories (id INTEGER PRIMARY KEY, data)")
    documents = [
        {"request": key, "parts": [{"text": "Takes the early train"}], "mood": mood}
        for key, mood in zip(random_ids(3), "aab", strict=True)
    ]
    db.insert("memories", [json.dumps(document) for document in documents])
    assert db.call("tidy_clean", take="likely", table="memories", save=True, apply=True)["ids"] == [2]
    db.insert("memories", [json.dumps(documents[1])])
    assert db.call("tidy_run", apply=True)["rows"] == 1
    assert db.column("SELECT data ->> 'mood' FROM memories ORDER BY 1") == ["a", "b"]


def test_repeated_edges_are_copies_and_repeated_payments_are_not(db):
    db.script("""
        CREATE TABLE relations (id INTEGER PRIMARY KEY, source, target, verb);
        CREATE TABLE transfers (id INTEGER PRIMARY KEY, source, target, verb);
        INSERT INTO relations VALUES (1, 'ann', 'bo', 'knows'), (2, 'ann', 'bo', 'knows'), (3, 'ann', 'bo', 'owes');
        INSERT INTO transfers SELECT * FROM relations""")
    db.apply("tidy_clean", take="copies:possible")
    assert (db.ids("relations"), db.ids("transfers")) == ([1, 3], [1, 2, 3])


def test_a_likely_reference_is_followed_but_a_mention_binds(db):
    first, second, third = random_ids(3)
    db.script("CREATE TABLE notes (id TEXT PRIMARY KEY, body); CREATE TABLE audit (note_id, remark)")
    db.insert("notes", [(key, "Has a ferry pass") for key in (first, second, third)])
    db.insert("audit", [(second, ""), (first, f"See also {third}.")])
    assert db.call("tidy_clean")["rows"] == 0
    assert db.apply("tidy_clean", take="copies:possible")["ids"] == [second]
    assert db.column("SELECT note_id FROM audit") == [first, first]


def test_a_secret_is_masked_wherever_a_finding_shows_it(db):
    secret = "ghp_" + "x7Kq2mZp9LwB4nRt6VyC1dFg8HjS3aEu5oIb"
    db.texts(*[f"The deploy token is {secret}"] * 2)
    shown = db.rows("SELECT * FROM tidy_findings") + db.rows("SELECT * FROM tidy_finding_rows('copies')")
    assert "The deploy token is" in str(shown) and secret[8:] not in str(shown)


def test_a_clean_store_has_no_finding(db):
    assert db.texts("Keeps bees on the roof", "Sails on Sundays").rows("SELECT * FROM tidy_findings") == []


@pytest.mark.parametrize("beside", ["randomblob(999)", "x'0000803f0000003f'"], ids=["an image", "a vector"])
def test_a_row_with_no_text_stays_for_what_it_holds_instead(db, beside):
    db.script(f"""CREATE TABLE memories (id INTEGER PRIMARY KEY, content, extra);
        INSERT INTO memories VALUES (1, 'Keeps bees on the roof', {beside}), (2, NULL, {beside}), (3, '', NULL)""")
    assert db.call("tidy_clean", take="likely")["ids"] == [3]


@pytest.mark.parametrize(("column", "certainty"), [("chat_id", "possible"), ("session_id", "likely")])
def test_a_fact_that_is_replaced_from_another_session_says_so(db, column, certainty):
    db.script(f"CREATE TABLE memories (id INTEGER PRIMARY KEY, {column}, content)")
    db.insert("memories", [(1, 111, "My rent is 900"), (2, 222, "My rent is 950")])
    ((found, assumes),) = db.rows("SELECT certainty, assumes FROM tidy_findings")
    assert found == certainty and f"{column} does not matter" in assumes


def test_saving_keeps_every_answer_or_refuses(store):
    by_condition = [{"table": "memories", "ids": {"where": "id = 8"}}]
    store.refuses("only by their keys", "tidy_clean", take="likely", leave=by_condition, save=True, apply=True)
    store.call("tidy_clean", take="likely", leave="variants", save=True, apply=True)
    store.call("tidy_clean", take="variants:likely", save=True, apply=True)
    store.insert("memories", [(20, "ann", "s2", "GROWS HER OWN LEEKS", "new")])
    assert store.call("tidy_run")["rows"] == 1


def test_leaving_the_possible_findings_of_a_rule_leaves_no_others(store):
    assert store.call("tidy_clean", take="copies:possible", leave="copies:possible")["ids"] == [2, 4]
