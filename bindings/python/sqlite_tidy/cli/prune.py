"""`sqlite-tidy prune`: purges old rows, by age, by count or down to a size."""

import json
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.advice import command_line, flag
from sqlite_tidy.cli.batches import print_consequences, print_outcome, with_undo
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import Once, add_batch_flags, batch_options, given, names, positive, span
from sqlite_tidy.cli.shrink import Shrinking, lack_of_room, shrink
from sqlite_tidy.cli.status import INTERRUPTED, UNFINISHED, Exit, Failure
from sqlite_tidy.cli.terminal import counted, print_json, print_paragraph, print_section, printable, ranges, say, size

MOST_KEYS = 10
IN_STEPS = "To purge in steps and shrink the file, with no backup and no undo:"
REPEATED_FLAGS = ["table", "older_than", "keep_last", "per", "order_by", "where", "max_size", "reason", "options"]


def add_selection_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--older-than", type=span, metavar="SPAN", help="take what is older than this, like '30 days'")
    add("--keep-last", type=positive, metavar="N", help="take all but the newest N rows")
    add("--per", action=Once, type=names, metavar="a,b", help="keep N rows for each value of these columns")
    add("--order-by", metavar="SQL", help="keep the rows with the largest values of this (default: time, else key)")
    add("--max-size", metavar="SIZE", help="take the oldest rows until the file would fit in this, like 500MB")
    add("--where", metavar="SQL", help="take only rows that meet this condition")


def selection(args: Namespace) -> Row:
    if args.keep_last is None and (args.per is not None or args.order_by is not None):
        raise Failure("--per and --order-by say how --keep-last counts; give it too, or drop them", Exit.USAGE)
    ages = given(older_than=args.older_than, keep_last=args.keep_last, per=args.per, order_by=args.order_by)
    return ages | given(where=args.where, max_bytes=args.max_size)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--table", required=True, help="the table to shorten")
    add_selection_flags(parser)
    parser.add_argument(
        "--no-undo", action="store_true", help="for a full disk: purge for good, in steps, and shrink the file"
    )
    add_batch_flags(parser, "back up and purge")


def run(args: Namespace) -> Exit:
    selected, options = selection(args), batch_options(args)
    if args.older_than is None and args.keep_last is None and args.max_size is None:
        raise Failure("say what is old, with --older-than '30 days', --keep-last 100 or --max-size 500MB", Exit.USAGE)
    options = {"details": True, **options, **({"undo": False} if args.no_undo else {})}
    keeps_undo = options.get("undo") is not False
    is_final = args.apply and not keeps_undo
    activity = "Purging" if is_final else "Backing up and purging" if args.apply else "Planning"
    with Database(args.database, args, writes=args.apply) as db:
        before = db.size()
        try:
            with db.doing(activity, on_stop=UNFINISHED if is_final else INTERRUPTED):
                report = with_undo(db.prune(args.table, selected, **options, apply=args.apply), args)
        except Failure as error:
            if error.code != "disk_full" or is_final:
                raise
            raise Failure(f"{error}. {IN_STEPS} {in_steps(args)}", error.status, code=error.code) from error
        shrinking = Shrinking()
        if is_final:
            vacuum = db.compact(apply=True)["vacuum"]
            # The log's room may be what the vacuum lacks.
            db.checkpoint(waits=False)
            shrinking = shrink(db, vacuum)
            report |= {**shrinking.as_json(), "bytes_before": before, "bytes_after": db.size()}
        elif is_short_of_room(report) and keeps_undo:
            report["in_steps"] = in_steps(args)
        if "in_steps" in report or ("room" in report and not keeps_undo):
            warn_if_file_cannot_shrink(db, report)
    if args.json:
        print_json(report)
    else:
        show(report, args, keeps_undo)
    return shrinking.conclude()


def is_short_of_room(report: Row) -> bool:
    room = report.get("room", {})
    return room.get("free_bytes") is not None and bool(room["free_bytes"] < room["needs_bytes"])


def warn_if_file_cannot_shrink(db: Database, report: Row) -> None:
    needs_bytes = db.compact()["vacuum"]["needs_bytes"] - 2 * report["room"]["row_bytes"]
    if lack := lack_of_room(db, {"needs_bytes": needs_bytes}):
        warning = f"new rows will reuse the pages that this frees, but the file cannot be shrunk afterwards: {lack}"
        report.setdefault("warnings", []).append(warning)
        report.setdefault("warning_kinds", []).append("disk_full")


def in_steps(args: Namespace) -> str:
    """This command again, for a disk that has no room for a backup or an undo."""
    options = {name: value for name, value in args.options.items() if name not in ("backup", "plan")}
    per = None if args.per is None else ",".join(args.per)
    values = vars(args) | {"per": per, "options": options or None}
    words = [
        word
        for name in REPEATED_FLAGS
        if values[name] is not None
        for word in flag(f"--{name.replace('_', '-')}", values[name])
    ]
    return command_line(args, "prune", *words, "--no-undo", "--apply")


def some_keys(report: Row) -> str:
    """Ranges keep a list of numbers short. Other keys say little, so a few will do."""
    keys = report["ids"]
    if not all(isinstance(key, int) for key in keys):
        keys = [key if isinstance(key, str) else json.dumps(key, ensure_ascii=False) for key in keys[:MOST_KEYS]]
    more = report["rows"] - len(keys)
    return ranges(keys) + (f" and {more:,} more" if more else "")


def show(report: Row, args: Namespace, keeps_undo: bool) -> None:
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
    print_consequences(report, args)
    rows = f"{counted(report['rows'], 'row')} of {printable(table)}"
    if not report["rows"]:
        say(f"Nothing to purge in {printable(table)}.")
    elif not args.apply:
        show_preview(report, args, rows if keeps_undo else f"{rows} for good")
    elif keeps_undo:
        print_outcome(report, args, "purge", "Purged", rows)
        now = ["--older-than", "0"] if args.max_size else []
        say(f"The file keeps these rows for undo. To see how to shrink it: {command_line(args, 'compact', *now)}")
    else:
        say(f"Purged {rows} for good, in {counted(len(report['batches']), 'step')}.")
    if report.get("vacuumed"):
        say(f"Shrank the file from {size(report['bytes_before'])} to {size(report['bytes_after'])}.")
    elif "vacuumed" in report and "error" not in report:
        say(f"The file was not shrunk. To see why: {command_line(args, 'compact')}")


def show_preview(report: Row, args: Namespace, rows: str) -> None:
    room = report.get("room", {})
    if room.get("free_bytes") is not None and not args.no_undo:
        say(f"It needs up to {size(room['needs_bytes'])} of disk room, and {size(room['free_bytes'])} is free.")
    if "in_steps" in report:
        say(f"That is too little to purge {rows}. Nothing was changed.\n{IN_STEPS}\n  {report['in_steps']}")
    else:
        print_outcome(report, args, "purge", "Purged", rows)
