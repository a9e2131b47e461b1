"""The overlap of oriented boxes, and of any other quadrilaterals."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._kernels.geometry.quads import quad_iou
from hotcoco._utils.arrays import as_flags, as_floats
from hotcoco._utils.errors import InputError


def polygon_iou(a: ArrayLike, b: ArrayLike, iscrowd: ArrayLike | None = None) -> NDArray[np.float64]:
    """Give the exact IoU of each quadrilateral of `a` with each of `b`.

    Parameters
    ----------
    a, b : array_like of shape (N, 4, 2) or (N, 8)
        Four corners each, in order around the shape, either way round. Shapes need not be convex.
    iscrowd : array_like of bool, optional
        A flag for each of `b`. Where it is set, the denominator is the area of the shape in `a`.

    Returns
    -------
    ndarray of shape (len(a), len(b))
        A shape without area overlaps nothing.

    Raises
    ------
    InputError
        If an array has another shape, or holds a value that is not finite.

    Notes
    -----
    If corners are out of order, so that two sides cross, the two halves have opposite signs and cancel, as they do in
    DOTA's devkit.

    Examples
    --------
    >>> square, diamond = [[0, 0], [2, 0], [2, 2], [0, 2]], [[1, 0], [2, 1], [1, 2], [0, 1]]
    >>> polygon_iou([square], [square, diamond]).tolist()
    [[1.0, 0.5]]
    """
    first, second = _as_quads("a", a), _as_quads("b", b)
    return quad_iou(first, second, as_flags("iscrowd", iscrowd, len(second)))


def _as_quads(name: str, values: ArrayLike) -> NDArray[np.float64]:
    quads = as_floats(name, values)
    if quads.shape != (0,) and quads.shape[1:] not in ((4, 2), (8,)):
        raise InputError(f"{name} has shape {quads.shape}, but quadrilaterals have shape (N, 4, 2) or (N, 8)")
    if np.isinf(quads).any():
        raise InputError(f"{name} holds an infinite value")
    return quads.reshape(len(quads), 8)
