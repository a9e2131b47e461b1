# The overlaps of two label maps whose labels all fit a byte, as classes usually do.
#
# Their pairs fit a table, which needs no hashing and no sorting. That matters for a speckled prediction, which
# has a run for almost every pixel.

cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport dispatch_avx2, prefetch
from hotcoco._kernels.masks.pixel_runs cimport STRETCH, find_differences

import numpy as np

cnp.import_array()

cdef enum:
    LABELS = 256
    PIXELS = 2048  # at a time. Their pairs are a STRETCH of bytes.
    SPECKLED = 384  # With more changes among them, it is quicker to count pixels than runs.

ctypedef fused Word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef struct Side:
    const uint8_t* data
    Py_ssize_t pixel_size
    uint64_t bits_seen  # Those of all labels so far. Read as unsigned, a negative label has high ones.


cdef struct Counter:
    Side gt, pred
    Py_ssize_t num_pixels
    uint32_t* table
    uint32_t[LABELS] pairs_in_row


cdef inline uint64_t _shift_in(const Word* labels, Py_ssize_t count, uint16_t* pairs) noexcept nogil:
    cdef Word bits = 0
    cdef Py_ssize_t i
    for i in range(count):
        bits |= labels[i]
        pairs[i] = pairs[i] << 8 | <uint8_t>labels[i]
    return bits


cdef inline void _append(Side* side, Py_ssize_t first, Py_ssize_t count, uint16_t* pairs) noexcept nogil:
    """Make each label the low byte of its pair."""
    if side.pixel_size == 1:
        side.bits_seen |= _shift_in(<const uint8_t*>side.data + first, count, pairs)
    elif side.pixel_size == 2:
        side.bits_seen |= _shift_in(<const uint16_t*>side.data + first, count, pairs)
    elif side.pixel_size == 4:
        side.bits_seen |= _shift_in(<const uint32_t*>side.data + first, count, pairs)
    else:
        side.bits_seen |= _shift_in(<const uint64_t*>side.data + first, count, pairs)


cdef inline void _read_ahead(const Side* side, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(PIXELS * side.pixel_size // 64):
        prefetch(side.data + first * side.pixel_size + 64 * line)


cdef inline void _count(Counter* counter) noexcept nogil:
    cdef uint16_t[PIXELS] pairs
    cdef int[STRETCH] offsets
    cdef uint32_t* table = counter.table
    cdef uint32_t found
    cdef Py_ssize_t first = 0, changes = 0, count, start, end, i
    for i in range(PIXELS):
        pairs[i] = 0
    while first < counter.num_pixels and counter.gt.bits_seen | counter.pred.bits_seen < LABELS:
        count = min(<Py_ssize_t>PIXELS, counter.num_pixels - first)
        _append(&counter.gt, first, count, pairs)
        _append(&counter.pred, first, count, pairs)
        first += count
        _read_ahead(&counter.gt, first)
        _read_ahead(&counter.pred, first)
        if changes <= SPECKLED or first % (8 * PIXELS) == 0:  # Speckles go on, and are slow to list.
            changes = find_differences(<uint8_t*>(&pairs[1]), <uint8_t*>(&pairs[0]), 2 * (count - 1), offsets)
        if changes > SPECKLED:
            for i in range(count):
                table[pairs[i]] += 1
            continue
        start = 0
        for i in range(changes):  # Where both bytes of a pair change, the second run is empty.
            end = 1 + (offsets[i] >> 1)
            table[pairs[start]] += end - start
            start = end
        table[pairs[start]] += count - start
    for start in range(LABELS):
        found = 0
        for i in range(LABELS):
            found += table[start * LABELS + i] != 0
        counter.pairs_in_row[start] = found


cdef Side _side(cnp.ndarray labels) except *:
    if not (cnp.PyArray_ISINTEGER(labels) and cnp.PyArray_ISCARRAY_RO(labels)):
        raise TypeError("a label map must be an aligned, contiguous array of native integers")
    return Side(<const uint8_t*>cnp.PyArray_DATA(labels), cnp.PyArray_ITEMSIZE(labels), 0)


cdef _pairs_that_occur(const Counter* counter):
    cdef Py_ssize_t count = 0, used = 0, row, column
    for row in range(LABELS):
        count += counter.pairs_in_row[row]
    cdef cnp.ndarray rows = np.empty((3, count + 1), np.int64)  # Each cell is written, and kept if it has pixels.
    cdef int64_t* gt = <int64_t*>cnp.PyArray_DATA(rows)
    cdef int64_t* pred = gt + count + 1
    cdef int64_t* pixels = pred + count + 1
    for row in range(LABELS):
        for column in range(LABELS if counter.pairs_in_row[row] else 0):
            gt[used], pred[used], pixels[used] = row, column, counter.table[row * LABELS + column]
            used += counter.table[row * LABELS + column] != 0
    return rows[:, :count]


def count_byte_labels(cnp.ndarray gt not None, cnp.ndarray pred not None):
    """Rows of ground-truth labels, predicted labels and pixels, for the pairs that occur. None for other maps."""
    cdef vector[uint32_t] table
    cdef Counter counter
    counter.gt, counter.pred, counter.num_pixels = _side(gt), _side(pred), cnp.PyArray_SIZE(gt)
    if not cnp.PyArray_SAMESHAPE(gt, pred) or counter.num_pixels > UINT32_MAX or np.int8 in (gt.dtype, pred.dtype):
        return None
    with nogil:
        table.resize(LABELS * LABELS)
        counter.table = table.data()
        dispatch_avx2(_count, &counter)
    return _pairs_that_occur(&counter) if counter.gt.bits_seen | counter.pred.bits_seen < LABELS else None
