"""The parts of a batch's report that `clean`, `prune` and `relabel` print alike."""

import re
from argparse import Namespace
from collections.abc import Sequence

from sqlite_tidy.cli.advice import command_line, offer_plan, runnable
from sqlite_tidy.cli.database import Row
from sqlite_tidy.cli.terminal import UNPRINTABLE, cell, complain, print_paragraph, print_section, printable, say

MOST_REASONS = 5


def with_undo(report: Row, args: Namespace) -> Row:
    return report if report["batch"] is None else {**report, "undo": command_line(args, "undo", str(report["batch"]))}


def print_consequences(report: Row, args: Namespace, holds: Sequence[Row] = (), *, tells_of_holds: bool = True) -> None:
    warnings = list(zip(report.get("warning_kinds", []), report.get("warnings", []), strict=True))
    if tells_of_holds:
        held = [warning for kind, warning in warnings if kind == "rows_kept"]
        print_held(held, holds, args, is_clean="findings" in report)
    print_section("Skipped", report.get("skipped", []), ["id", "why"], report.get("skipped_total", 0), is_capped=True)
    print_section("References", report.get("references", []), ["table", "column", "action", "rows"])
    print_section("Changed by the database's triggers", report.get("side_effects", []), ["table", "action", "rows"])
    for kind, warning in warnings:
        # For retired rows, `clean` prints the whole command, and `scan` shows a finding's step as one.
        if kind not in ("rows_kept", "already_retired"):
            complain(*runnable(f"warning: {warning.split('; see SELECT ')[0]}", args))


def print_held(warnings: list[str], holds: Sequence[Row], args: Namespace, *, is_clean: bool) -> None:
    """One block, with a line for each reason. A clean offers no option, since its findings are the way out."""
    reasons: list[tuple[int, str, list[str]]] = []
    for warning in warnings:
        reason, commands = (warning.split("; ")[0], []) if is_clean else runnable(warning, args)
        rows = re.search(r"\d+", reason)
        reasons.append(
            (int(rows[0]) if rows else 0, reason.replace(" are held: ", ": ").replace(" is held: ", ": "), commands)
        )
    # A hold on wording has no warning, since only its text shows what is meant.
    worded = [hold for hold in holds if not any(hold["why"] in warning for warning in warnings)]
    reasons += [
        (1, f"row {hold['id']}, beside {hold['keep_id']}: {hold['why']}: {cell(hold['text'])}", []) for hold in worded
    ]
    if not reasons:
        return
    say("Held back:")
    for _, reason, commands in sorted(reasons, key=lambda it: -it[0])[:MOST_REASONS]:
        print_paragraph(reason, "  ", "    ")
        for command in commands:
            say(f"    {command}")
    if len(reasons) > MOST_REASONS:
        say("  … and more; --json lists them")
    if is_clean:
        say(f"  To see what taking more would assume: {command_line(args, 'scan')}")
    say("")


def print_outcome(report: Row, args: Namespace, verb: str, past: str, rows: str) -> None:
    """For a batch that has rows. `rows` is like `30 rows of events`."""
    if not args.apply:
        say(f"Would {verb} {printable(rows)}. Nothing was changed; add --apply to do it.")
        offer_plan(args, report["plan"])
        return
    say(f"{past} {printable(rows)}, as batch {report['batch']}.")
    if "backup" in report:
        say(f"Backup: {UNPRINTABLE.sub('?', report['backup'])}")
    say(f"To undo: {report['undo']}")
