# The sums of HOTA, in three passes.
#
# The first measures how well each pair of ids aligns over the whole sequence. The second matches
# each frame once, on alignment times similarity, and notes how many thresholds each match reaches.
# The third gathers each pair's matches into its share of the association scores.
#
# A last bit of alignment can decide a tie, so similarities are summed in NumPy's order.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int64_t
from libc.string cimport memset
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from hotcoco._kernels.tracking.frames cimport Cell, Frame, Matcher, Tracks

cdef enum:
    LEVELS = 19  # thresholds
    NONE = -1


# Each over the matches that reach a threshold.
cdef struct Sums:
    int64_t HOTA_TP[LEVELS]
    double LocA[LEVELS]
    double AssA[LEVELS]
    double AssRe[LEVELS]
    double AssPr[LEVELS]


# The matches of one pair of ids form a linked list.
cdef struct Match:
    Py_ssize_t previous
    int levels  # the number of thresholds it reaches


cdef double _numpy_sum(const double* values, Py_ssize_t count) noexcept nogil:
    """NumPy's sum of adjacent values: in halves down to 128 values, and those in eight lanes."""
    cdef Py_ssize_t half = count // 16 * 8, in_lanes = count // 8 * 8, i, lane
    if count > 128:
        return _numpy_sum(values, half) + _numpy_sum(values + half, count - half)
    cdef double lanes[8]
    for lane in range(8):
        lanes[lane] = 0
    for i in range(count // 8):
        for lane in range(8):
            lanes[lane] += values[8 * i + lane]
    cdef double total = (lanes[0] + lanes[1] + (lanes[2] + lanes[3])) + (lanes[4] + lanes[5] + (lanes[6] + lanes[7]))
    for i in range(in_lanes, count):
        total += values[i]
    return total


cdef int _sum_lines(const Frame* frame, const Cell* cells, double* blank, vector[double]& row_sums,
                    vector[double]& column_sums) except -1 nogil:
    cdef Py_ssize_t c, row
    row_sums.resize(frame.num_gt)
    column_sums.resize(frame.num_tracked)
    fill(column_sums.begin(), column_sums.end(), 0.0)
    for c in range(frame.first_cell, frame.end_cell):
        blank[cells[c].row * frame.num_tracked + cells[c].column] = cells[c].similarity
        column_sums[cells[c].column] += cells[c].similarity
    for row in range(frame.num_gt):
        row_sums[row] = _numpy_sum(blank + row * frame.num_tracked, frame.num_tracked)
    if frame.num_tracked == 1:  # a lone column's values are adjacent too
        column_sums[0] = _numpy_sum(blank, frame.num_gt)
    return 0


cdef inline double _both_lengths(Tracks tracks, size_t pair) noexcept nogil:
    return tracks.gt_lengths[tracks.pair_gt[pair]] + tracks.tracker_lengths[tracks.pair_tracker[pair]]


cdef int _align(Tracks tracks, Matcher matcher, double* alignment) except -1 nogil:
    """The Jaccard index of each pair of ids, where a frame counts as the share of the overlap that is theirs."""
    cdef const Cell* cells = tracks.overlaps.cells.data()
    cdef vector[double] row_sums, column_sums
    cdef Frame frame
    cdef double contested
    cdef Py_ssize_t c
    cdef size_t pair
    for frame in tracks.overlaps.frames:
        tracks.overlaps.check_stop()
        _sum_lines(&frame, cells, matcher.blank_scores(&frame), row_sums, column_sums)
        for c in range(frame.first_cell, frame.end_cell):
            contested = column_sums[cells[c].column] + row_sums[cells[c].row] - cells[c].similarity
            if contested > DBL_EPSILON:
                alignment[cells[c].pair] += cells[c].similarity / contested
    for pair in range(tracks.pair_gt.size()):
        alignment[pair] /= _both_lengths(tracks, pair) - alignment[pair]
    return 0


cdef int _match_frame(Tracks tracks, const Frame* frame, const double* alignment, Matcher matcher) except -1 nogil:
    cdef double* scores = matcher.blank_scores(frame)
    cdef const Cell* cell
    cdef Py_ssize_t c
    for c in range(frame.first_cell, frame.end_cell):
        cell = &tracks.overlaps.cells[c]
        scores[cell.row * frame.num_tracked + cell.column] = alignment[cell.pair] * cell.similarity
    return matcher.match(tracks.overlaps, frame)


cdef int _note_matches(Matcher matcher, const double* thresholds, vector[Match]& matches, Py_ssize_t* latest_match,
                       Sums* sums) except -1 nogil:
    cdef double similarity_sums[LEVELS]
    cdef Cell cell
    cdef int level
    for level in range(LEVELS):
        similarity_sums[level] = 0
    for cell in matcher.matches:
        level = 0
        while level < LEVELS and cell.similarity >= thresholds[level] - DBL_EPSILON:
            similarity_sums[level] += cell.similarity
            level += 1
        if level > 0:
            matches.push_back(Match(latest_match[cell.pair], level))
            latest_match[cell.pair] = matches.size() - 1
    for level in range(LEVELS):
        sums.LocA[level] += similarity_sums[level]
    return 0


cdef inline void _add_carefully(double* total, double* lost, double value) noexcept nogil:
    """Kahan's sum, whose error does not grow with the number of pairs."""
    cdef double owed = value + lost[0], before = total[0]
    total[0] += owed
    lost[0] = owed - (total[0] - before)


cdef void _associate(Tracks tracks, size_t pair, const Match* matches, Py_ssize_t match, Sums* sums,
                     Sums* lost) noexcept nogil:
    cdef double gt_length = tracks.gt_lengths[tracks.pair_gt[pair]]
    cdef double tracker_length = tracks.tracker_lengths[tracks.pair_tracker[pair]]
    cdef int64_t ending_at[LEVELS]
    cdef int64_t count = 0
    cdef int level
    for level in range(LEVELS):
        ending_at[level] = 0
    while match != NONE:
        ending_at[matches[match].levels - 1] += 1
        match = matches[match].previous
    for level in reversed(range(LEVELS)):
        count += ending_at[level]
        sums.HOTA_TP[level] += count
        _add_carefully(&sums.AssA[level], &lost.AssA[level], count * (count / (gt_length + tracker_length - count)))
        _add_carefully(&sums.AssRe[level], &lost.AssRe[level], count * (count / gt_length))
        _add_carefully(&sums.AssPr[level], &lost.AssPr[level], count * (count / tracker_length))


def hota_sums(Tracks tracks not None, thresholds):
    """At each of 19 rising thresholds: `HOTA_TP`, and the sums over those matches of LocA, AssA, AssRe and AssPr."""
    cdef double levels[LEVELS]
    levels = thresholds
    cdef Matcher matcher = Matcher()
    cdef vector[double] alignment
    cdef vector[Match] matches
    cdef vector[Py_ssize_t] latest_match
    cdef Sums sums, lost
    cdef Frame frame
    cdef size_t pair
    with nogil:
        memset(&sums, 0, sizeof(Sums))
        lost = sums
        alignment.resize(tracks.pair_gt.size())
        latest_match.resize(tracks.pair_gt.size(), NONE)
        _align(tracks, matcher, alignment.data())
        for frame in tracks.overlaps.frames:
            _match_frame(tracks, &frame, alignment.data(), matcher)
            _note_matches(matcher, levels, matches, latest_match.data(), &sums)
        for pair in range(latest_match.size()):
            if latest_match[pair] != NONE:
                _associate(tracks, pair, matches.data(), latest_match[pair], &sums, &lost)
    return sums
