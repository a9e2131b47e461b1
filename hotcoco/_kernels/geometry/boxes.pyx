# Box IoU.
#
# Detections are unpacked a block at a time into columns of edges and areas, so that the loop
# over them, for one ground truth, has no branch and vectorises.
#
# COCO takes a box's area from its width and height. TrackEval takes it from the corners, which
# differs in the last bits, and gives 0 wherever an area or the union is within epsilon of 0.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport uint8_t

from hotcoco._kernels.common.cpu cimport dispatch_avx2

cdef enum:
    BLOCK = 128

cdef extern from * nogil:
    """
    #ifdef _WIN32
    #define HOTCOCO_ON_WINDOWS 1
    #else
    #define HOTCOCO_ON_WINDOWS 0
    #endif
    """
    const bint ON_WINDOWS "HOTCOCO_ON_WINDOWS"


# C's fmin and fmax, which pass over a NaN, in a form that vectorises.
cdef inline double _fmin(double a, double b) noexcept nogil:
    return a if (a < b) | (b != b) else b


cdef inline double _fmax(double a, double b) noexcept nogil:
    return a if (a > b) | (b != b) else b


cdef struct Block:
    double left[BLOCK]
    double top[BLOCK]
    double right[BLOCK]
    double bottom[BLOCK]
    double area[BLOCK]


cdef inline double _area(const double* box, bint corners) noexcept nogil:
    return (box[2] + box[0] - box[0]) * (box[3] + box[1] - box[1]) if corners else box[2] * box[3]


cdef inline void _unpack(const double* boxes, Py_ssize_t count, bint corners, Block* block) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        block.left[i] = boxes[4 * i]
        block.top[i] = boxes[4 * i + 1]
        block.right[i] = boxes[4 * i + 2] + boxes[4 * i]
        block.bottom[i] = boxes[4 * i + 3] + boxes[4 * i + 1]
        block.area[i] = _area(boxes + 4 * i, corners)


cdef inline void _against(const Block* dt, Py_ssize_t count, const double* gt, bint crowd, bint corners,
                          double* out) noexcept nogil:
    cdef double left = gt[0], top = gt[1], right = gt[2] + gt[0], bottom = gt[3] + gt[1], area = _area(gt, corners)
    cdef double width, height, shared, covered, iou
    cdef bint apart, vanishing
    cdef Py_ssize_t d
    for d in range(count):
        width = _fmin(dt.right[d], right) - _fmax(dt.left[d], left)
        height = _fmin(dt.bottom[d], bottom) - _fmax(dt.top[d], top)
        shared = width * height
        covered = dt.area[d] if crowd else dt.area[d] + area - shared
        iou = shared / covered
        apart = (width <= 0) | (height <= 0)
        vanishing = corners & ((dt.area[d] <= DBL_EPSILON) | (area <= DBL_EPSILON) | (covered <= DBL_EPSILON))
        out[d] = 0.0 if apart | vanishing else iou


cdef inline void _all_pairs(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                            const uint8_t* crowd, bint corners, double* out) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t first = 0, count, g
    while first < num_dt:
        count = min(<Py_ssize_t>BLOCK, num_dt - first)
        _unpack(dt + 4 * first, count, corners, &block)
        for g in range(num_gt):
            # GCC vectorises the loop only where `crowd` is a constant.
            if crowd != NULL and crowd[g]:
                _against(&block, count, gt + 4 * g, True, corners, out + g * num_dt + first)
            else:
                _against(&block, count, gt + 4 * g, False, corners, out + g * num_dt + first)
        first += count


# Each variant has an entry of its own, in which `corners` is a constant that costs the loop nothing.
cdef inline void _by_sides(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                           const uint8_t* crowd, double* out) noexcept nogil:
    _all_pairs(dt, num_dt, gt, num_gt, crowd, False, out)


cdef inline void _by_corners(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                             double* out) noexcept nogil:
    _all_pairs(dt, num_dt, gt, num_gt, NULL, True, out)


cdef inline bint _holds_nan(const double* boxes, Py_ssize_t count) noexcept nogil:
    cdef bint found = False
    cdef Py_ssize_t i
    for i in range(4 * count):
        found |= boxes[i] != boxes[i]
    return found


cdef inline double _first_nan(double a, double b, double otherwise) noexcept nogil:
    return a if a != a else b if b != b else otherwise


cdef inline double _platform_s_nan(double a, double b, double otherwise) noexcept nogil:
    """For the operations whose operands MSVC has swapped in pycocotools' wheel for Windows."""
    return _first_nan(b, a, otherwise) if ON_WINDOWS else _first_nan(a, b, otherwise)


cdef inline double _ordered_overlap(const double* dt, const double* gt) noexcept nogil:
    cdef double gt_end = _platform_s_nan(gt[0], gt[2], gt[0] + gt[2])
    cdef double end = _fmin(gt_end, dt[0] + dt[2]), start = _fmax(gt[0], dt[0])
    return _first_nan(end, start, end - start)


cdef double _surviving_nan(const double* dt, const double* gt, bint crowd) noexcept nogil:
    """Of two NaNs an operation keeps its first, and compilers swap operands. This fixes pycocotools' order."""
    cdef double width = _ordered_overlap(dt, gt), height = _ordered_overlap(dt + 1, gt + 1)
    cdef double dt_area = _platform_s_nan(dt[2], dt[3], dt[2] * dt[3])
    cdef double gt_area = _first_nan(gt[2], gt[3], gt[2] * gt[3])
    cdef double shared = _platform_s_nan(width, height, width * height)
    cdef double covered = dt_area if crowd else _first_nan(dt_area, gt_area, dt_area + gt_area - shared)
    return _first_nan(shared, covered, shared / covered)


cdef void box_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                  const uint8_t* crowd, double* out) noexcept nogil:
    cdef Py_ssize_t d, g
    dispatch_avx2(_by_sides, dt, num_dt, gt, num_gt, crowd, out)
    if not (_holds_nan(dt, num_dt) or _holds_nan(gt, num_gt)):
        return
    for g in range(num_gt):
        for d in range(num_dt):
            if out[g * num_dt + d] != out[g * num_dt + d]:
                out[g * num_dt + d] = _surviving_nan(dt + 4 * d, gt + 4 * g, crowd != NULL and crowd[g])


cdef void corner_box_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                         double* out) noexcept nogil:
    dispatch_avx2(_by_corners, dt, num_dt, gt, num_gt, out)
