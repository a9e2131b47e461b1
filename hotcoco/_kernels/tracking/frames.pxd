from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector


# A ground truth and a tracked object of one frame whose similarity is above 0.
cdef struct Cell:
    int32_t row  # the ground truth's place in the frame
    int32_t column  # the tracked object's
    Py_ssize_t pair  # the number of their two ids, once the objects are identified
    double similarity


cdef struct Frame:
    Py_ssize_t first_gt  # the place of its first ground truth in the sequence
    Py_ssize_t first_tracked
    Py_ssize_t num_gt
    Py_ssize_t num_tracked
    Py_ssize_t first_cell
    Py_ssize_t end_cell


cdef class Overlaps:
    cdef vector[Frame] frames  # only those with objects on both sides
    cdef vector[Cell] cells  # by frame, row and column
    cdef bytearray stop
    cdef const volatile char* stopped

    cdef int require_within(self, Py_ssize_t num_gt, Py_ssize_t num_tracked) except -1
    cdef int check_stop(self) except -1 nogil
    cdef int add_frames(self, gt_starts, tracker_starts) except -1
    cdef int add_cells(self, Frame* frame, const double* similarity) except -1 nogil


cdef class Tracks:
    cdef Overlaps overlaps
    cdef vector[int64_t] gt_ids  # of each object, numbered from 0
    cdef vector[int64_t] tracker_ids
    cdef vector[int64_t] gt_lengths  # the number of objects of each id
    cdef vector[int64_t] tracker_lengths
    cdef vector[int64_t] pair_gt  # the ids of each pair that ever overlaps, by ground-truth id
    cdef vector[int64_t] pair_tracker

    cdef int number_pairs(self) except -1 nogil


cdef class Matcher:
    cdef vector[double] scores
    cdef vector[int64_t] rows
    cdef vector[int64_t] columns
    cdef vector[Cell] matches

    cdef double* blank_scores(self, const Frame* frame) except NULL nogil
    cdef int match(self, Overlaps overlaps, const Frame* frame) except -1 nogil
