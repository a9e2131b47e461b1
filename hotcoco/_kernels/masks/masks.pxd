cimport cython
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.toggles cimport Toggles


cdef enum Form:
    UNSET
    STRING  # `text` is the compressed counts.
    JSON_STRING  # The same inside a JSON file.
    COUNTS  # `numbers[start:]` is the counts.
    JSON_COUNTS  # `text` is a JSON array of them.
    POLYGONS  # `numbers[start:]` is each part's length followed by its coordinates.
    JSON_POLYGONS  # `text` is a JSON array of parts.


cdef struct Source:
    const char* text
    Py_ssize_t start
    Py_ssize_t length
    uint32_t height
    uint32_t width
    Form form
    bint converted


# One thread's scratch memory.
cdef cppclass Workspace:
    vector[double] numbers
    Toggles toggles
    Runs part


cdef int check_size(double height, double width) except -1
cdef bint read_plain_rle(object rle_dict, Runs& runs) except -1


@cython.final
cdef class Masks:
    cdef vector[Source] sources
    cdef vector[double] numbers
    cdef list owners
    cdef object describe
    cdef str counts_key, size_key  # As the dicts being read have them.
    cdef Py_ssize_t first_short
    cdef Py_ssize_t first_misfit
    cdef readonly Py_ssize_t last_read
    cdef public bint are_checked  # All have been decoded before, and have had their errors and warnings.

    cdef int _read_size(self, Source* source, object height, object width) except -1
    cdef int _read_numbers(self, object values) except -1
    cdef int _read_rle(self, Source* source, object rle) except -1
    cdef int _read_polygons(self, Source* source, object parts) except -1
    cdef str _name(self, Py_ssize_t row)
    cdef int _report(self, Py_ssize_t row, int status) except -1 nogil
    cdef int load(self, Py_ssize_t row, Workspace& work, Runs& runs) except -1 nogil
    cdef int check(self, Py_ssize_t row, Workspace& work) except -1 nogil
    cdef int note_misfit(self, Py_ssize_t row) except -1 nogil
    cdef bint are_one_size(self) noexcept
    cpdef give_warnings(self)
