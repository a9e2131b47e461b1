"""One side of a sequence: MOTChallenge rows from a file, a data frame or an array, and their checks."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._utils.arrays import are_whole
from hotcoco._utils.errors import InputError
from hotcoco.tracking._columns import (
    BOX,
    CLASS,
    FRAME,
    ID,
    MIN_COLUMNS,
    MOT_ORDER,
    Layout,
    by_name,
    by_position,
    is_known,
)
from hotcoco.tracking._frames import first_repeat
from hotcoco.tracking._text import LARGEST_EXACT, Locate, read_columns

NO_TRACK = -1  # The id that trackers give a detection that is not yet a track.


class Source(NamedTuple):
    """Where rows come from, and what messages call that place."""

    label: str
    content: str | ArrayLike  # A string is a path.


@dataclass(frozen=True)
class Rows:
    """Rows in the order given, with MOTChallenge's eight columns."""

    table: NDArray[np.float64]
    layout: Layout  # Of the columns that the source has.
    locate: Locate

    def column(self, index: int) -> NDArray[np.float64]:
        return self.table[:, index]

    def heading(self, index: int) -> str:
        """Name the source's column for one of ours."""
        return f"column {self.layout.positions.get(MOT_ORDER[index], index) + 1}"

    def describe(self, bad: NDArray[np.bool_], column: int, message: str) -> str | None:
        """Give the place of the first bad row, and the message with its value in this column in place of `{}`."""
        if not bad.any():
            return None
        row = int(bad.argmax())
        return f"{self.locate(row)}: {message.format(f'{self.column(column)[row]:.16g}')}"

    def refuse(self, bad: NDArray[np.bool_], column: int, message: str) -> None:
        """Raise what `describe` says."""
        if fault := self.describe(bad, column, message):
            raise InputError(fault)


def load_rows(source: Source, length: int | None, *, is_gt: bool, by_class: bool) -> Rows:
    """Read and check the rows of a sequence of `length` frames, if that is known."""
    if isinstance(source.content, str):
        columns, layout, locate = read_columns(source.content, is_gt=is_gt)
    else:
        columns, layout = _from_data_frame(source, is_gt) or _from_array(source, is_gt)
        locate = lambda row: f"{source.label}[{row}]"  # noqa: E731
    present = {role: position for role, position in layout.positions.items() if role in columns}
    rows = Rows(layout.arrange(columns), layout._replace(positions=present), locate)
    frames, ids = rows.column(FRAME), rows.column(ID)
    rows.refuse(~_are_exact_integers(frames), FRAME, "the frame {} is not a whole number below 2**53")
    rows.refuse(frames < 1, FRAME, "frame {} is outside the sequence: frames start at 1. Add 1 to every frame")
    if length is not None:
        rows.refuse(frames > length, FRAME, f"frame {{}} is outside the sequence, which has {length} frames")
    rows.refuse(~_are_exact_integers(ids), ID, "the id {} is not a whole number below 2**53")
    rows.refuse(ids < (0 if is_gt else NO_TRACK), ID, "the id {} is negative")
    for column in range(BOX.start, BOX.stop):
        rows.refuse(~np.isfinite(rows.column(column)), column, "the box holds {}")
    if by_class:
        _require_classes(rows, source.label)
    if (row := first_repeat(frames, ids, *([rows.column(CLASS)] if by_class else []))) is not None:
        hint = ". Rows with this id are detections, not tracks: leave them out" if ids[row] == NO_TRACK else ""
        raise InputError(f"{rows.locate(row)}: the id {ids[row]:.0f} appears twice in frame {frames[row]:.0f}{hint}")
    return rows


def _require_classes(rows: Rows, label: str) -> None:
    if len(rows.table) and "class" not in rows.layout.positions:
        raise InputError(f'{label} has no classes to score by: write their numbers in column 8, or under "class"')
    classes = rows.column(CLASS)
    message = f"{rows.heading(CLASS)} holds {{}}, but scoring by class needs a whole number from 0 there"
    rows.refuse(~_are_exact_integers(classes) | (classes < 0), CLASS, message)


def _from_data_frame(source: Source, is_gt: bool) -> tuple[dict[str, NDArray[np.float64]], Layout] | None:
    """Read the columns of a pandas or Polars frame, an Arrow table or a structured array, if the source is one."""
    frame: Any = source.content
    names = frame.dtype.names if isinstance(frame, np.ndarray) else getattr(frame, "columns", None)
    labels = getattr(frame, "column_names", names)  # Arrow's `columns` are the values.
    if labels is None:
        return None
    if len(frame) == 0:
        return _from_array(Source(source.label, []), is_gt)
    index_names = getattr(getattr(frame, "index", None), "names", [])  # pandas may keep the frame and the id there.
    levels = [name for name in index_names if is_known(str(name)) and name not in labels]
    labels = [*levels, *labels]
    layout = by_name([str(label) for label in labels], source.label, is_gt=is_gt)
    columns = {}
    for role, position in layout.positions.items():
        for label in labels[position : position + 1]:
            try:
                values = frame.index.get_level_values(label) if label in levels else frame[label]
                columns[role] = np.asarray(values, np.float64).reshape(len(frame))
            except (TypeError, ValueError, OverflowError) as error:
                raise InputError(f"{source.label}: the column {label!r} must hold numbers: {error}") from None
    return columns, layout


def _from_array(source: Source, is_gt: bool) -> tuple[dict[str, NDArray[np.float64]], Layout]:
    expected = f"{source.label} must be rows of numbers that start with frame, id, x, y, width, height"
    try:
        table = np.asarray(source.content, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{expected}: {error}") from None
    if table.shape[:1] == (0,):
        table = np.empty((0, MIN_COLUMNS))
    if table.ndim != 2 or table.shape[1] < MIN_COLUMNS:
        raise InputError(f"{expected}, but its shape is {table.shape}")
    layout = by_position(is_gt=is_gt)
    return {role: table[:, index] for role, index in layout.positions.items() if index < table.shape[1]}, layout


def _are_exact_integers(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return are_whole(values) & (np.abs(values) <= LARGEST_EXACT)
