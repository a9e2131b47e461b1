"""The similarity of every detection and ground truth that share a cell, in one flat array."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry, Poses, masks_of, poses_of
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._io import fields
from hotcoco._kernels.geometry import keypoints, similarity
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._utils.parallel import map_ranges

_BOX_PAIRS_PER_MILLISECOND = 50_000
_MASK_PAIRS_PER_MILLISECOND = 1_500
_POSE_PAIRS_PER_MILLISECOND = 8_000


class Shapes(NamedTuple):
    """Both sides' geometry, of one kind."""

    gt: Geometry
    dt: Geometry


def shapes_of(
    gt: Selection,
    dt: Selection,
    cells: Cells,
    settings: Settings,
    gt_masks: Masks | None = None,
    dt_masks: Masks | None = None,
) -> Shapes:
    """The masks are those that the caller has read already."""
    if settings.iou_type == "bbox":
        return Shapes(*(fields.boxes(side.table, side.rows).values for side in (gt, dt)))
    if settings.iou_type == "segm":
        return Shapes(gt_masks or masks_of(gt, gt.rows()), dt_masks or masks_of(dt, dt.rows()))
    count = len(settings.variances)
    return Shapes(
        poses_of(gt, cells.paired_gt_rows, count, is_truth=True),
        poses_of(dt, cells.paired_dt_rows, count, is_truth=False),
    )


def similarities(
    cells: Cells, shapes: Shapes, gt: Instances, settings: Settings, *, exact: bool = False
) -> NDArray[np.float64]:
    """Unless `exact`, a pair of masks that cannot reach the lowest threshold may get 0, which saves comparing them."""
    out = np.empty(cells.pair_start[-1])
    assert gt.crowd is not None
    crowd = gt.crowd[cells.gt_rows]
    if isinstance(shapes.gt, Masks) and isinstance(shapes.dt, Masks):
        floor = 0.0 if exact else float(np.min([*settings.iou_thrs, 0.99]))
        kernel = functools.partial(similarity.mask_similarities, cells, shapes.gt, shapes.dt, crowd, floor, out)
        map_ranges(kernel, cells.pair_start + cells.gt_start + cells.dt_start // 8, _MASK_PAIRS_PER_MILLISECOND)
    elif isinstance(shapes.gt, Poses) and isinstance(shapes.dt, Poses):
        variances = np.array(settings.variances)
        kernel = functools.partial(
            keypoints.keypoint_similarities, cells, shapes.gt, shapes.dt, gt.area, variances, out
        )
        map_ranges(kernel, cells.pair_start, _POSE_PAIRS_PER_MILLISECOND)
    else:
        assert isinstance(shapes.gt, np.ndarray) and isinstance(shapes.dt, np.ndarray)
        kernel = functools.partial(similarity.box_similarities, cells, shapes.gt, shapes.dt, crowd, out)
        map_ranges(kernel, cells.pair_start, _BOX_PAIRS_PER_MILLISECOND)
    return out
