"""`sqlite-tidy clean`: previews or takes findings, or else one table's duplicates, or the rows that `--ids` names.

Except with `--ask`, one call finds and takes, so rows that arrive meanwhile void nothing.
"""

import subprocess
import sys
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli import asking, cleaned
from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.batches import print_consequences, with_undo
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import Once, add_batch_flags, add_taking_flags, batch_options, given, names, positive, share
from sqlite_tidy.cli.judges import add_judge_flags, judging
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import MOST_ROWS, counted, print_json, say

DEFAULT_TABLE = "events"
FOR_ONE_TABLE = ("ids", "text", "scope", "include_event_types")
FOR_FINDINGS = ("take", "leave", "save", "ask", "judge")
FOR_A_SEARCH = ("mode", "threshold", "keep", "min_group", "scope", "strict")


def columns(text: str) -> str | list[str]:
    return "*" if text.strip() == "*" else names(text)


def add_arguments(parser: ArgumentParser) -> None:
    add_batch_flags(parser, "back up and purge")
    add_taking_flags(parser)
    add = parser.add_argument
    add("--ask", action="store_const", const=True, help="say yes or no to each finding, in a terminal")
    add("--save", action="store_const", const=True, help="store what it assumes, and this clean as a policy for `run`")
    add("--check", metavar="COMMAND", help="run this shell command after the batch, and undo the batch if it fails")
    add("--soft", action="store_true", help="retire the rows instead, which leaves them in the table")
    add("--table", help="only this table: its duplicates, or with --take its findings, as rows that stand alone")
    add("--all", action="store_true", help="every table, which is the default")
    add_judge_flags(parser)
    add = parser.add_argument_group("choosing rows yourself").add_argument
    add("--ids", action=Once, metavar="95,96,99-101", help="remove this selection instead of duplicates")
    add("--text", action=Once, type=columns, metavar="a,b", help="the columns to compare; '*' is all but the key")
    add("--scope", action=Once, type=names, metavar="a,b", help="the columns in which copies must agree; '' is none")
    add(
        "--strict",
        action="store_const",
        const=True,
        help="take a copy only if nothing but bookkeeping is lost; the default without --text",
    )
    add("--mode", type=str.lower, choices=["exact", "normalized", "template", "similar"], help="default: exact")
    add("--threshold", type=share, help="least similarity, above 0 and up to 1; implies --mode similar (default: 0.8)")
    add("--min-group", type=positive, metavar="N", help="leave groups of fewer rows alone (default: 2)")
    add("--keep", type=str.lower, choices=["first", "last"], help="the row of a group that stays (default: first)")
    add("--include-event-types", action="append", metavar="a,b", help="also clean session_start, session_end, handoff")


def run(args: Namespace) -> Exit:
    check_usage(args)
    options = gather_options(args)
    with (
        Database(args.database, args, writes=bool(args.apply or args.ask or args.judge)) as db,
        judging(db, args) as judge,
    ):
        if args.ask and not settle_by_asking(db, args, options, judge):
            return Exit.OK
        options |= judge
        # What is saved would outlast an undo, so it waits for the check.
        saves_later = args.save and args.apply and args.check
        report = with_undo(remove(db, args, options | given(save=None if saves_later else args.save)), args)
        if args.check and report["batch"] is not None:
            check(db, args, report)
        if saves_later:
            report["saved"] = db.clean(**options, **whole(args), save_findings=report["findings"], apply=True)["saved"]
    if args.json:
        print_json(report)
    else:
        cleaned.show(report, args)
    return Exit.OK


def first_given(args: Namespace, *names: str) -> str | None:
    return next((f"--{name.replace('_', '-')}" for name in names if getattr(args, name) not in (None, False)), None)


def check_usage(args: Namespace) -> None:
    for ones, others, why in (
        (["all"], ["table", *FOR_ONE_TABLE], "one is for every table, and the other for one"),
        (FOR_FINDINGS, FOR_ONE_TABLE, "one takes findings, and with the other you choose the rows"),
        (["ids"], [*FOR_A_SEARCH, "include_event_types"], "--ids names the rows itself"),
        (["ask"], ["take", "leave", "plan", *FOR_A_SEARCH], "your answers say what is taken"),
        (["save"], ["mode", "threshold", "keep", "min_group"], "a saved clean searches in the default way"),
    ):
        if (one := first_given(args, *ones)) and (other := first_given(args, *others)):
            raise Failure(f"{one} and {other} do not go together: {why}; drop one of them", Exit.USAGE)
    if {"apply", "purge"} & set(args.options):
        raise Failure('--options cannot hold "apply" or "purge"; use --apply and --soft', Exit.USAGE)
    if args.check is not None and not args.check.strip():
        raise Failure("--check needs a command", Exit.USAGE)
    if args.ask:
        asking.require_terminal(args)


def gather_options(args: Namespace) -> Row:
    flags = {name: getattr(args, name) for name in (*FOR_A_SEARCH, "text", "take", "leave", "follow")}
    options = {"details": True, **batch_options(args), **given(**flags)}
    if args.include_event_types:
        options["include_types"] = names(",".join(args.include_event_types))
    if "threshold" in options and str(options.setdefault("mode", "similar")).lower() != "similar":
        raise Failure("--threshold is for --mode similar; drop one of them", Exit.USAGE)
    return options if args.json or args.ids is not None else {"limit": MOST_ROWS, **options}


def whole(args: Namespace) -> Row:
    """The options of `tidy_clean` that other functions take in another way."""
    return given(table=args.table, purge=False if args.soft else None)


def remove(db: Database, args: Namespace, options: Row) -> Row:
    options, table = {**options, "apply": args.apply}, args.table
    has_default = table is None and not args.all and db.rows("SELECT 1 FROM pragma_table_info(?)", DEFAULT_TABLE)
    if flag := first_given(args, *FOR_ONE_TABLE):
        if table is None and not has_default:
            scan = command_line(args, "scan", "--tables")
            raise Failure(f'no table "{DEFAULT_TABLE}", so {flag} needs --table; {scan} lists them', code="not_found")
    elif table is None or first_given(args, *FOR_FINDINGS):
        try:
            with db.doing("Finding duplicates"):
                return db.clean(**{"suggest": args.json, **options, **whole(args)})
        except Failure as error:
            # Only the extension knows which of --options are for one table. It refuses them before it does anything.
            if error.code != "invalid" or not has_default or not args.options or first_given(args, *FOR_FINDINGS):
                raise
    table = DEFAULT_TABLE if table is None else table
    with db.doing("Finding duplicates" if args.ids is None else "Cleaning" if args.apply else "Planning"):
        if args.ids is not None:
            return {"table": table, **(db.retire if args.soft else db.purge)(table, args.ids, **options)}
        return {"table": table, **db.dedupe(table, **{"suggest": True, **options, "purge": not args.soft})}


def settle_by_asking(db: Database, args: Namespace, options: Row, judge: Row) -> bool:
    """Puts the answers into `args` and `options`. False where nothing is left to do."""
    answers = asking.go_through(db, args, judge | given(table=args.table, follow=args.follow))
    if answers is None:
        say("Nothing to ask about.")
        return False
    options |= answers
    with db.doing("Planning"):
        preview = db.clean(**options, **judge, **whole(args))
    # The rows that are held were not asked about, and the report names them.
    print_consequences(preview, args, tells_of_holds=False)
    rows = f"{cleaned.verbs(preview, args)[0].capitalize()} {counted(preview['rows'], 'row')}"
    if preview["rows"] and not args.apply and asking.ask(f"{rows} now? You can undo it.") == "no":
        say("No row was changed.")
        return False
    args.apply = True
    if args.save or asking.ask("Save these answers, so that `sqlite-tidy run` takes such rows too?") == "yes":
        args.save = True
    # Rows that arrive while a person thinks are left for another time.
    options |= given(plan=preview["plan"], as_of=preview.get("as_of"))
    say("")
    return True


def check(db: Database, args: Namespace, report: Row) -> None:
    """The command's output goes to standard error, which keeps --json whole."""
    try:
        status = subprocess.run(args.check, shell=True, stdout=sys.stderr, check=False).returncode
        failure = status and (f"exited with {status}" if status > 0 else f"was ended by signal {-status}")
    except OSError as error:
        failure = f"could not be started ({error.strerror})"
    if not failure:
        return
    try:
        db.undo(report["batch"])
    except Failure as error:
        backup = f"; the backup is {report['backup']}" if "backup" in report else ""
        message = f"the check {failure}, and batch {report['batch']} is still in force: {error}{backup}"
        raise Failure(f"{message}; to try again: {report['undo']}", error.status, code=error.code) from error
    undone = f"batch {report['batch']} ({counted(report['rows'], 'row')}) was undone"
    raise Failure(f"the check {failure}, so {undone}", code="check_failed")
