"""Our triage command and chitra's `triaged` read one log, as chitra's `watchd` writes it."""

import itertools
import json
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from support.hosts import PROGRAMS, run

NEWS = [
    *map(" ".join, itertools.product(["needs", "Waiting on"], ["you", "your reply", "operator", "operators", "Ada"])),
    "this step needs input",
    "REVIEW_VERDICT: CLEAN",
    "  review_verdict: issues",
    '{"number": 7, "state": "MERGED"}',
    *["Merged #41 into main", "PR 41 merged", "pr #41 was merged"],
    "Traceback (most recent call last):",
    *["panic: nil map", "kernel panic:", "fatal: not a git repository", "FATAL:no config", "2 fatal errors"],
    *map(
        "".join,
        itertools.product(
            ["CI ", "ci run 10 ", "CI finished, 3 jobs ", "CI passed on linux; windows ", f"CI {'step ' * 40}"],
            ["failed", "is red", "conclusion=FAILURE", "had failures", "unit_failed"],
        ),
    ),
    *["required check lint: fail", "2 required checks, of 9, are failing"],
    *["BLOCKED", "status=BLOCKED on review", "⎿  BLOCKED: no token"],
    *(
        form.format(share)
        for share in ("85%", "92 %", "99%")
        for form in (
            "You've used {} of your weekly limit",
            "{} usage",
            "at {}, close to the limit",
            "rate-limit at {}",
            "X-RateLimit: 5h 20%, weekly {}",
        )
    ),
]
QUIET = [
    *["running 12 tests", "84% of your weekly limit", "rate limit at 12%", "unblocked", "the verdict is CLEAN"],
    *["Merged the two helpers", "all checks passed", "十分钟后完成"],
]
ECHOES = [
    *['gh pr list --search "CI failed"', "⏺ Bash(gh run list --status failure # CI failed)", "$ grep BLOCKED notes"],
    *[
        "❯ tell me if you are BLOCKED",
        "> is CI red?",
        "• Ran gh pr list --label BLOCKED",
        "cd x && gh pr list -l BLOCKED",
    ],
    *["until [ $s = BLOCKED ]; do sleep 5; done", "test -f x && echo BLOCKED", "--jq 'select(.s == \"BLOCKED\")'"],
]
# docs/reference/triage.md lists these kinds.
ONLY_THEIRS = [
    *["no longer waiting on you", "not BLOCKED", "a non-fatal error", "CI passed, 0 failed", "rate limit: 95% left"],
    *["waiting on youtube", "needs input validation", "CI is configured", "use std::panic::catch_unwind"],
    *["12.95% usage", "grep BLOCKED notes"],
]
ONLY_OURS = ["awaiting approval", "segmentation fault", "status: blocked", "hit the rate limit", "100% of the quota"]
# Which statement comes first matters, since it shares its place with watchd's prefix.
CAPTURES = [
    capture
    for text in [*NEWS, *QUIET, *ECHOES, *ONLY_THEIRS, *ONLY_OURS]
    for capture in ([text], [text, "working"], ["working", text], ["$ make", text, "done"])
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the log, and each program's files in `theirs` and `ours`."""
    folder = tmp_path_factory.mktemp("chitra")
    options = {"cwd": folder, "env": os.environ | {"CHITRA_OPERATOR_ALIASES": "ada, bo"}}
    python = sys.executable if sys.version_info >= (3, 12) else shutil.which("python3.12")
    if not (python := os.environ.get("CHITRA_PYTHON", python)):
        pytest.skip("chitra needs Python 3.12 or later; name one in CHITRA_PYTHON")
    # pyenv's python3.12 runs only once that version is chosen.
    run(python, "-m", "venv", folder / "venv", env=os.environ | {"PYENV_VERSION": "3.12"})
    run(folder / "venv/bin/pip", "install", "chitra-monitor==0.21.1")
    script = Path(__file__).with_name("chitra_triaged.py")
    run(folder / "venv/bin/python", script, input=json.dumps(CAPTURES), **options)
    files = ["--state-file", "ours/state.db", "--queue-file", "ours/queue.tsv", "--flags-file", "ours/flags.log"]
    run(PROGRAMS / "sqlite-tidy", "triage", "--events-log", "events.log", *files, "--once", **options)
    return folder


def flags(path):
    """Each lane's flag lines, without the time, whose fraction we write more shortly."""
    by_lane = defaultdict(set)
    for line in path.read_text().splitlines():
        _, _, lane, flag = line.split(" ", 3)
        by_lane[lane].add(flag)
    return by_lane


def captures_where(folder, differs):
    theirs, ours = flags(folder / "theirs/flags.log"), flags(folder / "ours/flags.log")
    return [each for n, each in enumerate(CAPTURES) if differs(theirs[f"capture-{n}"], ours[f"capture-{n}"])]


def holding(texts):
    return [capture for capture in CAPTURES if set(capture) & set(texts)]


def test_the_same_transitions(folder):
    theirs, ours = ((folder / name / "queue.tsv").read_text().splitlines() for name in ("theirs", "ours"))
    assert [line.split("\t")[2] for line in ours] == [line.split("\t")[2] for line in theirs]
    assert len(ours) * 2 == len((folder / "events.log").read_text().splitlines())


def test_the_same_alerts_on_status_lines(folder):
    theirs, ours = flags(folder / "theirs/flags.log"), flags(folder / "ours/flags.log")
    assert (ours["status"], ours["%2"]) == (theirs["status"], theirs["%2"])
    rules = {flag.split(":")[0] for flag in ours["status"] | ours["%2"]}
    assert rules == {"needs_operator", "rate_limited_hard", "transcript_pipe_stale"}


def test_each_of_its_alerts_is_ours_but_for_the_listed_false_ones(folder):
    missed = captures_where(folder, lambda theirs, ours: theirs - ours)
    # Behind the prefix, triaged does not see a prompt.
    prompts = [capture for capture in holding(ECHOES) if capture[0] in ECHOES and capture[0][0] in "$❯>"]
    assert sorted(missed) == sorted(holding(ONLY_THEIRS) + prompts)


def test_we_alert_on_all_the_news_and_on_nothing_else(folder):
    assert captures_where(folder, lambda _, ours: ours) == holding(NEWS + ONLY_OURS)


def test_our_further_alerts_are_the_listed_ones(folder):
    further = captures_where(folder, lambda theirs, ours: ours - theirs)
    # Nor does it see a verdict there.
    verdicts = [capture for capture in CAPTURES if "review_verdict" in capture[0].lower()]
    assert sorted(further) == sorted(holding(ONLY_OURS) + verdicts)
