"""The library `tidy_meaning0`, which gives a connection the SQL functions `tidy_embed` and `tidy_judge`."""

import sys
from pathlib import Path


def loadable_path() -> str:
    """The library's path, for `load_extension` or the sqlite3 shell's `.load`."""
    suffix = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
    return str(Path(__file__).resolve().with_name(f"tidy_meaning0.{suffix}"))
