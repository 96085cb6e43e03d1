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
    add("--options", type=json_object, default={}, metavar="JSON", help="further options of the SQL function")


def batch_options(args: Namespace) -> dict[str, Any]:
    """What `add_batch_flags` has gathered, but for `--apply`."""
    if "apply" in args.options:
        raise Failure('--options cannot hold "apply"; use --apply', Exit.USAGE)
    return {**args.options, **given(plan=args.plan, reason=args.reason or None)}
