"""python with_sqlite3.py memory.db"""

import sqlite3
import sys

import sqlite_tidy

db = sqlite3.connect(sys.argv[1])
sqlite_tidy.load(db)
for n, text in db.execute("SELECT n, text FROM dup_groups('events')"):
    print(n, text)
