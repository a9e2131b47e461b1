# `computeIoU` and `evaluateImg` as callers use them: one cell at a time, from the live dicts.
# Training frameworks make millions of these calls, so they go straight from dicts to the kernels.

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.matching.greedy cimport COCO_RULE, Cell, Lanes, Matcher, lanes_of, match_cell, word_count
from hotcoco._kernels.common.pyobjects cimport id_number, lookup
from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key
from hotcoco._kernels.compat.records cimport Outcome, make_record

import numpy as np

cnp.import_array()


cdef inline object _field(object annotation, str key):
    return (<dict>annotation)[key] if type(annotation) is dict else annotation[key]


cpdef list best_first(detections, max_det):
    """The first `max_det` detections, from the highest score down."""
    cdef list ranked = list(detections), given
    cdef vector[Ranked] order, scratch
    cdef Py_ssize_t i, count = len(ranked)
    cdef bint in_order = True
    order.resize(count)
    for i in range(count):
        order[i] = Ranked(rank_key(_field(ranked[i], "score")), i, 0)
        in_order &= i == 0 or order[i - 1].key <= order[i].key
    if not in_order:
        rank(order.data(), count, scratch)
        given, ranked = ranked, []
        for i in range(count):
            ranked.append(given[order[i].row])
    return ranked if type(max_det) is int and max_det >= count else ranked[:max_det]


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


@cython.final
cdef class _Columns:
    """One cell's columns. They are used again and again, so that a call allocates nothing but its record."""

    cdef vector[uint64_t] gt_ignored, gt_counted, taken, hits, misses
    cdef vector[double] gt_ids, dt_ids
    cdef vector[uint8_t] crowd
    cdef Matcher matcher

    cdef list read_truths(self, gts, low, high, default_area, context):
        """Returns their ids, and writes `_ignore` into them."""
        cdef list ids = []
        cdef bint ignored
        self.gt_ignored.clear()
        self.gt_counted.clear()
        self.gt_ids.clear()
        self.crowd.clear()
        for gt in gts:
            ignored = _field(gt, "ignore") or _is_outside(gt, low, high, default_area, context)
            gt["_ignore"] = <int>ignored
            self.gt_ignored.push_back(<uint64_t>-1 if ignored else 0)
            self.gt_counted.push_back(~self.gt_ignored.back())
            self.crowd.push_back(<bint>int(lookup(gt, "iscrowd", 0)))
            gt_id = _field(gt, "id")
            ids.append(gt_id)
            self.gt_ids.push_back(id_number(gt_id))
        return ids

    cdef int read_detections(self, list dts, list ids, list scores, low, high, default_area, context) except -1:
        """Fills `ids` and `scores`, which are as long as `dts`."""
        cdef Py_ssize_t d
        self.misses.clear()
        self.dt_ids.clear()
        for d in range(len(dts)):
            dt = dts[d]
            self.misses.push_back(0 if _is_outside(dt, low, high, default_area, context) else <uint64_t>-1)
            scores[d], ids[d] = _field(dt, "score"), _field(dt, "id")
            self.dt_ids.push_back(id_number(ids[d]))
        return 0

    cdef int match(self, cnp.ndarray sim, cnp.ndarray thresholds, Outcome* outcome) except -1:
        cdef Py_ssize_t word, d, num_dt = self.dt_ids.size(), num_gt = self.gt_ids.size()
        cdef Py_ssize_t count = cnp.PyArray_DIM(thresholds, 0)
        cdef Lanes lanes
        cdef Cell cell
        self.matcher.pairs.clear()
        self.hits.clear()
        self.hits.resize(word_count(count) * num_dt)
        for d in range(num_dt, <Py_ssize_t>self.hits.size()):
            self.misses.push_back(self.misses[d - num_dt])
        for word in range(0 if sim is None else word_count(count)):
            lanes = lanes_of(<double*>cnp.PyArray_DATA(thresholds), count, 1, word, 1)
            self.taken.assign(num_gt, 0)
            cell = Cell(0, 0, <double*>cnp.PyArray_DATA(sim), cnp.PyArray_STRIDE(sim, 0) // 8,
                        cnp.PyArray_STRIDE(sim, 1) // 8, num_dt, num_gt, self.gt_ignored.data(), self.crowd.data(),
                        self.gt_ids.data(), self.dt_ids.data(), self.taken.data(), &self.hits[word * num_dt],
                        &self.misses[word * num_dt], NULL)
            match_cell(self.matcher, COCO_RULE, &lanes, &cell)
        outcome[0] = Outcome(count, num_dt, num_gt, self.dt_ids.data(), self.gt_ids.data(), self.hits.data(),
                             self.misses.data(), num_dt, self.gt_counted.data(), 0, self.matcher.pairs.data(),
                             self.matcher.pairs.size(), 0, 0)
        return 0


cdef _Columns spare = None  # None while a call has it, so that another thread makes its own.


def match_record(gts, dts, ious, iou_thrs, image_id, category_id, area_range, max_det, default_area, context):
    """One `evalImgs` record. Writes `_ignore` into the ground truths.

    `default_area(annotation, context)` stands in for a missing area.
    """
    global spare
    cdef _Columns columns = _Columns() if spare is None else spare
    spare = None
    cdef cnp.ndarray thresholds = _as_float64(iou_thrs, 1)
    with cython.boundscheck(True):
        low, high = area_range[0], area_range[1]
    cdef list gt_ids = columns.read_truths(gts, low, high, default_area, context), ranked = best_first(dts, max_det)
    cdef list dt_ids = [None] * len(ranked), scores = [None] * len(ranked)
    cdef Outcome outcome
    columns.read_detections(ranked, dt_ids, scores, low, high, default_area, context)
    columns.match(similarity_matrix(ious, len(dt_ids), len(gt_ids)), thresholds, &outcome)
    record = make_record(&outcome, 0, image_id, category_id, area_range, max_det, dt_ids, scores, gt_ids)
    spare = columns
    return record
