"""`clean --ask`: a person says yes or no to each finding."""

import sys
from argparse import Namespace

from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.findings import headings, print_in_full, print_rows
from sqlite_tidy.cli.status import Exit, Failure, waiting_for_input
from sqlite_tidy.cli.terminal import say

ROWS_AT_A_TIME = 15
STOPPED = "stopped; no row was changed"


def require_terminal(args: Namespace) -> None:
    if args.json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Failure("--ask needs a terminal, and no --json; in a script, name the findings with --take", Exit.USAGE)


def ask(question: str, *answers: str) -> str:
    """There is no default, so a held Enter decides nothing."""
    answers = ("yes", "no", *answers)
    while True:
        with waiting_for_input():
            say(f"{question} [{'/'.join(answer[0] for answer in answers)}] ", end="")
            line = sys.stdin.buffer.readline().decode(errors="replace")
        word = line.strip().lower()
        if not line or word in ("q", "quit"):
            say("")
            raise Failure(STOPPED, Exit.INTERRUPTED)
        for answer in answers:
            if word in (answer, answer[0]):
                return answer
        say(f"Type {', '.join(answers)} or quit.")


def go_through(db: Database, args: Namespace, looking: Row) -> Row | None:
    """The answers, as options of a clean. None if there was nothing to ask."""
    # A clean will have `take`, and beside a table that changes what is found.
    looking = {**looking, "take": "likely"}
    with db.doing("Scanning"):
        findings = [finding for finding in db.findings(**looking) if finding["action"]]
    if not findings:
        return None
    say("Answer y to take a finding, n to leave it, r to see its rows, or q to stop.")
    answers: Row = {"take": [], "leave": []}
    for number, finding in enumerate(findings, 1):
        say("")
        print_in_full(finding, headings([finding])[0], args)
        offset = 0
        while (answer := ask(f"({number} of {len(findings)}) Take it?", "rows")) == "rows":
            with db.doing("Reading"):
                print_rows(db.finding_rows(finding["id"], limit=ROWS_AT_A_TIME, offset=offset, **looking))
            offset += ROWS_AT_A_TIME
            if offset < finding["rows"]:
                say(f"… and {finding['rows'] - offset:,} more; r shows the next")
            else:
                offset = 0
        answers["take" if answer == "yes" else "leave"].append(finding["id"])
    say("")
    return answers
