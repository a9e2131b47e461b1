# Grouping objects into cells: one for each (category, image) that holds any, in that order.
#
# Two stable counting sorts order each side, and a merge of the two sides finds the cells. So the
# cost follows the number of objects, never images times categories.

from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key

import numpy as np

from hotcoco._utils.memory import zeros

cdef enum:
    LOOK_AHEAD = 24  # Rows are scattered in memory, so each is requested this long before it is read.


cdef int _starts(const int32_t* groups, const int32_t* others, Py_ssize_t count, Py_ssize_t num_groups,
                 vector[int64_t]& starts) except -1 nogil:
    """Where each group starts once sorted. A row with -1 in either column is left out."""
    cdef Py_ssize_t i
    starts.resize(num_groups + 1)
    for i in range(count):
        if groups[i] >= num_groups:
            with gil:
                require_fit(False)
        if groups[i] >= 0 and others[i] >= 0:
            starts[groups[i] + 1] += 1
    for i in range(num_groups):
        starts[i + 1] += starts[i]
    return 0


cdef class Side:
    """One side's rows in order of category and image. Pooled, in order of image and category, as one category.

    `group_by_cell` uses it up.
    """

    cdef int32_t[::1] rows
    cdef int32_t[::1] images
    cdef vector[int64_t] category_start
    cdef const double[::1] scores  # None if each cell is ranked already, as it is in most detectors' output.

    def __cinit__(self, const int32_t[::1] image, const int32_t[::1] category, const double[::1] score,
                  Py_ssize_t num_images, Py_ssize_t num_categories, bint pooled):
        cdef Py_ssize_t i, row, at, count = image.shape[0]
        cdef const int32_t* minor = &category[0] if pooled else &image[0]
        cdef const int32_t* major = &image[0] if pooled else &category[0]
        cdef int32_t[::1] by_minor = zeros(count, np.int32)
        cdef vector[int64_t] minor_cursor, major_cursor
        cdef vector[Ranked] latest  # In each major group.
        cdef Ranked item
        cdef bint has_scores = score is not None, is_ranked = True
        require_fit(category.shape[0] == count and (not has_scores or score.shape[0] == count))
        self.rows, self.images = zeros(count, np.int32), zeros(count, np.int32)
        with nogil:
            _starts(minor, major, count, num_categories if pooled else num_images, minor_cursor)
            _starts(major, minor, count, num_images if pooled else num_categories, major_cursor)
            self.category_start.push_back(0)
            for i in range(num_images if pooled else 1, <Py_ssize_t>major_cursor.size()):
                self.category_start.push_back(major_cursor[i])
            take_pages(&by_minor[0], 4 * major_cursor.back())
            take_pages(&self.rows[0], 4 * major_cursor.back())
            take_pages(&self.images[0], 4 * major_cursor.back())
            for row in range(count):
                if minor[row] >= 0 and major[row] >= 0:
                    by_minor[minor_cursor[minor[row]]] = row
                    minor_cursor[minor[row]] += 1
            latest.resize(major_cursor.size())
            for i in range(major_cursor.back()):
                row = by_minor[i]
                item, at = Ranked(rank_key(score[row]) if has_scores else 0, row, image[row]), major_cursor[major[row]]
                is_ranked &= (latest[major[row]].image != item.image) | (latest[major[row]].key <= item.key)
                self.rows[at], self.images[at], latest[major[row]] = item.row, item.image, item
                major_cursor[major[row]] = at + 1
        self.scores = None
        if not is_ranked:
            self.scores = score

    cdef inline Py_ssize_t _cell_end(self, Py_ssize_t at, Py_ssize_t end, int32_t image) noexcept nogil:
        while at < end and self.images[at] == image:
            at += 1
        return at

    cdef int _rank(self, Py_ssize_t start, Py_ssize_t end, vector[Ranked]& items,
                   vector[Ranked]& scratch) except -1 nogil:
        cdef Py_ssize_t at, last = self.category_start.back() - 1
        items.clear()
        for at in range(start, end):
            prefetch(&self.scores[self.rows[min(at + LOOK_AHEAD, last)]])
            items.push_back(Ranked(rank_key(self.scores[self.rows[at]]), self.rows[at], 0))
        rank(items.data(), end - start, scratch)
        for at in range(start, end):
            self.rows[at] = items[at - start].row
        return 0


def group_by_cell(Side gt, Side dt, Py_ssize_t max_det):
    """The fields of a `Cells`. Detections are ranked within their cell, and cut at `max_det`."""
    cdef Py_ssize_t num_gt = gt.category_start.back(), most = num_gt + dt.category_start.back()
    cdef int32_t[:, ::1] keys = zeros((2, most), np.int32)
    cdef int64_t[:, ::1] starts = zeros((3, most + 1), np.int64)
    cdef Py_ssize_t category, i, g = 0, d = 0, g_end, d_end, g_next, d_next, kept, cell = 0
    cdef vector[Ranked] items, scratch
    cdef bint needs_ranking = dt.scores is not None
    cdef int32_t image
    require_fit(gt.category_start.size() == dt.category_start.size() and max_det >= 0)
    with nogil:
        for category in range(<Py_ssize_t>gt.category_start.size() - 1):
            g_end, d_end = gt.category_start[category + 1], dt.category_start[category + 1]
            while g < g_end or d < d_end:
                image = gt.images[g] if d == d_end or (g < g_end and gt.images[g] < dt.images[d]) else dt.images[d]
                g_next, d_next = gt._cell_end(g, g_end, image), dt._cell_end(d, d_end, image)
                if needs_ranking:
                    dt._rank(d, d_next, items, scratch)
                kept = min(d_next - d, max_det)
                for i in range(kept if starts[1, cell] < d else 0):  # Close the gap that earlier cuts have left.
                    dt.rows[starts[1, cell] + i] = dt.rows[d + i]
                keys[0, cell], keys[1, cell] = category, image
                starts[0, cell + 1], starts[1, cell + 1] = g_next, starts[1, cell] + kept
                starts[2, cell + 1] = starts[2, cell] + kept * (g_next - g)
                g, d, cell = g_next, d_next, cell + 1
    return (*keys.base[:, :cell], *starts.base[:, :cell + 1], gt.rows.base[:num_gt], dt.rows.base[:starts[1, cell]])
