from libc.stdint cimport int64_t


cdef struct Segment:
    int64_t id
    int64_t category_id
    double area  # NaN where none is stated.
    int64_t iscrowd
