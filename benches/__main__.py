"""`make bench` runs every benchmark, and `make bench ONLY="pairs triage"` some."""

import sqlite3
import sys

from benches import events, pairs, templates, triage

BENCHMARKS = {
    "groups": events.groups,
    "orient": events.orient,
    "purge": events.purge,
    "pairs": pairs.against_rensa,
    "shapes": pairs.shapes,
    "floods": pairs.floods,
    "templates": templates.accuracy,
    "triage": triage.against_chitra,
    "gigabyte": triage.gigabyte,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
    print(f"SQLite {sqlite3.sqlite_version}")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}")
        BENCHMARKS[name]()
