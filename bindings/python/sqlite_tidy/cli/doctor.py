"""`sqlite-tidy doctor`: lists the faults, each with the SQL that mends it."""

from argparse import Namespace

from sqlite_tidy.cli.advice import sql_shell
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.status import Exit
from sqlite_tidy.cli.terminal import print_json, print_table, printable, say


def folded(findings: list[Row]) -> list[Row]:
    """A large schema has dozens of unindexed references, which would bury the faults."""
    unindexed = [finding for finding in findings if finding["check_name"] == "unindexed_reference"]
    if len(unindexed) < 2:
        return findings
    message = f"{len(unindexed)} reference columns have no index, so a purge scans their tables"
    fix = "\n".join(finding["fix"] for finding in unindexed)
    summary = {**unindexed[0], "table_name": None, "message": message, "fix": fix}
    return [*(finding for finding in findings if finding["check_name"] != summary["check_name"]), summary]


def run(args: Namespace) -> Exit:
    with Database(args.database, args, writes=False) as db, db.doing("Examining"):
        findings = db.doctor()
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
        say("\nTo run these, open the database with the extension:")
        say(f"  {sql_shell(args)}")
    return Exit.UNHEALTHY if any(finding["severity"] != "info" for finding in findings) else Exit.OK
