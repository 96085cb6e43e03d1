import os
import shutil

import pytest

from support.hosts import Db


@pytest.fixture
def log(tmp_path):
    return tmp_path / "events.log"


def lines(*texts):
    return "".join(f"2026-01-01T00:00:00Z a {text}\n" for text in texts)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def events(db):
    return db.column("SELECT event FROM triage_events ORDER BY id")


def test_half_a_line_waits(db, log):
    append(log, lines("one", "two halves")[:-7])
    assert db.call("triage_poll", str(log))["lines"] == 1
    append(log, "halves\n")
    db.call("triage_poll", str(log))
    assert events(db) == ["one", "two halves"]


def test_the_report_tells_of_half_a_line(db, log):
    append(log, lines("one") + "half")
    assert [db.call("triage_poll", str(log))["unfinished_bytes"] for _ in range(2)] == [4, 4]
    append(log, "\n")
    assert "unfinished_bytes" not in db.call("triage_poll", str(log))


@pytest.mark.parametrize("how", ["rename", "copy and truncate", "rename twice", "delete", "truncate"])
def test_rotation_to_a_larger_file(db, log, how):
    append(log, lines("one"))
    db.call("triage_poll", str(log))
    append(log, lines("tail"))
    old, unread = log.with_name("events.log.1"), ["tail"]
    if how == "rename":
        log.rename(old)
    elif how == "copy and truncate":
        shutil.copy(log, old)
    elif how == "rename twice":
        log.rename(log.with_name("events.log.2"))
        old.write_text(lines("between"))
        unread.append("between")
    else:
        log.unlink() if how == "delete" else None
        unread = []
    log.write_text(lines("new", "and", "larger"))
    report = db.call("triage_poll", str(log))
    assert (report["rotated"], "warnings" in report) == (True, not unread)
    assert events(db) == ["one", *unread, "new", "and", "larger"]
    assert not db.call("triage_poll", str(log))["rotated"]


def test_a_writer_that_is_slow_to_leave_the_old_file(db, log):
    old = log.with_name("events.log.1")
    append(log, lines("one"))
    db.call("triage_poll", str(log))
    log.rename(old)
    log.touch()
    assert db.call("triage_poll", str(log))["rotated"]
    append(old, lines("late"))
    append(log, lines("new"))
    assert [db.call("triage_poll", str(log))["lines"] for _ in range(2)] == [2, 0]
    assert events(db) == ["one", "late", "new"]


@pytest.mark.parametrize("name", ["events.log-2026010{}", "events-2026-01-0{}.log"])
def test_dated_files_between_two_polls(db, log, name):
    append(log, lines("one"))
    db.call("triage_poll", str(log))
    for day, text in enumerate(["two", "three", "four"], 1):
        log.rename(log.with_name(name.format(day)))
        append(log, lines(text))
    db.call("triage_poll", str(log))
    assert events(db) == ["one", "two", "three", "four"]


def test_a_copy_and_truncate_while_the_log_was_empty(db, log):
    log.touch()
    os.utime(log, (1, 1))
    db.call("triage_poll", str(log))
    append(log, lines("one"))
    shutil.copy(log, log.with_name("events.log.1"))
    log.write_text(lines("two"))
    db.call("triage_poll", str(log))
    assert events(db) == ["one", "two"]


@pytest.mark.parametrize("how", ["replaced by a longer copy", "moved"])
def test_the_same_log_is_not_read_twice(db, tmp_path, how):
    log = tmp_path / "logs/events.log"
    log.parent.mkdir()
    append(log, lines("one", "two"))
    db.call("triage_poll", str(log))
    if how == "moved":
        log = log.parent.rename(tmp_path / "elsewhere") / log.name
    else:
        shutil.copy(log, tmp_path / "copy").replace(log)
    append(log, lines("three"))
    assert db.call("triage_poll", str(log))["lines"] == 1


def test_a_missing_file_and_several_logs(db, log):
    assert "does not exist" in db.call("triage_poll", str(log))["warnings"][0]
    other = log.with_name("other.log")
    log.write_text(lines("one"))
    other.write_text(lines("two"))
    assert [db.call("triage_poll", str(path))["lines"] for path in (log, other, log, other)] == [1, 1, 0, 0]
    db.refuses("not a regular file", "triage_poll", str(log.parent))
    db.refuses("the database itself", "triage_poll", db.path)


def test_an_idle_poll_takes_no_write_lock(db, log):
    log.write_text(lines("one") + "half")
    db.call("triage_poll", str(log))
    writer = db.another(load=False).script("BEGIN IMMEDIATE")
    assert db.call("triage_poll", str(log))["lines"] == 0
    writer.rows("COMMIT")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff2026-01-01T00:00:00Z 车道 état ok\r\n\r\n",
        "\n  \n2026-01-01T00:00:00Z\t车道\tétat ok  \n",
        "2026-01-01 00:00:00 车道 état ok\n",
        "2026-01-01T01:00:00.000+01:00  车道  état ok\n",
        "2025-12-31 19:00:00,000 -0500 车道 état ok\n",
        "[2026-01-01 00:00:00 UTC] 车道 état ok\n",
        "2026-01-01 1:00:00 CET 车道 état ok\n",
        "20260101000000 车道 état\u00a0ok\r",
        "\x1b[2m2026-01-01T00:00:00Z\x1b[0m 车道 \x1b[32métat ok\x1b[0m\n",
    ],
)
def test_variety_gives_the_same_event(db, log, text):
    log.write_bytes(text.encode())
    assert db.call("triage_poll", str(log))["malformed"] == 0
    assert db.rows("SELECT timestamp, lane_id, event FROM triage_events") == [
        ("2026-01-01T00:00:00Z", "车道", "état ok")
    ]


def test_malformed_lines_are_counted_and_sampled(db, log):
    log.write_bytes(b"no time\n\xff\xfd\n2026-01-01T00:00:00Z lonely\n" + lines("x" * 2**20, "fine").encode())
    report = db.call("triage_poll", str(log))
    assert (report["lines"], report["malformed"], events(db)) == (5, 4, ["fine"])
    for sample, why in zip(report["malformed_sample"], ["ISO 8601", "UTF-8", "lane and a text", "limit"], strict=True):
        assert why in sample["why"]


def test_a_rollback_takes_the_position_back_too(host, log):
    db = Db(host)
    log.write_text(lines("one"))
    db.rows("BEGIN")
    db.call("triage_poll", str(log))
    db.rows("ROLLBACK")
    assert db.call("triage_poll", str(log))["emitted"] == 1
