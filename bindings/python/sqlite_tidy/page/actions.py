"""What the page can ask for. Each action calls the extension, and trims the answer to what a screen shows."""

import json
import shlex
from collections.abc import Callable
from typing import Any

from sqlite_tidy.client import Row, Tidy, TidyError
from sqlite_tidy.page import rows
from sqlite_tidy.page.request import Fields, key_text, read_key
from sqlite_tidy.page.timeline import timeline
from sqlite_tidy.serving import clip, pairs_to_review

Action = Callable[[Tidy, Fields], Row]

ACTOR = "review page"
TEXT_SHOWN = 400
VALUE_SHOWN = 60
IDS_SHOWN = 6
EXAMPLES_SHOWN = 3
PAIRS_AT_ONCE = 200
# Pairs are sent whole, so a list of long ones ends early. The rest come once those are applied.
CHARACTERS_AT_ONCE = 16_000_000


def scan(tidy: Tidy, _request: Fields) -> Row:
    tables = tidy.scan()
    for table in tables:
        words = table["command"]
        table["command_line"] = words and shlex.join(["sqlite-tidy", words[0], str(tidy.path.absolute()), *words[1:]])
    return {"tables": tables}


def profile(tidy: Tidy, request: Fields) -> Row:
    found = tidy.profile(request.get("table", str))
    mark = found["soft_delete"] and found["soft_delete"]["column"]
    return {"table": found["table"], "mark": mark, "has_text": bool(found["text"])}


def history(tidy: Tidy, request: Fields) -> Row:
    batches, limit = tidy.history()[::-1], request.count("limit")
    return {"batches": batches[:limit], "has_more": len(batches) > limit}


def undo(tidy: Tidy, request: Fields) -> Row:
    return _outcome(tidy.undo(request.count("batch")))


def copies(tidy: Tidy, request: Fields) -> Row:
    table, limit = request.get("table", str), request.count("limit")
    report = _dedupe(tidy, request, details=True, limit=limit, suggest=limit > 0)
    # Where copies need not be equal, the user has to see what would go.
    profile = tidy.profile(table) if report["mode"] != "exact" else None
    return _outcome(report) | {
        "compared": _names(report["text"]),
        "within": _names(report["scope"]),
        "duplicates": [
            group
            | {
                "keep_id": key_text(group["keep_id"]),
                "dup_ids": [key_text(key) for key in group["dup_ids"][:IDS_SHOWN]],
                "text": clip(group["text"], TEXT_SHOWN),
                "examples": _examples(tidy, profile, group) if profile else [],
                **_context(group, "first_at", "last_at"),
            }
            for group in report["duplicates"]
        ],
        "holds": [
            {
                "id": key_text(hold["id"]),
                "keep_id": key_text(hold["keep_id"]),
                "why": clip(hold["why"], TEXT_SHOWN),
                "text": clip(hold["text"], TEXT_SHOWN),
            }
            for hold in report["holds"]
        ],
    }


def clean(tidy: Tidy, request: Fields) -> Row:
    return _outcome(_dedupe(tidy, request, **_applying(request)))


def pairs(tidy: Tidy, request: Fields) -> Row:
    listed: list[Row] = []
    room = CHARACTERS_AT_ONCE
    # One snapshot, so that `seen` is of the rows whose text is shown.
    with tidy.transaction(writes=False):
        profile = tidy.profile(request.get("table", str))
        for pair in pairs_to_review(tidy, profile, PAIRS_AT_ONCE):
            seen = rows.digest(tidy, profile, [pair["a"], pair["b"]])
            keys = {"a": key_text(pair["a"]), "b": key_text(pair["b"]), "seen": seen}
            listed.append(pair | keys | _context(pair, "a_time", "b_time"))
            room -= len(pair["a_text"]) + len(pair["b_text"])
            if room < 0:
                break
    return {"pairs": listed}


def decisions(tidy: Tidy, request: Fields) -> Row:
    """Previews the decisions whose rows are still as the user saw them."""
    with tidy.transaction(writes=False):
        current = _current(tidy, request)
        report = _outcome(_decide(tidy, request, current)) if current else None
    return {"current": [decision.values for decision in current], "report": report}


def decide(tidy: Tidy, request: Fields) -> Row:
    current = _current(tidy, request)
    if len(current) < len(request.get("decisions", list)):
        raise TidyError("a row that you decided on has changed; preview again", "stale_plan")
    return _outcome(_decide(tidy, request, current, **_applying(request)))


READS: dict[str, Action] = {
    "scan": scan,
    "doctor": lambda tidy, _request: {"findings": tidy.doctor()},
    "timeline": lambda tidy, request: timeline(tidy, request.get("table", str)),
    "profile": profile,
    "history": history,
    "copies": copies,
    "pairs": pairs,
    "decisions": decisions,
}
WRITES: dict[str, Action] = {"clean": clean, "decide": decide, "undo": undo}


def _applying(request: Fields) -> Row:
    reason = request.get("reason", str).strip() or None
    return {"apply": True, "plan": request.get("plan", str), "reason": reason, "actor": ACTOR}


def _dedupe(tidy: Tidy, request: Fields, **options: Any) -> Row:
    return tidy.dedupe(
        request.get("table", str),
        mode=request.get("mode", str),
        strict=request.get("strict", bool),
        purge=request.get("purge", bool),
        except_=[read_key(key) for key in request.get("except", list)],
        **options,
    )


def _decide(tidy: Tidy, request: Fields, decisions: list[Fields], **options: Any) -> Row:
    triples = [[*_keys(decision), decision.get("verdict", str)] for decision in decisions]
    return tidy.decide(request.get("table", str), triples, purge=request.get("purge", bool), **options)


def _current(tidy: Tidy, request: Fields) -> list[Fields]:
    profile = tidy.profile(request.get("table", str))
    given = map(Fields.of, request.get("decisions", list))
    return [one for one in given if rows.digest(tidy, profile, _keys(one)) == one.get("seen", str)]


def _keys(decision: Fields) -> list[Any]:
    return [read_key(decision.get(side, str)) for side in ("a", "b")]


def _outcome(report: Row) -> Row:
    skipped = [{"id": key_text(row["id"]), "why": row["why"]} for row in report.get("skipped", [])]
    return report | {"ids": [], "skipped": skipped}


def _names(terms: list[Any]) -> list[str]:
    return [term if isinstance(term, str) else term["sql"] for term in terms]


def _context(row: Row, *times: str) -> Row:
    """The scope and times of a group or a pair. A column of any name may hold a value of any type and size."""

    def shown(value: object) -> str:
        return clip(value if isinstance(value, str) else json.dumps(value), VALUE_SHOWN)

    scope = {name: shown(value) for name, value in row["scope"].items() if value is not None}
    return {"scope": scope} | {name: shown(row[name]) for name in times if isinstance(row[name], str | dict)}


def _examples(tidy: Tidy, profile: Row, group: Row) -> list[str]:
    """Some texts among the copies that differ from the survivor's."""
    keys = [group["keep_id"], *group["dup_ids"][:IDS_SHOWN], *group["dup_ids"][-IDS_SHOWN:]]
    _kept, *others = dict.fromkeys(rows.text(tidy, profile, key) for key in keys)
    return [clip(text, TEXT_SHOWN) for text in others[:EXAMPLES_SHOWN]]
