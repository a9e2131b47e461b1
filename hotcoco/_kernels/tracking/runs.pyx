# One strict pass over the masks of a sequence.

from libc.stdint cimport uint64_t

from hotcoco._kernels.masks.masks cimport Masks, Workspace
from hotcoco._kernels.masks.rle cimport Runs


def sum_runs(Masks masks not None):
    """Give the sum of the ends of all runs, and the first mask whose counts stop short, or None.

    A mask with any other fault raises its error.
    """
    cdef Workspace work
    cdef Runs runs
    cdef uint64_t total = 0
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(<Py_ssize_t>masks.sources.size()):
            masks.load(row, work, runs)
            for i in range(runs.count):
                total += runs.ends[i]
    return total, None if masks.first_short < 0 else masks.first_short
