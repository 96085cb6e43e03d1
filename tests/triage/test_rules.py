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
        ("AGENT_STATUS state=rate_limited_hard pane_id=%1 rule=rate_limit_hard_cap", ["rate_limited_hard"]),
        ("AGENT_STATUS state=rate_limited_warn pane_id=%1 rule=rate_limit_warning", []),
        ("AGENT_STATUS state=blocked needs operator input pane_id=%1", ["needs_operator"]),
        ("TRANSCRIPT_PIPE_STALE lane=a pane_id=%1 pipe_armed=0", ["transcript_pipe_stale"]),
        ("CHANGE DETECTED: REVIEW_VERDICT: CLEAN", ["merge_landed"]),
        ("CHANGE DETECTED: 92% of your weekly limit", ["rate_limit"]),
        ("CHANGE DETECTED: 95% usage", ["rate_limit"]),
        ("CHANGE DETECTED: Blocked by a lock", ["blocked"]),
        ('CHANGE DETECTED: gh pr list --search "CI failed"', []),
        ("CHANGE DETECTED: ⏺ Bash(grep 'A|BLOCKED' log) | > is CI red?", []),
        ("BLOCKED: no token", ["blocked"]),
        ("BLOCKED: none, done: 3", []),
        ("blocked=no done=3", []),
        ("crash: no space left", ["crash"]),
        ("fixed the CI failure", []),
        ("no CI runner was free, so the job failed", ["ci_red"]),
        ("CI passed on linux, failed on windows", ["ci_red"]),
        ("CI: linux 0 failed, windows 2 failed", ["ci_red"]),
        ("CI finished, no failures", []),
        ("CI summary failures=0", []),
        ("we have 95% left of the usage limit", []),
        ("100% done with the usage page", []),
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


def test_a_rule_can_have_several_exceptions_and_can_name_the_prefix(db):
    feed(db)
    rules = [("disk", "(?<unless>no disk)|disk(?<unless_fine> ok)?"), ("first", "^CHANGE DETECTED: x")]
    for rule in rules:
        db.rows("INSERT INTO triage_rules (name, pattern) VALUES (?, ?)", *rule)
    texts = ["no disk", "disk ok", "disk ok, disk full", "CHANGE DETECTED: x"]
    feed(db, *((0, "a", text) for text in texts))
    assert db.column("SELECT critical_flags FROM triage_events") == ["[]", "[]", '["disk"]', '["first"]']


@pytest.mark.parametrize("files", [("a.py", "b.py"), ("/srv/data/1.csv", "/srv/data/2.csv"), ("src/x", "src/y")])
@pytest.mark.parametrize(("mask", "alerts"), [(False, 5), (True, 2)])
def test_mask_leaves_one_alert_for_each_file(db, files, mask, alerts):
    lines = [(n, "a", f"fatal: cannot lock {files[n % 2]} at 09:0{n}:17") for n in range(5)]
    assert feed(db, *lines, mask=mask)["alerts"] == alerts


def test_mask_compares_lines_across_calls_and_stores_them_whole(db):
    assert feed(db, (0, "a", "retry 1 of 5"), (1, "a", "retry 2 of 5"), mask=True)["emitted"] == 1
    assert feed(db, (2, "a", "retry 3 of 5"), (3, "a", "job-7-failed"), (4, "a", "job-7-ok"), mask=True)["emitted"] == 2
    assert db.column("SELECT event FROM triage_events") == ["retry 1 of 5", "job-7-failed", "job-7-ok"]


def test_mask_never_hides_a_rule_that_starts_to_match(db):
    feed(db, *((n, "a", f"at {share}% of the rate limit") for n, share in enumerate([10, 60, 92, 95, 3])), mask=True)
    assert db.rows("SELECT substr(event, 4, 2), alert FROM triage_events") == [("10", 0), ("92", 1), ("3%", 0)]


def test_idle_state_is_dropped(db):
    feed(db, (0, "old", "BLOCKED"), (29 * 86400, "recent", "x"), (31 * 86400, "new", "x"))
    assert db.column("SELECT lane_id FROM triage_lanes ORDER BY 1") == ["new", "recent"]
    assert db.rows("SELECT * FROM triage_alerts") == []
    feed(db, (31 * 86400, "new", "x"), evict_after="1 day")
    assert db.column("SELECT lane_id FROM triage_lanes") == ["new"]
