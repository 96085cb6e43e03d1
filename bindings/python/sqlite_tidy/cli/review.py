"""`sqlite-tidy doctor`, `history` and `undo`."""

from argparse import Namespace

from sqlite_tidy.cli.database import Database
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.cli.terminal import counted, print_json, print_table, printable, warn_of


def doctor(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db:
        findings = db.work("Examining", "SELECT * FROM tidy_doctor")
    if args.json:
        print_json(findings)
    elif not findings:
        print("Nothing to mend.")
    else:
        numbered = [{"#": number, **finding} for number, finding in enumerate(findings, 1)]
        print_table(numbered, ["#", "severity", "check_name", "table_name", "rows"], most=len(findings))
        for finding in numbered:
            print(f"\n{finding['#']}. {printable(finding['message'])}")
            print(*(f"   {printable(line)}" for line in finding["fix"].splitlines()), sep="\n")
    return Exit.UNHEALTHY if any(finding["severity"] != "info" for finding in findings) else Exit.OK


def history(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db:
        batches = db.work("Reading", "SELECT *, forgotten_at FROM tidy_history")
    if args.json:
        print_json(batches)
    elif not batches:
        print("No batches.")
    else:
        print_table(batches, batches[0], most=len(batches))
    return Exit.OK


def undo(args: Namespace) -> Exit:
    with Database(args.database, args, writes=True) as db:
        report = db.call("Undoing", "tidy_undo", *([] if args.batch is None else [args.batch]))
    if args.json:
        print_json(report)
    elif report["batch"] is None:
        print(f"Nothing was undone: {'; '.join(report['warnings'])}.")
    else:
        warn_of(report)
        rows = counted(report["rows"], "row") + (f" of {printable(report['table'])}" if report["table"] else "")
        print(f"Undid batch {report['batch']}: {report['operation']}, {rows}.")
    return Exit.OK
