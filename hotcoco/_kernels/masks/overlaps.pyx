# The pixels that masks share, and suppression by them. Most pairs are settled by their boxes.

from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.mask_iou cimport Shape
from hotcoco._kernels.masks.stacks cimport Stack

import numpy as np


cdef int _load(Stack stack, Py_ssize_t row, Shape& shape) except -1 nogil:
    stack.load(row, shape.runs)
    shape.area = rle.pixel_count(shape.runs)
    shape.box = rle.bounding_box(shape.runs)
    return 0


cdef inline uint64_t _most_shared(const Shape& a, const Shape& b) noexcept nogil:
    cdef int64_t width = min(a.box.right, b.box.right) - max(a.box.left, b.box.left)
    cdef int64_t height = min(a.box.bottom, b.box.bottom) - max(a.box.top, b.box.top)
    if width <= 0 or height <= 0:
        return 0
    return min(<uint64_t>(width * height), a.area, b.area)


def intersections(Stack a not None, Stack b not None):
    cdef Stack first = b if a.masks.empty() else a
    a.require_size_of(first)
    b.require_size_of(first)
    counts = np.zeros((a.masks.size(), b.masks.size()), np.int64)
    cdef int64_t[:, ::1] shared = counts
    cdef vector[Shape] others
    cdef Shape shape
    cdef size_t row, column
    with nogil:
        others.resize(b.masks.size())
        for column in range(others.size()):
            _load(b, column, others[column])
        for row in range(a.masks.size()):
            _load(a, row, shape)
            for column in range(others.size()):
                if _most_shared(shape, others[column]):
                    shared[row, column] = rle.shared_pixels(shape.runs, others[column].runs)
    return counts


cdef inline double _overlap(uint64_t shared, const Shape& a, const Shape& b, bint by_smaller) noexcept nogil:
    if shared == 0:
        return 0
    return <double>shared / <double>(min(a.area, b.area) if by_smaller else a.area + b.area - shared)


cdef bint _is_covered(const Shape& shape, const Shape* kept, size_t count, double threshold,
                      bint by_smaller) noexcept nogil:
    cdef size_t i
    for i in range(count):
        if _overlap(_most_shared(shape, kept[i]), shape, kept[i], by_smaller) <= threshold:
            continue
        if _overlap(rle.shared_pixels(shape.runs, kept[i].runs), shape, kept[i], by_smaller) > threshold:
            return True
    return False


def suppress(Stack stack not None, const int64_t[::1] order not None, const int64_t[::1] labels not None,
             double threshold, bint by_smaller):
    """A flag for each mask that is kept. `order` lists the rows label by label, and in each the best first."""
    cdef Py_ssize_t i, row, count = stack.masks.size()
    if order.shape[0] != count or labels.shape[0] != count:
        raise ValueError("there must be a place in the order and a label for each mask")
    for i in range(count):
        if not 0 <= order[i] < count:
            raise ValueError("the order holds a row that does not exist")
    stack.require_size_of(stack)
    flags = np.zeros(count, np.uint8)
    cdef unsigned char[::1] is_kept = flags
    cdef vector[Shape] kept
    cdef size_t num_kept = 0
    with nogil:
        kept.resize(count)
        for i in range(count):
            row = order[i]
            if i and labels[row] != labels[order[i - 1]]:
                num_kept = 0
            _load(stack, row, kept[num_kept])
            if not _is_covered(kept[num_kept], kept.data(), num_kept, threshold, by_smaller):
                is_kept[row] = True
                num_kept += 1
    return flags.view(bool)
