"""The options `embed` and `judge`, with functions of the host's."""

import struct
import subprocess

import pytest

from support.hosts import ERRORS, PROGRAMS, Db, warned

BEES, KEEPER = "Bo keeps bees", "Bo is a keeper of bees"
BAKERY, GARAGE = "Bo works at the bakery", "Bo has taken a job at the garage"
VERDICTS = {(BEES, KEEPER): "same", (BAKERY, GARAGE): "replaces"}
TAKE = {"take": "likely", "judge": "weigh"}


def define(db, name, function, arguments=2):
    if db.host == "apsw":
        db.raw.create_scalar_function(name, function, arguments)
    else:
        db.raw.create_function(name, arguments, function)


def judged(db, judge=lambda *pair: VERDICTS.get(pair, "distinct")):
    """Gives the connection a judge, and returns the list of the pairs that it is asked about."""
    asked = []
    define(db, "weigh", lambda *pair: asked.append(pair) or judge(*pair))
    return asked


@pytest.fixture
def store(db, tmp_path):
    db = Db(db.host, tmp_path / "memory.db").script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content)")
    return db.insert("memories", [BEES, BAKERY, KEEPER, GARAGE])


def test_a_judge_finds_restated_and_outdated_rows_and_is_asked_once(store):
    asked, before = judged(store), store.snapshot()
    assert "only by a judge" in warned(store.call("tidy_clean", take="restated"))
    listed = store.rows("SELECT rule, certainty, rows FROM tidy_findings(?) ORDER BY rule", {"judge": "weigh"})
    assert listed == [("outdated", "likely", 1), ("restated", "likely", 1)]
    assert store.rows("SELECT id, keep_id FROM tidy_finding_rows('restated', ?)", {"judge": "weigh"}) == [(1, 3)]
    assert store.call("tidy_clean", judge="weigh")["rows"] == 0
    assert store.apply("tidy_clean", **TAKE)["rows"] == 2
    assert (store.ids("memories"), len(asked)) == ([3, 4], len(set(asked)))
    store.call("tidy_undo")
    assert store.snapshot() == before


def test_a_new_row_is_judged_against_a_few_neighbours(store):
    store.insert("memories", [f"Bo keeps {'x' * n} in the shed, or so" for n in range(1, 60)])
    asked, embedded = judged(store), []
    define(store, "place", lambda text: embedded.append(text) or struct.pack("2f", 30, len(text)), 1)
    store.call("tidy_clean", embed="place", **TAKE)
    assert len(embedded) == 63 <= len(asked) <= 5 * 63
    del asked[:], embedded[:]
    store.insert("memories", ["Bo sells honey"]).call("tidy_clean", embed="place", **TAKE)
    assert (embedded, {newer for _, newer in asked}) == (["Bo sells honey"], {"Bo sells honey"})


def test_the_applications_vectors_are_used_before_embed(db):
    db.script("CREATE TABLE memories (id INTEGER PRIMARY KEY, content, embedding)")
    db.insert("memories", [(1, BEES, "[1,0]"), (2, BAKERY, "[0,1]"), (3, KEEPER, "[1,0]")])
    asked = judged(db)
    define(db, "place", lambda _: 1 / 0, 1)
    assert (db.call("tidy_clean", embed="place", **TAKE)["ids"], asked) == ([1], [(BEES, KEEPER)])


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: "yes", lambda: 7])
def test_a_judge_that_fails_changes_nothing_and_its_answers_are_kept(store, fault):
    before = store.snapshot()
    first = judged(store, lambda *pair: fault() if pair == (BAKERY, GARAGE) else VERDICTS.get(pair))
    with pytest.raises((*ERRORS, ZeroDivisionError)):
        store.call("tidy_clean", apply=True, **TAKE)
    assert (store.snapshot(), len(first) > 1) == (before, True)
    second = judged(store)
    assert store.call("tidy_clean", apply=True, **TAKE)["rows"] == 2
    assert set(first) & set(second) == {(BAKERY, GARAGE)}


def test_an_interrupt_keeps_earlier_answers(store):
    before = store.snapshot()
    first = judged(store, lambda *pair: store.raw.interrupt() if len(first) == 4 else None)
    with pytest.raises(ERRORS, match="interrupt"):
        store.call("tidy_clean", apply=True, **TAKE)
    assert (store.snapshot(), store.one("SELECT count(*) FROM tidy_answers") >= 2) == (before, True)


def test_the_application_can_write_while_the_judge_thinks(store):
    application = store.another(load=False)

    def judge(*pair):
        application.script(f"CREATE TABLE t{len(asked)} (x); UPDATE memories SET content = 'Bo sold all' WHERE id = 3")
        return VERDICTS.get(pair)

    asked = judged(store, judge)
    assert store.call("tidy_clean", apply=True, **TAKE)["ids"] == [2]


def test_no_judge_is_called_under_the_write_lock(store):
    asked = judged(store)
    store.script("BEGIN IMMEDIATE").refuses("write lock", "tidy_clean", apply=True, **TAKE)
    assert asked == []
    store.rows("COMMIT")
    store.call("tidy_clean", **TAKE)
    assert store.script("BEGIN IMMEDIATE").call("tidy_clean", apply=True, **TAKE)["rows"] == 2


def test_wording_owners_and_decisions_overrule_a_judge(db):
    pairs = [
        ("Rent takes 900 of the wage", "The flat takes 950 each month"),
        ("Bo rows with Ana", "Bo goes rowing with Anna"),
        ("Bo rows", "Bo does not row"),
        ("Ana owes Bo money", "Bo owes Ana money"),
        (BEES, KEEPER),
    ]
    db.script("CREATE TABLE memories (id INTEGER PRIMARY KEY, user_id, content)")
    db.insert("memories", [(None, f"u{user}", text) for user, pair in enumerate(pairs) for text in pair])
    db.insert("memories", [(None, "ana", BEES), (None, "eve", KEEPER)])
    judged(db, lambda *_: "same")
    assert db.call("tidy_clean", take="restated", judge="weigh")["ids"] == [9]
    db.apply("tidy_decide", "memories", [[9, 10, "distinct"]])
    assert db.call("tidy_clean", take="restated", judge="weigh")["rows"] == 0


def test_a_policy_only_names_its_judge(store):
    asked = judged(store)
    store.call("tidy_policy", "nightly", {"do": "clean", "options": TAKE})
    (run,) = store.call("tidy_run", apply=True)["policies"]
    assert (run["rows"], asked, "names the judge weigh" in warned(run)) == (0, [], True)
    assert store.call("tidy_run", apply=True, judge="weigh")["rows"] == 2


def test_the_queue_shows_the_verdict_and_erasing_reaches_it(store):
    judged(store)
    queue = store.rows("SELECT a, b, verdict FROM dup_review('memories', ?)", {"judge": "weigh", "threshold": 0.2})
    assert (1, 3, "same") in queue
    assert store.one("SELECT count(*) FROM tidy_answers") == len(queue)
    store.script("DELETE FROM memories WHERE id = 3").call("tidy_erase", "keeper of", apply=True)
    store.call("tidy_erase", "keeps bees", apply=True)
    assert store.one("SELECT count(*) FROM tidy_answers") == 0


def test_a_judge_that_is_not_there_is_named(store):
    store.refuses("register a function weigh", "tidy_clean", **TAKE)


def test_a_run_of_the_command_says_that_it_lacks_the_judge(store):
    judged(store)
    store.call("tidy_clean", apply=True, save=True, **TAKE)
    store.insert("memories", [BEES, KEEPER + " too"])
    done = subprocess.run([PROGRAMS / "sqlite-tidy", "run", store.path, "--apply"], capture_output=True, text=True)
    assert (done.returncode, "give --judge" in done.stderr, len(store.ids("memories"))) == (0, True, 4)
