"""Annotations that never were dicts or JSON: arrays that a reader has filled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hotcoco._data.table import Categorical, Column, Record, Rows, SizeLookup, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.masks.masks import Masks


@dataclass(frozen=True)
class Places:
    """Names the file and the line, or the row, that each row of a table came from."""

    paths: Sequence[str]
    files: Rows  # Positions among the paths.
    numbers: Rows
    word: str = "line"

    def __call__(self, row: int) -> str:
        return f"{self.paths[self.files[row]]}, {self.word} {self.numbers[row]}"


class ArrayTable(Table):
    """Columns by COCO's names for them. A field that was not given is absent from every row.

    `locate(row)` says where a row came from, such as a file and a line. The default `id` counts from 1.
    """

    def __init__(
        self,
        name: str,
        images: Categorical,
        categories: Categorical,
        columns: Mapping[str, Column],
        locate: Callable[[int], str] | None = None,
    ) -> None:
        super().__init__(name)
        self._labels, self._locate = {"image_id": images, "category_id": categories}, locate
        self._columns = {"id": Column.of(np.arange(1.0, len(images.codes) + 1), Kind.INTEGER), **columns}

    @classmethod
    def unlabelled(cls, name: str, columns: Mapping[str, Column], count: int) -> "ArrayTable":
        """Make a table in which all rows have one image and one category."""
        labels = Categorical(np.zeros(count, np.int32), {0: 0})
        return cls(name, labels, labels, columns)

    def __len__(self) -> int:
        return len(self._labels["image_id"].codes)

    def record(self, row: int) -> Record:
        record = {field: labels.ids[labels.codes[row]] for field, labels in self._labels.items()}
        for field, column in self._columns.items():
            if column.objects is not None and (column.objects[row] is not None or column.kinds[row] == Kind.UNPARSED):
                record[field] = column.objects[row]
            elif column.kinds[row] != int(Kind.ABSENT):
                record[field] = Column(column.values[[row]], column.kinds[[row]]).as_python()[0]
        return record

    def load(self, fields: Iterable[str]) -> None:
        for field in fields:
            if field not in self._columns and field not in self._labels:
                self._columns[field] = Column.of(
                    np.zeros((len(self), 4) if field == "bbox" else len(self)), Kind.ABSENT
                )

    def filled_columns(self) -> dict[str, Column]:
        """Give the fields that some row has, without the image and the category."""
        return {field: column for field, column in self._columns.items() if column.kinds.any()}

    def set_masks(self, masks: Masks, rows: Rows, sizes: SizeLookup) -> list[int]:
        shapes = self.column("segmentation").objects
        if shapes is None:
            return list(rows.tolist())
        return masks.set_from_records([{"segmentation": shape} for shape in shapes], rows, self.images.codes, sizes)

    def describe(self, row: int) -> str:
        if self._locate is None:
            return super().describe(row)
        return self._locate(row if self.origin is None else int(self.origin[row]))
