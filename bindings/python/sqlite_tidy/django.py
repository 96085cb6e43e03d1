"""Add "sqlite_tidy.django" to INSTALLED_APPS.

Each SQLite connection then has the extension, a set-up outlives the migrations of its table, and `inspectdb` passes
over our tables. The hooks are in the schema editor and not on the `migrate` command's signals, so that they share each
migration's transaction, and see a set-up that an earlier migration of the same run has made.
"""

from typing import Any

from django.db import connections
from django.db.backends.signals import connection_created
from django.db.backends.sqlite3.base import DatabaseWrapper

from sqlite_tidy.loading import load
from sqlite_tidy.migrations import Migration, own_tables

RESUME = "SELECT tidy_resume()"


class SchemaEditor(DatabaseWrapper.SchemaEditorClass):  # type: ignore[misc]
    def __enter__(self) -> Any:
        editor = super().__enter__()
        self.tidy = Migration(self.connection.connection)
        return editor

    def execute(self, sql: Any, params: Any = ()) -> None:
        if sql is RESUME:
            self.tidy.finish()
            return
        if hasattr(self, "tidy") and not self.collect_sql:
            self.tidy.before(str(sql))
        super().execute(sql, params)

    def __exit__(self, error_type: Any, *error: Any) -> None:
        # Last of all, once the application's own indexes are back.
        self.deferred_sql.append(RESUME)
        super().__exit__(error_type, *error)
        if error_type and not self.atomic_migration:
            self.tidy.finish()


class Introspection(DatabaseWrapper.introspection_class):  # type: ignore[misc]
    def get_table_list(self, cursor: Any) -> list[Any]:
        ours = own_tables(self.connection.connection)
        return [table for table in super().get_table_list(cursor) if table.name not in ours]


def load_into(connection: Any, **_signal: Any) -> None:
    if connection.vendor == "sqlite" and connection.connection is not None:
        load(connection.connection)
        if type(connection.introspection) is Introspection.__base__:
            connection.introspection = Introspection(connection)


# Django imports this as it starts.
DatabaseWrapper.SchemaEditorClass = SchemaEditor
connection_created.connect(load_into)
for opened in connections.all(initialized_only=True):
    load_into(opened)
