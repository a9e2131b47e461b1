# Outlines along the edges of pixels.
#
# Span i has two level edges: 2i is its top, walked to the right, and 2i + 1 is its bottom, walked to the left. So an
# outline runs clockwise on the screen, with the mask on its right. From the end of one edge it goes straight up or
# down to the start of the next. Linking the edges in this way gives a ring for each part, and one for each hole.
#
# A hole is then joined to the ring above it by a slit of no width, up from its first corner. That only swaps two links.
# COCO's rasteriser sees level edges alone, so it draws the very same pixels.

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.untracking cimport untrack
from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.spans cimport Span, column_end, split
from hotcoco._kernels.masks.stacks cimport Stack, require_few_runs

cdef enum:
    NO_RING = 0  # Rings count from 1.
    FREE_SPLITS = 16


cdef struct Corner:
    uint32_t x
    uint32_t y
    uint32_t ring
    bint is_kept


cdef cppclass Outlines:
    vector[Span] spans
    vector[uint32_t] following  # For each edge, the next.
    vector[uint32_t] above  # For each edge, the nearest higher one that ends on the same upright line.
    vector[uint32_t] ring_of
    vector[uint8_t] enters_slit
    vector[uint32_t] first_edges  # Of each part.
    uint32_t num_rings
    vector[Corner] corners
    vector[size_t] polygon_ends


cdef inline uint32_t _level(const Span* spans, uint32_t edge) noexcept nogil:
    return spans[edge >> 1].bottom if edge & 1 else spans[edge >> 1].top


cdef inline uint64_t _rank(const Span* spans, uint32_t edge) noexcept nogil:
    """At one level a bottom comes before a top, which keeps apart the pixels that meet at a corner."""
    return 2 * <uint64_t>_level(spans, edge) + (~edge & 1)


cdef void _link(Outlines& outlines, uint32_t left, uint32_t left_stop, uint32_t right,
                uint32_t right_stop) noexcept nogil:
    """Link the edges that meet an upright line from its two sides. Sorted by level, they come in pairs."""
    cdef const Span* spans = outlines.spans.data()
    cdef uint32_t arriving = 0, leaving = 0, last_arriving = 0
    cdef uint32_t edge
    cdef bint is_left
    while left < left_stop or right < right_stop:
        for _ in range(2):
            is_left = right == right_stop or (left < left_stop and _rank(spans, left) <= _rank(spans, right))
            edge = left if is_left else right
            left += is_left
            right += not is_left
            if is_left != <bint>(edge & 1):  # A top from the left, or a bottom from the right.
                arriving = edge
            else:
                leaving = edge
        outlines.following[arriving] = leaving
        outlines.above[arriving] = last_arriving
        last_arriving = arriving


cdef int _link_columns(Outlines& outlines) except -1 nogil:
    cdef uint32_t count = outlines.spans.size(), before = 0, first = 0, stop
    outlines.following.resize(2 * count)
    outlines.above.resize(2 * count)
    while first < count:
        stop = column_end(outlines.spans, first)
        if outlines.spans[before].right != outlines.spans[first].left:
            _link(outlines, 2 * before, 2 * first, 0, 0)
            before = first
        _link(outlines, 2 * before, 2 * first, 2 * first, 2 * stop)
        before, first = first, stop
    _link(outlines, 2 * before, 2 * first, 0, 0)
    return 0


cdef int _find_rings(Outlines& outlines) except -1 nogil:
    """A ring whose first edge is a top goes around a part. The others are holes, and get their slits."""
    cdef uint32_t* following = outlines.following.data()
    cdef uint32_t first, edge, above, count = outlines.following.size()
    cdef vector[uint32_t] holes
    outlines.ring_of.assign(count, <uint32_t>NO_RING)
    outlines.enters_slit.assign(count, <uint8_t>0)
    outlines.num_rings = 0
    for first in range(count):
        if outlines.ring_of[first] != NO_RING:
            continue
        outlines.num_rings += 1
        edge = first
        while outlines.ring_of[edge] == NO_RING:
            outlines.ring_of[edge] = outlines.num_rings
            edge = following[edge]
        if first & 1:
            holes.push_back(first)
        else:
            outlines.first_edges.push_back(first)
    while not holes.empty():  # From below, since a slit may lead to the link that a higher one swaps.
        edge = holes.back()
        holes.pop_back()
        above = outlines.above[edge]
        following[edge], following[above] = following[above], following[edge]
        outlines.enters_slit[edge] = outlines.enters_slit[above] = True
    return 0


cdef int _walk(Outlines& outlines) except -1 nogil:
    """List each part's corners. The last is the top of its first span, and so the first corner comes after it."""
    cdef const Span* spans = outlines.spans.data()
    cdef uint32_t first, edge, following, x, y, next_y
    cdef bint is_slit
    outlines.corners.resize(2 * outlines.following.size())
    cdef Corner* corner = outlines.corners.data()
    for first in outlines.first_edges:
        edge = first
        while True:
            following = outlines.following[edge]
            x = spans[edge >> 1].left if edge & 1 else spans[edge >> 1].right
            y, next_y = _level(spans, edge), _level(spans, following)
            is_slit = outlines.enters_slit[edge]
            corner[0] = Corner(x, y, outlines.ring_of[edge], is_slit)
            corner[1] = Corner(x, next_y, outlines.ring_of[following], is_slit)
            corner += 2 * (y != next_y)
            edge = following
            if edge == first:
                break
        outlines.polygon_ends.push_back(corner - outlines.corners.data())
    outlines.corners.resize(corner - outlines.corners.data())
    return 0


cdef inline bint _is_further(Corner a, Corner b, int side) noexcept nogil:
    """Compare towards the left, top, right or bottom. Ties go clockwise, so that a ring's four extremes differ."""
    if side == 0:
        return a.x < b.x or (a.x == b.x and a.y < b.y)
    if side == 1:
        return a.y < b.y or (a.y == b.y and a.x > b.x)
    if side == 2:
        return a.x > b.x or (a.x == b.x and a.y > b.y)
    return a.y > b.y or (a.y == b.y and a.x < b.x)


cdef int _keep_extremes(Outlines& outlines) except -1 nogil:
    """With these, no part or hole shrinks to a line, and each keeps its box."""
    cdef Corner* corners = outlines.corners.data()
    cdef vector[Py_ssize_t] extremes
    cdef Py_ssize_t i
    cdef Py_ssize_t* extreme
    cdef int side
    extremes.assign(4 * <size_t>outlines.num_rings, <Py_ssize_t>-1)
    for i in range(<Py_ssize_t>outlines.corners.size()):
        extreme = &extremes[4 * <size_t>(corners[i].ring - 1)]
        for side in range(4):
            if extreme[side] < 0 or _is_further(corners[i], corners[extreme[side]], side):
                extreme[side] = i
    for i in extremes:
        corners[i].is_kept = True
    return 0


cdef inline double _squared_distance(Corner point, Corner start, Corner end) noexcept nogil:
    """From a point to a segment."""
    cdef double across = <double>end.x - start.x, down = <double>end.y - start.y
    cdef double x = <double>point.x - start.x, y = <double>point.y - start.y
    cdef double along = x * across + y * down, squared_length = across * across + down * down
    if along <= 0:
        return x * x + y * y
    if along >= squared_length:
        return (x - across) * (x - across) + (y - down) * (y - down)
    return (x * down - y * across) * (x * down - y * across) / squared_length


cdef void _keep_between(Corner start, Corner* corners, Py_ssize_t last, double tolerance, int depth) noexcept nogil:
    """Douglas and Peucker's rule, for the corners that lead from `start` to `corners[last]`.

    On a comb or a spiral it would split off a corner at a time, which is quadratic. So deep down it halves.
    """
    cdef Py_ssize_t i, furthest = -1
    cdef double distance, most = tolerance * tolerance
    for i in range(last):
        distance = _squared_distance(corners[i], start, corners[last])
        if distance > most:
            most, furthest = distance, i
    if furthest < 0:
        return
    if depth >= FREE_SPLITS:
        furthest = last // 2
    corners[furthest].is_kept = True
    _keep_between(start, corners, furthest, tolerance, depth + 1)
    _keep_between(corners[furthest], corners + furthest + 1, last - furthest - 1, tolerance, depth + 1)


cdef int _simplify(Outlines& outlines, double tolerance) except -1 nogil:
    _keep_extremes(outlines)
    cdef Corner* corners = outlines.corners.data()
    cdef size_t polygon, i, first = 0, stop, count = 0
    cdef Corner start
    for stop in outlines.polygon_ends:
        start = corners[stop - 1]  # It is the leftmost, so it is kept.
        for i in range(first, stop):
            if corners[i].is_kept:
                _keep_between(start, corners + first, i - first, tolerance, 0)
                start, first = corners[i], i + 1
    first = 0
    for polygon in range(outlines.polygon_ends.size()):
        stop = outlines.polygon_ends[polygon]
        for i in range(first, stop):
            corners[count] = corners[i]
            count += corners[i].is_kept
        outlines.polygon_ends[polygon] = count
        first = stop
    return 0


cdef inline object _number(uint32_t value, vector[PyObject*]& made):
    """Making floats would take most of the time, so those in the polygons so far are used again."""
    cdef PyObject** slot = &made[value & (made.size() - 1)]
    if slot[0] != NULL and PyFloat_AS_DOUBLE(<object>slot[0]) == value:
        return <object>slot[0]
    cdef object number = <double>value
    slot[0] = <PyObject*>number
    return number


cdef list _coordinates(const Corner* corners, Py_ssize_t count, vector[PyObject*]& made):
    """Start from the last corner."""
    cdef list polygon = PyList_New(2 * count)
    cdef const Corner* corner
    cdef Py_ssize_t i
    for i in range(2 * count):
        corner = corners + (count - 1 if i < 2 else i // 2 - 1)
        number = _number(corner.y if i & 1 else corner.x, made)
        Py_INCREF(number)
        PyList_SET_ITEM(polygon, i, number)
    untrack(polygon)
    return polygon


def trace(Stack stack not None, double tolerance):
    """The polygons of the one mask in `stack`, from left to right."""
    cdef Outlines outlines
    cdef Runs runs
    cdef size_t first = 0, stop
    if stack.masks.size() != 1:
        raise ValueError("exactly one mask can be traced")
    with nogil:
        stack.load(0, runs)
        require_few_runs(runs.count)  # Edges are numbered in 32 bits.
        split(runs, outlines.spans)
        _link_columns(outlines)
        _find_rings(outlines)
        _walk(outlines)
        if tolerance > 0:
            _simplify(outlines, tolerance)
    cdef list polygons = []
    cdef vector[PyObject*] made  # By their lowest bits.
    cdef size_t slots = 1
    while slots <= min(<uint64_t>outlines.corners.size(), max(runs.height, runs.width)):
        slots *= 2
    made.resize(slots)
    for stop in outlines.polygon_ends:
        polygons.append(_coordinates(outlines.corners.data() + first, stop - first, made))
        first = stop
    return polygons
