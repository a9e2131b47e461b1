# Precision-recall curves from the detections' flags.
#
# A category's detections are ranked once. Their words of flags are then transposed into one bit
# string for each lane, so that counting the false positives before a true one is a popcount.
# Precision only peaks at true positives, so those are all that the envelope needs.

from libc.float cimport DBL_EPSILON
from libc.math cimport ceil
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport count_bits, lowest_bit, dispatch_avx2
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.greedy cimport LANES_PER_WORD
from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key

import numpy as np

cdef int64_t NEVER = <int64_t>1 << 62
cdef Py_ssize_t MANY_DETECTIONS = 1 << 18  # In one category. The sort's 16 bytes for each are then given back.


cdef cppclass Category:
    vector[Ranked] order
    vector[Ranked] scratch
    Py_ssize_t blocks  # Words in one bit string.
    vector[uint64_t] true_positive  # A bit string for each lane of the current word.
    vector[uint64_t] false_positive
    vector[uint64_t] kept  # A bit string for each limit on detections.
    vector[double] peaks  # The precision at each true positive.
    vector[int32_t] positions  # Its place in the ranking.
    Py_ssize_t num_hits
    vector[int64_t] needed  # The true positives that each recall threshold takes.
    vector[double] precision  # Laid out as (threshold, recall threshold, area, limit).
    vector[double] scores


cdef inline double _precision(double true_positives, double false_positives) noexcept nogil:
    return true_positives / (false_positives + true_positives + DBL_EPSILON)


cdef inline void _swap_quadrants(uint64_t* rows, int size, uint64_t low_halves) noexcept nogil:
    cdef uint64_t crossing
    cdef int group, i
    for group in range(32 // size):
        for i in range(2 * size * group, 2 * size * group + size):
            crossing = ((rows[i] >> size) ^ rows[i + size]) & low_halves
            rows[i] ^= crossing << size
            rows[i + size] ^= crossing


cdef inline void _bit_strings(const uint64_t* words, const Ranked* order, Py_ssize_t count, int num_lanes,
                              uint64_t* strings) noexcept nogil:
    """Transpose 64 detections by 64 lanes at a time, by swapping ever smaller quadrants."""
    cdef Py_ssize_t block, i, blocks = (count + 63) // 64
    cdef uint64_t rows[64]
    for block in range(blocks):
        for i in range(64):
            rows[i] = words[order[64 * block + i].row] if 64 * block + i < count else 0
        _swap_quadrants(rows, 32, 0x00000000FFFFFFFFULL)
        _swap_quadrants(rows, 16, 0x0000FFFF0000FFFFULL)
        _swap_quadrants(rows, 8, 0x00FF00FF00FF00FFULL)
        _swap_quadrants(rows, 4, 0x0F0F0F0F0F0F0F0FULL)
        _swap_quadrants(rows, 2, 0x3333333333333333ULL)
        _swap_quadrants(rows, 1, 0x5555555555555555ULL)
        for i in range(num_lanes):
            strings[i * blocks + block] = rows[i]


cdef inline void _envelope(Category* category, Py_ssize_t lane, Py_ssize_t limit) noexcept nogil:
    cdef const uint64_t* kept = category.kept.data() + limit * category.blocks
    cdef const uint64_t* hits = category.true_positive.data() + lane * category.blocks
    cdef const uint64_t* false_positive = category.false_positive.data() + lane * category.blocks
    cdef double* peaks = category.peaks.data()
    cdef Py_ssize_t block, i, count = 0, false_positives = 0
    cdef uint64_t true_bits, false_bits
    for block in range(category.blocks):
        true_bits, false_bits = hits[block] & kept[block], false_positive[block] & kept[block]
        while true_bits:
            peaks[count] = _precision(count + 1,
                                      false_positives + count_bits(false_bits & (true_bits ^ (true_bits - 1))))
            category.positions[count] = 64 * block + lowest_bit(true_bits)
            count += 1
            true_bits &= true_bits - 1
        false_positives += count_bits(false_bits)
    for i in range(count - 1, 0, -1):
        peaks[i - 1] = max(peaks[i - 1], peaks[i])
    category.num_hits = count


cdef inline void _count_hits(Category* category, Py_ssize_t lane, Py_ssize_t limit) noexcept nogil:
    cdef const uint64_t* kept = category.kept.data() + limit * category.blocks
    cdef const uint64_t* hits = category.true_positive.data() + lane * category.blocks
    cdef Py_ssize_t block, count = 0
    for block in range(category.blocks):
        count += count_bits(hits[block] & kept[block])
    category.num_hits = count


cdef int64_t _hits_needed(double recall, int64_t num_gt) noexcept nogil:
    """The fewest true positives whose recall, as it rounds, reaches this one."""
    if not recall * num_gt < 2.0**50:
        return NEVER
    cdef int64_t hits = <int64_t>ceil(recall * num_gt) if recall > 0 else 0
    while hits > 0 and <double>(hits - 1) / num_gt >= recall:
        hits -= 1
    while <double>hits / num_gt < recall:
        hits += 1
    return hits


cdef int _rank_category(Category& category, const double* scores, const int32_t* ranks, Py_ssize_t count,
                        const int64_t[::1] limits, Py_ssize_t num_lanes) except -1 nogil:
    cdef Py_ssize_t i, limit
    category.order.resize(count)
    for i in range(count):
        category.order[i] = Ranked(rank_key(scores[i]), i, ranks[i])  # The rank rides in the spare field.
    rank(category.order.data(), count, category.scratch)
    if count > MANY_DETECTIONS:
        category.scratch.clear()
        category.scratch.shrink_to_fit()
    category.blocks = (count + 63) // 64
    category.kept.clear()
    category.kept.resize(limits.shape[0] * category.blocks)
    for limit in range(limits.shape[0]):
        for i in range(count):
            category.kept[limit * category.blocks + i // 64] |= (
                <uint64_t>(category.order[i].image < limits[limit]) << (i & 63))
    category.true_positive.resize(min(num_lanes, <Py_ssize_t>LANES_PER_WORD) * category.blocks)
    category.false_positive.resize(min(num_lanes, <Py_ssize_t>LANES_PER_WORD) * category.blocks)
    category.peaks.resize(count + 1)
    category.positions.resize(count + 1)
    return 0


cdef Py_ssize_t _first_kept(Category& category, Py_ssize_t limit) noexcept nogil:
    cdef Py_ssize_t block
    for block in range(category.blocks):
        if category.kept[limit * category.blocks + block]:
            return 64 * block + lowest_bit(category.kept[limit * category.blocks + block])
    return -1


cdef void _sample(Category& category, const double* scores, Py_ssize_t limit, Py_ssize_t at,
                  Py_ssize_t stride) noexcept nogil:
    """Read the envelope at each recall threshold. From the first that is out of reach, all are 0."""
    cdef Py_ssize_t r, hits, first = _first_kept(category, limit)
    cdef double* peaks = category.peaks.data()
    cdef bint reached = first >= 0
    for r in range(<Py_ssize_t>category.needed.size()):
        hits = category.needed[r]
        reached &= hits <= category.num_hits
        category.precision[at] = peaks[max(hits - 1, 0)] if reached and category.num_hits else 0
        category.scores[at] = (
            scores[category.order[category.positions[hits - 1] if hits else first].row] if reached else 0)
        at += stride


def sample_curves(flags, const int64_t[::1] category_start, const int64_t[:, ::1] num_gt,
                  const double[::1] recall_thresholds, const int64_t[::1] limits,
                  double[:, :, :, :, ::1] precision, double[:, :, :, ::1] recall, double[:, :, :, :, ::1] scores_out,
                  Py_ssize_t first, Py_ssize_t last):
    """Fill these categories of COCOeval's three arrays, with -1 where there is no ground truth.

    `scores_out` may be None. It and `precision` may have room for the last limits only.
    """
    cdef const uint64_t[:, ::1] hits = flags.true_positive, false_positive = flags.false_positive
    cdef const double[::1] scores = flags.score
    cdef const int32_t[::1] ranks = flags.rank
    cdef Py_ssize_t thresholds = precision.shape[0], points = precision.shape[1], num_limits = limits.shape[0]
    cdef Py_ssize_t num_sampled = precision.shape[4], first_sampled = num_limits - num_sampled
    cdef Py_ssize_t num_lanes = thresholds * num_gt.shape[1], stride = num_gt.shape[1] * num_sampled
    cdef Py_ssize_t k, start, count, lane, area, t, r, limit, word, at
    cdef bint with_scores = scores_out is not None
    cdef Category category
    require_fit(0 <= first <= last < category_start.shape[0] and last <= min(num_gt.shape[0], precision.shape[2]))
    require_fit(category_start[last] <= min(len(scores), len(ranks), hits.shape[1], false_positive.shape[1]))
    require_fit(num_lanes <= LANES_PER_WORD * min(hits.shape[0], false_positive.shape[0]) or not len(scores))
    require_fit(recall_thresholds.shape[0] == points and recall.shape[3] == num_limits >= num_sampled)
    with nogil:
        category.needed.resize(points)
        category.precision.resize(thresholds * points * stride)
        category.scores.resize(thresholds * points * stride)
        for k in range(first, last):
            start, count = category_start[k], category_start[k + 1] - category_start[k]
            _rank_category(category, &scores[start], &ranks[start], count, limits, num_lanes)
            for lane in range(num_lanes):
                area, t, word = lane // thresholds, lane % thresholds, lane // LANES_PER_WORD
                if lane % LANES_PER_WORD == 0:
                    r = min(num_lanes - lane, <Py_ssize_t>LANES_PER_WORD)
                    dispatch_avx2(_bit_strings, &hits[word, start], category.order.data(), count, r,
                                  category.true_positive.data())
                    dispatch_avx2(_bit_strings, &false_positive[word, start], category.order.data(), count, r,
                                  category.false_positive.data())
                if t == 0 and num_gt[k, area]:
                    for r in range(points):
                        category.needed[r] = _hits_needed(recall_thresholds[r], num_gt[k, area])
                for limit in range(num_limits):
                    at = t * points * stride + area * num_sampled + limit - first_sampled
                    if limit < first_sampled:
                        dispatch_avx2(_count_hits, &category, lane % LANES_PER_WORD, limit)
                    elif num_gt[k, area]:
                        dispatch_avx2(_envelope, &category, lane % LANES_PER_WORD, limit)
                        _sample(category, &scores[start], limit, at, stride)
                    else:
                        _undefine(category, at, stride)
                    recall[t, k, area, limit] = <double>category.num_hits / num_gt[k, area] if num_gt[k, area] else -1
            for t in range(thresholds if stride else 0):
                for r in range(points):
                    memcpy(&precision[t, r, k, 0, 0], &category.precision[(t * points + r) * stride], 8 * stride)
                    if with_scores:
                        memcpy(&scores_out[t, r, k, 0, 0], &category.scores[(t * points + r) * stride], 8 * stride)


cdef void _undefine(Category& category, Py_ssize_t at, Py_ssize_t stride) noexcept nogil:
    cdef Py_ssize_t r
    for r in range(<Py_ssize_t>category.needed.size()):
        category.precision[at + r * stride] = category.scores[at + r * stride] = -1


def ranking(const double[::1] scores):
    """The rows from the highest score down."""
    cdef int64_t[::1] rows = np.empty(scores.shape[0], np.int64)
    cdef vector[Ranked] order, scratch
    cdef Py_ssize_t i
    with nogil:
        for i in range(scores.shape[0]):
            order.push_back(Ranked(rank_key(scores[i]), i, 0))
        rank(order.data(), order.size(), scratch)
        for i in range(scores.shape[0]):
            rows[i] = order[i].row
    return rows.base


def running_precision(const int64_t[::1] true_positives):
    """The precision after each of a ranking's detections, from the true positives so far."""
    cdef double[::1] precision = np.empty(true_positives.shape[0])
    cdef Py_ssize_t i
    for i in range(true_positives.shape[0]):
        precision[i] = _precision(true_positives[i], i + 1 - true_positives[i])
    return precision.base


def values_above(const double[:, :, :] values, double floor):
    """`values[values > floor]`, in one pass over a view of any strides."""
    cdef double[::1] found = np.empty(values.shape[0] * values.shape[1] * values.shape[2])
    cdef Py_ssize_t i, j, k, count = 0
    with nogil:
        for i in range(values.shape[0]):
            for j in range(values.shape[1]):
                for k in range(values.shape[2]):
                    found[count] = values[i, j, k]
                    count += values[i, j, k] > floor
    return found.base[:count]
