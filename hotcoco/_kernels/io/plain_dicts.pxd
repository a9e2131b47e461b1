from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from hotcoco._kernels.io.columns cimport FLOAT, INTEGER, UNPARSED


cdef extern from "Python.h" nogil:
    bint is_float "PyFloat_CheckExact"(PyObject* value)
    bint is_int "PyLong_CheckExact"(PyObject* value)
    double float_value "PyFloat_AS_DOUBLE"(PyObject* value)
    long long int_value "PyLong_AsLongLongAndOverflow"(PyObject* value, int* overflow)


# Where one field's values go. A `width` of -1 stands for a single number.
cdef struct Field:
    PyObject* key
    Py_ssize_t width
    double* values
    uint8_t* kinds


cdef inline int read_plain_number(PyObject* value, double* out) noexcept nogil:
    """The kind of a float, or of an int that a double holds exactly. Anything else is UNPARSED."""
    cdef int overflow
    cdef int64_t whole
    if is_float(value):
        out[0] = float_value(value)
        return FLOAT
    if not is_int(value):
        return UNPARSED
    out[0] = whole = int_value(value, &overflow)
    return INTEGER if not overflow and -(<int64_t>1 << 53) < whole < <int64_t>1 << 53 else UNPARSED


# Sets `done[row]` for each row of which it has read every field.
cdef void read_plain_dicts(list records, Py_ssize_t first, Py_ssize_t last, const Field* fields, Py_ssize_t num_fields,
                           uint8_t* done, Py_ssize_t threads) noexcept
