"""`sqlite-tidy relabel`: finds a label's spellings, or rewrites them in every table that has its column."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from sqlite_tidy.cli.advice import command_line, flag
from sqlite_tidy.cli.batches import print_consequences, print_outcome, with_undo
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import Once, add_batch_flags, batch_options, given, json_object, names
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import counted, print_json, print_section, printable, say


def rename(text: str) -> tuple[str, str]:
    if text.count("=") != 1:
        raise ArgumentTypeError("""give OLD=NEW; a label that holds = goes in --map '{"OLD":"NEW"}'""")
    old, new = text.split("=")
    if not new:
        # More often an unset variable than a wish.
        raise ArgumentTypeError("""the new label is empty; if that is meant, give --map '{"OLD":""}'""")
    return old, new


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("column", metavar="COLUMN", help="the label's column, like project")
    add("renames", nargs="*", type=rename, default=[], metavar="OLD=NEW", help="without any, they are suggested")
    add("--map", action=Once, type=json_object, metavar="JSON", help="""further pairs, like '{"a=b":"c"}'""")
    add("--tables", action=Once, type=names, metavar="a,b", help="default: every table that has the column")
    add_batch_flags(parser, "rewrite the labels")


def gather_renames(args: Namespace) -> dict[str, str]:
    renames: dict[str, str] = {}
    for old, new in [*args.renames, *(args.map or {}).items()]:
        if renames.setdefault(old, new) != new:
            raise Failure(f'"{old}" is given two new spellings; drop one of them', Exit.USAGE)
    return renames


def run(args: Namespace) -> Exit:
    renames, options = gather_renames(args), {**batch_options(args), **given(tables=args.tables)}
    if not renames:
        if args.apply:
            raise Failure("--apply needs OLD=NEW pairs; without it, the command suggests some", Exit.USAGE)
        suggest(args, given(tables=options.get("tables")))
        return Exit.OK
    with Database(args.database, args, writes=args.apply) as db, db.doing("Relabelling" if args.apply else "Planning"):
        report = with_undo(db.relabel(args.column, renames, **options, apply=args.apply), args)
    if args.json:
        print_json(report)
        return Exit.OK
    print_section("Tables", report.get("tables", []), ["table", "rows"])
    print_consequences(report, args)
    if report["rows"]:
        print_outcome(report, args, "relabel", "Relabelled", counted(report["rows"], "row"))
    else:
        say(f"Nothing to relabel in {printable(args.column)}.")
    return Exit.OK


def suggest(args: Namespace, options: Row) -> None:
    with Database(args.database, args, writes=False) as db, db.doing("Comparing labels"):
        labels = db.labels(args.column, **options)
    if args.json:
        print_json(labels)
        return
    if not labels:
        say(f"No two values of {printable(args.column)} are spelled alike.")
        return
    print_section("Spelled alike", labels, ["alias", "canonical", "rows", "why"])
    renames = {label["alias"]: label["canonical"] for label in labels}
    words = [f"{old}={new}" for old, new in renames.items()]
    if any(word.count("=") > 1 or word.startswith("-") or word.endswith("=") for word in words):
        words = flag("--map", renames)
    if args.tables is not None:
        words += flag("--tables", ",".join(args.tables))
    elif options:
        words += flag("--options", options)
    say("Leave out the pairs that are different things, and preview the rest:")
    say(f"  {command_line(args, 'relabel', args.column, *words)}")
