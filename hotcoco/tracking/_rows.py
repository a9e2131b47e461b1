"""One side of a sequence: MOTChallenge rows from a file or an array, and their checks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._utils.arrays import are_whole
from hotcoco.tracking._frames import first_repeat
from hotcoco.tracking._text import MIN_COLUMNS, read_rows

FRAME, ID, BOX, MARK, CLASS = 0, 1, slice(2, 6), 6, 7

_LARGEST_EXACT = 2.0**53 - 1  # above it, two whole numbers may be one float


class Source(NamedTuple):
    """Where rows come from, and what messages call that place."""

    label: str
    content: Path | ArrayLike


@dataclass(frozen=True)
class Rows:
    """Rows in the order given."""

    table: NDArray[np.float64]
    locate: Callable[[int], str]

    def column(self, index: int) -> NDArray[np.float64]:
        """A missing mark or class is 1: a pedestrian who counts."""
        return self.table[:, index] if index < self.table.shape[1] else np.ones(len(self.table))

    def refuse(self, bad: NDArray[np.bool_], column: int, message: str) -> None:
        """Raise for the first bad row, with its value in this column in place of the message's `{}`."""
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(f"{self.locate(row)}: {message.format(f'{self.column(column)[row]:.16g}')}")


def load_rows(source: Source, length: int | None) -> Rows:
    """The checked rows of a sequence of `length` frames, if that is known."""
    rows = Rows(*read_rows(source.content)) if isinstance(source.content, Path) else _from_array(source)
    frames, ids = rows.column(FRAME), rows.column(ID)
    rows.refuse(~_are_exact_integers(frames), FRAME, "the frame {} is not a whole number below 2**53")
    rows.refuse(frames < 1, FRAME, "frame {} is outside the sequence: frames start at 1")
    if length is not None:
        rows.refuse(frames > length, FRAME, f"frame {{}} is outside the sequence, which has {length} frames")
    rows.refuse(~_are_exact_integers(ids), ID, "the id {} is not a whole number below 2**53")
    rows.refuse(ids < 0, ID, "the id {} is negative")
    for column in range(BOX.start, BOX.stop):
        rows.refuse(~np.isfinite(rows.column(column)), column, "the box holds {}")
    if (row := first_repeat(frames, ids)) is not None:
        raise ValueError(f"{rows.locate(row)}: the id {ids[row]:.0f} appears twice in frame {frames[row]:.0f}")
    return rows


def _from_array(source: Source) -> Rows:
    expected = f"{source.label} must be rows of numbers that start with frame, id, x, y, width, height"
    try:
        table = np.asarray(source.content, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}: {error}") from None
    if table.shape[:1] == (0,):
        table = np.empty((0, MIN_COLUMNS))
    if table.ndim != 2 or table.shape[1] < MIN_COLUMNS:
        raise ValueError(f"{expected}, but its shape is {table.shape}")
    return Rows(table, lambda row: f"{source.label}[{row}]")


def _are_exact_integers(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return are_whole(values) & (np.abs(values) <= _LARGEST_EXACT)
