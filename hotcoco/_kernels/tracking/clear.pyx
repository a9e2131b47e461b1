# The counts of CLEAR MOT, frame by frame.
#
# A match of the previous frame is kept while it reaches the threshold, and the rest are matched
# for the highest total similarity. As in TrackEval, a frame that is empty on either side is no
# "previous frame": it breaks no track.

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from hotcoco._kernels.tracking.frames cimport Cell, Frame, Matcher, Tracks

import numpy as np

cnp.import_array()

cdef double CONTINUITY_BONUS = 1000


# What has become of one ground-truth id so far.
cdef struct History:
    int64_t num_matches
    Py_ssize_t latest_pair
    size_t next_frame  # the one after its latest match


cdef struct Counts:
    int64_t CLR_TP
    int64_t IDSW
    int64_t Frag
    int64_t MT
    int64_t PT
    int64_t ML
    double MOTP_sum


cdef int _match_frame(Tracks tracks, size_t f, const History* histories, double floor, Matcher matcher) except -1 nogil:
    cdef const Frame* frame = &tracks.overlaps.frames[f]
    cdef double* scores = matcher.blank_scores(frame)
    cdef const History* history
    cdef const Cell* cell
    cdef bint continues
    cdef Py_ssize_t c
    for c in range(frame.first_cell, frame.end_cell):
        cell = &tracks.overlaps.cells[c]
        if cell.similarity >= floor:
            history = histories + tracks.pair_gt[cell.pair]
            continues = history.next_frame == f and history.latest_pair == cell.pair
            scores[cell.row * frame.num_tracked + cell.column] = CONTINUITY_BONUS * continues + cell.similarity
    return matcher.match(tracks.overlaps, frame)


cdef void _count_frame(Tracks tracks, size_t f, History* histories, double floor, Matcher matcher,
                       Counts* counts, int64_t* partners, double* similarities) noexcept nogil:
    cdef const Frame* frame = &tracks.overlaps.frames[f]
    cdef double similarity_sum = 0
    cdef History* history
    cdef Cell cell
    for cell in matcher.matches:
        if cell.similarity >= floor:
            history = histories + tracks.pair_gt[cell.pair]
            if history.num_matches > 0:
                counts.IDSW += history.latest_pair != cell.pair
                counts.Frag += history.next_frame != f
            history[0] = History(history.num_matches + 1, cell.pair, f + 1)
            counts.CLR_TP += 1
            similarity_sum += cell.similarity
            partners[frame.first_gt + cell.row] = frame.first_tracked + cell.column
            similarities[frame.first_gt + cell.row] = cell.similarity
    counts.MOTP_sum += similarity_sum


cdef void _count_coverage(Tracks tracks, const History* histories, Counts* counts) noexcept nogil:
    cdef double share
    cdef size_t gt_id
    for gt_id in range(tracks.gt_lengths.size()):
        share = <double>histories[gt_id].num_matches / tracks.gt_lengths[gt_id]
        if share > 0.8:
            counts.MT += 1
        elif share >= 0.2:
            counts.PT += 1
        else:
            counts.ML += 1


def clear_matches(Tracks tracks not None, double threshold):
    """The fields of CLEAR that need the matches, and each ground truth's tracked object (or -1) and similarity."""
    cdef cnp.ndarray partner_array = np.full(tracks.gt_ids.size(), -1, np.int64)
    cdef cnp.ndarray similarity_array = np.full(tracks.gt_ids.size(), np.nan)
    cdef int64_t* partners = <int64_t*>cnp.PyArray_DATA(partner_array)
    cdef double* similarities = <double*>cnp.PyArray_DATA(similarity_array)
    cdef double floor = threshold - DBL_EPSILON
    cdef Counts counts = Counts(0, 0, 0, 0, 0, 0, 0)
    cdef Matcher matcher = Matcher()
    cdef vector[History] histories
    cdef size_t f
    with nogil:
        histories.resize(tracks.gt_lengths.size(), History(0, -1, 0))
        for f in range(tracks.overlaps.frames.size()):
            _match_frame(tracks, f, histories.data(), floor, matcher)
            _count_frame(tracks, f, histories.data(), floor, matcher, &counts, partners, similarities)
        _count_coverage(tracks, histories.data(), &counts)
    return counts, partner_array, similarity_array
