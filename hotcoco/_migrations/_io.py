"""Where the parts of a `Dataset` that 0.2 pickled are now."""

import importlib
import sys

_MOVED = {
    "array_table": "_data.array_table",
    "dataset": "_data.dataset",
    "file_table": "_data.file_table",
    "table": "_data.table",
    "formats": "io._formats",
    "formats.csv_files": "io._sources.csv_files",
    "formats.lines": "io._sources.lines",
}

for old, new in _MOVED.items():
    sys.modules[f"hotcoco._io.{old}"] = importlib.import_module(f"hotcoco.{new}")
