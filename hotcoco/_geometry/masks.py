"""Masks, from polygons, RLEs or pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._data.annotations import masks_of
from hotcoco._data.arrays import read_masks
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.shapes import MASK
from hotcoco._data.table import Column, Rows
from hotcoco._kernels.geometry.similarity import mask_similarities
from hotcoco._kernels.masks.mask_ops import compress
from hotcoco._kernels.masks.masks import Masks


class Segmentations(Geometry[Masks]):
    name, batch_key = "segm", "masks"
    kind = MASK
    pairs_per_millisecond = 1_500

    def fields(self, *, is_truth: bool) -> Sequence[str]:
        return ["segmentation"]

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Masks:
        return masks_of(selection.table, selection.rows(), selection.images)

    def columns(self, shapes: Masks, rows: Rows) -> dict[str, Column]:
        return {"segmentation": Column.of_objects(compress(shapes, rows.tolist()))}

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        rles = image.read("masks", read_masks, count, image.mask_threshold)
        if not image.is_truth:
            return {"segmentation": rles}
        return {"segmentation": rles, "area": image.read_optional("area", count, lambda: mask.area(rles))}

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        assert gt.crowd is not None
        return mask_ious(cells, gt.shapes, dt.shapes, gt.crowd[cells.gt_rows], floor, stop)


def mask_ious(
    cells: Cells, gt: Masks, dt: Masks, crowd: NDArray[np.bool_], floor: float, stop: bytearray
) -> NDArray[np.float64]:
    """`crowd` is in the order of `cells.gt_rows`."""
    values = np.empty(cells.pair_start[-1])
    mask_similarities(cells, gt, dt, crowd, floor, values, stop)
    return values
