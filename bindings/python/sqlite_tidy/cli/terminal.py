"""What a person sees: aligned tables, reports, warnings and progress."""

import json
import os
import re
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from sqlite_tidy.cli.status import Exit, Failure

WIDEST_CELL = 72
WIDEST_LINE = 110
NARROWEST_LINE = 40
MOST_ROWS = 50
# Control characters, those that reorder a line, and what stands for the bytes of a path that is not UTF-8.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A cell is cut from this many characters, which leaves room for marks that have no width.
LONGEST_CELL = 4 * WIDEST_CELL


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
    return UNPRINTABLE.sub("?", " ".join(text.split()))


def width(text: str) -> int:
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def clip(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    text = text[:room]
    while width(text) >= room:
        text = text[:-1]
    return text + "…"


def columns() -> int:
    """How wide a line may be."""
    return max(min(shutil.get_terminal_size().columns, WIDEST_LINE), NARROWEST_LINE)


class Figure(str):
    """Text that a table sets to the right, like a number."""


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    words = text.split(maxsplit=LONGEST_CELL)[:LONGEST_CELL]
    text = printable(" ".join(word[:LONGEST_CELL] for word in words)[:LONGEST_CELL])
    return clip(text if len(text) < LONGEST_CELL else text + "…", WIDEST_CELL)


def print_table(rows: Sequence[Mapping[str, Any]], columns: Iterable[str]) -> None:
    """Numbers go to the right. A column with no values is left out."""
    padded = []
    for column in columns:
        values = [row.get(column) for row in rows]
        if any(value is not None for value in values):
            is_numeric = all(isinstance(value, int | float | Figure | None) for value in values)
            cells = [column, *map(cell, values)]
            widths = list(map(width, cells))
            widest = max(widths)
            gaps = [" " * (widest - own) for own in widths]
            padded.append([gap + text if is_numeric else text + gap for text, gap in zip(cells, gaps, strict=True)])
    for line in zip(*padded, strict=True):
        say("  ".join(line).rstrip())


def print_section(
    title: str, rows: Sequence[Mapping[str, Any]], columns: Iterable[str], total: int = 0, *, is_capped: bool = False
) -> None:
    """The first rows, under a title. `total` counts them all. `is_capped` says that --json lists only these."""
    if rows:
        say(f"{printable(title)}:")
        print_table(rows[:MOST_ROWS], columns)
        if (more := max(total, len(rows)) - MOST_ROWS) > 0:
            listed = f"the first {len(rows):,}" if is_capped and total > len(rows) else "them"
            say(f"… and {more:,} more; --json lists {listed}")
        say("")


def wrap(text: str, first: str = "", rest: str = "") -> str:
    """Wrapped to the terminal. `first` and `rest` start its lines."""
    wrapper = textwrap.TextWrapper(columns(), first, rest, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(printable(text))


def print_paragraph(text: str, first: str = "", rest: str = "") -> None:
    say(wrap(text, first, rest))


def print_json(value: object) -> None:
    say(json.dumps(value))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(number: int) -> str:
    """Bytes, like `1.5 MB`."""
    for unit, name in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if number >= unit:
            return f"{number / unit:.1f} {name}"
    return counted(number, "byte")


def ranges(keys: list[Any]) -> str:
    """Like `95, 99-101`."""
    if not all(isinstance(key, int) for key in keys):
        return ", ".join(map(str, keys))
    runs: list[list[int]] = []
    for key in sorted(keys):
        if runs and runs[-1][1] == key - 1:
            runs[-1][1] = key
        else:
            runs.append([key, key])
    return ", ".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)


def complain(message: str, commands: Sequence[str] = ()) -> None:
    with suppress(OSError):
        print(f"sqlite-tidy: {printable(message)}", *commands, sep="\n  ", file=sys.stderr)


def warn_of(report: Mapping[str, Any]) -> None:
    for warning in report.get("warnings", []):
        complain(f"warning: {warning}")


class Progress:
    """The seconds that long work has taken, on standard error: in place on a terminal, else a line now and then."""

    def __init__(self, doing: str) -> None:
        self.doing, self.started, self.due, self.shown = doing, time.monotonic(), 1.0, ""

    def update(self) -> None:
        seconds = time.monotonic() - self.started
        if seconds >= self.due and sys.stderr.isatty():
            # A line that wraps could not be overwritten.
            self.due, self.shown = seconds + 1, f"{clip(printable(self.doing), columns() - 12)}… {seconds:.0f} s"
            print(f"\r{self.shown}", end="", file=sys.stderr, flush=True)
        elif seconds >= self.due:
            self.due = seconds + 10
            print(f"{printable(self.doing)}… {seconds:.0f} s", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.shown:
            print("\r" + " " * width(self.shown), end="\r", file=sys.stderr, flush=True)
