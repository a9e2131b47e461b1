from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.utility cimport pair
from libcpp.vector cimport vector

cdef enum:
    LANES_PER_WORD = 64


cpdef enum MatchRule:
    COCO_RULE = 0  # COCO: a detection takes the best ground truth that is still free.
    VOC_RULE = 1  # Pascal VOC: it looks only at its best ground truth, free or not.
    FREE_FIRST_RULE = 2  # As COCO's, but of equally good ground truths it takes the first, not the last.
    BEST_LAST_RULE = 3  # As VOC's, but of equally good ground truths it looks at the last, not the first.
    GROUP_RULE = 4  # As VOC's, and then among the crowds. A crowd that counts gives one true positive.


# One word's worth of lanes. Lane a * T + t is area range a at threshold t.
cdef struct Lanes:
    int word
    int count
    uint64_t all
    double thresholds[LANES_PER_WORD]
    double lowest
    int period  # After so many lanes the thresholds repeat.
    uint64_t repeats  # The first lane of each repetition.


# A detection matched a ground truth in these lanes of a word. Both are positions in the match table.
cdef struct Pair:
    int32_t dt
    int32_t gt
    double similarity
    int64_t word
    uint64_t lanes


# One image and category. Detections are ranked, and the similarity of d and g is
# sim[d * dt_stride + g * gt_stride]. The flags marked optional may be NULL.
cdef struct Cell:
    Py_ssize_t first_dt  # The positions that its first detection and ground truth have in a Pair.
    Py_ssize_t first_gt
    const double* sim
    Py_ssize_t dt_stride
    Py_ssize_t gt_stride
    Py_ssize_t num_dt
    Py_ssize_t num_gt
    const uint64_t* gt_ignored  # The lanes in which each is ignored.
    const uint8_t* crowd
    const double* gt_ids  # Optional. A match with id 0 counts as none.
    const double* dt_ids  # Optional. A detection whose id is 0 or less leaves its ground truth free.
    uint64_t* taken  # In and out: the lanes in which each ground truth is no longer free.
    uint64_t* true_positive  # Out: each detection's lanes.
    uint64_t* false_positive  # In: the lanes in which it counts if unmatched. Out: its false-positive lanes.
    const uint8_t* stop  # Optional.


# One thread's scratch memory, and the pairs it has found.
cdef cppclass Matcher:
    vector[pair[double, int32_t]] candidates
    vector[Pair] pairs


# A threshold above `highest` counts as that.
cdef Lanes lanes_of(const double* thresholds, Py_ssize_t num_thresholds, Py_ssize_t num_areas, int word,
                    double highest) noexcept nogil
cdef int match_cell(Matcher& matcher, MatchRule rule, const Lanes* lanes, const Cell* cell) except -1 nogil

# The same for one C-order (num_dt, num_gt) matrix in any row order, with indices for results.
cdef int match_matrix(MatchRule rule, const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                      const double* thresholds, Py_ssize_t num_thresholds, const uint8_t* gt_ignore,
                      const uint8_t* crowd, const uint8_t* dt_ignore, int64_t* dt_matches, int64_t* gt_matches,
                      uint8_t* dt_ignored) except -1 nogil


cdef inline Py_ssize_t word_count(Py_ssize_t lanes) noexcept nogil:
    return (lanes + LANES_PER_WORD - 1) // LANES_PER_WORD
