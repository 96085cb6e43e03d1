"""python with_apsw.py memory.db"""

import sys

import apsw

import sqlite_tidy

db = apsw.Connection(sys.argv[1])
sqlite_tidy.load(db)
for row in db.execute("SELECT n, text FROM dup_groups('events')"):
    print(*row)
