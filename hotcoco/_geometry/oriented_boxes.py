"""Oriented boxes and other quadrilaterals, as four corners: `[x1, y1, ... x4, y4]`."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.options import Option
from hotcoco._core.selection import Selection
from hotcoco._data.arrays import BOX_FORMATS, carried_format, read_boxes, read_rows
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.shapes import ANGLE_CONVENTIONS, ORIENTED_BOX
from hotcoco._data.table import Rows
from hotcoco._geometry.vectors import Floats, VectorGeometry, in_cell_order
from hotcoco._kernels.geometry.quads import quad_similarities
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import InputError
from hotcoco._utils.tensors import as_numbers


def _checked_convention(name: Any) -> str:
    if not isinstance(name, str) or name not in ANGLE_CONVENTIONS:
        raise InputError(f"angle_convention must be one of {', '.join(ANGLE_CONVENTIONS)}, not {name!r}")
    return name


class OrientedBoxes(VectorGeometry):
    name, batch_key = "obb", "boxes"
    kind = ORIENTED_BOX
    options: ClassVar[Mapping[str, Option]] = {
        "angle_convention": Option(
            _checked_convention,
            f"how to read the angle of a five-number box: {', '.join(ANGLE_CONVENTIONS)}",
            "NAME",
            str,
            is_list=False,
        )
    }
    pairs_per_millisecond = 20_000

    def __init__(self, angle_convention: str | None = None) -> None:
        self.angle_convention = angle_convention

    def area(self, shapes: Floats) -> Floats:
        diagonals = shapes[:, 4:] - shapes[:, :4]
        return abs(diagonals[:, 0] * diagonals[:, 3] - diagonals[:, 1] * diagonals[:, 2]) / 2

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Floats:
        return ORIENTED_BOX.read(selection.table, selection.rows, self.angle_convention)

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        at = np.array(rows, np.int32)
        with np.errstate(all="ignore"):
            return self.area(ORIENTED_BOX.read(selection.table, lambda: at, self.angle_convention))[at]

    def plain(self, shapes: Floats, rows: Rows) -> Floats:
        return shapes[rows].reshape(-1, 4, 2)

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        corners = image.read("boxes", self._from_array, count)
        return {"obb": corners, "area": image.read_optional("area", count, lambda: self.area(corners))}

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        return quad_similarities(cells, *in_cell_order(cells, gt, dt))

    def _from_array(self, value: Any, count: int) -> Floats:
        own = carried_format(value)
        if own in BOX_FORMATS:
            return box_corners(read_boxes(value, count, "xywh"))
        if own in ("xywhr", "cxcywhr"):
            return _torchvision_corners(read_rows(value, count, 5), from_corner=own == "xywhr")
        given = as_numbers(value)
        if given.size and given.shape[1:] == (5,):
            return ORIENTED_BOX.turned(read_rows(given, count, 5), self.angle_convention)
        if given.size and given.shape[1:] not in ((4, 2), (8,)):
            raise ValueError(f"oriented boxes have shape (N, 4, 2) or (N, 8), not {given.shape}")
        return read_rows(given.reshape(-1, 8), count, 8)


def _torchvision_corners(boxes: Floats, *, from_corner: bool) -> Floats:
    """Its angles are degrees anticlockwise, as detectron2's are. In XYWHR a box turns about its first corner."""
    if from_corner:
        width, height, angle = boxes[:, 2], boxes[:, 3], np.radians(boxes[:, 4])
        boxes[:, 0] += (width * np.cos(angle) + height * np.sin(angle)) / 2
        boxes[:, 1] += (height * np.cos(angle) - width * np.sin(angle)) / 2
    return ORIENTED_BOX.turned(boxes, "detectron2")
