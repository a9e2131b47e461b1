"""From a file or a data frame to a `Sheet`. The standard library parses CSV and JSON Lines, and Arrow Parquet."""

import contextlib
import csv
import dataclasses
import functools
import io
import json
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError, InputTypeError, import_extra
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco.io._sources.files import name_of, open_contents, read_bytes
from hotcoco.io._sources.tables.headings import KNOWN, plain
from hotcoco.io._sources.tables.sheet import Sheet

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20  # A header is looked for among so many.
_HEAD_BYTES = 1 << 16
_LONGEST_CELL = 2**31 - 1
# A cell whose mark can only be a decimal one. In 1,234 it may group thousands.
_DECIMAL = r"(?m)^ *-?(?![1-9]\d{{0,2}}[{0}]\d{{3}} *$)\d*[{0}]\d+ *$"


class Header(NamedTuple):
    line: int
    delimiter: str
    headings: list[str]


def read_sheet(path: FilePath) -> Sheet:
    """Read a table, which may be compressed by gzip. Its first bytes say which kind it is."""
    with open_contents(path) as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        return _of_parquet(path)
    text = _decoded(read_bytes(path), name_of(path))
    if re.match(r"\s*\{", text) or name_of(path).lower().endswith((".jsonl", ".jsonl.gz")):
        return _of_json_lines(name_of(path), text)
    return sheet_of_text(name_of(path), text, find_header(text))


def peek_keys(path: FilePath) -> list[str]:
    """Give the keys of a CSV file's columns, from its first bytes."""
    with open_contents(path) as file:
        head = file.read(_HEAD_BYTES) or b""
    return list(map(plain, find_header(head.decode(json.detect_encoding(head), "replace")).headings))


def is_frame(source: object) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    has_columns = hasattr(type(source), "columns") or hasattr(type(source), "column_names")
    return has_columns and hasattr(type(source), "__len__") and not isinstance(source, Mapping)


def sheet_of_frame(frame: Any, name: str, renamed: Mapping[str, Any] | None = None) -> Sheet:
    """Read a table of pandas, Polars, Arrow or Hugging Face's datasets, or a structured array. Rows count from 0.

    `renamed` gives the frame's own heading for a standard one.
    """
    if not is_frame(frame):
        remedy = ". Call its collect() first" if hasattr(frame, "collect") else ""
        raise InputTypeError(f"expected a pandas, Polars or Arrow table, not a {type(frame).__name__}{remedy}")
    if isinstance(frame, np.ndarray):
        headings = list(frame.dtype.names or ())
    else:
        headings = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    index_names = getattr(getattr(frame, "index", None), "names", [])  # pandas may keep columns there.
    levels = [level for level in index_names if plain(level) in KNOWN and level not in headings]
    headings = levels + headings
    is_hugging_face = hasattr(type(frame), "with_format")

    @functools.cache
    def fetch(heading: Any) -> NDArray[Any]:
        if heading in levels:
            return _cells(frame.index.get_level_values(heading))
        if is_hugging_face:  # Asked for a column in its own format, it would decode its images.
            return _cells(frame.select_columns([heading]).with_format("arrow")[:][heading])
        return _cells(frame[heading])

    own = {plain(standard): heading for standard, heading in (renamed or {}).items()}
    for heading in own.values():
        if heading not in headings:
            raise InputError(f"columns names {heading!r}, which {name} lacks. It has {headings}")
    others = [heading for heading in headings if heading not in own.values() and plain(heading) not in own]
    schema = frame.features.arrow_schema if is_hugging_face else getattr(frame, "schema", None)
    sheet = Sheet.of(name, others, fetch, np.arange(len(frame)), class_names=_class_names(schema))
    return dataclasses.replace(sheet, headings={**sheet.headings, **own})


def find_header(text: str) -> Header:
    """Find the line, and the delimiter, that give the most known headings. What comes before it is a title."""
    candidates = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text[:_HEAD_BYTES].replace("\0", ""))[:_TITLE_LINES], 1):
        for delimiter in _DELIMITERS:
            headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            candidates.append(Header(number, delimiter, [heading.strip() for heading in headings]))
    return max(candidates, key=lambda header: (len(KNOWN & set(map(plain, header.headings))), any(header.headings)))


def _decoded(contents: bytes, name: str) -> str:
    try:
        return contents.decode(json.detect_encoding(contents))
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8") from None


def sheet_of_text(name: str, text: str, header: Header, *, is_ragged: bool = False) -> Sheet:
    """Read the delimited lines below a header. Ragged ones may have fewer or more fields than it has."""
    file = io.StringIO(text, newline="")
    for _ in range(header.line):
        file.readline()
    width = max((number for number, heading in enumerate(header.headings, 1) if heading), default=0)
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    rows, lines = [], []
    try:
        with collection_paused(), _long_cells_allowed():
            for row in reader:
                if not "".join(row).strip():
                    continue
                if is_ragged:
                    row += [""] * (width - len(row))
                elif len(row) < width or "".join(row[width:]).strip():
                    raise csv.Error(f"it has {len(row)} fields, and the header {width}")
                rows.append(row)
                lines.append(header.line + reader.line_num)
    except csv.Error as error:
        raise InputError(f"{name}, line {header.line + reader.line_num}: {error}") from None

    @functools.cache
    def fetch(heading: str) -> NDArray[Any]:
        return np.fromiter(map(operator.itemgetter(header.headings.index(heading)), rows), object, len(rows))

    may_have_commas = header.delimiter != "," or '"' in text
    doubtful = _doubtful_marks(rows, header.delimiter) if may_have_commas else ""
    return Sheet.of(name, header.headings[:width], fetch, lines, unit="line", is_text=True, doubtful_marks=doubtful)


@contextlib.contextmanager
def _long_cells_allowed() -> Iterator[None]:
    """A mask, or all of an image's detections, can fill more than the 128 kB that `csv` allows."""
    before = csv.field_size_limit(_LONGEST_CELL)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _doubtful_marks(rows: list[list[str]], delimiter: str) -> str:
    """A mark is a decimal one if some number in the file shows so. Beside semicolons, even a point must show it."""
    cells = "\n".join(map("\n".join, rows))
    has_commas = re.search(_DECIMAL.format(","), cells)
    has_points = re.search(_DECIMAL.format("."), cells)
    if has_points:
        return ","
    if has_commas:
        return "."
    return ",." if delimiter == ";" else ","


def _of_json_lines(name: str, text: str) -> Sheet:
    records, lines = [], []
    with collection_paused():
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(f"{name}, line {number}: not valid JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(record, dict):
                raise InputError(f"{name}, line {number}: in JSON Lines, each line must be an object")
            records.append(record)
            lines.append(number)
    return Sheet.of_records(name, records, lines, unit="line")


@contextlib.contextmanager
def _parquet_file(path: FilePath) -> Iterator[Any]:
    arrow = import_extra("pyarrow", "parquet")
    with open_contents(path) as file:
        try:
            yield import_extra("pyarrow.parquet", "parquet").ParquetFile(file)
        except (arrow.ArrowException, OSError) as error:
            raise InputError(f"{name_of(path)} cannot be read as Parquet: {error}") from None


def _of_parquet(path: FilePath) -> Sheet:
    with _parquet_file(path) as file:
        schema = file.schema_arrow
        count = file.metadata.num_rows

    @functools.cache
    def fetch(heading: str) -> NDArray[Any]:
        wanted = f"{heading}.path" if _is_image(schema.field(heading).type) else heading
        with _parquet_file(path) as file:
            return _cells(file.read([wanted], use_threads=False)[heading])

    return Sheet.of(name_of(path), schema.names, fetch, np.arange(count), class_names=_class_names(schema))


def _is_image(arrow_type: Any) -> bool:
    """Hugging Face stores an image as its `bytes` and its `path`. Only the path is read."""
    return "path" in getattr(arrow_type, "names", ())


def _cells(column: Any) -> NDArray[Any]:
    if _is_image(getattr(column, "type", None)):
        column = column.flatten()[column.type.get_field_index("path")]
    values = np.asarray(column)
    if values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if isinstance(column, np.ndarray):
        return np.fromiter(column.tolist(), object, len(column))
    return np.fromiter(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list(), object, len(column))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Find the names of each `ClassLabel` among the features that Hugging Face keeps in an Arrow schema."""
    found: dict[str, list[str]] = {}

    def search(feature: Any, heading: str) -> None:
        if isinstance(feature, list):
            for each in feature:
                search(each, heading)
        elif isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            found[plain(heading)] = feature["names"]
        elif isinstance(feature, dict):
            for key, each in feature.items():
                search(each, heading if key == "feature" else key)

    metadata = getattr(schema, "metadata", None) or {}
    search(json.loads(metadata.get(b"huggingface", "null")), "")
    return found
