# hotcoco's kernels for other Cython extensions: `from hotcoco cimport capi`.
#
# Each function does what its namesake in `hotcoco.primitives` does, with the same bits, and runs without
# the GIL. It takes the GIL only to raise ValueError or MemoryError. Matrices are C-order, the caller
# owns all memory, and an array of flags may be NULL for none set.
#
# Nothing here may be inline: it would take the caller's compiler flags, and those change bits.

from libc.stdint cimport int64_t, uint8_t, uint32_t


# A compressed RLE: `counts` points at the `length` bytes of the dict's "counts".
cdef struct Rle:
    const char* counts
    Py_ssize_t length
    uint32_t height
    uint32_t width


cdef struct Overlap:
    uint32_t gt_id
    uint32_t pred_id
    int64_t pixels


# Boxes are rows of [x, y, width, height]. `out` is (num_dt, num_gt).
cdef int bbox_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                  const uint8_t* iscrowd, double* out) except -1 nogil

cdef int mask_iou(const Rle* dt, Py_ssize_t num_dt, const Rle* gt, Py_ssize_t num_gt,
                  const uint8_t* iscrowd, double* out) except -1 nogil

# `sim` is (num_dt, num_gt). The outputs `dt_matches` and `dt_ignored` are (num_thrs, num_dt), and
# `gt_matches` is (num_thrs, num_gt).
cdef int greedy_match(const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                      const double* iou_thrs, Py_ssize_t num_thrs, const uint8_t* gt_ignore, const uint8_t* iscrowd,
                      const uint8_t* dt_ignore, int64_t* dt_matches, int64_t* gt_matches,
                      uint8_t* dt_ignored) except -1 nogil

cdef int voc_match(const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                   const double* iou_thrs, Py_ssize_t num_thrs, const uint8_t* gt_ignore, int64_t* dt_matches,
                   int64_t* gt_matches, uint8_t* dt_ignored) except -1 nogil

# Writes min(num_rows, num_columns) pairs.
cdef int lsap(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
              int64_t* row_ind, int64_t* col_ind) except -1 nogil

# Returns the number of pairs of ids, and writes the first `capacity` of them in key order.
cdef Py_ssize_t segment_overlaps(const uint32_t* gt, const uint32_t* pred, Py_ssize_t num_pixels,
                                 Overlap* out, Py_ssize_t capacity) except -1 nogil
