"""Command lines for the user to paste. Each must run as it is printed, whatever a table or a file is called."""

import json
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from sqlite_tidy.cli.terminal import UNPRINTABLE, say
from sqlite_tidy.loading import loadable_path

# How the extension ends a reason with its way out: options for this call, or a statement that stores them.
WAY_OUT = re.compile(r'(?:, and |[,;] )(?:add (?=")|store it for .*? first: (?=SELECT ))')
STATEMENT = re.compile(r"SELECT \w+\((?:'[^']*'|[, ])*\)")
# These belong to one run, so a suggested command leaves them out.
PASSING_FLAGS = ("--plan", "--reason", "--check")


def shell_word(word: str) -> str:
    """A control character is written as an escape, which bash, zsh and ksh read back."""
    if not UNPRINTABLE.search(word):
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


def step_line(args: Namespace, step: list[str]) -> str:
    """A step of the extension's, which gives the command's name and the words that follow the database."""
    name, *words = step
    if "--table" in words:
        at = words.index("--table")
        words[at : at + 2] = flag("--table", words[at + 1])
    return command_line(args, name, *words)


def sql_shell(args: Namespace, *statements: str) -> str:
    """Opens the database in the sqlite3 shell, with the extension."""
    load = f".load {json.dumps(loadable_path(), ensure_ascii=False)}"
    return " ".join(map(shell_word, ["sqlite3", "-cmd", load, str(args.database.absolute()), *statements]))


def again(args: Namespace, *more: str) -> str:
    """This command as a preview, with more words."""
    kept, words = [], iter(args.words)
    for word in words:
        if word in PASSING_FLAGS:
            next(words)
        elif word not in ("--apply", "--json") and word.split("=")[0] not in PASSING_FLAGS:
            kept.append(word)
    return " ".join(
        map(shell_word, ["sqlite-tidy", *kept[:1], *more, *kept[1:]] if "--" in kept else ["sqlite-tidy", *kept, *more])
    )


def runnable(message: str, args: Namespace) -> tuple[str, list[str]]:
    """A message less its ways out, and those as command lines. It stays whole where they have no such form."""
    if "mode" in args:
        message = re.sub(r'(?<!add )(?<![{,])"(keep|mode)":"(\w+)"', r"--\1 \2", message)
    reason, *ways = WAY_OUT.split(message)
    lines: list[str] = []
    for way in ways:
        if statement := STATEMENT.fullmatch(way):
            lines.insert(0, sql_shell(args, statement[0]))
            continue
        try:
            options = json.loads(f"{{{way}}}")
        except ValueError:
            return message, []
        if "options" not in args:
            return message, []
        lines.append(again(args, *flag("--options", options)))
    return reason + (":" if lines else ""), lines


def offer_plan(args: Namespace, plan: str) -> None:
    """For a person at a terminal. A program reads `plan` from --json."""
    if sys.stdout.isatty() and args.plan is None:
        say(f"To apply this and nothing else, add: --apply --plan {plan}")
