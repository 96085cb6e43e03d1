"""`sqlite-tidy clean`: previews or removes a table's duplicates, or the rows that `--ids` names."""

import shlex
from argparse import Namespace
from typing import Any

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import counted, print_json, print_section, say, warn_of


def run(args: Namespace) -> Exit:
    options = gather_options(args)
    with (
        Database(args.database, args, writes=args.apply) as db,
        db.doing("Finding duplicates" if args.ids is None else activity(args)),
    ):
        report = remove(db, args, options)
    if report["batch"] is not None:
        loads = [word for library in args.load for word in ("--load", library)]
        report["undo"] = shlex.join(["sqlite-tidy", "undo", str(args.database), str(report["batch"]), *loads])
    if args.json:
        print_json(report)
    else:
        show(report, args)
    return Exit.OK


def gather_options(args: Namespace) -> Row:
    finding = {"mode": args.mode, "threshold": args.threshold, "keep": args.keep, "min_group": args.min_group}
    finding = {key: value for key, value in finding.items() if value is not None}
    if args.include_event_types:
        names = ",".join(args.include_event_types).split(",")
        finding["include_types"] = [name.strip() for name in names if name.strip()]
    if args.ids is not None and finding:
        raise Failure("--ids names the rows itself; drop it, or drop the flags that find duplicates", Exit.USAGE)
    if {"apply", "purge"} & set(args.options):
        raise Failure('--options cannot hold "apply" or "purge"; use --apply and --soft', Exit.USAGE)
    options = {**args.options, **finding}
    if "threshold" in options and str(options.setdefault("mode", "similar")).lower() != "similar":
        raise Failure("--threshold is for --mode similar; drop one of them", Exit.USAGE)
    if args.reason:
        options["reason"] = args.reason
    return options


def activity(args: Namespace) -> str:
    return "Planning" if not args.apply else "Retiring" if args.soft else "Backing up and purging"


def remove(db: Database, args: Namespace, options: Row) -> Row:
    options = {**options, "apply": args.apply, "details": True}
    if args.ids is None:
        return db.dedupe(args.table, **options, purge=not args.soft)
    return (db.retire if args.soft else db.purge)(args.table, args.ids, **options)


def ranges(keys: list[Any]) -> str:
    """Like `95, 99-101`."""
    if not all(isinstance(key, int) for key in keys):
        return ", ".join(map(str, keys))
    runs: list[list[int]] = []
    for key in sorted(keys):
        if runs and runs[-1][1] == key - 1:
            runs[-1][1] = key
        else:
            runs.append([key, key])
    return ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)


def show(report: Row, args: Namespace) -> None:
    groups = [
        {"rows": group["n"], "keep": group["keep_id"], "copies": ranges(group["dup_ids"]), "text": group["text"]}
        for group in report.get("duplicates", [])
    ]
    print_section("Duplicates", groups, ["rows", "keep", "copies", "text"])
    print_section("Rows", report.get("listed", []), ["id", "text"], report["rows"])
    print_section("Held, as they may say something else", report.get("holds", []), ["id", "keep_id", "why", "text"])
    print_section("Skipped", report.get("skipped", []), ["id", "why"], report.get("skipped_total", 0))
    print_section("References", report.get("references", []), ["table", "column", "action", "rows"])
    print_section("Changed by the database's triggers", report.get("side_effects", []), ["table", "action", "rows"])
    warn_of(report)

    verb, rows = "retire" if args.soft else "purge", f"{counted(report['rows'], 'row')} of {args.table}"
    if not report["rows"]:
        say(f"Nothing to {verb} in {args.table}.")
    elif not args.apply:
        say(f"Would {verb} {rows}. Nothing was changed; add --apply to do it.")
    else:
        say(f"{verb.capitalize()}d {rows}, as batch {report['batch']}.")
        if "backup" in report:
            say(f"Backup: {report['backup']}")
        say(f"To undo: {report['undo']}")
