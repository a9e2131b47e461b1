# The IoU kernels as Python functions. These calls are small and frequent, so arrays are taken
# apart with NumPy's C API.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from hotcoco._kernels.geometry.boxes cimport box_iou
from hotcoco._kernels.masks.mask_iou cimport Block, Shapes, block_iou
from hotcoco._kernels.masks.masks cimport Masks

import numpy as np

cnp.import_array()


cdef cnp.ndarray _boxes_from_rows(object rows, str side):
    cdef tuple items = tuple(rows)
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = len(items), 4
    cdef cnp.ndarray boxes = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef double* values = <double*>cnp.PyArray_DATA(boxes)
    cdef Py_ssize_t i, j
    for i in range(shape[0]):
        row = items[i]
        if type(row) is not list and (isinstance(row, (dict, str, bytes)) or not hasattr(row, "__len__")):
            raise TypeError(f"{side}[{i}] is a {type(row).__name__}, not a box of four numbers")
        if len(row) != 4:
            raise ValueError(f"{side}[{i}] has {len(row)} values, but a box is [x, y, width, height]")
        with cython.boundscheck(True):
            for j in range(4):
                values[4 * i + j] = row[j]
    return boxes


cdef cnp.ndarray _as_boxes(object boxes, str side):
    if not cnp.PyArray_Check(boxes):
        if isinstance(boxes, (dict, str, bytes)):
            raise TypeError(f"{side} is a {type(boxes).__name__}, not a sequence of boxes")
        return _boxes_from_rows(boxes, side)
    cdef cnp.ndarray array = <cnp.ndarray>boxes
    cdef int dimensions = cnp.PyArray_NDIM(array)
    if dimensions == 1 and cnp.PyArray_DIM(array, 0) == 0:
        return array
    if cnp.PyArray_ISOBJECT(array):
        return _boxes_from_rows(boxes, side)
    if not (cnp.PyArray_ISINTEGER(array) or cnp.PyArray_ISFLOAT(array) or cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT16):
        raise TypeError(f"{side} has dtype {array.dtype}, but boxes are integers or floats")
    if dimensions != 2 or cnp.PyArray_DIM(array, 1) != 4:
        raise ValueError(f"{side} has shape {boxes.shape}, but boxes have shape (N, 4)")
    if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT64 and cnp.PyArray_ISCARRAY_RO(array):
        return array
    return np.array(array, dtype=np.float64, order="C")


cdef int _read_crowd(object flags, Py_ssize_t count, vector[uint8_t]& crowd) except -1:
    if flags is None:
        crowd.resize(count)
        return 0
    crowd.reserve(count)
    for flag in flags.tolist() if cnp.PyArray_Check(flags) else flags:
        if type(flag) is not int and isinstance(flag, (str, bytes, list, tuple)):
            raise TypeError(f"iscrowd holds a {type(flag).__name__}, not a flag")
        crowd.push_back(<bint>flag)
    if <Py_ssize_t>crowd.size() != count:
        raise ValueError(f"iscrowd has {crowd.size()} flags for {count} ground truths")
    return 0


cdef cnp.ndarray _matrix(Py_ssize_t num_dt, Py_ssize_t num_gt):
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = num_dt, num_gt
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, True)


cdef cnp.ndarray _box_matrix(const double* dt, Py_ssize_t num_dt, const double* gt, vector[uint8_t]& crowd):
    cdef cnp.ndarray ious = _matrix(num_dt, crowd.size())
    cdef double* out = <double*>cnp.PyArray_DATA(ious)
    with nogil:
        box_iou(dt, num_dt, gt, crowd.size(), crowd.data(), out)
    return ious


def bbox_iou(dt, gt, iscrowd=None):
    """Compute the IoU of each detected box with each ground-truth box.

    Parameters
    ----------
    dt, gt : array_like of shape (count, 4)
        The detections and the ground truths, each as `[x, y, width, height]`.
    iscrowd : array_like of shape (len(gt),), optional
        Which ground truths are crowds. For a crowd, the intersection is divided by the detection's area.

    Returns
    -------
    ndarray of float64, of shape (len(dt), len(gt))
        The IoUs. It has this shape also when a side is empty.

    Raises
    ------
    ValueError
        If a box is not four numbers, or `iscrowd` and `gt` differ in length.

    Examples
    --------
    >>> bbox_iou([[0, 0, 2, 2]], [[1, 0, 2, 2], [0, 0, 8, 8]], iscrowd=[False, True]).round(3)
    array([[0.333, 1.   ]])
    """
    cdef cnp.ndarray dt_boxes = _as_boxes(dt, "dt"), gt_boxes = _as_boxes(gt, "gt")
    cdef vector[uint8_t] crowd
    _read_crowd(iscrowd, cnp.PyArray_DIM(gt_boxes, 0), crowd)
    return _box_matrix(<const double*>cnp.PyArray_DATA(dt_boxes), cnp.PyArray_DIM(dt_boxes, 0),
                       <const double*>cnp.PyArray_DATA(gt_boxes), crowd)


cdef Masks _as_masks(object rles, str side):
    if isinstance(rles, dict):
        raise TypeError(f"{side} is one dict, not a sequence of RLEs")
    if cnp.PyArray_Check(rles) and not cnp.PyArray_ISOBJECT(rles) and rles.size:
        raise TypeError(f"{side} is an array of numbers, not a sequence of RLEs: for boxes, use bbox_iou")
    return Masks.of_rles(rles)


def mask_iou(dt, gt, iscrowd=None):
    """Compute the IoU of each detected mask with each ground-truth mask.

    Parameters
    ----------
    dt, gt : sequence of dict
        The detections and the ground truths, as RLEs such as `mask.encode` makes. Two masks of different sizes give
        a warning, and an IoU of -1 or 0.
    iscrowd : array_like of shape (len(gt),), optional
        Which ground truths are crowds. For a crowd, the intersection is divided by the detection's area.

    Returns
    -------
    ndarray of float64, of shape (len(dt), len(gt))
        The IoUs. It has this shape also when a side is empty.

    Raises
    ------
    ValueError
        If an RLE is malformed, or `iscrowd` and `gt` differ in length.

    Examples
    --------
    >>> left, whole = {"size": [2, 2], "counts": [0, 2, 2]}, {"size": [2, 2], "counts": [0, 4]}
    >>> mask_iou([left], [whole])
    array([[0.5]])
    """
    cdef Masks dt_masks = _as_masks(dt, "dt"), gt_masks = _as_masks(gt, "gt")
    cdef Py_ssize_t row, num_dt = dt_masks.sources.size(), num_gt = gt_masks.sources.size()
    cdef vector[uint8_t] crowd
    cdef vector[int32_t] rows
    cdef uint8_t never = False
    cdef Shapes shapes
    _read_crowd(iscrowd, num_gt, crowd)
    for row in range(max(num_dt, num_gt)):
        rows.push_back(row)
    cdef cnp.ndarray ious = _matrix(num_dt, num_gt)
    cdef double* out = <double*>cnp.PyArray_DATA(ious)
    cdef Block block = Block(rows.data(), num_dt, rows.data(), num_gt, crowd.data(), &never)
    with nogil:
        block_iou(dt_masks, gt_masks, block, 0, shapes, out)
    dt_masks.give_warnings()
    gt_masks.give_warnings()
    return ious


cdef bint _read_plain_boxes(object boxes, vector[double]& copy, const double** values) except -1:
    cdef Py_ssize_t i
    if cnp.PyArray_CheckExact(boxes):
        values[0] = <const double*>cnp.PyArray_DATA(boxes)
        return (cnp.PyArray_TYPE(boxes) == cnp.NPY_FLOAT64 and cnp.PyArray_ISCARRAY_RO(boxes)
                and cnp.PyArray_NDIM(boxes) == 2 and cnp.PyArray_DIM(boxes, 1) == 4)
    if type(boxes) is not list:
        return False
    copy.reserve(4 * len(<list>boxes))
    for row in <list>boxes:
        if type(row) is not list or len(<list>row) != 4:
            return False
        for i in range(4):
            value = (<list>row)[i]
            if type(value) is not float and type(value) is not int:
                return False
            copy.push_back(value)
    values[0] = copy.data()
    return True


def plain_box_iou(dt, gt, iscrowd):
    """`bbox_iou` for float64 arrays or lists of Python numbers, none empty, with a list of 0s and 1s. Else None."""
    cdef vector[double] dt_copy, gt_copy
    cdef const double* dt_values = NULL
    cdef const double* gt_values = NULL
    cdef vector[uint8_t] crowd
    if not (type(iscrowd) is list and _read_plain_boxes(dt, dt_copy, &dt_values)
            and _read_plain_boxes(gt, gt_copy, &gt_values) and len(dt) and len(gt) == len(<list>iscrowd) > 0):
        return None
    crowd.reserve(len(<list>iscrowd))
    for flag in <list>iscrowd:
        if not ((type(flag) is int or type(flag) is bool) and (flag == 0 or flag == 1)):
            return None
        crowd.push_back(flag == 1)
    return _box_matrix(dt_values, len(dt), gt_values, crowd)
