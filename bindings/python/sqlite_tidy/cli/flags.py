"""The kinds of value that flags take, for argparse's `type` and `action`, and the flags that commands share."""

import json
import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from sqlite_tidy.cli.status import Exit, Failure

LONGEST_WAIT = 86_400


class Once(Action):
    """Refuses a repeated flag, whose first value would be dropped in silence."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"{flag} is given twice; give it once, with commas between the items of a list")
        setattr(args, self.dest, value)


class Merged(Action):
    """Adds a repeated flag's JSON to what came before, so that advice can be added to any command line."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        setattr(args, self.dest, merged(getattr(args, self.dest), value))


def merged(known: Any, more: Any, name: str = "") -> Any:
    if isinstance(known, dict) and isinstance(more, dict):
        return known | {name: merged(known.get(name), value, name) for name, value in more.items()}
    return known + more if name == "references" and isinstance(known, list) and isinstance(more, list) else more


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise ArgumentTypeError(f"not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise ArgumentTypeError('give a JSON object, like \'{"key":"value"}\'')
    return value


def seconds(text: str) -> float:
    if not 0 <= float(text) <= LONGEST_WAIT:
        raise ArgumentTypeError(f"give a number of seconds from 0 to {LONGEST_WAIT}")
    return float(text)


def share(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise ArgumentTypeError("give a number above 0 and at most 1, like 0.8")
    return float(text)


def positive(text: str) -> int:
    if not 1 <= int(text) < 2**63:
        raise ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def count(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ArgumentTypeError("give a whole number of at least 0")
    return int(text)


def span(text: str) -> str:
    """SQL reads a bare number as seconds, and whoever types `--older-than 30` means days."""
    try:
        number = float(text)
    except ValueError:
        return text
    if number != 0:
        raise ArgumentTypeError(f"give a unit too, like '{text} days'")
    return "0 days"


def names(text: str) -> list[str]:
    """Like `a, b`. The empty text is the empty list."""
    return [name.strip() for name in text.split(",") if name.strip()]


def spared(text: str) -> list[Any]:
    """Items of `leave`."""
    return [json_object(text)] if text.lstrip().startswith("{") else items(text)


def items(text: str) -> list[str]:
    """An unset shell variable must not pass for a choice."""
    if not names(text):
        raise ArgumentTypeError("name at least one")
    return names(text)


def add_taking_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument
    take, leave = "likely, a rule, RULE:possible, or a finding's id", "a rule, a finding's id, or rows like 95-99"
    add("--take", action="extend", type=items, metavar="a,b", help=f"besides the safe findings, take these: {take}")
    add("--leave", action="extend", type=spared, metavar="a,b", help=f"spare these: {leave}")
    add("--follow", action="store_const", const="likely", help="follow the likely references too")


def batch_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**63:
        raise ArgumentTypeError("give a batch number, as `sqlite-tidy history` lists them")
    return int(text)


def file_path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def given(**values: Any) -> dict[str, Any]:
    """The options whose flags were given."""
    return {name: value for name, value in values.items() if value is not None}


def add_batch_flags(parser: ArgumentParser, applying: str) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help=f"{applying}; without it, nothing is changed")
    add("--plan", metavar="DIGEST", help="refuse unless this is still the plan that a preview gave")
    add("--reason", help="recorded in the history")
    add(
        "--options",
        action=Merged,
        type=json_object,
        default={},
        metavar="JSON",
        help="further options of the SQL function",
    )


def batch_options(args: Namespace) -> dict[str, Any]:
    """What `add_batch_flags` has gathered, but for `--apply`."""
    if "apply" in args.options:
        raise Failure('--options cannot hold "apply"; use --apply', Exit.USAGE)
    return {**args.options, **given(plan=args.plan, reason=args.reason or None)}
