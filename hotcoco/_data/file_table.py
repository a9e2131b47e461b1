"""The annotations of a JSON file, as columns. Its dicts are built from those, and from the outlines of the rest."""

import functools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import LABEL_FIELDS, Categorical, Column, DictTable, Record, Rows, SizeLookup, Table
from hotcoco._kernels.io.coco_json import FIELDS
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.io.outlines import FieldValues, RecordBuilder, join_members
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.parallel import thread_map

_WORTH_A_THREAD = 200_000  # Rows.


class Outlines(NamedTuple):
    """What the columns do not say of each annotation, as `_kernels/io/coco_json.pyx` describes it."""

    text: NDArray[np.uint8]
    starts: NDArray[np.int64]
    first_rows: Rows  # Rows share an outline until the next one's first.

    def of_rows(self, rows: Rows) -> Rows:
        return (np.searchsorted(self.first_rows, rows, "right") - 1).astype(np.int32)

    def members(self, field: str) -> list[Record]:
        """Give a dict for each outline, with this field if its value is written there."""
        key = f'"{field}"'.encode(errors="surrogatepass")
        members: list[Record] = json.loads(join_members(self.text, self.starts, key))
        return members


@dataclass(frozen=True)
class ScannedAnnotations:
    """All that a scan keeps of a file's annotations. Every table that is made from them shares it."""

    name: str
    columns: dict[str, Column]  # Without the ids that are all integers, which `labels` has.
    labels: dict[str, Categorical]
    outlines: Outlines
    keeps_others: bool  # Whether the outlines have the members that no column is for.
    scan_again: "Callable[[], FileTable] | None"  # For what was left out.

    @classmethod
    def of(
        cls,
        name: str,
        columns: dict[str, Column],
        outlines: Outlines,
        keeps_others: bool,
        scan_again: "Callable[[], FileTable] | None",
    ) -> "ScannedAnnotations | None":
        """Number the images and categories. None if an annotation lacks one, or has a list or an object for it."""
        if not all(columns[field].kinds.all() for field in LABEL_FIELDS):
            return None

        def numbered(field: str) -> Categorical:
            return Categorical.of(_with_objects(columns[field], field, outlines))

        each = thread_map if len(columns["image_id"].kinds) > _WORTH_A_THREAD else map
        try:
            labels = dict(zip(LABEL_FIELDS, each(numbered, LABEL_FIELDS), strict=True))
        except TypeError:
            return None
        for field in LABEL_FIELDS:
            if columns[field].is_whole():
                del columns[field]
        return cls(name, columns, labels, outlines, keeps_others, scan_again)

    def __len__(self) -> int:
        return len(self.labels["image_id"].codes)

    @functools.cached_property
    def in_full(self) -> "FileTable":
        """The same annotations with nothing left out."""
        assert self.scan_again is not None
        return self.scan_again()

    def records(self, rows: list[int]) -> list[Record]:
        records = self._builder.build(rows)
        return self.in_full.records(rows) if records is None else records

    def record(self, row: int) -> Record:
        return self.records([range(len(self))[row]])[0]

    @functools.cached_property
    def _builder(self) -> RecordBuilder:
        values = {
            field: FieldValues(field, *self.columns[field][:2]) for field in self.columns if field != "segmentation"
        }
        for field in self.labels.keys() - values.keys():
            ids = np.array(self.labels[field].ids, np.float64)
            values[field] = FieldValues(field, ids, np.full(len(ids), Kind.INTEGER, np.uint8), self.labels[field].codes)
        return RecordBuilder(self.outlines, [values.get(field) for field in FIELDS], len(self))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_builder"}


def _with_objects(column: Column, field: str, outlines: Outlines) -> Column:
    """Add the ids that are not numbers, such as strings."""
    if column.is_plain():
        return column
    objects = np.fromiter((member.get(field) for member in outlines.members(field)), object)
    return column._replace(objects=objects[outlines.of_rows(np.arange(len(column.kinds), dtype=np.int32))])


class FileTable(Table):
    """Annotations that were scanned from a file. Nothing can change them."""

    def __init__(self, annotations: ScannedAnnotations) -> None:
        super().__init__(annotations.name)
        self._annotations, self._labels = annotations, dict(annotations.labels)
        self._columns = {field: column for field, column in annotations.columns.items() if field not in LABEL_FIELDS}

    def __len__(self) -> int:
        return len(self._annotations if self.origin is None else self.origin)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FileTable":
        return self

    def _in_file(self, rows: Rows | list[int] | None = None) -> Rows:
        own = np.arange(len(self), dtype=np.int32) if rows is None else np.ascontiguousarray(rows, np.int32)
        return np.ascontiguousarray(self.in_whole(own), np.int32)

    def record(self, row: int) -> Record:
        return self._annotations.record(row if self.origin is None else self.origin[row])

    def records(self, rows: Rows | list[int] | None = None) -> list[Record]:
        """Build new dicts for these rows, or for all, as the file has them."""
        if isinstance(rows, list) and self.origin is None:
            return self._annotations.records(rows)
        return self._annotations.records(self._in_file(rows).tolist())

    def describe(self, row: int) -> str:
        if self._columns["id"].kinds[row] == Kind.ABSENT:  # No need to build the dict, which may mean a second scan.
            return f"{self.name}: annotation {self._in_file(np.array([row]))[0] + 1}"
        return super().describe(row)

    def load(self, fields: Iterable[str]) -> None:
        for field in fields:
            if field not in self._columns and field not in LABEL_FIELDS:
                self._columns[field] = self._read_column(field)

    def _read_column(self, field: str) -> Column:
        """Read a field that the scan made no column for."""
        annotations = self._annotations
        if field in FIELDS or not annotations.keeps_others:
            return annotations.in_full.column(field).take(self._in_file())
        members = DictTable(self.name, annotations.outlines.members(field))
        return members.column(field).take(annotations.outlines.of_rows(self._in_file()))

    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        spans, kinds, _ = self.column("segmentation")
        annotations = self._annotations
        holder = annotations if "segmentation" in annotations.columns else annotations.in_full._annotations
        return masks.set_from_text(holder.outlines.text, spans, kinds, rows, self.images.codes, sizes)
