"""How the rows of the two sides overlap in each frame. The rows are by frame."""

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._geometry.masks import mask_ious
from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco.tracking._frames import distinct, number_ids
from hotcoco.tracking._rows import BOX, FRAME, ID, TrackRows


def tracks_of(gt: TrackRows, tracker: TrackRows, stop: bytearray) -> Tracks:
    return Tracks(overlaps_of(gt, tracker, stop), number_ids(gt.column(ID)), number_ids(tracker.column(ID)))


def overlaps_of(gt: TrackRows, tracker: TrackRows, stop: bytearray) -> Overlaps:
    if not (gt.has_masks and tracker.has_masks):
        return Overlaps.of_boxes(*_frame_starts(gt, tracker), gt.column(BOX), tracker.column(BOX), stop)
    cells, ious = _compare_masks(gt, tracker, stop, as_regions=False)
    return Overlaps.of_matrices(cells.gt_start, cells.dt_start, [ious], stop)


def covered_shares(regions: TrackRows, rows: TrackRows, stop: bytearray) -> NDArray[np.float64]:
    """Add up the shares of each row's mask that the regions of its frame cover."""
    if not (regions.has_masks and rows.has_masks):
        return np.zeros(rows.size)
    cells, shares = _compare_masks(regions, rows, stop, as_regions=True)
    pairs = np.flatnonzero(shares)
    _, places = cells.members_of(pairs)
    return np.bincount(places, shares[pairs], rows.size).astype(np.float64)


def _compare_masks(
    gt: TrackRows, tracker: TrackRows, stop: bytearray, *, as_regions: bool
) -> tuple[Cells, NDArray[np.float64]]:
    """Each frame is a cell of the engine's, and a region is a crowd."""
    assert gt.masks is not None and tracker.masks is not None
    gt_start, dt_start = (starts.astype(np.int64) for starts in _frame_starts(gt, tracker))
    pair_start = np.append(0, np.cumsum(np.diff(gt_start) * np.diff(dt_start)))
    frames = np.arange(len(gt_start) - 1, dtype=np.int32)
    rows = gt.origin.astype(np.int32), tracker.origin.astype(np.int32)
    cells = Cells(np.zeros_like(frames), frames, gt_start, dt_start, pair_start, *rows, 1)
    return cells, mask_ious(cells, gt.masks, tracker.masks, np.full(gt.size, as_regions), 0, stop)


def _frame_starts(gt: TrackRows, tracker: TrackRows) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Only frames that hold a row are listed, so that the frame numbers cost no memory."""
    gt_frames, tracker_frames = gt.column(FRAME), tracker.column(FRAME)
    edges = distinct(np.sort(np.concatenate([gt_frames, tracker_frames, [np.inf]]), kind="stable"))
    return gt_frames.searchsorted(edges), tracker_frames.searchsorted(edges)
