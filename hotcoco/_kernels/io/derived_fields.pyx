# The fields that `loadRes` writes into the caller's result dicts.
#
# Values are computed with the operators of the numbers that came in, so a float32 box gets a
# float32 area. The order of the writes is the order of the keys that callers see.

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.number cimport PyNumber_Add, PyNumber_Multiply
from libc.math cimport fabs, signbit
from libc.stdint cimport int64_t

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.common.pyobjects cimport allow_interrupt, own_key, prefetch_records
from hotcoco._kernels.common.untracking cimport untracked_if_plain

import numpy as np

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef cnp.dtype FLOAT64 = np.dtype(np.float64), INT64 = np.dtype(np.int64)
cdef bint DEFAULT_INT_IS_INT64 = np.dtype(np.int_) == INT64  # It is int32 on Windows before NumPy 2.

# Plain dicts get a faster copy of the same code.
ctypedef fused Result:
    dict
    object


cdef class DerivedFields:
    """After an error, `row` is the result that caused it."""

    cdef list results
    cdef bint with_iscrowd
    cdef readonly Py_ssize_t row

    def __cinit__(self, list results, bint with_iscrowd=True):
        self.results, self.with_iscrowd = results, with_iscrowd

    def from_boxes(self):
        cdef str box_key = own_key(self.results, "bbox")
        for self.row in range(len(self.results)):
            allow_interrupt(self.row)
            prefetch_records(self.results, self.row)
            result = self.results[self.row]
            if type(result) is dict:
                _complete_box[dict](<dict>result, box_key, self.row + 1, self.with_iscrowd)
            else:
                _complete_box[object](result, box_key, self.row + 1, self.with_iscrowd)

    def from_masks(self, areas, boxes):
        for self.row in range(len(self.results)):
            allow_interrupt(self.row)
            result = self.results[self.row]
            result["area"] = areas[self.row]
            if "bbox" not in result:
                result["bbox"] = boxes[self.row].copy()
            result["id"] = self.row + 1
            if self.with_iscrowd:
                result["iscrowd"] = 0

    def from_keypoints(self):
        for self.row in range(len(self.results)):
            allow_interrupt(self.row)
            prefetch_records(self.results, self.row)
            result = self.results[self.row]
            left, right = _extent(result["keypoints"], 0)
            top, bottom = _extent(result["keypoints"], 1)
            width, height = right - left, bottom - top
            result["area"] = width * height
            result["id"] = self.row + 1
            result["bbox"] = untracked_if_plain([left, top, width, height])


# Cython's own operators take short cuts for a zero, which can change its sign.
cdef inline object _add(object a, object b):
    if type(a) is float and type(b) is float:
        return PyFloat_AS_DOUBLE(a) + PyFloat_AS_DOUBLE(b)
    return PyNumber_Add(a, b)


cdef inline object _multiply(object a, object b):
    if type(a) is float and type(b) is float:
        return PyFloat_AS_DOUBLE(a) * PyFloat_AS_DOUBLE(b)
    return PyNumber_Multiply(a, b)


cdef int _complete_box(Result result, str box_key, Py_ssize_t number, bint with_iscrowd) except -1:
    box = result[box_key]
    if len(box) < 4:
        raise IndexError(f"a box is [x, y, width, height], but this has {len(box)} values")
    left, top, width, height = box[0], box[1], box[2], box[3]
    right, bottom, area = _add(left, width), _add(top, height), _multiply(width, height)
    if "segmentation" not in result:
        corners = untracked_if_plain([left, top, left, bottom, right, bottom, right, top])
        result["segmentation"] = untracked_if_plain([corners])
    result["area"] = area
    result["id"] = number
    if with_iscrowd:
        result["iscrowd"] = 0
    return 0


cdef tuple _extent(object keypoints, Py_ssize_t axis):
    """The smallest and largest coordinate, as the scalars that NumPy's `min` and `max` give."""
    cdef double value, low = 0, high = 0
    cdef int64_t whole_low, whole_high
    cdef bint whole = True
    cdef Py_ssize_t i
    if type(keypoints) is list and len(<list>keypoints) > axis:
        for i in range(axis, len(<list>keypoints), 3):
            item = (<list>keypoints)[i]
            if type(item) is not float and type(item) is not int:
                break
            value = item
            if not fabs(value) < 2.0**53 or (value == 0 and signbit(value)):
                break  # NumPy knows its own rules for NaN, huge integers and -0.0.
            whole &= type(item) is int
            low, high = (value, value) if i == axis else (min(low, value), max(high, value))
        else:
            if not whole:
                return PyArray_Scalar(&low, FLOAT64, NULL), PyArray_Scalar(&high, FLOAT64, NULL)
            if DEFAULT_INT_IS_INT64:
                whole_low, whole_high = <int64_t>low, <int64_t>high
                return PyArray_Scalar(&whole_low, INT64, NULL), PyArray_Scalar(&whole_high, INT64, NULL)
    return np.min(keypoints[axis::3]), np.max(keypoints[axis::3])


def keypoint_boxes(const double[:, ::1] keypoints):
    """The box around each row of at least one [x, y, visibility]. As in NumPy, a NaN coordinate spreads."""
    cdef double[:, ::1] boxes = np.empty((keypoints.shape[0], 4))
    cdef Py_ssize_t row, axis, i
    cdef double value, low, high
    require_fit(keypoints.shape[1] >= 2)
    with nogil:
        for row in range(keypoints.shape[0]):
            for axis in range(2):
                low = high = keypoints[row, axis]
                for i in range(axis, keypoints.shape[1], 3):
                    value = keypoints[row, i]
                    low = value if value < low or value != value else low
                    high = value if value > high or value != value else high
                boxes[row, axis], boxes[row, axis + 2] = low, high - low
    return boxes.base
