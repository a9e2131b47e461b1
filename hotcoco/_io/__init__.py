"""Files and dicts to columns."""
