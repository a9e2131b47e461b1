# Matching some cells, at every area range and threshold, into their part of a match table.

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows
from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.matching.greedy cimport (
    LANES_PER_WORD, Cell, Lanes, Matcher, MatchRule, Pair, lanes_of, match_cell,
)

import numpy as np

cnp.import_array()

PAIR = np.dtype([("dt", "i4"), ("gt", "i4"), ("similarity", "f8"), ("word", "i8"), ("lanes", "u8")])

cdef enum:
    LOOK_AHEAD = 24  # Rows are scattered in memory, so each is requested this long before it is read.


cdef struct AreaRange:
    double low
    double high
    uint64_t lanes


cdef int _ranges_in_word(const Lanes* lanes, const double[:, ::1] bounds, Py_ssize_t num_thresholds,
                         vector[AreaRange]& ranges) except -1 nogil:
    cdef Py_ssize_t lane, area, previous = -1
    ranges.clear()
    for lane in range(lanes.count):
        area = (<Py_ssize_t>lanes.word * LANES_PER_WORD + lane) // num_thresholds
        if area != previous:
            ranges.push_back(AreaRange(bounds[area, 0], bounds[area, 1], 0))
        ranges[ranges.size() - 1].lanes |= <uint64_t>1 << lane
        previous = area
    return 0


cdef inline uint64_t _lanes_inside(vector[AreaRange]& ranges, double area) noexcept nogil:
    """Both ends count, and a NaN area is in every range."""
    cdef uint64_t inside = 0
    cdef size_t i
    for i in range(ranges.size()):
        inside |= ranges[i].lanes & (<uint64_t>((area < ranges[i].low) | (area > ranges[i].high)) - 1)
    return inside


cdef inline const double* _gathered(const double* values, const int32_t* rows, Py_ssize_t count,
                                    vector[double]& out) except NULL nogil:
    cdef Py_ssize_t i
    out.resize(count)
    for i in range(count):
        out[i] = values[rows[i]]
    return out.data()


def match_cells(piece, gt, dt, const double[::1] sim, MatchRule rule, bint ids_mark_matches,
                const double[::1] thresholds, const double[:, ::1] area_bounds, detections, objects,
                uint64_t[:, ::1] taken, const uint8_t[::1] stop):
    """Fill a piece's part of `detections` and `objects`, and return the bytes of its PAIRs.

    `taken` has the lanes in which each of the piece's ground truths is taken.
    With `ids_mark_matches`, 0 means no match, as in pycocotools' records.
    """
    cdef Layout layout = layout_of(piece.cells)
    cdef Py_ssize_t first_gt = piece.first_gt, first_dt = piece.first_dt, first_rank = piece.first_rank
    cdef const double[::1] gt_area = gt.area, dt_area = dt.area, dt_score = dt.score
    cdef const double[::1] gt_id = gt.id if ids_mark_matches else None, dt_id = dt.id if ids_mark_matches else None
    cdef const uint8_t[::1] gt_ignore = gt.ignore, dt_ignore = dt.ignore, crowd = objects.crowd
    cdef uint64_t[:, ::1] true_positive = detections.true_positive, false_positive = detections.false_positive
    cdef uint64_t[:, ::1] counted = objects.counted
    cdef int32_t[::1] dt_image = detections.image, rank = detections.rank, gt_image = objects.image
    cdef double[::1] score = detections.score
    cdef Py_ssize_t num_cells = len(piece.cells.image), num_dt = layout.dt_start[num_cells]
    cdef Py_ssize_t word, number, at, row, g, d, g_end, d_end
    cdef vector[AreaRange] ranges
    cdef vector[uint64_t] gt_ignored
    cdef vector[double] gt_ids, dt_ids
    cdef Matcher matcher
    cdef Lanes lanes
    cdef Cell cell
    require_rows(layout, num_cells, min(len(gt_area), len(gt_ignore)), min(len(dt_area), len(dt_score), len(dt_ignore)))
    require_fit(not ids_mark_matches or (len(gt_id) == len(gt_area) and len(dt_id) == len(dt_area)))
    require_fit(first_dt + num_dt <= len(score) and first_gt + layout.gt_start[num_cells] <= len(crowd))
    require_fit(len(sim) >= layout.pair_start[num_cells])
    with nogil:
        gt_ignored.resize(layout.gt_start[num_cells])
        take_pages(&score[first_dt], 8 * num_dt)
        take_pages(&dt_image[first_dt], 4 * num_dt)
        take_pages(&rank[first_dt], 4 * num_dt)
        for word in range(true_positive.shape[0]):
            take_pages(&true_positive[word, first_dt], 8 * num_dt)
            take_pages(&false_positive[word, first_dt], 8 * num_dt)
            lanes = lanes_of(&thresholds[0], thresholds.shape[0], area_bounds.shape[0], word, INFINITY)
            _ranges_in_word(&lanes, area_bounds, thresholds.shape[0], ranges)
            for at in range(num_dt):
                row = layout.dt_rows[min(at + LOOK_AHEAD, num_dt - 1)]
                prefetch(&dt_area[row])
                prefetch(&dt_score[row])
                prefetch(&dt_ignore[row])
                row = layout.dt_rows[at]
                score[first_dt + at], true_positive[word, first_dt + at] = dt_score[row], 0
                false_positive[word, first_dt + at] = 0 if dt_ignore[row] else _lanes_inside(ranges, dt_area[row])
            for at in range(layout.gt_start[num_cells]):
                row = layout.gt_rows[at]
                counted[word, first_gt + at] = 0 if gt_ignore[row] else _lanes_inside(ranges, gt_area[row])
                gt_ignored[at] = ~counted[word, first_gt + at]
            for number in range(num_cells):
                g, g_end = layout.gt_start[number], layout.gt_start[number + 1]
                d, d_end = layout.dt_start[number], layout.dt_start[number + 1]
                for at in range(g, g_end):
                    gt_image[first_gt + at] = layout.image[number]
                for at in range(d, d_end):
                    dt_image[first_dt + at], rank[first_dt + at] = layout.image[number], first_rank + at - d
                if g == g_end or d == d_end:
                    continue
                cell = Cell(first_dt + d, first_gt + g, &sim[layout.pair_start[number]], 1, d_end - d, d_end - d,
                            g_end - g, &gt_ignored[g], &crowd[first_gt + g], NULL, NULL, &taken[word, g],
                            &true_positive[word, first_dt + d], &false_positive[word, first_dt + d], &stop[0])
                if ids_mark_matches:
                    cell.gt_ids = _gathered(&gt_id[0], layout.gt_rows + g, g_end - g, gt_ids)
                    cell.dt_ids = _gathered(&dt_id[0], layout.dt_rows + d, d_end - d, dt_ids)
                match_cell(matcher, rule, &lanes, &cell)
    return (<char*>matcher.pairs.data())[:matcher.pairs.size() * sizeof(Pair)] if matcher.pairs.size() else b""
