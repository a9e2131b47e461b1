"""Races against the fastest peers. `python -m benchmarks --help` says how to run them. Linux only."""
