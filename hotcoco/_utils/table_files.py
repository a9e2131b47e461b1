"""Writing named columns as CSV, Parquet or JSON Lines."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath, write_file

Columns: TypeAlias = Mapping[str, Any]
"""A list or an array for each name, all of one length. None and NaN are empty cells."""

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")

# A spreadsheet runs a cell that begins so, unless an apostrophe comes first. Text that has its own apostrophes there
# gets one more, so that reading can always take one away.
_FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")


def write_table(path: FilePath, columns: Columns) -> None:
    """Write a table in the form that the file's suffix names."""
    write_file(path, table_contents(columns, table_suffix(path)))


def table_suffix(path: FilePath) -> str:
    """Give the suffix of a table that is to be written, or raise. Call it early, to refuse before any work is done."""
    suffix = os.path.splitext(os.fsdecode(path))[1].lower()
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"{os.fsdecode(path)}: a table's name must end in one of {', '.join(TABLE_SUFFIXES)}")
    if suffix == ".parquet":
        import_extra("pyarrow.parquet", "parquet")
    return suffix


def table_contents(columns: Columns, suffix: str) -> bytes:
    cells = {name: _cells(column) for name, column in columns.items()}
    if suffix == ".parquet":
        return _parquet(cells)
    rows = zip(*cells.values(), strict=True)
    if suffix == ".jsonl":
        return "".join(f"{json_text(dict(zip(cells, row, strict=True)))}\n" for row in rows).encode()
    return csv_contents([cells, *rows], "\t" if suffix == ".tsv" else ",")


def csv_contents(rows: Iterable[Iterable[object]], delimiter: str = ",") -> bytes:
    """Make a CSV file in which text stays text. A list or a dict is written as JSON."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\r\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def unguarded(cell: str) -> str:
    """Take away the apostrophe that kept a cell from being a formula."""
    if cell.startswith("'") and re.match(_FORMULA, cell[1:]):
        return cell[1:]
    return cell


def json_text(value: object) -> str:
    """Spell a value as JSON, with the arrays and the RLEs' bytes in it."""
    return json.dumps(value, default=_as_json)


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    if not hasattr(value, "tolist"):
        raise InputError(f"a field holds a {type(value).__name__}, which JSON cannot hold")
    return value.tolist()


def _cells(column: Any) -> list[Any]:
    values = column.tolist() if hasattr(column, "tolist") else column
    return [None if isinstance(value, float) and math.isnan(value) else value for value in values]


def _csv_cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json_text(value)
    if isinstance(value, str) and re.match(_FORMULA, value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _parquet(cells: Mapping[str, list[Any]]) -> bytes:
    arrow = import_extra("pyarrow", "parquet")
    arrays = {}
    for name, values in cells.items():
        try:
            arrays[name] = arrow.array(values)
        except (arrow.ArrowException, OverflowError, UnicodeError):  # A column has one type, so mixed values are text.
            arrays[name] = arrow.array(map(_as_text, values), arrow.string())
    file = io.BytesIO()
    import_extra("pyarrow.parquet", "parquet").write_table(arrow.table(arrays), file)
    return file.getvalue()


def _as_text(value: object) -> bytes | None:
    if value is None:
        return None
    return (value if isinstance(value, str) else json_text(value)).encode(errors="replace")
