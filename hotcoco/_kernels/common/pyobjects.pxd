# Helpers for the kernels that read and build Python objects in bulk.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

from hotcoco._kernels.common.cpu cimport prefetch


cdef extern from *:
    """
    static inline void hotcoco_untrack(PyObject* container) {
    #if PY_VERSION_HEX >= 0x030E0000
        if (PyDict_Check(container)) return;  /* These versions expect every dict to be tracked. */
    #endif
        PyObject_GC_UnTrack(container);
    }
    """
    # Hide a new container of plain values from the cycle collector, which would otherwise walk
    # millions of them again and again. Reference counting still frees it.
    void untrack "hotcoco_untrack"(object container) noexcept

    ctypedef struct PyDictObject:
        void* ma_keys


# These count no references, so they need no GIL of their own.
cdef extern from "Python.h" nogil:
    bint is_dict "PyDict_CheckExact"(PyObject* value)
    PyObject** items_of "PySequence_Fast_ITEMS"(PyObject* values)


cdef enum:
    RECORDS_AHEAD = 8
    CACHE_LINE = 64


cdef inline void prefetch_entries(PyObject* record, int lines) noexcept nogil:
    cdef int line
    if is_dict(record):
        for line in range(lines):
            prefetch(<char*>(<PyDictObject*>record).ma_keys + line * CACHE_LINE)


cdef inline void prefetch_dicts(PyObject** records, Py_ssize_t row, Py_ssize_t count) noexcept nogil:
    """In a walk over many dicts, ask memory early for a dict, and a little later for its table of entries."""
    if row + 2 * RECORDS_AHEAD < count:
        prefetch(records[row + 2 * RECORDS_AHEAD])
        prefetch_entries(records[row + RECORDS_AHEAD], 4)


cdef inline void prefetch_records(list records, Py_ssize_t row) noexcept:
    prefetch_dicts(items_of(<PyObject*>records), row, len(records))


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


cdef inline int allow_interrupt(Py_ssize_t step) except -1:
    return PyErr_CheckSignals() if step & 0xFFF == 0 else 0
