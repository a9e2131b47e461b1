"""A `Dataset` taken apart for a writer, with a count of what the format cannot hold, and the writing of its files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hotcoco._data import fields, units
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import NOMINAL_SIDE, Dataset
from hotcoco._data.file_table import FileTable
from hotcoco._data.table import Record, Rows, Table, sorted_ids
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath, write_file, write_folder
from hotcoco.io._formats import FILE_FORMATS
from hotcoco.io._formats.building import Floats
from hotcoco.io._names import stem_of

Files: TypeAlias = str | Mapping[str, str]
"""The text of one file, or that of several by their paths in a folder."""

_ALWAYS_HELD = ("id", "image_id", "category_id", "bbox", "area", "score", "num_keypoints", "file_name")
_WORDS = {
    "segmentation": "masks",
    "obb": "oriented boxes",
    "iscrowd": "crowd flags",
    "difficult": "difficult flags",
    "is_group_of": "group flags",
}
_NOT_IN_A_FILE_NAME = re.compile(
    r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]|^\.|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I
)
_FORMAT_OF_SUFFIX = {".json": "coco", ".xml": "cvat", ".csv": "open-images"}
_LONGEST_STEM = 230  # In bytes. A file's name has at most 255.


def records_of(table: Table) -> list[Record]:
    """Give a new dict for each annotation."""
    if isinstance(table, ArrayTable):
        records: list[Record] = [{} for _ in range(len(table))]
        for field, column in table.filled_columns().items():
            for record, value, kind in zip(records, column.as_python(), column.kinds.tolist(), strict=True):
                if kind:
                    record[field] = value
    else:
        records = table.records() if isinstance(table, FileTable) else [dict(each) for each in table.records]  # type: ignore[attr-defined]
        if not (boxes := table.column("bbox")).is_unparsed().any():  # They may have been derived, or changed in units.
            for record, box in zip(records, boxes.values.tolist(), strict=True):
                record["bbox"] = record["bbox"] if np.array_equal(record.get("bbox", ()), box) else box
    rows = np.arange(len(table), dtype=np.int32)
    labels = zip(records, table.images.of_rows(rows), table.categories.of_rows(rows), strict=True)
    return [record | {"image_id": image, "category_id": category} for record, image, category in labels]


def number(value: float) -> str:
    """Spell a number without the last digits' noise, and without an exponent."""
    return f"{value:.10f}".rstrip("0").rstrip(".") if round(value, 10) else "0"


def numbers(values: Iterable[float]) -> str:
    return " ".join(map(number, values))


class Export:
    """What a writer reads. `shape` is the `iou_type` that the user chose, for a format that holds one kind."""

    def __init__(self, dataset: Dataset, format: str, shape: str | None, split: str | None) -> None:
        self.dataset, self.format, self.shape, self.split = dataset, format, shape, split
        self.table, self.records = dataset.annotations, records_of(dataset.annotations)
        self.images: dict[Any, Record] = dict(dataset.images)
        self.images |= {each: {} for each in self.table.images.ids if each not in dataset.images}
        unlisted = sorted_ids([each for each in self.table.categories.ids if each not in dataset.categories])
        listed = dataset.categories if dataset.counts_classes else sorted_ids(dataset.categories)
        self.names = {each: str(dataset.categories.get(each, {}).get("name", each)) for each in [*listed, *unlisted]}
        self.rows: dict[Any, list[int]] = defaultdict(list)
        for row, record in enumerate(self.records):
            self.rows[record["image_id"]].append(row)
        self.notes: Counter[str] = Counter()

    def note(self, what: str, count: int = 1) -> None:
        """Count something that is left out or changed."""
        if count:
            self.notes[what] += count

    def note_fields_other_than(self, *held: str) -> None:
        lost = Counter(
            field
            for record in self.records
            for field, value in record.items()
            if field not in held and field not in _ALWAYS_HELD and _says_something(value)
        )
        for field, count in lost.items():
            self.note(
                f"{_WORDS.get(field, field if field == 'keypoints' else f'{field!r} fields')} are left out", count
            )

    def note_unlisted(self, *, images: bool = False, classes: bool = False) -> None:
        """For a format that knows images or classes only through their objects."""
        if not self.dataset.has_scores:
            self.note("images without objects are left out", images * (len(self.images) - len(self.table.images.ids)))
            self.note(
                "classes without objects are left out", classes * (len(self.names) - len(self.table.categories.ids))
            )

    def _all(self) -> Rows:
        return np.arange(len(self.table), dtype=np.int32)

    def _finite(self, values: Floats, what: str) -> Floats:
        if not (is_finite := np.isfinite(values)).all():
            raise InputError(
                f"{self.table.describe(int(np.argwhere(~is_finite)[0, 0]))} has a {what} that is not finite"
            )
        return values

    def boxes(self) -> Floats:
        """Give each row's box as x, y, width and height."""
        return self._finite(fields.boxes(self.table, self._all).values, "box")

    def corners(self) -> Floats:
        boxes = self.boxes()
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])

    def scores(self) -> list[str]:
        """Spell each score in full, so that no two come to tie."""
        return list(map(repr, self._finite(fields.numbers(self.table, "score", self._all), "score").tolist()))

    def flags(self, *names: str) -> list[int]:
        """Say for each row whether any of these fields is set."""
        found = [fields.flags(self.table, name, self._all, int) for name in names]
        return list(np.any(found, axis=0).astype(int).tolist())

    def polygons(self, row: int) -> list[Floats]:
        """Give a row's polygons as arrays of points. An RLE has none."""
        shape = self.records[row].get("segmentation")
        parts = [self.points(row, "segmentation", each) for each in shape] if isinstance(shape, list | tuple) else []
        return [part for part in parts if len(part) >= 3]

    def points(self, row: int, field: str, values: Any, size: int = 2) -> Floats:
        try:
            points = np.array(values, np.float64).reshape(-1, size)
            if np.isfinite(points).all():
                return points
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self.table.describe(row)}, {field}: expected {size} finite numbers for each point")

    def quadrilateral(self, row: int) -> Floats | None:
        """Give a row's oriented box as four points, if it has one in any spelling."""
        for field in ("obb", "poly"):
            if len(corners := self.points(row, field, self.records[row].get(field, ()))) == 4:
                return corners
        parts = self.polygons(row)
        return parts[0] if [len(part) for part in parts] == [4] else None

    def quadrilaterals(self) -> Floats:
        """Give eight numbers for each row: its oriented box, or else its box, clockwise from the top left."""
        found = [self.quadrilateral(row) for row in range(len(self.records))]
        bare = np.array([row for row, each in enumerate(found) if each is None], np.int32)
        corners = box_corners(fields.boxes(self.table, lambda: bare).values).reshape(-1, 4, 2)[:, [0, 3, 2, 1]]
        for row, each in enumerate(found):
            corners[row] = corners[row] if each is None else each
        self.note("masks are left out", sum(_says_something(self.records[row].get("segmentation")) for row in bare))
        return self._finite(corners.reshape(-1, 8), "box")

    def require_pixels(self) -> None:
        if not self.dataset.in_pixels:
            raise InputError(
                f"{self.dataset.name} gives fractions of the image, and {self.format} needs pixels. "
                + units.NAME_THE_IMAGES
            )

    def sizes(self) -> Floats:
        """Give what divides each row's x and y into fractions of its image."""
        if not self.dataset.in_pixels:
            return np.full((len(self.table), 2), NOMINAL_SIDE)
        return units.sizes_by_row(self.table, self.images, f"{self.format} holds fractions of that size")

    def file_name(self, image: Any) -> str:
        record = self.images[image]
        return str(record.get("file_name") or str(record.get("coco_url") or image).rpartition("/")[2])

    def stems(self, *, as_files: bool = True, as_words: bool = False) -> dict[Any, str]:
        return self.spelled({each: stem_of(self.file_name(each)) for each in self.images}, "image", as_files, as_words)

    def spelled(self, names: Mapping[Any, str], what: str, as_files: bool, as_words: bool) -> dict[Any, str]:
        """Make names fit to be a file's stem, which leads to no other folder, or to be a field of a line."""
        spelled: dict[Any, str] = {}
        owners: dict[str, Any] = {}
        for each, name in names.items():
            safe = re.sub(r"\s+|^#", "-", name) if as_words else name
            if as_files:
                safe = _NOT_IN_A_FILE_NAME.sub("_", safe).encode()[:_LONGEST_STEM].decode(errors="ignore")
            spelled[each] = safe = safe or "_"
            self.note(f"{what} names are changed, to fit a file's name or a line", safe != name)
            if (first := owners.setdefault(safe.lower() if as_files else safe, each)) != each:
                raise InputError(
                    f"{self.dataset.name}: the {what} ids {first!r} and {each!r} would both be called {safe!r} in "
                    f"{self.format}, which has only names. Rename one"
                )
        return spelled


def _says_something(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_says_something, value.values()))
    return bool(len(value) if isinstance(value, Collection) else value)


def format_of_target(target: FilePath, format: str | None) -> str:
    """Give the format that the user names, or else the one that a file's suffix stands for."""
    format = format or _FORMAT_OF_SUFFIX.get(Path(os.fsdecode(target).lower().removesuffix(".gz")).suffix)
    if format is None:
        raise InputError(f"{target} does not say which format to write. Name one with format= (--to)")
    if format not in FILE_FORMATS:
        raise InputError(f"format must be one of {', '.join(FILE_FORMATS)}, not {format!r}")
    return format


def write_files(files: Files, target: Path, *, overwrite: bool) -> list[Path]:
    """Write all files, or none. Give the others of their kind that lie among them."""
    if isinstance(files, str):
        target.parent.mkdir(parents=True, exist_ok=True)
        write_file(target, _encoded(files, target.name), overwrite=overwrite)
        return []
    write_folder(target, {name: _encoded(text, name) for name, text in files.items()}, overwrite=overwrite)
    written = {target / name for name in files}
    kinds = {(path.parent, path.suffix) for path in written}
    return sorted(path for folder, suffix in kinds for path in folder.glob(f"*{suffix}") if path not in written)


def _encoded(text: str, file_name: str) -> bytes:
    contents = text.encode(errors="replace")
    if not file_name.lower().endswith(".gz"):
        return contents
    import gzip

    return gzip.compress(contents, mtime=0)
