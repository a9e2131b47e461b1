"""Counting which classes are taken for which."""

import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError, InputTypeError


def confusion_matrix(gt: Iterable[int | None], dt: Iterable[int | None], num_classes: int) -> NDArray[np.int64]:
    """Count how often each class is taken for each other class.

    Parameters
    ----------
    gt, dt : iterable of int or None
        The class index of each pair's ground truth, and of its detection. `None` or -1 marks a side that is missing.
    num_classes : int
        The number of classes, K.

    Returns
    -------
    ndarray of int64, of shape (K + 1, K + 1)
        A row for each true class, and a column for each detected class. The last row counts the detections without
        a ground truth, and the last column the ground truths without a detection.

    Raises
    ------
    InputError
        If `gt` and `dt` differ in length, or an index is out of range.
    InputTypeError
        If an index is not an integer.

    Examples
    --------
    >>> confusion_matrix([0, 1, None], [0, None, 1], num_classes=2).tolist()
    [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
    """
    size = operator.index(num_classes) + 1
    if size < 1:
        raise InputError(f"num_classes must be at least 0, not {num_classes}")
    rows, columns = _class_indices("gt", gt, num_classes), _class_indices("dt", dt, num_classes)
    if len(rows) != len(columns):
        raise InputError(f"gt has {len(rows)} entries and dt has {len(columns)}, but each needs one for each pair")
    return np.bincount(rows * size + columns, minlength=size * size).reshape(size, size).astype(np.int64, copy=False)


def _class_indices(name: str, classes: Iterable[int | None], num_classes: int) -> NDArray[np.int64]:
    if not isinstance(classes, np.ndarray) or classes.dtype == object:
        classes = np.array([-1 if each is None else each for each in classes])
    if classes.size and classes.dtype.kind not in "iu":
        raise InputTypeError(f"{name} must hold class indices or None, not values of dtype {classes.dtype}")
    if classes.ndim != 1:
        raise InputError(f"{name} has shape {classes.shape}, but must be flat")
    if classes.size and not -1 <= int(classes.min()) <= int(classes.max()) < num_classes:
        raise InputError(f"{name} holds a class index outside 0 to {num_classes - 1}")
    indices = classes.astype(np.int64)
    return np.where(indices < 0, num_classes, indices)
