"""The rules of the evaluation kits of Pascal VOC 2007 and 2012, and of DOTA (Xia et al., 2018).

Those of 2007 are as the Python port that papers use has them. Those of 2012 are the MATLAB kit's, since 2010.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.curves import integrate_each
from hotcoco._core.instances import Instances
from hotcoco._core.settings import Envelope, Integrator, exceeding
from hotcoco._geometry import GEOMETRIES
from hotcoco._geometry.boxes import Boxes
from hotcoco._geometry.vectors import Floats, in_cell_order
from hotcoco._kernels.geometry.similarity import box_similarities
from hotcoco._protocols.voc import VOC, format_by_class

_LEVELS = np.arange(11) * 0.1  # Three of these lie just above their decimals, as the reference's do.
_EXTRA_PIXEL = np.array([0.0, 0.0, 1.0, 1.0])


class InclusiveBoxes(Boxes):
    """Boxes whose coordinates number pixels, so that both ends belong to them."""

    is_scale_free = False

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> Floats:
        truths, detections, crowd = in_cell_order(cells, gt, dt)
        gt_rows, dt_rows = (np.arange(len(side), dtype=np.int32) for side in (truths, detections))
        cells, values = cells._replace(gt_rows=gt_rows, dt_rows=dt_rows), np.empty(cells.pair_start[-1])
        box_similarities(cells, truths + _EXTRA_PIXEL, detections + _EXTRA_PIXEL, crowd, values, stop)
        return values


def _eleven_point_ap(true_positive: NDArray[np.bool_], num_gt: int) -> float:
    places = np.flatnonzero(true_positive) + 1
    hits = np.arange(1, len(places) + 1)
    envelope = np.append(np.maximum.accumulate((hits / places)[::-1])[::-1], 0)
    return float(np.cumsum(envelope[np.searchsorted(hits / num_gt, _LEVELS)] / 11)[-1])  # Added in order.


VOC12 = VOC._replace(name="voc12", geometries=GEOMETRIES | {"bbox": InclusiveBoxes})
VOC07 = VOC12._replace(
    name="voc07",
    matcher=VOC.matcher._replace(least_matching=exceeding),
    integrator=Integrator(functools.partial(integrate_each, ap_of=_eleven_point_ap), Envelope.mean_at(_LEVELS)),
    summary=VOC.summary._replace(format=functools.partial(format_by_class, "11-point Average Precision")),
)
DOTA = VOC07._replace(name="dota", geometries={"obb": GEOMETRIES["obb"]})
