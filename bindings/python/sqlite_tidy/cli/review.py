"""`sqlite-tidy doctor`, `history` and `undo`."""

from argparse import Namespace

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.cli.terminal import counted, print_json, print_table, printable, say, warn_of


def folded(findings: list[Row]) -> list[Row]:
    """A large schema has dozens of unindexed references, which would bury the faults."""
    unindexed = [finding for finding in findings if finding["check_name"] == "unindexed_reference"]
    if len(unindexed) < 2:
        return findings
    message = f"{len(unindexed)} reference columns have no index, so a purge scans their tables"
    fix = "\n".join(finding["fix"] for finding in unindexed)
    summary = {**unindexed[0], "table_name": None, "message": message, "fix": fix}
    return [*(finding for finding in findings if finding["check_name"] != summary["check_name"]), summary]


def doctor(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db:
        findings = db.work("Examining", "SELECT * FROM tidy_doctor")
    if args.json:
        print_json(findings)
    elif not findings:
        say("Nothing to mend.")
    else:
        numbered = [{"#": number, **finding} for number, finding in enumerate(folded(findings), 1)]
        print_table(numbered, ["#", "severity", "check_name", "table_name", "rows"])
        for finding in numbered:
            say(f"\n{finding['#']}. {printable(finding['message'])}")
            say("\n".join(f"   {printable(line)}" for line in finding["fix"].splitlines()))
    return Exit.UNHEALTHY if any(finding["severity"] != "info" for finding in findings) else Exit.OK


def history(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db:
        batches = db.work("Reading", "SELECT *, forgotten_at FROM tidy_history")
    if args.json:
        print_json(batches)
    elif not batches:
        say("No batches.")
    else:
        print_table(batches, batches[0])
    return Exit.OK


def undo(args: Namespace) -> Exit:
    # SQLite can report an interrupt for a call that has committed; in a transaction it has not.
    with Database(args.database, args, writes=True) as db, db.transaction():
        report = db.call("Undoing", "tidy_undo", *([] if args.batch is None else [args.batch]))
    if args.json:
        print_json(report)
    elif report["batch"] is None:
        say(f"Nothing was undone: {'; '.join(report['warnings'])}.")
    else:
        warn_of(report)
        rows = counted(report["rows"], "row") + (f" of {printable(report['table'])}" if report["table"] else "")
        say(f"Undid batch {report['batch']}: {report['operation']}, {rows}.")
    return Exit.OK
