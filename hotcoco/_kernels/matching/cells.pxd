cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from hotcoco._kernels.common.lengths cimport require_fit, require_indices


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
    cdef Py_ssize_t count = len(cells.image)
    require_fit(len(cells.category) == count)
    require_fit(len(cells.gt_start) == len(cells.dt_start) == len(cells.pair_start) == count + 1)
    cdef Layout layout = Layout(
        <int32_t*>data_of(cells.category, cnp.NPY_INT32),
        <int32_t*>data_of(cells.image, cnp.NPY_INT32),
        <int64_t*>data_of(cells.gt_start, cnp.NPY_INT64),
        <int64_t*>data_of(cells.dt_start, cnp.NPY_INT64),
        <int64_t*>data_of(cells.pair_start, cnp.NPY_INT64),
        <int32_t*>data_of(cells.gt_rows, cnp.NPY_INT32),
        <int32_t*>data_of(cells.dt_rows, cnp.NPY_INT32),
    )
    require_fit(layout.gt_start[count] <= len(cells.gt_rows) and layout.dt_start[count] <= len(cells.dt_rows))
    return layout


cdef inline int require_rows(const Layout& layout, Py_ssize_t num_cells, Py_ssize_t num_gt,
                             Py_ssize_t num_dt) except -1:
    """Require that sides of these lengths have every row that the cells name."""
    require_indices(layout.gt_rows, layout.gt_start[num_cells], num_gt)
    return require_indices(layout.dt_rows, layout.dt_start[num_cells], num_dt)
