"""Loads the sqlite-tidy extension into a connection of sqlite3, apsw, aiosqlite or SQLAlchemy.

>>> db = sqlite3.connect("memory.db")
>>> sqlite_tidy.load(db)
>>> db.execute("SELECT n, text FROM dup_groups('events')").fetchall()
[(31, 'Disk almost full')]
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any


class ExtensionsUnavailableError(RuntimeError):
    """The connection's SQLite was built without the means to load extensions."""


def loadable_path() -> str:
    """The library's path, for `load_extension` or the sqlite3 shell's `.load`."""
    suffix = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
    return str(Path(__file__).resolve().with_name(f"tidy0.{suffix}"))


def load(conn: Any) -> Any:
    """Loads the extension into a connection, or into each one that a SQLAlchemy engine hands out.

    Loading stays enabled or disabled, as it was. With an async connection, it is done before the next statement, and
    awaiting the result shows any error.
    """
    for wrapped in ("sync_connection", "sync_engine", "connection", "driver_connection"):
        if not hasattr(conn, "load_extension"):
            conn = getattr(conn, wrapped, conn)
    if hasattr(conn, "raw_connection"):
        # Unlike "connect", this also reaches the connections that are in the pool already.
        return import_module("sqlalchemy.event").listen(conn, "checkout", _load_once)
    if isinstance(conn, getattr(sys.modules.get("aiosqlite"), "Connection", ())):
        return _load_on_its_thread(conn)
    return load_library(conn, loadable_path())


def _load_once(conn: Any, record: Any, _proxy: object) -> None:
    if __name__ not in record.info:
        load(conn)
        record.info[__name__] = True


def _load_on_its_thread(conn: Any) -> Any:
    """aiosqlite's own `load_extension` does nothing until it is awaited, which SQLAlchemy's events cannot do."""
    if not hasattr(conn._conn, "load_extension"):
        raise _explain(conn._conn)
    # The coroutine's first step queues the call, and yields its future.
    queued = conn._execute(load_library, conn._conn, loadable_path()).send(None)
    return import_module("asyncio").shield(queued)


def load_library(conn: Any, path: str) -> None:
    """As `load`, for any extension."""
    if not hasattr(conn, "load_extension"):
        raise _explain(conn)
    try:
        conn.load_extension(path)
    except Exception as error:
        # Before Python 3.12, being refused is the only way to learn that loading is disabled.
        if "not authorized" not in str(error):
            raise
        conn.enable_load_extension(True)
        try:
            conn.load_extension(path)
        finally:
            conn.enable_load_extension(False)


def _explain(conn: object) -> Exception:
    if not (hasattr(conn, "create_function") or hasattr(conn, "create_scalar_function")):
        return TypeError(
            f"sqlite_tidy.load: expected a sqlite3 or apsw connection, not {type(conn).__name__}; "
            "it also takes an open connection of aiosqlite, and an engine or a connection of SQLAlchemy"
        )
    return ExtensionsUnavailableError(
        f"sqlite_tidy.load: the sqlite3 module of {sys.executable} was built without load_extension, "
        "as it often is under pyenv and on macOS. Do one of these:\n"
        "  - Connect with apsw, which was installed with sqlite-tidy: conn = apsw.Connection(path)\n"
        "  - Use a Python that has it: Debian's, Homebrew's (brew install python) or conda's\n"
        "  - Rebuild this one: PYTHON_CONFIGURE_OPTS=--enable-loadable-sqlite-extensions "
        f"pyenv install --force {sys.version.split()[0]}\n"
        "The sqlite-tidy command works as it is."
    )
