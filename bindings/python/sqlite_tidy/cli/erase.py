"""`sqlite-tidy erase`: replaces a secret everywhere in a database, and then looks for its bytes in the files.

The text is never an argument, which the shell's history and the list of processes would keep, and is never printed.
"""

import getpass
import sys
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import given
from sqlite_tidy.cli.shrink import shrink
from sqlite_tidy.cli.status import UNFINISHED, Exit, Failure, waiting_for_input
from sqlite_tidy.cli.terminal import (
    counted,
    print_json,
    print_paragraph,
    print_section,
    printable,
    ranges,
    say,
    warn_of,
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help="erase for good, with no backup or undo; without it, nothing is changed")
    add("--replace", metavar="TEXT", help="what takes its place (default: [erased])")
    add("--backups", action="store_const", const=True, help="also delete the backups that sqlite-tidy wrote")


def read_text() -> str:
    """Without the line ending that `echo` and editors add."""
    try:
        with waiting_for_input():
            if sys.stdin.isatty():
                return getpass.getpass("Text to erase (not shown): ")
            return sys.stdin.buffer.read().decode().rstrip("\r\n")
    except EOFError:
        return ""
    except UnicodeError:
        raise Failure("the text to erase is not valid UTF-8", code="invalid") from None


def run(args: Namespace) -> Exit:
    with Database(args.database, args, writes=args.apply) as db:
        text = read_text()
        # Where a vacuum is not safe, this still clears the pages that the erasing frees.
        db.rows("PRAGMA secure_delete = ON")
        with db.doing("Erasing", on_stop=UNFINISHED) if args.apply else db.doing("Searching"):
            report = db.erase(text, **given(replace=args.replace, backups=args.backups), apply=args.apply)
        shrinking = shrink(db, report["vacuum"]) if args.apply else None
        if shrinking:
            report |= shrinking.as_json()
        try:
            with db.doing("Searching the files"):
                report["files"] = db.traces(text)["files"]
        except Failure as error:
            if not args.apply:
                raise
            cause = "interrupted" if error.status == Exit.INTERRUPTED else error
            message = f"the rows are erased, but the files were not searched: {cause}; run the command again"
            raise Failure(message, error.status, code=error.code) from error
    if args.json:
        print_json(report)
    else:
        show(report, args)
    if shrinking is None:
        return Exit.OK
    return shrinking.conclude() or (Exit.UNHEALTHY if report.get("unreached") or holders(report) else Exit.OK)


def holders(report: Row) -> list[str]:
    """The database's own files that hold the text."""
    return [file["path"] for file in report["files"] if file["holds"] and file["role"] != "backup"]


def show(report: Row, args: Namespace) -> None:
    print_section("Erased" if args.apply else "Found", report.get("found", []), ["table", "column", "rows"])
    print_section("Out of reach", report.get("unreached", []), ["table", "column", "rows", "why"])
    warn_of(report)
    if report["rows"] and (indexes := report["indexes"]):
        print_paragraph(f"Search indexes {'cleared' if args.apply else 'to clear'}: {', '.join(indexes)}.", rest="  ")
    if batches := report.get("batches"):
        say(f"Batches that {'can' if args.apply else 'could'} no longer be undone: {ranges(batches)}.")
    if not report["vacuum"]["safe"]:
        print_paragraph(f"The file cannot be vacuumed: {report['vacuum']['why']}", rest="  ")
    show_backups(report, args)
    (show_outcome if args.apply else show_prospect)(report)


def show_backups(report: Row, args: Namespace) -> None:
    deleted = [backup for backup in report["backups"] if backup["deleted"]]
    left = [backup for backup in report["backups"] if backup["holds"] and not backup["deleted"]]
    deleting = "Deleted these backups" if args.apply else "Would delete these backups"
    for title, backups in ((deleting, deleted), ("These backups hold it, and stay", left)):
        if backups:
            say(f"{title}:")
        for backup in backups:
            say(f"  {printable(backup['path'])}")
    if left and not args.backups:
        say(f"To preview deleting them: {command_line(args, 'erase', '--backups')}")


def show_prospect(report: Row) -> None:
    if report["rows"]:
        rows = counted(report["rows"], "row")
        say(f"Would erase it from {rows}, for good. Nothing was changed; add --apply to do it.")
    elif holders(report) and not report.get("unreached"):
        say("No row holds it, but the file's bytes do. Nothing was changed; add --apply to clear them.")
    elif any(backup["deleted"] for backup in report["backups"]):
        say("No row holds it. Nothing was changed; add --apply to delete the backups.")
    else:
        say("Nothing can be erased." if report["unreached"] else "Nothing to erase in the database.")


def show_outcome(report: Row) -> None:
    say(f"Erased it from {counted(report['rows'], 'row')}.")
    if left := holders(report):
        say(f"It is still in: {printable(', '.join(left))}")
    else:
        searched = [file["path"] for file in report["files"] if not file["holds"]]
        say(f"Searched every byte of {printable(', '.join(searched))}: it is not there.")
    say("If it is a credential, revoke it too.")
