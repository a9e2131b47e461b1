"""Annotations as columns, whether they came from a file or from dicts."""

import abc
import copy
import functools
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.compat import plain_objects
from hotcoco._kernels.io import dicts
from hotcoco._kernels.io.columns import Kind, kinds_in, number_distinct, translate
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import InputTypeError, MissingFieldError

Record: TypeAlias = dict[str, Any]
Rows: TypeAlias = NDArray[np.int32]
SizeLookup: TypeAlias = Mapping[int, tuple[Any, Any] | None]
SomeTable = TypeVar("SomeTable", bound="Table")

LABEL_FIELDS = ("image_id", "category_id")
_SHOWN_IN_RECORDS = (*LABEL_FIELDS, "id", "score", "file_name")
_MASK_FIELDS = ("segmentation", "segmentations")
_NEVER_VECTORS = (*_SHOWN_IN_RECORDS, "area", "iscrowd", "ignore", "difficult", "num_keypoints", *_MASK_FIELDS)
# Sets of kinds, as `kinds_in` gives them.
_INTEGERS, _FLOATS = 1 << Kind.INTEGER, 1 << Kind.FLOAT
_NO_NUMBERS = 1 << Kind.ABSENT | 1 << Kind.UNPARSED


def rows_where(flags: NDArray[Any]) -> Rows:
    return flags.ravel().nonzero()[0].astype(np.int32)


def sorted_ids(ids: Collection[Any]) -> list[Any]:
    """Sort ids, with numbers before strings."""
    try:
        return sorted(ids)
    except TypeError:
        return sorted(ids, key=lambda each: (isinstance(each, str), each))


class Column(NamedTuple):
    """One field. A row's value means something only if its `Kind` is a number."""

    values: NDArray[Any]
    kinds: NDArray[np.uint8]
    objects: NDArray[np.object_] | None = None  # Where they are kept, the values that are not plain.

    @classmethod
    def of(cls, values: NDArray[Any], kind: int) -> "Column":
        kinds = np.empty(len(values), np.uint8)
        kinds.fill(kind)  # `np.full` is slower on a small batch.
        return cls(values, kinds)

    @classmethod
    def of_objects(cls, objects: Sequence[Any]) -> "Column":
        column = cls.of(np.zeros(len(objects)), Kind.UNPARSED)
        return column._replace(objects=np.fromiter(objects, object, len(objects)))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        """Concatenate one or more columns of one form. An empty one may have any width."""
        values, kinds, objects = zip(*[part for part in parts if len(part.kinds)] or parts[:1], strict=True)
        joined = cls(np.concatenate(values), np.concatenate(kinds))
        if all(each is None for each in objects):
            return joined
        filled = [
            np.empty(len(own), object) if each is None else each for own, each in zip(kinds, objects, strict=True)
        ]
        return joined._replace(objects=np.concatenate(filled))

    def as_parsed(self) -> "Column":
        """Take the values of all rows as numbers, whatever they were read from."""
        return Column(self.values, np.where(self.is_unparsed(), np.uint8(Kind.FLOAT), self.kinds))

    def is_distinct(self) -> bool:
        return bool(np.diff(np.sort(self.values)).all())

    def take(self, rows: Rows | list[int]) -> "Column":
        return Column(self.values[rows], self.kinds[rows], None if self.objects is None else self.objects[rows])

    def equals(self, other: object) -> bool:
        if not isinstance(other, Column):
            return False
        same_numbers = np.array_equal(self.kinds, other.kinds) and np.array_equal(self.values, other.values)
        return same_numbers and (self.objects is None or self.as_python() == other.as_python())

    def is_unparsed(self) -> NDArray[np.bool_]:
        """Flag the rows that are absent, or hold no plain number."""
        flags: NDArray[np.bool_] = (self.kinds == int(Kind.ABSENT)) | (self.kinds == int(Kind.UNPARSED))
        return flags

    def as_python(self) -> list[Any]:
        """List the values as `json` gives them: an int stays an int."""
        if self.is_whole():
            values = self.values.astype(np.int64)
        elif self.objects is None and not kinds_in(self.kinds) & _INTEGERS:
            values = self.values.astype(np.float64, copy=False)
        else:
            values, whole = self.values.astype(object), self.kinds == int(Kind.INTEGER)
            values[whole] = self.values[whole].astype(np.int64)
            if self.objects is not None:
                np.copyto(values, self.objects, where=~whole & (self.kinds != int(Kind.FLOAT)))
        numbers: list[Any] = values.tolist()
        return numbers

    def is_plain(self) -> bool:
        """Say whether every row holds Python's own ints and floats."""
        return not kinds_in(self.kinds) & ~(_INTEGERS | _FLOATS)

    def is_whole(self) -> bool:
        """Say whether every row holds Python's own int."""
        return not kinds_in(self.kinds) & ~_INTEGERS

    def is_parsed(self) -> bool:
        """Say whether every row holds a number."""
        return not kinds_in(self.kinds) & _NO_NUMBERS


class Categorical:
    """Image ids or category ids, of any hashable type: a code for each row, and the id behind each code."""

    def __init__(self, codes: Rows, code_of: dict[Any, int], ids: list[Any] | None = None) -> None:
        self.codes, self.code_of = codes, code_of
        self.ids = list(code_of) if ids is None else ids

    @classmethod
    def of(cls, column: Column) -> "Categorical":
        if column.is_whole() or (column.is_plain() and not np.isnan(column.values).any()):
            codes, first_rows = number_distinct(column.values)
            if column.is_whole():
                ids = column.values.take(first_rows).astype(np.int64).tolist()
            else:
                ids = column.take(first_rows).as_python()
            return cls(codes, dict(zip(ids, itertools.count())), ids)
        return cls.of_ids(column.as_python())

    @classmethod
    def of_ids(cls, ids: Iterable[Any]) -> "Categorical":
        """Number each row's id, in the order in which the distinct ones first come."""
        code_of: dict[Any, int] = {}
        return cls(np.array([code_of.setdefault(each, len(code_of)) for each in ids], np.int32), code_of)

    def take(self, rows: Rows) -> "Categorical":
        return Categorical(self.codes[rows], self.code_of, self.ids)

    def equals(self, other: object) -> bool:
        return isinstance(other, Categorical) and self.ids == other.ids and np.array_equal(self.codes, other.codes)

    def as_python(self) -> list[Any]:
        return list(map(self.ids.__getitem__, self.codes.tolist()))

    def renamed(self, rename: Callable[[Any], Any]) -> "Categorical":
        return self.of_ids(map(rename, self.ids)).take(self.codes)

    def codes_of(self, ids: Iterable[Any]) -> list[int]:
        """Give each id's code, or -1 for one that no row has."""
        return plain_objects.codes_of(self.code_of, ids)

    def positions_among(self, codes: Sequence[int]) -> Rows:
        """Find where each row's code stands in `codes`, or -1."""
        positions = np.full(len(self.ids) + 1, -1, np.int32)
        positions[np.array(codes, np.intp)] = np.arange(len(codes))
        return translate(self.codes, positions)

    def rows_with(self, codes: Sequence[int]) -> Rows:
        """List the rows of each code in turn. After the first call, the cost follows the answer's size."""
        order, starts = self._groups
        if len(codes) == 1 and codes[0] >= 0:
            return order[starts[codes[0]] : starts[codes[0] + 1]].copy()
        return np.concatenate([order[:0], *(order[starts[code] : starts[code + 1]] for code in codes if code >= 0)])

    def of_rows(self, rows: Rows) -> list[Any]:
        return list(map(self.ids.__getitem__, self.codes[rows].tolist()))

    def first_row_of(self, wanted: Any) -> int:
        return int(np.argmax(self.codes == self.code_of[wanted]))

    @functools.cached_property
    def _groups(self) -> tuple[Rows, list[int]]:
        counts = np.bincount(self.codes, minlength=len(self.ids))
        return np.argsort(self.codes, kind="stable").astype(np.int32), [0, *np.cumsum(counts).tolist()]


class Table(abc.ABC):
    """Columns for what is plain, and each row's record for what is not."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.origin: Rows | None = None  # For a table made by `take`, its rows in the whole one.
        self.boxes_stand_for_masks = False  # True of box results, which `loadRes` gives a polygon.
        self.box_format: str | None = None  # How the user's arrays gave their boxes, where they had the choice.
        self.masks_are_checked = False  # True of mask results, which were decoded for their areas.
        self._columns: dict[str, Column] = {}
        self._labels: dict[str, Categorical] = {}

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def record(self, row: int) -> Record:
        """Give the annotation as it was given."""

    @abc.abstractmethod
    def load(self, fields: Iterable[str]) -> None:
        """Make these fields' columns ready, all in one pass."""

    @abc.abstractmethod
    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        """Hand these rows' segmentations to `masks`, and return the rows of an unusual form."""

    def column(self, field: str) -> Column:
        if field not in self._columns:
            self.load([field])
        return self._columns[field]

    def labels(self, field: str) -> Categorical:
        if field not in self._labels:
            self.load([field])
        return self._labels[field]

    @property
    def images(self) -> Categorical:
        return self.labels("image_id")

    @property
    def categories(self) -> Categorical:
        return self.labels("category_id")

    def replaced(self: SomeTable, **fields: Column | Categorical) -> SomeTable:
        """Make a table with other values in these fields."""
        table = copy.copy(self)
        table._columns = self._columns | {name: new for name, new in fields.items() if isinstance(new, Column)}
        table._labels = self._labels | {name: new for name, new in fields.items() if isinstance(new, Categorical)}
        return table

    def take(self: SomeTable, rows: Rows) -> SomeTable:
        table = copy.copy(self)
        table.origin = rows if self.origin is None else self.origin[rows]
        table._columns = {field: column.take(rows) for field, column in self._columns.items()}
        table._labels = {field: labels.take(rows) for field, labels in self._labels.items()}
        return table

    def in_whole(self, rows: Rows) -> Rows:
        return rows if self.origin is None else self.origin[rows]

    def describe(self, row: int) -> str:
        """Name an annotation in a message."""
        ids = self._columns.get("id")
        if ids is not None and ids.kinds[row] == Kind.INTEGER:
            return f"{self.name}: annotation {int(ids.values[row])}"
        record = self.record(row)
        if isinstance(record, Mapping) and "id" in record:
            return f"{self.name}: annotation {record['id']!r}"
        return f"{self.name}: annotation {(row if self.origin is None else self.origin[row]) + 1}"

    def missing(self, row: int, field: str) -> MissingFieldError:
        return MissingFieldError(f"{self.describe(row)} has no '{field}'")


class DictTable(Table):
    """Annotation dicts. Each field is read once, when it is first asked for."""

    def __init__(self, name: str, records: Iterable[Record], *, unwraps_labels: bool = False) -> None:
        """`unwraps_labels` reads a 0-d tensor as the id in it. To pycocotools each is an id of its own."""
        super().__init__(name)
        self._unwraps_labels = unwraps_labels
        self.records = dicts.private_list(records)

    def __len__(self) -> int:
        return len(self.records)

    def record(self, row: int) -> Record:
        return self.records[row]

    def load(self, fields: Iterable[str]) -> None:
        unread = [field for field in fields if field not in self._columns and field not in self._labels]
        if not unread:
            return
        readers = {field: self._reader(field) for field in unread}
        dicts.read_records(self.records, tuple(readers.values()), self.describe)
        for field, reader in readers.items():
            column = Column(reader.values, reader.kinds, reader.objects)
            if field in LABEL_FIELDS:
                self._labels[field] = self._labels_of(field, column)
            if field not in LABEL_FIELDS or not column.is_whole():
                self._columns[field] = column

    def as_labelled(self, field: str) -> Column | Categorical:
        """Give each row's own image id or category id. Codes stand for integers, but take 1.0 or True for 1."""
        labels = self.labels(field)
        return self._columns.get(field, labels)

    def unread(self) -> "DictTable":
        """Make a table of the same dicts, which reads them anew."""
        table = DictTable(self.name, ())
        table.records = self.records
        return table

    def _labels_of(self, field: str, column: Column) -> Categorical:
        if not column.is_parsed() and not column.kinds.all():
            raise self.missing(int(column.kinds.argmin()), field)
        if self._unwraps_labels and column.objects is not None:
            column = column._replace(objects=np.fromiter(map(_unwrapped, column.objects), object, len(self)))
        try:
            return Categorical.of(column)
        except TypeError as error:
            row = int(np.argmin([isinstance(label, Hashable) for label in column.as_python()]))
            raise InputTypeError(f"{self.describe(row)}, {field}: {error}") from None

    def _reader(self, field: str) -> dicts.Reader:
        if field == "bbox":
            return dicts.VectorReader(field, len(self), 4)
        width = 0 if field in _NEVER_VECTORS else usual_width(self.records[:1], field, len(self))
        if width or field == "keypoints":
            return dicts.VectorReader(field, len(self), width)
        return dicts.NumberReader(field, len(self), field in _SHOWN_IN_RECORDS)

    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        return masks.set_from_records(self.records, rows, self.images.codes, sizes)

    def take(self, rows: Rows) -> "DictTable":
        table = super().take(rows)
        table.records = [self.records[row] for row in rows.tolist()]
        return table


def _unwrapped(label: Any) -> Any:
    is_wrapped = getattr(label, "shape", None) in ((), (1,)) and not isinstance(label, np.generic)
    return label.item() if is_wrapped else label


def usual_width(first_records: Sequence[Any], field: str, count: int) -> int:
    """Give the width of a column of lists: the first annotation's. A list of another width is read by itself."""
    try:
        value = first_records[0][field]
        width = 0 if isinstance(value, str) else len(value)
    except (LookupError, TypeError):
        return 0
    return width if width * count < 2**31 else 0
