"""What the engine asks of a geometry: a kind of shape, and how similar two of them are."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.options import Option
from hotcoco._core.selection import Selection
from hotcoco._data.annotations import default_areas
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.shapes import ShapeKind
from hotcoco._data.table import Column, Rows

Shapes = TypeVar("Shapes")


class Geometry(abc.ABC, Generic[Shapes]):
    """A kind of shape, and how similar two are. `Shapes` holds one for each row of a table.

    The constructor takes each of `options` as a keyword, and keeps it in the attribute of that name.
    """

    name: ClassVar[str]  # The `iou_type`.
    kind: ClassVar[ShapeKind]
    similarity_name: ClassVar[str] = "IoU"
    batch_key: ClassVar[str]  # Where an image's dict of arrays has its shapes.
    options: ClassVar[Mapping[str, Option]] = {}
    defaults: ClassVar[Mapping[str, Any]] = {}  # Of the general options, where this geometry calls for others.
    pairs_per_millisecond: ClassVar[int] = 50_000  # On one core. It decides how the work is shared out.
    is_scale_free: ClassVar[bool] = False  # Whether stretching an axis leaves the similarity as it is.

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each of `options`, with which the constructor makes this geometry again."""
        return {name: getattr(self, name) for name in self.options}

    @abc.abstractmethod
    def fields(self, *, is_truth: bool) -> Sequence[str]:
        """Name the annotations' fields that this geometry reads. The first holds the shape.

        `area` is among them only if the similarity depends on it.
        """

    @abc.abstractmethod
    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Shapes:
        """Read the selected rows' shapes. Only the `compared` ones share a cell with the other side."""

    @abc.abstractmethod
    def columns(self, shapes: Shapes, rows: Rows) -> dict[str, Column]:
        """Copy some shapes into columns, from which `read` gives them back. Pickles hold these."""

    @abc.abstractmethod
    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        """Turn the shapes in one image's dict of arrays into fields, each with `count` values."""

    @abc.abstractmethod
    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        """Give the similarity of every pair in these cells, in the order of `cells.pair_start`.

        A pair that cannot reach `floor` may get 0. This runs on several threads, and may end once `stop[0]` is set.
        """

    def as_scored(self, dt: Selection) -> Selection:
        """Change the detections before any protocol sees them, where this kind of shape has rules of its own."""
        return dt

    def plain(self, shapes: Shapes, rows: Rows) -> Any:
        """Copy some shapes into the form that a user's similarity function gets: an array, or a list of objects."""
        column = self.columns(shapes, rows)[self.kind.field]
        return column.values if column.objects is None else column.objects.tolist()

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        """Give the areas of rows that state none."""
        return default_areas(selection.table, rows, selection.images)

    def unscorable(self, gt: Selection, wanted: RowSelector) -> NDArray[np.bool_]:
        """Flag the objects that nothing can be compared with, and that therefore do not count."""
        return np.zeros(len(gt.table), bool)

    def coordinates(self, shapes: Shapes) -> NDArray[np.float64] | None:
        """Give a row of numbers for each shape, for the checks to look at, if shapes are such rows."""
        return None
