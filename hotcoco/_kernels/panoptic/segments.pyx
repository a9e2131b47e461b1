# The overlaps of two label maps: the pixels of each pair of ids.
#
# Label maps are long runs of one id. A stretch at a time, the pixels at which either map changes are
# listed. So integers of any width are read in place, and the hash table of pairs is touched once a run.
#
# A PNG's pixels become `Runs` as soon as they are decoded, while they are in the cache. With two decoded
# maps alive at once, the allocator would give their pages back after each image, and fault them in again.

cimport cython
cimport numpy as cnp
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from hotcoco._kernels.masks.pixel_runs cimport COLOUR_STRETCH, STRETCH, find_changes, find_colour_changes

import numpy as np

from hotcoco._utils.errors import InputError

cnp.import_array()

OVERLAP = np.dtype([("gt_id", np.uint32), ("pred_id", np.uint32), ("pixels", np.int64)])

cdef enum:
    FIRST_TABLE_BITS = 11


cdef struct LabelMap:
    const uint8_t* data
    Py_ssize_t pixel_size
    uint64_t largest_id  # Read as unsigned, a negative id is above this too.


cdef inline uint64_t _id_at(const LabelMap* labels, Py_ssize_t index) noexcept nogil:
    cdef const uint8_t* pixel = labels.data + index * labels.pixel_size
    if labels.pixel_size == 4:
        return (<const uint32_t*>pixel)[0]
    if labels.pixel_size == 8:
        return (<const uint64_t*>pixel)[0]
    if labels.pixel_size == 2:
        return (<const uint16_t*>pixel)[0]
    return pixel[0]


cdef inline bint _is_32_bits(LabelMap labels) noexcept nogil:
    return labels.pixel_size == 4


cdef inline LabelMap _of_32_bits(LabelMap labels) noexcept nogil:
    return LabelMap(labels.data, 4, labels.largest_id)


# Open addressing, at most half full. A slot without pixels is free.
cdef struct PairTable:
    vector[Overlap] slots
    int bits
    Py_ssize_t used


cdef inline uint64_t _key(uint32_t gt_id, uint32_t pred_id) noexcept nogil:
    return <uint64_t>gt_id << 32 | pred_id


cdef inline size_t _home(int bits, uint32_t gt_id, uint32_t pred_id) noexcept nogil:
    return (_key(gt_id, pred_id) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


cdef inline Overlap* _slot(PairTable* table, uint32_t gt_id, uint32_t pred_id) noexcept nogil:
    cdef size_t index = _home(table.bits, gt_id, pred_id)
    cdef Overlap* slots = table.slots.data()
    while slots[index].pixels and (slots[index].gt_id != gt_id or slots[index].pred_id != pred_id):
        index = (index + 1) & (table.slots.size() - 1)
    return slots + index


cdef int _rebuild(PairTable* table, int bits) except -1 nogil:
    cdef vector[Overlap] old
    cdef size_t i
    old.swap(table.slots)
    table.slots.resize(<size_t>1 << bits)
    table.bits = bits
    for i in range(old.size()):
        if old[i].pixels:
            _slot(table, old[i].gt_id, old[i].pred_id)[0] = old[i]
    return 0


cdef int _add(PairTable* table, uint32_t gt_id, uint32_t pred_id, int64_t pixels) except -1 nogil:
    cdef Overlap* slot = _slot(table, gt_id, pred_id)
    if slot.pixels:
        slot.pixels += pixels
        return 0
    slot[0] = Overlap(gt_id, pred_id, pixels)
    table.used += 1
    if 2 * <size_t>table.used > table.slots.size():
        _rebuild(table, table.bits + 1)
    return 0


cdef bint _precedes(const Overlap& first, const Overlap& second) noexcept nogil:
    return _key(first.gt_id, first.pred_id) < _key(second.gt_id, second.pred_id)


cdef void _write_sorted(PairTable* table, Overlap* out, Py_ssize_t capacity) noexcept nogil:
    """Copy the first pairs out. This leaves the table unfit for look-ups."""
    cdef Overlap* slots = table.slots.data()
    cdef Py_ssize_t i, filled = 0
    for i in range(<Py_ssize_t>table.slots.size()):
        if slots[i].pixels:
            slots[filled] = slots[i]
            filled += 1
    sort(slots, slots + filled, _precedes)
    for i in range(min(filled, capacity)):
        out[i] = slots[i]


cdef int _refuse_id(bint in_gt) except -1 with gil:
    side = "ground-truth" if in_gt else "predicted"
    raise InputError(f"the {side} label map holds an id that is negative or over 32 bits")


cdef inline int _add_quickly(PairTable* table, uint32_t gt_id, uint32_t pred_id, int64_t pixels) except -1 nogil:
    cdef Overlap* home = table.slots.data() + _home(table.bits, gt_id, pred_id)
    if home.gt_id == gt_id and home.pred_id == pred_id and home.pixels:
        home.pixels += pixels
        return 0
    return _add(table, gt_id, pred_id, pixels)


cdef inline int _add_runs(LabelMap gt, LabelMap pred, Py_ssize_t start, Py_ssize_t first, const int* ends,
                          Py_ssize_t count, PairTable* table) except -1 nogil:
    """Consecutive runs from `start` on. Their `ends` count from `first`."""
    cdef uint64_t gt_id, pred_id
    cdef Py_ssize_t i
    for i in range(count):
        gt_id, pred_id = _id_at(&gt, start), _id_at(&pred, start)
        if gt_id > gt.largest_id or pred_id > pred.largest_id:
            return _refuse_id(gt_id > gt.largest_id)
        _add_quickly(table, gt_id, pred_id, first + ends[i] - start)
        start = first + ends[i]
    return 0


cdef int _count(LabelMap gt, LabelMap pred, Py_ssize_t num_pixels, PairTable* table) except -1 nogil:
    cdef Py_ssize_t start = 0, first = 1, count
    cdef int ends[STRETCH]
    table.used = 0
    _rebuild(table, FIRST_TABLE_BITS)
    while first < num_pixels:
        count = find_changes(gt.data + first * gt.pixel_size, gt.pixel_size, pred.data + first * pred.pixel_size,
                             pred.pixel_size, min(<Py_ssize_t>STRETCH, num_pixels - first), ends)
        if _is_32_bits(gt) and _is_32_bits(pred):  # As constants, the maps' forms cost the loop nothing.
            _add_runs(_of_32_bits(gt), _of_32_bits(pred), start, first, ends, count, table)
        else:
            _add_runs(gt, pred, start, first, ends, count, table)
        start = first + ends[count - 1] if count else start
        first += STRETCH
    ends[0] = 0
    return _add_runs(gt, pred, start, num_pixels, ends, num_pixels > 0, table)


cdef Py_ssize_t segment_overlaps(const uint32_t* gt, const uint32_t* pred, Py_ssize_t num_pixels,
                                 Overlap* out, Py_ssize_t capacity) except -1 nogil:
    cdef LabelMap gt_map = LabelMap(<const uint8_t*>gt, 4, UINT32_MAX)
    cdef LabelMap pred_map = LabelMap(<const uint8_t*>pred, 4, UINT32_MAX)
    cdef PairTable table
    _count(gt_map, pred_map, num_pixels, &table)
    _write_sorted(&table, out, capacity)
    return table.used


cdef Py_ssize_t _describe(cnp.ndarray array, LabelMap* labels) except -1:
    """Fill in `labels`, and return the number of pixels."""
    if not (cnp.PyArray_ISINTEGER(array) and cnp.PyArray_ISCARRAY_RO(array)):
        raise TypeError("a label map must be an aligned, contiguous array of native integers")
    labels.data = <const uint8_t*>cnp.PyArray_DATA(array)
    labels.pixel_size = cnp.PyArray_ITEMSIZE(array)
    labels.largest_id = UINT32_MAX
    if cnp.PyArray_ISSIGNED(array) and labels.pixel_size <= 4:
        labels.largest_id = (<uint64_t>1 << (8 * labels.pixel_size - 1)) - 1
    return cnp.PyArray_SIZE(array)


cdef cnp.ndarray _sorted_rows(PairTable* table):
    cdef cnp.ndarray overlaps = np.empty(table.used, OVERLAP)
    cdef Overlap* out = <Overlap*>cnp.PyArray_DATA(overlaps)
    if table.bits == FIRST_TABLE_BITS:  # Sooner sorted than the GIL changes hands.
        _write_sorted(table, out, table.used)
    else:
        with nogil:
            _write_sorted(table, out, table.used)
    return overlaps


def count_overlaps(cnp.ndarray gt not None, cnp.ndarray pred not None):
    """The sorted `OVERLAP` rows of two maps of ids."""
    cdef LabelMap gt_map, pred_map
    cdef PairTable table
    cdef Py_ssize_t num_pixels = _describe(gt, &gt_map)
    if _describe(pred, &pred_map) != num_pixels:
        raise ValueError("the label maps differ in size")
    with nogil:
        _count(gt_map, pred_map, num_pixels, &table)
    return _sorted_rows(&table)


cdef struct Run:
    uint32_t start
    uint32_t id


cdef inline uint32_t _id_of_colour(const uint8_t* pixel) noexcept nogil:
    return pixel[0] | pixel[1] << 8 | pixel[2] << 16


cdef int _find_colour_runs(const uint8_t* pixels, Py_ssize_t num_pixels, vector[Run]& runs) except -1 nogil:
    cdef Py_ssize_t first = 1, used = 1, count, i
    cdef int offsets[STRETCH]
    cdef const uint8_t* stretch
    cdef Run* out
    runs.resize(STRETCH)
    runs[0].id = _id_of_colour(pixels)
    while first < num_pixels:
        stretch = pixels + 3 * first
        count = find_colour_changes(stretch, num_pixels - first, offsets)
        if <Py_ssize_t>runs.size() < used + count:
            runs.resize(2 * runs.size())
        out = runs.data() + used
        for i in range(count):
            out[i].start, out[i].id = first + <uint32_t>offsets[i] // 3, _id_of_colour(stretch + offsets[i])
        first, used = first + COLOUR_STRETCH, used + count
    runs.resize(used)
    runs.push_back(Run(num_pixels, 0))
    return 0


@cython.final
cdef class Runs:
    """A decoded PNG as runs of one id: from RGB of shape (height, width, 3)."""

    cdef vector[Run] runs  # The last one marks the end.

    def __cinit__(self, cnp.ndarray pixels not None):
        cdef LabelMap labels
        cdef Py_ssize_t count = _describe(pixels, &labels)
        if not 0 < count <= UINT32_MAX or pixels.ndim != 3 or pixels.shape[2] != 3 or labels.pixel_size != 1:
            raise TypeError("expected the pixels of a PNG")
        with nogil:
            _find_colour_runs(labels.data, count // 3, self.runs)

    def overlaps(self, Runs pred not None):
        """The sorted `OVERLAP` rows of this ground truth and a prediction."""
        cdef const Run* gt_run = self.runs.data()
        cdef const Run* pred_run = pred.runs.data()
        cdef uint32_t start = 0, end
        cdef PairTable table
        if self.runs.back().start != pred.runs.back().start:
            raise ValueError("the label maps differ in size")
        with nogil:
            table.used = 0
            _rebuild(&table, FIRST_TABLE_BITS)
            while start < self.runs.back().start:
                end = min(gt_run[1].start, pred_run[1].start)
                _add_quickly(&table, gt_run.id, pred_run.id, end - start)
                gt_run += gt_run[1].start == end
                pred_run += pred_run[1].start == end
                start = end
        return _sorted_rows(&table)


def overlaps_by_ids(cnp.ndarray overlaps not None):
    """What `count_overlaps` gives, as a dict."""
    cdef const Overlap* rows = <const Overlap*>cnp.PyArray_DATA(overlaps)
    cdef Py_ssize_t i
    return {(rows[i].gt_id, rows[i].pred_id): rows[i].pixels for i in range(len(overlaps))}
