"""The same views in the shapes of the `lvis` package: `sources` for `LVIS`, and the rest for `LVISEval`."""
