"""Plumbing that knows nothing of evaluation: errors, threads, progress bars, arrays and tables of text."""
