from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks.masks cimport Masks, Workspace
from hotcoco._kernels.masks.rle cimport PixelBox, Runs


cdef cppclass Shape:
    Runs runs
    uint64_t area
    PixelBox box
    bint has_box


# One thread's scratch memory.
cdef cppclass Shapes:
    Workspace work
    Shape dt
    vector[Shape] gt


# Which masks to compare. `crowd` has a flag for each of `gt_rows`, and `stop` ends the work early.
cdef struct Block:
    const int32_t* dt_rows
    Py_ssize_t num_dt
    const int32_t* gt_rows
    Py_ssize_t num_gt
    const uint8_t* crowd
    const uint8_t* stop


cdef int measure_shape(Shape& shape) noexcept nogil

# -1 for masks of different sizes whose boxes overlap. A pair that cannot reach `floor` may get 0.
cdef double pair_iou(Shape& dt, Shape& gt, bint crowd, double floor) noexcept nogil

# The IoU of detection d and ground truth g goes to out[g * num_dt + d].
cdef int block_iou(Masks dt, Masks gt, Block block, double floor, Shapes& shapes, double* out) except -1 nogil
