"""From a file's text to a table, on all cores.

The array of annotations is cut where one seems to follow another, and the pieces are scanned at
once. A cut is right only if the piece before it ends there, so a look-alike costs time, never a value.
"""

import codecs
import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hotcoco._io.file_table import FileTable
from hotcoco._io.files import FilePath, Text, parse_json, read_text
from hotcoco._io.table import LABEL_FIELDS, Categorical, Column, rows_where, usual_keypoint_values
from hotcoco._kernels.io import coco_json
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.parallel import thread_map

Item = TypeVar("Item")
Value = TypeVar("Value")

PIECE_BYTES = 2 << 20
_PLACEHOLDER = "\0the annotations"


class Scan(NamedTuple):
    """`header` is the rest of a ground-truth file, with None for its annotations. A file of results has none."""

    header: dict[str, Any] | None
    table: FileTable
    array: slice

    def records(self) -> list[dict[str, Any]]:
        records: list[dict[str, Any]] = parse_json(
            self.table.name, self.table.text.to_bytes(self.array.start, self.array.stop)
        )
        return records

    def parsed(self) -> Any:
        """The whole file, as `json` gives it."""
        return self.records() if self.header is None else {**self.header, "annotations": self.records()}


class _Piece(NamedTuple):
    start: int
    stop: int
    first_row: int
    row_limit: int


class _Reached(NamedTuple):
    position: int
    row: int
    non_ascii: bool


def scan_file(path: FilePath, fields: Iterable[str] | None = None) -> tuple[str, Any]:
    """A file's name, and its `Scan`, or else its parsed contents. `fields` are those that will be asked for."""
    text = read_text(path)
    return text.name, scan(text) or parse_json(text.name, text.to_bytes())


def scan(text: Text) -> Scan | None:
    """None for a text that is not plain, well-formed COCO: that is for `json` to read or to refuse."""
    found = coco_json.find_annotations(text.padded)
    if found is None:
        return None
    opening, first, depth = found
    try:
        sheet, end = _scan_array(text, first, depth)
        if end.non_ascii:
            codecs.utf_8_decode(text.padded[first : end.position].data, "surrogatepass", True)
        header = _parse_header(text, slice(opening, end.position + 1))
        offsets, fields = sheet.columns(end.row)
        columns = {field: Column(*arrays) for field, arrays in fields.items()}
        labels = {field: _labels(text, columns.pop(field)) for field in LABEL_FIELDS}
    except (ValueError, TypeError):
        return None
    return Scan(header, FileTable(text, offsets, columns, labels), slice(opening, end.position + 1))


def _each(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    return thread_map(function, items) if len(items) > 1 else [function(item) for item in items]


def _cut_into_pieces(text: Text, first: int) -> list[_Piece]:
    ranges = list(itertools.pairwise([*range(first + 1, text.size, PIECE_BYTES), text.size]))
    counts = _each(lambda span: coco_json.count_records(text.padded, *span), ranges)
    starts, rows = [first], [0, 1]
    for index, (start, count) in enumerate(counts):
        if index and count:
            starts.append(start)
            rows.append(rows[-1])
        rows[-1] += count
    return list(map(_Piece, starts, [*starts[1:], text.size], rows, rows[1:]))


def _scan_array(text: Text, first: int, depth: int) -> tuple[coco_json.ColumnBuffer, _Reached]:
    pieces = _cut_into_pieces(text, first)
    capacity = pieces[-1].row_limit
    first_record = json.loads(coco_json.join_values(text.padded, [first]) or b"[]")
    keypoint_values = usual_keypoint_values(first_record, capacity)

    sheet = coco_json.ColumnBuffer(text.padded, depth, capacity, keypoint_values)
    end = _join(text, pieces, _each(lambda piece: sheet.scan(*piece), pieces))
    if end is not None:
        return sheet, end

    sheet = coco_json.ColumnBuffer(text.padded, depth, capacity, keypoint_values)
    end = _Reached(first, 0, False)
    while not _closes(text, end.position):
        step = sheet.scan(end.position, end.position + PIECE_BYTES, end.row, capacity)
        if step is None:
            raise ValueError("not an array of objects in strict JSON")
        end = _Reached(step[0], step[1], step[2] or end.non_ascii)
    return sheet, end


def _closes(text: Text, position: int) -> bool:
    return bool(text.padded[position] == ord("]"))


def _join(text: Text, pieces: list[_Piece], ends: list[tuple[int, int, bool] | None]) -> _Reached | None:
    """Where the array closes, if each piece up to there ends where the next begins."""
    non_ascii = False
    for piece, end in zip(pieces, ends, strict=True):
        if end is None:
            break
        position, row, saw_non_ascii = end
        non_ascii |= saw_non_ascii
        if _closes(text, position):
            return _Reached(position, row, non_ascii)
        if (position, row) != (piece.stop, piece.row_limit):
            break
    return None


def _parse_header(text: Text, array: slice) -> dict[str, Any] | None:
    header = parse_json(
        text.name, text.to_bytes(0, array.start) + json.dumps(_PLACEHOLDER).encode() + text.to_bytes(array.stop)
    )
    if header == _PLACEHOLDER:
        return None
    if header["annotations"] != _PLACEHOLDER:
        raise ValueError("a later key of the same name replaces the annotations")
    return {**header, "annotations": None}


def _labels(text: Text, column: Column) -> Categorical:
    if not column.kinds.all():
        raise ValueError("an annotation lacks an id")
    odd_rows = rows_where(column.kinds == int(Kind.UNPARSED))
    if not len(odd_rows):
        return Categorical.of(column)
    objects = np.empty(len(column.kinds), object)
    odd_text = coco_json.join_values(text.padded, column.values[odd_rows].astype(np.int64).tolist())
    objects[odd_rows] = np.fromiter(json.loads(odd_text or b""), object)
    return Categorical.of(column._replace(objects=objects))
