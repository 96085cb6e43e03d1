import json
import os
import random
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.hosts import ROOT, STRESS, Db, wait_for_line, without_progress

LINES = """\
2026-01-01T00:00:00Z a working
2026-01-01T00:00:01Z a working
2026-01-01T00:00:02Z a step 2 | BLOCKED on disk | waiting on you
2026-01-01T00:00:03Z b IDLE 十分钟
2026-01-01T00:00:04Z a step 3 | BLOCKED on disk
"""
QUEUE = """\
2026-01-01T00:00:00Z\tINFO\ta\t-\tworking
2026-01-01T00:00:02Z\tCRIT\ta\tneeds_operator,blocked\twaiting on you
2026-01-01T00:00:03Z\tIDLE\tb\tidle\tIDLE 十分钟
2026-01-01T00:00:04Z\tCRIT\ta\tblocked\tBLOCKED on disk
"""
FLAGS = """\
CRIT 2026-01-01T00:00:02Z a needs_operator: waiting on you
CRIT 2026-01-01T00:00:02Z a blocked: BLOCKED on disk
IDLE 2026-01-01T00:00:03Z b idle: IDLE 十分钟
"""
BASE = ["triage", "--events-log", "events.log", "--state-file", "state.db"]
FEEDS = ["--triage-log", "triage.jsonl", "--queue-file", "queue.tsv", "--flags-file", "flags.log"]
SNAPSHOTS = ["--stats-file", "stats.json", "--alert-state-file", "alerts.json"]
ONCE = [*BASE, *FEEDS, *SNAPSHOTS, "--once"]


def append(text, name="events.log"):
    with open(name, "a") as file:
        file.write(text)


def read(name):
    return Path(name).read_text()


def check_outputs(folder="."):
    assert (read(f"{folder}/queue.tsv"), read(f"{folder}/flags.log")) == (QUEUE, FLAGS)
    assert json.loads(read(f"{folder}/stats.json")) == {"events": 5, "changes": 4, "crit_raw": 3, "crit_emitted": 2}
    state = Db("sqlite3", next(Path(folder).glob("*.db")))
    assert read(f"{folder}/triage.jsonl").splitlines() == state.column("SELECT line FROM triage_jsonl")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_once_writes_every_file_and_repeats_nothing(tidy):
    append(LINES)
    assert tidy(*ONCE).stdout == "5 lines, 4 changes, 1 alert, 0 malformed\n"
    assert tidy(*ONCE, "--json")["lines"] == 0
    check_outputs()
    assert [alert["rule"] for alert in json.loads(read("alerts.json"))["alerts"]] == ["blocked", "needs_operator"]


def test_the_systemd_units_variables(tidy, monkeypatch):
    unit = (ROOT / "examples/systemd/sqlite-tidy-triage.service").read_text().splitlines()
    for _, name, path in (line.split("=") for line in unit if line.startswith("Environment=")):
        monkeypatch.setenv(name, "." + path)
    monkeypatch.setenv("CHITRA_TRIAGE_ALERT_STATE_FILE", "alerts.json")
    Path("var/log/agents").mkdir(parents=True)
    append(LINES, "var/log/agents/events.log")
    tidy("triage", "--once")
    check_outputs("var/lib/sqlite-tidy")
    assert json.loads(read("alerts.json"))["alerts"]


def test_json_state_is_never_overwritten(tidy):
    append(LINES)
    for name in ("state.json", "alerts.json"):
        append('{"a": "digest"}', name)
    assert "JSON state file" in tidy(*ONCE, "--state-file", "state.json", status=1).stderr
    assert tidy(*ONCE, "--stats-file", "state.json").stderr.count("left alone") == 2
    assert read("state.json") == read("alerts.json") == '{"a": "digest"}'
    assert read("queue.tsv") == QUEUE


@pytest.mark.parametrize("path", ["events.log", "./state.db", "flags.log", "memory.db"])
def test_an_output_cannot_be_another_file(tidy, memory, path):
    append(LINES)
    assert "own" in tidy(*ONCE, "--queue-file", path, status=2).stderr
    assert sorted(os.listdir()) == ["events.log", "memory.db"]


def test_missing_paths_and_bad_lines(tidy):
    assert "--state-file" in tidy("triage", "--events-log", "events.log", status=2).stderr
    assert "does not exist" in tidy(*ONCE).stderr
    append("no time here\n")
    assert "malformed line (it does not start with an ISO 8601 time): no time here" in tidy(*ONCE).stderr


def test_once_warns_of_an_unfinished_last_line(tidy):
    append(LINES + "2026-01-01T00:00:05Z c BLOCKED")
    assert "the last line of events.log (30 bytes) has no line end" in tidy(*ONCE).stderr
    assert tidy(*ONCE, "--json")["warning_kinds"] == ["log"]
    append("\n")
    done = tidy(*ONCE)
    assert (done.stdout, done.stderr) == ("1 line, 1 change, 1 alert, 0 malformed\n", "")


@pytest.mark.parametrize("operators", ["cy", ["cy"]])
def test_aliases_in_the_environment_join_the_operators(tidy, monkeypatch, operators):
    monkeypatch.setenv("CHITRA_OPERATOR_ALIASES", "ada, Bo Li,")
    append("".join(f"1767225600 a waiting on {name}\n" for name in ("Ada", "Bo Li", "Cy", "Dee")))
    assert tidy(*ONCE, "--json", "--options", json.dumps({"operators": operators}))["alerts"] == 3
    assert "Dee" not in read("flags.log")


def test_mask_and_year(tidy):
    append("Mar  2 09:00:00 web1 BLOCKED for 5 s\nMar  2 09:00:05 web1 BLOCKED for 10 s\n")
    assert "a year like 2026" in tidy(*ONCE, "--year", "26", status=1).stderr
    assert tidy(*ONCE, "--mask", "--year", "2025").stdout == "2 lines, 1 change, 1 alert, 0 malformed\n"
    assert read("flags.log") == "CRIT 2025-03-02T09:00:00Z web1 blocked: BLOCKED for 5 s\n"


def test_an_idle_lane_that_alerts_is_flagged_as_both(tidy):
    append("2026-01-01T00:00:00Z a IDLE and waiting on you\n")
    tidy(*ONCE)
    assert [line.split()[0] for line in read("flags.log").splitlines()] == ["IDLE", "CRIT"]


def test_no_escape_sequence_reaches_an_output(tidy):
    append("2026-01-01T00:00:00Z a \x1b]0;title\x07\x1b[38:5:196mBLOCKED\x1b(B\n\x1b[2Jno time\n")
    done = tidy(*ONCE)
    assert done.stderr.endswith("time): no time\n")
    assert read("flags.log") == "CRIT 2026-01-01T00:00:00Z a blocked: BLOCKED\n"
    assert read("queue.tsv") == "2026-01-01T00:00:00Z\tCRIT\ta\tblocked\tBLOCKED\n"
    assert json.loads(read("triage.jsonl"))["event"] == "BLOCKED"


@pytest.mark.parametrize("kept", [0, 40, len(QUEUE.encode())])
def test_a_crash_between_a_write_and_its_commit(tidy, kept):
    append(LINES)
    tidy(*ONCE)
    os.truncate("queue.tsv", kept)
    Db("sqlite3", "state.db").script("UPDATE triage_outputs SET last_id = 0, size = 0")
    tidy(*ONCE)
    check_outputs()


@pytest.mark.parametrize("left", ["", "a consumer's note\n" * 30])
def test_a_consumer_may_change_the_queue(tidy, left):
    append(LINES)
    tidy(*ONCE)
    Path("queue.tsv").write_text(left)
    append("2026-01-01T00:00:05Z c up\n")
    printed = tidy(*ONCE, "--flags-file", "/dev/null", "--triage-log", "/dev/stdout").stdout
    assert read("queue.tsv") == left + "2026-01-01T00:00:05Z\tINFO\tc\t-\tup\n"
    assert [json.loads(line)["event"] for line in printed.splitlines()[:-1]] == ["up"]


def test_a_stats_file_is_only_replaced_if_it_is_one(tidy):
    append('{"events": ["a calendar"]}', "stats.json")
    assert "left alone" in tidy(*ONCE).stderr
    assert read("stats.json") == '{"events": ["a calendar"]}'
    assert "regular file" in tidy(*ONCE, "--stats-file", ".", status=2).stderr


def test_one_stuck_output_holds_up_no_other_and_catches_up(tidy):
    os.mkfifo("triage.jsonl")
    append(LINES)
    assert "cannot write triage.jsonl: nothing reads it" in tidy(*ONCE, status=1).stderr
    assert (read("queue.tsv"), read("flags.log")) == (QUEUE, FLAGS)
    os.unlink("triage.jsonl")
    tidy(*ONCE)
    check_outputs()


def test_a_full_pipe_does_not_outlast_sigterm():
    os.mkfifo("queue.tsv")
    reader = os.open("queue.tsv", os.O_RDONLY | os.O_NONBLOCK)
    append("".join(f"{1767225600 + n} a {n} {'x' * 150}\n" for n in range(2000)))
    with subprocess.Popen(["sqlite-tidy", *BASE, "--queue-file", "queue.tsv"]) as service:
        assert select.select([reader], [], [], 60)[0]
        service.terminate()
        assert service.wait(60) == 0
    os.close(reader)


def test_two_services_outlive_a_bad_rule_and_stop_on_sigterm(tidy):
    tidy(*ONCE)
    command = ["sqlite-tidy", *ONCE[:-1], "--poll-seconds", "0.02", "--timeout", "60"]
    services = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    try:
        for service in services:
            wait_for_line(service.stderr, "does not exist")
        state = Db("sqlite3", "state.db").script("PRAGMA busy_timeout = 60000")
        state.rows("INSERT INTO triage_rules VALUES ('mine', '(', 1)")
        append(LINES)
        for service in services:
            wait_for_line(service.stderr, '"mine" has a bad pattern')
        state.rows("DELETE FROM triage_rules WHERE name = 'mine'")
        wait_until(lambda: json.loads(read("stats.json"))["events"] == 5)
    finally:
        for service in services:
            service.send_signal(signal.SIGTERM)
    assert [(without_progress(service.communicate()[1]), service.returncode) for service in services] == [("", 0)] * 2
    check_outputs()


def test_kills_lose_and_repeat_no_output(tidy):
    rng, count = random.Random(1), 0
    tidy(*ONCE)
    for _ in range(100 if STRESS else 4):
        append("".join(f"{1767225600 + count + n} a BLOCKED {count + n}\n" for n in range(3000)))
        count, size = count + 3000, os.path.getsize("triage.jsonl")
        with subprocess.Popen(["sqlite-tidy", *ONCE], stdout=subprocess.DEVNULL) as process:
            wait_until(lambda size=size: os.path.getsize("triage.jsonl") > size)
            time.sleep(rng.uniform(0, 0.1))
            process.kill()
    tidy(*ONCE)
    for name in ("queue.tsv", "flags.log"):
        assert [int(line.split()[-1]) for line in read(name).splitlines()] == list(range(count))
    assert len(read("triage.jsonl").splitlines()) == count


def test_a_large_alert_state_is_not_rewritten_at_each_poll(tidy):
    append("".join(f"1767225600 lane{n} BLOCKED\n" for n in range(30_000)))
    arguments = [*BASE, *SNAPSHOTS, "--poll-seconds", "0.02"]
    with subprocess.Popen(["sqlite-tidy", *arguments], stdout=subprocess.PIPE, text=True) as service:
        service.stdout.readline()
        append("1767225601 late BLOCKED\n")
        service.stdout.readline()
        service.terminate()
    assert (json.loads(read("stats.json"))["events"], '"late"' in read("alerts.json")) == (30_001, False)
    tidy(*arguments, "--once")
    written = os.stat("alerts.json").st_ino, '"late"' in read("alerts.json")
    append("1767225602 late working\n")
    tidy(*arguments, "--once")
    assert written == (os.stat("alerts.json").st_ino, True)
