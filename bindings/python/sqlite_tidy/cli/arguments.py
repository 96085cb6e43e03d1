"""The command line."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.metadata import version
from typing import NoReturn

from sqlite_tidy.cli import clean, doctor, history, mcp, page, triage
from sqlite_tidy.cli.flags import Once, batch_number, file_path, group_size, json_object, seconds, share
from sqlite_tidy.cli.status import Exit, Failure

EXIT_CODES = "Exit codes: 0 done, 1 failed, 2 bad usage, 3 the doctor found a fault, 4 locked, 130 interrupted."


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise Failure(message, Exit.USAGE)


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
    command("doctor", doctor.run, "List faults, each with the SQL that mends it.")
    command("history", history.run, "List the batches.")
    undo = command("undo", history.undo, "Reverse a batch.")
    undo.add_argument("batch", type=batch_number, nargs="?", metavar="BATCH", help="default: the latest in force")
    page.add_arguments(command("review", page.run, "Open a local page to look, decide on similar rows, and undo."))
    mcp.add_arguments(command("mcp", mcp.run, "Serve the database to an MCP client, over standard input and output."))
    triage.add_arguments(command("triage", triage.run, "Follow a log, and report each change of a lane's state."))
    return parser.parse_args(argv)
