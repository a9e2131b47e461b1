"""From a COCO file to a table, on all cores, without ever holding the file's text.

Each thread reads a piece that fits its cache, and scans it from the first place where an annotation seems to
follow another. The pieces are then joined in order. A piece's rows count only if the annotations before it end
at that place, and otherwise it is scanned again, so a look-alike costs time, never a value.
"""

import codecs
import functools
import io
import json
import os
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from hotcoco._data.file_table import FileTable, Outlines, ScannedAnnotations
from hotcoco._data.shapes import ORIENTED_BOX
from hotcoco._data.table import Column, Record, usual_width
from hotcoco._kernels.io import coco_json
from hotcoco._kernels.io.coco_json import FIELDS, ColumnBuffer
from hotcoco._kernels.io.outlines import parse_header
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco._utils.parallel import assembly_line, thread_count
from hotcoco._utils.progress import progress
from hotcoco.io._sources.files import Readable, as_stored, can_be_read_again, name_of, open_contents, parse_json

PIECE_BYTES = 1 << 20
_LONGEST_ANNOTATION = 16 << 20  # Past this, the text is more likely broken, and `json` should say how.
_PADDING = bytes(coco_json.TEXT_PADDING)
_KEY = b'"annotations"'
_PLACEHOLDER = "\0the annotations"
_BULKY_FIELDS = ("segmentation", "keypoints")


class Scan(NamedTuple):
    """`header` is the rest of a ground-truth file, with None for its annotations. A file of results has none."""

    header: dict[str, Any] | None
    table: FileTable

    def records(self) -> list[Record]:
        return self.table.records()

    def parsed(self) -> Any:
        """Give the whole file, as `json` does."""
        return self.records() if self.header is None else {**self.header, "annotations": self.records()}


class _Declined(Exception):
    """The text is not plain, well-formed COCO: it is for `json` to read or to refuse."""


def scan_file(path: FilePath, fields: Iterable[str] | None = None) -> tuple[str, Any]:
    """Give a file's name, and its `Scan`, or else its parsed contents.

    Without `fields`, the table can build every annotation, and never opens the file again. With them, it keeps
    no masks, keypoints or unknown members but those named, and reads the file again if it is asked for more.
    """
    name, wanted = name_of(path), set(fields) if fields is not None and can_be_read_again(path) else None
    scan_again = functools.partial(_scan_again, os.path.abspath(path), _version_of(path))
    with open_contents(path) as file:
        scanned = scan(name, file, wanted, scan_again)
        if scanned is not None:
            return name, scanned
        file.seek(0)
        return name, parse_json(name, file.read())


def _version_of(path: FilePath) -> tuple[int, ...] | None:
    """A copy can keep a file's size and its time of writing, but not its time of change or its inode."""
    if not can_be_read_again(path):
        return None
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _scan_again(path: FilePath, version: tuple[int, ...] | None) -> FileTable:
    name, scanned = scan_file(path)
    if _version_of(path) != version or not isinstance(scanned, Scan):
        raise InputError(f"{name}: the file changed while it was being scored. Score it once it is written")
    return scanned.table


def scan(
    name: str, file: Readable, fields: Collection[str] | None = None, scan_again: Callable[[], FileTable] | None = None
) -> Scan | None:
    """Scan an open file, or give None for one that only `json` can settle."""
    size = as_stored(file).seek(0, io.SEEK_END)
    as_stored(file).seek(0)
    try:
        head, (opening, first, first_end, depth) = _read_head(file)
        new_buffer = _buffer_maker(_parsed(name, b"[" + head[first:first_end] + b"]"), fields, depth)
        array = _ArrayReader(file, size, new_buffer)
        array.read(name, bytes(head[first:]))
        header = _parse_header(name, [head[:opening], json.dumps(_PLACEHOLDER).encode(), *array.after])
    except _Declined:
        return None
    columns = {field: Column(*arrays) for field, arrays in array.rows.columns().items()}
    keeps_others = fields is None or not set(fields) <= set(FIELDS)
    outlines = Outlines(*array.rows.outline_arrays())
    del array  # So that the ids' columns are freed as soon as they are numbered.
    annotations = ScannedAnnotations.of(name, columns, outlines, keeps_others, None if fields is None else scan_again)
    return None if annotations is None else Scan(header, FileTable(annotations))


def _read_head(file: Readable) -> tuple[bytearray, tuple[int, int, int, int]]:
    """Read until the first annotation is whole, and little further: one thread scans what this has read.

    Each try starts from the first byte, so a later one waits for the key, and then for a quarter more text.
    """
    head, next_try, saw_key = bytearray(), 0, False
    while True:
        head += (more := file.read(max(PIECE_BYTES // 16, 1)) or b"")
        is_first_key = not saw_key and _KEY in head[-len(more) - len(_KEY) :]
        saw_key |= is_first_key
        if more and not is_first_key and (len(head) < next_try or (next_try and not saw_key and head[:1] == b"{")):
            continue
        head += _PADDING
        found = coco_json.find_annotations(head)
        del head[-len(_PADDING) :]
        if found:
            return head, found
        if not more:
            raise _Declined
        next_try = len(head) + len(head) // 4


def _parsed(name: str, text: bytes) -> Any:
    try:
        return parse_json(name, text)
    except ValueError:
        raise _Declined from None


def _buffer_maker(first_records: list[Any], fields: Collection[str] | None, depth: int) -> Callable[[], ColumnBuffer]:
    keypoint_values = usual_width(first_records, "keypoints", 1)
    corner_values = min(usual_width(first_records, ORIENTED_BOX.field, 1), ORIENTED_BOX.width)
    if fields is None:
        return functools.partial(ColumnBuffer, FIELDS, True, depth, keypoint_values, corner_values)
    # Any other annotation takes its area from its mask or its keypoints.
    has_area = any(isinstance(each, dict) and each.get("bbox" if depth == 1 else "area") for each in first_records)
    kept = [field for field in FIELDS if field in fields or field not in _BULKY_FIELDS or not has_area]
    kept = [field for field in kept if field != ORIENTED_BOX.field or field in fields]
    keeps_others = not set(fields) <= set(FIELDS)
    widths = keypoint_values if "keypoints" in kept else 0, corner_values if ORIENTED_BOX.field in kept else 0
    return functools.partial(ColumnBuffer, kept, keeps_others, depth, *widths)


def _scan_text(rows: ColumnBuffer, text: bytes | memoryview, start: int) -> int:
    """Append annotations for as long as they are whole, and give the position reached."""
    reached, saw_non_ascii = rows.scan(text, start)
    if saw_non_ascii:
        try:
            codecs.utf_8_decode(text[start:reached], "surrogatepass", True)
        except UnicodeDecodeError:
            raise _Declined from None
    return reached


class _Piece:
    """One thread's piece of the file, and the annotations between `start` and `end` in it."""

    def __init__(self, rows: ColumnBuffer) -> None:
        self.rows, self.buffer = rows, np.empty(PIECE_BYTES + len(_PADDING), np.uint8).data
        self.size = self.start = self.end = self.stored_bytes = 0  # The last counts from the start of the file.

    def read(self, file: Readable) -> bool:
        self.size, self.stored_bytes = file.readinto(self.buffer[: -len(_PADDING)]) or 0, as_stored(file).tell()
        self.buffer[self.size : self.size + len(_PADDING)] = _PADDING
        return self.size > 0

    def scan(self) -> None:
        text = self.buffer[: self.size + len(_PADDING)]
        self.rows.clear()
        self.start = coco_json.find_boundary(text)
        self.end = _scan_text(self.rows, text, self.start)


class _ArrayReader:
    """Reads the array of annotations into `rows`, and what follows its closing bracket into `after`."""

    def __init__(self, file: Readable, size: int, new_buffer: Callable[[], ColumnBuffer]) -> None:
        self._file, self._size, self._new_buffer = file, size, new_buffer
        self.rows = new_buffer()
        self.after: list[bytes] = []
        self._unfinished = b""  # The text since the last whole annotation.
        self._steps_shown = 0

    def read(self, name: str, first_bytes: bytes) -> None:
        self._scan_seam(first_bytes)
        count = self._size // PIECE_BYTES + 1
        pieces = [_Piece(self._new_buffer()) for _ in range(min(thread_count(), count))]
        with progress(f"Reading {os.path.basename(name)}", count, "MB") as advance:
            assembly_line(pieces, self._read_piece, _Piece.scan, functools.partial(self._join, advance))
        if not self.after:
            raise _Declined
        self.after.append(self._file.read())

    def _read_piece(self, piece: _Piece) -> bool:
        return not self.after and piece.read(self._file)

    def _join(self, advance: Callable[[], object], piece: _Piece) -> None:
        text = piece.buffer[: piece.size]
        self._scan_seam(text[: piece.start + 1])
        if piece.start < piece.size and self._unfinished == b"{":
            self.rows.extend(piece.rows, 1.25 * max(self._size / piece.stored_bytes, 1))
            self._leave(bytes(text[piece.end :]))
        else:
            self._scan_seam(text[piece.start + 1 :])
        while self._steps_shown < piece.stored_bytes // PIECE_BYTES:
            self._steps_shown += 1
            advance()

    def _scan_seam(self, more: bytes | memoryview) -> None:
        """Go on from the last whole annotation."""
        if self.after:
            self.after.append(bytes(more))
            return
        text = b"".join((self._unfinished, more, _PADDING))
        self._leave(text[_scan_text(self.rows, text, 0) : -len(_PADDING)])

    def _leave(self, rest: bytes) -> None:
        self._unfinished = rest
        if rest.startswith(b"]"):
            self.after.append(rest[1:])
        elif len(rest) > _LONGEST_ANNOTATION:
            raise _Declined


def _parse_header(name: str, parts: list[bytes | bytearray]) -> dict[str, Any] | None:
    try:
        header: Any = parse_header(b"".join([*parts, _PADDING]))
    except ValueError:
        header = _parsed(name, b"".join(parts))
    if header == _PLACEHOLDER:
        return None
    if header["annotations"] != _PLACEHOLDER:  # A later key of the same name replaces the annotations.
        raise _Declined
    return {**header, "annotations": None}
