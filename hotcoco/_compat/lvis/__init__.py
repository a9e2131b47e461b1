"""What is particular to the `lvis` package: `sources` for `LVIS`, and the rest for `LVISEval`."""
