"""`make bench` runs every benchmark, and `make bench ONLY="pairs triage"` some."""

import sqlite3
import sys

from benches import (
    events,
    growth,
    large_rows,
    linear,
    live,
    matches,
    meaning,
    pairs,
    proof,
    review,
    rules,
    scan,
    templates,
    triage,
    upkeep,
    vectors,
    writes,
)
from benches.harness import SCALE

BENCHMARKS = {
    "groups": events.groups,
    "orient": events.orient,
    "purge": events.purge,
    "proof": proof.against_named_rows,
    "proof-growth": proof.growth,
    "pairs": pairs.against_rensa,
    "shapes": pairs.shapes,
    "floods": pairs.floods,
    "templates": templates.accuracy,
    "triage": triage.against_chitra,
    "gigabyte": triage.gigabyte,
    "scan": scan.against_groups,
    "inference": scan.inference,
    "rules": rules.against_pairs,
    "writer": live.writer,
    "ledger": live.ledger,
    "write-path": writes.write_path,
    "interrupts": live.interrupts,
    "growth": growth.to_100_000,
    "growth-large": growth.to_1_000_000,
    "matches": matches.at_100_000,
    "matches-large": matches.at_1_000_000,
    "large-rows": large_rows.peak_memory,
    "nights": upkeep.nights,
    "keep-last": upkeep.keep_last,
    "erase": upkeep.erase,
    "erase-memory": linear.erase_memory,
    "index-rows": linear.index_rows,
    "table-counts": linear.table_counts,
    "text-lengths": linear.text_lengths,
    "relabel": upkeep.relabel,
    "vectors": vectors.against_numpy,
    "vectors-wide": vectors.wide,
    "vectors-large": vectors.large,
    "holds": review.holds,
    "review": review.conflicts,
    "judge": meaning.against_pytorch,
    "judge-again": meaning.second_run,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"unknown benchmark {unknown.pop()}; choose from {', '.join(BENCHMARKS)}")
    print(f"SQLite {sqlite3.sqlite_version}")
    if SCALE != 1:
        print(f"BENCH_SCALE is {SCALE}: the inputs are that share of their full size")
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}")
        BENCHMARKS[name]()
