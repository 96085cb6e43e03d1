"""The parts of a batch's report that `clean`, `prune` and `relabel` print alike."""

from argparse import Namespace

from sqlite_tidy.cli.advice import command_line, offer_plan
from sqlite_tidy.cli.database import Row
from sqlite_tidy.cli.terminal import print_section, printable, say, warn_of


def with_undo(report: Row, args: Namespace) -> Row:
    return report if report["batch"] is None else {**report, "undo": command_line(args, "undo", str(report["batch"]))}


def print_consequences(report: Row) -> None:
    print_section("Skipped", report.get("skipped", []), ["id", "why"], report.get("skipped_total", 0), is_capped=True)
    print_section("References", report.get("references", []), ["table", "column", "action", "rows"])
    print_section("Changed by the database's triggers", report.get("side_effects", []), ["table", "action", "rows"])
    warn_of(report, takes_options=True)


def print_outcome(report: Row, args: Namespace, verb: str, past: str, rows: str) -> None:
    """For a batch that has rows. `rows` is like `30 rows of events`."""
    if not args.apply:
        say(f"Would {verb} {printable(rows)}. Nothing was changed; add --apply to do it.")
        offer_plan(args, report["plan"])
        return
    say(f"{past} {printable(rows)}, as batch {report['batch']}.")
    if "backup" in report:
        say(f"Backup: {report['backup']}")
    say(f"To undo: {report['undo']}")
