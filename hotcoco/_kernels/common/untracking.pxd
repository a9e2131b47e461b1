# The one place that hides containers from the cycle collector.
#
# A validation loop keeps millions of records and polygons alive, and the collector would spend more than half of its
# time visiting them. So a list or dict that hotcoco itself builds may start untracked if it holds only numbers,
# strings, arrays and such containers, as CPython's tuples do. It is freed by its reference count as usual. The worst
# case is that a cycle which somebody later builds through it is never freed.
#
# Never pass a container of the caller's.

from cpython.object cimport PyObject

from hotcoco._kernels.common.pyobjects cimport items_of


cdef extern from "Python.h":
    """
    #define HOTCOCO_IS_TRACKED(value) (PyType_IS_GC(Py_TYPE(value)) && PyObject_GC_IsTracked(value))
    """
    bint _is_tracked "HOTCOCO_IS_TRACKED"(PyObject* value)
    void PyObject_GC_UnTrack(void* container)


cdef inline bint is_plain(object value) noexcept:
    """Whether it is a number, a string, an array or a container that is untracked already."""
    return not _is_tracked(<PyObject*>value)


cdef inline bint holds_plain(list values) noexcept:
    cdef Py_ssize_t i
    for i in range(len(values)):
        if _is_tracked(items_of(<PyObject*>values)[i]):
            return False
    return True


cdef inline void untrack(object container) noexcept:
    """For a new container whose items are all plain, or a list that never leaves hotcoco."""
    PyObject_GC_UnTrack(<PyObject*>container)


cdef inline list untracked_if_plain(list values):
    if holds_plain(values):
        untrack(values)
    return values
