"""Prints Markdown tables: all of them, or those named on the command line."""

import subprocess
import sys

from benchmarks import driver, engine, whole

TABLES = [engine.cpp, engine.peers, engine.catalogue, whole.start, whole.multirun, whole.calibration]
TABLES += [whole.papers, whole.large, driver.ray]

named = {table.__name__: table for table in TABLES}
if len(sys.argv) != 2:  # each in a process of its own, so that no peer's threads or memory linger
    for name in sys.argv[1:] or named:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
else:
    print(f"\n### {sys.argv[1]}\n")
    header = True
    for row in named[sys.argv[1]]():  # an empty row starts another table
        print(f"| {' | '.join(row)} |" * bool(row) + f"\n{'|---' * len(row)}|" * header, flush=True)
        header = not row
