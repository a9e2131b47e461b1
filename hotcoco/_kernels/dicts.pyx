# Annotation dicts to columns. Any number of fields are read in one pass, while each dict is in the cache.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t

from hotcoco._kernels.columns cimport ABSENT, FLOAT, FLOAT32, INTEGER, NUMERIC, ODD
from hotcoco._kernels.objects cimport allow_interrupt, lookup

from collections import defaultdict

import numpy as np

cnp.import_array()

cdef object MISSING = object()
cdef object float32 = np.float32
cdef tuple OTHER_NUMBERS = (np.floating, np.integer, np.bool_, bool)


cdef inline int _read_number(object value, double* out) except -1:
    """Returns the kind. Only types that are known to be numbers are converted."""
    if type(value) is float:
        out[0] = PyFloat_AS_DOUBLE(value)
        return FLOAT
    if type(value) is int:
        try:
            out[0] = value
        except OverflowError:
            return ODD
        return INTEGER if fabs(out[0]) < 2.0**53 else ODD
    if type(value) is float32 or isinstance(value, OTHER_NUMBERS):
        out[0] = value
        return FLOAT32 if type(value) is float32 else NUMERIC
    return ABSENT if value is MISSING else ODD


cdef class Reader:
    """One field's column. `objects` keeps the values themselves, with None for an absent one."""

    cdef str key
    cdef readonly object values
    cdef readonly object kinds
    cdef readonly list objects
    cdef uint8_t* kind_at

    cdef int _prepare(self, str key, object values, bint keep_objects) except -1:
        self.key, self.values = key, values
        self.kinds = np.zeros(len(values), np.uint8)
        self.kind_at = <uint8_t*>cnp.PyArray_DATA(self.kinds)
        self.objects = [None] * len(values) if keep_objects else None
        return 0

    cdef int read(self, Py_ssize_t row, object value) except -1:
        raise NotImplementedError


@cython.final
cdef class NumberReader(Reader):
    def __cinit__(self, str key, Py_ssize_t count, bint keep_objects):
        self._prepare(key, np.zeros(count), keep_objects)

    cdef int read(self, Py_ssize_t row, object value) except -1:
        self.kind_at[row] = _read_number(value, <double*>cnp.PyArray_DATA(self.values) + row)
        return 0


@cython.final
cdef class VectorReader(Reader):
    """Lists of `width` numbers."""

    cdef Py_ssize_t width

    def __cinit__(self, str key, Py_ssize_t count, Py_ssize_t width):
        self._prepare(key, np.zeros((count, width)), False)
        self.width = width

    cdef int read(self, Py_ssize_t row, object value) except -1:
        cdef double* out = <double*>cnp.PyArray_DATA(self.values) + row * self.width
        cdef int kinds_seen = 0
        cdef Py_ssize_t i
        cdef PyObject* item
        if type(value) is tuple or (type(value) is np.ndarray and value.shape == (self.width,)):
            value = list(value)
        self.kind_at[row] = ODD
        if type(value) is not list:
            return 0
        for i in range(self.width):
            if PyList_GET_SIZE(value) != self.width:
                return 0
            item = PyList_GET_ITEM(value, i)
            if type(<object>item) is float:
                out[i] = PyFloat_AS_DOUBLE(<object>item)
                kinds_seen |= 1 << FLOAT
            else:
                kinds_seen |= 1 << _read_number(<object>item, out + i)
        if PyList_GET_SIZE(value) != self.width or kinds_seen & (1 << ODD):
            return 0
        if kinds_seen == 1 << FLOAT32:
            self.kind_at[row] = FLOAT32
        else:
            self.kind_at[row] = NUMERIC if kinds_seen & (1 << FLOAT32 | 1 << NUMERIC) else FLOAT
        return 0


@cython.final
cdef class LabelReader(Reader):
    """Ids of any hashable type. `values` holds codes, and `code_of` gives each distinct id's."""

    cdef readonly dict code_of
    cdef object previous
    cdef int32_t previous_code

    def __cinit__(self, str key, Py_ssize_t count):
        self._prepare(key, np.zeros(count, np.int32), True)
        self.code_of, self.previous = {}, MISSING

    cdef int read(self, Py_ssize_t row, object value) except -1:
        if value is not self.previous:
            code = self.code_of.get(value)
            if code is None:
                code = self.code_of[value] = len(self.code_of)
            self.previous, self.previous_code = value, code
        (<int32_t*>cnp.PyArray_DATA(self.values))[row] = self.previous_code
        self.kind_at[row] = NUMERIC
        return 0


def read_records(list records, tuple readers, describe):
    """Run the readers over the records. Nobody else holds this list, so it keeps its length."""
    cdef Reader reader
    cdef Py_ssize_t row
    for row in range(len(records)):
        allow_interrupt(row)
        record = records[row]
        if type(record) is not dict and not hasattr(record, "keys"):
            raise TypeError(f"{describe(row)} is a {type(record).__name__}, not an object with named fields")
        for reader in readers:
            value = lookup(record, reader.key, MISSING)
            if value is MISSING:
                continue
            try:
                reader.read(row, value)
            except TypeError as error:
                raise TypeError(f"{describe(row)}, {reader.key}: {error}") from None
            if reader.objects is not None:
                reader.objects[row] = value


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
