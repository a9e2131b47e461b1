# Grouping objects into cells: one for each (category, image) that holds any, in that order.
#
# Two stable counting sorts order each side, and a merge of the two sides finds the cells. So the
# cost follows the number of objects, never images times categories.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key

import numpy as np

cnp.import_array()


cdef int _starts(const int32_t* groups, const int32_t* others, Py_ssize_t count, Py_ssize_t num_groups,
                 vector[int64_t]& starts) except -1 nogil:
    """Where each group starts once sorted. A row with -1 in either column is left out."""
    cdef Py_ssize_t i
    starts.resize(num_groups + 1)
    for i in range(count):
        if groups[i] >= 0 and others[i] >= 0:
            starts[groups[i] + 1] += 1
    for i in range(num_groups):
        starts[i + 1] += starts[i]
    return 0


cdef class Side:
    """One side's objects in order of category and image. Pooled, in order of image and category, as one category."""

    cdef object memory
    cdef Ranked* items
    cdef vector[int64_t] category_start

    def __cinit__(self, const int32_t[::1] image, const int32_t[::1] category, const double[::1] score,
                  Py_ssize_t num_images, Py_ssize_t num_categories, bint pooled):
        cdef Py_ssize_t i, row, count = image.shape[0]
        cdef const int32_t* minor = &category[0] if pooled else &image[0]
        cdef const int32_t* major = &image[0] if pooled else &category[0]
        cdef const double* scores = <const double*>NULL if score is None else &score[0]
        cdef int32_t[::1] by_minor = np.empty(count, np.int32)
        cdef vector[int64_t] minor_cursor, major_cursor
        self.memory = np.empty(count * sizeof(Ranked), np.uint8)
        self.items = <Ranked*>cnp.PyArray_DATA(self.memory)
        with nogil:
            _starts(minor, major, count, num_categories if pooled else num_images, minor_cursor)
            _starts(major, minor, count, num_images if pooled else num_categories, major_cursor)
            self.category_start.push_back(0)
            for i in range(num_images if pooled else 1, <Py_ssize_t>major_cursor.size()):
                self.category_start.push_back(major_cursor[i])
            for row in range(count):
                if minor[row] >= 0 and major[row] >= 0:
                    by_minor[minor_cursor[minor[row]]] = row
                    minor_cursor[minor[row]] += 1
            for i in range(major_cursor.back()):
                row = by_minor[i]
                self.items[major_cursor[major[row]]] = Ranked(rank_key(scores[row]) if scores else 0, row, image[row])
                major_cursor[major[row]] += 1

    cdef inline Py_ssize_t _cell_end(self, Py_ssize_t at, Py_ssize_t end, int32_t image) noexcept nogil:
        while at < end and self.items[at].image == image:
            at += 1
        return at


def group_by_cell(Side gt, Side dt, Py_ssize_t max_det):
    """The fields of a `Cells`. Detections are ranked within their cell, and cut at `max_det`."""
    cdef Py_ssize_t num_gt = gt.category_start.back(), num_dt = dt.category_start.back(), most = num_gt + num_dt
    cdef int32_t[:, ::1] keys = np.empty((2, most), np.int32)
    cdef int64_t[:, ::1] starts = np.empty((3, most + 1), np.int64)
    cdef int32_t[::1] gt_rows = np.empty(num_gt, np.int32), dt_rows = np.empty(num_dt, np.int32)
    cdef Py_ssize_t category, i, g = 0, d = 0, g_end, d_end, g_next, d_next, kept, cell = 0
    cdef vector[Ranked] scratch
    cdef int32_t image
    with nogil:
        starts[0, 0] = starts[1, 0] = starts[2, 0] = 0
        for i in range(num_gt):
            gt_rows[i] = gt.items[i].row
        for category in range(<Py_ssize_t>gt.category_start.size() - 1):
            g_end, d_end = gt.category_start[category + 1], dt.category_start[category + 1]
            while g < g_end or d < d_end:
                if d == d_end or (g < g_end and gt.items[g].image < dt.items[d].image):
                    image = gt.items[g].image
                else:
                    image = dt.items[d].image
                g_next, d_next = gt._cell_end(g, g_end, image), dt._cell_end(d, d_end, image)
                rank(dt.items + d, d_next - d, scratch)
                kept = min(d_next - d, max_det)
                for i in range(kept):
                    dt_rows[starts[1, cell] + i] = dt.items[d + i].row
                keys[0, cell], keys[1, cell] = category, image
                starts[0, cell + 1], starts[1, cell + 1] = g_next, starts[1, cell] + kept
                starts[2, cell + 1] = starts[2, cell] + kept * (g_next - g)
                g, d, cell = g_next, d_next, cell + 1
    return (*keys.base[:, :cell], *starts.base[:, :cell + 1], gt_rows.base, dt_rows.base[:starts[1, cell]])
