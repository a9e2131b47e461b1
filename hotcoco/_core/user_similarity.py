"""A user's own function in place of a geometry's similarity."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.options import numbers_between
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.tensors import as_array


def any_thresholds(iou_thrs: ArrayLike) -> NDArray[np.float64]:
    limit = sys.float_info.max
    return numbers_between("iou_thrs", iou_thrs, "that are finite", -limit, limit).astype(np.float64)


class UserSimilarity:
    """A pickled result keeps only the function's name, so that it opens where the function does not exist."""

    def __init__(self, name: str, function: Callable[[Any, Any], ArrayLike] | None) -> None:
        self.name, self.function = name, function
        self._lock = threading.RLock()  # Nobody has promised that the function can run on two threads.

    @classmethod
    def of(cls, function: Any) -> UserSimilarity:
        if not callable(function):
            raise InputTypeError(f"similarity must be a function of detections and objects, not {function!r}")
        return cls(getattr(function, "__name__", type(function).__name__), function)

    def compare(self, geometry: Geometry[Any], cells: Cells, gt: Instances, dt: Instances) -> NDArray[np.float64]:
        with self._lock:
            return cells.fill(
                lambda dt_rows, gt_rows: self._matrix(
                    geometry.plain(dt.shapes, dt_rows), geometry.plain(gt.shapes, gt_rows)
                )
            )

    def _matrix(self, detections: Any, objects: Any) -> NDArray[np.float64]:
        if self.function is None:
            raise InputError(
                f"this result was scored with the similarity function {self.name}, which a pickle does not keep. "
                "Its scores and matches are there, but to compare shapes again, evaluate again"
            )
        matrix, shape = as_array(self.function(detections, objects)), (len(detections), len(objects))
        if matrix.shape != shape or matrix.dtype.kind not in "biuf":
            raise InputError(
                f"similarity: {self.name} must return numbers of shape {shape}, a row for each detection and a column "
                f"for each object, not {matrix.dtype} of shape {matrix.shape}"
            )
        if np.isnan(matrix).any():
            raise InputError(f"similarity: {self.name} returned a NaN. For a pair that cannot match, return -inf")
        return matrix
