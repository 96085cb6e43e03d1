"""`sqlite-tidy history` and `undo`."""

from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import batch_number, given, positive
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.cli.terminal import MOST_ROWS, counted, print_json, print_section, print_table, printable, say, warn_of

BATCH_COLUMNS = ["batch", "at", "action", "rules", "operation", "table_name", "rows", "reason", "actor"]
ROW_COLUMNS = ["batch", "table_name", "id", "action", "rule", "keep_id", "text"]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--batch", type=batch_number, metavar="N", help="show this batch, with its backup and its rows")
    add("--contains", metavar="TEXT", help="list the rows with this text that a batch took")
    add("--limit", type=positive, metavar="N", help=f"the most rows to list (default: {MOST_ROWS}; all with --json)")


def run(args: Namespace) -> Exit:
    if args.batch is not None or args.contains is not None:
        return list_rows(args)
    with Database(args.database, args, writes=False) as db:
        batches = db.history()
    if args.json:
        print_json(batches)
    elif not batches:
        say("No batches.")
    else:
        print_batches(batches)
    return Exit.OK


def print_batches(batches: list[Row]) -> None:
    shown = [{**batch, "rules": batch["rules"] and ", ".join(batch["rules"])} for batch in batches]
    print_table(shown, [*BATCH_COLUMNS, "undone_at", "forgotten_at"])


def list_rows(args: Namespace) -> Exit:
    limit = args.limit or MOST_ROWS
    with Database(args.database, args, writes=False) as db:
        # One more tells whether the list goes on.
        options = given(contains=args.contains, limit=args.limit if args.json else limit + 1)
        rows, batches = db.batch_rows(args.batch, **options), db.history()
    if args.json:
        print_json(rows)
        return Exit.OK
    for batch in batches:
        if batch["batch"] == args.batch:
            print_batches([batch])
            say(f"Backup: {printable(batch['backup'])}\n" if batch["backup"] else "")
            changes = batch["side_effects"] or []
            print_section("Changed by the database's triggers", changes, ["table", "action", "rows"])
    print_table(rows[:limit], ROW_COLUMNS)
    if not rows:
        say("No rows. A batch that was undone or forgotten lists none.")
    elif len(rows) > limit:
        say("… and more; --limit or --json lists them")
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
