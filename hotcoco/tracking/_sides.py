"""The rows that are scored, frame by frame, and how those of the two sides overlap."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco.mask import RLE
from hotcoco.primitives import mask_iou
from hotcoco.tracking._frames import number_ids
from hotcoco.tracking._rows import BOX, FRAME, ID


class Side(NamedTuple):
    """Some of a table's rows, by frame. Within a frame they keep their order, which decides ties."""

    table: NDArray[np.float64]
    order: NDArray[np.intp]
    masks: Sequence[RLE] | None  # One for each row of the table.

    @classmethod
    def of(cls, table: NDArray[np.float64], masks: Sequence[RLE] | None = None) -> "Side":
        return cls(table, np.argsort(table[:, FRAME], kind="stable"), masks)

    def column(self, index: int | slice) -> NDArray[np.float64]:
        return self.table[:, index].take(self.order, axis=0)

    def where(self, keep: NDArray[np.bool_]) -> "Side":
        return self._replace(order=self.order[keep])

    def masks_at(self, places: slice) -> list[RLE]:
        assert self.masks is not None
        return [self.masks[row] for row in self.order[places].tolist()]


def tracks_of(gt: Side, tracker: Side, stop: bytearray) -> Tracks:
    return Tracks(overlaps_of(gt, tracker, stop), number_ids(gt.column(ID)), number_ids(tracker.column(ID)))


def overlaps_of(gt: Side, tracker: Side, stop: bytearray) -> Overlaps:
    starts = _frame_starts(gt, tracker)
    if gt.masks is None or tracker.masks is None:
        return Overlaps.of_boxes(*starts, gt.column(BOX), tracker.column(BOX), stop)
    matrices = [mask_iou(gt.masks_at(own), tracker.masks_at(other)) for own, other in shared_frames(gt, tracker)]
    return Overlaps.of_matrices(*starts, matrices, stop)


def shared_frames(gt: Side, tracker: Side) -> Iterator[tuple[slice, slice]]:
    """Yield each side's places in each frame in which both have rows."""
    gt_frames, tracker_frames = (itertools.pairwise(starts.tolist()) for starts in _frame_starts(gt, tracker))
    for (gt_start, gt_end), (start, end) in zip(gt_frames, tracker_frames, strict=True):
        if gt_start < gt_end and start < end:
            yield slice(gt_start, gt_end), slice(start, end)


def _frame_starts(gt: Side, tracker: Side) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Only frames that hold a row are listed, so that the frame numbers cost no memory."""
    gt_frames, tracker_frames = gt.column(FRAME), tracker.column(FRAME)
    edges = np.append(np.union1d(distinct(gt_frames), distinct(tracker_frames)), np.inf)
    return gt_frames.searchsorted(edges), tracker_frames.searchsorted(edges)


def distinct(sorted_frames: NDArray[np.float64]) -> NDArray[np.float64]:
    return sorted_frames[np.diff(sorted_frames, prepend=-np.inf) > 0]
