"""What a person sees: aligned tables, reports, warnings and progress."""

import json
import os
import sys
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlite_tidy.cli.status import Exit, Failure

WIDEST_CELL = 72
MOST_ROWS = 50


class OutputClosedError(Failure):
    """The reader has left, as `head` does. The work is done by then, so it is no fault."""


def say(text: str, end: str = "\n") -> None:
    """Prints to standard output."""
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        # Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise OutputClosedError("standard output was closed", Exit.OK) from error
        raise Failure(f"the work is done, but its report could not be printed: {error.strerror}") from error


def printable(text: str) -> str:
    """One line, without the control characters by which a database's text could steer the terminal."""
    return "".join("?" if unicodedata.category(char) == "Cc" else char for char in " ".join(text.split()))


def width(text: str) -> int:
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = printable(text)
    if width(text) <= WIDEST_CELL:
        return text
    text = text[:WIDEST_CELL]
    while width(text) >= WIDEST_CELL:
        text = text[:-1]
    return text + "…"


def print_table(rows: Sequence[Mapping[str, Any]], columns: Iterable[str]) -> None:
    """Numbers go to the right. A column with no values is left out."""
    padded = []
    for column in columns:
        values = [row.get(column) for row in rows]
        if any(value is not None for value in values):
            is_numeric = all(isinstance(value, int | float | None) for value in values)
            cells = [column, *map(cell, values)]
            widths = list(map(width, cells))
            widest = max(widths)
            gaps = [" " * (widest - own) for own in widths]
            padded.append([gap + text if is_numeric else text + gap for text, gap in zip(cells, gaps, strict=True)])
    for line in zip(*padded, strict=True):
        say("  ".join(line).rstrip())


def print_section(title: str, rows: Sequence[Mapping[str, Any]], columns: Iterable[str], total: int = 0) -> None:
    """The first rows, under a title. `total` counts them where a report lists only some."""
    if rows:
        say(f"{title}:")
        print_table(rows[:MOST_ROWS], columns)
        if len(rows) > MOST_ROWS:
            listed = "them" if total <= len(rows) else f"the first {len(rows):,}"
            say(f"… and {max(total, len(rows)) - MOST_ROWS:,} more; --json lists {listed}")
        say("")


def print_json(value: object) -> None:
    say(json.dumps(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def complain(message: str) -> None:
    with suppress(OSError):
        print("sqlite-tidy:", printable(message), file=sys.stderr)


def warn_of(report: Mapping[str, Any]) -> None:
    for warning in report.get("warnings", []):
        complain(f"warning: {warning}")


class Progress:
    """The seconds that long work has taken, on standard error: in place on a terminal, else a line now and then."""

    def __init__(self, doing: str) -> None:
        self.doing, self.started, self.due, self.shown = doing, time.monotonic(), 1.0, ""

    def update(self) -> None:
        seconds = time.monotonic() - self.started
        if seconds < self.due:
            return
        line = f"{printable(self.doing)}… {seconds:.0f} s"
        if sys.stderr.isatty():
            self.due, self.shown = seconds + 1, line
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        else:
            self.due = seconds + 10
            print(line, file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.shown:
            print("\r" + " " * width(self.shown), end="\r", file=sys.stderr, flush=True)
