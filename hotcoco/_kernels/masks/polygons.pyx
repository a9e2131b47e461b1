# Polygon rasterising, by COCO's rule.
#
# The outline is walked on a grid five times as fine as the pixels, one step at a time along each
# edge's longer axis. The mask toggles wherever a step crosses the middle of a pixel column, which
# is from fine x = 5c + 2 to 5c + 3. So this visits the columns, and finds each one's step.

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t

from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.toggles cimport Toggle, Toggles, runs_from_toggles

cdef enum:
    SCALE = 5
    MIDDLE = 2

cdef double COORDINATE_LIMIT = 1e7


cdef struct Point:
    int64_t x
    int64_t y


cdef bint coordinates_are_sound(const double* xy, Py_ssize_t length) noexcept nogil:
    cdef bint sound = True
    cdef Py_ssize_t i
    for i in range(length & ~1):
        sound &= fabs(xy[i]) <= COORDINATE_LIMIT
    return sound


cdef inline Point _fine(const double* xy) noexcept nogil:
    return Point(<int64_t>(SCALE * xy[0] + 0.5), <int64_t>(SCALE * xy[1] + 0.5))


cdef inline int64_t _along(int64_t start, double slope, int64_t step) noexcept nogil:
    return <int64_t>(start + slope * step + 0.5)


cdef inline int64_t _first_middle_from(int64_t fine, int64_t limit) noexcept nogil:
    """The first column or row, up to `limit`, whose middle is at or past a fine coordinate."""
    return min(limit, <int64_t>(<uint32_t>max(fine + MIDDLE, 0) // SCALE))


cdef inline int64_t _flat_crossing(Point start, double slope, int64_t middle) noexcept nogil:
    """The smaller fine y of the step that crosses `middle`, on an edge walked along x."""
    return _along(start.y, slope, middle - start.x + (slope < 0))


cdef inline int64_t _steep_crossing(Point start, double slope, int64_t steps, int64_t middle) noexcept nogil:
    """The same on an edge walked along y: estimate the step, then settle it by the walk's own rounding."""
    cdef bint rightwards = slope > 0
    cdef int64_t step = <int64_t>((middle + 0.5 - start.x) / slope)
    while step > 0 and (_along(start.x, slope, step) > middle) == rightwards:
        step -= 1
    while step < steps and (_along(start.x, slope, step + 1) > middle) != rightwards:
        step += 1
    return start.y + step


cdef int _trace(Point start, Point end, const Runs& runs, Toggles& toggles) except -1 nogil:
    cdef int64_t first = _first_middle_from(min(start.x, end.x), runs.width)
    cdef int64_t stop = _first_middle_from(max(start.x, end.x), runs.width)
    if first == stop:
        return 0
    cdef bint steep = max(end.x - start.x, start.x - end.x) < max(end.y - start.y, start.y - end.y)
    if (start.y > end.y) if steep else (start.x > end.x):
        start, end = end, start
    cdef int64_t across = end.x - start.x, down = end.y - start.y, column, y
    cdef double slope = <double>across / down if steep else <double>down / across
    cdef int64_t height = runs.height
    cdef size_t known = toggles.found.size()
    toggles.found.resize(known + stop - first)
    cdef Toggle* found = toggles.found.data() + known
    if steep:
        for column in range(first, stop):
            y = _steep_crossing(start, slope, down, SCALE * column + MIDDLE)
            found[column - first] = Toggle(column, _first_middle_from(y, height))
    else:
        for column in range(first, stop):
            y = _flat_crossing(start, slope, SCALE * column + MIDDLE)
            found[column - first] = Toggle(column, _first_middle_from(y, height))
    return 0


cdef int rasterise(const double* xy, Py_ssize_t length, Toggles& toggles, Runs& runs) except -1 nogil:
    cdef Py_ssize_t i, corners = length // 2
    toggles.found.clear()
    toggles.found.reserve(512)
    if runs.height:
        for i in range(corners):
            _trace(_fine(xy + 2 * i), _fine(xy + (2 * i + 2 if i + 1 < corners else 0)), runs, toggles)
    return runs_from_toggles(toggles, runs)
