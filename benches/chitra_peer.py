"""Runs chitra's triage once over LOG, writing into FOLDER, and prints the seconds that it took."""

import sys
import time
from pathlib import Path

from chitra.triaged import ReceivingOutputs, run_once

log, folder = map(Path, sys.argv[1:])
outputs = ReceivingOutputs(*(folder / name for name in ("queue", "flags", "stats", "alerts")))
start = time.perf_counter()
run_once(log, state_file=folder / "state", triage_log=folder / "transitions", receiving_outputs=outputs)
print(time.perf_counter() - start)
