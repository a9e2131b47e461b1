# Helpers for the kernels that read and build Python objects in bulk.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject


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


cdef inline object lookup(object record, str key, object default):
    cdef PyObject* value
    if type(record) is not dict:
        return record[key] if key in record else default
    value = PyDict_GetItemWithError(record, key)
    return default if value == NULL else <object>value


cdef inline int allow_interrupt(Py_ssize_t step) except -1:
    return PyErr_CheckSignals() if step & 0xFFF == 0 else 0
