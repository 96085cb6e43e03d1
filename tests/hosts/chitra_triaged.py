"""Runs in chitra's environment. Writes events.log with watchd's own formatters, then has triaged read it.

Standard input is a JSON list of terminal captures, each a list of lines. Capture number n gets the lane `capture-n`.
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

from chitra import triaged, watchd
from chitra.agent_status import AgentState

lines = [watchd.event_line(f"capture-{n}", capture) for n, capture in enumerate(json.load(sys.stdin))]
for state in get_args(AgentState):
    for rule in ("rate_limit_hard_cap", "permission_prompt", None):
        explain = SimpleNamespace(matched_rule=rule, fallback_reason=None, resume_at=rule and "2026-03-09T09:00:00Z")
        pane = {"pane_id": "%1", "target": "work:0.1", "agent": "codex", "authority": "manifest", "source": None}
        lines.append(watchd.status_event_line(SimpleNamespace(lane_id="status", state=state, explain=explain, **pane)))
for is_armed in (False, True):
    pane = watchd.Pane("%2", "work:0.2", pipe_armed=is_armed)
    lines.append(watchd.transcript_event_line("host:work:0.2", pane, transcript=Path("/t.log"), reason="no growth"))
# Each line twice, since a repeat must raise nothing.
Path("events.log").write_text("".join(line * 2 for line in lines), encoding="utf-8")
triaged.main(
    ["--events-log", "events.log", "--state-file", "theirs/state.json", "--triage-log", "theirs/log", "--once"]
)
