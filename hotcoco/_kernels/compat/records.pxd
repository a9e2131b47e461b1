from cpython.object cimport PyObject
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


# What labels the records of one cell.
cdef struct Labels:
    PyObject* image_id
    PyObject* category_id
    PyObject* area_ranges  # A list.
    PyObject* max_det


# Put a cell's record for area range a at records[first + a * step]. It takes the three lists over: `gt_ids` is in
# the cell's order.
cdef int put_records(const Outcome* outcome, Labels labels, list dt_ids, list dt_scores, list gt_ids, list records,
                     Py_ssize_t first, Py_ssize_t step) except -1
