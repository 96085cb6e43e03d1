"""Plugins that load the extension into each connection of another tool."""

import sqlite3
import warnings
from contextlib import suppress

import sqlite_tidy


def load_or_warn(conn: sqlite3.Connection) -> bool:
    """Being installed must not break the tool on a Python that cannot load extensions."""
    # Loading again would undo what another plugin has switched off. The error's class depends on the driver.
    with suppress(Exception):
        conn.execute("SELECT tidy_version()").fetchall()
        return True
    try:
        sqlite_tidy.load(conn)
    except sqlite_tidy.ExtensionsUnavailableError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=1)
        return False
    return True
