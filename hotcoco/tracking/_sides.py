"""The rows that are scored, frame by frame, and how those of the two sides overlap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._kernels.geometry.similarity import mask_similarities
from hotcoco._kernels.masks.masks import Masks
from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco.mask import RLE
from hotcoco.tracking._frames import number_ids
from hotcoco.tracking._rows import BOX, FRAME, ID


class Side(NamedTuple):
    """Some of a table's rows, by frame. Within a frame they keep their order, which decides ties."""

    table: NDArray[np.float64]
    order: NDArray[np.intp]
    masks: Masks | None  # One for each row of the table.

    @classmethod
    def of(cls, table: NDArray[np.float64], masks: Sequence[RLE] | None = None) -> "Side":
        return cls(table, np.argsort(table[:, FRAME], kind="stable"), Masks.of_rles(masks) if masks else None)

    def column(self, index: int | slice) -> NDArray[np.float64]:
        return self.table[:, index].take(self.order, axis=0)

    def where(self, keep: NDArray[np.bool_]) -> "Side":
        return self._replace(order=self.order[keep])


def tracks_of(gt: Side, tracker: Side, stop: bytearray) -> Tracks:
    return Tracks(overlaps_of(gt, tracker, stop), number_ids(gt.column(ID)), number_ids(tracker.column(ID)))


def overlaps_of(gt: Side, tracker: Side, stop: bytearray) -> Overlaps:
    starts = _frame_starts(gt, tracker)
    if gt.masks is None or tracker.masks is None:
        return Overlaps.of_boxes(*starts, gt.column(BOX), tracker.column(BOX), stop)
    cells, ious = _mask_ious(gt, tracker, stop, as_regions=False)
    matrices = [matrix for matrix in np.split(ious, cells.pair_start[1:-1]) if len(matrix)]
    return Overlaps.of_matrices(*starts, matrices, stop)


def covered_shares(regions: Side, side: Side, stop: bytearray) -> NDArray[np.float64]:
    """Add up the shares of each mask of a side that the regions of its frame cover."""
    if regions.masks is None or side.masks is None:
        return np.zeros(len(side.order))
    cells, shares = _mask_ious(regions, side, stop, as_regions=True)
    pairs = np.flatnonzero(shares)
    _, places = cells.members_of(pairs)
    return np.bincount(places, shares[pairs], len(side.order)).astype(np.float64)


def _mask_ious(gt: Side, tracker: Side, stop: bytearray, *, as_regions: bool) -> tuple[Cells, NDArray[np.float64]]:
    """Compare masks as the engine does, with a cell for each frame. A region is compared as a crowd is."""
    assert gt.masks is not None and tracker.masks is not None
    gt_start, dt_start = (starts.astype(np.int64) for starts in _frame_starts(gt, tracker))
    pair_start = np.append(0, np.cumsum(np.diff(gt_start) * np.diff(dt_start)))
    frames = np.arange(len(gt_start) - 1, dtype=np.int32)
    rows = gt.order.astype(np.int32), tracker.order.astype(np.int32)
    cells = Cells(np.zeros_like(frames), frames, gt_start, dt_start, pair_start, *rows, 1)
    ious = np.empty(pair_start[-1])
    mask_similarities(cells, gt.masks, tracker.masks, np.full(len(gt.order), as_regions), 0, ious, stop)
    return cells, ious


def _frame_starts(gt: Side, tracker: Side) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Only frames that hold a row are listed, so that the frame numbers cost no memory."""
    gt_frames, tracker_frames = gt.column(FRAME), tracker.column(FRAME)
    edges = np.append(np.union1d(distinct(gt_frames), distinct(tracker_frames)), np.inf)
    return gt_frames.searchsorted(edges), tracker_frames.searchsorted(edges)


def distinct(sorted_frames: NDArray[np.float64]) -> NDArray[np.float64]:
    return sorted_frames[np.diff(sorted_frames, prepend=-np.inf) > 0]
