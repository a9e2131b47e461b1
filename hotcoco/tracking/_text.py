"""MOTChallenge's text files: rows of boxes, `seqinfo.ini` and sequence maps."""

import configparser
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hotcoco._kernels.tracking.numbers import plain_numbers
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.io._sources.files import name_of, read_utf8
from hotcoco.tracking._columns import MAX_COLUMNS, MIN_COLUMNS, Layout, by_name, by_position, is_known

Locate: TypeAlias = Callable[[int], str]
"""Names the place of a row, for a message."""

LARGEST_EXACT = 2**53 - 1  # Above it, two whole numbers may be one float.

# A semicolon comes first, so that decimal commas beside it are refused and not split.
_SEPARATORS = ";,\t"
_FIELD_BYTES = 32  # the longest spelling of a double that anyone needs has 26
_OPTIONAL = ("mark", "class")
_ABSENT = "\x01"  # Fills out a short row. Between spaces, an empty field would vanish.
_EMPTY_FIELDS = (b"", b" ", _ABSENT.encode())
_TITLE_LINES = 20  # A header is looked for among so many lines of words.
_SPREADSHEET_ERROR = re.compile(r"#(?:#+|[¡¿]?[A-Z][A-Z/_0]*[!?]?)")  # #N/A, #DIV/0! and the like, in any language


def read_columns(path: FilePath, *, is_gt: bool) -> tuple[dict[str, NDArray[np.float64]], Layout, Locate]:
    """Read a file's numbers by role, with the layout that was followed and a function that names a row's line."""
    name, text = name_of(path), read_utf8(path)
    lines = [line.rstrip(_SEPARATORS + " ") for line in text.split("\n")]
    layout = _take_header(lines, name, is_gt)
    if "#" in text:
        lines = ["" if _is_comment(line) else line for line in lines]
    if '"' in text:
        _require_closed_quotes(lines, name)

    def locate(row: int) -> str:
        return f"{name}, line {[number for number, line in enumerate(lines, 1) if line][row]}"

    if not any(lines):
        return {role: np.empty(0) for role in layout.positions}, layout, locate
    return _to_numbers(_read_fields(lines, layout.positions, name), layout.positions, locate), layout, locate


def read_length(path: FilePath) -> int:
    """Read the number of frames that a `seqinfo.ini` states."""
    settings = configparser.ConfigParser(interpolation=None)
    text = read_utf8(path)
    try:
        settings.read_string(text)
        length = settings.getint("Sequence", "seqLength")
    except (configparser.Error, ValueError):
        length = -1
    if not 0 <= length <= LARGEST_EXACT:
        raise InputError(f"{path}: expected a [Sequence] section whose seqLength is a whole number from 0 to 2**53")
    return length


def read_seqmap(path: FilePath) -> list[str]:
    """Read the names in a sequence map: one on each line, under an optional header `name`."""
    names = [name for line in read_utf8(path).splitlines() if (name := line.partition(",")[0].strip())]
    if names and names[0].lower() == "name":
        del names[0]
    if not names:
        raise InputError(f"{name_of(path)} lists no sequences")
    return names


def _take_header(lines: list[str], name: str, is_gt: bool) -> Layout:
    """Blank the header and any title above the rows, and give the layout that the header states."""
    comments: list[int] = []
    worded: list[int] = []
    has_rows = False
    for index, line in enumerate(lines):
        if _is_comment(line):
            comments.append(index)
        elif line and (_is_row(line) or len(worded) == _TITLE_LINES):
            has_rows = True
            break
        elif line:
            worded.append(index)
            if sum(map(is_known, _fields(line))) >= MIN_COLUMNS:  # The rows below it may start with words too.
                break
    names = _fields(lines[worded[-1]]) if worded else []
    is_header = sum(map(is_known, names)) >= 2 and not any(map(_is_number, names[:MIN_COLUMNS]))
    is_lone_title = len(worded) == 1 and has_rows and not any(map(_is_number, names[:MIN_COLUMNS]))
    if is_header or is_lone_title:  # Otherwise these lines stay, and are refused as rows.
        for index in worded:
            lines[index] = ""
        if len(names) >= MIN_COLUMNS or (is_header and sum(map(is_known, names)) == len(names)):
            return by_name(names, f"{name}, line {worded[-1] + 1}", is_gt=is_gt)
    for index in reversed(comments):
        names = _fields(lines[index].lstrip("# ").rpartition(":")[2])
        if len(names) >= MIN_COLUMNS and all(map(is_known, names[:MIN_COLUMNS])):
            return by_name(names, f"{name}, line {index + 1}", is_gt=is_gt)
    return by_position(is_gt=is_gt)


def _is_row(line: str) -> bool:
    """Tell whether most of a line's first fields are values. A title may hold a number or two."""
    fields = [field.strip() for field in _fields(line)[:MIN_COLUMNS]]
    values = sum(_is_number(field) or bool(_SPREADSHEET_ERROR.fullmatch(field)) for field in fields)
    return 2 * values > MIN_COLUMNS


def _is_comment(line: str) -> bool:
    """Tell a comment from a row whose first cell is a spreadsheet's error."""
    if not line.startswith("#"):
        return False
    return not (_SPREADSHEET_ERROR.fullmatch(re.split(r"[;,\s]", line, maxsplit=1)[0]) and _is_row(line))


def _read_fields(lines: list[str], positions: Mapping[str, int], name: str) -> NDArray[np.bytes_]:
    """Split off the columns that are read. Where a row ends before the optional ones, they are empty."""
    first = next(filter(None, lines))
    separator = _separator(first)
    needed = 1 + max(index for role, index in positions.items() if role not in _OPTIONAL)
    padding = ((separator or " ") + _ABSENT) * (1 + max(positions.values()) - needed)
    first_fields = _fields(first)
    longest = max((len(first_fields[index]) for index in positions.values() if index < len(first_fields)), default=0)
    unread = iter(lines)
    try:
        padded = map(operator.add, filter(None, unread), itertools.repeat(padding))
        return _split(padded, separator, f"S{max(_FIELD_BYTES, 8 + longest)}", list(positions.values()))
    except ValueError:
        number = len(lines) - operator.length_hint(unread)
        raise InputError(f"{name}, line {number}: {_fault(lines[number - 1], positions.values(), needed)}") from None


def _separator(line: str) -> str | None:
    """Give a line's separator, or None for any white space."""
    separator = next((separator for separator in _SEPARATORS if separator in line), None)
    # Tabs mixed with spaces are white space. Alone, two tabs enclose an empty field.
    return None if separator == "\t" and re.search(r"\d +[-+\d]", line) else separator


def _split(
    lines: Iterable[str], separator: str | None, dtype: DTypeLike, columns: Sequence[int] | None = None
) -> NDArray[Any]:
    return np.loadtxt(lines, dtype, delimiter=separator, comments=None, quotechar='"', usecols=columns, ndmin=2)


def _to_numbers(
    fields: NDArray[np.bytes_], positions: Mapping[str, int], locate: Locate
) -> dict[str, NDArray[np.float64]]:
    """Convert each column. An optional one may be empty, but only in every row."""
    numbers, columns = plain_numbers(fields), {}
    for index, (role, position) in enumerate(positions.items()):
        unusual = np.flatnonzero(np.isnan(numbers[:, index]))
        texts = fields[unusual, index]
        has_no_number = role in _OPTIONAL and len(texts) == len(fields)
        if has_no_number and np.logical_or.reduce([texts == empty for empty in _EMPTY_FIELDS]).all():
            continue
        if has_no_number and position >= MAX_COLUMNS and not _is_number(texts[0]):
            continue  # A column of names after MOTChallenge's eight is a note.
        for row, field in zip(unusual.tolist(), texts.tolist(), strict=True):
            if role in _OPTIONAL and field in _EMPTY_FIELDS:
                raise InputError(f"{locate(row)}: column {position + 1} is empty, but other rows have a {role} there")
            if len(field) == fields.itemsize or not _is_number(field):  # a full field may have been cut short
                raise InputError(f"{locate(row)}: {_not_a_number(position, field.decode('latin-1'))}")
        numbers[unusual, index] = texts.astype(np.float64)
        columns[role] = numbers[:, index]
    return columns


def _fields(line: str) -> list[str]:
    return _split([line], _separator(line), object).ravel().tolist() if line.strip() else []


def _is_number(field: str | bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _require_closed_quotes(lines: list[str], name: str) -> None:
    """An open quote would swallow the lines after it."""
    for number, line in enumerate(lines, 1):
        if line.count('"') % 2:
            raise InputError(f"{name}, line {number}: a quote is not closed")


def _fault(line: str, columns: Iterable[int], needed: int) -> str:
    """Say why a line has no numbers in these columns."""
    fields = _fields(line)
    for column in sorted(columns):
        if column < len(fields) and not _is_number(fields[column]):
            return _not_a_number(column, fields[column])
    if len(fields) < needed:
        return f"the row is short, with {len(fields)} of {needed} columns"
    return f"expected {needed} plain numbers with the first row's separator, found {line[:80]!r}"


def _not_a_number(column: int, field: str) -> str:
    reason = "is not a number" if len(field) < _FIELD_BYTES else "is too long for a number"
    remedy = ". Write decimals with a point" if re.fullmatch(r"\s*-?\d+,\d+\s*", field) else ""
    return f"column {column + 1} holds {field[:_FIELD_BYTES]!r}, which {reason}{remedy}"
