"""`sqlite-tidy policy`: lists, stores and drops the policies that `sqlite-tidy run` carries out."""

import json
from argparse import ArgumentParser, Namespace

from sqlite_tidy.cli.advice import command_line
from sqlite_tidy.cli.database import Database, Row
from sqlite_tidy.cli.flags import add_taking_flags, count, given, json_object, share
from sqlite_tidy.cli.prune import add_selection_flags, selection
from sqlite_tidy.cli.status import Exit, Failure
from sqlite_tidy.cli.terminal import counted, print_json, print_paragraph, printable, say, warn_of


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="the policy to store; without it, they are listed")
    add("spec", nargs="?", type=json_object, metavar="JSON", help="the policy as tidy_policy takes it; flags add to it")
    add("--drop", metavar="NAME", help="drop this policy")
    add("--apply", action="store_true", help="store or drop it; without it, the policy is only checked")
    add("--do", choices=["clean", "dedupe", "retire", "purge", "prune", "compact"], help="what each run does")
    add("--table", help="the table that it works on")
    add_taking_flags(parser)
    add_selection_flags(parser)
    add("--keep-backups", type=count, metavar="N", help="for --do compact: the backups to keep")
    add(
        "--max-fraction", type=share, metavar="X", help="pass it over if it would take more of its table (default: 0.5)"
    )
    add("--options", type=json_object, metavar="JSON", help="options of the SQL function, like '{\"purge\":true}'")


def gather_spec(args: Namespace) -> Row:
    spec = {**(args.spec or {}), **given(table=args.table, do=args.do, max_fraction=args.max_fraction)}
    selected, options = selection(args), {**(args.options or {}), **given(keep_backups=args.keep_backups)}
    options |= given(take=args.take, leave=args.leave, follow=args.follow)
    # What these two take as options, the others take as a selection.
    option = {"compact": "older_than", "dedupe": "where"}.get(str(spec.get("do")))
    if option in selected:
        options[option] = selected.pop(option)
    for key, values in (("select", selected), ("options", options)):
        if values and key in spec:
            raise Failure(f'"{key}" is given both in the JSON and by flags; drop one of them', Exit.USAGE)
        if values:
            spec[key] = values
    return spec


def run(args: Namespace) -> Exit:
    spec = gather_spec(args)
    if args.drop is not None:
        if args.name is not None or spec:
            raise Failure("--drop takes only the policy's name; store the other policy separately", Exit.USAGE)
        change(args, args.drop, None)
    elif args.name is not None:
        if "do" not in spec:
            raise Failure("say what the policy does, like --do clean; --drop NAME drops one", Exit.USAGE)
        if (
            spec["do"] in ("retire", "purge", "prune")
            and "select" not in spec
            and "max_bytes" not in spec.get("options", {})
        ):
            raise Failure("say which rows it takes, with --older-than, --keep-last, --max-size or --where", Exit.USAGE)
        change(args, args.name, spec)
    elif spec or args.apply:
        raise Failure(f"name the policy, like: {command_line(args, 'policy', 'nightly')} --do …", Exit.USAGE)
    else:
        show_all(args)
    return Exit.OK


def change(args: Namespace, name: str, spec: Row | None) -> None:
    with Database(args.database, args, writes=args.apply) as db, db.doing("Checking"):
        is_known = any(policy["name"] == name for policy in db.policies())
        if spec is None and not is_known:
            raise Failure(f'no policy "{name}"; {command_line(args, "policy")} lists them', code="not_found")
        report: Row = {}
        try:
            report = db.policy(name, spec)
        except Failure as error:
            # tidy_policy has no preview. It checks before it writes, so a good policy fails only at the write.
            if args.apply or error.code != "read_only":
                raise
    if args.json:
        is_stored = bool(spec) if args.apply else is_known
        print_json({**report, "applied": args.apply, "name": name, "stored": is_stored, "spec": spec})
        return
    warn_of(report)
    if spec is None:
        verb, past = "drop", "Dropped"
    else:
        verb, past = ("replace", "Replaced") if is_known else ("store", "Stored")
    say(
        f"{past if args.apply else 'Would ' + verb} the policy {printable(name)}"
        + (f": {spelled(spec)}" if spec else ".")
    )
    if not args.apply:
        say("Nothing was changed; add --apply to do it.")
    elif spec:
        say(f"To see what it would take: {command_line(args, 'run')}")


def spelled(spec: Row) -> str:
    return printable(json.dumps(spec, ensure_ascii=False))


def show_all(args: Namespace) -> None:
    with Database(args.database, args, writes=False) as db:
        policies = db.policies()
    if args.json:
        print_json(policies)
        return
    if not policies:
        say("No policies. To see how to store one: sqlite-tidy policy --help")
    for policy in policies:
        say(f"{printable(policy['name'])}: {spelled(policy['spec'])}")
        if policy["last_run"] is None:
            say("  no run recorded")
        else:
            outcome = policy["last_why"] or counted(policy["last_rows"] or 0, "row")
            print_paragraph(f"last run {policy['last_run']}: {outcome}", "  ", "    ")
