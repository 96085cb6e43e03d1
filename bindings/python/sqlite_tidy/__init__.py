"""Finds and removes duplicate rows in a SQLite database, with undo.

`Tidy` opens a database and has a method for each SQL function. `load` adds the functions to a connection of your own.

>>> with sqlite_tidy.Tidy("memory.db") as tidy:
...     tidy.dedupe("events", purge=True)["rows"]
30
"""

from sqlite_tidy.client import Row, Tidy, TidyError, quote
from sqlite_tidy.loading import ExtensionsUnavailableError, load, loadable_path

__all__ = ["ExtensionsUnavailableError", "Row", "Tidy", "TidyError", "load", "loadable_path", "quote"]
