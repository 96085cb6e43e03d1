import random

import pytest

rng = random.Random(5)
WORDS = ["".join(rng.choices("abcdefghijklmnoÉ提交", k=rng.randint(1, 7))) for _ in range(150)]


def sentence(rng, others):
    words = rng.choice(others).split() if others and rng.random() < 0.6 else []
    words = words or rng.choices(WORDS, k=rng.choice([1, 3, 12, 200]))
    words[rng.randrange(len(words))] = rng.choice(WORDS)
    return " ".join(words)


def sentences(seed, count):
    rng, texts = random.Random(seed), []
    while len(texts) < count:
        texts.append(sentence(rng, texts))
    return texts


def agree(db, texts):
    """Compares with jaccard() on every row, and returns how many matches there were."""
    total = 0
    for text, threshold in zip(texts, [0.6, 0.8, 0.7, 1, 0.3, 0.9] * len(texts), strict=False):
        found = db.rows("SELECT text, score FROM dup_matches('m', ?, ?)", text, {"threshold": threshold})
        expected = db.rows("SELECT text, jaccard(text, ?) AS score FROM m WHERE score >= ?", text, threshold)
        assert sorted(found) == sorted(expected)
        total += len(found)
    return total


@pytest.mark.parametrize(
    "key", ["id INTEGER, PRIMARY KEY (id)", "id TEXT, PRIMARY KEY (id)", "id, PRIMARY KEY (id, n)"]
)
def test_answers_are_the_scans_whatever_was_written_since(db, key):
    texts = sentences(1, 420)
    db.script(f"CREATE TABLE m (text, n DEFAULT 0, {key})")
    db.insert("m", [(text, 0, at) for at, text in enumerate(texts[:300])])
    db.call("tidy_setup", "m", match_index=True)
    assert agree(db, texts[::14]) > 20

    plain = db.another(load=False)
    plain.insert("m", [(text, 0, at) for at, text in enumerate(texts[300:400], 1000)])
    plain.rows("UPDATE m SET text = ? WHERE id = 5", texts[400])
    plain.rows("REPLACE INTO m VALUES (?, 0, 6)", texts[401])
    plain.script("UPDATE m SET id = 5000 WHERE id = 7; DELETE FROM m WHERE id = 8; VACUUM")
    queries = [*texts[5:9], *texts[400:402], *texts[::20]]
    assert agree(db.another(readonly=True), queries) > 20
    db.call("tidy_compact", apply=True)
    assert db.one("SELECT count(*) FROM tidy_match_pending") == 0
    assert agree(db, queries) > 20


def test_our_own_writes_and_a_lost_trigger_keep_the_answers_true(db):
    texts = ["the deploy key is sk-secret-4141 for the staging cluster", *sentences(2, 20)]
    db.texts(*texts).call("tidy_setup", "m", match_index=True, views=False)
    db.apply("tidy_purge", "m", 2, backup=False)
    db.call("tidy_setup", "m", match_index=False)
    db.call("tidy_setup", "m", match_index=True)
    assert "side_effects" not in db.call("tidy_undo")
    db.call("tidy_erase", "deploy key is sk-secret-4141", apply=True)
    assert agree(db, [texts[1], "the [erased] for the staging cluster"]) >= 2
    db.script("DROP TRIGGER tidy_m_match_inserted").texts("written while nothing watched")
    assert agree(db, ["written while nothing watched"]) == 1
    db.call("tidy_setup", "m")
    assert agree(db, ["written while nothing watched"]) == 1


def test_a_search_does_not_read_the_table(db):
    def steps():
        counted = []
        db.raw.set_progress_handler(lambda: bool(counted.append(1)), 10)
        assert db.rows("SELECT id FROM dup_matches('m', ?)", texts[7]) == [(8,)]
        db.raw.set_progress_handler(None, 0)
        return len(counted)

    rng = random.Random(1)
    texts = [" ".join(rng.choices(WORDS, k=10)) for _ in range(20_000)]
    db.texts(*texts)
    scanning = steps()
    db.call("tidy_setup", "m", match_index=True)
    assert steps() < scanning / 20


def test_a_table_without_a_key_is_refused(db):
    db.script("CREATE TABLE m (text)").refuses("primary key", "tidy_setup", "m", match_index=True)
