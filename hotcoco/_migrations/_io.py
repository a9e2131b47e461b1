"""The parts of a `Dataset` that 0.2 pickled: where they are now, or what is left of them."""

import importlib
import sys
from typing import Any

from hotcoco._data.array_table import Places

Locator = Places


class Sheet:
    """A CSV file, kept to name a row's line."""

    name: str
    lines: list[int]

    def locate(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"


class _Frame:
    """A data frame, kept to name a row."""

    rows: Any

    def locate(self, row: int) -> str:
        return f"the data frame, row {self.rows[row]}"


for moved in ("array_table", "dataset", "file_table", "table"):
    sys.modules[f"hotcoco._io.{moved}"] = importlib.import_module(f"hotcoco._data.{moved}")
for gone in ("formats", "formats.csv_files", "formats.frames", "formats.lines"):
    sys.modules[f"hotcoco._io.{gone}"] = sys.modules[__name__]
