"""Input at a limit works, and input past it is refused, in a process with capped memory and processor time."""

import resource
import sys

import pytest

from support.hosts import ERRORS, LIBRARY, STRESS, run

CAPPED_BYTES, CAPPED_SECONDS = 2 << 30, 60
SERIES = "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {}) "
TEXT = "printf('%.*c', {}, 'x')"
LINE = "SELECT json_extract(triage_feed('1767225600 a ' || " + TEXT + "), '$.malformed')"
# Each merge makes the next pair of rows collide.
LADDER = (
    "CREATE TABLE t (id INTEGER PRIMARY KEY, up INTEGER UNIQUE REFERENCES t);"
    + SERIES
    + "INSERT INTO t SELECT n, nullif(max(n - 2, 0), 0) FROM s;"
    + "SELECT json_extract(tidy_merge('t', '[[2,1]]', '{{\"apply\":true}}'), '$.rows'); SELECT count(*) FROM t"
)
WORDS = "(" + SERIES.format(2_000_000) + "SELECT group_concat(printf('%x', n * 7), ' ') FROM s)"


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (CAPPED_SECONDS, CAPPED_SECONDS))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (CAPPED_BYTES, CAPPED_BYTES))


def capped(sql):
    return run("sqlite3", ":memory:", f".load {LIBRARY}", sql, preexec_fn=cap).split()[-1]


CASES = {
    "keys": ("CREATE TABLE t (x); SELECT json_extract(tidy_retire('t', '1-{}'), '$.skipped_total')", 5_000_000),
    "text": (f"SELECT length(tidy_normalize({TEXT}))", 16 << 20),
    "similarity": (
        f"SELECT length({TEXT.replace('{}', '{0}')}) + 0 * tidy_similarity({TEXT.replace('{}', '{0}')}, 'x')",
        10_000,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_at_and_past_a_limit(db, name):
    sql, limit = CASES[name]
    assert float(capped(sql.format(limit))) == limit
    *before, last = sql.format(limit + 1).split(";")
    with pytest.raises(ERRORS, match=f"past the limit of {limit}"):
        db.script(";".join(before)).rows(last)


def test_line_length():
    room = (1 << 20) - len("1767225600 a ")
    assert [capped(LINE.format(size)) for size in (room, room + 1, 200 << 20)] == ["0", "1", "1"]


def test_pairs():
    count = "CREATE TABLE t AS " + SERIES + "SELECT 'Disk full' AS text FROM s; SELECT count(*) FROM dup_pairs('t')"
    assert capped(count.format(1414)) == str(1414 * 1413 // 2)
    for rows in (1415, 1_000_000):
        with pytest.raises(AssertionError, match="max_pairs"):
            capped(count.format(rows))


def test_merges_that_force_merges():
    assert capped(LADDER.format(1900)) == "950"
    with pytest.raises(AssertionError, match="more than 1000 further merges"):
        capped(LADDER.format(2200))


def test_plain_cascades_have_no_limit():
    depth = 1_000_000 if STRESS else 30_000
    chain = "CREATE TABLE t (id INTEGER PRIMARY KEY, up INTEGER REFERENCES t ON DELETE CASCADE);" + SERIES.format(depth)
    purge = (
        "INSERT INTO t SELECT n, n - 1 FROM s; SELECT tidy_purge('t', 2, '{\"apply\":true}'); SELECT count(*) FROM t"
    )
    assert capped(chain + purge) == "1"


@pytest.mark.parametrize("mode", ["similar", "template"])
def test_texts_near_the_limit_in_every_mode(mode):
    rows = f"CREATE TABLE t AS SELECT {WORDS} AS text;"
    rows += "INSERT INTO t SELECT substr(text, 1, 1e7) || ' ' || substr(text, 1e7 + 1) FROM t;"
    assert capped(rows + f"""SELECT count(*) FROM dup_rows('t', '{{"mode":"{mode}"}}')""") == "2"
