# Greedy matching: the one loop behind COCOeval, evaluate, the other protocols and the primitives.
#
# Each combination of area range and threshold is a lane, one bit of a word. A detection's
# candidates are sorted once and offered to all lanes together, so forty matchings cost about one.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key

cdef double NEARLY_ONE = 1 - 1e-10  # So that identical boxes match at 1.0 despite rounding.

cdef enum:
    ANY = -1


cdef Lanes lanes_of(const double* thresholds, Py_ssize_t num_thresholds, Py_ssize_t num_areas, int word,
                    double highest) noexcept nogil:
    cdef Lanes lanes
    cdef Py_ssize_t lane, first = <Py_ssize_t>word * LANES_PER_WORD
    cdef double threshold
    lanes.word, lanes.count = word, min(<Py_ssize_t>LANES_PER_WORD, num_thresholds * num_areas - first)
    lanes.all, lanes.lowest = 0, INFINITY
    lanes.period, lanes.repeats = min(<Py_ssize_t>lanes.count, num_thresholds), 0
    for lane in range(lanes.count):
        threshold = thresholds[(first + lane) % num_thresholds]
        threshold = highest if threshold > highest else threshold
        threshold = NEARLY_ONE if NEARLY_ONE < threshold <= 1 else threshold
        lanes.thresholds[lane] = threshold if threshold == threshold else -INFINITY  # Nothing is below NaN.
        lanes.lowest = min(lanes.lowest, lanes.thresholds[lane])
        lanes.all |= <uint64_t>1 << lane
        lanes.repeats |= <uint64_t>(lane % num_thresholds == 0) << lane
    return lanes


cdef inline uint64_t _reached(const Lanes* lanes, double similarity) noexcept nogil:
    cdef uint64_t reached = 0
    cdef int lane
    for lane in range(lanes.period):
        reached |= <uint64_t>(similarity >= lanes.thresholds[lane]) << lane
    return reached * lanes.repeats & lanes.all


cdef inline int _pair_up(Matcher& matcher, const Lanes* lanes, const Cell* cell, Py_ssize_t d, Py_ssize_t g,
                         uint64_t chosen) except -1 nogil:
    if not chosen:
        return 0
    cdef double similarity = cell.sim[d * cell.dt_stride + g * cell.gt_stride]
    matcher.pairs.push_back(Pair(cell.first_dt + d, cell.first_gt + g, similarity, lanes.word, chosen))
    if not cell.crowd[g] and not (cell.dt_ids and cell.dt_ids[d] <= 0):
        cell.taken[g] |= chosen
    if cell.gt_ids and cell.gt_ids[g] == 0:
        chosen &= cell.gt_ignored[g]
    cell.true_positive[d] |= chosen & ~cell.gt_ignored[g]
    cell.false_positive[d] &= ~chosen
    return 0


cdef int _take_best_free(Matcher& matcher, const Lanes* lanes, const Cell* cell, Py_ssize_t d,
                         bint first_wins) except -1 nogil:
    cdef const double* row = cell.sim + d * cell.dt_stride
    cdef uint64_t unmatched = lanes.all, ignored, offered, chosen
    cdef Py_ssize_t g, i
    cdef double similarity
    cdef int last_resort
    cdef int32_t flip = -1 if first_wins else 0  # Flipping a column's bits reverses the order of ties.
    matcher.candidates.clear()
    for g in range(cell.num_gt):
        similarity = row[g * cell.gt_stride]
        if similarity != similarity:
            return _take_past_nan(matcher, lanes, cell, d)
        if similarity >= lanes.lowest and cell.taken[g] != lanes.all:
            matcher.candidates.push_back(pair[double, int32_t](similarity, g ^ flip))
    if matcher.candidates.size() > 1:
        sort(matcher.candidates.begin(), matcher.candidates.end())
    for last_resort in range(2):
        # From the end: the highest similarity, and on a tie the column that wins.
        for i in range(<Py_ssize_t>matcher.candidates.size() - 1, -1, -1):
            g = matcher.candidates[i].second ^ flip
            ignored = cell.gt_ignored[g]
            offered = (ignored if last_resort else ~ignored) & ~cell.taken[g] & unmatched
            if offered:
                chosen = offered & _reached(lanes, matcher.candidates[i].first)
                _pair_up(matcher, lanes, cell, d, g, chosen)
                unmatched &= ~chosen
    return 0


cdef int _take_past_nan(Matcher& matcher, const Lanes* lanes, const Cell* cell, Py_ssize_t d) except -1 nogil:
    """NaN cannot be sorted. pycocotools keeps any candidate that is not below the best so far, in column order."""
    cdef Py_ssize_t g, best_gt
    cdef double best, similarity
    cdef int lane, last_resort
    for lane in range(lanes.count):
        best, best_gt, last_resort = lanes.thresholds[lane], -1, 0
        while best_gt < 0 and last_resort < 2:
            for g in range(cell.num_gt):
                similarity = cell.sim[d * cell.dt_stride + g * cell.gt_stride]
                if (<int>((cell.gt_ignored[g] >> lane) & 1) == last_resort and not (cell.taken[g] >> lane) & 1
                        and not similarity < best):
                    best, best_gt = similarity, g
            last_resort += 1
        if best_gt >= 0:
            _pair_up(matcher, lanes, cell, d, best_gt, <uint64_t>1 << lane)
    return 0


cdef inline Py_ssize_t _best(const Lanes* lanes, const Cell* cell, Py_ssize_t d, bint last_wins,
                             int crowd) noexcept nogil:
    """Find the most similar crowd, or other ground truth, or ANY. It is -1 if none reaches a threshold."""
    cdef const double* row = cell.sim + d * cell.dt_stride
    cdef double similarity, highest = lanes.lowest
    cdef Py_ssize_t g, best = -1
    for g in range(cell.num_gt):
        similarity = row[g * cell.gt_stride]
        if similarity >= highest and (crowd == ANY or crowd == (cell.crowd[g] != 0)):
            if best < 0 or last_wins or similarity > highest:
                best, highest = g, similarity
    return best


cdef inline int _take_if_free(Matcher& matcher, const Lanes* lanes, const Cell* cell, Py_ssize_t d, Py_ssize_t g,
                              uint64_t* chosen) except -1 nogil:
    chosen[0] = 0
    if g >= 0:
        chosen[0] = ((~cell.taken[g] | cell.gt_ignored[g])
                     & _reached(lanes, cell.sim[d * cell.dt_stride + g * cell.gt_stride]))
    return _pair_up(matcher, lanes, cell, d, g, chosen[0])


cdef int _join_group(Matcher& matcher, const Lanes* lanes, const Cell* cell, Py_ssize_t d,
                     uint64_t unmatched) except -1 nogil:
    """The first detection on a crowd finds it, and the later ones are ignored."""
    cdef Py_ssize_t g = _best(lanes, cell, d, False, True)
    if g < 0:
        return 0
    cdef uint64_t chosen = unmatched & _reached(lanes, cell.sim[d * cell.dt_stride + g * cell.gt_stride])
    _pair_up(matcher, lanes, cell, d, g, chosen)
    cell.true_positive[d] &= ~(chosen & cell.taken[g])
    cell.taken[g] |= chosen
    return 0


cdef int match_cell(Matcher& matcher, MatchRule rule, const Lanes* lanes, const Cell* cell) except -1 nogil:
    cdef Py_ssize_t d
    cdef uint64_t chosen
    for d in range(cell.num_dt):
        cell.true_positive[d] = 0
    if cell.num_gt == 0:
        return 0
    for d in range(cell.num_dt):
        if cell.stop and cell.stop[0]:
            break
        if rule == COCO_RULE or rule == FREE_FIRST_RULE:
            _take_best_free(matcher, lanes, cell, d, rule == FREE_FIRST_RULE)
        elif rule == GROUP_RULE:
            _take_if_free(matcher, lanes, cell, d, _best(lanes, cell, d, False, False), &chosen)
            _join_group(matcher, lanes, cell, d, ~chosen)
        else:
            _take_if_free(matcher, lanes, cell, d, _best(lanes, cell, d, rule == BEST_LAST_RULE, ANY), &chosen)
    return 0


cdef int _rank_rows(const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                    vector[Ranked]& order, vector[double]& ranked_sim) except -1 nogil:
    cdef vector[Ranked] scratch
    cdef Py_ssize_t d, g
    for d in range(num_dt):
        order.push_back(Ranked(rank_key(scores[d]), d, 0))
    rank(order.data(), num_dt, scratch)
    ranked_sim.resize(num_dt * num_gt)
    for d in range(num_dt):
        for g in range(num_gt):
            ranked_sim[d * num_gt + g] = sim[order[d].row * num_gt + g]
    return 0


cdef inline bint _is_set(const uint8_t* flags, Py_ssize_t at) noexcept nogil:
    if flags == NULL:
        return False
    return flags[at]


cdef int match_matrix(MatchRule rule, const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                      const double* thresholds, Py_ssize_t num_thresholds, const uint8_t* gt_ignore,
                      const uint8_t* crowd, const uint8_t* dt_ignore, int64_t* dt_matches, int64_t* gt_matches,
                      uint8_t* dt_ignored) except -1 nogil:
    cdef vector[Ranked] order
    cdef vector[double] ranked_sim
    cdef vector[uint64_t] gt_ignored, taken, true_positive, false_positive
    cdef vector[uint8_t] crowds
    cdef Py_ssize_t d, g, t, word, lane
    cdef Matcher matcher
    cdef Lanes lanes
    cdef Pair found
    _rank_rows(sim, num_dt, num_gt, scores, order, ranked_sim)
    for g in range(num_gt):
        crowds.push_back(_is_set(crowd, g))
        gt_ignored.push_back(<uint64_t>-1 if crowds[g] or _is_set(gt_ignore, g) else 0)
    true_positive.resize(num_dt)
    false_positive.resize(num_dt)
    taken.resize(num_gt)
    cdef Cell cell = Cell(0, 0, ranked_sim.data(), num_gt, 1, num_dt, num_gt, gt_ignored.data(), crowds.data(),
                          NULL, NULL, taken.data(), true_positive.data(), false_positive.data(), NULL)
    for word in range(word_count(num_thresholds)):
        lanes = lanes_of(thresholds, num_thresholds, 1, word, INFINITY)
        for g in range(num_gt):
            taken[g] = 0
        for d in range(num_dt):
            false_positive[d] = 0 if _is_set(dt_ignore, order[d].row) else lanes.all
        matcher.pairs.clear()
        match_cell(matcher, rule, &lanes, &cell)
        for lane in range(lanes.count):
            t = word * LANES_PER_WORD + lane
            for g in range(num_gt):
                gt_matches[t * num_gt + g] = -1
            for d in range(num_dt):
                dt_matches[t * num_dt + order[d].row] = -1
                dt_ignored[t * num_dt + order[d].row] = not ((true_positive[d] | false_positive[d]) >> lane) & 1
            for found in matcher.pairs:
                if (found.lanes >> lane) & 1:
                    dt_matches[t * num_dt + order[found.dt].row] = found.gt
                    gt_matches[t * num_gt + found.gt] = order[found.dt].row
    return 0


def match(MatchRule rule, const double[:, ::1] sim, const double[::1] scores, const double[::1] thresholds,
          const uint8_t[::1] gt_ignore, const uint8_t[::1] crowd, const uint8_t[::1] dt_ignore,
          int64_t[:, ::1] dt_matches, int64_t[:, ::1] gt_matches, uint8_t[:, ::1] dt_ignored):
    require_fit(scores.shape[0] == dt_ignore.shape[0] == dt_matches.shape[1] == dt_ignored.shape[1] == sim.shape[0])
    require_fit(gt_ignore.shape[0] == crowd.shape[0] == gt_matches.shape[1] == sim.shape[1])
    require_fit(dt_matches.shape[0] == gt_matches.shape[0] == dt_ignored.shape[0] == thresholds.shape[0])
    with nogil:
        match_matrix(rule, &sim[0, 0], sim.shape[0], sim.shape[1], &scores[0], &thresholds[0], thresholds.shape[0],
                     &gt_ignore[0], &crowd[0], &dt_ignore[0], &dt_matches[0, 0], &gt_matches[0, 0], &dt_ignored[0, 0])
