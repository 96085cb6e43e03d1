"""`sqlite-tidy compact`: forgets old batches and backups if asked, merges search indexes, and shrinks the file."""

from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import count, given, span
from sqlite_tidy.cli.shrink import lack_of_room, shrink
from sqlite_tidy.cli.status import UNFINISHED, Exit
from sqlite_tidy.cli.terminal import counted, print_json, print_paragraph, printable, ranges, say, size, warn_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help="do it; without it, nothing is changed")
    add(
        "--older-than",
        type=span,
        metavar="SPAN",
        help="forget batches older than this, like '30 days'; they cannot be undone",
    )
    add("--keep-backups", type=count, metavar="N", help="delete all but the newest N of this database's backups")


def run(args: Namespace) -> Exit:
    options = given(older_than=args.older_than, keep_backups=args.keep_backups)
    with Database(args.database, args, writes=args.apply) as db:
        before = db.size()
        with db.doing("Compacting", on_stop=UNFINISHED) if args.apply else db.doing("Measuring"):
            report = {**db.compact(**options, apply=args.apply), "bytes_before": before}
        shrinking = shrink(db, report["vacuum"]) if args.apply else None
        if shrinking:
            report |= {**shrinking.as_json(), "bytes_after": db.size()}
        elif report["vacuum"]["safe"] and (lack := lack_of_room(db, report["vacuum"])):
            report.setdefault("warnings", []).append(f"the file cannot be vacuumed yet: {lack}")
            report.setdefault("warning_kinds", []).append("disk_full")
        undoable = [batch for batch in db.history() if not batch["undone_at"] and not batch["forgotten_at"]]
    if args.json:
        print_json(report)
    else:
        show(report, args, len([batch for batch in undoable if batch["batch"] not in report.get("batches", [])]))
    return shrinking.conclude() if shrinking else Exit.OK


def files(backups: list[Row]) -> str:
    return f"{counted(len(backups), 'backup')} ({size(sum(backup['bytes'] for backup in backups))})"


def show(report: Row, args: Namespace, undoable: int) -> None:
    def tell(verb: str, past: str, rest: str) -> None:
        print_paragraph(f"{past if args.apply else 'Would ' + verb} {rest}", rest="  ")

    if batches := report.get("batches"):
        named = f"{'batch' if len(batches) == 1 else 'batches'} {ranges(batches)}"
        tell("forget", "Forgot", f"{named} ({size(report['journal_bytes'])}), which can then never be undone.")
    if indexes := report.get("indexes"):
        tell("merge", "Merged", f"the search {'index' if len(indexes) == 1 else 'indexes'} {', '.join(indexes)}.")
    if deleted := report.get("backups_deleted"):
        tell("delete", "Deleted", f"{files(deleted)}:")
        for backup in deleted:
            say(f"  {printable(backup['path'])}")
    if not report["vacuum"]["safe"]:
        print_paragraph(f"The file cannot be vacuumed: {report['vacuum']['why']}", rest="  ")
    elif not args.apply:
        say(f"Would vacuum the file, which has {size(report['free_bytes'])} of free pages. Writers wait meanwhile.")
    warn_of(report)

    if undoable and args.older_than is None:
        say(f"What undoes {counted(undoable, 'batch', 'batches')} stays in the file. To give that up for the room:")
        say(f"  {command_line(args, 'compact', '--older-than', '0 days')}")
    if (kept := report.get("backups_kept")) and args.keep_backups is None:
        say(f"Kept beside the file: {files(kept)}. --keep-backups N deletes all but the newest N.")
    name, before = printable(str(args.database)), size(report["bytes_before"])
    if args.apply:
        say(f"{name} was {before}, and is now {size(report['bytes_after'])}.")
    else:
        say(f"{name} is {before}. Nothing was changed; add --apply to do it.")
