"""Matching, and the table of outcomes that every protocol yields."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.curves import LANES_PER_WORD, Curves, DetectionFlags, lane_flags, sample_curves
from hotcoco._core.instances import Instances
from hotcoco._core.settings import Settings
from hotcoco._io.table import Rows
from hotcoco._kernels.matching import match_table as kernel
from hotcoco._utils.parallel import map_ranges

_PAIRS_PER_MILLISECOND = 50_000


class MatchTable(NamedTuple):
    """Each side in order of category. Within one, tied scores rank in the order of the rows."""

    verdicts: DetectionFlags
    dt_start: NDArray[np.int64]  # Category k's detections are dt_start[k]:dt_start[k + 1].
    gt_image: Rows
    gt_counted: NDArray[np.uint64]  # (words, ground truths): the lanes in which each counts.
    gt_start: NDArray[np.int64]

    def count_gt(self, settings: Settings) -> NDArray[np.int64]:
        """The ground truths that count, by category and area range."""
        counts = np.zeros((len(self.gt_image) + 1, len(settings.area_ranges)), np.int64)
        for area in range(len(settings.area_ranges)):
            np.cumsum(lane_flags(self.gt_counted, settings.lane(area, 0)), out=counts[1:, area])
        return np.diff(counts[self.gt_start], axis=0)


class Matches(NamedTuple):
    """The outcomes, row for row with the cells' objects, and which detection took which ground truth."""

    outcomes: MatchTable
    pairs: NDArray[Any]  # Records of (cell, dt, gt, word, lanes), where dt and gt count within the cell.


def match(cells: Cells, gt: Instances, dt: Instances, similarities: NDArray[np.float64], settings: Settings) -> Matches:
    words, num_dt = -(-settings.num_lanes // LANES_PER_WORD), len(cells.dt_rows)
    hits, misses = np.empty((2, words, num_dt), np.uint64)
    verdicts = DetectionFlags(np.empty(num_dt, np.int32), np.empty(num_dt, np.int32), np.empty(num_dt), hits, misses)
    gt_counted = np.empty((words, len(cells.gt_rows)), np.uint64)
    thresholds, bounds = np.array(settings.iou_thrs, np.float64), np.array(settings.area_ranges, np.float64)
    match_range = functools.partial(
        kernel.match_cells, cells, gt, dt, similarities, settings.rule, thresholds, bounds, verdicts, gt_counted
    )
    pairs = map_ranges(match_range, cells.pair_start + cells.dt_start, _PAIRS_PER_MILLISECOND)
    first_cells = cells.category_start()
    outcomes = MatchTable(
        verdicts, cells.dt_start[first_cells], gt.image[cells.gt_rows], gt_counted, cells.gt_start[first_cells]
    )
    return Matches(outcomes, np.frombuffer(b"".join(pairs), kernel.PAIR))


def accumulate(
    outcomes: MatchTable, settings: Settings, rec_thrs: ArrayLike, max_dets: Sequence[int], *, with_scores: bool = False
) -> Curves:
    num_gt, num_thresholds = outcomes.count_gt(settings), len(settings.iou_thrs)
    return sample_curves(
        outcomes.verdicts, outcomes.dt_start, num_gt, num_thresholds, rec_thrs, max_dets, with_scores=with_scores
    )
