# The one ranking of detections: highest score first, NaN last, and ties in the order given.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector


cdef struct Ranked:
    uint64_t key
    int32_t row
    int32_t image


cdef inline uint64_t rank_key(double score) noexcept nogil:
    """An integer that rises as the score falls."""
    cdef uint64_t bits, sign = <uint64_t>1 << 63
    if score != score:
        return <uint64_t>-1
    score += 0.0  # -0.0 ties with 0.0.
    memcpy(&bits, &score, 8)
    return bits if bits & sign else bits ^ (sign - 1)


cdef inline void _insertion_sort(Ranked* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Ranked item
    for i in range(1, count):
        item, j = items[i], i
        while j and items[j - 1].key > item.key:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef inline void _sort_by_byte(const Ranked* items, Py_ssize_t count, int shift, Ranked* out) noexcept nogil:
    cdef uint32_t cursor[257]
    cdef Py_ssize_t i
    memset(cursor, 0, sizeof(cursor))
    for i in range(count):
        cursor[((items[i].key >> shift) & 0xFF) + 1] += 1
    for i in range(255):
        cursor[i + 1] += cursor[i]
    for i in range(count):
        out[cursor[(items[i].key >> shift) & 0xFF]] = items[i]
        cursor[(items[i].key >> shift) & 0xFF] += 1


cdef inline int rank(Ranked* items, Py_ssize_t count, vector[Ranked]& scratch) except -1 nogil:
    """A stable radix sort on the bits that differ: scores that were float32 have 29 that do not."""
    cdef uint64_t differing = 0
    cdef bint in_order = True
    cdef Py_ssize_t i
    cdef int shift = 0
    if count <= 48:
        _insertion_sort(items, count)
        return 0
    for i in range(1, count):
        differing |= items[i].key ^ items[0].key
        in_order &= items[i - 1].key <= items[i].key
    if in_order:
        return 0
    if <Py_ssize_t>scratch.size() < count:
        scratch.resize(count)
    cdef Ranked* source = items
    cdef Ranked* target = scratch.data()
    while shift < 64:
        if (differing >> shift) & 1:
            _sort_by_byte(source, count, shift, target)
            source, target = target, source
            shift += 7
        shift += 1
    if source != items:
        memcpy(items, source, count * sizeof(Ranked))
    return 0
