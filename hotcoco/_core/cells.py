"""Cells: the (category, image) pairs that hold anything, and which objects are in each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.instances import Instances
from hotcoco._core.settings import Settings
from hotcoco._io.table import Rows
from hotcoco._kernels.matching import cells as kernel


class Cells(NamedTuple):
    """In order of category and then image. Class-agnostic cells all have category 0."""

    category: Rows
    image: Rows
    gt_start: NDArray[np.int64]  # Cell c holds gt_rows[gt_start[c]:gt_start[c + 1]].
    dt_start: NDArray[np.int64]
    pair_start: NDArray[np.int64]  # Where its similarities start: a ground truth's for all detections, then the next's.
    gt_rows: Rows
    dt_rows: Rows  # Best first in each cell, and no more than the largest of max_dets.
    num_categories: int

    def paired(self) -> NDArray[np.bool_]:
        """Which cells have both sides."""
        return np.diff(self.pair_start) > 0

    def paired_gt_rows(self) -> Rows:
        return self.gt_rows[np.repeat(self.paired(), np.diff(self.gt_start))]

    def paired_dt_rows(self) -> Rows:
        return self.dt_rows[np.repeat(self.paired(), np.diff(self.dt_start))]

    def category_start(self) -> NDArray[np.intp]:
        """The first cell of each category, and the end."""
        return np.searchsorted(self.category, np.arange(self.num_categories + 1, dtype=np.int32))


def group_by_cell(gt: Instances, dt: Instances, num_images: int, num_categories: int, settings: Settings) -> Cells:
    gt_side, dt_side = (
        kernel.Side(side.image, side.category, side.score, num_images, num_categories, settings.class_agnostic)
        for side in (gt, dt)
    )
    columns = kernel.group_by_cell(gt_side, dt_side, settings.max_dets[-1])
    return Cells(*columns, 1 if settings.class_agnostic else num_categories)
