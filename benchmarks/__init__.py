"""Benchmarks for the measurements in the documentation. Run one with `python -m benchmarks.NAME`."""
