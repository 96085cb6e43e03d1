"""Reads what the page sends. Only values of the expected types get through, and never an option's name."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlite_tidy.client import TidyError

T = TypeVar("T")
TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", list: "a list"}


def invalid(message: str) -> TidyError:
    return TidyError(message, "invalid")


def key_text(key: object) -> str:
    """A key travels as JSON text, since JavaScript would round a 64-bit integer."""
    return json.dumps(key, ensure_ascii=False)


def read_key(text: object) -> Any:
    try:
        return json.loads(text if isinstance(text, str) else "")
    except ValueError:
        raise invalid("a key must be JSON text; reload the page") from None


@dataclass(frozen=True)
class Fields:
    values: dict[str, object]

    @classmethod
    def of(cls, value: object) -> "Fields":
        if not isinstance(value, dict):
            raise invalid("expected a JSON object; reload the page")
        return cls(value)

    def get(self, name: str, kind: type[T]) -> T:
        value = self.values.get(name)
        if not isinstance(value, kind):
            raise invalid(f'"{name}" must be {TYPE_NAMES[kind]}; reload the page')
        return value

    def count(self, name: str) -> int:
        if self.get(name, int) < 0:
            raise invalid(f'"{name}" must be at least 0; reload the page')
        return self.get(name, int)
