"""Annotations that never were dicts, as a table for the pipeline."""

from collections.abc import Iterable

import numpy as np

from hotcoco._io.table import Categorical, Column, Record, Rows, SizeLookup, Table
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io.columns import Kind
from hotcoco.mask import RLE
from hotcoco.streaming._keys import name_of


class ArrayTable(Table):
    """Each image's rows are consecutive. `name` is what a row is called, such as "prediction"."""

    def __init__(
        self, name: str, images: Categorical, categories: Categorical, columns: dict[str, Column], rles: list[RLE]
    ) -> None:
        super().__init__(name)
        self._labels, self._columns, self.rles = {"image_id": images, "category_id": categories}, columns, rles

    def __len__(self) -> int:
        return len(self._labels["image_id"].codes)

    def record(self, row: int) -> Record:
        record = {field: labels.ids[labels.codes[row]] for field, labels in self._labels.items()}
        for field, column in self._columns.items():
            if column.kinds[row] != int(Kind.ABSENT):
                record[field] = column.values[row].tolist()
        return record | {"segmentation": self.rles[row]} if self.rles else record

    def load(self, fields: Iterable[str]) -> None:
        """A field that was not given is absent from every row."""
        for field in fields:
            if field not in self._columns and field not in self._labels:
                self._columns[field] = Column.of(
                    np.zeros((len(self), 4) if field == "bbox" else len(self)), Kind.ABSENT
                )

    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        for row in rows.tolist():
            masks.set_rle(row, self.rles[row], False)
        return []

    def take(self, rows: Rows) -> "ArrayTable":
        table = super().take(rows)
        table.rles = [self.rles[row] for row in rows.tolist()] if self.rles else []
        return table

    def describe(self, row: int) -> str:
        image = self.images.ids[self.images.codes[row]]
        return f"{name_of(image)}: the {self.name} at index {row - self.images.first_row_of(image)}"
