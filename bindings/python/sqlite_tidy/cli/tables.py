"""`sqlite-tidy scan --tables`: where a database's bytes and repeats are."""

from argparse import Namespace

from sqlite_tidy.cli.advice import command_line, step_line
from sqlite_tidy.cli.database import Row
from sqlite_tidy.cli.terminal import Figure, counted, print_paragraph, print_table, printable, say, size

BAR_WIDTH = 12
# Further tables are shown only if there is something to say of them.
LARGEST_SHOWN = 15
KINDS = {
    "facts": "each row stands alone, so a copy is noise",
    "records": "equal names need not be one thing",
    "transcript": "order and number matter",
    "derived": "rebuilt from elsewhere",
    "overhead": "none of the application's rows",
}
COUNTS = {
    "copies": "can go with nothing lost",
    "variants": "differ only in case, spacing or closing punctuation",
    "held": "repeat a text, but may matter",
}


def show(tables: list[Row], file_size: int, args: Namespace) -> None:
    own = [table for table in tables if table["kind"] != "overhead"]
    rows = sum(table["rows"] or 0 for table in own)
    say(f"{printable(str(args.database))}: {size(file_size)}, {counted(rows, 'row')} in {counted(len(own), 'table')}")
    filled = [table for table in tables if table["rows"] != 0 or table["kind"] in ("overhead", None)]
    shown = [table for at, table in enumerate(filled) if at < LARGEST_SHOWN or needs_attention(table)]
    if not shown:
        return
    say("")
    # Backups are files of their own, and can outweigh the database.
    whole = max(file_size, *(table["bytes"] for table in shown), 1)
    print_table([line(table, whole) for table in shown], ["table", "kind", "rows", "size", "share", *COUNTS])
    small, empty = len(filled) - len(shown), len(tables) - len(filled)
    hidden = [counted(number, noun) for number, noun in ((small, "smaller table"), (empty, "empty table")) if number]
    if hidden:
        say(f"… and {' and '.join(hidden)}; --json lists them")
    print_legend(shown)
    print_notes(shown)
    print_steps(tables, args)


def needs_attention(table: Row) -> bool:
    return bool(table["command"] or table["kind"] is None or any(table[name] for name in COUNTS))


def line(table: Row, whole: int) -> Row:
    share = table["bytes"] / whole
    return {
        "table": table["table_name"],
        "kind": table["kind"] or "?",
        "rows": None if table["rows"] is None else Figure(f"{table['rows']:,}"),
        "size": Figure(("~" if table["estimated"] else "") + size(table["bytes"])),
        "share": ("█" * round(share * BAR_WIDTH)).ljust(BAR_WIDTH, "·"),
        **{name: Figure(f"{table[name]:,}") if table[name] else None for name in COUNTS},
    }


def print_legend(shown: list[Row]) -> None:
    """Explains only the words that the table uses."""
    meanings = {kind: meaning for kind, meaning in KINDS.items() if any(row["kind"] == kind for row in shown)}
    meanings |= {name: meaning for name, meaning in COUNTS.items() if any(row[name] for row in shown)}
    say("")
    for word, meaning in meanings.items():
        say(f"  {word:<12}{meaning}")


def print_notes(shown: list[Row]) -> None:
    """Tables with the same note share one line."""
    notes: dict[str, list[str]] = {}
    for table in shown:
        if table["note"]:
            notes.setdefault(table["note"], []).append(table["table_name"])
    if notes:
        say("\nNotes:")
    for note, names in notes.items():
        print_paragraph(f"{', '.join(names)}: {note}", "  ", "    ")


def print_steps(tables: list[Row], args: Namespace) -> None:
    steps: dict[str, str] = {}
    with_copies = [table for table in tables if table["copies"]]
    if len(with_copies) > 1:
        copies = counted(sum(table["copies"] for table in with_copies), "copy", "copies")
        steps[command_line(args, "clean")] = f"{copies} in {len(with_copies)} tables"
    for table in tables:
        if table["command"] and not (table["copies"] and len(with_copies) > 1):
            steps.setdefault(step_line(args, table["command"]), gain(table))
    if steps:
        say("\nNext, each a preview that changes nothing:")
    for command, why in steps.items():
        say(f"  # {printable(why)}\n  {command}")


def gain(table: Row) -> str:
    name = table["table_name"]
    if table["command"][0] == "clean":
        for key, one, many in (("copies", "copy", "copies"), ("variants", "variant", None), ("held", "held row", None)):
            if table[key]:
                return f"{counted(table[key], one, many)} in {name}"
    return f"{name.strip('()') if table['kind'] == 'overhead' else name}, {size(table['bytes'])}"
