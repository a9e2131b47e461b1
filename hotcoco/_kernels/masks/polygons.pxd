from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.toggles cimport Toggles


cdef bint coordinates_are_sound(const double* xy, Py_ssize_t length) noexcept nogil

# `xy` holds `length` sound coordinates. The mask's size comes from `runs`.
cdef int rasterise(const double* xy, Py_ssize_t length, Toggles& toggles, Runs& runs) except -1 nogil
