"""What masks share: taking it away, counting it, and suppressing by it."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.masks import overlaps, transforms
from hotcoco._kernels.masks.stacks import Stack
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, with_context
from hotcoco._utils.tensors import as_array
from hotcoco.rle._arguments import RLE, OneRLE, RLEs, listed, numbers, one_for_each, one_mask, real_number


@overload
def subtract(rles: OneRLE, other: OneRLE) -> RLE: ...
@overload
def subtract(rles: RLEs, other: OneRLE) -> list[RLE]: ...
def subtract(rles: OneRLE | RLEs, other: OneRLE) -> Any:
    """Take the pixels of one mask out of others.

    Parameters
    ----------
    rles : dict or sequence of dict
        One RLE, or several.
    other : dict
        One RLE of the same size.

    Returns
    -------
    dict or list of dict
        What remains of each.

    See Also
    --------
    hotcoco.mask.merge : Union and intersection.

    Examples
    --------
    >>> subtract({"size": [2, 2], "counts": "04"}, {"size": [2, 2], "counts": "22"})
    {'size': [2, 2], 'counts': '022'}
    """
    return transforms.subtract(Stack(rles, "rles"), one_mask("other", other))


def intersections(a: RLEs, b: RLEs) -> NDArray[np.int64]:
    """Count the pixels that each mask of one list shares with each of another.

    Parameters
    ----------
    a, b : sequence of dict
        RLEs, all of one size.

    Returns
    -------
    ndarray of int64, of shape (len(a), len(b))
        The shared pixels.

    Examples
    --------
    >>> half, whole = {"size": [2, 2], "counts": "22"}, {"size": [2, 2], "counts": "04"}
    >>> intersections([half, whole], [whole]).tolist()
    [[2], [4]]
    """
    return overlaps.intersections(Stack(a, "a"), Stack(b, "b"))


def nms(
    rles: RLEs,
    scores: ArrayLike,
    threshold: float,
    *,
    labels: ArrayLike | None = None,
    measure: Literal["iou", "smaller"] = "iou",
) -> NDArray[np.int64]:
    """Suppress the masks that overlap better ones.

    Parameters
    ----------
    rles : sequence of dict
        RLEs of one size.
    scores : array_like or tensor of shape (N,)
        The higher, the better.
    threshold : float
        From 0 to 1. A mask goes if one that is kept overlaps it by more than this. An empty mask overlaps nothing.
    labels : array_like or tensor of shape (N,), optional
        Numbers or names. Only masks of one label suppress each other.
    measure : {"iou", "smaller"}, default "iou"
        Whether the shared pixels are divided by the union, or by the smaller mask's area.

    Returns
    -------
    ndarray of int64
        The indices that are kept, the best first. Equal scores stay in their order.

    Examples
    --------
    >>> half, whole = {"size": [2, 2], "counts": "22"}, {"size": [2, 2], "counts": "04"}
    >>> nms([half, whole], [0.8, 0.9], 0.7).tolist()
    [1, 0]
    >>> nms([half, whole], [0.8, 0.9], 0.7, measure="smaller").tolist()
    [1]
    """
    stack = Stack(rles, "rles")
    threshold = real_number("threshold", threshold, 0, 1)
    if measure not in ("iou", "smaller"):
        raise InputError(f"measure must be 'iou' or 'smaller', not {measure!r}")
    best_first = _best_first(one_for_each("scores", numbers("scores", scores), len(stack)))
    groups = _groups(labels, len(stack))
    by_group = best_first[np.argsort(groups[best_first], kind="stable")]
    is_kept = overlaps.suppress(stack, by_group, groups, threshold, measure == "smaller")
    return best_first[is_kept[best_first]]


def _best_first(scores: NDArray[Any]) -> NDArray[np.int64]:
    _refuse_nan("scores", scores)
    # Sorting the reversed scores keeps ties in order without negating, which unsigned scores would not survive.
    worst_first = len(scores) - 1 - np.argsort(scores[::-1], kind="stable")
    return worst_first[::-1].astype(np.int64)


def _groups(labels: ArrayLike | None, count: int) -> NDArray[np.int64]:
    if labels is None:
        return np.zeros(count, np.int64)
    try:
        array = as_array(listed(labels))
        _, groups = np.unique(array, return_inverse=True)
    except CONVERSION_ERRORS as error:
        raise with_context(error, "labels") from None
    _refuse_nan("labels", one_for_each("labels", array, count))
    return groups.astype(np.int64)


def _refuse_nan(name: str, values: NDArray[Any]) -> None:
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise InputError(f"{name}[{np.isnan(values).argmax()}] is NaN")
