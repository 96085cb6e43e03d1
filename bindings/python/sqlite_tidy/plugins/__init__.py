"""Plugins that load the extension into each connection of another tool."""

import sqlite3
import warnings

import sqlite_tidy


def load_or_warn(conn: sqlite3.Connection) -> bool:
    """Being installed must not break the tool on a Python that cannot load extensions."""
    try:
        sqlite_tidy.load(conn)
    except sqlite_tidy.ExtensionsUnavailableError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=1)
        return False
    return True
