# Similarities in float32, with 1e-7 added wherever a zero could divide, as Ultralytics has them.

cimport numpy as cnp
from libc.math cimport expf, logf, sqrtf
from libc.stdint cimport uint8_t

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows

import numpy as np

cnp.import_array()

# Cython writes a literal as a double, which would widen the arithmetic around it.
cdef float ZERO = 0, ONE = 1, TWO = 2, FOUR = 4, TINY = 1e-7, FARTHEST = 100


cpdef enum Measure:
    PROB_IOU = 0  # A row is a Gaussian: its centre, its variances in x and in y, and its covariance.
    OKS = 1  # A row has three values for each keypoint: x, y, and in ground truth its spread, or 0 if it has no label.


cdef inline void _corners(const double* box, float* out) noexcept nogil:
    out[0], out[1], out[2], out[3] = <float>box[0], <float>box[1], <float>(box[0] + box[2]), <float>(box[1] + box[3])


cdef inline float _box_iou(const float* gt, const float* dt, bint crowd) noexcept nogil:
    cdef float width = min(gt[2], dt[2]) - max(gt[0], dt[0]), height = min(gt[3], dt[3]) - max(gt[1], dt[1])
    cdef float shared = max(width, ZERO) * max(height, ZERO), area = (dt[2] - dt[0]) * (dt[3] - dt[1])
    return shared / ((area if crowd else (gt[2] - gt[0]) * (gt[3] - gt[1]) + area - shared) + TINY)


cdef inline float _determinant(const float* gaussian) noexcept nogil:
    return max(gaussian[2] * gaussian[3] - gaussian[4] * gaussian[4], ZERO)


cdef inline float _prob_iou(const float* gt, const float* dt) noexcept nogil:
    """One less the Hellinger distance, by way of Bhattacharyya's (Llerena et al., 2021)."""
    cdef float dx = gt[0] - dt[0], dy = gt[1] - dt[1], xx = gt[2] + dt[2], yy = gt[3] + dt[3], xy = gt[4] + dt[4]
    cdef float joint = xx * yy - xy * xy, own = sqrtf(_determinant(gt) * _determinant(dt))
    cdef float apart = (xx * (dy * dy) + yy * (dx * dx)) / (joint + TINY) / FOUR - xy * dx * dy / (joint + TINY) / TWO
    cdef float distance = apart + logf(joint / (FOUR * own + TINY) + TINY) / TWO
    if distance != distance:
        return ZERO
    return ONE - sqrtf(ONE - expf(-min(max(distance, TINY), FARTHEST)) + TINY)


cdef inline float _oks(const float* gt, const float* dt, Py_ssize_t width) noexcept nogil:
    cdef float dx, dy, total = 0, labelled = 0
    cdef Py_ssize_t at
    for at in range(0, width, 3):
        if gt[at + 2] != 0:
            dx, dy = gt[at] - dt[at], gt[at + 1] - dt[at + 1]
            total += expf(-((dx * dx + dy * dy) / gt[at + 2]))
            labelled += ONE
    return total / (labelled + TINY)


def box_similarities(cells, const double[:, ::1] gt, const double[:, ::1] dt, const uint8_t[::1] crowd):
    """Compare all pairs of `[x, y, width, height]` in some cells. The arrays have all rows of their side."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t cell, g, d, at = 0, num_cells = len(cells.image)
    cdef double[::1] out = np.empty(layout.pair_start[num_cells])
    cdef float truth[4]
    cdef float found[4]
    cdef float value
    require_fit(gt.shape[1] == dt.shape[1] == 4)
    require_rows(layout, num_cells, min(gt.shape[0], crowd.shape[0]), dt.shape[0])
    with nogil:
        for cell in range(num_cells):
            for g in range(layout.gt_start[cell], layout.gt_start[cell + 1]):
                _corners(&gt[layout.gt_rows[g], 0], truth)
                for d in range(layout.dt_start[cell], layout.dt_start[cell + 1]):
                    _corners(&dt[layout.dt_rows[d], 0], found)
                    value = _box_iou(truth, found, crowd[layout.gt_rows[g]])
                    out[at] = value if value == value else 0
                    at += 1
    return out.base


def similarities(Measure measure, cells, const float[:, ::1] gt, const float[:, ::1] dt):
    """Compare all pairs in some cells. The arrays are in the order of `cells.gt_rows` and `cells.dt_rows`."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t cell, g, d, at = 0, num_cells = len(cells.image)
    cdef double[::1] out = np.empty(layout.pair_start[num_cells])
    cdef float value
    if out.shape[0]:
        require_fit(gt.shape[0] >= layout.gt_start[num_cells] and dt.shape[0] >= layout.dt_start[num_cells])
        require_fit(gt.shape[1] == dt.shape[1] and (measure != PROB_IOU or gt.shape[1] >= 5))
    with nogil:
        for cell in range(num_cells):
            for g in range(layout.gt_start[cell], layout.gt_start[cell + 1]):
                for d in range(layout.dt_start[cell], layout.dt_start[cell + 1]):
                    if measure == PROB_IOU:
                        value = _prob_iou(&gt[g, 0], &dt[d, 0])
                    else:
                        value = _oks(&gt[g, 0], &dt[d, 0], gt.shape[1])
                    out[at] = value if value == value else 0
                    at += 1
    return out.base
