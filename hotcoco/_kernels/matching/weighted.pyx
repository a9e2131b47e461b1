# AP and recall of datasets that have several copies of each image, or none, without making the copies.
#
# A block of such datasets is scored at once, so every step is a short loop that vectorises. One pass down a
# category's ranking counts its true and false positives. A second pass goes back up, takes them off again, and
# carries the precision envelope with it. Most detections are false at every threshold, and share one counter.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport dispatch_avx2, lowest_bit, prefetch
from hotcoco._kernels.common.lengths cimport require_fit, require_indices

cdef enum:
    WIDTH = 32  # GCC unrolls a loop of 16 before it can vectorise it.
    LOOK_AHEAD = 12  # The images come in no order, so their copies are requested this long before they are read.

BLOCK = WIDTH


cdef struct Curve:  # At one threshold, for each dataset of the block.
    int32_t true_positives[WIDTH]
    int32_t false_positives[WIDTH]  # But for those at every threshold.
    double envelope[WIDTH]
    double share[WIDTH]  # Of the recall axis, which the true positives so far have reached.
    double ap[WIDTH]


cdef struct Counts:
    int32_t of[WIDTH]


cdef struct Copies:  # Of one image. They fill one line of the cache.
    uint16_t of[WIDTH]


cdef struct Pass:
    const int32_t* image
    const int32_t* limit
    const uint64_t* true_positive
    const uint64_t* false_positive
    const uint8_t* tied
    const Copies* copies  # Of each image.
    int32_t most_copies
    uint64_t all_thresholds
    Py_ssize_t num_thresholds
    Counts always_false
    Curve* curves
    Counts* found  # The true positives by limit and threshold.
    const double* shares[WIDTH]  # For each number of true positives.


cdef inline void _add(int32_t* total, const Copies* counts, int32_t sign) noexcept nogil:
    cdef int b
    for b in range(WIDTH):
        total[b] += sign * counts.of[b]


cdef inline void _add_false(Pass* run, uint64_t thresholds, const Copies* copies, int32_t sign) noexcept nogil:
    if thresholds == run.all_thresholds:
        _add(run.always_false.of, copies, sign)
        return
    while thresholds:
        _add(run.curves[lowest_bit(thresholds)].false_positives, copies, sign)
        thresholds &= thresholds - 1


cdef inline void _count(Pass* run, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t hits
    for i in range(first, last):
        prefetch(&run.copies[run.image[min(i + LOOK_AHEAD, last - 1)]])
        _add_false(run, run.false_positive[i], &run.copies[run.image[i]], 1)
        hits = run.true_positive[i]
        while hits:
            _add(run.found[run.limit[i] * run.num_thresholds + lowest_bit(hits)].of, &run.copies[run.image[i]], 1)
            hits &= hits - 1


cdef inline void _take_off(Pass* run, Py_ssize_t i, const Copies* copies) noexcept nogil:
    """Step back over a detection's copies. If they are true, their stretch of recall gets the envelope's height."""
    cdef uint64_t hits = run.true_positive[i]
    cdef double share[WIDTH]
    cdef double precision
    cdef int32_t kept[WIDTH]
    cdef Curve* curve
    cdef int b
    _add_false(run, run.false_positive[i], copies, -1)
    while hits:
        curve = &run.curves[lowest_bit(hits)]
        hits &= hits - 1
        for b in range(WIDTH):
            share[b] = run.shares[b][curve.true_positives[b] - copies.of[b]]
        for b in range(WIDTH):
            kept[b] = curve.true_positives[b] + curve.false_positives[b] + run.always_false.of[b]
        for b in range(WIDTH):
            precision = curve.true_positives[b] / (kept[b] + DBL_EPSILON)
            curve.envelope[b] = precision if precision > curve.envelope[b] else curve.envelope[b]
            curve.ap[b] += curve.envelope[b] * (curve.share[b] - share[b])
            curve.share[b] = share[b]
        _add(curve.true_positives, copies, -1)


cdef inline void _integrate(Pass* run, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Go back up the ranking. Among tied detections, each one's first copy comes before any second copy."""
    cdef Py_ssize_t i, start
    cdef int32_t copy, b
    cdef Copies has_copy
    while last > first:
        start = last - 1
        prefetch(&run.copies[run.image[max(start - LOOK_AHEAD, first)]])
        while run.tied[start]:
            start -= 1
        if start == last - 1:
            _take_off(run, start, &run.copies[run.image[start]])
        else:
            for copy in range(run.most_copies - 1, -1, -1):
                for i in range(last - 1, start - 1, -1):
                    for b in range(WIDTH):
                        has_copy.of[b] = run.copies[run.image[i]].of[b] > copy
                    _take_off(run, i, &has_copy)
        last = start


cdef const double* _shares(int32_t num_gt, const double[::1] recalls, const double[::1] weights,
                           vector[double]& shares) except NULL nogil:
    """Sum the weights of the recalls that each number of true positives reaches. Without any, give the recall."""
    cdef Py_ssize_t hits, reached = 0
    cdef double recall, total = 0
    shares.resize(num_gt + 1)
    shares[0] = 0
    for hits in range(1, num_gt + 1):
        recall = <double>hits / num_gt
        while reached < recalls.shape[0] and recalls[reached] <= recall:
            total += weights[reached]
            reached += 1
        shares[hits] = total if recalls.shape[0] else recall
    return shares.data()


def weighted_scores(ranking, const uint16_t[:, ::1] copies, const double[::1] recalls, const double[::1] weights,
                    double[:, :, :] ap, double[:, :, :, :] recall):
    """Fill `ap` (T, BLOCK, K) and `recall` (T, BLOCK, K, M) for `copies` (images, BLOCK), but not where no object is.

    AP is the sum of the envelope at `recalls`, which ascend, times `weights`. With no recalls it is the exact area.
    """
    cdef const int32_t[::1] image = ranking.image, limit = ranking.limit, gt_image = ranking.gt_image
    cdef const uint64_t[::1] true_positive = ranking.true_positive, false_positive = ranking.false_positive
    cdef const uint8_t[::1] tied = ranking.tied
    cdef const int64_t[::1] dt_start = ranking.dt_start, gt_start = ranking.gt_start
    cdef Py_ssize_t i, k, t, m, b, num_thresholds = ap.shape[0], num_limits = recall.shape[3]
    cdef vector[vector[double]] shares
    cdef vector[Curve] curves
    cdef vector[Counts] found
    cdef Counts num_gt
    cdef Pass run
    require_fit(copies.shape[1] == WIDTH and recalls.shape[0] == weights.shape[0] and 0 < num_thresholds <= 64)
    require_fit(min(dt_start.shape[0], gt_start.shape[0]) > ap.shape[2])
    require_indices(&image[0], image.shape[0], copies.shape[0])
    require_indices(&gt_image[0], gt_image.shape[0], copies.shape[0])
    with nogil:
        shares.resize(WIDTH)
        curves.resize(num_thresholds)
        found.resize(num_limits * num_thresholds)
        run.image, run.limit, run.tied, run.copies = &image[0], &limit[0], &tied[0], <const Copies*>&copies[0, 0]
        run.true_positive, run.false_positive = &true_positive[0], &false_positive[0]
        run.num_thresholds, run.all_thresholds = num_thresholds, <uint64_t>-1 >> (64 - num_thresholds)
        run.curves, run.found, run.most_copies = curves.data(), found.data(), 0
        for i in range(copies.shape[0]):
            for b in range(WIDTH):
                run.most_copies = max(run.most_copies, <int32_t>copies[i, b])
        for k in range(ap.shape[2]):
            if gt_start[k] == gt_start[k + 1]:
                continue
            memset(&num_gt, 0, sizeof(Counts))
            memset(&run.always_false, 0, sizeof(Counts))
            memset(run.curves, 0, curves.size() * sizeof(Curve))
            memset(run.found, 0, found.size() * sizeof(Counts))
            for i in range(gt_start[k], gt_start[k + 1]):
                _add(num_gt.of, &run.copies[gt_image[i]], 1)
            dispatch_avx2(_count, &run, dt_start[k], dt_start[k + 1])
            for b in range(WIDTH):
                run.shares[b] = _shares(num_gt.of[b], recalls, weights, shares[b])
                for t in range(num_thresholds if num_gt.of[b] else 0):
                    for m in range(num_limits):
                        curves[t].true_positives[b] += found[m * num_thresholds + t].of[b]
                        recall[t, b, k, m] = <double>curves[t].true_positives[b] / num_gt.of[b]
                    curves[t].share[b] = run.shares[b][curves[t].true_positives[b]]
            dispatch_avx2(_integrate, &run, dt_start[k], dt_start[k + 1])
            for b in range(WIDTH):
                for t in range(num_thresholds if num_gt.of[b] else 0):
                    ap[t, b, k] = curves[t].ap[b]
