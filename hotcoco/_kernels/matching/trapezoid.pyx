# AP as the area under straight lines between the points of the precision envelope, by 100 trapezoids.
#
# The curve starts at (0, 1), and has a point for each detection. Where several points have one recall, a line
# arrives at the first and leaves from the last. So only the true positives' places in the ranking matter.

from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.greedy cimport LANES_PER_WORD

cdef enum:
    STEPS = 100


cdef double _area(const int64_t* places, double* envelope, int64_t hits, int64_t ranked, int64_t num_gt,
                  bint ramps_down) noexcept nogil:
    """`places` count from 1. `envelope` has room for a value for each, and one more."""
    cdef int64_t k, step
    cdef double recall, start, end, left, right, total = 0
    envelope[hits] = 0
    for k in range(hits - 1, -1, -1):
        envelope[k] = max(<double>(k + 1) / places[k], envelope[k + 1])
    k = 0
    for step in range(STEPS):  # At the last step, a recall of 1, the curve is 0.
        recall = step * (1.0 / STEPS)
        while k < hits and <double>(k + 1) / num_gt <= recall:
            k += 1
        start, right = <double>k / num_gt, envelope[k]
        if k < hits:
            end = <double>(k + 1) / num_gt
            left = max(<double>k / (places[k] - 1), right) if places[k] > 1 else 1
        else:
            end, left = 1, <double>hits / ranked if ramps_down and hits else 0
        total += ((right - left) / (end - start) * (recall - start) + left) * (1 if step else 0.5)
    return total / STEPS


def integrate_lanes(const uint64_t[:, ::1] true_positive, const uint64_t[:, ::1] false_positive,
                    const int64_t[::1] num_gt, bint ramps_down, double[:, :] ap, double[:, :] recall):
    """Score one category's ranked detections, into (T, A) arrays. An area range without objects is left as it is."""
    cdef Py_ssize_t count = true_positive.shape[1], area, threshold, word, bit, i
    cdef int64_t hits, ranked, found
    cdef vector[int64_t] places
    cdef vector[double] envelope
    require_fit(false_positive.shape[0] == true_positive.shape[0] and false_positive.shape[1] == count)
    require_fit(ap.shape[0] == recall.shape[0] and ap.shape[1] == recall.shape[1] == num_gt.shape[0])
    require_fit(ap.shape[0] * ap.shape[1] <= LANES_PER_WORD * true_positive.shape[0])
    with nogil:
        places.resize(count + 1)
        envelope.resize(count + 1)
        for area in range(num_gt.shape[0]):
            for threshold in range(ap.shape[0] if num_gt[area] else 0):
                word = (area * ap.shape[0] + threshold) // LANES_PER_WORD
                bit = (area * ap.shape[0] + threshold) % LANES_PER_WORD
                hits = ranked = 0
                for i in range(count):
                    found = (true_positive[word, i] >> bit) & 1
                    ranked += found | ((false_positive[word, i] >> bit) & 1)
                    places[hits] = ranked
                    hits += found
                ap[threshold, area] = _area(places.data(), envelope.data(), hits, ranked, num_gt[area], ramps_down)
                recall[threshold, area] = <double>hits / num_gt[area]
