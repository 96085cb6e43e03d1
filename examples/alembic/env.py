import sqlite3

from alembic import context
from sqlalchemy import Connection, create_engine, event

import sqlite_tidy.migrations

engine = create_engine(context.config.get_main_option("sqlalchemy.url", ""))


@event.listens_for(engine, "connect")
def leave_transactions_to_us(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None


@event.listens_for(engine, "begin")
def begin(connection: Connection) -> None:
    # Left alone, sqlite3 opens no transaction for a SELECT, so a migration that fails would keep its batch.
    connection.exec_driver_sql("BEGIN IMMEDIATE")


with engine.connect() as connection:
    context.configure(connection=connection, transactional_ddl=True)
    with context.begin_transaction(), sqlite_tidy.migrations.alembic(context):
        context.run_migrations()
