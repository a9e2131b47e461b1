# Helpers for the kernels that read and build Python objects in bulk.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsDouble
from cpython.object cimport PyObject
from libc.math cimport NAN

from hotcoco._kernels.common.cpu cimport prefetch


cdef extern from *:
    """
    /* A dict's table of entries is a private field, so only the versions that are known to have it use it. */
    #if !defined(PYPY_VERSION) && !defined(Py_LIMITED_API) && PY_VERSION_HEX < 0x030F0000
    #define HOTCOCO_ENTRIES_OF(record) ((char*)((PyDictObject*)(record))->ma_keys)
    #else
    #define HOTCOCO_ENTRIES_OF(record) ((char*)(record))
    #endif
    """
    char* entries_of "HOTCOCO_ENTRIES_OF"(PyObject* record)


cdef extern from "Python.h":
    bint is_dict "PyDict_CheckExact"(PyObject* value)
    bint next_entry "PyDict_Next"(PyObject* record, Py_ssize_t* position, PyObject** key, PyObject** value)
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject* values)


cdef enum:
    RECORDS_AHEAD = 8
    CACHE_LINE = 64


cdef inline void prefetch_entries(PyObject* record, int lines) noexcept:
    cdef int line
    if is_dict(record):
        for line in range(lines):
            prefetch(entries_of(record) + line * CACHE_LINE)


cdef inline void prefetch_values(PyObject* record) noexcept:
    cdef Py_ssize_t position = 0
    cdef PyObject* value
    while is_dict(record) and next_entry(record, &position, NULL, &value):
        prefetch(value)


cdef inline void prefetch_records(list records, Py_ssize_t row) noexcept:
    """In a walk over many dicts, ask memory early for a dict, and a little later for its table of entries.

    Asking for the entries helps where the dicts are shuffled, and not where they are in memory order.
    """
    if row + 2 * RECORDS_AHEAD < len(records):
        prefetch(items_of(<PyObject*>records)[row + 2 * RECORDS_AHEAD])
        prefetch_entries(items_of(<PyObject*>records)[row + RECORDS_AHEAD], 4)


cdef inline str own_key(list records, str key):
    """The records' own string for a key. They usually share one, and a dict finds it without comparing text."""
    for own in records[0] if records and type(records[0]) is dict else ():
        if type(own) is str and own == key:
            return own
    return key


cdef inline object lookup(object record, str key, object default):
    cdef PyObject* value
    if type(record) is not dict:
        return record[key] if key in record else default
    value = PyDict_GetItemWithError(record, key)
    return default if value == NULL else <object>value


cdef inline double as_double(object number) except? -1:
    """Python would first make a float of an int."""
    return PyLong_AsDouble(number) if type(number) is int else <double>number


cdef inline double id_number(object annotation_id) except? -1:
    """Give an id as it appears among the matches: NaN if it is no number, which still marks a match."""
    try:
        return PyLong_AsDouble(annotation_id) if type(annotation_id) is int else float(annotation_id)
    except (TypeError, ValueError, OverflowError):
        return NAN


cdef inline int allow_interrupt(Py_ssize_t step) except -1:
    return PyErr_CheckSignals() if step & 0xFFF == 0 else 0
