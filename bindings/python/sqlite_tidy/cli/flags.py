"""The kinds of value that flags take, for argparse's `type` and `action`."""

import json
import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

LONGEST_WAIT = 86_400


class Once(Action):
    """Refuses a repeated flag, whose first value would be dropped in silence."""

    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, flag: str | None = None) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"{flag} is given twice; give one list, like 95,96,99-101")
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


def group_size(text: str) -> int:
    if not 1 <= int(text) < 2**63:
        raise ArgumentTypeError("give a whole number of at least 1")
    return int(text)


def batch_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**63:
        raise ArgumentTypeError("give a batch number, as `sqlite-tidy history` lists them")
    return int(text)


def file_path(text: str) -> Path:
    return Path(os.path.expanduser(text))
