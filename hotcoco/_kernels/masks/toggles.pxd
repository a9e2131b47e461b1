# Runs from the places where a mask changes value, found in any order.
#
# There are about two toggles in a column, so bucketing them by column all but sorts them.

from libc.stdint cimport uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs, reserve


cdef struct Toggle:
    uint32_t column
    uint32_t row


cdef cppclass Toggles:
    vector[Toggle] found
    vector[Py_ssize_t] column_ends


cdef inline int _sort_positions(Toggles& toggles, uint64_t height, uint32_t* positions) except -1 nogil:
    cdef const Toggle* found = toggles.found.data()
    cdef Py_ssize_t i, start = 0, count = toggles.found.size()
    cdef uint32_t left = found[0].column, right = left, low
    for i in range(count):
        left, right = min(left, found[i].column), max(right, found[i].column)
    toggles.column_ends.clear()
    toggles.column_ends.resize(<Py_ssize_t>right - left + 2)
    cdef Py_ssize_t* cursor = toggles.column_ends.data()
    for i in range(count):
        cursor[found[i].column - left + 1] += 1
    for i in range(<Py_ssize_t>right - left):
        cursor[i + 1] += cursor[i]
    for i in range(count):
        positions[cursor[found[i].column - left]] = found[i].column * height + found[i].row
        cursor[found[i].column - left] += 1
    for i in range(<Py_ssize_t>right - left + 1):
        if cursor[i] - start == 2:
            low = min(positions[start], positions[start + 1])
            positions[start + 1] = max(positions[start], positions[start + 1])
            positions[start] = low
        elif cursor[i] - start > 2:
            sort(positions + start, positions + cursor[i])
        start = cursor[i]
    return 0


cdef inline int runs_from_toggles(Toggles& toggles, Runs& runs) except -1 nogil:
    """Two toggles at one place cancel."""
    cdef Py_ssize_t i, count = 0, total = toggles.found.size()
    cdef uint64_t pixels = runs.height * runs.width
    reserve(runs, total + 1)
    cdef uint32_t* ends = runs.ends.data()
    if total:
        _sort_positions(toggles, runs.height, ends)
    for i in range(total):
        if count and ends[count - 1] == ends[i]:
            count -= 1
        elif ends[i] < pixels:
            ends[count] = ends[i]
            count += 1
    ends[count] = pixels
    runs.count = count + 1
    return 0
