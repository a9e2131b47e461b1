"""The geometries as Ultralytics compares them: in float32, with ProbIoU for oriented boxes, and its own OKS."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.table import Column, Table
from hotcoco._geometry.boxes import Boxes
from hotcoco._geometry.keypoints import BODY_SHARE, Keypoints
from hotcoco._geometry.masks import Segmentations
from hotcoco._geometry.oriented_boxes import OrientedBoxes
from hotcoco._geometry.skeletons import SIGMAS, person_sigmas
from hotcoco._geometry.vectors import Floats, in_cell_order
from hotcoco._kernels.geometry.quads import enclosing_rectangles
from hotcoco._kernels.geometry.single_precision import Measure, box_similarities, similarities
from hotcoco._utils.errors import InputError
from hotcoco._utils.tensors import as_numbers

Singles = NDArray[np.float32]

_PERSON_KEYPOINTS = 17
_TINY = 1e-7


class SingleBoxes(Boxes):
    widens_first = True  # So that adding a width back gives the very corner that was given.

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        assert gt.crowd is not None
        return box_similarities(cells, gt.shapes, dt.shapes, gt.crowd)


class SingleMasks(Segmentations):
    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        exact = super().compare(cells, gt, dt, floor * (1 - 1e-6), stop)  # A little under the floor may round up to it.
        return exact.astype(np.float32).astype(np.float64)


EXACT_FORMS: dict[type, type] = {SingleBoxes: Boxes, SingleMasks: Segmentations}
"""The geometries from which these differ only by rounding."""


class GaussianBoxes(OrientedBoxes):
    similarity_name = "ProbIoU"

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        truths, detections, _ = in_cell_order(cells, gt, dt)
        return similarities(Measure.PROB_IOU, cells, _gaussians(truths), _gaussians(detections))


@np.errstate(all="ignore")
def _gaussians(quads: Floats) -> Singles:
    """Give the mean and the covariance of a point that is spread evenly over each enclosing rectangle."""
    x, y, width, height, cos, sin = enclosing_rectangles(quads).T.astype(np.float32)
    along, across = width**2 / 12, height**2 / 12
    spreads = along * cos**2 + across * sin**2, along * sin**2 + across * cos**2, (along - across) * cos * sin
    return np.stack([x, y, *spreads], axis=1)


class SinglePoses(Keypoints):
    """Without `sigmas`, poses may have any number K of keypoints. Each sigma is then 1/K, unless K is 17."""

    def __init__(self, sigmas: ArrayLike | None = None, part: str | None = None) -> None:
        if part is not None:
            raise InputError("Ultralytics scores all of a pose's keypoints, so its rules have no part")
        sigmas = SIGMAS[sigmas]() if isinstance(sigmas, str) else sigmas
        self.sigmas: Any = None if sigmas is None else np.array(sigmas)

    def _sigmas_for(self, count: int) -> NDArray[Any]:
        if self.sigmas is not None:
            return np.asarray(self.sigmas)
        return person_sigmas() if count in (0, _PERSON_KEYPOINTS) else np.full(count, 1 / count)

    def _points(self, table: Table, wanted: RowSelector, *, is_truth: bool) -> Column:
        widths = table.column("keypoints").values.shape[1:]
        return Keypoints(self._sigmas_for(sum(widths) // 3))._points(table, wanted, is_truth=is_truth)

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        shape = image.read("keypoints", as_numbers).shape
        return Keypoints(self._sigmas_for(shape[1] if len(shape) == 3 else 0)).from_batch(image, count)

    @np.errstate(all="ignore")
    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        if not cells.pair_start[-1]:
            return np.empty(0)
        truths = gt.shapes.keypoints[cells.gt_rows].astype(np.float32)
        detections = dt.shapes.keypoints[cells.dt_rows].astype(np.float32)
        count, found = truths.shape[1] // 3, detections.shape[1] // 3
        if count != found:
            raise InputError(f"the ground truth's poses have {count} keypoints, but the detections' have {found}")
        width, height = gt.shapes.boxes[cells.gt_rows, 2:].astype(np.float32).T[..., None]
        spreads = (2 * self._sigmas_for(count).astype(np.float32)) ** 2 * (width * height * BODY_SHARE + _TINY) * 2
        truths[:, 2::3] = np.where(truths[:, 2::3] != 0, spreads, 0)
        return similarities(Measure.OKS, cells, truths, detections)
