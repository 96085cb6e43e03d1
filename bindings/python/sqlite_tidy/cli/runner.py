"""`sqlite-tidy run`: carries out the stored policies of any number of databases. It is made for cron."""

import math
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import file_path, given, positive
from sqlite_tidy.cli.judges import add_judge_flags, judging
from sqlite_tidy.cli.shrink import shrink
from sqlite_tidy.cli.status import INTERRUPTED, UNFINISHED, Exit, Failure
from sqlite_tidy.cli.terminal import OutputClosedError, complain, counted, print_json, printable, ranges, say, size

# Where databases end differently, the exit code is the first of these that applies.
GRAVEST_FIRST = [Exit.INTERRUPTED, Exit.FAILED, Exit.LOCKED, Exit.BRAKED, Exit.OK]
OUTCOMES = {"done": Exit.OK, "braked": Exit.BRAKED, "failed": Exit.FAILED}
# The share of a file that may be free pages before a run vacuums it.
MOST_FREE = 0.25


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("databases", nargs="+", type=file_path, metavar="DB", help="existing SQLite databases")
    add("--apply", action="store_true", help="back up and do it; without it, nothing is changed")
    add("--no-backup", dest="backup", action="store_const", const=False, help="write no backup; undo still works")
    add("--no-vacuum", dest="vacuum", action="store_false", help="never vacuum, which makes writers wait")
    add("--batch-rows", type=positive, metavar="N", help="the most rows to take under one write lock")
    add_judge_flags(parser)


def run(args: Namespace) -> Exit:
    reports, statuses = [], set()
    for path in dict.fromkeys(args.databases):
        if Exit.INTERRUPTED in statuses:
            break
        try:
            report, status = run_policies(path, args)
        except Failure as error:
            message = str(error)
            complain(message if str(path) in message else f"{path}: {message}")
            reports.append({"database": str(path), "error": message, "code": error.code})
            statuses.add(error.status)
            continue
        reports.append({"database": str(path), **report})
        statuses.add(status)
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


def run_policies(path: Path, args: Namespace) -> tuple[Row, Exit]:
    on_stop = UNFINISHED if args.apply else INTERRUPTED
    with (
        Database(path, args, writes=bool(args.apply or args.judge)) as db,
        judging(db, args) as judge,
        db.doing(f"Running {path}", on_stop=on_stop),
    ):
        report = db.run(**given(backup=args.backup, batch_rows=args.batch_rows), **judge, apply=args.apply)
        if args.apply and args.vacuum and any("compact" in policy for policy in report["policies"]):
            return report, vacuum_if_sparse(db, report)
    return report, Exit.OK


def size_to_keep(report: Row) -> float:
    return min(
        (policy["max_bytes"] for policy in report.get("policies", []) if "max_bytes" in policy), default=math.inf
    )


def vacuum_if_sparse(db: Database, report: Row) -> Exit:
    """Adds what it did to the report. A vacuum holds up the application, so it has to be worth it."""
    # Measured afresh, since the policies that followed the compaction may have made a vacuum unsafe.
    state = db.compact()
    is_sparse = state["free_bytes"] > state["bytes"] * MOST_FREE
    is_too_large = report["rows"] > 0 and state["bytes"] > size_to_keep(report)
    if not state["vacuum"]["safe"] or not (is_sparse or is_too_large):
        return Exit.OK
    before, shrinking = db.size(), shrink(db, state["vacuum"], waits=False)
    if shrinking.vacuumed:
        # The application's own next checkpoint does what a busy one left.
        shrinking.failure = None
    report |= {**shrinking.as_json(), "bytes_before": before, "bytes_after": db.size()}
    if shrinking.failure is None:
        return Exit.OK
    complain(f"{db.path}: {shrinking.failure}")
    return shrinking.failure.status


def show(report: Row, path: Path, args: Namespace) -> None:
    """An applied run says nothing of a policy that had nothing to do."""
    policies = report.get("policies", [])
    if not policies and not args.apply:
        say(f"{printable(str(path))}: no policies. To see how to store one: sqlite-tidy policy --help")
    for policy in policies:
        if policy["outcome"] != "done":
            ending = "is passed over" if policy["outcome"] == "braked" else "failed"
            complain(f"{path}: {policy['name']} {ending}: {policy['why']}")
        if policy.get("judge") and not args.judge:
            complain(f"{path}: {policy['name']} goes by wording alone; give --judge to have it compare meanings")
        # A policy can fail after some of its batches.
        if policy.get("batches") or (policy["outcome"] == "done" and (policy["rows"] or not args.apply)):
            say(printable(f"{path}: {policy['name']}: {describe(policy, args)}"))
            # They come back each night, and standard error is for what needs someone's attention.
            for warning in policy.get("warnings", []):
                say(printable(f"{path}: {policy['name']}: warning: {warning}"))
    if report.get("vacuumed"):
        say(printable(f"{path}: vacuumed from {size(report['bytes_before'])} to {size(report['bytes_after'])}"))
    if args.apply and report["rows"] and path.stat().st_size > size_to_keep(report):
        storing = ["policy", "space", "--do", "compact", "--older-than", "0", "--keep-backups", "0", "--apply"]
        command = command_line(args, *storing, database=path)
        advice = f"to give up all undo and backups: {command}"
        say(f"{printable(str(path))}: is over its size while it keeps rows for undo; {advice}")
    if report.get("backup"):
        say(printable(f"{path}: backup: {report['backup']}"))


def describe(policy: Row, args: Namespace) -> str:
    if not policy["rows"]:
        return "nothing to do"
    if policy["do"] == "compact":
        batches = counted(len(policy["compact"]["batches"]), "batch", "batches")
        backups = counted(len(policy["compact"]["backups_deleted"]), "backup")
        return (
            f"forgot {batches}, and deleted {backups}"
            if args.apply
            else f"would forget {batches}, and delete {backups}"
        )
    rows = f"{counted(policy['rows'], 'row')}" + (f" of {policy['table']}" if policy["table"] else "")
    if not args.apply:
        return f"would take {rows}"
    return f"took {rows}, as {'batch' if len(policy['batches']) == 1 else 'batches'} {ranges(policy['batches'])}"
