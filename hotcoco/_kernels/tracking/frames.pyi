from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Overlaps:
    @staticmethod
    def of_boxes(
        gt_starts: NDArray[np.intp],
        tracker_starts: NDArray[np.intp],
        gt_boxes: NDArray[np.float64],
        tracker_boxes: NDArray[np.float64],
        stop: bytearray,
    ) -> Overlaps: ...
    @staticmethod
    def of_matrices(
        gt_starts: NDArray[np.intp],
        tracker_starts: NDArray[np.intp],
        similarities: Sequence[NDArray[np.float64]],
        stop: bytearray,
    ) -> Overlaps: ...

@disjoint_base
class Tracks:
    def __new__(cls, overlaps: Overlaps, gt_ids: NDArray[np.intp], tracker_ids: NDArray[np.intp]) -> Tracks: ...
    @property
    def num_gt(self) -> int: ...
    @property
    def num_tracked(self) -> int: ...
    @property
    def num_gt_ids(self) -> int: ...
    @property
    def num_tracker_ids(self) -> int: ...

@disjoint_base
class Matcher: ...
