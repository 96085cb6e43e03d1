import itertools
import random

import pytest

from support.hosts import ERRORS

JOB = "The nightly job {} write to the billing database"
PORT = "The staging cluster in the east region listens on port {}"
WAREHOUSE = "The main warehouse for all spare parts is located in {}"


@pytest.mark.parametrize(
    ("first", "second", "options", "why"),
    [
        (JOB.format("may"), JOB.format("may not"), {}, "negation: not"),
        (JOB.format("may"), JOB.format("may never"), {}, "negation: never"),
        (JOB.format("may not"), JOB.format("may"), {}, "negation: lacks not"),
        (JOB.format("can"), JOB.format("can't"), {}, "negation: can't"),
        (JOB.format("can"), JOB.format("can’t"), {}, "negation: can't"),
        (PORT.format(8080), PORT.format(8081), {}, "number: 8081 instead of 8080"),
        (
            "Service red calls service blue",
            "Service blue calls service red",
            {"tokens": "word"},
            "word order: blue, red",
        ),
        (WAREHOUSE.format("Oslo"), WAREHOUSE.format("Lima"), {"tokens": "word"}, "word: lima instead of oslo"),
    ],
)
def test_a_correction_is_held_and_says_why(db, first, second, options, why):
    db.texts(first, second)
    options = {"mode": "similar", **options}
    assert db.rows("SELECT action, keep_id, why FROM dup_rows('m', ?) WHERE id = 2", options) == [("hold", 1, why)]
    assert db.apply("tidy_dedupe", "m", **options)["rows"] == 0
    assert db.groups(hold=False, **options) == [(1, [2])]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("is written in C++", "is written in C"),
        ("follows plan B", "follows plan"),
        ("waits .5 seconds", "waits 5 seconds"),
        ("has a balance of -$50", "has a balance of $50"),
        ("has blood type O-", "has blood type O"),
        ("rarely runs on Fridays", "runs on Fridays"),
        ("läuft nie am Freitag", "läuft am Freitag"),
        ("никогда работает", "работает"),
    ],
)
def test_leaving_out_a_sign_or_a_negation_is_held(db, first, second):
    db.texts(*(f"The nightly billing job of the east region {end}" for end in (first, second)))
    assert db.column("SELECT action FROM dup_rows('m', ?) WHERE id = 2", {"mode": "similar", "threshold": 0.6}) == [
        "hold"
    ]


def test_an_option_that_did_nothing_is_told(flood):
    warnings = flood.call("tidy_dedupe", "events", threshold=0.5, include_types=["session_start", "handof"])["warnings"]
    assert '"threshold" counts only with "mode":"similar"' in warnings
    assert [warning for warning in warnings if "event_type" in warning] == [
        'no row of events has the event_type "handof"'
    ]


def test_typos_fillers_and_omissions_join(db):
    text = JOB.format("may")
    db.texts(text, text.replace("database", "databsae"), text.replace("may", "may also"), text[4:], text.upper() + "!")
    assert db.groups(mode="similar") == [(1, [2, 3, 4, 5])]


@pytest.mark.parametrize("tokens", ["trigram", "char"])
def test_chinese(db, tokens):
    db.texts(
        "提交代码之前必须运行全部单元测试", "提交代码之前必须运行全部单元测试。", "提交代码之前不必运行全部单元测试"
    )
    assert db.groups(mode="similar", tokens=tokens) == [(1, [2])]


def test_no_chains(db):
    db.texts("a b c d e", "a b c d f", "a b c f g")
    assert db.groups(mode="similar", tokens="word", threshold=0.6, hold=False) == [(1, [2])]


def test_short_texts_match_only_when_equal(db):
    db.texts("go on", "go on!", "GO ON")
    assert db.groups(mode="similar", threshold=0.5) == [(1, [3])]
    assert db.groups(mode="similar", threshold=0.5, min_length=0) == [(1, [2, 3])]


def test_matches_include_retired_rows_best_first(db):
    db.texts("disk almost full", "Disk almost full now", "all is well").apply("tidy_retire", "m", 1, state="noise")
    found = db.rows(
        "SELECT id, round(score, 2), state FROM dup_matches('m', 'disk almost full', ?)", {"threshold": 0.7}
    )
    assert found == [(1, 1.0, "noise"), (2, 0.78, "live")]


def variations(rng, count):
    """Families of edited texts over a small alphabet, so that many pairs fall exactly on a threshold."""
    alphabet = rng.choice(["ab  ", "abcdefgh  ", "abcdefghijklmnopqrstuvwxyzÉß    ", "提交代码之前必须运行全部 "])
    texts = []
    while len(texts) < count:
        text = (
            list(rng.choice(texts))
            if texts and rng.random() < 0.7
            else rng.choices(alphabet, k=rng.choice([2, 9, 40, 400]))
        )
        for _ in range(rng.randrange(4)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.randrange(3)] = rng.choices(alphabet, k=rng.randrange(3))
        texts.append("".join(text))
    return texts


@pytest.mark.parametrize("tokens", ["trigram", "bigram", "char", "word"])
def test_pairs_equal_brute_force(db, tokens):
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, user, text)")
    at_the_threshold = 0
    for seed in range(8):
        rng = random.Random(seed)
        db.script("DELETE FROM m").insert("m", [(None, rng.random() < 0.2, text) for text in variations(rng, 90)])
        scores = db.rows(
            "SELECT a.id, b.id, jaccard(a.text, b.text, ?) FROM m a JOIN m b USING (user) WHERE a.id < b.id", tokens
        )
        for threshold in [0.05, 0.5, 0.8, 1, *rng.sample([score for _, _, score in scores if score], 4)]:
            found = db.rows("SELECT * FROM dup_pairs('m', ?)", {"tokens": tokens, "threshold": threshold})
            assert found == sorted(pair for pair in scores if pair[2] >= threshold), (seed, threshold)
            at_the_threshold += sum(score == threshold < 1 for _, _, score in found)
    assert at_the_threshold > 20


@pytest.mark.parametrize("count", [60, 700])
def test_groups_equal_the_plain_rule(db, count):
    """The larger count has too many pairs to list, so it takes the path for floods."""
    rng = random.Random(count)
    sets = [frozenset(rng.sample("abcdefghijklmn", rng.randint(8, 11))) for _ in range(count)]
    db.texts(*(" ".join(rng.sample(sorted(words), len(words))) for words in sets))
    groups = {}
    for row, words in enumerate(sets, 1):
        score, keep = max(((len(words & sets[k - 1]) / len(words | sets[k - 1]), -k) for k in groups), default=(0, 0))
        groups[-keep].append(row) if score >= 0.5 else groups.setdefault(row, [])
    found = db.groups(mode="similar", tokens="word", threshold=0.5, hold=False)
    assert dict(found) == {keep: copies for keep, copies in groups.items() if copies}


def test_threads_change_nothing(db):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijkl", k=5)) for _ in range(300)]
    bases = [rng.choices(words, k=8) for _ in range(3000)]
    db.texts(*(" ".join([*rng.choice(bases), rng.choice(words)]) for _ in range(9000)))
    alone, together = (db.rows("SELECT * FROM dup_pairs('m', ?)", {"threads": count}) for count in (1, 4))
    assert alone == together != []


def test_a_flood_is_one_group_and_too_many_pairs(db):
    db.texts(*itertools.repeat("the same line again", 1500))
    assert db.groups(mode="similar") == [(1, list(range(2, 1501)))]
    with pytest.raises(ERRORS, match='more than 1000000 pairs.*"max_pairs"'):
        db.rows("SELECT * FROM dup_pairs('m')")
    assert db.one("SELECT count(*) FROM dup_pairs('m', ?)", {"max_pairs": 2_000_000}) == 1500 * 1499 // 2


def test_pairs_come_in_the_order_of_their_keys_however_the_rows_are_stored(db):
    db.script("CREATE TABLE m (id TEXT PRIMARY KEY, text)").insert("m", [(key, "one and the same") for key in "cab"])
    assert db.rows("SELECT a, b FROM dup_pairs('m')") == [("a", "b"), ("a", "c"), ("b", "c")]
