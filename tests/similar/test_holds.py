import pytest

FRAME = "According to the weekly report from the platform group, {} before the end of the quarter"


def verdicts(db, first, second, **options):
    """What becomes of the later row, with the texts in each order."""
    db.script("CREATE TABLE IF NOT EXISTS m (id INTEGER PRIMARY KEY, text TEXT)")
    found = []
    for texts in [(first, second), (second, first)]:
        db.script("DELETE FROM m").texts(*texts)
        options = {"mode": "similar", "threshold": 0.6, **options}
        found += db.rows("SELECT action, why FROM dup_rows('m', ?) WHERE id = 2", options)
    return found


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *((f"the team {verb} to migrate", "the team migrated") for verb in ("failed", "refused", "was unable")),
        ("they denied access", "they access"),
        ("it almost succeeded", "it succeeded"),
        ("he falsely claimed it", "he claimed it"),
        ("she became vice president", "she became president"),
        ("we buy stocks in India", "we buy stocks"),
        ("Ada plays just piano", "Ada plays piano and cello"),
        ("Ada plays just piano", "Ada plays piano"),
        ("a few tests passed", "few tests passed"),
        ("we ship to Gambia", "we ship to Zambia"),
        ("we hired Daniel", "we hired Daniela"),
        ("we hired Philip", "we hired Phillip"),
        ("the employer pays", "the employee pays"),
        ("the fix worked", "the fix works"),
        ("the link is causal", "the link is casual"),
        ("write to ada@exmaple.org", "write to ada@example.org"),
        ("run grep -f words", "run grep -F words"),
        ("the cap is 100 MB", "the cap is 100 Mb"),
        ("it draws 5mW", "it draws 5MW"),
        ("the model was retained", "the model was retrained"),
        ("the plan is expansive", "the plan is expensive"),
        ("the event is relayed", "the event is replayed"),
        ("ha perso il capello", "ha perso il cappello"),
        ("the limit is 3*4", "the limit is 3/4"),
        ("the limit is 3 * 4", "the limit is 3 4"),
        ("mix it 1:2", "mix it 1-2"),
        ("we empty /tmp/cache", "we empty ./tmp/cache"),
        ("we empty ../cache", "we empty ./cache"),
        ("we empty /var/cache", "we empty var/cache"),
        ("we delete *.log", "we delete .log"),
        ("we delete logs/*", "we delete logs/"),
        ("we commit .env", "we commit env"),
        ("we push --force", "we push force"),
        ("run build && deploy", "run build; deploy"),
        ("she takes vitamin A daily", "she takes vitamin daily"),
        ("the release went out :)", "the release went out :("),
        ("the flags override it", "the flags overrode it"),
    ],
)
def test_a_row_that_says_something_else_is_held_in_either_order(db, first, second):
    assert [action for action, _ in verdicts(db, FRAME.format(first), FRAME.format(second))] == ["hold", "hold"]


def test_a_question_is_not_its_answer(db):
    statement = FRAME.format("the backup ran")
    assert verdicts(db, statement + ".", statement + "?") == [("hold", "question: only one of them asks")] * 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("we move the databsae", "we move the database"),
        ("we move the database", "we move database"),
        ("we move the database,", "we move the database"),
        ("an error occured", "an error occurred"),
        ("we move to kuberentes", "we move to kubernetes"),
        ("we move the **main** database", "we move the main database"),
        ("we move -- at last -- the database", "we move, at last, the database"),
        ("we wait ... and move", "we wait and move"),
        ("we read pages 10-12", "we read pages 10–12"),
        ("a well-known fault", "a well known fault"),
        ("the cap is 100 MB", "THE cap is 100 MB"),
    ],
)
def test_typos_articles_and_punctuation_join_in_either_order(db, first, second):
    assert verdicts(db, FRAME.format(first), FRAME.format(second) + ".") == [("retire", "similar")] * 2


def test_subsets_lets_a_row_that_leaves_words_out_join(db):
    texts = FRAME.format("we buy stocks in India"), FRAME.format("we buy stocks")
    assert verdicts(db, *texts) == [("hold", "word: lacks in, india"), ("hold", "word: in, india")]
    assert verdicts(db, *texts, subsets=True) == [("retire", "similar"), ("hold", "word: in, india")]


def test_a_flood_that_differs_in_numbers_is_held_and_its_typo_still_joins(db):
    line = "Retrying the upload of the nightly report to the archive server, attempt {}"
    db.texts(*map(line.format, range(3000)), line.format(7).replace("nightly", "nihgtly"))
    assert db.groups(mode="similar") == [(8, [3001])]
    assert db.one("SELECT count(*) FROM dup_rows('m', ?) WHERE action = 'hold'", {"mode": "similar"}) > 2900
