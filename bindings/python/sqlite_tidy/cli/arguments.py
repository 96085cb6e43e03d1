"""The command line."""

import json
import os
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from sqlite_tidy.cli import clean, review, triage
from sqlite_tidy.cli.status import Exit, Failure

EXIT_CODES = "Exit codes: 0 done, 1 failed, 2 bad usage, 3 the doctor found a fault, 4 locked, 130 interrupted."
TRIAGE_PATHS = [
    ("events_log", "CHITRA_TRIAGE_EVENTS_LOG", "the log of `<time> <lane> <text>` lines"),
    ("state_file", "CHITRA_TRIAGE_STATE_FILE", "the SQLite database that keeps the state; made if missing"),
    ("triage_log", "CHITRA_TRIAGE_LOG", "gets each change as a line of JSON"),
    ("queue_file", "CHITRA_TRIAGE_QUEUE_FILE", "gets each change as tab-separated values"),
    ("flags_file", "CHITRA_TRIAGE_FLAGS_FILE", "gets a line for each alert and idle lane"),
    ("stats_file", "CHITRA_TRIAGE_STATS_FILE", "holds the counts, as JSON"),
    ("alert_state_file", "CHITRA_TRIAGE_ALERT_STATE_FILE", "holds a copy of the alert state, as JSON"),
]
LONGEST_WAIT = 86_400


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise Failure(message, Exit.USAGE)


class Once(Action):
    """Refuses a repeated flag, whose first value would be dropped in silence."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"{flag} is given twice; give one list, like 95,96,99-101")
        setattr(args, self.dest, value)


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise ArgumentTypeError('give a JSON object, like \'{"key":"value"}\'')
    return value


def seconds(text: str) -> float:
    if not 0 <= float(text) <= LONGEST_WAIT:
        raise ArgumentTypeError(f"give a number of seconds from 0 to {LONGEST_WAIT}")
    return float(text)


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError("give a number above 0 and at most 1, like 0.8")
    return float(text)


def group_size(text: str) -> int:
    if not 1 <= int(text) < 2**63:
        raise ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def batch_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**63:
        raise ArgumentTypeError("give a batch number, as `sqlite-tidy history` lists them")
    return int(text)


def file_path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def add_clean_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help="back up and purge; without it, nothing is changed")
    add("--soft", action="store_true", help="retire the rows instead, which leaves them in the table")
    add("--table", default="events", help="default: events")
    add("--ids", action=Once, metavar="95,96,99-101", help="remove this selection instead of duplicates")
    add("--mode", type=str.lower, choices=["exact", "normalized", "template", "similar"], help="default: exact")
    add("--threshold", type=share, help="least similarity, above 0 and up to 1; implies --mode similar (default: 0.8)")
    add("--min-group", type=group_size, metavar="N", help="leave groups of fewer rows alone (default: 2)")
    add("--keep", type=str.lower, choices=["first", "last"], help="the row of a group that stays (default: first)")
    add("--include-event-types", action="append", metavar="a,b", help="also clean session_start, session_end, handoff")
    add("--reason", help="recorded in the history")
    add("--options", type=json_object, default={}, metavar="JSON", help="further options of the SQL function")


def add_triage_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    for name, variable, meaning in TRIAGE_PATHS:
        default = os.environ.get(variable) or None
        is_required = default is None and name not in triage.OUTPUTS
        meaning += f" (or set {variable})"
        add(triage.flag(name), type=file_path, metavar="FILE", default=default, required=is_required, help=meaning)
    add("--poll-seconds", type=seconds, default=2.0, metavar="N", help="pause between polls (default: 2)")
    add("--once", action="store_true", help="poll once and exit")
    add("--options", type=json_object, default={}, metavar="JSON", help="options of triage_poll")


def parse(argv: list[str]) -> Namespace:
    description = "Finds and removes duplicate rows in a SQLite database, with undo."
    parser = Parser(prog="sqlite-tidy", description=description, epilog=EXIT_CODES, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sqlite-tidy {version('sqlite-tidy')}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[Namespace], Exit], summary: str) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_CODES, allow_abbrev=False)
        sub.set_defaults(run=run)
        if run is not triage.run:
            sub.add_argument("database", type=file_path, metavar="DB", help="an existing SQLite database")
        common = sub.add_argument_group("options of every command").add_argument
        common("--json", action="store_true", help="print JSON")
        common("--timeout", type=seconds, default=10.0, metavar="N", help="seconds to wait for a lock (default: 10)")
        common("--load", action="append", default=[], metavar="LIBRARY", help="load another extension too")
        return sub

    add_clean_flags(command("clean", clean.run, "Preview duplicates, or remove them with --apply."))
    command("doctor", review.doctor, "List faults, each with the SQL that mends it.")
    command("history", review.history, "List the batches.")
    undo = command("undo", review.undo, "Reverse a batch.")
    undo.add_argument("batch", type=batch_number, nargs="?", metavar="BATCH", help="default: the latest in force")
    add_triage_flags(command("triage", triage.run, "Follow a log, and report each change of a lane's state."))
    return parser.parse_args(argv)
