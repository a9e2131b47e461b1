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
from hotcoco._kernels.common.pyobjects cimport items_of, prefetch_entries

import numpy as np

cnp.import_array()

cdef enum:
    GROUP = 24
    NUM_FIELDS = 4

cdef tuple FIELDS = ("dtScores", "dtMatches", "dtIgnore", "gtIgnore")


cdef list _fields_of(list records):
    """The FIELDS of each record in turn."""
    cdef list values = []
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
            prefetch(cnp.PyArray_DATA(value))
            prefetch(<char*>cnp.PyArray_DATA(value) + 64)
    for value in values:
        if type(value) is list and PyList_GET_SIZE(value):
            prefetch(PyList_GET_ITEM(value, 0))
    return values


cdef inline cnp.ndarray _as_array(object value, int type_number, int dimensions, str field):
    if not (cnp.PyArray_CheckExact(value) and cnp.PyArray_TYPE(value) == type_number
            and cnp.PyArray_ISCARRAY_RO(value)):
        value = np.array(value, dtype=cnp.PyArray_DescrFromType(type_number), order="C")
    if cnp.PyArray_NDIM(value) != dimensions:
        raise ValueError(f"an evalImgs record's {field} has shape {value.shape}, but needs {dimensions} dimensions")
    return value


@cython.final
cdef class RecordReader:
    """Gathers the verdicts in records that somebody may have edited, merged or made."""

    cdef readonly Py_ssize_t num_thresholds
    cdef Py_ssize_t max_det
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

    cdef int _add_detections(self, object record, object scores, object dt_matches, object dt_ignore) except -1:
        cdef Py_ssize_t d, t, words, start = self.scores.size(), count = 0
        for score in scores:
            if count == self.max_det:
                break
            self.scores.push_back(score)
            self.ranks.push_back(count)
            count += 1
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
        cdef uint64_t counts
        for t in range(self.num_thresholds):
            for d in range(count):
                counts = <uint64_t>(ignore_row[d] == 0) << (t % LANES_PER_WORD)
                self.hits[(start + d) * words + t // LANES_PER_WORD] |= counts if match_row[d] != 0 else 0
                self.misses[(start + d) * words + t // LANES_PER_WORD] |= 0 if match_row[d] != 0 else counts
            match_row += cnp.PyArray_DIM(matches, 1)
            ignore_row += cnp.PyArray_DIM(ignored, 1)
        return 0

    def columns(self):
        """Ranks, scores, hits and misses, as `DetectionFlags` holds them."""
        shape = self.scores.size(), word_count(max(self.num_thresholds, 0))
        return (
            _copy(self.ranks.data(), self.ranks.size(), np.int32),
            _copy(self.scores.data(), self.scores.size(), np.float64),
            np.ascontiguousarray(_copy(self.hits.data(), self.hits.size(), np.uint64).reshape(shape).T),
            np.ascontiguousarray(_copy(self.misses.data(), self.misses.size(), np.uint64).reshape(shape).T),
        )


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


cdef object _copy(const void* values, Py_ssize_t count, object dtype):
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer((<const char*>values)[:count * np.dtype(dtype).itemsize], dtype)
