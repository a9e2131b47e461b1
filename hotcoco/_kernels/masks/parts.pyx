# The connected parts of a mask: one sweep joins each span to those that it touches in the column before.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.spans cimport Span, add_span, begin, finish, split
from hotcoco._kernels.masks.stacks cimport Output, Stack


# Parts are numbered by their first pixels.
cdef cppclass Parts:
    vector[Span] spans
    vector[uint32_t] part_of  # For each span. During the sweep it is an earlier span of the same part.
    vector[uint32_t] areas
    vector[uint8_t] is_kept


cdef inline uint32_t _first_of_part(uint32_t* earlier, uint32_t span) noexcept nogil:
    while earlier[span] != span:
        earlier[span] = earlier[earlier[span]]
        span = earlier[span]
    return span


cdef void _join_neighbours(const Span* spans, uint32_t count, int64_t reach, uint32_t* earlier) noexcept nogil:
    """`reach` is 1 if spans that meet at a corner are joined, and else 0."""
    cdef uint32_t i, near = 0, j, own, other
    cdef Span span
    for i in range(count):
        span = spans[i]
        while spans[near].right < span.left:
            near += 1
        while spans[near].right == span.left and spans[near].bottom + reach <= span.top:
            near += 1
        earlier[i] = own = i
        j = near
        while spans[j].right == span.left and spans[j].top < span.bottom + reach:
            other = _first_of_part(earlier, j)
            earlier[max(own, other)] = min(own, other)
            own = min(own, other)
            j += 1


cdef int _find_parts(Parts& parts, bint joins_corners) except -1 nogil:
    cdef const Span* spans = parts.spans.data()
    cdef uint32_t i, count = parts.spans.size()
    parts.part_of.resize(count)
    parts.areas.clear()
    cdef uint32_t* part_of = parts.part_of.data()
    _join_neighbours(spans, count, joins_corners, part_of)
    for i in range(count):
        if part_of[i] == i:
            part_of[i] = parts.areas.size()
            parts.areas.push_back(0)
        else:
            part_of[i] = part_of[part_of[i]]
        parts.areas[part_of[i]] += (spans[i].right - spans[i].left) * (spans[i].bottom - spans[i].top)
    return 0


cdef int _add_largest_first(Parts& parts, Runs& runs, Output output) except -1 nogil:
    cdef uint32_t count = parts.spans.size(), part, span
    cdef vector[uint32_t] first_span, next_span
    cdef vector[uint64_t] ranking
    cdef uint64_t key
    first_span.assign(parts.areas.size(), count)
    next_span.resize(count)
    for span in reversed(range(count)):
        next_span[span] = first_span[parts.part_of[span]]
        first_span[parts.part_of[span]] = span
    for part in range(parts.areas.size()):
        ranking.push_back(<uint64_t>~parts.areas[part] << 32 | part)
    sort(ranking.begin(), ranking.end())
    for key in ranking:
        begin(runs, runs.height, runs.width, 2 * <Py_ssize_t>count)
        span = first_span[<uint32_t>key]
        while span < count:
            add_span(runs, parts.spans[span])
            span = next_span[span]
        finish(runs)
        output.add(runs)
    return 0


def components(Stack stack not None, bint joins_corners):
    """The parts of the one mask in `stack`."""
    cdef Output output = Output.__new__(Output)
    cdef Parts parts
    cdef Runs runs
    if stack.masks.size() != 1:
        raise ValueError("exactly one mask can be taken apart")
    with nogil:
        stack.load(0, runs)
        split(runs, parts.spans)
        _find_parts(parts, joins_corners)
        if parts.areas.size() == 1:
            output.add(runs)
        else:
            _add_largest_first(parts, runs, output)
    return output.result(False)


cdef int _invert(Runs& runs) except -1 nogil:
    if runs.ends[0] == 0:
        runs.ends.erase(runs.ends.begin())
        runs.count -= 1
    else:
        runs.ends.insert(runs.ends.begin(), <uint32_t>0)
        runs.count += 1
    return 0


cdef bint _has_a_gap(const vector[Span]& spans) noexcept nogil:
    """A hole lies between two spans of one column."""
    cdef size_t i
    for i in range(1, spans.size()):
        if spans[i].left == spans[i - 1].left:
            return True
    return False


cdef int _drop_small_parts(Runs& runs, Parts& parts, uint64_t least, bint keeps_edges) except -1 nogil:
    cdef size_t part, i, num_kept = 0
    cdef Span span
    parts.is_kept.resize(parts.areas.size())
    for part in range(parts.areas.size()):
        parts.is_kept[part] = parts.areas[part] >= least
        num_kept += parts.is_kept[part]
    if num_kept == parts.areas.size():
        return 0
    if keeps_edges:
        for i in range(parts.spans.size()):
            span = parts.spans[i]
            if span.left == 0 or span.top == 0 or span.right == runs.width or span.bottom == runs.height:
                parts.is_kept[parts.part_of[i]] = True
    begin(runs, runs.height, runs.width, 2 * parts.spans.size())
    for i in range(parts.spans.size()):
        if parts.is_kept[parts.part_of[i]]:
            add_span(runs, parts.spans[i])
    return finish(runs)


cdef int _fill_holes(Runs& runs, Parts& parts, uint64_t least, bint joins_corners) except -1 nogil:
    split(runs, parts.spans)
    if not _has_a_gap(parts.spans):
        return 0
    _invert(runs)
    split(runs, parts.spans)
    _find_parts(parts, joins_corners)
    _drop_small_parts(runs, parts, least, True)
    return _invert(runs)


def remove_small(Stack stack not None, uint64_t islands, uint64_t holes, bint joins_corners):
    cdef Output output = Output.__new__(Output)
    cdef Parts parts
    cdef Runs runs
    cdef size_t row
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            if holes > 1:
                _fill_holes(runs, parts, holes, not joins_corners)
            if islands > 1:
                split(runs, parts.spans)
                _find_parts(parts, joins_corners)
                _drop_small_parts(runs, parts, islands, False)
            output.add(runs)
    return output.result(stack.is_one)
