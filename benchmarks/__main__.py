"""Prints Markdown tables: all of them, or those named on the command line."""

import sys

from benchmarks import driver, engine, whole

TABLES = [engine.cpp, engine.peers, engine.catalogue, whole.start, whole.multirun, whole.calibration]
TABLES += [whole.papers, whole.large, driver.ray]

named = {table.__name__: table for table in TABLES}
for name in sys.argv[1:] or named:
    print(f"\n### {name}\n")
    header = True
    for row in named[name]():  # an empty row starts another table
        print(f"| {' | '.join(row)} |" * bool(row) + f"\n{'|---' * len(row)}|" * header, flush=True)
        header = not row
