# Matching a range of cells, at every area range and threshold, into a table of outcomes.

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.matching.cells cimport Layout, layout_of
from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.matching.greedy cimport LANES_PER_WORD, Cell, Lanes, Matcher, Pair, MatchRule, lanes_of, match_cell

import numpy as np

cnp.import_array()

PAIR = np.dtype([("cell", np.int64), ("dt", np.int32), ("gt", np.int32), ("word", np.int64), ("lanes", np.uint64)])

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


def match_cells(cells, gt, dt, const double[::1] sim, MatchRule rule, const double[::1] thresholds,
                const double[:, ::1] area_bounds, verdicts, uint64_t[:, ::1] gt_counted,
                Py_ssize_t first, Py_ssize_t last, const uint8_t[::1] stop):
    """Fill these cells' part of `verdicts` and of `gt_counted`, and return the bytes of their PAIRs."""
    cdef Layout layout = layout_of(cells)
    cdef const double[::1] gt_area = gt.area, gt_id = gt.id, dt_area = dt.area, dt_id = dt.id, dt_score = dt.score
    cdef const uint8_t[::1] gt_ignore = gt.ignore, gt_crowd = gt.crowd, dt_ignore = dt.ignore
    cdef uint64_t[:, ::1] hits = verdicts.true_positive, misses = verdicts.false_positive
    cdef int32_t[::1] image = verdicts.image, rank = verdicts.rank
    cdef double[::1] score = verdicts.score
    cdef Py_ssize_t word, number, at, row, gt_first, dt_first, dt_last = layout.dt_start[last]
    cdef vector[AreaRange] ranges
    cdef vector[uint64_t] gt_ignored
    cdef vector[uint8_t] crowd
    cdef vector[double] gt_ids, dt_ids
    cdef Matcher matcher
    cdef Lanes lanes
    cdef Cell cell
    with nogil:
        for word in range(hits.shape[0]):
            lanes = lanes_of(&thresholds[0], thresholds.shape[0], area_bounds.shape[0], word)
            _ranges_in_word(&lanes, area_bounds, thresholds.shape[0], ranges)
            for at in range(layout.dt_start[first], dt_last):
                row = layout.dt_rows[min(at + LOOK_AHEAD, dt_last - 1)]
                prefetch(&dt_area[row])
                prefetch(&dt_score[row])
                row = layout.dt_rows[at]
                score[at], hits[word, at] = dt_score[row], 0
                misses[word, at] = 0 if dt_ignore[row] else _lanes_inside(ranges, dt_area[row])
            for at in range(layout.gt_start[first], layout.gt_start[last]):
                row = layout.gt_rows[at]
                gt_counted[word, at] = 0 if gt_ignore[row] else _lanes_inside(ranges, gt_area[row])
            for number in range(first, last):
                gt_first, dt_first = layout.gt_start[number], layout.dt_start[number]
                for at in range(dt_first, layout.dt_start[number + 1]):
                    image[at], rank[at] = layout.image[number], at - dt_first
                if layout.pair_start[number] == layout.pair_start[number + 1]:
                    continue
                gt_ignored.clear()
                crowd.clear()
                gt_ids.clear()
                dt_ids.clear()
                for at in range(gt_first, layout.gt_start[number + 1]):
                    gt_ignored.push_back(~gt_counted[word, at])
                    crowd.push_back(gt_crowd[layout.gt_rows[at]])
                    gt_ids.push_back(gt_id[layout.gt_rows[at]])
                for at in range(dt_first, layout.dt_start[number + 1]):
                    dt_ids.push_back(dt_id[layout.dt_rows[at]])
                cell = Cell(number, &sim[layout.pair_start[number]], 1, dt_ids.size(), dt_ids.size(), gt_ids.size(),
                            gt_ignored.data(), crowd.data(), gt_ids.data(), dt_ids.data(),
                            &hits[word, dt_first], &misses[word, dt_first], &stop[0])
                match_cell(matcher, rule, &lanes, &cell)
    return (<char*>matcher.pairs.data())[:matcher.pairs.size() * sizeof(Pair)] if matcher.pairs.size() else b""
