"""Floods a scratch brainctl store, and cleans it so that brainctl's own orient() is useful again.

pip install brainctl, then: python clean_brainctl.py
"""

import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from agentmemory import Brain

import sqlite_tidy


def show_recent(when: str, brain: Brain) -> None:
    print(f"{when}:", sorted({event["summary"] for event in brain.orient()["recent_events"]}))


def clean(path: Path) -> None:
    brain = Brain(str(path), agent_id="ada")
    brain.log("Chose Postgres for billing", event_type="decision")
    time.sleep(1)  # brainctl orders events by whole seconds.
    for _ in range(31):
        brain.log("Disk almost full", event_type="warning")
    show_recent("before", brain)

    with closing(sqlite3.connect(path)) as db:
        sqlite_tidy.load(db)

        def dedupe(**options: object) -> dict[str, object]:
            return dict(json.loads(db.execute("SELECT tidy_dedupe('events', ?)", [json.dumps(options)]).fetchone()[0]))

        # brainctl reads its table directly, so the copies have to leave it. Its references are known without set-up.
        preview = dedupe(purge=True)
        report = dedupe(purge=True, apply=True, expect=preview["rows"], reason="tool loop")
        print(f"purged {report['rows']} rows; to undo: SELECT tidy_undo({report['batch']})")
    show_recent("after", brain)
    brain.close()


with tempfile.TemporaryDirectory() as folder:
    clean(Path(folder) / "brain.db")
