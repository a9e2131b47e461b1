"""The annotations of a JSON file, as columns."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._io.files import Text, parse_json
from hotcoco._io.table import Categorical, Column, Record, Rows, SizeLookup, Table
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io.coco_json import join_values


class FileTable(Table):
    """Annotations that a file's text holds. Nothing can change them."""

    def __init__(
        self, text: Text, offsets: NDArray[np.int64], columns: dict[str, Column], labels: dict[str, Categorical]
    ) -> None:
        super().__init__(text.name)
        self.text, self._offsets, self._columns, self._labels = text, offsets, columns, labels

    def __len__(self) -> int:
        return len(self._offsets)

    def __deepcopy__(self, memo: dict[int, Any]) -> "FileTable":
        return self

    def record(self, row: int) -> Record:
        record: Record = json.loads(join_values(self.text.padded, [self._offsets[row]]) or b"")[0]
        return record

    def records(self, rows: Rows | None = None) -> list[Record]:
        """New dicts for these rows, or for all."""
        offsets = self._offsets if rows is None else self._offsets[rows]
        records: list[Record] = parse_json(self.name, join_values(self.text.padded, offsets.tolist()) or b"")
        return records

    def load(self, fields: Iterable[str]) -> None:
        """The scan has read them all."""

    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        spans, kinds, _ = self._columns["segmentation"]
        return masks.set_from_text(self.text.padded, spans, kinds, rows, self.images.codes, sizes)

    def take(self, rows: Rows) -> "FileTable":
        table = super().take(rows)
        table._offsets = self._offsets[rows]
        return table
