"""Triage, against chitra's daemon."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benches.harness import DATA, ROOT, SHORT_REPEATS, Run, cached, connect, fastest, once, query, report, scaled

QUIET = ["running tests, {} passed", "editing src/module_{}.py | 3 files changed", "reading the review of change {}"]
CRITICAL = ["PR #{} was merged", "CI run {} failed", "step {} | needs operator input", "BLOCKED on ticket {}"]


def log_of(count: int) -> Path:
    """50 lanes. Four lines in five repeat their lane's last, and one change in ten is critical."""

    def build(path: Path) -> None:
        rng, states = random.Random(1), [""] * 50
        with path.open("w") as file:
            for at in range(count):
                lane = rng.randrange(len(states))
                if not states[lane] or rng.random() < 0.2:
                    states[lane] = rng.choice(CRITICAL if rng.random() < 0.1 else QUIET).format(rng.randrange(1000))
                stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_767_225_600 + at // 10))
                file.write(f"{stamp} lane-{lane} {states[lane]}\n")

    return cached(f"events-{count}.log", build)


def poll(log: Path) -> Run:
    (DATA / "triage.db").unlink(missing_ok=True)
    return once(query, DATA / "triage.db", "SELECT triage_poll(?)", str(log))


def chitra(log: Path) -> tuple[float, list[tuple[str, str]]]:
    command = [sys.executable, "-m", "uv", "run", "--quiet", "--no-project", "--with", "chitra-monitor==0.21.1"]
    command += ["--python", os.environ.get("CHITRA_PYTHON", "3.12"), str(ROOT / "benches/chitra_peer.py"), str(log)]
    with TemporaryDirectory(dir=DATA) as folder:
        printed = subprocess.run([*command, folder], stdout=subprocess.PIPE, check=True).stdout
        transitions = map(json.loads, Path(folder, "transitions").read_text().splitlines())
        return float(printed.splitlines()[-1]), [(each["lane_id"], each["text"]) for each in transitions]


def against_chitra() -> None:
    """triage_poll against chitra's run_once with its queue and flag files"""
    log = log_of(scaled(200_000))
    turns = [(poll(log), chitra(log)) for _ in range(SHORT_REPEATS)]
    ours = fastest([run for run, _ in turns])
    seconds, transitions = min(peer for _, peer in turns)
    assert connect(DATA / "triage.db").execute("SELECT lane_id, event FROM triage_events").fetchall() == transitions
    ratio = f"{seconds / ours.seconds:.1f} times as fast"
    report(f"200,000 lines, the same {len(transitions):,} transitions", ours, f"chitra {seconds:.3f} s", ratio)


def gigabyte() -> None:
    """the memory of one poll as the log grows"""
    for count in (1_700_000, 17_000_000):
        log = log_of(scaled(count))
        report(f"{log.stat().st_size / 1e6:,.0f} MB of log", poll(log))
