"""`sqlite-tidy history` and `undo`."""

from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.database import Database
from sqlite_tidy.cli.flags import batch_number
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.cli.terminal import counted, print_json, print_section, print_table, printable, say, warn_of


def run(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db:
        batches = db.history()
    if args.json:
        print_json(batches)
    elif not batches:
        say("No batches.")
    else:
        print_table(batches, batches[0])
    return Exit.OK


def add_undo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("batch", type=batch_number, nargs="?", metavar="BATCH", help="default: the latest in force")


def undo(args: Namespace) -> Exit:
    with Database(args.database, args, writes=True) as db, db.doing("Undoing"):
        report = db.undo(args.batch)
    if args.json:
        print_json(report)
    elif report["batch"] is None:
        say(f"Nothing was undone: {'; '.join(report['warnings'])}.")
    else:
        warn_of(report)
        rows = counted(report["rows"], "row") + (f" of {printable(report['table'])}" if report["table"] else "")
        say(f"Undid batch {report['batch']}: {report['operation']}, {rows}.")
        print_section("Newer rows had taken these keys", report.get("new_keys", []), ["table", "old", "new"])
    return Exit.OK
