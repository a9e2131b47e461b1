"""Masks, compared along their boundaries (Cheng et al., 2021)."""

import numbers
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.options import Option
from hotcoco._geometry.masks import Segmentations
from hotcoco._kernels.masks.boundary import lower_to_boundary_iou
from hotcoco._utils.errors import InputError


def _checked_ratio(ratio: Any) -> float:
    if not isinstance(ratio, numbers.Real) or not 0 <= float(ratio) <= 1:
        raise InputError(f"dilation_ratio is a share of the image's diagonal, from 0 to 1, not {ratio!r}")
    return float(ratio)


class Boundaries(Segmentations):
    name = "boundary"
    options: ClassVar[Mapping[str, Option]] = {
        "dilation_ratio": Option(
            _checked_ratio, "a boundary's width, as a share of the image's diagonal", "RATIO", float, is_list=False
        )
    }

    def __init__(self, dilation_ratio: float = 0.02) -> None:
        self.dilation_ratio = _checked_ratio(dilation_ratio)

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        assert gt.crowd is not None
        ious, crowd = super().compare(cells, gt, dt, floor, stop), gt.crowd[cells.gt_rows]
        lower_to_boundary_iou(cells, gt.shapes, dt.shapes, crowd, floor, self.dilation_ratio, ious, stop)
        return ious
