"""Reads single rows of the application's tables. Names come from the table's profile, and keys are bound."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from sqlite_tidy.client import Row, Tidy, quote


def _values(tidy: Tidy, profile: Row, key: Any, columns: Sequence[str]) -> list[bytes] | None:
    """As bytes, since stored text need not be valid UTF-8. None if there is no such row."""
    parts = key if isinstance(key, list) else [key]
    if len(parts) != len(profile["key"]):
        return None
    selected = ", ".join(f"CAST({quote(name)} AS BLOB) AS c{at}" for at, name in enumerate(columns))
    condition = " AND ".join(f"{quote(name)} IS ?" for name in profile["key"])
    rows = tidy.rows(f"SELECT {selected} FROM {quote(profile['table'])} WHERE {condition}", *map(_bound, parts))
    return [bytes.fromhex(value["hex"]) if value else b"" for value in rows[0].values()] if rows else None


def _bound(part: Any) -> Any:
    try:
        return bytes.fromhex(part["hex"])
    except (TypeError, KeyError, ValueError):
        return part


def text(tidy: Tidy, profile: Row, key: Any) -> str:
    """The columns that the row is compared on."""
    columns = [name for name, role in profile["roles"].items() if role == "text"]
    values = _values(tidy, profile, key, columns) if columns else None
    (encoding,) = tidy.rows("PRAGMA encoding")[0].values()
    return " ".join(value.decode(encoding, errors="replace") for value in values or [])


def digest(tidy: Tidy, profile: Row, keys: Sequence[Any]) -> str:
    """Changes when one of these rows goes, or changes in more than its bookkeeping."""
    columns = profile["key"] + [name for name, role in profile["roles"].items() if role != "bookkeeping"]
    rows = [_values(tidy, profile, key, columns) or [] for key in keys]
    hashes = [[hashlib.sha256(value).hexdigest() for value in row] for row in rows]
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:32]
