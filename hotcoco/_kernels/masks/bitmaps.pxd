from libc.stdint cimport uint8_t

from hotcoco._kernels.masks.rle cimport Runs


# The runs of contiguous bytes, whose size `runs` has. True if they hold two different non-zero values.
cdef bint find_runs(const uint8_t* pixels, bint by_rows, Runs& runs) except -1 nogil
