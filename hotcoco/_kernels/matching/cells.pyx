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


cdef int _row_starts(const int32_t* groups, const int32_t* others, Py_ssize_t count, Py_ssize_t num_groups,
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


cdef int _sort_runs(const int32_t* groups, Py_ssize_t count, Py_ssize_t num_groups,
                    vector[int32_t]& sorted_runs) except -1 nogil:
    """The first row of each run of one group, in order of group. A detector writes one run for each image."""
    cdef vector[int32_t] runs
    cdef vector[int64_t] cursors
    cdef Py_ssize_t row, group
    cursors.resize(num_groups + 1)
    for row in range(count):
        if (row == 0 or groups[row] != groups[row - 1]) and groups[row] >= 0:
            if groups[row] >= num_groups:
                with gil:
                    require_fit(False)
            runs.push_back(row)
            cursors[groups[row] + 1] += 1
    for group in range(num_groups):
        cursors[group + 1] += cursors[group]
    sorted_runs.resize(runs.size())
    for row in runs:
        sorted_runs[cursors[groups[row]]] = row
        cursors[groups[row]] += 1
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
        cdef Py_ssize_t i, first, row, count = image.shape[0]
        cdef const int32_t* minor = &category[0] if pooled else &image[0]
        cdef const int32_t* major = &image[0] if pooled else &category[0]
        cdef vector[int32_t] runs
        cdef vector[int64_t] cursors  # Where the next row of each major group goes.
        cdef vector[Ranked] latest  # In each major group.
        cdef Ranked item
        cdef int32_t group
        cdef bint has_scores = score is not None, is_ranked = True
        require_fit(category.shape[0] == count and (not has_scores or score.shape[0] == count))
        self.rows, self.images = zeros(count, np.int32), zeros(count, np.int32)
        with nogil:
            _sort_runs(minor, count, num_categories if pooled else num_images, runs)
            _row_starts(major, minor, count, num_images if pooled else num_categories, cursors)
            self.category_start.push_back(0)
            for i in range(num_images if pooled else 1, <Py_ssize_t>cursors.size()):
                self.category_start.push_back(cursors[i])
            take_pages(&self.rows[0], 4 * cursors.back())
            take_pages(&self.images[0], 4 * cursors.back())
            latest.resize(cursors.size())
            for first in runs:
                for row in range(first, count):
                    if minor[row] != minor[first]:
                        break
                    group = major[row]
                    if group < 0:
                        continue
                    item = Ranked(rank_key(score[row]) if has_scores else 0, row, image[row])
                    is_ranked &= (latest[group].image != item.image) | (latest[group].key <= item.key)
                    self.rows[cursors[group]], self.images[cursors[group]], latest[group] = row, item.image, item
                    cursors[group] += 1
        self.scores = None
        if not is_ranked:
            self.scores = score

    cdef inline Py_ssize_t _cell_end(self, Py_ssize_t at, Py_ssize_t end, int32_t image) noexcept nogil:
        while at < end and self.images[at] == image:
            at += 1
        return at

    def work_to_rank(self):
        """The number of rows before each category, or None if each cell is ranked already."""
        return None if self.scores is None else np.array(self.category_start, np.int64)

    def rank(self, Py_ssize_t first, Py_ssize_t last):
        """Put the best first in each cell of these categories. Threads may take different ones."""
        cdef Py_ssize_t category, start, end
        cdef vector[Ranked] items, scratch
        require_fit(self.scores is not None and 0 <= first <= last < <Py_ssize_t>self.category_start.size())
        with nogil:
            for category in range(first, last):
                start = self.category_start[category]
                while start < self.category_start[category + 1]:
                    end = self._cell_end(start, self.category_start[category + 1], self.images[start])
                    self._rank(start, end, self.category_start[last] - 1, items, scratch)
                    start = end

    cdef int _rank(self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t last, vector[Ranked]& items,
                   vector[Ranked]& scratch) except -1 nogil:
        cdef Py_ssize_t at
        items.resize(end - start)
        for at in range(start, end):
            prefetch(&self.scores[self.rows[min(at + LOOK_AHEAD, last)]])
            items[at - start] = Ranked(rank_key(self.scores[self.rows[at]]), self.rows[at], 0)
        rank(items.data(), end - start, scratch)
        for at in range(start, end):
            self.rows[at] = items[at - start].row
        return 0


def group_by_cell(Side gt, Side dt, Py_ssize_t max_det):
    """The fields of a `Cells`. The detections have been ranked, and are cut at `max_det`."""
    cdef Py_ssize_t num_gt = gt.category_start.back(), most = num_gt + dt.category_start.back()
    cdef int32_t[:, ::1] keys = zeros((2, most), np.int32)
    cdef int64_t[:, ::1] starts = zeros((3, most + 1), np.int64)
    cdef Py_ssize_t category, i, g = 0, d = 0, g_end, d_end, g_next, d_next, kept, cell = 0
    cdef int32_t image
    require_fit(gt.category_start.size() == dt.category_start.size() and max_det >= 0)
    with nogil:
        for category in range(<Py_ssize_t>gt.category_start.size() - 1):
            g_end, d_end = gt.category_start[category + 1], dt.category_start[category + 1]
            while g < g_end or d < d_end:
                image = gt.images[g] if d == d_end or (g < g_end and gt.images[g] < dt.images[d]) else dt.images[d]
                g_next, d_next = gt._cell_end(g, g_end, image), dt._cell_end(d, d_end, image)
                kept = min(d_next - d, max_det)
                for i in range(kept if starts[1, cell] < d else 0):  # Close the gap that earlier cuts have left.
                    dt.rows[starts[1, cell] + i] = dt.rows[d + i]
                keys[0, cell], keys[1, cell] = category, image
                starts[0, cell + 1], starts[1, cell + 1] = g_next, starts[1, cell] + kept
                starts[2, cell + 1] = starts[2, cell] + kept * (g_next - g)
                g, d, cell = g_next, d_next, cell + 1
    return (*keys.base[:, :cell], *starts.base[:, :cell + 1], gt.rows.base[:num_gt], dt.rows.base[:starts[1, cell]])
