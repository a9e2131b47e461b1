"""What an evaluation writes into annotation dicts: at once, or into a journal until the dicts exist."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Record, Rows, rows_where
from hotcoco._kernels.masks.mask_ops import compress
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.memory import zeros

Edit: TypeAlias = Callable[[Record], object]
"""Changes one annotation, as an imitated package's `_prepare` does."""

_UNWRITTEN = -1


class DictWriter:
    """Writes into dicts. Rows are positions in `records`."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records

    def write_rles(self, rows: Rows, masks: Masks, mask_rows: Rows) -> None:
        for row, rle in zip(rows.tolist(), compress(masks, mask_rows.tolist()), strict=True):
            self.records[row]["segmentation"] = rle

    def edit(self, rows: Rows, edit: Edit) -> None:
        for row in rows.tolist():
            edit(self.records[row])

    def write_range_ignore(self, rows: Rows, flags: NDArray[np.bool_]) -> None:
        for row, flag in zip(rows.tolist(), flags.astype(int).tolist(), strict=True):
            self.records[row]["_ignore"] = flag


class Journal:
    """Holds the same writes back. It keeps each row's latest state, so it does not grow with use."""

    def __init__(self, count: int) -> None:
        self._edits: dict[Edit, int] = {}
        self._latest_edit = np.full(count, _UNWRITTEN, np.int8)
        self._range_ignore = np.full(count, _UNWRITTEN, np.int8)
        self._has_range_ignore = False
        self._masks: list[Masks] = []
        self._rle_at = zeros((count, 2), np.int32)  # Which of `_masks`, counted from 1, and which row of those.

    def write_rles(self, rows: Rows, masks: Masks, mask_rows: Rows) -> None:
        new = self._rle_at[rows, 0] == 0
        if new.any():
            self._masks.append(masks)
            self._rle_at[rows[new], 0], self._rle_at[rows[new], 1] = len(self._masks), mask_rows[new]

    def edit(self, rows: Rows, edit: Edit) -> None:
        self._latest_edit[rows] = self._edits.setdefault(edit, len(self._edits))

    def write_range_ignore(self, rows: Rows, flags: NDArray[np.bool_]) -> None:
        self._range_ignore[rows] = flags
        self._has_range_ignore = True

    def is_empty(self) -> bool:
        return not (self._masks or self._edits or self._has_range_ignore)

    def replay(self, writer: DictWriter, rows: Rows) -> None:
        """Write into the dicts of these rows, which are all that `writer` has."""
        if self._masks:
            numbers, mask_rows = self._rle_at[rows].T
            for at in rows_where(numbers)[:, None]:
                # The evaluation has refused a broken mask if it mattered. Here it stays as it was given.
                with contextlib.suppress(ValueError):
                    writer.write_rles(at, self._masks[numbers[at[0]] - 1], mask_rows[at])
        for edit, number in self._edits.items():
            writer.edit(rows_where(self._latest_edit[rows] == number), edit)
        flags = self._range_ignore[rows]
        written = rows_where(flags != _UNWRITTEN)
        writer.write_range_ignore(written, flags[written].astype(bool))
