"""Boxes with sides along the axes, as `[x, y, width, height]`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._data.annotations import default_areas
from hotcoco._data.arrays import read_boxes
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.shapes import BOX
from hotcoco._geometry.vectors import Floats, VectorGeometry
from hotcoco._kernels.geometry.similarity import box_similarities


class Boxes(VectorGeometry):
    name, batch_key = "bbox", "boxes"
    kind = BOX
    is_scale_free = True
    widens_first = False  # Whether float32 corners become float64 before their widths are taken.

    def area(self, shapes: Floats) -> Floats:
        return shapes[:, 2] * shapes[:, 3]

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        boxes = image.read("boxes", read_boxes, count, image.box_format, self.widens_first)
        if not image.is_truth:
            return {"bbox": boxes}
        return {"bbox": boxes, "area": image.read_optional("area", count, lambda: self.area(boxes))}

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        """Prefer an object's mask to its box, as COCO's own areas do."""
        return default_areas(selection.table, rows, selection.images)

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        assert gt.crowd is not None
        values = np.empty(cells.pair_start[-1])
        box_similarities(cells, gt.shapes, dt.shapes, gt.crowd[cells.gt_rows], values, stop)
        return values
