"""Columns with every wanted row settled: what the readers flagged is converted, defaulted or refused here.

A row that is not wanted is never looked at, so a field that a run does not read cannot stop it.
"""

import contextlib
import copy
import reprlib
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Categorical, Column, DictTable, Record, Rows, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.io.dicts import id_as_number
from hotcoco._utils.arrays import are_whole, holds_none
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.tensors import as_numbers

RowSelector: TypeAlias = Callable[[], Rows]
"""Gives the rows that matter. It is called only if some row needs settling."""

BOX_FORM = "a box is four numbers, [x, y, width, height]"
KEYPOINTS_FORM = "keypoints are a flat list of numbers, [x, y, visibility] for each"
_KINDS = {"float64": Kind.FLOAT, "int64": Kind.FLOAT, "float32": Kind.FLOAT32}


def rows_needing_fallback(flags: NDArray[np.bool_], wanted: RowSelector) -> list[int]:
    if not flags.any():
        return []
    rows = np.sort(wanted())
    found: list[int] = rows[flags[rows]].tolist()
    return found


def _unparsed_rows(column: Column, wanted: RowSelector) -> list[int]:
    return [] if column.is_parsed() else rows_needing_fallback(column.is_unparsed(), wanted)


def value_of(table: Table, row: int, field: str) -> Any:
    record = table.record(row)
    if field not in record:
        raise table.missing(row, field)
    return record[field]


def numbers(
    table: Table, field: str, wanted: RowSelector, defaults: Callable[[list[int]], Iterable[float]] | None = None
) -> NDArray[np.float64]:
    """Read a numeric field. `defaults(rows)` stands in where it is absent or null."""
    column = table.column(field)
    rows, missing = _unparsed_rows(column, wanted), list[int]()
    values = column.values.copy() if rows else column.values
    if rows and defaults is not None and not column.kinds.any():  # No annotation has the field.
        rows, missing = missing, rows
    for row, kind in zip(rows, column.kinds[rows].tolist(), strict=True) if rows else ():
        if defaults is not None and (kind == Kind.ABSENT or table.record(row)[field] is None):
            missing.append(row)
        else:
            values[row] = _as_number(table, row, field)
    if defaults is not None and missing:
        found = defaults(missing)
        values[missing] = found if isinstance(found, np.ndarray) else list(found)
    return values


def _as_number(table: Table, row: int, field: str) -> float:
    value = value_of(table, row, field)
    try:
        if not isinstance(value, str | bytes):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputTypeError(f"{table.describe(row)}, {field}: {reprlib.repr(value)} is not a number")


def ids(table: Table, wanted: RowSelector) -> NDArray[np.float64]:
    """Read annotation ids as numbers, as they appear among the matches."""
    column = table.column("id")
    rows = _unparsed_rows(column, wanted)
    values = column.values.copy() if rows else column.values
    for row in rows:
        values[row] = id_as_number(value_of(table, row, "id"))
    return values


def given_ids(table: Table, wanted: RowSelector) -> NDArray[Any]:
    """Read annotation ids as users know them: as integers if all are, and otherwise as objects."""
    column = table.column("id")
    if column.is_whole() or (column.is_parsed() and (are_whole(column.values) & (abs(column.values) < 2**53)).all()):
        return column.values.astype(np.int64)
    given, rows = np.empty(len(table), object), wanted()
    given[rows] = np.fromiter(as_given(table, "id", rows), object, len(rows))
    return given


def copied(table: Table, field: str) -> Column:
    """Copy a field with its unusual values, so that it reads the same without the table."""
    values, kinds, _ = table.column(field)
    rows, objects = np.flatnonzero(kinds > int(Kind.FLOAT)).tolist(), np.empty(len(table), object)
    for row in rows:
        objects[row] = copy.deepcopy(table.record(row)[field])
    return Column(values.copy(), kinds.copy(), objects if rows else None)


def as_given(table: Table, field: str, rows: Rows) -> list[Any]:
    """List these rows' values as the objects that the annotations hold."""
    column = table.column(field).take(rows)
    values = column.as_python()
    for at in np.flatnonzero(column.is_unparsed()).tolist() if column.objects is None else ():
        values[at] = table.record(rows[at])[field]
    return values


def flags(table: Table, field: str, wanted: RowSelector, convert: Callable[[Any], Any] = bool) -> NDArray[np.bool_]:
    """Say whether a field is set. An absent one is not. `convert` is `bool` or `int`, which disagree about "0"."""
    column = table.column(field)
    values = (np.trunc(column.values) if convert is int else column.values) != 0
    for row in rows_needing_fallback(column.kinds == int(Kind.UNPARSED), wanted):
        value = table.record(row)[field]
        try:
            values[row] = value is not None and bool(convert(value))
        except (TypeError, ValueError):
            raise InputError(f"{table.describe(row)}, {field}: {reprlib.repr(value)} is not 0 or 1") from None
    result: NDArray[np.bool_] = values
    return result


def vectors(
    table: Table, field: str, width: int, wanted: RowSelector, form: str, *, may_be_empty: bool = False
) -> Column:
    """Read lists of `width` numbers, where an empty one may stand for zeros. `form` describes them in an error."""
    column = table.column(field)
    if column.values.shape[1:] != (width,):
        column = Column.of(np.zeros((len(table), width)), Kind.UNPARSED)
    rows = _unparsed_rows(column, wanted)
    if rows:
        column = Column(column.values.copy(), column.kinds.copy())
    for row in rows:
        is_zeros = may_be_empty and is_empty(value_of(table, row, field))
        vector = np.zeros(width) if is_zeros else as_vector(table, row, field, width, form)
        column.values[row] = vector
        column.kinds[row] = _KINDS.get(vector.dtype.name, Kind.NUMERIC)
    return column


def keypoint_count(table: Table) -> int:
    """Give the number of points in each pose, or 0 if there are no poses."""
    return sum(table.column("keypoints").values.shape[1:]) // 3


def is_empty(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and len(value) == 0


def as_vector(table: Table, row: int, field: str, width: int, form: str) -> NDArray[Any]:
    value = value_of(table, row, field)
    try:
        vector = np.array(value)
        if vector.shape == (width,) and not holds_none(vector):
            return vector if vector.dtype.kind in "iuf" else np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(misshapen(table, row, field, form))


def misshapen(table: Table, row: int, field: str, form: str) -> str:
    """Make the message for a list of the wrong length or contents."""
    value = table.record(row)[field]
    shown = reprlib.repr(value)
    if isinstance(value, list | tuple) and len(value) > reprlib.aRepr.maxlist:
        shown = f"the {len(value)} values {shown}"
    return f"{table.describe(row)}, {field}: {form}, not {shown}"


def boxes(table: Table, wanted: RowSelector) -> Column:
    return vectors(table, "bbox", 4, wanted, BOX_FORM)


def widened_records(table: Table, records: Iterable[Record], field: str) -> list[Record]:
    """Copy a table's records, with Python's floats where `field` has a type in which areas may overflow."""
    copies = list(map(dict, records))
    kinds = table.column(field).kinds
    for row in np.flatnonzero((kinds == int(Kind.NUMERIC)) | (kinds == int(Kind.UNPARSED))).tolist():
        with contextlib.suppress(TypeError, ValueError):  # Whoever reads the field says what is wrong with it.
            copies[row][field] = as_numbers(copies[row][field]).astype(np.float64).tolist()
    return copies


def with_wide_areas(table: Table) -> Table:
    """Multiply out again the areas that `loadRes` has computed in a type that is too narrow for them."""
    areas = table.column("area")
    rows = np.flatnonzero(areas.kinds > int(Kind.FLOAT32)).tolist() if isinstance(table, DictTable) else []
    narrow = np.array([row for row in rows if _may_have_overflowed(table.record(row)["area"])], np.int32)
    if not len(narrow):
        return table
    values, kinds = areas.values.copy(), areas.kinds.copy()
    values[narrow] = boxes(table, lambda: narrow).values[narrow, 2:].prod(axis=1)
    kinds[narrow] = Kind.FLOAT
    return table.replaced(area=Column(values, kinds, areas.objects))


def _may_have_overflowed(area: Any) -> bool:
    """A mask's area, which is exact, is a uint32."""
    return getattr(area, "itemsize", 8) <= 2 or type(area) is np.int32


def respelled(labels: Categorical, known: Collection[Any]) -> Categorical:
    """Read an id that is known only as another type, such as "2" for 2, as that one."""
    strays = [label for label in labels.ids if label not in known and label is not None]
    if not strays:
        return labels
    by_spelling = {str(each): each for each in known}
    meant = {label: by_spelling[str(label)] for label in strays if str(label) in by_spelling}
    return labels.renamed(lambda label: meant.get(label, label)) if meant else labels
