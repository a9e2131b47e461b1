from libc.stdint cimport int64_t, uint32_t


cdef struct Overlap:
    uint32_t gt_id
    uint32_t pred_id
    int64_t pixels


# Count the pixels of each pair of ids in two label maps, and return the number of pairs. The first
# `capacity` of them, in order of (gt_id, pred_id), go to `out`. Raises MemoryError.
cdef Py_ssize_t segment_overlaps(const uint32_t* gt, const uint32_t* pred, Py_ssize_t num_pixels,
                                 Overlap* out, Py_ssize_t capacity) except -1 nogil
