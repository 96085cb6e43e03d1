import json

import pytest

FACTS = [
    "The staging database runs PostgreSQL 15",
    "The staging database runs PostgreSQL 16",
    "The user is allergic to peanuts and carries an injector",
    "The user is allergic to peanuts, and carries an injector",
    "Deploys go out on Tuesday mornings after the standup",
    "Deploys go out on Thursday mornings after the standup",
    "Kittens nap often",
]


@pytest.fixture
def facts(db):
    return db.texts(*FACTS)


def queue(db, **options):
    return db.rows("SELECT a, b FROM dup_review('m', ?)", options)


def states(db):
    return db.rows("SELECT row_key, state, by_key FROM tidy_ledger ORDER BY 1")


def test_the_queue_ranks_pairs_and_names_their_conflicts(facts):
    assert facts.rows('SELECT a, b, "by", conflict, a_text FROM dup_review(?)', "m") == [
        (1, 2, "words", "number: 16 instead of 15", FACTS[0]),
        (3, 4, "words", None, FACTS[2]),
        (5, 6, "words", "word: thursday instead of tuesday", FACTS[4]),
    ]
    assert queue(facts, limit=1) == [(1, 2)]


def test_the_older_row_comes_first_and_scopes_stay_apart(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, user_id, text, created_at)")
    db.insert("m", [(1, "a", FACTS[0], "2026-02-01"), (2, "a", FACTS[1], "2026-01-01"), (3, "b", FACTS[0], None)])
    assert queue(db) == [(2, 1)]


def test_floods_do_not_swamp_the_queue(facts):
    facts.texts(*[FACTS[0]] * 50, *(f"Retrying the upload of the report, attempt {n}" for n in range(500)))
    assert sorted(queue(facts)) == [(1, 2), (3, 4), (5, 6), (58, 59)]


@pytest.mark.parametrize("purge", [False, True])
def test_verdicts_are_one_batch_that_undo_takes_back(facts, purge):
    before = facts.snapshot()
    report = facts.apply("tidy_decide", "m", [[1, 2, "supersedes"], [3, 4, "same"], [5, 6, "distinct"]], purge=purge)
    assert (report["rows"], sorted(report["ids"]), report["distinct"], queue(facts)) == (2, [1, 4], 1, [])
    assert facts.ids("m") == ([2, 3, 5, 6, 7] if purge else [1, 2, 3, 4, 5, 6, 7])
    assert states(facts) == ([] if purge else [(1, "superseded", 2), (4, "duplicate", 3)])
    facts.call("tidy_undo")
    assert (facts.snapshot(), states(facts), len(queue(facts))) == (before, [], 3)


def test_verdicts_chain_and_never_remove_every_row(facts):
    facts.refuses("back to itself", "tidy_decide", "m", [[1, 2, "same"], [1, 2, "supersedes"]], apply=True)
    facts.refuses("distinct", "tidy_decide", "m", [[1, 2, "same"], [1, 3, "same"], [2, 3, "distinct"]], apply=True)
    facts.refuses("verdict", "tidy_decide", "m", [[1, 2, "equal"]])
    report = facts.apply("tidy_decide", "m", [[2, 3, "same"], [2, 5, "supersedes"], [1, 99, "same"]])
    assert report["skipped"] == [{"id": 99, "why": "missing"}]
    assert states(facts) == [(2, "superseded", 5), (3, "superseded", 5)]
    assert facts.apply("tidy_decide", "m", [[2, 1, "same"]])["rows"] == 0


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize(
    ("decisions", "left"),
    [
        ([[1, 3, "same"], [2, 3, "same"]], [1, 4]),
        ([[1, 2, "same"], [3, 4, "same"], [2, 4, "same"]], [1]),
        ([[2, 3, "supersedes"], [1, 2, "same"]], [3, 4]),
        ([[1, 2, "supersedes"], [1, 3, "supersedes"]], [2, 3, 4]),
        ([[4, "junk"], [3, None, "junk"]], [1, 2]),
        ([[1, 2, "same"], [2, "junk"]], [3, 4]),
        ([[1, 2, "supersedes"], [2, "junk"]], [1, 3, 4]),
    ],
)
def test_verdicts_that_overlap_join_in_any_order(db, decisions, left, purge):
    before = db.texts(*FACTS[:4]).snapshot()
    for order in (decisions, decisions[::-1]):
        report = db.apply("tidy_decide", "m", order, purge=purge)
        assert report["rows"] == 4 - len(left)
        assert order != decisions or sorted({1, 2, 3, 4} - set(report["ids"])) == left
        db.call("tidy_undo")
        assert (db.snapshot(), states(db)) == (before, [])


def test_junk_takes_one_row_and_a_protected_row_leads_its_group(db):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, pinned)")
    db.insert("m", [(n, text, n == 2) for n, text in enumerate(FACTS[:4], 1)])
    db.refuses("no decision", "tidy_decide", "m", [[1, 2, "junk"]])
    db.refuses("no decision", "tidy_decide", "m", [[1, "same"]])
    report = db.apply("tidy_decide", "m", [[1, 3, "same"], [2, 3, "same"], [2, "junk"], [4, "junk"]])
    assert report["skipped"] == [{"id": 2, "why": "protected"}]
    assert states(db) == [(1, "duplicate", 2), (3, "duplicate", 2), (4, "noise", None)]


def test_distinct_alone_makes_a_batch_of_no_rows(facts):
    report = facts.apply("tidy_decide", "m", [[1, 2, "distinct"]], expect=0)
    assert (report["rows"], report["ids"], report["distinct"], len(queue(facts))) == (0, [], 1, 2)
    facts.call("tidy_undo")
    assert len(queue(facts)) == 3


@pytest.mark.parametrize("purge", [False, True])
def test_the_copies_of_a_stale_fact_go_with_it(db, purge):
    old, new = "Bo lives in Oslo", "Bo lives in Lima"
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, user_id, mask, text)")
    rows = [
        ("a", "x", old),
        ("a", "x", old),
        ("a", "x", old.lower()),
        ("b", "x", old),
        ("a", "y", old),
        ("a", "x", new),
        ("a", "x", old),
    ]
    db.insert("m", [(None, *row) for row in rows])
    assert db.apply("tidy_decide", "m", [[1, 6, "supersedes"]], purge=purge)["ids"] == [1, 2, 3]


def test_every_finder_and_policy_honours_distinct(facts):
    facts.texts(FACTS[6]).apply("tidy_decide", "m", [[3, 4, "distinct"], [7, 8, "distinct"]])
    assert facts.groups(mode="similar") == facts.groups() == []
    assert facts.rows("SELECT a, b FROM dup_pairs('m', ?)", {"threshold": 0.7}) == [(1, 2), (5, 6)]
    facts.call("tidy_policy", "copies", {"table": "m", "do": "dedupe"})
    assert facts.call("tidy_run", apply=True)["rows"] == facts.call("tidy_clean")["rows"] == 0
    facts.refuses("distinct", "tidy_decide", "m", [[7, 8, "same"]], apply=True)


def test_a_decision_ends_with_its_rows_content(facts):
    facts.apply("tidy_decide", "m", [[1, 2, "distinct"], [5, 6, "distinct"]])
    facts.rows("UPDATE m SET text = ? WHERE id = 2", FACTS[1].replace("16", "17"))
    facts.rows("REPLACE INTO m VALUES (6, ?)", FACTS[5].replace("Thursday", "Friday"))
    assert sorted(queue(facts)) == [(1, 2), (3, 4), (5, 6)]


def test_a_merge_moves_references_and_combines_values(db):
    db.script("CREATE TABLE m (id TEXT PRIMARY KEY, text, uses); CREATE TABLE r (m REFERENCES m)")
    db.insert("m", [("x", FACTS[2], 2), ("y", FACTS[3], 7)]).insert("r", [("y",)])
    decisions = json.loads(db.one("SELECT json_group_array(json_array(a, b, 'same')) FROM dup_review('m')"))
    db.apply("tidy_decide", "m", decisions, purge=True, combine={"uses": "sum"})
    assert db.rows("SELECT id, uses, r.m FROM m, r") == [("x", 9, "x")]


def test_scan_says_that_there_are_pairs_to_review(facts):
    note, step = facts.rows("SELECT note, next FROM tidy_scan WHERE table_name = 'm'")[0]
    assert "pairs to review" in note
    assert len(facts.rows(step)) == 3


@pytest.mark.parametrize("purge", [False, True])
def test_a_plan_is_stale_once_the_row_that_stays_is_edited(facts, purge):
    plan = facts.call("tidy_decide", "m", [[3, 4, "same"]], purge=purge)["plan"]
    facts.script("UPDATE m SET text = 'The user has no allergy' WHERE id = 3")
    facts.refuses('"plan"', "tidy_decide", "m", [[3, 4, "same"]], purge=purge, plan=plan, apply=True)


@pytest.mark.parametrize(("pair", "left"), [([1, 2], [(3, 1)]), ([2, 3], [(2, 1)])])
def test_aliases_honour_distinct(db, pair, left):
    db.script("CREATE TABLE people (id INTEGER PRIMARY KEY, name)")
    db.insert("people", enumerate(["Ann Lee", "ann lee", "ANN LEE"], 1))
    assert db.rows("SELECT alias, canonical FROM dup_aliases('people')") == [(2, 1), (3, 1)]
    db.apply("tidy_decide", "people", [[*pair, "distinct"]])
    assert db.rows("SELECT alias, canonical FROM dup_aliases('people')") == left


@pytest.mark.parametrize("merges", [[[2, 1]], [[1, 2]], [[1, 7], [2, 7]]])
def test_a_merge_does_not_join_distinct_rows(facts, merges):
    facts.apply("tidy_decide", "m", [[1, 2, "distinct"]])
    facts.refuses("1 and 2 were decided to be distinct", "tidy_merge", "m", merges, apply=True)
    assert facts.apply("tidy_merge", "m", [[2, 7]])["ids"] == [2]
