"""Run `make bench`. docs/benchmarks.md gives the method."""
