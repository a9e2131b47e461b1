"""Each frame's ids and similarities, checked and packed for the kernels."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.tracking.frames import Overlaps, Tracks
from hotcoco._utils.errors import InputError, input_error
from hotcoco._utils.parallel import thread_map

# Values by TrackEval's field names. Those of HOTA are arrays, with one entry for each threshold.
Fields: TypeAlias = dict[str, Any]

MATCH_THRESHOLD = 0.5  # of CLEAR and Identity
_MAX_SIMILARITY = 1 + 1e-5  # leaves room for rounding in float32


def number_ids(ids: NDArray[Any]) -> NDArray[np.intp]:
    """The ids, numbered from 0 with no gap."""
    return distinct(np.sort(ids)).searchsorted(ids)


def distinct(sorted_values: NDArray[Any]) -> NDArray[Any]:
    is_first = np.ones(len(sorted_values), bool)
    is_first[1:] = sorted_values[1:] != sorted_values[:-1]
    return sorted_values[is_first]


def first_repeat(*keys: NDArray[np.number[Any]]) -> int | None:
    """Find the first object whose keys, such as its frame and its id, have all appeared together before."""
    order = np.lexsort(keys)
    repeats = order[1:][np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])]
    return int(repeats.min()) if len(repeats) else None


def check_threshold(threshold: float) -> None:
    if not np.finfo(float).eps * 2 < threshold <= 1:
        raise InputError(f"threshold must be above 0 and at most 1, not {threshold}")


def score_frames(
    metric: Callable[[Tracks, int], Fields],
    gt_ids: Iterable[ArrayLike],
    tracker_ids: Iterable[ArrayLike],
    similarities: Iterable[ArrayLike],
) -> Fields:
    """`metric` of the tracks that these frames make, and of their number."""
    gt_starts, gt_numbers = _pack_ids(gt_ids, "gt_ids")
    tracker_starts, tracker_numbers = _pack_ids(tracker_ids, "tracker_ids")
    matrices = _check_matrices(list(similarities), np.diff(gt_starts).tolist(), np.diff(tracker_starts).tolist())
    stop = bytearray(1)

    def score(num_frames: int) -> Fields:
        overlaps = Overlaps.of_matrices(gt_starts, tracker_starts, matrices, stop)
        return metric(Tracks(overlaps, gt_numbers, tracker_numbers), num_frames)

    # Off the main thread, which is then free to hear Ctrl-C.
    return thread_map(score, [len(gt_starts) - 1], stop=stop)[0]


def _pack_ids(ids_by_frame: Iterable[ArrayLike], name: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each frame starts, and the number of each object's id."""
    frames = [np.asarray(ids) for ids in ids_by_frame]
    for index, ids in enumerate(frames):
        if ids.ndim != 1:
            raise InputError(f"{name}[{index}] must list one frame's ids, but its shape is {ids.shape}")
        if ids.dtype.kind == "f" and np.isnan(ids).any():
            raise InputError(f"{name}[{index}] holds a NaN")
    sizes = [len(ids) for ids in frames]
    # An empty list is an array of floats, which would round large integer ids.
    ids = np.concatenate([ids for ids in frames if len(ids)] or [np.empty(0)])
    frame_of = np.repeat(np.arange(len(frames)), sizes)
    numbers = number_ids(ids)
    if (repeat := first_repeat(frame_of, numbers)) is not None:
        raise InputError(f"{name}[{frame_of[repeat]}] holds the id {ids[repeat]} twice")
    return np.cumsum([0, *sizes], dtype=np.intp), numbers


def _check_matrices(
    similarities: Sequence[ArrayLike], gt_sizes: Sequence[int], tracker_sizes: Sequence[int]
) -> list[NDArray[np.float64]]:
    """The matrices of the frames that have objects on both sides."""
    if not len(gt_sizes) == len(tracker_sizes) == len(similarities):
        raise InputError(
            "gt_ids, tracker_ids and similarities must each have one entry for each frame, "
            f"but have {len(gt_sizes)}, {len(tracker_sizes)} and {len(similarities)}"
        )
    matrices = []
    for index, shape in enumerate(zip(gt_sizes, tracker_sizes, strict=True)):
        try:
            matrix = np.asarray(similarities[index], dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise input_error(error, f"similarities[{index}] must be a matrix of numbers: {error}") from None
        if matrix.size == 0 and 0 in shape:
            continue
        if matrix.shape != shape:
            raise InputError(
                f"similarities[{index}] must have the shape {shape}, a row for each ground truth, not {matrix.shape}"
            )
        if not (matrix.min() >= 0 and matrix.max() <= _MAX_SIMILARITY):
            raise InputError(f"similarities[{index}] must lie between 0 and 1, and hold no NaN")
        matrices.append(matrix)
    return matrices
