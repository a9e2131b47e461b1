# Mask IoU, on runs.
#
# The ground truths are decoded once and the detections stream past them. Counting shared pixels is
# the costly step, so cheaper bounds come first: the areas, and then their parts that lie
# between the other mask's first and last pixel.

from libc.stdint cimport int64_t, uint64_t

from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.masks cimport Masks


cdef int measure_shape(Shape& shape) noexcept nogil:
    shape.area = rle.pixel_count(shape.runs)
    shape.has_box = False
    return 0


cdef inline bint _ends_before(Shape& a, Shape& b) noexcept nogil:
    return a.runs.ends[(a.runs.count & ~1) - 1] <= b.runs.ends[0]


cdef inline bint _same_size(Shape& a, Shape& b) noexcept nogil:
    return a.runs.height == b.runs.height and a.runs.width == b.runs.width


cdef inline uint64_t _box_overlap(Shape& a, Shape& b) noexcept nogil:
    if not a.has_box:
        a.box, a.has_box = rle.bounding_box(a.runs), True
    if not b.has_box:
        b.box, b.has_box = rle.bounding_box(b.runs), True
    cdef int64_t width = min(a.box.right, b.box.right) - max(a.box.left, b.box.left)
    cdef int64_t height = min(a.box.bottom, b.box.bottom) - max(a.box.top, b.box.top)
    return width * height if width > 0 and height > 0 else 0


cdef inline double _ratio(uint64_t shared, Shape& dt, Shape& gt, bint crowd) noexcept nogil:
    return <double>shared / <double>(dt.area if crowd else dt.area + gt.area - shared)


cdef double pair_iou(Shape& dt, Shape& gt, bint crowd, double floor) noexcept nogil:
    cdef uint64_t most = min(dt.area, gt.area)
    if most == 0:
        return 0
    if not _same_size(dt, gt):
        return -1 if _box_overlap(dt, gt) else 0
    if _ends_before(dt, gt) or _ends_before(gt, dt) or _ratio(most, dt, gt, crowd) < floor:
        return 0
    most = rle.most_shared_pixels(dt.runs, gt.runs)
    if most == 0 or _ratio(most, dt, gt, crowd) < floor:
        return 0
    return _ratio(rle.shared_pixels(dt.runs, gt.runs), dt, gt, crowd)


cdef int block_iou(Masks dt, Masks gt, Block block, double floor, Shapes& shapes, double* out) except -1 nogil:
    cdef Py_ssize_t d, g
    if <Py_ssize_t>shapes.gt.size() < block.num_gt:
        shapes.gt.resize(block.num_gt)
    for g in range(block.num_gt):
        if block.stop[0]:
            return 0
        gt.load(block.gt_rows[g], shapes.work, shapes.gt[g].runs)
        measure_shape(shapes.gt[g])
    for d in range(block.num_dt):
        if block.stop[0]:
            return 0
        dt.load(block.dt_rows[d], shapes.work, shapes.dt.runs)
        measure_shape(shapes.dt)
        for g in range(block.num_gt):
            out[g * block.num_dt + d] = pair_iou(shapes.dt, shapes.gt[g], block.crowd[g], floor)
            if not _same_size(shapes.dt, shapes.gt[g]):
                dt.note_misfit(block.dt_rows[d])
    return 0
