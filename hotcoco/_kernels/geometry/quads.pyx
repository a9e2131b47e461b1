# Quadrilaterals, as eight numbers each: their exact IoU, and the smallest rectangles around them.
#
# One is clipped by each side of the other (Sutherland and Hodgman, 1974). The one that is clipped may have any
# shape. The one that clips must be convex, so any other is taken as two triangles, each with its sign.

cimport numpy as cnp
from libc.math cimport INFINITY, cos, sin, sqrt
from libc.stdint cimport uint8_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.matching.cells cimport Layout, layout_of

import numpy as np

cnp.import_array()

cdef enum:
    MOST_POINTS = 20  # Each of four clips adds at most half as many again: 4, 6, 9, 13, 19.


cdef struct Point:
    double x
    double y


cdef struct Quad:
    Point corners[4]  # In the order that gives a positive area.
    double area


cdef struct Extent:
    double left
    double top
    double right
    double bottom


cdef inline double _turn(Point a, Point b, Point c) noexcept nogil:
    """Twice the triangle's signed area."""
    return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)


cdef inline double _signed_area(const Point* points, int count) noexcept nogil:
    cdef double twice = 0
    cdef int i
    for i in range(2, count):
        twice += _turn(points[0], points[i - 1], points[i])
    return twice / 2


cdef inline void _unpack(const double* values, Quad* quad, Extent* extent) noexcept nogil:
    cdef int i
    extent[0] = Extent(INFINITY, INFINITY, -INFINITY, -INFINITY)
    for i in range(4):
        quad.corners[i] = Point(values[2 * i], values[2 * i + 1])
        extent.left, extent.right = min(extent.left, values[2 * i]), max(extent.right, values[2 * i])
        extent.top, extent.bottom = min(extent.top, values[2 * i + 1]), max(extent.bottom, values[2 * i + 1])
    quad.area = _signed_area(quad.corners, 4)
    if quad.area < 0:
        quad.corners[1], quad.corners[3], quad.area = quad.corners[3], quad.corners[1], -quad.area


cdef inline int _clip(const Point* points, int count, Point start, Point end, Point* kept) noexcept nogil:
    """Keep what lies on the inner side of a line, and count its points."""
    cdef Point before = points[count - 1]
    cdef double side, side_before = _turn(start, end, before)
    cdef int i, size = 0
    for i in range(count):
        side = _turn(start, end, points[i])
        if (side > 0 and side_before < 0) or (side < 0 and side_before > 0):
            # With the division last, upright boxes of whole numbers get an exact IoU.
            kept[size] = Point((points[i].x * side_before - before.x * side) / (side_before - side),
                               (points[i].y * side_before - before.y * side) / (side_before - side))
            size += 1
        if side >= 0:
            kept[size] = points[i]
            size += 1
        before, side_before = points[i], side
    return size


cdef double _area_within(const Quad* quad, const Point* convex, int sides) noexcept nogil:
    cdef Point points[2][MOST_POINTS]
    cdef Point origin = convex[0], start, end  # Moving there keeps the digits that large coordinates would cancel.
    cdef int i, count = 4
    for i in range(4):
        points[0][i] = Point(quad.corners[i].x - origin.x, quad.corners[i].y - origin.y)
    for i in range(sides):
        start, end = convex[i], convex[i + 1 if i + 1 < sides else 0]
        count = _clip(points[i & 1], count, Point(start.x - origin.x, start.y - origin.y),
                      Point(end.x - origin.x, end.y - origin.y), points[(i + 1) & 1])
        if count < 3:
            return 0
    return _signed_area(points[sides & 1], count)


cdef double _area_within_triangle(const Quad* quad, Point a, Point b, Point c) noexcept nogil:
    cdef double turn = _turn(a, b, c)
    cdef Point corners[3]
    corners[0], corners[1], corners[2] = a, b if turn > 0 else c, c if turn > 0 else b
    return 0 if turn == 0 else _area_within(quad, corners, 3) * (1 if turn > 0 else -1)


cdef double _iou(const Quad* dt, const Quad* gt, bint crowd) noexcept nogil:
    cdef const Point* c = &gt.corners[0]
    cdef double shared
    if not (dt.area > 0 and gt.area > 0):
        return 0
    if min(_turn(c[0], c[1], c[2]), _turn(c[1], c[2], c[3]), _turn(c[2], c[3], c[0]), _turn(c[3], c[0], c[1])) > 0:
        shared = _area_within(dt, c, 4)
    else:
        shared = _area_within_triangle(dt, c[0], c[1], c[2]) + _area_within_triangle(dt, c[0], c[2], c[3])
    shared = min(shared, dt.area, gt.area)
    return shared / (dt.area if crowd else dt.area + gt.area - shared) if shared > 0 else 0


cdef int _all_pairs(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt, const uint8_t* crowd,
                    vector[Quad]& quads, vector[Extent]& extents, double* out) except -1 nogil:
    cdef Py_ssize_t d, g
    cdef Quad truth
    cdef Extent own
    cdef const Extent* other
    cdef bint near
    quads.resize(num_dt)
    extents.resize(num_dt)
    for d in range(num_dt):
        _unpack(dt + 8 * d, &quads[d], &extents[d])
    for g in range(num_gt):
        _unpack(gt + 8 * g, &truth, &own)
        for d in range(num_dt):
            other = &extents[d]
            near = ((other.left < own.right) & (own.left < other.right)
                    & (other.top < own.bottom) & (own.top < other.bottom))
            out[g * num_dt + d] = _iou(&quads[d], &truth, crowd[g]) if near else 0
    return 0


def quad_iou(const double[:, ::1] dt, const double[:, ::1] gt, const uint8_t[::1] crowd):
    """Give the (D, G) matrix of IoU. For a crowd, the denominator is the detection's area."""
    cdef double[:, ::1] out = np.empty((gt.shape[0], dt.shape[0]))
    cdef vector[Quad] quads
    cdef vector[Extent] extents
    require_fit(dt.shape[1] == gt.shape[1] == 8 and crowd.shape[0] == gt.shape[0])
    with nogil:
        _all_pairs(&dt[0, 0], dt.shape[0], &gt[0, 0], gt.shape[0], &crowd[0], quads, extents, &out[0, 0])
    return out.base.T


def quad_similarities(cells, const double[:, ::1] gt, const double[:, ::1] dt, const uint8_t[::1] crowd):
    """The same for some cells. The arrays are in the order of `cells.gt_rows` and `cells.dt_rows`."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t cell, g, d, num_cells = len(cells.image)
    cdef double[::1] out = np.empty(layout.pair_start[num_cells])
    cdef vector[Quad] quads
    cdef vector[Extent] extents
    require_fit(dt.shape[1] == gt.shape[1] == 8 and dt.shape[0] >= layout.dt_start[num_cells])
    require_fit(min(gt.shape[0], crowd.shape[0]) >= layout.gt_start[num_cells])
    with nogil:
        for cell in range(num_cells):
            if layout.pair_start[cell] < layout.pair_start[cell + 1]:
                g, d = layout.gt_start[cell], layout.dt_start[cell]
                _all_pairs(&dt[d, 0], layout.dt_start[cell + 1] - d, &gt[g, 0], layout.gt_start[cell + 1] - g,
                           &crowd[g], quads, extents, &out[layout.pair_start[cell]])
    return out.base


def rectangle_corners(const double[:, ::1] boxes, double radians_per_unit):
    """Give the corners of `[cx, cy, width, height, angle]` boxes, which turn from the x axis towards the y axis."""
    cdef double[:, ::1] out = np.empty((boxes.shape[0], 8))
    cdef double along, across, c, s
    cdef Py_ssize_t row, i
    require_fit(boxes.shape[1] >= 5)
    with nogil:
        for row in range(boxes.shape[0]):
            c, s = cos(boxes[row, 4] * radians_per_unit), sin(boxes[row, 4] * radians_per_unit)
            for i in range(4):
                along, across = boxes[row, 2] * (0.5 if 0 < i < 3 else -0.5), boxes[row, 3] * (0.5 if i > 1 else -0.5)
                out[row, 2 * i] = boxes[row, 0] + along * c - across * s
                out[row, 2 * i + 1] = boxes[row, 1] + along * s + across * c
    return out.base


cdef void _rectangle_along(const Point* corners, Point start, Point end, double* out) noexcept nogil:
    cdef double length = sqrt((end.x - start.x) * (end.x - start.x) + (end.y - start.y) * (end.y - start.y))
    cdef double c = (end.x - start.x) / length if length else 1, s = (end.y - start.y) / length if length else 0
    cdef Extent turned = Extent(0, 0, 0, 0)
    cdef double along, across
    cdef int i
    for i in range(4):
        along = (corners[i].x - start.x) * c + (corners[i].y - start.y) * s
        across = (corners[i].y - start.y) * c - (corners[i].x - start.x) * s
        turned.left, turned.right = min(turned.left, along), max(turned.right, along)
        turned.top, turned.bottom = min(turned.top, across), max(turned.bottom, across)
    along, across = (turned.left + turned.right) / 2, (turned.top + turned.bottom) / 2
    out[0], out[1] = start.x + along * c - across * s, start.y + along * s + across * c
    out[2], out[3], out[4], out[5] = turned.right - turned.left, turned.bottom - turned.top, c, s


def enclosing_rectangles(const double[:, ::1] quads):
    """Give each smallest rectangle's centre, width and height, and the cosine and sine of its angle."""
    cdef double[:, ::1] out = np.empty((quads.shape[0], 6))
    cdef double tried[6]
    cdef const Point* corners
    cdef Py_ssize_t row, i, j, k
    require_fit(quads.shape[1] == 8)
    with nogil:
        for row in range(quads.shape[0]):
            corners = <const Point*>&quads[row, 0]
            for i in range(3):  # One side runs through two of the corners.
                for j in range(i + 1, 4):
                    _rectangle_along(corners, corners[i], corners[j], tried)
                    if j == 1 or tried[2] * tried[3] < out[row, 2] * out[row, 3]:
                        for k in range(6):
                            out[row, k] = tried[k]
    return out.base
