"""`sqlite-tidy clean`: previews or removes the duplicates of one table or of all, or the rows that `--ids` names.

It makes one call, so the rows that `--apply` prints are the rows that it took.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from sqlite_tidy.cli.advice import command_line, flag
from sqlite_tidy.cli.batches import print_consequences, print_outcome, with_undo
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import Once, add_batch_flags, batch_options, given, names, positive, share
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import (
    MOST_ROWS,
    counted,
    print_json,
    print_paragraph,
    print_section,
    printable,
    ranges,
    say,
)

DEFAULT_TABLE = "events"
MOST_NAMES = 8
# They belong to one run, so a suggested command leaves them out.
PASSING_OPTIONS = {"plan", "expect", "reason"}


def columns(text: str) -> str | list[str]:
    return "*" if text.strip() == "*" else names(text)


def add_arguments(parser: ArgumentParser) -> None:
    add_batch_flags(parser, "back up and purge")
    add = parser.add_argument
    add("--soft", action="store_true", help="retire the rows instead, which leaves them in the table")
    add("--take", action="append", metavar="WHAT", help="also take these: likely, a rule, RULE:possible, or an id")
    add("--leave", action="append", metavar="WHAT", help="spare these: a rule, or a finding's id")
    add("--save", action="store_const", const=True, help="keep the assumptions, and this clean as a policy")
    add("--follow", action="store_const", const="likely", help="follow the likely references too")
    add("--table", help="clean only this table; with --take, it says that its rows stand alone")
    add("--all", action="store_true", help="clean every table, which is the default")
    add("--ids", action=Once, metavar="95,96,99-101", help="remove this selection instead of duplicates")
    add("--text", action=Once, type=columns, metavar="a,b", help="the columns to compare; '*' is all but the key")
    add("--scope", action=Once, type=names, metavar="a,b", help="the columns in which copies must agree; '' is none")
    add("--strict", action="store_const", const=True, help="take a copy only if nothing but bookkeeping is lost")
    add("--mode", type=str.lower, choices=["exact", "normalized", "template", "similar"], help="default: exact")
    add("--threshold", type=share, help="least similarity, above 0 and up to 1; implies --mode similar (default: 0.8)")
    add("--min-group", type=positive, metavar="N", help="leave groups of fewer rows alone (default: 2)")
    add("--keep", type=str.lower, choices=["first", "last"], help="the row of a group that stays (default: first)")
    add("--include-event-types", action="append", metavar="a,b", help="also clean session_start, session_end, handoff")


def run(args: Namespace) -> Exit:
    options = gather_options(args)
    with Database(args.database, args, writes=args.apply) as db:
        table = choose_table(db, args)
        report = with_undo(remove(db, args, table, options), args)
    if args.json:
        print_json(report)
    elif table is None:
        show_database(report, args, options)
    else:
        show_table(report, args, table, options)
    return Exit.OK


def gather_options(args: Namespace) -> Row:
    finding = given(
        mode=args.mode,
        threshold=args.threshold,
        keep=args.keep,
        min_group=args.min_group,
        scope=args.scope,
        strict=args.strict,
    )
    if args.include_event_types:
        finding["include_types"] = names(",".join(args.include_event_types))
    if args.ids is not None and finding:
        raise Failure("--ids names the rows itself; drop it, or drop the flags that find duplicates", Exit.USAGE)
    if {"apply", "purge"} & set(args.options):
        raise Failure('--options cannot hold "apply" or "purge"; use --apply and --soft', Exit.USAGE)
    options = {**batch_options(args), **finding, **given(text=args.text, follow=args.follow)}
    options |= given(take=args.take, leave=args.leave, save=args.save)
    if "threshold" in options and str(options.setdefault("mode", "similar")).lower() != "similar":
        raise Failure("--threshold is for --mode similar; drop one of them", Exit.USAGE)
    return options


def choose_table(db: Database, args: Namespace) -> str | None:
    """None is the whole database."""
    one_table = given(table=args.table, ids=args.ids, text=args.text, scope=args.scope)
    one_table |= given(**{"include-event-types": args.include_event_types})
    first = next(iter(one_table), None)
    if args.all and first:
        raise Failure(f"--{first} is for one table, and --all for every table; drop one of them", Exit.USAGE)
    if args.take or args.leave or args.save:
        return None
    if args.table is not None:
        return str(args.table)
    if first and db.rows("SELECT 1 FROM pragma_table_info(?)", DEFAULT_TABLE):
        return DEFAULT_TABLE
    if first:
        scan = command_line(args, "scan")
        raise Failure(f'no table "{DEFAULT_TABLE}", so --{first} needs --table; {scan} lists them', code="not_found")
    return None


def remove(db: Database, args: Namespace, table: str | None, options: Row) -> Row:
    options = {**options, "apply": args.apply, "details": True}
    if table is not None and args.ids is not None:
        with db.doing("Planning" if not args.apply else "Retiring" if args.soft else "Backing up and purging"):
            return (db.retire if args.soft else db.purge)(table, args.ids, **options)
    options = {"suggest": True, **({} if args.json else {"limit": MOST_ROWS}), **options, "purge": not args.soft}
    with db.doing("Finding duplicates"):
        return db.clean(**options, **given(table=args.table)) if table is None else db.dedupe(table, **options)


def show_table(report: Row, args: Namespace, table: str, options: Row) -> None:
    print_groups("Duplicates", report)
    print_section("Rows", report.get("listed", []), ["id", "text"], report["rows"], is_capped=True)
    print_holds("Held, as they may say something else", report)
    print_consequences(report)
    print_retired([{**report, "table": table}], args)
    print_wider([{**report, "table": table}], args, options)
    print_end(report, args, table)


def show_database(report: Row, args: Namespace, options: Row) -> None:
    for cleaned in report["tables"]:
        if cleaned["groups"] or cleaned.get("held"):
            print_paragraph(f"{cleaned['table']} is compared on {describe_comparison(cleaned)}.", rest="  ")
        print_groups(f"Duplicates in {cleaned['table']}", cleaned)
        print_holds(f"Held in {cleaned['table']}", cleaned)
    print_consequences(report)
    print_retired(report["tables"], args)
    print_wider(report["tables"], args, {"strict": True, **options})
    if report["passed_over"]:
        left = [f"{table['table']} ({table['kind'] or 'see the warning'})" for table in report["passed_over"]]
        print_paragraph(f"Left alone, as their repeats may matter: {some_of(left)}.")
        say(f"To see why: {command_line(args, 'scan')}\n")
    taken = [cleaned["table"] for cleaned in report["tables"] if cleaned["rows"]]
    taken += [it["table"] for it in report["findings"] if it["rows"] and it["table"] not in taken]
    if report["examined"] or taken:
        print_end(report, args, some_of(list(dict.fromkeys(taken)) or report["examined"]))
    else:
        say(f"Nothing to {'retire' if args.soft else 'purge'}: no table holds rows that stand alone.")


def print_end(report: Row, args: Namespace, tables: str) -> None:
    verb, past = ("retire", "Retired") if args.soft else ("purge", "Purged")
    if report["rows"]:
        print_outcome(report, args, verb, past, f"{counted(report['rows'], 'row')} of {tables}")
    else:
        say(f"Nothing to {verb} in {printable(tables)}.")


def some_of(tables: list[str]) -> str:
    more = len(tables) - MOST_NAMES
    return ", ".join(tables[:MOST_NAMES]) + (f" and {counted(more, 'other table')}" if more > 0 else "")


def describe_comparison(summary: Row) -> str:
    def terms(items: list[Any]) -> str:
        return ", ".join(item if isinstance(item, str) else "a computed value" for item in items)

    text, scope = terms(summary["text"]), terms(summary["scope"])
    return f"{text}, among rows that agree in {scope}" if scope else text


def print_groups(title: str, summary: Row) -> None:
    groups = [
        {"rows": group["n"], "keep": group["keep_id"], "copies": ranges(group["dup_ids"]), "text": group["text"]}
        for group in summary.get("duplicates", [])
    ]
    print_section(title, groups, ["rows", "keep", "copies", "text"], summary.get("groups", 0))


def print_holds(title: str, summary: Row) -> None:
    print_section(title, summary.get("holds", []), ["id", "keep_id", "why", "text"], summary.get("held", 0))


def print_retired(summaries: list[Row], args: Namespace) -> None:
    for summary in summaries:
        if summary.get("already_retired"):
            words = [*flag("--table", summary["table"]), *flag("--ids", {"retired": True})]
            say(f"To preview purging the retired rows of {printable(summary['table'])}:")
            say(f"  {command_line(args, 'clean', *words)}\n")


def print_wider(summaries: list[Row], args: Namespace, options: Row) -> None:
    """Each suggestion is a preview, even after --apply."""
    suggestions = [(summary["table"], wider) for summary in summaries for wider in summary.get("wider", [])]
    if not suggestions:
        return
    say("A wider comparison would find:")
    for table, wider in suggestions:
        widened = {name: value for name, value in options.items() if name not in PASSING_OPTIONS} | wider["options"]
        if "text" in wider["options"]:
            # Rows that match on one column differ in another, so a strict search would hold them all.
            widened.pop("strict", None)
        words = [*flag("--table", table), *flags_of(widened), *(["--soft"] if args.soft else [])]
        copies = counted(wider["rows"], "copy", "copies")
        say(f"  up to {copies} in {printable(table)}, where rows {printable(wider['why'])}:")
        say(f"    {command_line(args, 'clean', *words)}")
    say("")


def flags_of(options: Row) -> list[str]:
    """The flags that give these options. What no flag can spell goes into --options."""
    words, rest = [], {}
    for name, value in options.items():
        if name == "strict" and value is True:
            words.append("--strict")
        elif name in ("mode", "keep", "min_group") and isinstance(value, str | int):
            words += flag(f"--{name.replace('_', '-')}", value)
        elif name in ("text", "scope") and are_plain_names(value):
            words += flag(f"--{name}", ",".join(value))
        else:
            rest[name] = value
    return words + (flag("--options", rest) if rest else [])


def are_plain_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) and columns(item) == [item] for item in value)
