"""How a line's time, lane and text are told apart."""

from datetime import datetime, timedelta, timezone

import pytest


def events(db):
    return db.rows("SELECT timestamp, lane_id, event FROM triage_events ORDER BY id")


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-02 09:00:00 PM",
        "2026-03-02 9:00 p.m.",
        "[2026-03-02 09:00:00\u202fpm]",
        "2026-03-02 21:00:00 PM",
        "2026-03-03 12:00:00 AM +0300",
        "2026-03-02 12:00:00 PM AKST",
        "2026-03-03 05:00:00 HKT",
        "2026-03-02 23:00:00 UTC+2",
        "2026-03-02 23:00:00 UTC +02:00",
        "2026-03-03 02:30:00 GMT+0530",
        "2026-03-03 02:30:00 +0530 IST",
        "2026-03-02 22:00:00 +0100 (CET)",
        "2026-03-02 22:00:00+01:00 CET",
        "2026-03-02T22:00:00+01:00 Europe/Berlin",
        "2026-03-02T21:00:00Z UTC",
        "2026-03-02 21:00:00 +0000 UTC m=+0.01",
        "2026-03-03 00:00:00 +0300 +03 m=+0.000012",
        "202603022100",
        "20260302210000000",
        "1772485200000",
        "Mar  2 21:00:00 2026",
    ],
)
def test_no_part_of_a_time_becomes_the_lane(db, time):
    db.call("triage_feed", f"{time} builder up")
    assert events(db) == [("2026-03-02T21:00:00Z", "builder", "up")]


@pytest.mark.parametrize(
    ("time", "why"),
    [
        ("2026-03-02 21:00:00 AM", "clock cannot be read"),
        ("2026-03-02 21.00.00", "clock cannot be read"),
        ("2026-03-02 9 pm", "clock cannot be read"),
        ("2026-03-02 Mon 21:00", "clock cannot be read"),
        ("2026-03-02 21:00:00 IST", "several zones"),
        ("2026-03-02 21:00:00 Europe/Berlin", "write the offset"),
        ("2026-03-02 21:00:00 UTC+25", "write the offset"),
        ("202613020900", "ISO 8601"),
        ("Mar  2 21:00:00", "give the option year"),
        ("March on", "ISO 8601"),
    ],
)
def test_a_time_that_would_need_a_guess_is_malformed(db, time, why):
    assert why in db.call("triage_feed", f"{time} builder up")["malformed_sample"][0]["why"]
    assert events(db) == []


@pytest.mark.parametrize(
    ("time", "lane"),
    [
        ("2026-03-02T21:00:00Z", "pm"),
        ("2026-03-02T21:00:00Z", "CAT"),
        ("2026-03-02T21:00:00Z", "0:1.0"),
        ("2026-03-02 21:00:00", "[pm]"),
        ("2026-03-02 21:00:00", "API"),
        ("2026-03-02 21:00:00", "42"),
        ("2026-03-02 21:00:00 UTC", "UTC"),
    ],
)
def test_a_lane_may_look_like_part_of_a_time(db, time, lane):
    db.call("triage_feed", f"{time} {lane} is up")
    assert events(db) == [("2026-03-02T21:00:00Z", lane, "is up")]


def test_year_reads_syslog_times(db):
    log = "Mar  2 09:00:00 web1 sshd[7]: up\nDec 31 23:59:59.5 db up\n2026-01-01 ci up\nFeb 29 00:00:00 db down"
    assert "does not exist" in db.call("triage_feed", log, year=2025)["malformed_sample"][0]["why"]
    assert events(db) == [
        ("2025-03-02T09:00:00Z", "web1", "sshd[7]: up"),
        ("2025-12-31T23:59:59.5Z", "db", "up"),
        ("2026-01-01T00:00:00Z", "ci", "up"),
    ]
    for year in (26, 2025.5, "last", True):
        db.refuses('"year" must be a year like 2026', "triage_feed", log, year=year)


def test_an_automatic_year_is_the_latest_that_is_past(db):
    times = [datetime.now(timezone.utc) - timedelta(days=days) for days in (350, 180, 0)]
    db.call("triage_feed", "\n".join(f"{at:%b %d %H:%M:%S} a {at}" for at in times), year="auto")
    assert [at for at, _, _ in events(db)] == [f"{at:%Y-%m-%dT%H:%M:%SZ}" for at in times]


@pytest.mark.parametrize(
    "escape",
    [
        "\x1b[38:5:196m",
        "\x1b[>4;2m",
        "\x1b[2 q",
        "\x1b[200~",
        "\x1b]0;títle 十\x07",
        "\x1b]8;;https://example.org\x1b\\",
        "\x1bP1$r0m\x1b\\",
        "\x1b_Ga=q\x1b\\",
        "\x1b(B",
        "\x1b7",
        "\x9b31m",
        "\x07\x08\x00\x7f",
    ],
)
def test_escape_sequences_are_dropped(db, escape):
    report = db.call("triage_feed", f"{escape}1772485200 {escape}a\t{escape}BLOCKED\té{escape}\x1b\n{escape}no time")
    assert (report["alerts"], report["malformed_sample"][0]["line"]) == (1, "no time")
    assert events(db) == [("2026-03-02T21:00:00Z", "a", "BLOCKED é")]
