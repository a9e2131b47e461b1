"""MOTChallenge's text files: rows of boxes, `seqinfo.ini` and sequence maps."""

import configparser
import operator
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hotcoco._io.files import STANDARD_INPUT, FilePath
from hotcoco._kernels.tracking.numbers import plain_numbers

MIN_COLUMNS = 6  # frame, id, x, y, width, height
MAX_COLUMNS = 8  # then confidence and class, after which nothing is read

# A semicolon comes first, so that decimal commas beside it are refused and not split.
_SEPARATORS = ";,\t"
_FIELD_BYTES = 32  # the longest spelling of a double that anyone needs has 26


def read_rows(path: Path) -> tuple[NDArray[np.float64], Callable[[int], str]]:
    """A file's numbers, and a function that names the line of a row."""
    text = _read_text(path)
    lines = [line.rstrip(_SEPARATORS + " ") for line in text.split("\n")]
    _blank_header(lines, path)
    if '"' in text:
        _require_closed_quotes(lines, path)

    def locate(row: int) -> str:
        return f"{path}, line {[number for number, line in enumerate(lines, 1) if line][row]}"

    first = next(filter(None, lines), None)
    if first is None:
        return np.empty((0, MAX_COLUMNS)), locate
    first_fields = _fields(first)[:MAX_COLUMNS]
    width = len(first_fields)
    if width < MIN_COLUMNS:
        raise ValueError(f"{locate(0)}: {_fault(first, MIN_COLUMNS)}")
    unread, field_bytes = iter(lines), max(_FIELD_BYTES, 8 + max(map(len, first_fields)))
    try:
        # Without `usecols` a longer row is refused too, so a short first row cannot hide the others' classes.
        fields = _split(unread, first, f"S{field_bytes}", range(width) if width == MAX_COLUMNS else None)
    except ValueError:
        number = len(lines) - operator.length_hint(unread)
        raise ValueError(f"{path}, line {number}: {_fault(lines[number - 1], width)}") from None
    return _to_numbers(fields, locate), locate


def read_length(path: Path) -> int:
    """The number of frames that a `seqinfo.ini` states."""
    settings = configparser.ConfigParser(interpolation=None)
    text = _read_text(path)
    try:
        settings.read_string(text)
        return settings.getint("Sequence", "seqLength")
    except (configparser.Error, ValueError):
        raise ValueError(f"{path}: expected a [Sequence] section whose seqLength is a whole number") from None


def read_seqmap(path: FilePath) -> list[str]:
    """The names in a sequence map: one on each line, under an optional header `name`."""
    names = [name for line in _read_text(Path(path)).splitlines() if (name := line.partition(",")[0].strip())]
    if names and names[0].lower() == "name":
        del names[0]
    if not names:
        raise ValueError(f"{path} lists no sequences")
    return names


def _read_text(path: Path) -> str:
    piped = str(path) == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if piped else path, encoding="utf-8-sig", closefd=not piped) as file:
            return file.read()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None


def _split(lines: Iterable[str], sample: str, dtype: DTypeLike, columns: range | None = None) -> NDArray[Any]:
    separator = next((separator for separator in _SEPARATORS if separator in sample), None)
    if separator == "\t" and any(" " in field.strip() for field in sample.split("\t")):
        separator = None  # Tabs mixed with spaces. Alone, two tabs enclose an empty field.
    return np.loadtxt(lines, dtype, delimiter=separator, comments=None, quotechar='"', usecols=columns, ndmin=2)


def _to_numbers(fields: NDArray[np.bytes_], locate: Callable[[int], str]) -> NDArray[np.float64]:
    numbers = plain_numbers(fields)
    unusual = np.flatnonzero(np.isnan(numbers))
    for index, field in zip(unusual.tolist(), fields.ravel()[unusual].tolist(), strict=True):
        if len(field) == fields.itemsize or not _is_number(field):  # a full field may have been cut short
            row, column = divmod(index, fields.shape[1])
            raise ValueError(f"{locate(row)}: {_not_a_number(column, field.decode('latin-1'))}")
    numbers.flat[unusual] = fields.ravel()[unusual].astype(np.float64)
    return numbers


def _fields(line: str) -> list[str]:
    return _split([line], line, object).ravel().tolist() if line.strip() else []


def _is_number(field: str | bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _require_closed_quotes(lines: list[str], path: Path) -> None:
    """An open quote would swallow the lines after it."""
    for number, line in enumerate(lines, 1):
        if line.count('"') % 2:
            raise ValueError(f"{path}, line {number}: a quote is not closed")


def _blank_header(lines: list[str], path: Path) -> None:
    """Blank the first line if it is a comment, or a header: words that have rows below them or name the columns."""
    index = next((index for index, line in enumerate(lines) if line), 0)
    names = [field.strip().lower() for field in _fields(lines[index].lstrip("# "))][:MIN_COLUMNS]
    is_full = len(names) == MIN_COLUMNS
    names_columns = is_full and ("frame" in names[0] or names[1].endswith("id"))
    is_header = not any(map(_is_number, names)) and (names_columns or any(lines[index + 1 :]))
    if is_header and is_full and "frame" not in names[0] and any("frame" in name for name in names):
        raise ValueError(f"{path}, line {index + 1}: the columns must be frame, id, x, y, width, height, in that order")
    if is_header or lines[index].startswith("#"):
        lines[index] = ""


def _fault(line: str, width: int) -> str:
    """Why a line is no row of `width` numbers."""
    fields = _fields(line)
    for column, field in enumerate(fields[:width]):
        if not _is_number(field):
            return _not_a_number(column, field)
    if len(fields) < width:
        return f"the row is short, with {len(fields)} of {width} columns"
    return f"expected {width} plain numbers with the first row's separator, found {line[:80]!r}"


def _not_a_number(column: int, field: str) -> str:
    reason = "is not a number" if len(field) < _FIELD_BYTES else "is too long for a number"
    return f"column {column + 1} holds {field[:_FIELD_BYTES]!r}, which {reason}"
