from libc.stdint cimport uint64_t

from hotcoco._kernels.matching.greedy cimport Pair


# One cell's outcomes. Word w of a column of lanes starts at w * its stride.
cdef struct Outcome:
    Py_ssize_t num_thresholds
    Py_ssize_t num_dt
    Py_ssize_t num_gt
    const double* dt_ids
    const double* gt_ids
    const uint64_t* hits
    const uint64_t* misses
    Py_ssize_t dt_stride
    const uint64_t* gt_counted
    Py_ssize_t gt_stride
    const Pair* pairs
    Py_ssize_t num_pairs
    Py_ssize_t first_dt  # The positions that its first detection and ground truth have in a Pair.
    Py_ssize_t first_gt


# The `evalImgs` record of one area range. It takes the three lists over: `gt_ids` is in the cell's order.
cdef dict make_record(const Outcome* outcome, Py_ssize_t area, object image_id, object category_id, object area_range,
                      object max_det, list dt_ids, list dt_scores, list gt_ids)
