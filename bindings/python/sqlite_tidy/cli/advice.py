"""Command lines for the user to paste. Each must run as it is printed, whatever a table or a file is called."""

import json
import shlex
import sys
import unicodedata
from argparse import Namespace
from pathlib import Path

from sqlite_tidy.cli.terminal import say


def shell_word(word: str) -> str:
    """A control character is written as an escape, which bash, zsh and ksh read back."""
    if not any(unicodedata.category(char) in ("Cc", "Cs") for char in word):
        return shlex.quote(word)
    spelled = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(at) if 32 <= at < 127 and at not in b"'\\" else f"\\x{at:02x}" for at in spelled) + "'"


def flag(name: str, value: object) -> list[str]:
    """argparse would take a separate value that starts with a dash for another flag."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":")) if isinstance(value, dict) else str(value)
    return [f"{name}={text}"] if text.startswith("-") else [name, text]


def command_line(args: Namespace, name: str, *words: str, database: Path | None = None) -> str:
    """Another command on the same database, with the extensions that this one was given."""
    path = str(database or args.database)
    loads = [word for library in args.load for word in flag("--load", library)]
    line = ["sqlite-tidy", name, f"./{path}" if path.startswith("-") else path, *words, *loads]
    return " ".join(map(shell_word, line))


def offer_plan(args: Namespace, plan: str) -> None:
    """For a person at a terminal. A program reads `plan` from --json."""
    if sys.stdout.isatty() and args.plan is None:
        say(f"To apply this and nothing else, add: --apply --plan {plan}")
