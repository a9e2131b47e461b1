"""Fuzz targets. Each module has `SEEDS`, `WORDS` for the mutator, and a `check` that holds for any bytes."""
