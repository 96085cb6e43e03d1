"""What `clean` prints of its report."""

from argparse import Namespace

from sqlite_tidy.cli.advice import again, command_line, flag
from sqlite_tidy.cli.batches import print_consequences, print_outcome
from sqlite_tidy.cli.database import Row
from sqlite_tidy.cli.findings import INDENT, assumed, headings, looking, print_sentences
from sqlite_tidy.cli.terminal import clip, columns, counted, print_section, printable, ranges, say, width

MOST_NAMES = 8
MOST_LINES = 8
WIDEST_KEYS = 22


def show(report: Row, args: Namespace) -> None:
    print_rows(report, args)
    taken = [finding["table"] for finding in report.get("findings", []) if finding["rows"]]
    tables = some_of(list(dict.fromkeys(taken))) if "findings" in report else report["table"]
    verb, past = verbs(report, args)
    if report["rows"]:
        print_outcome(report, args, verb, past, f"{counted(report['rows'], 'row')} of {tables}")
    elif "findings" not in report:
        say(f"Nothing to {verb} in {printable(tables)}.")
    else:
        nothing = "Nothing to take" if args.take or args.leave or args.ask else "Nothing can be removed safely"
        say(f"{nothing}. To see the findings: {looking(args, 'scan')}")
    if report.get("saved"):
        say(f'Saved as the policy "{printable(report["saved"])}". To take such rows from now on, schedule:')
        say(INDENT + command_line(args, "run", "--apply", *(flag("--judge", args.judge) if args.judge else [])))
    elif args.save and not args.apply:
        say("With --apply, this clean and what it assumes would be saved for `sqlite-tidy run`.")


def verbs(report: Row, args: Namespace) -> tuple[str, str]:
    if any(finding["action"] != "purge" for finding in report.get("findings", [])):
        return "take", "Took"
    return ("retire", "Retired") if args.soft else ("purge", "Purged")


def print_rows(report: Row, args: Namespace) -> None:
    """All but the outcome."""
    summaries = report.get("tables", [report])
    if "findings" in report:
        print_findings([finding for finding in report["findings"] if finding["rows"]], args)
    else:
        print_groups(report)
        print_section("Rows", report.get("listed", []), ["id", "text"], report["rows"], is_capped=True)
    print_consequences(report, args, [hold for summary in summaries for hold in summary.get("holds", [])])
    for summary in summaries:
        print_retired(summary, args)
    if "findings" not in report:
        print_wider(report, args)


def print_findings(findings: list[Row], args: Namespace) -> None:
    for finding, heading in zip(findings, headings(findings), strict=True):
        say(heading)
        print_sentences(assumed(finding["assumes"]))
        alike: dict[tuple[str, str | None], list[object]] = {}
        for entry in finding.get("listed", []):
            into = "" if entry["keep_id"] is None else f" into {clip(str(entry['keep_id']), WIDEST_KEYS // 2)}"
            alike.setdefault((f'{into}: "{entry["text"]}"', entry.get("keep_text")), []).extend(entry["ids"])
        shown = sorted(alike.items(), key=lambda item: -len(item[1]))[:MOST_LINES]
        for (text, kept), keys in shown:
            named = ranges(keys) if width(ranges(keys)) <= WIDEST_KEYS else counted(len(keys), "row")
            say(clip(INDENT + printable(named + text), columns()))
            if kept is not None:
                say(clip(2 * INDENT + printable(f'→ "{kept}"'), columns()))
        if (more := finding["rows"] - sum(len(keys) for _, keys in shown)) > 0:
            # A scan knows no --table, and after the batch the history has the rows.
            lister = "" if args.apply or args.table else f": {looking(args, 'scan', '--rows', finding['id'])}"
            say(f"{INDENT}… and {more:,} more{lister}")
    if findings:
        say("")


def some_of(tables: list[str]) -> str:
    more = len(tables) - MOST_NAMES
    return ", ".join(tables[:MOST_NAMES]) + (f" and {counted(more, 'other table')}" if more > 0 else "")


def print_groups(report: Row) -> None:
    groups = [
        {"rows": group["n"], "keep": group["keep_id"], "copies": ranges(group["dup_ids"]), "text": group["text"]}
        for group in report.get("duplicates", [])
    ]
    print_section("Duplicates", groups, ["rows", "keep", "copies", "text"], report.get("groups", 0))


def print_retired(summary: Row, args: Namespace) -> None:
    if summary.get("already_retired"):
        words = [*flag("--table", summary["table"]), *flag("--ids", {"retired": True})]
        say(f"To preview purging the retired rows of {printable(summary['table'])}:")
        say(f"{INDENT}{command_line(args, 'clean', *words)}\n")


def print_wider(report: Row, args: Namespace) -> None:
    for wider in report.get("wider", []):
        say(f"A wider comparison finds up to {counted(wider['rows'], 'copy', 'copies')}, where rows {wider['why']}:")
        say(f"{INDENT}{again(args, '--mode', wider['options']['mode'])}\n")
