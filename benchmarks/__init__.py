"""Benchmarks. Run one with `python -m benchmarks.NAME --data DIR --json`."""
