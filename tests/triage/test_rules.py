import hashlib
import json

import pytest


def feed(db, *lines, **options):
    """Takes (seconds, lane, text) and returns the report."""
    return db.call("triage_feed", "\n".join(f"{1767225600 + at} {lane} {text}" for at, lane, text in lines), **options)


def test_only_transitions(db):
    report = feed(db, (0, "a", "down"), (1, "a", " down "), (2, "b", "down"), (3, "a", "up"), (4, "a", "down"))
    assert report == {"lines": 5, "emitted": 4, "alerts": 0, "malformed": 0, "rotated": False}
    assert db.rows("SELECT lane_id, event FROM triage_events") == [
        ("a", "down"),
        ("b", "down"),
        ("a", "up"),
        ("a", "down"),
    ]
    assert db.one("SELECT signature FROM triage_lanes") == hashlib.sha256(b"down").hexdigest()
    assert feed(db, (5, "a", "down"), (6, "a", "IDLE 5m"), (7, "a", "IDLE 5m"))["emitted"] == 2
    assert db.rows("SELECT lines, emitted, lanes FROM triage_stats") == [(8, 6, 2)]
    assert db.column("SELECT severity FROM triage_events WHERE id > 3") == ["INFO", "IDLE", "IDLE"]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("gh pr view 12 --json state MERGED | needs operator input", ["needs_operator"]),
        ("waiting on you", ["needs_operator"]),
        ("Merged #41", ["merge_landed"]),
        ("PR #41 was merged", ["merge_landed"]),
        ("Traceback (most recent call last):", ["crash"]),
        ("thread 'main' panicked at src/main.rs:2:5", ["crash"]),
        ("panic: runtime error: index out of range", ["crash"]),
        ("CI run 88 failed", ["ci_red"]),
        ("required check lint failed", ["ci_red"]),
        ("BLOCKED", ["blocked"]),
        ("usage at 92% of rate limit", ["rate_limit"]),
        ("BLOCKED | waiting on you", ["needs_operator", "blocked"]),
        ("no crash this time", []),
        ("unblocked", []),
        ("UNBLOCKED", []),
        ("usage at 12% of rate limit", []),
        ("PR #41 is not merged yet", []),
        ("CI passed, 0 failed", []),
        ("$ grep BLOCKED status.txt", []),
        ("waiting on youtube", []),
        ("no longer waiting on you", []),
        ("needs input validation", []),
        ("operator approval required", ["needs_operator"]),
        ("not yet merged PR #41", []),
        ("non-fatal error: retrying", []),
        ("the indexer crashed", ["crash"]),
        ("nothing crashed", []),
        ("fixed the failing CI", []),
        ("no longer BLOCKED", []),
        ("status: blocked", ["blocked"]),
        ("rate limit: 95% remaining", []),
        ("hit the rate limit", ["rate_limit"]),
        ("grep 'DONE|BLOCKED' status.txt", []),
        ("git push --force rejected, BLOCKED", ["blocked"]),
    ],
)
def test_built_in_rules(db, text, rules):
    feed(db, (0, "a", text))
    assert json.loads(db.one("SELECT line FROM triage_jsonl")) == {
        "timestamp": "2026-01-01T00:00:00Z",
        "lane_id": "a",
        "event": text,
        "critical_flags": rules,
        "alert": bool(rules),
    }


def test_the_same_alert_waits_for_the_window(db):
    crash = "panic: out of memory"
    feed(db, (0, "a", crash), (30, "a", "working"), (60, "a", crash))
    assert db.rows("SELECT severity, alert FROM triage_events") == [("CRIT", 1), ("INFO", 0), ("CRIT", 0)]
    assert feed(db, (70, "b", crash), (80, "a", "working"), (900, "a", crash))["alerts"] == 2
    assert feed(db, (910, "a", "working"), (920, "a", crash), window=10)["alerts"] == 1


def test_rules_are_rows_and_operators_are_options(db):
    assert feed(db, (0, "a", "waiting on Zoë"), (0, "b", "needs 张三"), operators=["zoë", "张三"])["alerts"] == 2
    db.script(
        "UPDATE triage_rules SET enabled = 0; INSERT INTO triage_rules (name, pattern) VALUES ('disk', 'disk \\d+')"
    )
    assert feed(db, (1, "a", "BLOCKED"), (2, "a", "disk 99"))["alerts"] == 1
    db.script("UPDATE triage_rules SET pattern = '(' WHERE name = 'disk'")
    db.refuses('rule "disk" has a bad pattern', "triage_feed", "2026-01-01T00:00:00Z a x")


def test_idle_state_is_dropped(db):
    feed(db, (0, "old", "BLOCKED"), (29 * 86400, "recent", "x"), (31 * 86400, "new", "x"))
    assert db.column("SELECT lane_id FROM triage_lanes ORDER BY 1") == ["new", "recent"]
    assert db.rows("SELECT * FROM triage_alerts") == []
    feed(db, (31 * 86400, "new", "x"), evict_after="1 day")
    assert db.column("SELECT lane_id FROM triage_lanes") == ["new"]
