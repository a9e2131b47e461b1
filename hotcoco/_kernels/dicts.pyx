# Annotation dicts to columns. Any number of fields are read in one pass, while each dict is in the cache.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from hotcoco._kernels.columns cimport ABSENT, FLOAT, FLOAT32, INTEGER, NUMERIC, ODD
from hotcoco._kernels.objects cimport allow_interrupt, lookup, own_key, prefetch_records, untrack

from collections import defaultdict

import numpy as np

cnp.import_array()

cdef object MISSING = object()
cdef object float32 = np.float32
cdef tuple OTHER_NUMBERS = (np.floating, np.integer, np.bool_, bool)


cdef inline int _read_number(object value, double* out) except -1:
    """Returns the kind. Only types that are known to be numbers are converted."""
    cdef int overflow
    cdef int64_t whole
    if type(value) is float:
        out[0] = PyFloat_AS_DOUBLE(value)
        return FLOAT
    if type(value) is int:
        out[0] = whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        return INTEGER if not overflow and -(<int64_t>1 << 53) < whole < <int64_t>1 << 53 else ODD
    if type(value) is float32 or isinstance(value, OTHER_NUMBERS):
        out[0] = value
        return FLOAT32 if type(value) is float32 else NUMERIC
    return ODD


cdef class Reader:
    """One field's column."""

    cdef str key
    cdef readonly cnp.ndarray values
    cdef readonly cnp.ndarray kinds
    cdef readonly object objects

    cdef int read(self, Py_ssize_t row, object value) except -1:
        """Returns the kind."""
        raise NotImplementedError


@cython.final
cdef class NumberReader(Reader):
    """With `keeps_objects`, `objects` holds each value that is not a plain int or float. It is None if all are."""

    cdef bint keeps_objects

    def __cinit__(self, str key, Py_ssize_t count, bint keeps_objects):
        self.key, self.values, self.kinds = key, np.zeros(count), np.zeros(count, np.uint8)
        self.keeps_objects = keeps_objects

    cdef int read(self, Py_ssize_t row, object value) except -1:
        cdef int kind = _read_number(value, <double*>cnp.PyArray_DATA(self.values) + row)
        if kind > FLOAT and self.keeps_objects:
            if self.objects is None:
                self.objects = np.empty(len(self.values), object)
            self.objects[row] = value
        return kind


@cython.final
cdef class VectorReader(Reader):
    """Lists of `width` numbers."""

    cdef Py_ssize_t width

    def __cinit__(self, str key, Py_ssize_t count, Py_ssize_t width):
        self.key, self.values, self.kinds = key, np.zeros((count, width)), np.zeros(count, np.uint8)
        self.width = width

    cdef int read(self, Py_ssize_t row, object value) except -1:
        cdef double* out = <double*>cnp.PyArray_DATA(self.values) + row * self.width
        cdef int kinds_seen = 0
        cdef Py_ssize_t i
        cdef PyObject* item
        if type(value) is not list:
            if not (type(value) is tuple or (cnp.PyArray_CheckExact(value) and value.shape == (self.width,))):
                return ODD
            value = list(value)
        for i in range(self.width):
            if PyList_GET_SIZE(value) != self.width:
                return ODD
            item = PyList_GET_ITEM(value, i)
            if type(<object>item) is float:
                out[i] = PyFloat_AS_DOUBLE(<object>item)
                kinds_seen |= 1 << FLOAT
            else:
                kinds_seen |= 1 << _read_number(<object>item, out + i)
        if PyList_GET_SIZE(value) != self.width or kinds_seen & (1 << ODD):
            return ODD
        if kinds_seen == 1 << FLOAT32:
            return FLOAT32
        return NUMERIC if kinds_seen & (1 << FLOAT32 | 1 << NUMERIC) else FLOAT


def read_records(list records, tuple readers, describe):
    """Run the readers over the records. Nobody else holds this list, so it keeps its length."""
    cdef Reader reader
    cdef Py_ssize_t row, i
    for reader in readers:
        reader.key = own_key(records, reader.key)
    for row in range(len(records)):
        allow_interrupt(row)
        prefetch_records(records, row)
        record = records[row]
        if type(record) is not dict and not hasattr(record, "keys"):
            raise TypeError(f"{describe(row)} is a {type(record).__name__}, not an object with named fields")
        for i in range(len(readers)):
            reader = <Reader>readers[i]
            value = lookup(record, reader.key, MISSING)
            (<uint8_t*>cnp.PyArray_DATA(reader.kinds))[row] = ABSENT if value is MISSING else reader.read(row, value)


def private_list(records):
    """A new list that the cycle collector skips. Walking it would fetch every record from memory, twice."""
    cdef list copied = list(records)
    untrack(copied)
    return copied


def group(keys, values):
    """Each key's values, in order, as a `defaultdict(list)`."""
    groups = defaultdict(list)
    cdef list members = None
    previous = MISSING
    for key, value in zip(keys, values):
        if key is not previous:
            previous, members = key, groups[key]
        members.append(value)
    return groups
