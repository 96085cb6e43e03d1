"""A time or a mark is read as the application means it, or the call refuses."""

import time
from datetime import datetime, timezone
from email.utils import formatdate

import pytest

DAY = 86_400
AGES = [3600, 2 * DAY, 40 * DAY, 100 * DAY]


def formatted(pattern):
    return lambda seconds: datetime.fromtimestamp(seconds, timezone.utc).strftime(pattern)


PLAIN = {
    "milliseconds": lambda seconds: seconds * 10**3,
    "microseconds": lambda seconds: seconds * 10**6,
    "nanoseconds": lambda seconds: seconds * 10**9,
    "digits": lambda seconds: str(seconds * 10**6),
    "rfc 2822": formatdate,
    "go": formatted("%Y-%m-%d %H:%M:%S.123456789 +0000 UTC m=+0.010000001"),
    "julian": lambda seconds: seconds / DAY + 2440587.5,
    "yyyymmdd": lambda seconds: int(formatted("%Y%m%d")(seconds)),
    "chrome": lambda seconds: (seconds + 11_644_473_600) * 10**6,
}
AMBIGUOUS = {"excel": lambda seconds: seconds / DAY + 25569, "apple": lambda seconds: seconds - 978_307_200.0}
UNKNOWN = {
    "yyyymmddhhmmss": lambda seconds: int(formatted("%Y%m%d%H%M%S")(seconds)),
    "yyyymmddhhmm": lambda seconds: int(formatted("%Y%m%d%H%M")(seconds)),
    "yyyymmddhh": lambda seconds: int(formatted("%Y%m%d%H")(seconds)),
    "dotnet ticks": lambda seconds: (seconds + 62_135_596_800) * 10**7,
    "windows file time": lambda seconds: (seconds + 11_644_473_600) * 10**7,
    "apple nanoseconds": lambda seconds: (seconds - 978_307_200) * 10**9,
    "days": lambda seconds: seconds // DAY,
    "minutes": lambda seconds: seconds // 60,
    "day first": formatted("%d/%m/%Y"),
}
OLD = {"older_than": "30 days"}


def aged(db, spell):
    now = int(time.time())
    db.script("CREATE TABLE m (id INTEGER PRIMARY KEY, text, created_at, deleted_at)")
    return db.insert("m", [(None, "same", spell(now - age), None) for age in AGES])


def stated(name):
    return {"time_format": name} if name in AMBIGUOUS else {}


@pytest.mark.parametrize("name", PLAIN | AMBIGUOUS)
def test_every_time_option_reads_the_format(db, name):
    aged(db, (PLAIN | AMBIGUOUS)[name])
    assert db.call("tidy_purge", "m", OLD, **stated(name))["ids"] == [3, 4]
    assert db.groups(gap="5 days", **stated(name)) == [(2, [1])]
    assert db.groups(keep="last", **stated(name))[0][0] == 1


@pytest.mark.parametrize("name", AMBIGUOUS | UNKNOWN)
def test_a_doubtful_format_refuses(db, name):
    aged(db, (AMBIGUOUS | UNKNOWN)[name]).refuses("time_format", "tidy_purge", "m", OLD, apply=True)


def test_a_gap_or_a_window_over_doubtful_times_refuses(db):
    aged(db, AMBIGUOUS["excel"]).refuses("time_format", "tidy_dedupe", "m", gap=60)
    db.refuses("time_format", "tidy_setup", "m", guard={"window": 60})


@pytest.mark.parametrize("name", [name for name in PLAIN | AMBIGUOUS if name != "rfc 2822"])
def test_the_guards_window_reads_the_format(db, name):
    spell, now = (PLAIN | AMBIGUOUS)[name], int(time.time())
    aged(db, spell).call("tidy_setup", "m", guard={"window": "5 days"}, **stated(name))
    rows = [(5, "new", spell(now - 20 * DAY), None), (6, "new", spell(now - DAY), None), (7, "new", spell(now), None)]
    assert db.another(load=False).insert("m", rows).ids("m_active") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("name", ["milliseconds", "microseconds", "nanoseconds", "julian", "chrome", *AMBIGUOUS])
def test_a_mark_is_written_in_its_columns_unit(db, name):
    spell, start = (PLAIN | AMBIGUOUS)[name], int(time.time())
    aged(db, spell).apply("tidy_retire", "m", 4, **stated(name))
    assert spell(start - 1) <= db.one("SELECT deleted_at FROM m WHERE id = 4") <= spell(int(time.time()) + 1)
    assert db.call("tidy_purge", "m", {"retired": True}, **stated(name))["ids"] == [4]


@pytest.mark.parametrize(
    ("column", "live"),
    [
        ("is_deleted", "N"),
        ("is_deleted", "no"),
        ("is_deleted", "False"),
        ("deleted_at", "0001-01-01 00:00:00"),
        ("deleted_at", "0000-00-00 00:00:00"),
        ("deleted_at", "1970-01-01T00:00:00Z"),
        ("deleted_at", "9999-12-31"),
        ("deleted_at", "infinity"),
        ("deleted_at", "None"),
        ("deleted_at", -1),
        ("deleted_at", -62_135_596_800),
        ("deleted_at", 253_402_300_799),
        ("deleted_at", 2**63 - 1),
    ],
)
@pytest.mark.parametrize("is_default", [True, False])
def test_a_value_that_means_never_is_live(db, column, live, is_default):
    default = f"DEFAULT {db.one('SELECT quote(?)', live)}" if is_default else ""
    db.script(f"CREATE TABLE m (id INTEGER PRIMARY KEY, text, {column} {default})")
    before = db.insert("m", [(1, "a", live), (2, "b", live)]).snapshot()
    assert db.call("tidy_purge", "m", {"retired": True})["rows"] == 0
    db.call("tidy_setup", "m")
    db.apply("tidy_retire", "m", 2)
    assert (db.call("tidy_purge", "m", {"retired": True})["ids"], db.ids("m_active")) == ([2], [1])
    db.call("tidy_restore", "m", 2)
    assert db.snapshot() == before
