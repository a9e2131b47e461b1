# Copying and comparing the lists of ids, categories and images that every batch of a loop brings again.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from hotcoco._kernels.common.pyobjects cimport items_of

import copy

import numpy as np

cnp.import_array()

cdef object int64 = np.int64
cdef frozenset OTHER_IMMUTABLES = frozenset({float, bool, type(None), np.int32, np.float64, np.str_})


cdef inline bint _is_immutable(object value) except -1:
    return type(value) is str or type(value) is int or type(value) is int64 or type(value) in OTHER_IMMUTABLES


def snapshot(value):
    """A deep copy that is quick on plain lists, dicts and arrays."""
    return _snapshot(value, 0)


cdef object _snapshot(object value, int depth):
    cdef dict twin
    if _is_immutable(value):
        return value
    if depth > 16:  # It may be a cycle.
        return copy.deepcopy(value)
    if type(value) is list:
        return [_snapshot(item, depth + 1) for item in <list>value]
    if type(value) is dict:
        twin = (<dict>value).copy()
        for key, item in (<dict>value).items():
            if not _is_immutable(item):
                twin[key] = _snapshot(item, depth + 1)
        return twin
    if cnp.PyArray_CheckExact(value) and cnp.PyArray_ISNUMBER(value):
        return cnp.PyArray_NewCopy(value, cnp.NPY_KEEPORDER)
    return copy.deepcopy(value)


def have_same_items(list first, list second):
    """Whether two lists hold the very same objects. None of those is looked at."""
    if len(first) != len(second):
        return False
    cdef size_t size = len(first) * sizeof(PyObject*)
    return size == 0 or memcmp(items_of(<PyObject*>first), items_of(<PyObject*>second), size) == 0


cdef inline int64_t _value_of(object scalar) noexcept:
    cdef int64_t value
    cnp.PyArray_ScalarAsCtype(scalar, &value)
    return value


def is_sorted_already(ids):
    """Whether this is a list as `evaluate()` leaves it: of ascending `np.int64`."""
    cdef Py_ssize_t i
    if type(ids) is not list:
        return False
    for i in range(len(ids)):
        if type(ids[i]) is not int64 or (i and _value_of(ids[i - 1]) >= _value_of(ids[i])):
            return False
    return True


def positions_of(ids):
    """Each id's position. A dict is slow to compare NumPy's integers with Python's, so the keys are Python's."""
    cdef dict positions = {}
    for position, each in enumerate(ids):
        if type(each) is int64:
            each = _value_of(each)
        positions[each] = position
    return positions


def codes_of(dict code_of, ids):
    """`code_of.get(id, -1)` for each id, with NumPy's integers likewise taken as Python's."""
    cdef list codes = []
    for each in ids:
        if type(each) is int64:
            each = _value_of(each)
        codes.append(code_of.get(each, -1))
    return codes
