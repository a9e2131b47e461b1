# Annotation dicts to columns. Any number of fields are read in one pass, while each dict is in the cache.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.io.columns cimport ABSENT, FLOAT, FLOAT32, INTEGER, NUMERIC, UNPARSED
from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.common.pyobjects cimport (
    allow_interrupt, id_number, is_dict, items_of, lookup, next_entry, own_key, prefetch_records,
)
from hotcoco._kernels.common.untracking cimport untrack

from collections import defaultdict

import numpy as np

from hotcoco._utils.errors import InputTypeError
from hotcoco._utils.memory import zeros

cnp.import_array()

# These take borrowed references, which saves writing to each object's count.
cdef extern from "Python.h":
    bint is_float "PyFloat_CheckExact"(PyObject* value)
    bint is_int "PyLong_CheckExact"(PyObject* value)
    bint is_list "PyList_CheckExact"(PyObject* value)
    double float_value "PyFloat_AS_DOUBLE"(PyObject* value)
    long long int_value "PyLong_AsLongLongAndOverflow"(PyObject* value, int* overflow)
    Py_ssize_t length_of "PyList_GET_SIZE"(PyObject* values)

# Where one field's values go. A `width` of -1 stands for a single number.
cdef struct Field:
    PyObject* key
    Py_ssize_t width
    double* values
    uint8_t* kinds
    bint keeps_objects

cdef enum:
    BLOCK = 32

cdef object MISSING = object()
cdef object float32 = np.float32
cdef tuple OTHER_NUMBERS = (np.floating, np.integer, np.bool_, bool)


cdef inline int _read_plain_number(PyObject* value, double* out) noexcept:
    """Read a float, or an int that a double holds exactly, and return its kind. Anything else is UNPARSED."""
    cdef int overflow
    cdef int64_t whole
    if is_float(value):
        out[0] = float_value(value)
        return FLOAT
    if not is_int(value):
        return UNPARSED
    out[0] = whole = int_value(value, &overflow)
    return INTEGER if not overflow and -(<int64_t>1 << 53) < whole < <int64_t>1 << 53 else UNPARSED


cdef inline int _read_plain_value(PyObject* value, const Field* field, Py_ssize_t row) noexcept:
    cdef Py_ssize_t i
    if field.width < 0:
        return _read_plain_number(value, field.values + row)
    if not is_list(value) or length_of(value) != field.width:
        return UNPARSED
    cdef PyObject** items = items_of(value)
    for i in range(field.width):
        if _read_plain_number(items[i], field.values + row * field.width + i) == UNPARSED:
            return UNPARSED
    return FLOAT


cdef inline void _find_values(PyObject* record, const vector[Field]& fields, PyObject** values) noexcept:
    """Find each field in one walk over a dict's entries. It stays NULL even if a key is equal but not identical."""
    cdef Py_ssize_t position = 0
    cdef size_t i, unread = fields.size()
    cdef PyObject* key
    cdef PyObject* value
    for i in range(fields.size()):
        values[i] = NULL
    while unread and is_dict(record) and next_entry(record, &position, &key, &value):
        for i in range(fields.size()):
            if key == fields[i].key:
                values[i], unread = value, unread - 1
                prefetch(value)
                break


cdef inline bint _read_plain_values(PyObject** values, Py_ssize_t row, const vector[Field]& fields) noexcept:
    """Returns False for anything unusual."""
    cdef size_t i
    for i in range(fields.size()):
        if values[i] == NULL:
            return False
        fields[i].kinds[row] = _read_plain_value(values[i], &fields[i], row)
        if fields[i].kinds[row] == UNPARSED and (fields[i].keeps_objects or not is_dict(values[i])):
            return False
    return True


cdef void _read_plain_dicts(list records, Py_ssize_t first, Py_ssize_t count, const vector[Field]& fields,
                            PyObject** values, bint* is_read) noexcept:
    """Read the usual dicts of a block. No Python code runs, so the borrowed values stay alive.

    In stages the waits for memory overlap.
    """
    cdef Py_ssize_t i, width = fields.size()
    for i in range(count):
        prefetch_records(records, first + i)
        _find_values(PyList_GET_ITEM(records, first + i), fields, values + i * width)
    for i in range(count * width):
        if values[i] != NULL and is_list(values[i]):
            prefetch(items_of(values[i]))
    for i in range(count * width):
        if values[i] != NULL and is_list(values[i]) and length_of(values[i]):
            prefetch(items_of(values[i])[0])
            prefetch(items_of(values[i])[length_of(values[i]) - 1])
    for i in range(count):
        is_read[i] = _read_plain_values(values + i * width, first + i, fields)


cdef inline int _read_number(object value, double* out) except -1:
    """Returns the kind. Only types that are known to be numbers are converted."""
    if type(value) is float or type(value) is int:
        return _read_plain_number(<PyObject*>value, out)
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
    cdef bint keeps_objects

    cdef int read(self, Py_ssize_t row, object value) except -1:
        """Returns the kind."""
        raise NotImplementedError


@cython.final
cdef class NumberReader(Reader):
    """With `keeps_objects`, `objects` holds each value that is not a plain int or float. It is None if all are."""

    def __cinit__(self, str key, Py_ssize_t count, bint keeps_objects):
        self.key, self.values, self.kinds = key, zeros(count), np.zeros(count, np.uint8)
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
        self.key, self.values, self.kinds = key, zeros((count, width)), np.zeros(count, np.uint8)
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
        raise InputTypeError(f"{describe(row)} is a {type(record).__name__}, not an object with named fields")
    for i in range(len(readers)):
        reader = <Reader>readers[i]
        value = lookup(record, reader.key, MISSING)
        (<uint8_t*>cnp.PyArray_DATA(reader.kinds))[row] = ABSENT if value is MISSING else reader.read(row, value)
    return 0


def read_records(list records, tuple readers, describe):
    """Run the readers over the records. Nobody else holds this list, so it keeps its length."""
    cdef Py_ssize_t first, count, row
    cdef vector[Field] fields
    cdef vector[PyObject*] values
    cdef bint is_read[BLOCK]
    cdef Reader reader
    for reader in readers:
        reader.key = own_key(records, reader.key)
        fields.push_back(Field(<PyObject*>reader.key, reader.width, <double*>cnp.PyArray_DATA(reader.values),
                               <uint8_t*>cnp.PyArray_DATA(reader.kinds), reader.keeps_objects))
        if records and type(records[0]) is dict and reader.key in <dict>records[0]:
            take_pages(cnp.PyArray_DATA(reader.values), cnp.PyArray_NBYTES(reader.values))
    values.resize(BLOCK * fields.size())
    for first in range(0, len(records), BLOCK):
        allow_interrupt(first)
        count = min(<Py_ssize_t>BLOCK, len(records) - first)
        _read_plain_dicts(records, first, count, fields, values.data(), is_read)
        for row in range(first, first + count):
            if not is_read[row - first]:
                _read_record(records[row], row, readers, describe)


def id_as_number(annotation_id):
    return id_number(annotation_id)


def private_list(records):
    """Copy records into a list that the cycle collector skips, and that the caller must never be given.

    Walking it would fetch every record from memory, twice.
    """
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
