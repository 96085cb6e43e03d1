"""Runs `tidy_suspend` and `tidy_resume` around the statements of a migration that need them.

In Alembic's env.py:

    with context.begin_transaction(), sqlite_tidy.migrations.alembic(context):
        context.run_migrations()
"""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlite_tidy.loading import load

CHANGES_A_TABLE = re.compile(r"\b(ALTER|DROP)\s+TABLE\b", re.IGNORECASE)
ADDS_A_COLUMN = re.compile(r"\s*ALTER\s+TABLE\s+\S+\s+ADD\b", re.IGNORECASE)
RENAMES_A_COLUMN = re.compile(r"\s*ALTER\s+TABLE\s+\S+\s+RENAME\s+(?!TO\b)", re.IGNORECASE)


def report(connection: Any, call: str) -> Any:
    """Makes a call on a DB-API connection, and passes its warnings on."""
    cursor = connection.cursor()
    cursor.execute(f"SELECT {call}")
    result = json.loads(cursor.fetchall()[0][0])
    for message in result.get("warnings", []):
        warnings.warn(f"sqlite-tidy: {message}", stacklevel=2)
    return result


def own_tables(connection: Any) -> set[str]:
    return set(report(connection, """tidy_suspend('{"apply":false}')""")["own_tables"])


class Migration:
    """Is shown each statement before it runs. A migration that only changes data keeps the views and the guard."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.has_changed = self.has_renamed = False

    def before(self, sql: str) -> None:
        renames = bool(RENAMES_A_COLUMN.match(sql))
        # A rename is known by the column's place, so it must be the only change between two set-ups.
        if renames or self.has_renamed:
            self.finish()
        if ADDS_A_COLUMN.match(sql):
            self.has_changed = True
        elif CHANGES_A_TABLE.search(sql):
            self.suspend()
        self.has_renamed = renames

    def suspend(self) -> None:
        report(self.connection, "tidy_suspend()")
        self.has_changed = True

    def finish(self) -> None:
        if self.has_changed:
            report(self.connection, "tidy_resume()")
        self.has_changed = self.has_renamed = False


@contextmanager
def alembic(context: Any) -> Iterator[None]:
    """Loads the extension, hides what is ours from autogenerate, and keeps the set-up through the migrations."""
    from sqlalchemy import event

    settings = context.get_context()
    if settings.as_sql or settings.dialect.name != "sqlite":
        yield
        return
    load(settings.connection)
    migration = Migration(settings.connection.connection)
    ours, theirs = own_tables(migration.connection), settings.opts.get("include_name")
    is_migrating = "destination_rev" in settings.opts

    def include_name(name: str | None, kind: str, parents: Any) -> bool:
        is_our_index = kind == "index" and str(name).startswith(f"tidy_{parents['table_name']}_")
        is_ours = is_our_index or (kind == "table" and name in ours)
        return not is_ours and (not theirs or theirs(name, kind, parents))

    def before(_connection: object, _cursor: object, sql: str, *_rest: object) -> None:
        migration.before(sql)
        # A rebuild starts by reading the table's indexes, and would make ours again as its own.
        if is_migrating and sql.startswith("PRAGMA") and "index_list" in sql:
            migration.suspend()

    settings.opts["include_name"] = include_name
    settings.on_version_apply_callbacks = (*settings.on_version_apply_callbacks, lambda **_: migration.finish())
    event.listen(settings.connection, "before_cursor_execute", before)
    try:
        yield
    finally:
        event.remove(settings.connection, "before_cursor_execute", before)
        migration.finish()
