"""What the review page and the MCP server have in common."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlite_tidy.client import Row, Tidy, TidyError


@dataclass(frozen=True)
class Source:
    """The database that a server was started on. Each request opens it anew, so nothing is held in between."""

    path: Path
    timeout: float = 10.0
    load: Sequence[str] = ()

    @contextmanager
    def open(self, *, writes: bool = False, should_stop: Callable[[], bool] = lambda: False) -> Iterator[Tidy]:
        try:
            with Tidy(
                self.path, readonly=not writes, timeout=self.timeout, load=self.load, should_stop=should_stop
            ) as tidy:
                yield tidy
        except TidyError as error:
            # The extension's advice is for those who write SQL.
            if error.code == "locked":
                message = f"another program has held a lock on {self.path.name} for over {self.timeout:g} seconds"
                raise TidyError(f"{message}; try again in a moment", error.code) from error
            raise

    def check(self) -> None:
        """Fails at launch on a file that could never be served. A lock will pass."""
        try:
            Tidy(self.path, readonly=True, timeout=0, load=self.load).close()
        except TidyError as error:
            if error.code != "locked":
                raise


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"


def pairs_to_review(tidy: Tidy, profile: Row, limit: int) -> list[Row]:
    """`dup_review`, with keys as `tidy_decide` takes them."""
    pairs = tidy.review(profile["table"], limit=limit)
    for pair in pairs:
        pair["scope"] = json.loads(pair["scope"] or "{}")
        if len(profile["key"]) > 1:
            pair["a"], pair["b"] = json.loads(pair["a"]), json.loads(pair["b"])
    return pairs
