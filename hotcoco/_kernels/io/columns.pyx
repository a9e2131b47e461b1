# The kinds of value in a column, for Python to import, and numbering the distinct ids in one.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit, require_indices
from hotcoco._kernels.common.pages cimport take_pages

import numpy as np

from hotcoco._utils.memory import zeros

cnp.import_array()


def kinds_in(cnp.ndarray kinds):
    """Which kinds a column has, as a bit for each."""
    if cnp.PyArray_TYPE(kinds) != cnp.NPY_UINT8 or cnp.PyArray_NDIM(kinds) != 1:
        raise TypeError("a column's kinds are one row of uint8")
    cdef const uint8_t* first = <uint8_t*>cnp.PyArray_DATA(kinds)
    cdef Py_ssize_t row, count = cnp.PyArray_DIM(kinds, 0), stride = cnp.PyArray_STRIDE(kinds, 0)
    cdef int found = 0
    if count and (stride == 0 or (stride == 1 and memcmp(first, first + 1, count - 1) == 0)):
        count = 1
    for row in range(count):
        found |= 1 << first[row * stride]
    return found


cdef inline size_t _slot_of(double value, const double* values, const int32_t* slots, size_t mask) noexcept nogil:
    """Open addressing. A slot holds one more than the first row that has its value."""
    cdef uint64_t bits
    value += 0.0  # -0.0 is 0.0.
    memcpy(&bits, &value, 8)
    cdef size_t slot = ((bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL >> 32) & mask
    while slots[slot] and values[slots[slot] - 1] != value:
        slot = (slot + 1) & mask
    return slot


def number_distinct(const double[::1] values):
    """A code for each value, counting up in order of first appearance, and each code's first row."""
    codes_array = zeros(values.shape[0], np.int32)
    cdef int32_t[::1] codes = codes_array
    cdef vector[int32_t] slots, first_rows
    cdef Py_ssize_t row, known
    cdef size_t slot, size = 1024
    with nogil:
        take_pages(&codes[0], 4 * codes.shape[0])
        slots.resize(size)
        for row in range(values.shape[0]):
            if row and values[row] == values[row - 1]:  # An image's annotations usually come together.
                codes[row] = codes[row - 1]
                continue
            slot = _slot_of(values[row], &values[0], slots.data(), size - 1)
            if slots[slot]:
                codes[row] = codes[slots[slot] - 1]
                continue
            slots[slot], codes[row] = row + 1, first_rows.size()
            first_rows.push_back(row)
            if 4 * first_rows.size() > size:
                size *= 4
                slots.clear()
                slots.resize(size)
                for known in first_rows:
                    slots[_slot_of(values[known], &values[0], slots.data(), size - 1)] = known + 1
    return codes_array, list(first_rows)


def translate(const int32_t[:] codes, const int32_t[::1] table):
    """`table[codes]`, and -1 for a code outside it. NumPy would first copy `codes` to 64 bits."""
    cdef int32_t[::1] values = zeros(codes.shape[0], np.int32)
    cdef Py_ssize_t row
    with nogil:
        take_pages(&values[0], 4 * values.shape[0])
        for row in range(codes.shape[0]):
            values[row] = table[codes[row]] if 0 <= codes[row] < table.shape[0] else -1
    return values.base


def count_each(const int32_t[:] codes, Py_ssize_t size):
    """`np.bincount` of the codes in `range(size)`, likewise without a copy."""
    cdef int64_t[::1] counts = np.zeros(size, np.int64)
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            if 0 <= codes[row] < size:
                counts[codes[row]] += 1
    return counts.base


def flag_listed(const int32_t[:] groups, const int32_t[:] members, const int64_t[::1] starts,
                const int32_t[::1] listed, Py_ssize_t num_members):
    """For each row, whether its member is in its group's list. That of group g is `listed[starts[g]:starts[g + 1]]`.

    A list is spread out once for each run of rows of its group.
    """
    cdef uint8_t[::1] flags = np.empty(groups.shape[0], np.uint8)
    cdef int32_t[::1] latest_group = np.full(num_members, -1, np.int32)
    cdef Py_ssize_t row, at
    require_fit(members.shape[0] == groups.shape[0] and starts[starts.shape[0] - 1] <= listed.shape[0])
    require_indices(&listed[0], listed.shape[0], num_members)
    with nogil:
        for row in range(groups.shape[0]):
            if not (0 <= groups[row] < starts.shape[0] - 1 and 0 <= members[row] < num_members):
                with gil:
                    require_fit(False)
            if row == 0 or groups[row] != groups[row - 1]:
                for at in range(starts[groups[row]], starts[groups[row] + 1]):
                    latest_group[listed[at]] = groups[row]
            flags[row] = latest_group[members[row]] == groups[row]
    return flags.base.view(bool)


def agree_by_group(const int32_t[:] groups, const uint64_t[:] values, uint64_t[::1] seen):
    """Whether the rows of each group have one value. `seen` keeps each group's, plus 1. A group of -1 is none."""
    cdef Py_ssize_t row
    cdef int32_t group
    require_fit(groups.shape[0] == values.shape[0])
    for row in range(groups.shape[0]):
        group = groups[row]
        if 0 <= group < seen.shape[0]:
            if seen[group] and seen[group] != values[row] + 1:
                return False
            seen[group] = values[row] + 1
    return True
