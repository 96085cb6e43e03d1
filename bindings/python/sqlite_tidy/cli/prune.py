"""`sqlite-tidy prune`: purges old rows, by age or by count."""

import json
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.batches import print_consequences, print_outcome, with_undo
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import Once, add_batch_flags, batch_options, given, names, positive, span
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import counted, print_json, print_paragraph, print_section, printable, ranges, say

MOST_KEYS = 10


def add_selection_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--older-than", type=span, metavar="SPAN", help="take what is older than this, like '30 days'")
    add("--keep-last", type=positive, metavar="N", help="take all but the newest N rows")
    add("--per", action=Once, type=names, metavar="a,b", help="keep N rows for each value of these columns")
    add("--order-by", metavar="SQL", help="keep the rows with the largest values of this (default: time, else key)")
    add("--where", metavar="SQL", help="take only rows that meet this condition")


def selection(args: Namespace) -> Row:
    if args.keep_last is None and (args.per is not None or args.order_by is not None):
        raise Failure("--per and --order-by say how --keep-last counts; give it too, or drop them", Exit.USAGE)
    return given(
        older_than=args.older_than, keep_last=args.keep_last, per=args.per, order_by=args.order_by, where=args.where
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--table", required=True, help="the table to shorten")
    add_selection_flags(parser)
    add_batch_flags(parser, "back up and purge")


def run(args: Namespace) -> Exit:
    selected, options = selection(args), batch_options(args)
    if args.older_than is None and args.keep_last is None:
        raise Failure("say what is old, with --older-than '30 days' or --keep-last 100", Exit.USAGE)
    activity = "Backing up and purging" if args.apply else "Planning"
    with Database(args.database, args, writes=args.apply) as db, db.doing(activity):
        report = with_undo(db.prune(args.table, selected, **{"details": True, **options}, apply=args.apply), args)
    if args.json:
        print_json(report)
    else:
        show(report, args)
    return Exit.OK


def some_keys(report: Row) -> str:
    """Ranges keep a list of numbers short. Other keys say little, so a few will do."""
    keys = report["ids"]
    if not all(isinstance(key, int) for key in keys):
        keys = [key if isinstance(key, str) else json.dumps(key, ensure_ascii=False) for key in keys[:MOST_KEYS]]
    more = report["rows"] - len(keys)
    return ranges(keys) + (f" and {more:,} more" if more else "")


def show(report: Row, args: Namespace) -> None:
    table = report["table"]
    if report["conversations"]:
        say(f"Only whole conversations go, by their last activity. Each is a row of {printable(table)}.\n")
    if report["rows"]:
        print_paragraph(some_keys(report), "Rows: ", "  ")
        say("")
    if not all(isinstance(key, int) for key in report["ids"]):
        print_section(
            "Among them", [row for row in report.get("listed", []) if row.get("text")][:MOST_KEYS], ["id", "text"]
        )
    print_consequences(report)
    if not report["rows"]:
        say(f"Nothing to purge in {printable(table)}.")
        return
    print_outcome(report, args, "purge", "Purged", f"{counted(report['rows'], 'row')} of {table}")
    if args.apply:
        say(f"The file keeps these rows for undo. To see how to shrink it: {command_line(args, 'compact')}")
