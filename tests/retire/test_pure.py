import hashlib

import pytest

from support.hosts import ERRORS


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("jaccard('abcd', 'abce')", 1 / 3),
        ("jaccard(' ＡBC  d', 'abc\nd')", 1.0),
        ("jaccard('ab', 'ab')", 1.0),
        ("jaccard('ab', 'abc')", 0.0),
        ("jaccard('', '')", 0.0),
        ("jaccard('a', NULL)", None),
        ("jaccard('abc', 'abd', 'bigram')", 1 / 3),
        ("jaccard('测试', '试验', 'char')", 1 / 3),
        ("jaccard('a b c', 'c b d', 'WORD')", 0.5),
        ("tidy_normalize(' Straße  GESPERRT!\r\n')", "strasse gesperrt"),
        ("tidy_template('Retry 2 of 5 for /var/job.log')", "retry <*> of <*> for <*>"),
        ("tidy_signature('abc')", hashlib.sha256(b"abc").hexdigest()),
        ("tidy_signature('ab', 'c') = tidy_signature('a', 'bc')", 0),
        ("tidy_signature('a', NULL) = tidy_signature('a', '')", 0),
        ("round(tidy_similarity('martha', 'MARHTA'), 3)", 0.961),
        ("round(tidy_similarity('kitten', 'sitting', 'levenshtein'), 3)", 0.571),
        ("tidy_similarity('night', 'nacht', 'dice')", 0.25),
        ("tidy_similarity('单元测试', '单元测试', 'dice')", 1.0),
        ("tidy_identity('AGENT:@x') || tidy_identity('@@x')", "@x@x"),
        ("tidy_identity('AGENT:*') || tidy_identity('AGENT:bob')", "AGENT:*AGENT:bob"),
        ("tidy_time('2026-01-01T01:00:00+01:00')", 1767225600),
        ("tidy_time('Thu, 01 Jan 2026 00:00:00 GMT') || ''", "1767225600"),
        ("tidy_time(1767225600250)", 1767225600.25),
        ("tidy_time(2461041.5) = tidy_time('20260101') AND tidy_time(20260101) = tidy_time('2026-01-01')", 1),
        ("tidy_time(46023, 'excel')", 1767225600),
        ("tidy_time('2026-01-01', 'apple') - tidy_time(788918400, 'apple')", 0),
        ("coalesce(tidy_time(46023), tidy_time('soon'), tidy_time(NULL), tidy_time(x'00'), tidy_time(1e300))", None),
        ("tidy_version() GLOB 'v[0-9]*.[0-9]*.[0-9]*'", 1),
    ],
)
def test_values(db, expression, value):
    assert db.one(f"SELECT {expression}") == value


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("jaccard('a', 'b', 'letters')", "jaccard: unknown kind of tokens"),
        ("jaccard('a')", r"call it as jaccard\(a, b, tokens\)"),
        ("tidy_similarity('a', 'b', 'cosine')", "choose from jaro_winkler"),
    ],
)
def test_errors(db, expression, message):
    with pytest.raises(ERRORS, match=message):
        db.one(f"SELECT {expression}")


def test_pure_functions_serve_in_an_untrusted_schema(db):
    db.texts("Hello").script("PRAGMA trusted_schema = OFF; CREATE UNIQUE INDEX once ON m (tidy_normalize(text))")
    with pytest.raises(ERRORS, match="UNIQUE"):
        db.rows("INSERT INTO m (text) VALUES ('hello!')")
