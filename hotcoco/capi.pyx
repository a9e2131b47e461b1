"""The kernels behind `hotcoco.primitives`, for Cython extensions to `cimport`. `capi.pxd` declares them."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.panoptic cimport segments
from hotcoco._kernels.geometry.boxes cimport box_iou
from hotcoco._kernels.matching.lsap cimport solve_assignment
from hotcoco._kernels.masks.mask_iou cimport Shape, measure_shape, pair_iou
from hotcoco._kernels.matching.greedy cimport COCO_RULE, VOC_RULE, MatchRule, match_matrix

import os

__all__ = ["get_include"]


def get_include():
    """Give the folder in which Cython finds `hotcoco/capi.pxd`.

    Returns
    -------
    str
        The folder for `cythonize(include_path=...)`. Cython needs it only where hotcoco is an editable install.

    Examples
    --------
    >>> os.path.isfile(os.path.join(get_include(), "hotcoco", "capi.pxd"))
    True
    """
    return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


cdef int _require_sizes(Py_ssize_t first, Py_ssize_t second) except -1 nogil:
    if first < 0 or second < 0:
        raise ValueError("a size is negative")
    return 0


cdef bint _has_nan(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i] != values[i]:
            return True
    return False


cdef int bbox_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                  const uint8_t* iscrowd, double* out) except -1 nogil:
    cdef vector[double] column
    cdef Py_ssize_t d, g
    _require_sizes(num_dt, num_gt)
    column.resize(num_dt)
    for g in range(num_gt):  # The kernel runs down the detections.
        box_iou(dt, num_dt, gt + 4 * g, 1, iscrowd + g if iscrowd else iscrowd, column.data())
        for d in range(num_dt):
            out[d * num_gt + g] = column[d]
    return 0


cdef int _decode(const Rle* mask, Shape& shape) except -1 nogil:
    _require_sizes(mask.length, 0)
    if <uint64_t>mask.height * mask.width > UINT32_MAX:
        raise ValueError("a mask must be under 2^32 pixels")
    shape.runs.height, shape.runs.width = mask.height, mask.width
    cdef int status = rle.read_string(mask.counts, mask.length, False, shape.runs)
    if status != rle.SOUND and status != rle.STOPS_SHORT:
        raise ValueError("a mask's counts overrun it, are negative or hold an illegal character")
    return measure_shape(shape)


cdef int mask_iou(const Rle* dt, Py_ssize_t num_dt, const Rle* gt, Py_ssize_t num_gt,
                  const uint8_t* iscrowd, double* out) except -1 nogil:
    cdef vector[Shape] truths
    cdef Shape detection
    cdef Py_ssize_t d, g
    _require_sizes(num_dt, num_gt)
    truths.resize(num_gt)
    for g in range(num_gt):
        _decode(gt + g, truths[g])
    for d in range(num_dt):
        _decode(dt + d, detection)
        for g in range(num_gt):
            out[d * num_gt + g] = pair_iou(detection, truths[g], iscrowd != NULL and iscrowd[g] != 0, 0)
    return 0


cdef int _match(MatchRule rule, const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                const double* iou_thrs, Py_ssize_t num_thrs, const uint8_t* gt_ignore, const uint8_t* iscrowd,
                const uint8_t* dt_ignore, int64_t* dt_matches, int64_t* gt_matches,
                uint8_t* dt_ignored) except -1 nogil:
    _require_sizes(min(num_dt, num_gt), num_thrs)
    if _has_nan(sim, num_dt * num_gt) or _has_nan(scores, num_dt) or _has_nan(iou_thrs, num_thrs):
        raise ValueError("sim, scores or iou_thrs holds a NaN")
    return match_matrix(rule, sim, num_dt, num_gt, scores, iou_thrs, num_thrs, gt_ignore, iscrowd, dt_ignore,
                        dt_matches, gt_matches, dt_ignored)


cdef int greedy_match(const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                      const double* iou_thrs, Py_ssize_t num_thrs, const uint8_t* gt_ignore, const uint8_t* iscrowd,
                      const uint8_t* dt_ignore, int64_t* dt_matches, int64_t* gt_matches,
                      uint8_t* dt_ignored) except -1 nogil:
    return _match(COCO_RULE, sim, num_dt, num_gt, scores, iou_thrs, num_thrs, gt_ignore, iscrowd, dt_ignore,
                  dt_matches, gt_matches, dt_ignored)


cdef int voc_match(const double* sim, Py_ssize_t num_dt, Py_ssize_t num_gt, const double* scores,
                   const double* iou_thrs, Py_ssize_t num_thrs, const uint8_t* gt_ignore, int64_t* dt_matches,
                   int64_t* gt_matches, uint8_t* dt_ignored) except -1 nogil:
    return _match(VOC_RULE, sim, num_dt, num_gt, scores, iou_thrs, num_thrs, gt_ignore, NULL, NULL,
                  dt_matches, gt_matches, dt_ignored)


cdef int lsap(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
              int64_t* row_ind, int64_t* col_ind) except -1 nogil:
    _require_sizes(num_rows, num_columns)
    return solve_assignment(cost, num_rows, num_columns, maximize, row_ind, col_ind)


cdef Py_ssize_t segment_overlaps(const uint32_t* gt, const uint32_t* pred, Py_ssize_t num_pixels,
                                 Overlap* out, Py_ssize_t capacity) except -1 nogil:
    _require_sizes(num_pixels, capacity)
    return segments.segment_overlaps(gt, pred, num_pixels, <segments.Overlap*>out, capacity)
