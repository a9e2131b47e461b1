# Annotation dicts to columns. Any number of fields are read in one pass, while each dict is in the cache.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.object cimport PyObject
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from hotcoco._kernels.io.columns cimport ABSENT, FLOAT, FLOAT32, NUMERIC, UNPARSED
from hotcoco._kernels.common.pyobjects cimport allow_interrupt, lookup, own_key, prefetch_records, untrack
from hotcoco._kernels.io.plain_dicts cimport Field, read_plain_dicts, read_plain_number

from collections import defaultdict

import numpy as np

from hotcoco._utils.parallel import thread_count

cnp.import_array()

cdef enum:
    ROWS_FOR_A_THREAD = 8192
    ROWS_AT_ONCE = 1 << 19  # Ctrl-C waits for so many.

cdef object MISSING = object()
cdef object float32 = np.float32
cdef tuple OTHER_NUMBERS = (np.floating, np.integer, np.bool_, bool)


cdef inline int _read_number(object value, double* out) except -1:
    """Returns the kind. Only types that are known to be numbers are converted."""
    if type(value) is float or type(value) is int:
        return read_plain_number(<PyObject*>value, out)
    if type(value) is float32 or isinstance(value, OTHER_NUMBERS):
        out[0] = value
        return FLOAT32 if type(value) is float32 else NUMERIC
    return UNPARSED


cdef class Reader:
    """One field's column."""

    cdef str key
    cdef Py_ssize_t width  # -1 for a single number.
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
        self.width, self.keeps_objects = -1, keeps_objects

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
                return UNPARSED
            value = list(value)
        for i in range(self.width):
            if PyList_GET_SIZE(value) != self.width:
                return UNPARSED
            item = PyList_GET_ITEM(value, i)
            if type(<object>item) is float:
                out[i] = PyFloat_AS_DOUBLE(<object>item)
                kinds_seen |= 1 << FLOAT
            else:
                kinds_seen |= 1 << _read_number(<object>item, out + i)
        if PyList_GET_SIZE(value) != self.width or kinds_seen & (1 << UNPARSED):
            return UNPARSED
        if kinds_seen == 1 << FLOAT32:
            return FLOAT32
        return NUMERIC if kinds_seen & (1 << FLOAT32 | 1 << NUMERIC) else FLOAT


cdef int _read_record(object record, Py_ssize_t row, tuple readers, describe) except -1:
    cdef Reader reader
    cdef Py_ssize_t i
    if type(record) is not dict and not hasattr(record, "keys"):
        raise TypeError(f"{describe(row)} is a {type(record).__name__}, not an object with named fields")
    for i in range(len(readers)):
        reader = <Reader>readers[i]
        value = lookup(record, reader.key, MISSING)
        (<uint8_t*>cnp.PyArray_DATA(reader.kinds))[row] = ABSENT if value is MISSING else reader.read(row, value)
    return 0


def read_records(list records, tuple readers, describe):
    """Run the readers over the records. Nobody else holds this list, so it keeps its length."""
    cdef Py_ssize_t row, first, last, count = len(records)
    cdef Py_ssize_t threads = min(thread_count(), count // ROWS_FOR_A_THREAD) if count > ROWS_FOR_A_THREAD else 1
    cdef vector[Field] fields
    cdef vector[uint8_t] done
    cdef Reader reader
    for reader in readers:
        reader.key = own_key(records, reader.key)
        fields.push_back(Field(<PyObject*>reader.key, reader.width, <double*>cnp.PyArray_DATA(reader.values),
                               <uint8_t*>cnp.PyArray_DATA(reader.kinds)))
    done.resize(count)
    for first in range(0, count, ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, count)
        read_plain_dicts(records, first, last, fields.data(), fields.size(), done.data(), threads)
        for row in range(first, last):
            allow_interrupt(row)
            if not done[row]:
                prefetch_records(records, row)
                _read_record(records[row], row, readers, describe)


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
