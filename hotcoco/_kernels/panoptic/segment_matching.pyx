# Panoptic quality's matching of one image's segments, from their overlaps (Kirillov et al., 2019).

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport fabs, isinf, isnan
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort, upper_bound
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hotcoco._kernels.panoptic.segments cimport Overlap

import numpy as np

from hotcoco._utils.errors import InputError

SEGMENT = np.dtype([("id", np.int64), ("category_id", np.int64), ("area", np.float64), ("iscrowd", np.int64)])

cdef enum:
    VOID_ID = 0


# What the overlaps say about one segment. `on_void` and `on_crowd` are kept for predictions only.
cdef struct Coverage:
    double pixels
    double on_void
    double on_crowd
    bint matched

# The rows of the two segments of an overlap. -1 stands for an id that is not listed.
ctypedef pair[Py_ssize_t, Py_ssize_t] Rows

# Sorted (key, row) pairs.
ctypedef pair[int64_t, Py_ssize_t] Entry
ctypedef vector[Entry] Index


cdef Py_ssize_t _last_row(Index& index, int64_t key) noexcept nogil:
    cdef Py_ssize_t after = upper_bound(index.begin(), index.end(), Entry(key, PY_SSIZE_T_MAX)) - index.begin()
    return index[after - 1].second if after and index[after - 1].first == key else -1


cdef int _index_ids(const Segment[::1] segments, Index& index) except -1 nogil:
    cdef Py_ssize_t row
    for row in range(segments.shape[0]):
        index.push_back(Entry(segments[row].id, row))
    sort(index.begin(), index.end())
    return 0


cdef int _index_crowds(const Segment[::1] segments, Index& index) except -1 nogil:
    cdef Py_ssize_t row
    for row in range(segments.shape[0]):
        if segments[row].iscrowd:
            index.push_back(Entry(segments[row].category_id, row))
    sort(index.begin(), index.end())
    return 0


@cython.final
cdef class SegmentMatching:
    """The matching of one image's `SEGMENT` rows, given sorted `OVERLAP` rows that all have pixels."""

    cdef const Segment[::1] gt, pred
    cdef const Overlap[::1] overlaps
    cdef vector[Coverage] gt_coverage, pred_coverage
    cdef vector[Rows] rows, of_other_categories
    cdef vector[double] ious

    def __cinit__(self, const Segment[::1] gt not None, const Segment[::1] pred not None,
                  const Overlap[::1] overlaps not None):
        self.gt, self.pred, self.overlaps = gt, pred, overlaps
        with nogil:
            self.measure()
            self.match()
        self.check_predictions()

    cdef int measure(self) except -1 nogil:
        cdef Index gt_rows, pred_rows, crowd_rows
        cdef Py_ssize_t i, g, p
        _index_ids(self.gt, gt_rows)
        _index_ids(self.pred, pred_rows)
        _index_crowds(self.gt, crowd_rows)
        self.gt_coverage.resize(self.gt.shape[0])
        self.pred_coverage.resize(self.pred.shape[0])
        for i in range(self.overlaps.shape[0]):
            g, p = _last_row(gt_rows, self.overlaps[i].gt_id), _last_row(pred_rows, self.overlaps[i].pred_id)
            self.rows.push_back(Rows(g, p))
            if g >= 0:
                self.gt_coverage[g].pixels += self.overlaps[i].pixels
            if p < 0:
                continue
            self.pred_coverage[p].pixels += self.overlaps[i].pixels
            if self.overlaps[i].gt_id == VOID_ID:
                self.pred_coverage[p].on_void = self.overlaps[i].pixels
            if g >= 0 and g == _last_row(crowd_rows, self.pred[p].category_id):
                self.pred_coverage[p].on_crowd = self.overlaps[i].pixels
        return 0

    cdef int match(self) except -1 nogil:
        """Set the IoU of each overlap that is a match. The others stay 0."""
        cdef Py_ssize_t i, g, p
        cdef double gt_area, shared, iou
        self.ious.resize(self.rows.size())
        for i in range(self.overlaps.shape[0]):
            g, p, shared = self.rows[i].first, self.rows[i].second, self.overlaps[i].pixels
            if g < 0 or p < 0 or self.gt[g].iscrowd:
                continue
            gt_area = self.gt_coverage[g].pixels if isnan(self.gt[g].area) else self.gt[g].area
            # A stated area may be fractional, so the order of these terms decides the last bit.
            iou = shared / (self.pred_coverage[p].pixels + gt_area - shared - self.pred_coverage[p].on_void)
            if iou > 0.5 and self.gt[g].category_id != self.pred[p].category_id:
                self.of_other_categories.push_back(self.rows[i])
            elif iou > 0.5:
                self.ious[i] = iou
                self.gt_coverage[g].matched = self.pred_coverage[p].matched = True
        return 0

    cdef int check_predictions(self) except -1:
        cdef Py_ssize_t i, p
        for i in range(self.overlaps.shape[0]):
            if self.rows[i].second < 0 and self.overlaps[i].pred_id != VOID_ID:
                raise InputError(f"predicted segment {self.overlaps[i].pred_id} has pixels, but is not listed")
        for p in range(self.pred.shape[0]):
            if not self.pred_coverage[p].pixels:
                raise InputError(f"predicted segment {self.pred[p].id} is listed, but has no pixels")
        return 0

    def matches(self):
        """The matches, as (ground truth's row, prediction's row, IoU)."""
        cdef Py_ssize_t i
        matches = []
        for i in range(self.overlaps.shape[0]):
            if isinf(self.ious[i]):
                raise InputError(f"ground-truth segment {self.overlaps[i].gt_id} and predicted segment "
                                 f"{self.overlaps[i].pred_id} have a union of 0: check the ground truth's area")
            if self.ious[i]:
                matches.append((self.rows[i].first, self.rows[i].second, self.ious[i]))
        return matches

    def missed(self):
        """The rows of the unmatched ground truth, crowds aside."""
        cdef Py_ssize_t g
        return [g for g in range(self.gt.shape[0]) if not self.gt_coverage[g].matched and not self.gt[g].iscrowd]

    def unmatched_predictions(self, bint ignored):
        """The rows of the ignored predictions, or else of the false positives."""
        cdef Py_ssize_t p
        return [p for p in range(self.pred.shape[0])
                if not self.pred_coverage[p].matched and _is_excused(self.pred_coverage[p]) == ignored]

    def mislabelled(self):
        """The pairs of rows that would match if their categories agreed."""
        return self.of_other_categories

    def gt_pixels(self):
        """The pixels of each row of the ground truth."""
        return [int(coverage.pixels) for coverage in self.gt_coverage]

    def wrong_areas(self, double tolerance):
        """(row, pixels) of the ground truth, crowds aside, whose stated area is off by more than this fraction."""
        cdef Py_ssize_t g
        return [(g, int(self.gt_coverage[g].pixels)) for g in range(self.gt.shape[0]) if not self.gt[g].iscrowd
                and fabs(self.gt[g].area - self.gt_coverage[g].pixels) > tolerance * self.gt_coverage[g].pixels]

    def stray_gt_ids(self):
        """The ground-truth ids that have pixels or an entry, but not both."""
        cdef Py_ssize_t i, g
        unlisted = {self.overlaps[i].gt_id for i in range(self.overlaps.shape[0]) if self.rows[i].first < 0}
        unseen = [self.gt[g].id for g in range(self.gt.shape[0]) if not self.gt_coverage[g].pixels]
        return sorted(unlisted - {VOID_ID}) + unseen


cdef inline bint _is_excused(const Coverage& prediction) noexcept nogil:
    return (prediction.on_void + prediction.on_crowd) / prediction.pixels > 0.5
