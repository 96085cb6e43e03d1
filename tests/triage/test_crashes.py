"""JSON logs, tracebacks and stacks. The crashes are written by a real Python and a real Node."""

import json
import os
import subprocess
import sys

import pytest

HEADING = "Traceback (most recent call last):"
AT = "2026-03-02T09:00:00Z"
PYTHON = {
    "def f(): return {}['name']\nf()": "KeyError: 'name'",
    "try: 1 / 0\nexcept Exception as error: raise SystemError('gave up') from error": "SystemError: gave up",
    "class Stop(Exception): pass\ntry: int('x')\nfinally: raise Stop": "Stop",
    "import json\njson.loads('')": "json.decoder.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
}
STYLES = {
    "each line": lambda lines: [f"{AT} api {line}" for line in lines if line],
    "each line trimmed": lambda lines: [f"{AT} api {line.strip()}" for line in lines if line],
    "with a level": lambda lines: [f"{AT} api ERROR {line}" for line in lines if line],
    "first line": lambda lines: [f"{AT} api {lines[0]}", *lines[1:]],
    "bare": lambda lines: lines,
}


def crash(tmp_path, program, source):
    (tmp_path / "app").write_text(source)
    return subprocess.run([program, tmp_path / "app"], capture_output=True, text=True).stderr.splitlines()


def alerts(db):
    return db.rows("SELECT lane_id, event FROM triage_events WHERE alert ORDER BY id")


@pytest.mark.parametrize("style", STYLES)
def test_a_traceback_is_one_event_named_by_its_last_line(db, tmp_path, style):
    lines = [line for source in PYTHON for line in STYLES[style](crash(tmp_path, sys.executable, source))]
    report = db.call("triage_feed", "\n".join([f"{AT} api started", *lines, f"{AT} api started"]))
    assert alerts(db) == [("api", name) for name in PYTHON.values()]
    assert (report["emitted"], report["malformed"]) == (len(PYTHON) + 2, 0)


def test_other_lanes_may_write_in_between_and_a_lone_heading_keeps_its_place(db):
    lines = [f"a {HEADING}", f"b {HEADING}", "c up", 'a   File "x.py", line 1', "b BLOCKED", "a Boom: no", "c down"]
    db.call("triage_feed", "\n".join(f"{AT} {line}" for line in lines))
    assert db.column("SELECT event FROM triage_events") == ["Boom: no", HEADING, "up", "BLOCKED", "down"]


def test_a_traceback_that_is_still_being_written_waits(db, tmp_path):
    log, start = tmp_path / "log", f'{AT} api {HEADING}\n  File "x.py", line 1, in f\n'
    log.write_text(f"{AT} api up\n{start}")
    assert db.call("triage_poll", str(log))["unfinished_bytes"] == len(start)
    with log.open("a") as file:
        file.write(f"ValueError: bad\n{start}")
    db.call("triage_poll", str(log))
    assert alerts(db) == [("api", "ValueError: bad")]
    os.utime(log, (0, 0))
    db.call("triage_poll", str(log))
    assert alerts(db)[1:] == [("api", HEADING)]


@pytest.mark.parametrize("style", ["each line", "bare"])
@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("null.x", "TypeError: Cannot read properties of null (reading 'x')"),
        ("throw new Error('boom')", "Error: boom"),
        ("require('fs').readFileSync('nothing')", "Error: ENOENT: no such file or directory, open 'nothing'"),
    ],
)
def test_a_crash_of_node_alerts_once(db, tmp_path, style, source, name):
    lines = STYLES[style](crash(tmp_path, "node", source))
    db.call("triage_feed", "\n".join([f"{AT} api up", *(line for line in lines if "code:" not in line)]))
    assert alerts(db) == [("api", name)]
    assert db.column("SELECT event FROM triage_events WHERE event LIKE 'at %'") == []


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("TypeError: x is not a function", ["crash"]),
        ("spawn git ENOENT", ["crash"]),
        ("openai.RateLimitError: 429", ["crash", "rate_limit"]),
        ("UnhandledPromiseRejectionWarning", ["crash"]),
        ("fixed the TypeError: it was a typo", []),
        ("handled ENOENT", []),
        ("added a test for ValueError", []),
        ("Error: file has not been read yet", []),
    ],
)
def test_errors_on_one_line(db, text, flags):
    db.call("triage_feed", f"{AT} a {text}")
    assert json.loads(db.one("SELECT critical_flags FROM triage_events")) == flags


PINO = {"level": 30, "time": 1772442000000, "pid": 7, "hostname": "web1"}
ERR = {"type": "Error", "message": "boom", "stack": "Error: boom\n    at f (a.js:1:2)"}
STRUCTLOG = {"level": "error", "timestamp": "2026-03-02 09:00:00", "logger": "db", "event": "failed"}


@pytest.mark.parametrize(
    ("record", "event"),
    [
        (PINO | {"msg": "listening\non 80"}, ("web1", "listening on 80", 0)),
        (PINO | {"name": "api", "msg": "BLOCKED"}, ("api", "BLOCKED", 1)),
        (PINO | {"level": 50, "err": ERR, "msg": "boom"}, ("web1", "Error: boom", 1)),
        (PINO | {"level": 60, "msg": "giving up"}, ("web1", "giving up", 1)),
        (STRUCTLOG, ("db", "failed", 0)),
        (STRUCTLOG | {"exception": f'{HEADING}\n  File "a"\nStop: now'}, ("db", "failed | Stop: now", 1)),
        (STRUCTLOG | {"exception": [{"exc_type": "Stop", "frames": []}]}, ("db", "failed | Stop", 1)),
        ({"timestamp": 1772442000.0, "event": "hello"}, ("-", "hello", 0)),
    ],
)
def test_json_lines(db, record, event):
    db.call("triage_feed", json.dumps(record))
    assert db.rows("SELECT timestamp, lane_id, event, alert FROM triage_events") == [(AT, *event)]


def test_json_needs_a_text_but_no_time(db):
    report = db.call("triage_feed", '{"event":"hello"}\n{"level":30}\n{"msg":\n{"msg":"a","time":"noon"}')
    assert (report["emitted"], report["malformed"]) == (1, 3)
