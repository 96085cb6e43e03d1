"""`sqlite-tidy run`: carries out the stored policies of any number of databases. It is made for cron."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import file_path, given, positive
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import OutputClosedError, complain, counted, print_json, printable, ranges, say

# Where databases end differently, the exit code is the first of these that applies.
GRAVEST_FIRST = [Exit.INTERRUPTED, Exit.FAILED, Exit.LOCKED, Exit.BRAKED, Exit.OK]
OUTCOMES = {"done": Exit.OK, "braked": Exit.BRAKED, "failed": Exit.FAILED}
STOPPED = "interrupted; the batches that were finished stay, and the next run does the rest"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("databases", nargs="+", type=file_path, metavar="DB", help="existing SQLite databases")
    add("--apply", action="store_true", help="back up and do it; without it, nothing is changed")
    add("--no-backup", dest="backup", action="store_const", const=False, help="write no backup; undo still works")
    add("--batch-rows", type=positive, metavar="N", help="the most rows to take under one write lock")


def run(args: Namespace) -> Exit:
    reports, statuses = [], set()
    for path in dict.fromkeys(args.databases):
        try:
            report = run_policies(path, args)
        except Failure as error:
            message = STOPPED if error.status == Exit.INTERRUPTED and args.apply else str(error)
            complain(message if str(path) in message else f"{path}: {message}")
            reports.append({"database": str(path), "error": message, "code": error.code})
            statuses.add(error.status)
            if error.status == Exit.INTERRUPTED:
                break
            continue
        reports.append({"database": str(path), **report})
        statuses.update(OUTCOMES[policy["outcome"]] for policy in report.get("policies", []))
        if not args.json:
            # A reader who has left is no reason to neglect the other databases, or to hide a brake.
            with suppress(OutputClosedError):
                show(report, path, args)
    with suppress(OutputClosedError):
        if args.json:
            print_json(reports)
        elif not args.apply and any(report.get("rows") for report in reports):
            say("Nothing was changed; add --apply to do it.")
    return min(statuses, key=GRAVEST_FIRST.index, default=Exit.OK)


def run_policies(path: Path, args: Namespace) -> Row:
    # cron mails whatever is printed, so only a terminal gets progress.
    with Database(path, args, writes=args.apply) as db, db.doing(f"Running {path}", is_quiet=not sys.stderr.isatty()):
        return db.run(**given(backup=args.backup, batch_rows=args.batch_rows), apply=args.apply)


def show(report: Row, path: Path, args: Namespace) -> None:
    """An applied run says nothing of a policy that had nothing to do."""
    policies = report.get("policies", [])
    if not policies and not args.apply:
        say(f"{printable(str(path))}: no policies. To see how to store one: sqlite-tidy policy --help")
    for policy in policies:
        if policy["outcome"] != "done":
            ending = "is passed over" if policy["outcome"] == "braked" else "failed"
            complain(f"{path}: {policy['name']} {ending}: {policy['why']}")
        # A policy can fail after some of its batches.
        if policy.get("batches") or (policy["outcome"] == "done" and (policy["rows"] or not args.apply)):
            say(printable(f"{path}: {policy['name']}: {describe(policy, args)}"))
    if report["rows"] or not args.apply:
        for warning in report.get("warnings", []):
            complain(f"{path}: warning: {warning}")
    if report.get("backup"):
        say(printable(f"{path}: backup: {report['backup']}"))


def describe(policy: Row, args: Namespace) -> str:
    if policy["do"] == "compact":
        return "compacted" if args.apply else "would compact"
    if not policy["rows"]:
        return f"nothing to take in {policy['table']}"
    rows = f"{counted(policy['rows'], 'row')} of {policy['table']}"
    if not args.apply:
        return f"would take {rows}"
    return f"took {rows}, as {'batch' if len(policy['batches']) == 1 else 'batches'} {ranges(policy['batches'])}"
