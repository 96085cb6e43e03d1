"""The command line."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from sqlite_tidy.cli import (
    clean,
    compact,
    doctor,
    erase,
    history,
    mcp,
    page,
    policy,
    prune,
    relabel,
    runner,
    scan,
    triage,
)
from sqlite_tidy.cli.flags import file_path, seconds
from sqlite_tidy.cli.status import Exit, Failure

DESCRIPTION = "Finds what bloats a SQLite database, and removes it with undo. Start with: sqlite-tidy DB"
EXIT_CODES = (
    "Exit codes: 0 done, 1 failed, 2 bad usage, 3 the doctor found a fault or erase left a trace, 4 locked, "
    "5 a policy was passed over, 130 interrupted."
)


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise Failure(message, Exit.USAGE)


def parse(argv: list[str]) -> Namespace:
    parser = Parser(prog="sqlite-tidy", description=DESCRIPTION, epilog=EXIT_CODES, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"sqlite-tidy {version('sqlite-tidy')}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[Namespace], int], summary: str, *, has_db: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=EXIT_CODES, allow_abbrev=False)
        sub.set_defaults(run=run)
        if has_db:
            sub.add_argument("database", type=file_path, metavar="DB", help="an existing SQLite database")
        common = sub.add_argument_group("options of every command").add_argument
        common("--json", action="store_true", help="print JSON")
        common("--timeout", type=seconds, default=10.0, metavar="N", help="seconds to wait for a lock (default: 10)")
        common("--load", action="append", default=[], metavar="LIBRARY", help="load another extension too")
        return sub

    scan.add_arguments(command("scan", scan.run, "List what could go, and what to do next. It is the default."))
    clean.add_arguments(command("clean", clean.run, "Preview taking findings, or take them with --apply."))
    page.add_arguments(command("review", page.run, "Open a local page to look, decide on similar rows, and undo."))
    relabel.add_arguments(command("relabel", relabel.run, "Find a label's spellings, and make them one."))
    prune.add_arguments(command("prune", prune.run, "Purge old rows, by age or by count."))
    compact.add_arguments(command("compact", compact.run, "Give the disk its room back."))
    erase.add_arguments(command("erase", erase.run, "Erase a secret, read from a prompt or standard input, for good."))
    policy.add_arguments(command("policy", policy.run, "List, store or drop the policies that `run` carries out."))
    runner.add_arguments(command("run", runner.run, "Carry out the stored policies.", has_db=False))
    command("doctor", doctor.run, "List faults, each with the SQL that mends it.")
    history.add_arguments(command("history", history.run, "List the batches, or the rows that they took."))
    history.add_undo_arguments(command("undo", history.undo, "Reverse a batch."))
    mcp.add_arguments(command("mcp", mcp.run, "Serve the database to an MCP client, over standard input and output."))
    summary = "Follow a log, and report each change of a lane's state."
    triage.add_arguments(command("triage", triage.run, summary, has_db=False))
    if not argv:
        parser.error("give a database, like: sqlite-tidy memory.db; --help lists the commands")
    if argv[0] not in commands.choices and is_for_scan(argv):
        argv = ["scan", *argv]
    return parser.parse_args(argv, Namespace(words=argv))


def is_for_scan(argv: list[str]) -> bool:
    """A bare word that names no file is more likely a mistyped command."""
    first = argv[0]
    return first not in ("-h", "--help", "--version") and (not first.isalpha() or Path(first).is_file())
