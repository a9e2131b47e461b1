# `computeIoU` and `evaluateImg` as callers use them: one cell at a time, from the live dicts.
# Training frameworks make millions of these calls, so they go straight from dicts to the kernels.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.matching cimport BEST_FREE, Cell, Lanes, Matcher, lanes_of, match_cell, word_count
from hotcoco._kernels.objects cimport lookup
from hotcoco._kernels.ranking cimport Ranked, rank, rank_key
from hotcoco._kernels.records cimport Outcome, make_record

import numpy as np

cnp.import_array()


cpdef list best_first(detections, max_det):
    """The first `max_det` detections, from the highest score down."""
    cdef list given = list(detections)
    cdef vector[Ranked] order, scratch
    cdef Py_ssize_t i
    order.resize(len(given))
    for i in range(len(given)):
        order[i] = Ranked(rank_key(given[i]["score"]), i, 0)
    rank(order.data(), order.size(), scratch)
    return [given[order[i].row] for i in range(len(given))][:max_det]


cpdef double id_as_number(object annotation_id) except? -1:
    """How an id appears in `dtMatches` and `gtMatches`: NaN if it is no number, which still marks a match."""
    try:
        return float(annotation_id)
    except (TypeError, ValueError, OverflowError):
        return NAN


cdef inline bint _is_below(object a, object b) except -1:
    if type(a) is float and type(b) is float:
        return PyFloat_AS_DOUBLE(a) < PyFloat_AS_DOUBLE(b)
    return a < b


cdef inline bint _is_outside(object annotation, object low, object high, object default_area,
                             object context) except -1:
    area = lookup(annotation, "area", None)
    if area is None:
        area = default_area(annotation, context)
    return _is_below(area, low) or _is_below(high, area)


cdef inline cnp.ndarray _as_float64(object values, int dimensions):
    if not (cnp.PyArray_CheckExact(values) and cnp.PyArray_TYPE(values) == cnp.NPY_FLOAT64
            and (cnp.PyArray_ISCARRAY_RO(values) or cnp.PyArray_ISFARRAY_RO(values))):
        values = np.array(values, dtype=np.float64)
    if cnp.PyArray_NDIM(values) != dimensions:
        raise IndexError(f"expected an array of {dimensions} dimensions, not one of shape {values.shape}")
    return values


cpdef cnp.ndarray similarity_matrix(object ious, Py_ssize_t num_dt, Py_ssize_t num_gt):
    """An entry of `ious` as float64, or None where it is empty and so nothing matches."""
    if num_dt == 0 or num_gt == 0 or len(ious) == 0:
        return None
    cdef cnp.ndarray matrix = _as_float64(ious, 2)
    if cnp.PyArray_DIM(matrix, 0) < num_dt or cnp.PyArray_DIM(matrix, 1) < num_gt:
        raise IndexError(f"ious has shape {(<object>matrix).shape} for {num_dt} detections and {num_gt} ground truths")
    return matrix


def match_record(gts, dts, ious, iou_thrs, image_id, category_id, area_range, max_det, default_area, context):
    """One `evalImgs` record. Writes `_ignore` into the ground truths.

    `default_area(annotation, context)` stands in for a missing area.
    """
    cdef cnp.ndarray thresholds = _as_float64(iou_thrs, 1)
    cdef list gt_ids = [], dt_ids = [], scores = []
    cdef vector[uint64_t] gt_ignored, gt_counted, hits, misses
    cdef vector[double] gt_numbers, dt_numbers
    cdef vector[uint8_t] crowd
    cdef bint ignored
    with cython.boundscheck(True):
        low, high = area_range[0], area_range[1]
    for gt in gts:
        ignored = gt["ignore"] or _is_outside(gt, low, high, default_area, context)
        gt["_ignore"] = <int>ignored
        gt_ignored.push_back(<uint64_t>-1 if ignored else 0)
        gt_counted.push_back(~gt_ignored.back())
        crowd.push_back(<bint>int(lookup(gt, "iscrowd", 0)))
        gt_ids.append(gt["id"])
        gt_numbers.push_back(id_as_number(gt["id"]))
    for dt in best_first(dts, max_det):
        misses.push_back(0 if _is_outside(dt, low, high, default_area, context) else <uint64_t>-1)
        scores.append(dt["score"])
        dt_ids.append(dt["id"])
        dt_numbers.push_back(id_as_number(dt["id"]))

    cdef Py_ssize_t word, d, num_dt = len(dt_ids), num_gt = len(gt_ids), count = cnp.PyArray_DIM(thresholds, 0)
    cdef cnp.ndarray sim = similarity_matrix(ious, num_dt, num_gt)
    cdef Matcher matcher
    cdef Lanes lanes
    cdef Cell cell
    hits.resize(word_count(count) * num_dt)
    for d in range(num_dt, <Py_ssize_t>hits.size()):
        misses.push_back(misses[d - num_dt])
    for word in range(0 if sim is None else word_count(count)):
        lanes = lanes_of(<double*>cnp.PyArray_DATA(thresholds), count, 1, word)
        cell = Cell(0, <double*>cnp.PyArray_DATA(sim), cnp.PyArray_STRIDE(sim, 0) // 8, cnp.PyArray_STRIDE(sim, 1) // 8,
                    num_dt, num_gt, gt_ignored.data(), crowd.data(), gt_numbers.data(), dt_numbers.data(),
                    &hits[word * num_dt], &misses[word * num_dt], NULL)
        match_cell(matcher, BEST_FREE, &lanes, &cell)
    cdef Outcome outcome = Outcome(count, num_dt, num_gt, dt_numbers.data(), gt_numbers.data(), hits.data(),
                                   misses.data(), num_dt, gt_counted.data(), 0, matcher.pairs.data(),
                                   matcher.pairs.size())
    return make_record(&outcome, 0, image_id, category_id, area_range, max_det, dt_ids, scores, gt_ids)
