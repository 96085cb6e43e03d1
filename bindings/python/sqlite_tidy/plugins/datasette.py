import sqlite3

from datasette import hookimpl

from sqlite_tidy.plugins import load_or_warn


def refuse(*_arguments: object) -> None:
    raise PermissionError("triage_poll is switched off in Datasette")


@hookimpl  # type: ignore[untyped-decorator]
def prepare_connection(conn: sqlite3.Connection) -> None:
    if load_or_warn(conn):
        # Datasette runs its visitors' SQL, and triage_poll would let them read the server's files.
        conn.create_function("triage_poll", -1, refuse)
