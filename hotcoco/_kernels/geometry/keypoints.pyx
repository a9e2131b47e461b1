# Object keypoint similarity, for some cells.
#
# OKS is the mean of exp(-d² / (2 · area · (2σ)²)) over a ground truth's labelled keypoints. NumPy's
# exp and sum have bits of their own, so the exponents of many pairs are gathered for one call of
# np.exp, and then added in np.sum's order.

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows
from hotcoco._kernels.io.columns cimport FLOAT32, NUMERIC

import numpy as np

cnp.import_array()

cdef enum:
    BATCH = 32768  # Exponents for one call of np.exp: they stay in the cache.
    LOOK_AHEAD = 8  # Cells visit the poses out of order, so each is requested this long before it is read.

cdef double UNDERFLOW = 746  # exp(-x) gives 0 above this, and takes long to say so.
cdef double FAR = 3, AT_MOST_IF_FAR = 0.05  # exp(-3) is 0.0498.


# A ground truth's labelled keypoints, or, if it has none, the region around its box.
cdef cppclass Target:
    vector[int32_t] labelled
    vector[double] x
    vector[double] y
    vector[double] variance
    double left, right, top, bottom
    double area
    bint keypoints_are_float32
    bint region_is_float64


cdef inline double _round(double value, bint to_float32) noexcept nogil:
    return <double><float>value if to_float32 else value


cdef inline double _positive_part(double value) noexcept nogil:
    return 0 if value < 0 else value


cdef int _aim(Target& target, const double* keypoints, const double* variances, Py_ssize_t count,
              const double* box, uint8_t box_kind) except -1 nogil:
    cdef bint narrow = box_kind == FLOAT32
    cdef Py_ssize_t k
    target.labelled.clear()
    target.x.clear()
    target.y.clear()
    target.variance.clear()
    for k in range(count):
        if keypoints[3 * k + 2] > 0:
            target.labelled.push_back(3 * k)
            target.x.push_back(keypoints[3 * k])
            target.y.push_back(keypoints[3 * k + 1])
            target.variance.push_back(variances[k])
    target.left, target.right = _round(box[0] - box[2], narrow), _round(box[0] + box[2] * 2, narrow)
    target.top, target.bottom = _round(box[1] - box[3], narrow), _round(box[1] + box[3] * 2, narrow)
    target.region_is_float64 = box_kind == NUMERIC
    return 0


cdef inline double _outside(double value, double low, double high, bint narrow) noexcept nogil:
    return (_positive_part(_round(_round(low, narrow) - value, narrow))
            + _positive_part(_round(value - _round(high, narrow), narrow)))


cdef inline bint _is_out_of_reach(const double* squares, const double* variances, Py_ssize_t count, double area,
                                  double floor) noexcept nogil:
    """Whether so many keypoints are far off that the OKS is under `floor`. That spares the divisions and `exp`."""
    cdef Py_ssize_t k, near = 0, far = 0
    for k in range(count):
        far += squares[k] > variances[k] * (2 * FAR * area)
        near += squares[k] < variances[k] * (2 * FAR * area)
    return area > 0 and near + far == count and near + AT_MOST_IF_FAR * far < floor * count  # NaN is neither.


cdef inline Py_ssize_t _exponents(Target& target, const double* guess, bint is_float32, const double* variances,
                                  Py_ssize_t count, double floor, double* out) noexcept nogil:
    """Write them, and give their number: 0 for a pair that cannot reach `floor`.

    Fields given as float32 keep NumPy's float32 arithmetic, for as long as NumPy would.
    """
    cdef bint narrow = is_float32 and target.keypoints_are_float32
    cdef double dx, dy, area = target.area
    cdef Py_ssize_t k
    if target.labelled.empty():
        narrow = is_float32 and not target.region_is_float64
        for k in range(count):
            dx = _outside(guess[3 * k], target.left, target.right, narrow)
            dy = _outside(guess[3 * k + 1], target.top, target.bottom, narrow)
            out[k] = dx * dx + dy * dy
    else:
        count, variances = target.labelled.size(), target.variance.data()
        for k in range(count):
            dx = _round(guess[target.labelled[k]] - target.x[k], narrow)
            dy = _round(guess[target.labelled[k] + 1] - target.y[k], narrow)
            out[k] = _round(_round(dx * dx, narrow) + _round(dy * dy, narrow), narrow)
    if floor > 0 and _is_out_of_reach(out, variances, count, area, floor):
        return 0
    for k in range(count):
        out[k] = out[k] / variances[k] / area / 2
    return count


cdef double _numpy_sum(const double* terms, Py_ssize_t count) noexcept nogil:
    """Eight interleaved sums, joined pairwise, and then the tail. Long inputs are halved first."""
    cdef Py_ssize_t i, lane, half = (count // 2) & ~7, whole = count & ~7
    cdef double sums[8]
    cdef double total = 0
    if count > 128:
        return _numpy_sum(terms, half) + _numpy_sum(terms + half, count - half)
    if whole:
        for lane in range(8):
            sums[lane] = terms[lane]
        for i in range(8, whole, 8):
            for lane in range(8):
                sums[lane] += terms[i + lane]
        total = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
    for i in range(whole, count):
        total += terms[i]
    return total


cdef class _Exponents:
    """A buffer of exponents, and the place where their pairs' similarities go."""

    cdef object array
    cdef double* values
    cdef vector[int32_t] terms
    cdef vector[uint8_t] vanishes
    cdef Py_ssize_t used
    cdef double* out

    def __cinit__(self, Py_ssize_t size):
        self.array = np.empty(size)
        self.values = <double*>cnp.PyArray_DATA(self.array)
        self.vanishes.resize(size)

    cdef int flush(self) except -1 nogil:
        cdef double* values = self.values
        cdef uint8_t* vanishes = self.vanishes.data()
        cdef Py_ssize_t i, used = self.used
        for i in range(used):  # Negated here, since folded into the division it would not flip a NaN's sign.
            vanishes[i] = values[i] > UNDERFLOW
            values[i] = 0 if values[i] > UNDERFLOW else -values[i]
        with gil:
            with np.errstate(all="ignore"):
                np.exp(self.array[:used], out=self.array[:used])
        for i in range(used):
            values[i] = 0 if vanishes[i] else values[i]
        for i in range(<Py_ssize_t>self.terms.size()):
            self.out[i] = _numpy_sum(values, self.terms[i]) / self.terms[i] if self.terms[i] else 0
            values += self.terms[i]
        self.out += self.terms.size()
        self.terms.clear()
        self.used = 0
        return 0


cdef inline void _request(const double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(0, count, 8):
        prefetch(values + at)


def keypoint_similarities(cells, gt, dt, const double[::1] areas, const double[::1] variances,
                          double[::1] out, const uint8_t[::1] stop, double floor=0):
    """`gt` and `dt` are `Poses`, with three values for each of `variances`. A pair under `floor` may get 0."""
    cdef Layout layout = layout_of(cells)
    cdef const double[:, ::1] truths = gt.keypoints, guesses = dt.keypoints, boxes = gt.boxes
    cdef const uint8_t[::1] truth_kinds = gt.kinds, guess_kinds = dt.kinds, box_kinds = gt.box_kinds
    cdef Py_ssize_t cell, g, d, row, terms, count = variances.shape[0], num_cells = len(cells.image)
    cdef _Exponents batch = _Exponents(min(<Py_ssize_t>BATCH, out.shape[0] * count) + count)
    cdef Py_ssize_t num_dt = layout.dt_start[num_cells]
    cdef Target target
    if not layout.pair_start[num_cells]:
        return
    require_fit(out.shape[0] >= layout.pair_start[num_cells] and boxes.shape[1] == 4)
    require_fit(min(truths.shape[1], guesses.shape[1]) >= 3 * count)
    cdef Py_ssize_t num_truths = min(len(truths), len(truth_kinds), len(boxes), len(box_kinds), len(areas))
    require_rows(layout, num_cells, num_truths, min(len(guesses), len(guess_kinds)))
    batch.out = &out[0]
    with nogil:
        for cell in range(num_cells):
            for g in range(layout.gt_start[cell], layout.gt_start[cell + 1]):
                if layout.pair_start[cell] == layout.pair_start[cell + 1] or stop[0]:
                    break
                row = layout.gt_rows[g]
                _aim(target, &truths[row, 0], &variances[0], count, &boxes[row, 0], box_kinds[row])
                target.area, target.keypoints_are_float32 = areas[row] + DBL_EPSILON, truth_kinds[row] == FLOAT32
                for d in range(layout.dt_start[cell], layout.dt_start[cell + 1]):
                    if g == layout.gt_start[cell]:
                        _request(&guesses[layout.dt_rows[min(d + LOOK_AHEAD, num_dt - 1)], 0], 3 * count)
                    row = layout.dt_rows[d]
                    terms = _exponents(target, &guesses[row, 0], guess_kinds[row] == FLOAT32, &variances[0], count,
                                       floor, batch.values + batch.used)
                    batch.terms.push_back(terms)
                    batch.used += terms
                    if batch.used >= BATCH:
                        batch.flush()
        batch.flush()
