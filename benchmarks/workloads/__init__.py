"""Benchmark inputs, one family a module."""
