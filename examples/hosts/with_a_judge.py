"""python with_a_judge.py memory.db"""

import sqlite3
import sys

import sqlite_tidy


def judge(older: str, newer: str) -> str | None:
    """Ask your own model here. This one only sees when one text has all the words of the other."""
    old, new = set(older.lower().split()), set(newer.lower().split())
    return "newer_covers" if old <= new else "older_covers" if new <= old else None


db = sqlite3.connect(sys.argv[1])
sqlite_tidy.load(db)
# Answers are remembered under this name, so change it when the judge changes.
db.create_function("words_v1", 2, judge)
for text, kept in db.execute("""SELECT text, keep_text FROM tidy_finding_rows('restated', '{"judge":"words_v1"}')"""):
    print(text, "->", kept)
