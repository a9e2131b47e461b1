# The boundaries of masks, and their IoU (Cheng et al., 2021), on runs.
#
# A pixel is interior if the square of side 2d + 1 around it lies in the mask. That erosion is separable: each
# column's runs lose d pixels at both ends, and what is left is intersected with its copies in the next 2d columns.

cimport numpy as cnp
from libc.math cimport nearbyint, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libcpp.algorithm cimport merge
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.mask_iou cimport Shape, measure_shape, pair_iou
from hotcoco._kernels.masks.masks cimport Masks, Workspace
from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows

cnp.import_array()


# One thread's scratch memory.
cdef cppclass Eroder:
    Workspace work
    Runs mask
    Runs interior
    Runs spare


cdef inline void _swap(Runs& a, Runs& b) noexcept nogil:
    a.ends.swap(b.ends)
    a.count, b.count = b.count, a.count


cdef void _join_touching(Runs& runs) noexcept nogil:
    """Keep only the foreground, as the fewest runs. An RLE may hold runs of no length."""
    cdef uint32_t* ends = runs.ends.data()
    cdef Py_ssize_t i, count = 0
    for i in range(0, runs.count & ~1, 2):
        if count and ends[i] == ends[count - 1]:
            ends[count - 1] = ends[i + 1]
        elif ends[i] < ends[i + 1]:
            ends[count], ends[count + 1] = ends[i], ends[i + 1]
            count += 2
    runs.count = count


cdef int _erode_columns(const Runs& mask, int64_t depth, Runs& out) except -1 nogil:
    cdef const uint32_t* ends = mask.ends.const_data()
    cdef int64_t height = mask.height, column_end = 0, start, stop
    cdef Py_ssize_t i
    out.count = 0
    for i in range(0, mask.count, 2):
        start = ends[i]
        while start < ends[i + 1]:
            # The next run is nearly always in this column or the next, which spares the division.
            column_end += height if start >= column_end else 0
            if start >= column_end:
                column_end = start - start % height + height
            stop = min(column_end, <int64_t>ends[i + 1])
            if stop - start > 2 * depth:
                rle.reserve(out, out.count + 2)
                out.ends[out.count], out.ends[out.count + 1] = start + depth, stop - depth
                out.count += 2
            start = stop
    return 0


cdef int _keep_where_followed(const Runs& runs, int64_t distance, Runs& out) except -1 nogil:
    """Keep the pixels for which the one `distance` further on is set too."""
    rle.reserve(out, 2 * runs.count + 2)
    cdef const uint32_t* p = runs.ends.const_data()
    cdef const uint32_t* q = p
    cdef const uint32_t* end = p + runs.count
    cdef uint32_t* kept = out.ends.data()
    cdef int64_t start, stop
    cdef Py_ssize_t count = 0
    cdef bint is_first
    while q < end and p < end:
        start, stop = max(<int64_t>p[0], q[0] - distance), min(<int64_t>p[1], q[1] - distance)
        kept[count], kept[count + 1] = start, stop
        count += 2 * (start < stop)
        is_first = stop == p[1]
        p += 2 * is_first
        q += 2 * (not is_first)
    out.count = count
    return 0


cdef int _find_interior(Eroder& eroder, double ratio) except -1 nogil:
    cdef double height = eroder.mask.height, width = eroder.mask.width
    cdef double reach = max(nearbyint(ratio * sqrt(height * height + width * width)), 1.0)
    eroder.interior.count = 0
    if 2 * reach >= min(height, width):
        return 0
    cdef int64_t depth = <int64_t>reach, covered = 1, step
    cdef Py_ssize_t i
    _erode_columns(eroder.mask, depth, eroder.interior)
    while covered <= 2 * depth:  # Each pass doubles the number of columns that a pixel vouches for.
        step = min(covered, 2 * depth + 1 - covered)
        _keep_where_followed(eroder.interior, step * eroder.mask.height, eroder.spare)
        _swap(eroder.interior, eroder.spare)
        covered += step
    for i in range(eroder.interior.count):
        eroder.interior.ends[i] += depth * eroder.mask.height
    return 0


cdef int _load_boundary(Masks masks, Py_ssize_t row, double ratio, Eroder& eroder, Runs& out) except -1 nogil:
    masks.load(row, eroder.work, eroder.mask)
    _join_touching(eroder.mask)
    _find_interior(eroder, ratio)
    out.count, out.height, out.width = eroder.mask.count + eroder.interior.count, eroder.mask.height, eroder.mask.width
    rle.reserve(out, out.count)
    # The interior lies strictly inside the mask, so the boundary starts or stops wherever either does.
    merge(eroder.mask.ends.data(), eroder.mask.ends.data() + eroder.mask.count,
          eroder.interior.ends.data(), eroder.interior.ends.data() + eroder.interior.count, out.ends.data())
    return rle.pad(out)


def boundaries(Masks masks, double ratio):
    """The RLE dict of each mask's boundary."""
    cdef Eroder eroder
    cdef Runs runs
    cdef Py_ssize_t row
    cdef list rles = []
    for row in range(<Py_ssize_t>masks.sources.size()):
        with nogil:
            _load_boundary(masks, row, ratio, eroder, runs)
        rles.append(rle.to_dict(runs))
    return rles


def lower_to_boundary_iou(cells, Masks gt, Masks dt, const uint8_t[::1] crowd, double floor, double ratio,
                          double[::1] ious, const uint8_t[::1] stop):
    """Lower the masks' `ious` to those of their boundaries, except for crowds. A pair under `floor` gets 0."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t cell, first_gt, num_gt, num_dt, d, g, last = len(cells.image)
    cdef Eroder eroder
    cdef Shape detection
    cdef vector[Shape] objects
    cdef double* iou
    require_fit(crowd.shape[0] >= layout.gt_start[last] and ious.shape[0] >= layout.pair_start[last])
    require_rows(layout, last, gt.sources.size(), dt.sources.size())
    with nogil:
        for cell in range(last):
            first_gt = layout.gt_start[cell]
            num_gt, num_dt = layout.gt_start[cell + 1] - first_gt, layout.dt_start[cell + 1] - layout.dt_start[cell]
            objects.resize(max(<Py_ssize_t>objects.size(), num_gt))
            for g in range(num_gt):
                objects[g].area = 0  # No mask that overlaps another has an empty boundary, so 0 is "not loaded".
            for d in range(0 if stop[0] else num_dt):
                detection.area = 0
                for g in range(num_gt):
                    iou = &ious[layout.pair_start[cell] + g * num_dt + d]
                    if crowd[first_gt + g] or iou[0] <= 0:
                        continue
                    if iou[0] < floor:
                        iou[0] = 0
                        continue
                    if not detection.area:
                        _load_boundary(dt, layout.dt_rows[layout.dt_start[cell] + d], ratio, eroder, detection.runs)
                        measure_shape(detection)
                    if not objects[g].area:
                        _load_boundary(gt, layout.gt_rows[first_gt + g], ratio, eroder, objects[g].runs)
                        measure_shape(objects[g])
                    iou[0] = min(iou[0], pair_iou(detection, objects[g], False, floor))
