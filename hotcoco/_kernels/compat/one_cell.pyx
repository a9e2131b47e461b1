# `computeIoU` and `evaluateImg` as callers use them: one cell at a time, from the live dicts.
# Training frameworks make millions of these calls, so they go straight from dicts to the kernels.

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.matching.greedy cimport (
    COCO_RULE, LANES_PER_WORD, Cell, Lanes, Matcher, lanes_of, match_cell, word_count,
)
from hotcoco._kernels.common.pyobjects cimport id_number, lookup
from hotcoco._kernels.common.ranking cimport Ranked, rank, rank_key
from hotcoco._kernels.common.untracking cimport untracked_if_plain
from hotcoco._kernels.compat.records cimport Labels, Outcome, put_records

import collections

import numpy as np

cnp.import_array()

cdef object defaultdict = collections.defaultdict


cdef inline object _field(object annotation, str key):
    return (<dict>annotation)[key] if type(annotation) is dict else annotation[key]


cdef inline object _look_up(object cells, tuple key):
    """`cells[key]`. Most cells are empty, and the lists that a `defaultdict` leaves for them start untracked."""
    if type(cells) is not defaultdict:
        return cells[key]
    cdef PyObject* found = PyDict_GetItemWithError(cells, key)
    if found != NULL:
        return <object>found
    if cells.default_factory is not list:
        return cells[key]
    cdef list members = untracked_if_plain([])
    cells[key] = members
    return members


def members_of(gts, dts, image_id, category_id):
    """A cell's entries of `_gts` and `_dts`."""
    cdef tuple key = (image_id, category_id)
    return _look_up(gts, key), _look_up(dts, key)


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


cdef inline double _as_bound(object bound) except? -1:
    """NaN if it may not compare as a float does."""
    if type(bound) is float:
        return PyFloat_AS_DOUBLE(bound)
    if type(bound) is int and fabs(id_number(bound)) < 2.0**53:
        return id_number(bound)
    return NAN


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
cdef class _CellMatcher:
    """Matches a cell in the lanes of some area ranges. It is used again and again, so that only records are allocated.

    Word w of a column of lanes starts at w * its length.
    """

    cdef cnp.ndarray thresholds
    cdef list area_ranges
    cdef object max_det, default_area, context
    cdef Py_ssize_t words
    cdef vector[double] bounds  # Each range's two.
    cdef vector[uint64_t] range_lanes  # Each range's words.
    cdef vector[uint64_t] gt_ignored, gt_counted, taken, hits, misses
    cdef vector[double] gt_ids, dt_ids
    cdef vector[uint8_t] crowd
    cdef Matcher matcher

    cdef int set_up(self, iou_thrs, list area_ranges, max_det, default_area, context) except -1:
        self.thresholds, self.area_ranges = _as_float64(iou_thrs, 1), area_ranges
        self.max_det, self.default_area, self.context = max_det, default_area, context
        # Without a threshold, a range still needs a lane, which says what ground truths it ignores.
        cdef size_t area, lane, count = max(cnp.PyArray_DIM(self.thresholds, 0), 1)
        self.words = word_count(count * len(area_ranges))
        self.bounds.clear()
        self.range_lanes.assign(len(area_ranges) * self.words, 0)
        for area in range(<size_t>len(area_ranges)):
            with cython.boundscheck(True):
                self.bounds.push_back(_as_bound(area_ranges[area][0]))
                self.bounds.push_back(_as_bound(area_ranges[area][1]))
            for lane in range(area * count, (area + 1) * count):
                self.range_lanes[area * self.words + lane // LANES_PER_WORD] |= <uint64_t>1 << lane % LANES_PER_WORD
        return 0

    cdef inline bint _is_outside(self, object area, Py_ssize_t position) except -1:
        cdef double low = self.bounds[2 * position], high = self.bounds[2 * position + 1]
        if type(area) is float and low == low and high == high:
            return PyFloat_AS_DOUBLE(area) < low or high < PyFloat_AS_DOUBLE(area)
        return _is_below(area, self.area_ranges[position][0]) or _is_below(self.area_ranges[position][1], area)

    cdef inline bint _mark_ranges(self, object annotation, uint64_t* lanes, Py_ssize_t stride) except -1:
        """Set the lanes of the ranges that its area is in. Returns whether the last range is one of them."""
        cdef Py_ssize_t position, word
        cdef bint is_inside = False
        area = lookup(annotation, "area", None)
        if area is None:
            area = self.default_area(annotation, self.context)
        for position in range(len(self.area_ranges)):
            is_inside = not self._is_outside(area, position)
            for word in range(self.words if is_inside else 0):
                lanes[word * stride] |= self.range_lanes[position * self.words + word]
        return is_inside

    cdef list _read_truths(self, list gts):
        """Returns their ids, and writes `_ignore` into them."""
        cdef list ids = []
        cdef Py_ssize_t g, count = len(gts)
        cdef bint counts
        self.gt_counted.assign(self.words * count, 0)
        self.gt_ids.clear()
        self.crowd.clear()
        for g in range(count):
            gt = gts[g]
            counts = not _field(gt, "ignore") and self._mark_ranges(gt, self.gt_counted.data() + g, count)
            gt["_ignore"] = 0 if counts else 1
            self.crowd.push_back(<bint>int(lookup(gt, "iscrowd", 0)))
            gt_id = _field(gt, "id")
            ids.append(gt_id)
            self.gt_ids.push_back(id_number(gt_id))
        return ids

    cdef int _read_detections(self, list dts, list ids, list scores) except -1:
        """Fills `ids` and `scores`, which are as long as `dts`."""
        cdef Py_ssize_t d, count = len(dts)
        self.hits.assign(self.words * count, 0)
        self.misses.assign(self.words * count, 0)
        self.dt_ids.clear()
        for d in range(count):
            dt = dts[d]
            self._mark_ranges(dt, self.misses.data() + d, count)
            scores[d], ids[d] = _field(dt, "score"), _field(dt, "id")
            self.dt_ids.push_back(id_number(ids[d]))
        return 0

    cdef int _match(self, cnp.ndarray sim) except -1:
        cdef Py_ssize_t word, g, num_dt = self.dt_ids.size(), num_gt = self.gt_ids.size()
        cdef Lanes lanes
        cdef Cell cell
        self.gt_ignored.resize(num_gt)
        for word in range(self.words):
            lanes = lanes_of(<double*>cnp.PyArray_DATA(self.thresholds), cnp.PyArray_DIM(self.thresholds, 0),
                             len(self.area_ranges), word, 1)
            self.taken.assign(num_gt, 0)
            for g in range(num_gt):
                self.gt_ignored[g] = ~self.gt_counted[word * num_gt + g]
            cell = Cell(0, 0, <double*>cnp.PyArray_DATA(sim), cnp.PyArray_STRIDE(sim, 0) // 8,
                        cnp.PyArray_STRIDE(sim, 1) // 8, num_dt, num_gt, self.gt_ignored.data(), self.crowd.data(),
                        self.gt_ids.data(), self.dt_ids.data(), self.taken.data(), &self.hits[word * num_dt],
                        &self.misses[word * num_dt], NULL)
            match_cell(self.matcher, COCO_RULE, &lanes, &cell)
        return 0

    cdef int match(self, gts, dts, ious, image_id, category_id, list records, Py_ssize_t first,
                   Py_ssize_t step) except -1:
        cdef list gt_ids = self._read_truths(list(gts)), ranked = best_first(dts, self.max_det)
        cdef Py_ssize_t num_dt = len(ranked), num_gt = len(gt_ids)
        cdef list dt_ids = [None] * num_dt, scores = [None] * num_dt
        self._read_detections(ranked, dt_ids, scores)
        self.matcher.pairs.clear()
        cdef cnp.ndarray sim = similarity_matrix(ious, num_dt, num_gt)
        if sim is not None and cnp.PyArray_DIM(self.thresholds, 0):
            self._match(sim)
        cdef Outcome outcome = Outcome(
            cnp.PyArray_DIM(self.thresholds, 0), num_dt, num_gt, self.dt_ids.data(), self.gt_ids.data(),
            self.hits.data(), self.misses.data(), num_dt, self.gt_counted.data(), num_gt, self.matcher.pairs.data(),
            self.matcher.pairs.size(), 0, 0,
        )
        cdef Labels labels = Labels(<PyObject*>image_id, <PyObject*>category_id, <PyObject*>self.area_ranges,
                                    <PyObject*>self.max_det)
        return put_records(&outcome, labels, dt_ids, scores, gt_ids, records, first, step)


cdef _CellMatcher spare = None  # None while a call has it, so that another thread makes its own.


def match_record(gts, dts, ious, iou_thrs, image_id, category_id, area_range, max_det, default_area, context):
    """One `evalImgs` record. Writes `_ignore` into the ground truths.

    `default_area(annotation, context)` stands in for a missing area.
    """
    global spare
    cdef _CellMatcher matcher = _CellMatcher() if spare is None else spare
    spare = None  # At once, since any allocation may run the collector, and so let another thread in.
    cdef list records = [None]
    matcher.set_up(iou_thrs, [area_range], max_det, default_area, context)
    matcher.match(gts, dts, ious, image_id, category_id, records, 0, 0)
    matcher.context = None  # It must not keep a dataset alive.
    spare = matcher
    return records[0]


def match_records(gts, dts, dict ious, iou_thrs, keys, dict image_at, dict category_at):
    """All of `evalImgs`, from `_gts` and `_dts` whose annotations all have an area. Only their cells are visited.

    `keys` is (image ids, category ids, area ranges, maxDet), and the last two dicts give positions among those.
    """
    cdef list images, categories, areas
    images, categories, areas, max_det = keys
    cdef list records = [None] * (len(categories) * len(areas) * len(images))
    cdef Py_ssize_t image, category
    cdef _CellMatcher matcher = _CellMatcher()
    matcher.set_up(iou_thrs, areas, max_det, None, None)
    for key in {**gts, **dts}:
        image, category = image_at[key[0]], category_at[key[1]]
        matcher.match(gts.get(key, ()), dts.get(key, ()), ious.get(key, ()), images[image], categories[category],
                      records, category * len(areas) * len(images) + image, len(images))
    return records
