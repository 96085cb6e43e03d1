"""How findings read, in `scan`, in `clean` and in its questions."""

from argparse import Namespace
from collections.abc import Sequence

from sqlite_tidy.cli.advice import command_line, flag, step_line
from sqlite_tidy.cli.database import Row
from sqlite_tidy.cli.flags import given
from sqlite_tidy.cli.terminal import clip, columns, counted, printable, say, size, width, wrap

INDENT = "  "
LINES_OF_A_TEXT = 3


def table_of(finding: Row) -> str:
    """A listing and a report each have their own name for it."""
    return str(finding.get("table_name") or finding.get("table") or "")


def headings(findings: Sequence[Row]) -> list[str]:
    """A line for each, in columns. The id is never cut, since it gets pasted."""
    lines = [
        [
            finding["certainty"],
            finding["rule"],
            counted(finding["rows"], "row") if finding["rows"] else "",
            size(finding["bytes"]) if finding.get("bytes") else "",
            printable(table_of(finding)),
            finding["id"],
        ]
        for finding in findings
    ]
    widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
    if lines:
        others = sum(own + 2 for at, own in enumerate(widths) if own and at != 4)
        widths[4] = min(widths[4], max(columns() - others, 8))

    def padded(at: int, text: str) -> str:
        text = clip(text, widths[at])
        gap = " " * (widths[at] - width(text))
        return gap + text if at in (2, 3) else text + gap

    return ["  ".join(padded(at, text) for at, text in enumerate(line) if widths[at]).rstrip() for line in lines]


def assumed(assumes: Sequence[Row]) -> list[str]:
    return [f"{'and' if at else 'if'} {assumption['sentence']}" for at, assumption in enumerate(assumes)]


def looking(args: Namespace, name: str, *words: str) -> str:
    """A command that finds what this one found."""
    more = [
        word for key, value in given(judge=args.judge, models=args.models).items() for word in flag(f"--{key}", value)
    ]
    return command_line(args, name, *words, *more, *(["--follow"] if args.follow else []))


def step(finding: Row, args: Namespace) -> list[str]:
    """The command for a finding that no clean takes."""
    words = (finding["step"] or {}).get("command")
    return [step_line(args, words)] if words else []


def briefly(finding: Row, args: Namespace, room: int) -> list[str]:
    """What stands under a heading, in one line or two. One line goes to what it assumes of the schema, if anything."""
    examples, sentences, line_room = (
        "; ".join(finding["examples"]),
        assumed(finding["assumes"]),
        columns() - len(INDENT),
    )
    assumes = printable(" ".join(sentences))
    if width(assumes) > line_room and len(sentences) > 1:
        # A cut must not hide that more is assumed.
        rest = f" (and {len(sentences) - 1} more)"
        assumes = clip(printable(sentences[0]), line_room - len(rest)) + rest
    if finding["action"] is None:
        lines = [finding["summary"], examples][: 1 if step(finding, args) else room]
    elif room == 1 and not any(assumption["option"] for assumption in finding["assumes"]):
        lines = [examples or finding["summary"]]
    else:
        lines = [examples or finding["summary"], assumes]
    shown = [clip(printable(line), line_room) for line in lines if line][-room:]
    return [INDENT + line for line in shown + step(finding, args)]


def print_sentences(sentences: Sequence[str]) -> None:
    for sentence in sentences:
        say(wrap(sentence, INDENT, 2 * INDENT))


def print_in_full(finding: Row, heading: str, args: Namespace) -> None:
    say(heading)
    print_sentences([finding["summary"], *finding["examples"], *assumed(finding["assumes"])])
    for line in step(finding, args):
        say(INDENT + line)


def print_rows(rows: Sequence[Row]) -> None:
    """A reason is given where it changes, and a survivor's text if it is another."""
    why, most = None, LINES_OF_A_TEXT * columns()
    for row in rows:
        if row["why"] != why:
            say(wrap(f"({row['why']})", INDENT, INDENT))
        why, stays = row["why"], "" if row["keep_id"] is None else f" into {row['keep_id']}"
        say(clip(INDENT + printable(f"{row['id']}{stays}: {row['text'][: 2 * most]}"), most))
        if row["keep_text"] not in (None, row["text"]):
            say(clip(2 * INDENT + printable(f"→ {row['keep_text'][: 2 * most]}"), most))
