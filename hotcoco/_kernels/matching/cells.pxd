cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t


# A `Cells` value as pointers. Cell c holds gt_rows[gt_start[c]:gt_start[c + 1]], likewise its
# detections, and its similarities start at pair_start[c], one ground truth after another.
cdef struct Layout:
    const int32_t* category
    const int32_t* image
    const int64_t* gt_start
    const int64_t* dt_start
    const int64_t* pair_start
    const int32_t* gt_rows
    const int32_t* dt_rows


cdef inline void* data_of(object array, int type_number) except? NULL:
    if not (cnp.PyArray_Check(array) and cnp.PyArray_ISCARRAY_RO(array)
            and cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), type_number)):
        raise TypeError("a kernel was given an array of the wrong type or layout")
    return cnp.PyArray_DATA(array)


cdef inline Layout layout_of(object cells) except *:
    return Layout(
        <int32_t*>data_of(cells.category, cnp.NPY_INT32),
        <int32_t*>data_of(cells.image, cnp.NPY_INT32),
        <int64_t*>data_of(cells.gt_start, cnp.NPY_INT64),
        <int64_t*>data_of(cells.dt_start, cnp.NPY_INT64),
        <int64_t*>data_of(cells.pair_start, cnp.NPY_INT64),
        <int32_t*>data_of(cells.gt_rows, cnp.NPY_INT32),
        <int32_t*>data_of(cells.dt_rows, cnp.NPY_INT32),
    )
