"""`sqlite-tidy erase`: replaces a secret everywhere in a database, and then looks for its bytes in the files.

The text is never an argument, which the shell's history and the list of processes would keep, and is never printed.
"""

import getpass
import sys
from argparse import ArgumentParser, Namespace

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
    what = parser.add_mutually_exclusive_group().add_argument
    what("--found", action="store_const", const=True, help="erase every credential that scan reports; no text is read")
    meaning = "erase each match of a regular expression, which is read like a text if it is left out"
    what("--regex", nargs="?", const=True, metavar="PATTERN", help=meaning)
    add("--replace", metavar="TEXT", help="what takes its place (default: [erased])")
    add("--backups", action="store_const", const=True, help="delete our backups, instead of erasing it in them")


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
    is_pattern = args.regex is not None
    options = given(replace=args.replace, backups=args.backups, found=args.found, regex=is_pattern or None)
    with Database(args.database, args, writes=args.apply) as db:
        text = None if args.found else args.regex if isinstance(args.regex, str) else read_text()
        # Where a vacuum cannot run, this still clears the pages that the erasing frees.
        db.rows("PRAGMA secure_delete = ON")
        with db.doing("Erasing", on_stop=UNFINISHED) if args.apply else db.doing("Searching"):
            report = db.erase(text, **options, apply=args.apply)
        shrinking = shrink(db, report["vacuum"], insists=True) if args.apply else None
        if shrinking:
            report |= shrinking.as_json()
        # In a file's bytes, values run together and are cut in pieces, so a pattern proves nothing there.
        report["files"] = [] if text is None or is_pattern else search_files(db, text, args)
    if args.apply:
        report["gone"] = is_gone(report)
    if args.json:
        print_json(report)
    else:
        show(report, args)
    if shrinking is None:
        return Exit.OK
    return shrinking.conclude() or (Exit.OK if report["gone"] else Exit.UNHEALTHY)


def search_files(db: Database, text: str, args: Namespace) -> list[Row]:
    try:
        with db.doing("Searching the files"):
            return list(db.traces(text)["files"])
    except Failure as error:
        if not args.apply:
            raise
        cause = "interrupted" if error.status == Exit.INTERRUPTED else error
        message = f"the rows are erased, but the files were not searched: {cause}; run the command again"
        raise Failure(message, error.status, code=error.code) from error


def is_gone(report: Row) -> bool:
    """No search of bytes sees every form of a text. Only a file that was written afresh is known to hold no old one."""
    is_left = report["unreached"] or report["backups_left"] or holders(report)
    return bool(report["vacuumed"] and report["checkpointed"] and not is_left)


def holders(report: Row) -> list[str]:
    """The database's own files that hold the text."""
    return [file["path"] for file in report["files"] if file["holds"] and file["role"] != "backup"]


def show(report: Row, args: Namespace) -> None:
    print_section("Erased" if args.apply else "Found", report["found"], ["table", "column", "rows"])
    if report["unreached"]:
        say("Out of reach:")
    # Not a table, whose cells would cut the advice off.
    for place in report["unreached"]:
        name = ".".join(filter(None, [place["table"], place["column"]]))
        rows = f" ({counted(place['rows'], 'row')})" if place["rows"] else ""
        print_paragraph(f"{name}{rows}: {place['why']}", first="  ", rest="    ")
    warn_of(report)
    if report["rows"] and (indexes := report["indexes"]):
        print_paragraph(f"Search indexes {'cleared' if args.apply else 'to clear'}: {', '.join(indexes)}.", rest="  ")
    if batches := report["batches"]:
        say(f"Batches that {'can' if args.apply else 'could'} no longer be undone: {ranges(batches)}.")
    if not report["vacuum"]["safe"] and "before" not in report["vacuum"]:
        print_paragraph(f"The file cannot be vacuumed: {report['vacuum']['why']}", rest="  ")
    show_backups(report, args)
    (show_outcome if args.apply else show_prospect)(report)


def show_backups(report: Row, args: Namespace) -> None:
    left = report["backups_left"]
    deleted = [backup["path"] for backup in report["backups"] if backup["deleted"]]
    cleared = [
        backup["path"] for backup in report["backups"] if backup["holds"] and backup["path"] not in deleted + left
    ]
    for title, paths in (
        ("Deleted these backups" if args.apply else "Would delete these backups", deleted),
        ("Erased it in these backups" if args.apply else "Would erase it in these backups", cleared),
        ("These backups hold it and stay; delete each, or run this command on it", left),
    ):
        if paths:
            say(f"{title}:")
        for path in paths:
            say(f"  {printable(path)}")


def show_prospect(report: Row) -> None:
    if report["rows"]:
        rows = counted(report["rows"], "row")
        say(f"Would erase it from {rows}, for good. Nothing was changed; add --apply to do it.")
    elif report["batches"] or any(backup["holds"] or backup["deleted"] for backup in report["backups"]):
        say("No row of a table can be erased. Nothing was changed; add --apply to do the rest.")
    elif report["unreached"]:
        say("Nothing can be erased.")
    elif holders(report):
        say("No row holds it, but the file's bytes do. Nothing was changed; add --apply to clear them.")
    elif report["files"]:
        say("Nothing to erase in the database.")
    else:
        say("No row holds it. Nothing was changed; add --apply to clear what deleted rows have left in the file.")


def show_outcome(report: Row) -> None:
    say(f"Erased it from {counted(report['rows'], 'row')}.")
    if left := holders(report):
        say(f"It is still in: {printable(', '.join(left))}")
        if report["vacuumed"] and report["checkpointed"] and not report["unreached"]:
            say("A row may have it in small letters. To erase those too, give it to --regex after (?i).")
    elif not (report["vacuumed"] and report["checkpointed"]):
        say("It may still be in the file's old pages.")
    elif not report["gone"]:
        say("It may still be in the places named above.")
    elif report["files"]:
        say(
            f"Searched every byte of {printable(', '.join(file['path'] for file in report['files']))}: it is not there."
        )
    else:
        say("No value holds it any more, and the file was written afresh.")
    say("If it is a credential, revoke it too.")
