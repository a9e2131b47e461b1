"""What an evaluation writes into annotation dicts: at once, or into a journal until the dicts exist."""

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._io.table import Record, Rows, rows_where
from hotcoco._kernels.geometry.mask_ops import compress
from hotcoco._kernels.geometry.masks import Masks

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
        self._has_rle = np.zeros(count, bool)
        self._rles: list[tuple[Rows, Masks, Rows]] = []

    def write_rles(self, rows: Rows, masks: Masks, mask_rows: Rows) -> None:
        new = ~self._has_rle[rows]
        if new.any():
            self._has_rle[rows] = True
            self._rles.append((rows[new], masks, mask_rows[new]))

    def edit(self, rows: Rows, edit: Edit) -> None:
        self._latest_edit[rows] = self._edits.setdefault(edit, len(self._edits))

    def write_range_ignore(self, rows: Rows, flags: NDArray[np.bool_]) -> None:
        self._range_ignore[rows] = flags

    def replay(self, writer: DictWriter) -> None:
        for rows, masks, mask_rows in self._rles:
            for at in range(len(rows)):
                # The evaluation has refused a broken mask if it mattered. Here it stays as it was given.
                with contextlib.suppress(ValueError):
                    writer.write_rles(rows[at : at + 1], masks, mask_rows[at : at + 1])
        for edit, number in self._edits.items():
            writer.edit(rows_where(self._latest_edit == number), edit)
        rows = rows_where(self._range_ignore != _UNWRITTEN)
        writer.write_range_ignore(rows, self._range_ignore[rows].astype(bool))
