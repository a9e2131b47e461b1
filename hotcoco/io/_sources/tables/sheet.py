"""Named columns, whose rows can name their place."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._data.array_table import Places
from hotcoco._data.shapes import Floats
from hotcoco._data.table import Categorical, Column
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.table_files import unguarded
from hotcoco.io._sources.tables.headings import KNOWN, key_of, plain

_NO_VALUE = frozenset(["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N"])
_TRUTH_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,17})(?:[.,]0{1,2})?")
_NUMBERS_IN_A_LIST = re.compile(r"[^\s,;\[\]()]+")


@dataclasses.dataclass(frozen=True)
class Sheet:
    """Some rows of a table. A column is asked for by its key, which is its heading made `plain`."""

    name: str
    headings: Mapping[str, Any]  # Each column's heading, by its key, in the table's order.
    fetch: Callable[[Any], NDArray[Any]]  # Gives the whole column under a heading: numbers, or else objects.
    places: NDArray[np.int64]  # The line or the number of each row of the whole table.
    rows: NDArray[np.intp]  # The rows that this sheet has.
    _: dataclasses.KW_ONLY
    unit: str = "row"  # What `places` counts.
    is_text: bool = False  # Whether every cell is a string, as in a CSV file.
    doubtful_marks: str = ""  # Those that may group thousands here, so that 1,234 or 1.234 has two readings.
    class_names: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)  # Where a schema has them.

    @classmethod
    def of(
        cls, name: str, headings: Iterable[Any], fetch: Callable[[Any], NDArray[Any]], places: ArrayLike, **more: Any
    ) -> "Sheet":
        by_key: dict[str, Any] = {}
        for heading in headings:
            key = plain(heading)
            if key in by_key and key in KNOWN:
                raise InputError(f"{name} has two columns of one name: {by_key[key]!r} and {heading!r}")
            by_key.setdefault(key, heading)
        numbers = np.asarray(places, np.int64)
        return cls(name, by_key, fetch, numbers, np.arange(len(numbers)), **more)

    @classmethod
    def of_records(cls, name: str, records: Sequence[Mapping[str, Any]], places: ArrayLike, **more: Any) -> "Sheet":
        def fetch(heading: str) -> NDArray[Any]:
            return np.fromiter((record.get(heading) for record in records), object, len(records))

        headings = dict.fromkeys(heading for record in records for heading in record)
        return cls.of(name, headings, fetch, places, **more)

    @classmethod
    def joined(cls, name: str, parts: Sequence["Sheet"]) -> "Sheet":
        """Put whole tables that have the same columns below one another. Rows count on through all."""

        def fetch(heading: Any) -> NDArray[Any]:
            return np.concatenate([part.cells(plain(heading)) for part in parts])

        places = np.arange(sum(map(len, parts)))
        return cls.of(name, parts[0].headings.values(), fetch, places, class_names=parts[0].class_names)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, key: str) -> bool:
        return key in self.headings

    def find(self, role: str) -> str | None:
        """Give the key of the column that has one of the roles of `ALIASES`."""
        return key_of(role, self.headings)

    def lacks(self, what: str) -> InputError:
        shown = ", ".join(map(repr, self.headings.values()))
        return InputError(f"{self.name} has no {what}. Its columns are {shown[:300] or 'none'}")

    def locate(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.places[self.rows[row]]}"

    def locator(self) -> Places:
        """Give a `locate` that does not keep the cells alive."""
        return Places([self.name], np.zeros(len(self), np.int32), self.places[self.rows].astype(np.int32), self.unit)

    def take(self, which: NDArray[Any]) -> "Sheet":
        """Keep some rows, by a flag for each or by their positions."""
        return dataclasses.replace(self, rows=self.rows[which])

    def cells(self, key: str) -> NDArray[Any]:
        if key not in self.headings:
            raise self.lacks(f"column {key!r}")
        return self.fetch(self.headings[key])[self.rows]

    def is_missing(self, key: str) -> NDArray[np.bool_]:
        """Flag the empty cells, and those that say so as R, pandas and databases do."""
        cells = self.cells(key)
        if cells.dtype != object:
            return np.asarray(cells != cells)
        return np.fromiter(map(_is_missing, cells), bool, len(cells))

    def numbers(self, key: str, empty: float | None = None) -> Floats:
        """Read a finite number from each row. `empty` stands for an empty cell."""
        cells = self.cells(key)
        self._refuse_doubtful(key, cells)
        try:
            values = cells.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            values = np.fromiter(map(_number, cells), np.float64, len(cells))
        is_bad = ~np.isfinite(values)
        if empty is not None and is_bad.any():
            is_empty = self.is_missing(key)
            values[is_empty] = empty
            is_bad &= ~is_empty
        if is_bad.any():
            raise self._misfit(key, int(is_bad.argmax()), "a finite number")
        return values

    def vectors(self, key: str, width: int | None = None) -> Floats:
        """Read a list of finite numbers from each row. Without `width`, all are as long as the first."""
        lists = [_NUMBERS_IN_A_LIST.findall(cell) if isinstance(cell, str) else cell for cell in self.cells(key)]
        values = _as_rows(lists, width)
        if values is not None:
            return values
        if width is None and (first := _as_rows(lists[:1], None)) is not None:
            width = first.shape[1]
        row = next((row for row, each in enumerate(lists) if _as_rows([each], width) is None), 0)
        raise self._misfit(key, row, f"{width or 'a list of'} finite numbers")

    def words(self, key: str) -> list[Any]:
        """Read each row's name or id as it stands, but for the spaces around a CSV's cell."""
        cells = self.cells(key).tolist()
        if self.is_text:
            word_of = {cell: unguarded(cell.strip()) for cell in set(cells)}
            return list(map(word_of.__getitem__, cells))
        return [None if _is_null(cell) else cell for cell in cells]

    def labels(self, key: str, *, as_names: bool = False) -> Categorical:
        """Read each row's image or class. A CSV's column holds numbers if all its cells are whole ones."""
        cells = self.cells(key)
        if cells.dtype.kind in "iu" and abs(cells).max(initial=0) < 2**53:
            return Categorical.of(Column.of(cells.astype(np.float64), Kind.INTEGER))
        try:
            labels = Categorical.of_ids(self.words(key))
        except TypeError:
            raise InputTypeError(f"{self.name}: {self.headings[key]!r} must hold one number or name in a row") from None
        for blank in (None, ""):
            if blank in labels.code_of:
                raise InputError(f"{self.locate(labels.first_row_of(blank))}: {self.headings[key]!r} is empty")
        if not self.is_text:
            return labels.renamed(lambda each: int(each) if isinstance(each, float) and each % 1 == 0 else each)
        numbers = {word: int(found[1]) for word in labels.ids if (found := _WHOLE_NUMBER.fullmatch(word))}
        if as_names or len(numbers) < len(labels.ids):
            return labels
        return labels.renamed(numbers.__getitem__)

    def objects(self, key: str) -> list[Any]:
        """Read each row's list or dict, which a cell of text holds as JSON. An empty cell gives None."""
        values = []
        for row, cell in enumerate(self.cells(key).tolist()):
            try:
                values.append(None if _is_missing(cell) else _as_lists(cell))
            except (ValueError, RecursionError):
                raise self._misfit(key, row, "JSON") from None
        return values

    def struct(self, key: str) -> "Sheet | None":
        """Give the fields of a column of dicts as columns. None for any other column."""
        cells = self.cells(key)
        if not isinstance(next((cell for cell in cells if not _is_missing(cell)), None), Mapping):
            return None
        records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
        return Sheet.of_records(self.name, records, self.places[self.rows], unit=self.unit)

    def exploded(self, key: str) -> tuple["Sheet", NDArray[np.intp]]:
        """Give a row to each item of a column that holds lists of dicts, or dicts of lists, and each one's own row."""
        records: list[Mapping[str, Any]] = []
        counts = []
        for row, cell in enumerate(self.objects(key)):
            items = _items(cell)
            if items is None:
                raise self._misfit(key, row, "a list of dicts, or a dict of lists of one length")
            records += items
            counts.append(len(items))
        owners = np.repeat(np.arange(len(self)), counts)
        places = self.places[self.rows[owners]]
        return Sheet.of_records(self.name, records, places, unit=self.unit, class_names=self.class_names), owners

    def _misfit(self, key: str, row: int, form: str) -> InputError:
        return InputError(
            f"{self.locate(row)}: {self.headings[key]!r} is {str(self.cells(key)[row])[:60]!r}, not {form}"
        )

    def _refuse_doubtful(self, key: str, cells: NDArray[Any]) -> None:
        if not self.doubtful_marks:
            return
        doubtful = re.compile(rf"\s*-?[1-9]\d{{0,2}}[{self.doubtful_marks}]\d{{3}}\s*")
        for row, cell in enumerate(cells):
            if doubtful.fullmatch(cell):
                raise InputError(
                    f"{self.locate(row)}: {self.headings[key]!r} is {cell!r}, whose mark may be a decimal one or "
                    "may group thousands. Save the table with decimal points, and without thousands separators"
                )


def _is_null(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))


def _is_missing(value: Any) -> bool:
    return value.strip() in _NO_VALUE if isinstance(value, str) else _is_null(value)


def _number(cell: Any) -> float:
    if isinstance(cell, str):
        cell = _TRUTH_VALUES.get(cell.strip().lower(), cell.replace(",", "."))
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _as_rows(lists: list[Any], width: int | None) -> Floats | None:
    if not lists:
        return np.zeros((0, width or 0))
    try:
        values = np.array(lists, np.float64).reshape(len(lists), width or -1)
    except (TypeError, ValueError, OverflowError):
        return None
    return values if np.isfinite(values).all() else None


def _as_lists(value: Any) -> Any:
    """Undo the arrays in which pandas holds nested values, and the text in which a CSV does."""
    if isinstance(value, str):
        return json.loads(value)
    if isinstance(value, Mapping):
        return {key: each if isinstance(each, str) else _as_lists(each) for key, each in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    return [each if isinstance(each, str) else _as_lists(each) for each in value.tolist()]


def _items(cell: Any) -> list[Mapping[str, Any]] | None:
    if cell is None:
        return []
    if isinstance(cell, list):
        return cell if all(isinstance(item, Mapping) for item in cell) else None
    if not isinstance(cell, Mapping):
        return None
    columns = {field: values for field, values in cell.items() if values is not None}
    try:
        return [dict(zip(columns, item, strict=True)) for item in zip(*columns.values(), strict=True)]
    except (TypeError, ValueError):
        return None
