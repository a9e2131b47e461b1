cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs


cdef struct Encoded:
    const char* text
    Py_ssize_t length
    uint32_t height
    uint32_t width


@cython.final
cdef class Stack:
    cdef vector[Encoded] masks
    cdef list owners
    cdef str name
    cdef readonly bint is_one

    cdef int _read(self, object rle_dict) except -1
    cdef str name_of(self, Py_ssize_t row)
    cdef int load(self, Py_ssize_t row, Runs& runs) except -1 nogil
    cdef int _refuse(self, Py_ssize_t row, int status) except -1
    cdef int require_size_of(self, Stack other) except -1


@cython.final
cdef class Output:
    cdef char* text
    cdef Py_ssize_t used
    cdef Py_ssize_t room
    cdef vector[Encoded] waiting
    cdef list rles

    cdef int add(self, const Runs& runs) except -1 nogil
    cdef int _flush(self) except -1
    cdef object result(self, bint is_one)


cdef int require_size(uint64_t height, uint64_t width) except -1
cdef int require_few_runs(uint64_t count) except -1 nogil
