# From outcomes to pycocotools' `evalImgs` records.

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.matching.cells cimport Layout, data_of, layout_of
from hotcoco._kernels.common.cpu cimport lowest_bit
from hotcoco._kernels.matching.greedy cimport LANES_PER_WORD, Pair
from hotcoco._kernels.common.pyobjects cimport allow_interrupt
from hotcoco._kernels.common.untracking cimport holds_plain, is_plain, untrack

import numpy as np

cnp.import_array()


class _Blank:
    def __init__(self):
        self.image_id = self.category_id = self.aRng = self.maxDet = self.dtIds = self.gtIds = None
        self.dtMatches = self.gtMatches = self.dtScores = self.gtIgnore = self.dtIgnore = None


# An instance's attributes are an ordinary dict whose copies share one table of keys (PEP 412), so a record's dict takes
# 180 bytes and not 460. CPython trims the room for further keys as more instances are made.
cdef dict BLANK_RECORD = [vars(_Blank()) for _ in range(32)].pop()

cdef bint DEFAULT_INT_IS_INTP = np.dtype(np.int_) == np.intp  # It is int32 on Windows before NumPy 2.

cdef enum:
    BLOCK_SIZE = 1 << 16

# All threads share the block, so this module needs the GIL.
cdef cnp.ndarray block = None
cdef Py_ssize_t block_used = 0

# Most cells have no ground truth. An empty array has nothing to edit, so their records share these.
cdef cnp.ndarray NO_FLAGS = _zeros(1, 0, 1, cnp.NPY_FLOAT64)  # NumPy makes floats of an empty list.
cdef cnp.ndarray no_matches = _zeros(2, 0, 0, cnp.NPY_FLOAT64)


cdef inline bint _bit(const uint64_t* words, Py_ssize_t stride, Py_ssize_t lane, Py_ssize_t at) noexcept:
    return (words[<size_t>lane // LANES_PER_WORD * stride + at] >> (<size_t>lane % LANES_PER_WORD)) & 1


cdef cnp.ndarray _new_block():
    cdef cnp.ndarray fresh = np.empty(BLOCK_SIZE, np.uint8)
    take_pages(cnp.PyArray_DATA(fresh), BLOCK_SIZE)
    memset(cnp.PyArray_DATA(fresh), 0, BLOCK_SIZE)
    return fresh


cdef cnp.ndarray _zeros(int dimensions, Py_ssize_t first, Py_ssize_t second, int type_number):
    """Small arrays are cut from a shared block, which takes half the time and memory that allocating each does."""
    global block, block_used
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = first, second
    cdef Py_ssize_t size = (first * second * (1 if type_number == cnp.NPY_BOOL else 8) + 7) & ~7
    if size > BLOCK_SIZE // 8:
        return cnp.PyArray_ZEROS(dimensions, shape, type_number, False)
    if block is None or block_used + size >= BLOCK_SIZE:
        block, block_used = _new_block(), 0
    cdef cnp.ndarray owner = block
    cdef char* data = <char*>cnp.PyArray_DATA(owner) + block_used
    block_used += size
    cdef cnp.ndarray array = cnp.PyArray_SimpleNewFromData(dimensions, shape, type_number, data)
    cnp.set_array_base(array, owner)
    return array


cdef cnp.ndarray _blank_matches(Py_ssize_t thresholds, Py_ssize_t count):
    global no_matches
    if count:
        return _zeros(2, thresholds, count, cnp.NPY_FLOAT64)
    if cnp.PyArray_DIM(no_matches, 0) != thresholds:
        no_matches = _zeros(2, thresholds, 0, cnp.NPY_FLOAT64)
    return no_matches


cdef cnp.ndarray _put_ignored_last(const Outcome* outcome, Py_ssize_t lane, list gt_ids, vector[int32_t]& places):
    """Reorder `gt_ids`, note each ground truth's new place, and return `gtIgnore`."""
    cdef cnp.npy_intp g, place = 0, count = outcome.num_gt
    if count == 0:
        return NO_FLAGS
    cdef cnp.ndarray flags = _zeros(1, count, 1, cnp.NPY_INTP)
    cdef int ignored
    cdef list given = gt_ids[:]
    places.resize(count)
    for ignored in range(2):
        for g in range(count):
            if _bit(outcome.gt_counted, outcome.gt_stride, lane, g) != ignored:
                places[g], gt_ids[place] = place, given[g]
                (<cnp.npy_intp*>cnp.PyArray_DATA(flags))[place] = ignored
                place += 1
    return flags if DEFAULT_INT_IS_INTP else flags.astype(np.int_)


cdef void _write_matches(const Outcome* outcome, Py_ssize_t first_lane, const int32_t* places, double* dt_matches,
                         double* gt_matches) noexcept:
    cdef const Pair* pair
    cdef Py_ssize_t i, t, d, g
    cdef uint64_t lanes
    for i in range(outcome.num_pairs):
        pair = outcome.pairs + i
        lanes, d, g = pair.lanes, pair.dt - outcome.first_dt, pair.gt - outcome.first_gt
        while lanes:
            t = pair.word * LANES_PER_WORD + lowest_bit(lanes) - first_lane
            lanes &= lanes - 1
            if 0 <= t < outcome.num_thresholds:
                dt_matches[t * outcome.num_dt + d] = outcome.gt_ids[g]
                gt_matches[t * outcome.num_gt + places[g]] = outcome.dt_ids[d]


cdef void _write_ignored(const Outcome* outcome, Py_ssize_t first_lane, uint8_t* ignored) noexcept:
    cdef Py_ssize_t t, d, word, num_dt = outcome.num_dt
    cdef size_t lane
    cdef const uint64_t* hits
    cdef const uint64_t* misses
    for t in range(outcome.num_thresholds):
        lane = first_lane + t
        word = lane // LANES_PER_WORD * outcome.dt_stride
        hits, misses = outcome.hits + word, outcome.misses + word
        for d in range(num_dt):
            ignored[t * num_dt + d] = ~(hits[d] | misses[d]) >> (lane % LANES_PER_WORD) & 1


cdef int _add_arrays(dict record, const Outcome* outcome, Py_ssize_t area, list gt_ids) except -1:
    """Also puts `gt_ids` in the order of the arrays."""
    cdef Py_ssize_t thresholds = outcome.num_thresholds, first_lane = area * thresholds
    cdef vector[int32_t] places
    cdef cnp.ndarray gt_ignore = _put_ignored_last(outcome, first_lane, gt_ids, places)
    cdef cnp.ndarray dt_matches = _blank_matches(thresholds, outcome.num_dt)
    cdef cnp.ndarray gt_matches = _blank_matches(thresholds, outcome.num_gt)
    cdef cnp.ndarray dt_ignore = _zeros(2, thresholds, outcome.num_dt, cnp.NPY_BOOL)
    _write_matches(outcome, first_lane, places.data(), <double*>cnp.PyArray_DATA(dt_matches),
                   <double*>cnp.PyArray_DATA(gt_matches))
    _write_ignored(outcome, first_lane, <uint8_t*>cnp.PyArray_DATA(dt_ignore))
    record["dtMatches"], record["gtMatches"] = dt_matches, gt_matches
    record["gtIgnore"], record["dtIgnore"] = gt_ignore, dt_ignore
    return 0


cdef inline bint _is_plain_range(object area_range) noexcept:
    return holds_plain(<list>area_range) if type(area_range) is list else is_plain(area_range)


cdef int put_records(const Outcome* outcome, Labels labels, list dt_ids, list dt_scores, list gt_ids, list records,
                     Py_ssize_t first, Py_ssize_t step) except -1:
    cdef list area_ranges = <list>labels.area_ranges, own_dt_ids, own_scores, own_gt_ids
    cdef Py_ssize_t area, last = len(area_ranges) - 1
    cdef dict record
    image_id, category_id, max_det = <object>labels.image_id, <object>labels.category_id, <object>labels.max_det
    cdef bint all_plain = (is_plain(image_id) and is_plain(category_id) and is_plain(max_det)
                           and holds_plain(dt_ids) and holds_plain(dt_scores) and holds_plain(gt_ids))
    for area in range(last + 1):
        if area < last:
            own_dt_ids, own_scores, own_gt_ids = dt_ids[:], dt_scores[:], gt_ids[:]
        else:
            own_dt_ids, own_scores, own_gt_ids = dt_ids, dt_scores, gt_ids
        record = BLANK_RECORD.copy()
        record["image_id"], record["category_id"] = image_id, category_id
        record["aRng"], record["maxDet"] = area_ranges[area], max_det
        record["dtIds"], record["gtIds"], record["dtScores"] = own_dt_ids, own_gt_ids, own_scores
        _add_arrays(record, outcome, area, own_gt_ids)
        if all_plain and _is_plain_range(area_ranges[area]):
            untrack(own_dt_ids)
            untrack(own_scores)
            untrack(own_gt_ids)
            untrack(record)
        records[first + area * step] = record
    return 0


def build_records(cells, verdicts, gt_counted, pairs, Py_ssize_t num_thresholds, keys, gt_ids, dt_ids):
    """All of `evalImgs`.

    `pairs` is in order of detection. `gt_ids` is (objects, numbers) and `dt_ids` (objects, numbers, scores), in
    the order of the cells' rows. `keys` is (image ids, category ids, area ranges, maxDet).
    """
    cdef Layout layout = layout_of(cells)
    cdef list images, categories, areas, gt_objects = gt_ids[0], dt_objects = dt_ids[0], scores = dt_ids[2]
    images, categories, areas, max_det = keys
    cdef const double* gt_numbers = <double*>data_of(gt_ids[1], cnp.NPY_FLOAT64)
    cdef const double* dt_numbers = <double*>data_of(dt_ids[1], cnp.NPY_FLOAT64)
    cdef const uint64_t* hits = <uint64_t*>data_of(verdicts.true_positive, cnp.NPY_UINT64)
    cdef const uint64_t* misses = <uint64_t*>data_of(verdicts.false_positive, cnp.NPY_UINT64)
    cdef const uint64_t* counted = <uint64_t*>data_of(gt_counted, cnp.NPY_UINT64)
    cdef const Pair* pair = <Pair*>cnp.PyArray_DATA(pairs)
    cdef const Pair* pairs_end = pair + len(pairs)
    cdef list records = [None] * (len(categories) * len(areas) * len(images))
    cdef Py_ssize_t cell, image, category, g, d, g_end, d_end, num_cells = len(cells.image)
    cdef Outcome outcome
    cdef Labels labels
    for cell in range(num_cells):
        allow_interrupt(cell)
        g, g_end = layout.gt_start[cell], layout.gt_start[cell + 1]
        d, d_end = layout.dt_start[cell], layout.dt_start[cell + 1]
        outcome = Outcome(num_thresholds, d_end - d, g_end - g, dt_numbers + d, gt_numbers + g, hits + d, misses + d,
                          len(dt_objects), counted + g, len(gt_objects), pair, 0, d, g)
        while pair < pairs_end and pair.dt < d_end:
            pair += 1
        outcome.num_pairs = pair - outcome.pairs
        image, category = layout.image[cell], layout.category[cell]
        labels = Labels(<PyObject*>images[image], <PyObject*>categories[category], <PyObject*>areas, <PyObject*>max_det)
        put_records(&outcome, labels, dt_objects[d:d_end], scores[d:d_end], gt_objects[g:g_end], records,
                    category * len(areas) * len(images) + image, len(images))
    return records
