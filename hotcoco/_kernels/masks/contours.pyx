# The counts behind J and F: the pixels that two masks share, and those of each contour that lie near the other.
#
# A label map is searched once for the pixels at which it changes. All else works on *edges*: the columns at which a
# row enters and leaves a mask. Two rows differ between the first and second of their merged edges, between the third
# and fourth, and so on, which gives both the shared pixels and the contour.
#
# A pixel is on the contour if it differs from its neighbour to the right, below, or both, of those that the image has.

cimport cython
cimport numpy as cnp
from cython.operator cimport dereference
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.algorithm cimport upper_bound
from libcpp.map cimport map
from libcpp.vector cimport vector

from hotcoco._kernels.masks.pixel_runs cimport STRETCH, find_changes, find_differences

cnp.import_array()

cdef extern from "<algorithm>" namespace "std" nogil:
    int64_t* merge(const int64_t* a, const int64_t* a_end, const int64_t* b, const int64_t* b_end, int64_t* out)

ctypedef map[uint64_t, vector[int64_t]] RunsByLabel  # Each run's start and end, counted along the rows.


cdef struct Rows:
    vector[int64_t] edges
    vector[size_t] firsts  # Where each row's edges begin, and then where the last row's end.
    int64_t pixels


cdef inline uint64_t _label_at(const uint8_t* pixel, Py_ssize_t size) noexcept nogil:
    if size == 1:
        return pixel[0]
    if size == 2:
        return (<const uint16_t*>pixel)[0]
    if size == 4:
        return (<const uint32_t*>pixel)[0]
    return (<const uint64_t*>pixel)[0]


cdef inline int _add_run(RunsByLabel& runs, uint64_t label, int64_t start, int64_t end) except -1 nogil:
    cdef vector[int64_t]* own
    if label:
        own = &runs[label]
        own.push_back(start)
        own.push_back(end)
    return 0


cdef int _find_runs(const uint8_t* pixels, Py_ssize_t size, Py_ssize_t count, RunsByLabel& runs) except -1 nogil:
    cdef int changes[STRETCH + 4]
    cdef Py_ssize_t i, length, num_changes, start = 0, first = 1
    cdef const uint8_t* stretch
    while first < count:
        stretch = pixels + first * size
        length = min(<Py_ssize_t>STRETCH, count - first)
        if size == 1:
            num_changes = find_differences(stretch, stretch - 1, length, changes)
        else:
            num_changes = find_changes(stretch, size, stretch, size, length, changes)
        for i in range(num_changes):
            _add_run(runs, _label_at(pixels + start * size, size), start, first + changes[i])
            start = first + changes[i]
        first += length
    return _add_run(runs, _label_at(pixels + start * size, size), start, count)


@cython.final
@cython.auto_pickle(False)
cdef class Objects:
    """The runs of each label but 0 in a label map. Labels are read as unsigned."""

    cdef RunsByLabel runs
    cdef readonly int64_t height, width

    def __cinit__(self, cnp.ndarray labels not None):
        if labels.ndim != 2 or not labels.size or not cnp.PyArray_ISINTEGER(labels):
            raise ValueError("a label map must be rows of integers")
        if not cnp.PyArray_ISCARRAY_RO(labels):
            raise ValueError("a label map must be contiguous, aligned and in the machine's byte order")
        self.height, self.width = labels.shape[0], labels.shape[1]
        cdef const uint8_t* pixels = <const uint8_t*>cnp.PyArray_DATA(labels)
        cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(labels)
        with nogil:
            _find_runs(pixels, size, self.height * self.width, self.runs)

    def labels(self):
        """In ascending order."""
        return [each.first for each in self.runs]

    cdef int load(self, uint64_t label, Rows& mask) except -1 nogil:
        """Cut a label's runs at the ends of the rows."""
        cdef RunsByLabel.iterator found = self.runs.find(label)
        cdef vector[int64_t]* runs
        cdef int64_t row, start, end
        cdef size_t i
        mask.pixels = 0
        if found != self.runs.end():
            runs = &dereference(found).second
            for i in range(0, runs.size(), 2):
                start, end = runs.at(i), runs.at(i + 1)
                mask.pixels += end - start
                for row in range(start // self.width, (end - 1) // self.width + 1):
                    _begin_rows(mask, row)
                    mask.edges.push_back(max(start - row * self.width, 0))
                    mask.edges.push_back(min(end - row * self.width, self.width))
        return _begin_rows(mask, self.height)


cdef inline int _begin_rows(Rows& rows, size_t last) except -1 nogil:
    while rows.firsts.size() <= last:
        rows.firsts.push_back(rows.edges.size())
    return 0


cdef inline const int64_t* _row(const Rows& rows, int64_t row) noexcept nogil:
    return rows.edges.const_data() + rows.firsts[row]


cdef inline int _differences(const Rows& a, int64_t a_row, const Rows& b, int64_t b_row,
                             vector[int64_t]& edges) except -1 nogil:
    """Give the edges of the stretches in which two rows differ. An edge of both makes an empty one."""
    edges.resize(a.firsts[a_row + 1] - a.firsts[a_row] + b.firsts[b_row + 1] - b.firsts[b_row])
    merge(_row(a, a_row), _row(a, a_row + 1), _row(b, b_row), _row(b, b_row + 1), edges.data())
    return 0


cdef int64_t _shared_pixels(const Rows& a, const Rows& b, int64_t height) except -1 nogil:
    cdef vector[int64_t] edges
    cdef int64_t row, differing = 0
    cdef size_t i
    for row in range(height):
        _differences(a, row, b, row, edges)
        for i in range(0, edges.size(), 2):
            differing += edges[i + 1] - edges[i]
    return (a.pixels + b.pixels - differing) // 2


cdef int _trace(const Rows& mask, int64_t height, int64_t width, Rows& contour) except -1 nogil:
    """The contour is where a row differs from the next, and the pixel before each edge of either."""
    cdef vector[int64_t] edges
    cdef int64_t row, start, end
    cdef size_t i
    contour.pixels = 0
    for row in range(height):
        _begin_rows(contour, row)
        _differences(mask, row, mask, min(row + 1, height - 1), edges)
        for i in range(0, edges.size(), 2):
            if edges[i + 1] == 0 or edges[i] == width:  # The image's border is no contour.
                continue
            start, end = max(edges[i] - 1, 0), edges[i + 1]
            if contour.edges.size() > contour.firsts[row] and start <= contour.edges.back():
                start = contour.edges.back()
                contour.edges.pop_back()
            else:
                contour.edges.push_back(start)
            contour.edges.push_back(end)
            contour.pixels += end - start
    return _begin_rows(contour, height)


cdef inline int64_t _reach_in_row(const Rows& other, int64_t row, int64_t column, int64_t reach,
                                  int64_t* next_near) noexcept nogil:
    """Give the end of the columns from `column` on that lie within `reach` of a run, or else lower `next_near`."""
    cdef int64_t* first = <int64_t*>_row(other, row)
    cdef int64_t* last = <int64_t*>_row(other, row + 1)
    cdef int64_t* run = first + ((upper_bound(first, last, column - reach) - first) & ~1)
    if run == last:
        return 0
    if run[0] - reach <= column:
        return run[1] + reach
    next_near[0] = min(next_near[0], run[0] - reach)
    return 0


cdef int64_t _near_in_run(int64_t row, int64_t column, int64_t end, const Rows& other, int64_t height,
                          const vector[int64_t]& disc) noexcept nogil:
    """Step from one near stretch to the next. The closest rows are tried first, since they usually settle it."""
    cdef int64_t distance, near_until, next_near, count = 0
    while column < end:
        near_until, next_near = 0, end
        for distance in range(<int64_t>disc.size()):
            if row >= distance:
                near_until = _reach_in_row(other, row - distance, column, disc[distance], &next_near)
            if not near_until and 0 < distance < height - row:
                near_until = _reach_in_row(other, row + distance, column, disc[distance], &next_near)
            if near_until:
                break
        if near_until:
            count += min(near_until, end) - column
            column = near_until
        else:
            column = next_near
    return count


cdef int64_t _near_pixels(const Rows& contour, const Rows& other, int64_t height,
                          const vector[int64_t]& disc) noexcept nogil:
    cdef int64_t row, count = 0
    cdef size_t i
    for row in range(height if other.pixels else 0):
        for i in range(contour.firsts[row], contour.firsts[row + 1], 2):
            count += _near_in_run(row, contour.edges[i], contour.edges[i + 1], other, height, disc)
    return count


def compare(Objects gt not None, uint64_t gt_label, Objects pred not None, uint64_t pred_label, uint32_t radius):
    """Count two masks' pixels, those that they share, their contours' pixels, and those of each near the other.

    The label 0 stands for an empty mask.
    """
    if (gt.height, gt.width) != (pred.height, pred.width):
        raise ValueError("the label maps must be of one size")
    cdef Rows gt_mask, pred_mask, gt_contour, pred_contour
    cdef vector[int64_t] disc  # How far it reaches to each side, in each row from its centre.
    cdef int64_t distance, shared, gt_near, pred_near, height = gt.height
    with nogil:
        for distance in range(min(<int64_t>radius + 1, height)):
            disc.push_back(<int64_t>sqrt(<double>(radius - distance) * <double>(radius + distance)))
        gt.load(gt_label, gt_mask)
        pred.load(pred_label, pred_mask)
        shared = _shared_pixels(gt_mask, pred_mask, height)
        _trace(gt_mask, height, gt.width, gt_contour)
        _trace(pred_mask, height, gt.width, pred_contour)
        gt_near = _near_pixels(gt_contour, pred_contour, height, disc)
        pred_near = _near_pixels(pred_contour, gt_contour, height, disc)
    return gt_mask.pixels, pred_mask.pixels, shared, gt_contour.pixels, pred_contour.pixels, gt_near, pred_near
