# From `evalImgs` records back to verdicts.
#
# A category's records lie far apart in memory, and each is a tree of a dozen objects. So they are
# read in groups, and each level of a group's trees is requested from memory before any is needed.

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.matching.greedy cimport LANES_PER_WORD, word_count
from hotcoco._kernels.common.pyobjects cimport CACHE_LINE, items_of, prefetch_entries

import numpy as np

cnp.import_array()

cdef enum:
    GROUP = 24
    NUM_FIELDS = 4

cdef tuple FIELDS = ("dtScores", "dtMatches", "dtIgnore", "gtIgnore")


cdef list _fields_of(list records):
    """The FIELDS of each record in turn."""
    cdef list values = []
    cdef Py_ssize_t i
    for record in records:
        prefetch_entries(<PyObject*>record, 5)
    for record in records:
        for field in FIELDS:
            values.append(record[field])
    for value in values:
        if type(value) is list:
            prefetch(items_of(<PyObject*>value))
        elif cnp.PyArray_CheckExact(value):
            prefetch(cnp.PyArray_DIMS(value))
            for i in range(3):
                prefetch(<char*>cnp.PyArray_DATA(value) + i * CACHE_LINE)
    for value in values:
        for i in range(PyList_GET_SIZE(value) if type(value) is list else 0):
            prefetch(PyList_GET_ITEM(value, i))
    return values


cdef inline cnp.ndarray _as_array(object value, int type_number, int dimensions, str field):
    if not (cnp.PyArray_CheckExact(value) and cnp.PyArray_TYPE(value) == type_number
            and cnp.PyArray_ISCARRAY_RO(value)):
        value = np.array(value, dtype=cnp.PyArray_DescrFromType(type_number), order="C")
    if cnp.PyArray_NDIM(value) != dimensions:
        raise ValueError(f"an evalImgs record's {field} has shape {value.shape}, but needs {dimensions} dimensions")
    return value


cdef inline void _add_lane(const double* matches, const uint8_t* ignored, Py_ssize_t count, int bit, uint64_t* hits,
                           uint64_t* misses, Py_ssize_t stride) noexcept:
    cdef Py_ssize_t d
    cdef uint64_t counts, is_matched
    for d in range(count):
        counts, is_matched = ignored[d] == 0, matches[d] != 0
        hits[d * stride] |= (counts & is_matched) << bit
        misses[d * stride] |= (counts & ~is_matched) << bit


@cython.final
cdef class RecordReader:
    """Gathers the verdicts in records that somebody may have edited, merged or made."""

    cdef readonly Py_ssize_t num_thresholds
    cdef Py_ssize_t max_det
    cdef bint is_used_up
    cdef vector[double] scores
    cdef vector[int32_t] ranks
    cdef vector[uint64_t] hits
    cdef vector[uint64_t] misses

    def __cinit__(self, Py_ssize_t max_det):
        self.num_thresholds, self.max_det = -1, max_det

    def read(self, records, Py_ssize_t offset, list positions):
        """Add `records[offset + position]` for each position. Returns the totals of detections and of ground truths."""
        cdef Py_ssize_t position, num_gt = 0
        cdef list group = []
        assert not self.is_used_up
        for position in positions:
            if type(records) is list and offset + position < len(<list>records):
                record = (<list>records)[offset + position]
            else:
                record = records[<object>(offset + position)]
            if record is not None:
                group.append(record)
            if len(group) == GROUP:
                num_gt += self._add_group(group)
                group = []
        num_gt += self._add_group(group)
        return self.scores.size(), num_gt

    cdef Py_ssize_t _add_group(self, list records) except -1:
        """Returns the number of ground truths that count."""
        cdef list values = _fields_of(records)
        cdef Py_ssize_t i, at, num_gt = 0
        for i in range(len(records)):
            at = NUM_FIELDS * i
            self._add_detections(records[i], values[at], values[at + 1], values[at + 2])
            num_gt += _count_zeros(values[at + 3])
        return num_gt

    cdef int _make_room(self, size_t needed) except -1:
        """Grow in few steps: each copy takes fresh memory, which costs as much as reading the records does."""
        if needed > self.scores.capacity():
            self.scores.reserve(4 * needed)
            self.ranks.reserve(4 * needed)
            self.hits.reserve(4 * needed)
            self.misses.reserve(4 * needed)
        return 0

    cdef Py_ssize_t _add_scores(self, list scores) except -1:
        cdef Py_ssize_t count = 0
        self._make_room(self.scores.size() + len(scores))
        for score in scores:
            if count == self.max_det:
                break
            self.scores.push_back(score)
            self.ranks.push_back(count)
            count += 1
        return count

    cdef int _add_detections(self, object record, object scores, object dt_matches, object dt_ignore) except -1:
        cdef Py_ssize_t t, word, words, start = self.scores.size()
        cdef Py_ssize_t count = self._add_scores(scores if type(scores) is list else list(scores))
        cdef cnp.ndarray matches = _as_array(dt_matches, cnp.NPY_FLOAT64, 2, "dtMatches")
        cdef cnp.ndarray ignored = _as_array(dt_ignore, cnp.NPY_BOOL, 2, "dtIgnore")
        if self.num_thresholds < 0:
            self.num_thresholds = cnp.PyArray_DIM(matches, 0)
        if not (cnp.PyArray_DIM(matches, 0) == cnp.PyArray_DIM(ignored, 0) == self.num_thresholds
                and min(cnp.PyArray_DIM(matches, 1), cnp.PyArray_DIM(ignored, 1)) >= count):
            raise ValueError(f"the evalImgs record of image {record.get('image_id')} and category "
                             f"{record.get('category_id')} needs dtMatches and dtIgnore of shape "
                             f"({self.num_thresholds}, {count})")
        words = word_count(self.num_thresholds)
        self.hits.resize((start + count) * words)
        self.misses.resize((start + count) * words)
        cdef const double* match_row = <double*>cnp.PyArray_DATA(matches)
        cdef const uint8_t* ignore_row = <uint8_t*>cnp.PyArray_DATA(ignored)
        for t in range(self.num_thresholds):
            word = start * words + t // LANES_PER_WORD
            _add_lane(match_row, ignore_row, count, t % LANES_PER_WORD, self.hits.data() + word,
                      self.misses.data() + word, words)
            match_row += cnp.PyArray_DIM(matches, 1)
            ignore_row += cnp.PyArray_DIM(ignored, 1)
        return 0

    def columns(self):
        """Ranks, scores, hits and misses, as `DetectionFlags` holds them. This uses the reader up."""
        shape = self.scores.size(), word_count(max(self.num_thresholds, 0))
        self.is_used_up = True
        return (
            self._view(self.ranks.data(), self.ranks.size(), cnp.NPY_INT32),
            self._view(self.scores.data(), self.scores.size(), cnp.NPY_FLOAT64),
            np.ascontiguousarray(self._view(self.hits.data(), self.hits.size(), cnp.NPY_UINT64).reshape(shape).T),
            np.ascontiguousarray(self._view(self.misses.data(), self.misses.size(), cnp.NPY_UINT64).reshape(shape).T),
        )

    cdef cnp.ndarray _view(self, void* values, cnp.npy_intp count, int type_number):
        if count == 0:
            return cnp.PyArray_EMPTY(1, &count, type_number, False)
        cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &count, type_number, values)
        cnp.set_array_base(view, self)
        return view


cdef Py_ssize_t _count_zeros(object flags) except -1:
    if cnp.PyArray_CheckExact(flags) and cnp.PyArray_SIZE(flags) == 0:
        return 0
    if not (cnp.PyArray_CheckExact(flags) and cnp.PyArray_TYPE(flags) == cnp.NPY_INT64):
        flags = np.asarray(flags) != 0
    cdef cnp.ndarray array = _as_array(flags, cnp.NPY_INT64, 1, "gtIgnore")
    cdef Py_ssize_t i, zeros = 0
    for i in range(cnp.PyArray_DIM(array, 0)):
        zeros += (<int64_t*>cnp.PyArray_DATA(array))[i] == 0
    return zeros
