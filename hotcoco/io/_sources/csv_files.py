"""CSV files with a header, as columns of text."""

import csv
import dataclasses
import io
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco.io._sources.files import name_of, read_utf8
from hotcoco.io._sources.lines import as_number

_DELIMITERS = ",;\t"
_TITLE_LINES = 20  # A header is looked for among so many.


@dataclasses.dataclass(frozen=True)
class Sheet:
    """Columns by their names in lower case, without spaces and underscores, and each row's line."""

    name: str
    columns: dict[str, Sequence[str]]
    lines: Sequence[int]

    def locate(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def locator(self) -> Callable[[int], str]:
        """Give a `locate` that does not keep the cells alive."""
        return dataclasses.replace(self, columns={}).locate

    def has(self, column: str) -> bool:
        return column.lower() in self.columns

    def cells(self, column: str) -> Sequence[str]:
        if not self.has(column):
            raise InputError(f"{self.name} has no column {column!r}. It has {', '.join(self.columns)[:200]}")
        return self.columns[column.lower()]

    def words(self, column: str) -> list[str]:
        words = list(map(str.strip, self.cells(column)))
        if "" in words:
            raise InputError(f"{self.locate(words.index(''))}: {column} is empty")
        return words

    def numbers(self, column: str, empty: float | None = None) -> NDArray[np.float64]:
        """Read fractions and flags, where a comma can only be a decimal one. `empty` stands for an empty cell."""
        cells = self.cells(column)
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            values = np.fromiter(map(_spreadsheet_number, cells), np.float64, len(cells))
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if empty is None or cells[row].strip():
                raise InputError(f"{self.locate(row)}: {column} is {cells[row][:40]!r}, which is not a number")
            values[row] = empty
        return values

    def take(self, flags: NDArray[np.bool_]) -> "Sheet":
        if flags.all():
            return self
        kept = flags.tolist()
        columns = {name: list(itertools.compress(cells, kept)) for name, cells in self.columns.items()}
        return Sheet(self.name, dict(columns), list(itertools.compress(self.lines, kept)))


def _spreadsheet_number(cell: str) -> float:
    value = as_number(cell.replace(",", "."))
    return {"true": 1.0, "false": 0.0}.get(cell.strip().lower(), value) if math.isnan(value) else value


def find_header(lines: Iterable[str], column: str) -> tuple[int, str, list[str]] | None:
    """Find the first line that names a column, and give its number, its delimiter and its names."""
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000].replace("\0", "")], delimiter=delimiter), [])
            names = [re.sub(r"[\s_]", "", name).lower() for name in cells]
            if column.lower() in names and len(names) > 1:
                return number, delimiter, names
    return None


def read_sheet(path: FilePath, column: str) -> Sheet:
    """Read the rows below the header, which is known by one of its columns. Empty rows are passed over."""
    name, text = name_of(path), io.StringIO(read_utf8(path))
    if (header := find_header(text, column)) is None:
        raise InputError(f"{name} has no header that names the column {column!r}")
    start, delimiter, names = header
    for twice in {each for each in names if each and names.count(each) > 1}:
        raise InputError(f"{name}, line {start}: two columns are called {twice!r}")
    reader, rows, lines = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True), [], []
    width = max(at for at, each in enumerate(names, 1) if each)
    with collection_paused():
        try:
            for row in reader:
                if len(row) != width and any(map(str.strip, row)):
                    if len(row) < width or any(map(str.strip, row[width:])):
                        raise csv.Error(f"it has {len(row)} fields, and the header {width}")
                    del row[width:]
                if any(row) and len(row) == width:
                    rows.append(row)
                    lines.append(start + reader.line_num)
        except csv.Error as error:
            raise InputError(f"{name}, line {start + reader.line_num}: {error}") from None
        columns = zip(*rows, strict=True) if rows else [()] * width
        return Sheet(name, dict(zip(names, columns, strict=False)), lines)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
