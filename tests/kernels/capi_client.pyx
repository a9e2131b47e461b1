# cython: boundscheck=False, wraparound=False
# What a user's extension does with hotcoco.capi: each function here calls its namesake without the GIL.

from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc

from hotcoco cimport capi

import numpy as np


cdef const uint8_t* _flags(const uint8_t[::1] flags):
    if flags is None:
        return NULL
    return &flags[0]


def bbox_iou(const double[:, ::1] dt, const double[:, ::1] gt, iscrowd=None):
    cdef double[:, ::1] out = np.empty((dt.shape[0], gt.shape[0]))
    cdef const uint8_t* crowd = _flags(iscrowd)
    with nogil:
        capi.bbox_iou(&dt[0, 0], dt.shape[0], &gt[0, 0], gt.shape[0], crowd, &out[0, 0])
    return out.base


def mask_iou(list dt, list gt, iscrowd=None):
    cdef double[:, ::1] out = np.empty((len(dt), len(gt)))
    cdef const uint8_t* crowd = _flags(iscrowd)
    cdef capi.Rle* masks = <capi.Rle*>malloc((len(dt) + len(gt) + 1) * sizeof(capi.Rle))
    cdef bytes counts
    try:
        for at, rle in enumerate(dt + gt):
            counts = rle["counts"]
            masks[at] = capi.Rle(counts, len(counts), rle["size"][0], rle["size"][1])
        with nogil:
            capi.mask_iou(masks, out.shape[0], masks + out.shape[0], out.shape[1], crowd, &out[0, 0])
    finally:
        free(masks)
    return out.base


def match(bint voc, const double[:, ::1] sim, const double[::1] scores, const double[::1] thresholds,
          gt_ignore=None, iscrowd=None, dt_ignore=None):
    cdef Py_ssize_t num_dt = sim.shape[0], num_gt = sim.shape[1], count = thresholds.shape[0]
    cdef int64_t[:, ::1] dt_matches = np.empty((count, num_dt), np.int64)
    cdef int64_t[:, ::1] gt_matches = np.empty((count, num_gt), np.int64)
    cdef uint8_t[:, ::1] ignored = np.empty((count, num_dt), bool)
    cdef const uint8_t* gt_flags = _flags(gt_ignore)
    cdef const uint8_t* crowd = _flags(iscrowd)
    cdef const uint8_t* dt_flags = _flags(dt_ignore)
    with nogil:
        if voc:
            capi.voc_match(&sim[0, 0], num_dt, num_gt, &scores[0], &thresholds[0], count, gt_flags,
                           &dt_matches[0, 0], &gt_matches[0, 0], &ignored[0, 0])
        else:
            capi.greedy_match(&sim[0, 0], num_dt, num_gt, &scores[0], &thresholds[0], count, gt_flags, crowd, dt_flags,
                              &dt_matches[0, 0], &gt_matches[0, 0], &ignored[0, 0])
    return {"dt_matches": dt_matches.base, "gt_matches": gt_matches.base, "dt_ignore": ignored.base}


def lsap(const double[:, ::1] cost, bint maximize=False):
    cdef int64_t[:, ::1] pairs = np.empty((2, min(cost.shape[0], cost.shape[1])), np.int64)
    with nogil:
        capi.lsap(&cost[0, 0], cost.shape[0], cost.shape[1], maximize, &pairs[0, 0], &pairs[1, 0])
    return pairs.base


def segment_overlaps(const uint32_t[::1] gt, const uint32_t[::1] pred, Py_ssize_t capacity):
    """The number of pairs, and the first `capacity` of them, which must not be over 64."""
    cdef capi.Overlap out[64]
    cdef Py_ssize_t count
    with nogil:
        count = capi.segment_overlaps(&gt[0], &pred[0], gt.shape[0], out, capacity)
    return count, [((out[at].gt_id, out[at].pred_id), out[at].pixels) for at in range(min(count, capacity))]
