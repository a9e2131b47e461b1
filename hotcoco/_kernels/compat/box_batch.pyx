# One batch of a validation loop, straight from its dicts to its cells. `_compat/box_batch.py` says when.

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t, int64_t

from hotcoco._kernels.common.ordinary_boxes cimport is_finite, is_in_pixels, is_ordinary_box
from hotcoco._kernels.common.pyobjects cimport lookup

from collections import defaultdict

cdef extern from "Python.h":
    long long int_value "PyLong_AsLongLongAndOverflow"(PyObject* value, int* overflow)


def group_by_cell(records, dict categories):
    """The records of these categories, under their image id and category id, as a `defaultdict(list)`."""
    cells = defaultdict(list)
    for record in records:
        category = record["category_id"]
        if category in categories:
            (<list>cells[record["image_id"], category]).append(record)
    return cells


cdef inline double _number(object value) noexcept:
    """NaN for anything but a float or an int that a float can hold."""
    cdef int overflow = 0
    if type(value) is float:
        return PyFloat_AS_DOUBLE(value)
    if type(value) is not int:
        return NAN
    cdef double whole = int_value(<PyObject*>value, &overflow)
    return whole if not overflow and fabs(whole) < 2.0**53 else NAN


cdef inline bint _is_ordinary_box(object box, double* largest) noexcept:
    cdef double values[4]
    cdef Py_ssize_t i
    if type(box) is not list or len(<list>box) != 4:
        return False
    for i in range(4):
        values[i] = _number((<list>box)[i])
    return is_ordinary_box(values, largest)


cdef inline bint _is_ordinary(dict record, bint is_truth, double* largest) except -1:
    if is_truth:
        crowd = lookup(record, "iscrowd", 0)
        if crowd is not False and crowd is not True and _number(crowd) not in (0, 1):
            return False
    elif not is_finite(_number(lookup(record, "score", None))):
        return False
    return (
        _number(lookup(record, "id", None)) > 0
        and is_finite(_number(lookup(record, "area", None)))
        and _is_ordinary_box(lookup(record, "bbox", None), largest)
    )


def is_as_loaded(list records, images, categories):
    """Whether the results are still numbered from 1, and have the integer labels of these two `Categorical`s."""
    cdef const int32_t[::1] image_codes = images.codes, category_codes = categories.codes
    cdef list image_ids = images.ids, category_ids = categories.ids
    cdef Py_ssize_t row
    for row in range(len(records)):
        record = records[row]
        if not (
            type(record) is dict
            and _is_int(lookup(record, "id", None), row + 1)
            and _is_int(lookup(record, "image_id", None), image_ids[image_codes[row]])
            and _is_int(lookup(record, "category_id", None), category_ids[category_codes[row]])
        ):
            return False
    return True


cdef inline bint _is_int(object value, int64_t expected) noexcept:
    return type(value) is int and _number(value) == expected


def are_ordinary(records, bint is_truth):
    """Whether all are dicts of Python's finite numbers, with positive ids and true boxes in pixels.

    Such annotations can raise no error, and give the checks that run on every batch nothing to find.
    """
    cdef double largest = 0
    for record in records:
        if type(record) is not dict or not _is_ordinary(<dict>record, is_truth, &largest):
            return False
    return is_in_pixels(largest)
