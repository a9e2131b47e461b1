"""MOTChallenge's files: a row for each tracked box or mask, `seqinfo.ini`, sequence maps, and the folders of these.

Columns are found by the names of the one table reader or, without names, in MOTChallenge's order.
"""

import configparser
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.arrays import BoxFormat
from hotcoco._kernels.tracking.numbers import plain_numbers
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.io._sources.files import name_of, read_utf8
from hotcoco.io._sources.folders import files_in, folders_in
from hotcoco.io._sources.tables.headings import KNOWN, box_columns, key_of, plain
from hotcoco.io._sources.tables.opening import Header, is_frame, read_sheet, sheet_of_frame, sheet_of_text
from hotcoco.io._sources.tables.sheet import Sheet

ORDER = ("frame", "id", "x", "y", "width", "height", "mark", "class")
MASK_ORDER = ("frame", "id", "class", "height", "width", "counts")  # Of MOTS, with the size of the image.
LARGEST_EXACT = 2**53 - 1  # Above it, two whole numbers may be one float.

_NEEDED = 6
_FIELD_BYTES = 32  # The longest spelling of a double that anyone needs has 26.
_TITLE_LINES = 20  # A header is looked for among so many.
_TABLES = (".parquet", ".jsonl", ".jsonl.gz")
_COMMENT = re.compile(r"#(?![A-Z][^\sa-z]*[,;\t])")  # A first cell such as #N/A starts no comment.
_KITTI_FOLDER = "label_02"
_KITTI_SEQUENCE = re.compile(r"^(\d+) +\S+ +\d+ +(\d+) *$", re.MULTILINE)  # Its number and its last frame.
_MASK_ROW = re.compile(r"\s*(\d+ ){5}\S*[^\s\d.,eE+-]\S* *(\n|$)")


class Columns(NamedTuple):
    """A table of tracks, and which of its columns holds what."""

    sheet: Sheet
    keys: dict[str, str]  # By the roles of `ORDER` or `MASK_ORDER`. The mark and the class may be absent.
    box_format: BoxFormat = "xywh"
    warning: str | None = None


def read_columns(source: Any, label: str, *, is_gt: bool, as_masks: bool = False) -> Columns:
    """Read a file, a data frame or an array of rows. A string is a path."""
    if isinstance(source, str) and not source.lower().endswith(_TABLES):
        return _of_text(label, read_utf8(source), is_gt, as_masks)
    if isinstance(source, str):
        sheet = read_sheet(source)
    elif is_frame(source):
        sheet = sheet_of_frame(source, label)
    else:
        return _of_array(source, label, is_gt)
    return _columns(sheet, list(sheet.headings.values()), label, is_gt) if len(sheet) else _of_array([], label, is_gt)


def _of_array(rows: Any, label: str, is_gt: bool) -> Columns:
    expected = f"{label} must be rows of numbers that start with frame, id, x, y, width, height"
    try:
        table = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{expected}: {error}") from None
    if table.shape[:1] == (0,):
        table = np.empty((0, _NEEDED))
    if table.ndim != 2 or table.shape[1] < _NEEDED:
        raise InputError(f"{expected}, but its shape is {table.shape}")
    return _columns(_sheet_of(table.T, label, np.arange(len(table)), "row"), None, label, is_gt)


def _sheet_of(arrays: Collection[Any], name: str, places: NDArray[np.int64], unit: str) -> Sheet:
    columns = dict(zip(_numbered(len(arrays)), arrays, strict=True))
    return Sheet.of(name, columns, columns.__getitem__, places, unit=unit)


def _numbered(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


def _of_text(name: str, text: str, is_gt: bool, as_masks: bool) -> Columns:
    if as_masks or _MASK_ROW.match(text):
        return _of_masks(name, text.split("\n"))
    lines = [line.rstrip(",;\t ") for line in text.split("\n")]
    number, names = _header(lines)
    lines[:number] = [""] * number
    if "#" in text:
        lines = ["" if _COMMENT.match(line) else line for line in lines]
    first_row = next(filter(None, lines), "")
    delimiter = _delimiter(first_row)
    width = max(len(names or ()), len(ORDER))
    count = len(_fields(first_row))
    numbers = _plain_numbers(lines, delimiter, range(width) if count >= width else None) if count >= _NEEDED else None
    if numbers is not None:
        sheet = _sheet_of(numbers.T, name, 1 + np.flatnonzero(list(map(bool, lines))), "line")
    else:
        rows = lines if delimiter else ["\t".join(line.split()) for line in lines]
        sheet = sheet_of_text(name, "\n".join(rows), Header(0, delimiter or "\t", _numbered(width)), is_ragged=True)
    return _columns(sheet, names, f"{name}, line {number}", is_gt)


def _of_masks(name: str, lines: list[str]) -> Columns:
    """An RLE's string may hold any punctuation but spaces."""
    places = 1 + np.flatnonzero(list(map(bool, map(str.strip, lines))))
    rows = [lines[place - 1].rsplit(maxsplit=1) for place in places.tolist()]
    width = len(MASK_ORDER) - 1
    table: NDArray[Any] | None = _plain_numbers([row[0] for row in rows], None, None) if rows else None
    if table is None or table.shape[1] != width:
        heads = [row[0].split() for row in rows]
        for place in [place for place, head in zip(places, heads, strict=True) if len(head) != width][:1]:
            raise InputError(f"{name}, line {place}: a row of MOTS has {', '.join(MASK_ORDER)}, with spaces between")
        table = np.array(heads, object).reshape(-1, width)
    sheet = _sheet_of([*table.T, np.array([row[1] for row in rows], object)], name, places, "line")
    return Columns(sheet, dict(zip(MASK_ORDER, sheet.headings, strict=True)))


def _plain_numbers(lines: list[str], delimiter: str | None, columns: range | None) -> NDArray[np.float64] | None:
    """Read rows that are all plain numbers, which is faster than the table reader. None for any others.

    Without `columns`, all rows must be as long as the first.
    """
    try:
        rows = filter(None, lines)
        fields = np.loadtxt(rows, f"S{_FIELD_BYTES}", delimiter=delimiter, comments=None, usecols=columns, ndmin=2)
        numbers = plain_numbers(fields)
        is_unusual = np.isnan(numbers)
        numbers[is_unusual] = fields[is_unusual].astype(np.float64)
    except ValueError:
        return None
    may_be_cut_short = (np.char.str_len(fields[is_unusual]) == _FIELD_BYTES).any()
    return None if may_be_cut_short else numbers


def _header(lines: list[str]) -> tuple[int, list[str] | None]:
    """Count the lines of a title and a header, and give the header's names."""
    worded: list[tuple[int, list[str], int]] = []
    for number, line in enumerate(lines, 1):
        is_comment = line.startswith("#")
        names = _fields(line.lstrip("# ").rpartition(":")[2] if is_comment else line)
        known = [plain(name) in KNOWN for name in names]
        if sum(known[:_NEEDED] if is_comment else known) >= _NEEDED:
            return number, names
        if not line or _COMMENT.match(line):
            continue
        numbers = sum(bool(re.fullmatch(r"[-+]?\.?\d[\d.,eE+-]*", name)) for name in names[:_NEEDED])
        if 2 * numbers <= _NEEDED and len(worded) < _TITLE_LINES:
            worded.append((number, names, numbers))
        elif len(worded) == 1 and not worded[0][2]:  # One line of words above the first row.
            number, names, _ = worded[0]
            is_header = len(names) >= _NEEDED or set(map(plain, names)) <= KNOWN
            return number, names if is_header else None
        else:
            break
    return 0, None  # Any other words are refused as rows.


def _delimiter(line: str) -> str | None:
    """Give a line's delimiter, or None for any white space. Beside the first two, a comma is a decimal one."""
    if ";" in line:
        return ";"
    if re.search(r"\w\t", line):  # Tabs mixed with spaces are white space. Alone, two tabs enclose an empty field.
        return None if re.search(r"\d +[-+\d]", line) else "\t"
    return "," if "," in line else None


def _fields(line: str) -> list[str]:
    return [field.strip(' \t"') for field in line.split(_delimiter(line))]


def _columns(sheet: Sheet, names: Sequence[Any] | None, place: str, is_gt: bool) -> Columns:
    """Follow the names. Where they say nothing against MOTChallenge's order, follow that."""
    positions, box_format = _named_positions([plain(name) for name in names or ()])
    warning = None
    if names is None or not positions:
        warning = None if names is None else _unknown_names(names, place)
        positions = {role: position for position, role in enumerate(ORDER)}
    elif is_gt and list(positions.values())[:_NEEDED] == list(range(_NEEDED)):
        for position in range(_NEEDED, min(len(names), len(ORDER))):
            if plain(names[position]) not in KNOWN | {"z", "visibility", "vis", "truncation", "occlusion"}:
                positions.setdefault(ORDER[position], position)
    if not is_gt:
        positions.pop("mark", None)  # A tracker's confidence is not read.
    in_order, keys = list(sheet.headings), {}
    for role, position in positions.items():
        if role in ORDER[:_NEEDED] and position >= len(in_order):
            raise InputError(f"{place}: the rows have {len(in_order)} columns, and the {role} is in a later one")
        if role in ORDER[:_NEEDED] or (position < len(in_order) and _is_filled(sheet, in_order[position], position)):
            keys[role] = in_order[position]
    return Columns(sheet, keys, box_format, warning)


def _named_positions(keys: list[str]) -> tuple[dict[str, int], BoxFormat]:
    frame, track, box = key_of("frame", keys), key_of("track", keys), box_columns(keys)
    if not (frame and track and box):
        return {}, "xywh"
    found = zip(ORDER, [frame, track, *box.keys, key_of("mark", keys), key_of("class id", keys)], strict=True)
    return {role: keys.index(key) for role, key in found if key}, box.box_format


def _unknown_names(names: Sequence[Any], place: str) -> str | None:
    """Refuse names that contradict MOTChallenge's order. Give a warning unless they only number the columns."""
    keys = [plain(name) for name in names[:_NEEDED]]
    shown = ", ".join(str(name)[:24] for name in names[:10])
    usual = ["frame", "id", "x", "y", "w", "h"]
    meant = [key if key in KNOWN else "frame" if "frame" in key else own for key, own in zip(keys, usual, strict=False)]
    if _named_positions(meant) != _named_positions(usual):
        raise InputError(
            f"{place}: the columns must be named frame, id, and either x, y, width, height, or x1, y1, x2, y2, "
            f"or cx, cy, width, height. They are named {shown}"
        )
    if box_columns(keys) or "".join(key.lstrip("columnfv") for key in keys) in ("012345", "123456"):
        return None
    return (
        f"{place}: the columns named {shown} are read by position, as frame, id, x, y, width, height. "
        "Give them those names, or x1, y1, x2, y2 if they are corners"
    )


def _is_filled(sheet: Sheet, key: str, position: int) -> bool:
    """An optional column may be empty throughout. A column of names after MOTChallenge's eight is a note."""
    first = sheet.cells(key)[:1].tolist()
    is_note = position >= len(ORDER) and any(str(cell).strip()[:1].isalpha() for cell in first)
    return not is_note and not sheet.is_missing(key).all()


def ground_truth_files(folder: FilePath) -> dict[str, str]:
    """Find each sequence's `gt/gt.txt`, compressed or not. Masks also come as one folder of `SEQUENCE.txt`."""
    flat_names = "instances_txt", _KITTI_FOLDER
    for flat in Path(os.path.abspath(folder)), *(Path(folder, name) for name in flat_names):
        if flat.name in flat_names and flat.is_dir():
            return tracker_files(flat)
    files = {}
    for name in folders_in(folder):
        for file in Path(folder, name, "gt", "gt.txt.gz"), Path(folder, name, "gt", "gt.txt"):
            if file.is_file():
                files[name] = str(file)
    return files


def tracker_files(folder: FilePath) -> dict[str, str]:
    """Find each sequence's file. TrackEval keeps them in `data`, and writes its summaries beside that folder."""
    files = files_in(folder, (".txt", ".txt.gz"))
    if Path(folder, "data").is_dir() and all(file.endswith("_summary.txt") for file in files):
        files = files_in(Path(folder, "data"), (".txt", ".txt.gz"))
    return {sequence_of(file): file for file in reversed(files)}  # A plain file replaces its compressed copy.


def sequence_of(path: str) -> str:
    """Name the sequence of `NAME.txt`, or of `NAME/gt/gt.txt`."""
    file = Path(os.path.abspath(path.removesuffix(".gz")))
    return file.parent.parent.name if file.stem == file.parent.name == "gt" else file.stem


def is_in_kitti_layout(gt_path: str) -> bool:
    return Path(os.path.abspath(gt_path)).parent.name == _KITTI_FOLDER


def length_of(gt_path: str) -> int | None:
    """Read the number of frames, if the sequence's `seqinfo.ini` or one of KITTI's sequence maps states it."""
    folder = Path(os.path.abspath(gt_path)).parent
    if folder.name == _KITTI_FOLDER:
        for seqmap in sorted(folder.parent.glob("evaluate_mots.seqmap.*")):
            for number, last_frame in _KITTI_SEQUENCE.findall(read_utf8(seqmap)):
                if number.zfill(4) == sequence_of(gt_path):
                    return int(last_frame) + 1
    path = folder.parent / "seqinfo.ini"
    if folder.name != "gt" or not path.exists():
        return None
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
    """Read the names in a sequence map: one on each line, under an optional header `name`, or as KITTI has them."""
    text = _KITTI_SEQUENCE.sub(lambda row: row[1].zfill(4), read_utf8(path))
    names = [name for line in text.splitlines() if (name := line.partition(",")[0].strip())]
    if names and names[0].lower() == "name":
        del names[0]
    if not names:
        raise InputError(f"{name_of(path)} lists no sequences")
    return names
