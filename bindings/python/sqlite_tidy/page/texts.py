"""Makes texts fit for the page: keys, the extension's messages, and the differences between two rows."""

import json
import re
from difflib import SequenceMatcher
from os.path import commonprefix
from typing import Any

from sqlite_tidy.client import TidyError

# A stretch of text, and whether the other text lacks it.
Run = tuple[str, bool]

RUN_SHOWN = 4000
# Matching takes quadratic time, so longer lists of tokens are matched by sentences, or marked whole.
MOST_TOKENS = 3000
UNSPACED = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
WORDS = re.compile(rf"[^\W{UNSPACED}]+|\s+|.", re.S)
SENTENCES = re.compile(r"[^.,\n。]+.?|.", re.S)
# A clause that tells a programmer what to write.
FOR_PROGRAMMERS = re.compile(r'"\w+":|\b(tidy|dup)_[a-z]+\b|--[a-z]|\b(give|with|drop|add|set|store) "\w+"')


def key_text(key: object) -> str | None:
    """A key travels as JSON text, since JavaScript would round a 64-bit integer."""
    return None if key is None else json.dumps(key, ensure_ascii=False)


def read_key(text: object) -> Any:
    try:
        return json.loads(text if isinstance(text, str) else "")
    except ValueError:
        raise TidyError("a key must be JSON text; reload the page", "invalid") from None


def plain(message: str) -> str:
    """A message of the extension's, less its function's name and the options that the page does not have."""
    cause, *advice = re.sub(r"^(tidy|dup)_\w+: ", "", message).split("; ")
    return "; ".join([cause, *(clause for clause in advice if not FOR_PROGRAMMERS.search(clause))])


def marked(text: str, other: str | None) -> list[Run]:
    """`marked("port 80", "port 8080")` is `[("port ", False), ("80", True)]`."""
    runs: list[Run] = []
    for piece, is_changed in _runs(text, text if other is None else other):
        if runs and runs[-1][1] == is_changed:
            piece = runs.pop()[0] + piece
        if piece:
            runs.append((piece, is_changed))
    return [(_folded(piece), is_changed) for piece, is_changed in runs]


def _runs(text: str, other: str, token: re.Pattern[str] = WORDS, *, may_widen: bool = True) -> list[Run]:
    if text == other:
        return [(text, False)]
    ours, theirs = token.findall(text), token.findall(other)
    start = len(commonprefix([ours, theirs]))
    end = len(commonprefix([ours[start:][::-1], theirs[start:][::-1]]))
    a, b = ours[start : len(ours) - end], theirs[start : len(theirs) - end]
    middle: list[Run] = []
    if len(a) * len(b) > MOST_TOKENS**2:
        middle = _runs("".join(a), "".join(b), SENTENCES, may_widen=False) if may_widen else [("".join(a), True)]
    else:
        for change, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes():
            piece = "".join(a[i:j])
            if change == "replace" and token is SENTENCES:
                middle += _runs(piece, "".join(b[k:m]), may_widen=False)
            else:
                middle.append((piece, change != "equal"))
    return [("".join(ours[:start]), False), *middle, ("".join(ours[len(ours) - end :]), False)]


def _folded(text: str) -> str:
    half = RUN_SHOWN // 2
    hidden = len(text) - RUN_SHOWN
    return f"{text[:half]}\n[… {hidden:,} more characters …]\n{text[-half:]}" if hidden > half else text
