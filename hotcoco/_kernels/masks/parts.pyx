# The connected parts of a mask: one sweep joins each span to those that it touches in the column before.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.spans cimport Span, add_span, begin, column_end, finish, split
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
        own = i
        j = near
        while spans[j].right == span.left and spans[j].top < span.bottom + reach:
            other = _first_of_part(earlier, j)
            earlier[max(own, other)] = min(own, other)
            own = min(own, other)
            j += 1
        earlier[i] = own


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


# The gaps between the spans of each column. A hole is made of gaps alone, so the rest of the background is not needed.
cdef cppclass Gaps:
    Parts parts
    vector[uint32_t] span_above
    vector[uint32_t] open_ones  # Those that touch the rest of the background.


cdef inline bint _is_walled(Span gap, const Span* highest, const Span* lowest, int64_t reach) noexcept nogil:
    """Say whether a gap touches nothing above the highest span of a neighbouring column, or below its lowest."""
    return highest.top + reach <= gap.top and gap.bottom + reach <= lowest.bottom


cdef int _find_gaps(const vector[Span]& all_spans, int64_t reach, Gaps& gaps) except -1 nogil:
    cdef const Span* spans = all_spans.const_data()
    cdef Py_ssize_t before = 0, first = 0, stop, after, i, count = all_spans.size()
    cdef bint has_neighbours
    cdef Span gap
    gaps.parts.spans.clear()
    gaps.span_above.clear()
    gaps.open_ones.clear()
    stop = column_end(all_spans, 0) if count else 0
    while first < count:
        after = column_end(all_spans, stop) if stop < count else count
        has_neighbours = (spans[before].right == spans[first].left
                          and stop < count and spans[stop].left == spans[first].right)
        for i in range(first, stop - 1):
            gap = Span(spans[i].left, spans[i].right, spans[i].bottom, spans[i + 1].top)
            if not (has_neighbours and _is_walled(gap, spans + before, spans + first - 1, reach)
                    and _is_walled(gap, spans + stop, spans + after - 1, reach)):
                gaps.open_ones.push_back(gaps.parts.spans.size())
            gaps.parts.spans.push_back(gap)
            gaps.span_above.push_back(i)
        before, first, stop = first, stop, after
    return 0


cdef int _fill_holes(vector[Span]& spans, Gaps& gaps, uint64_t least, bint joins_corners) except -1 nogil:
    """Stretch the span above each gap of a small hole down to the next, and return whether there was one."""
    cdef size_t i
    cdef uint32_t gap
    cdef bint has_filled = False
    _find_gaps(spans, joins_corners, gaps)
    _find_parts(gaps.parts, joins_corners)
    _keep_large(gaps.parts, least)
    for gap in gaps.open_ones:
        gaps.parts.is_kept[gaps.parts.part_of[gap]] = True
    for i in range(gaps.span_above.size()):
        if not gaps.parts.is_kept[gaps.parts.part_of[i]]:
            spans[gaps.span_above[i]].bottom = gaps.parts.spans[i].bottom
            has_filled = True
    if has_filled:
        _join_touching(spans)
    return has_filled


cdef int _join_touching(vector[Span]& spans) except -1 nogil:
    cdef size_t i, last = 0
    for i in range(1, spans.size()):
        if spans[i].left == spans[last].left and spans[i].top == spans[last].bottom:
            spans[last].bottom = spans[i].bottom
        else:
            last += 1
            spans[last] = spans[i]
    spans.resize(last + 1)
    return 0


cdef int _keep_large(Parts& parts, uint64_t least) except -1 nogil:
    """Return whether any part is too small."""
    cdef size_t part
    cdef bint has_small = False
    parts.is_kept.resize(parts.areas.size())
    for part in range(parts.areas.size()):
        parts.is_kept[part] = parts.areas[part] >= least
        has_small |= parts.areas[part] < least
    return has_small


cdef int _remove_small(Runs& runs, Parts& parts, Gaps& gaps, uint64_t islands, uint64_t holes,
                       bint joins_corners) except -1 nogil:
    cdef bint has_holes = False, has_islands = False
    cdef size_t i
    split(runs, parts.spans)
    if holes > 1:
        has_holes = _fill_holes(parts.spans, gaps, holes, not joins_corners)
    if islands > 1:
        _find_parts(parts, joins_corners)
        has_islands = _keep_large(parts, islands)
    if not (has_holes or has_islands):
        return 0
    begin(runs, runs.height, runs.width, 2 * parts.spans.size())
    for i in range(parts.spans.size()):
        if not has_islands or parts.is_kept[parts.part_of[i]]:
            add_span(runs, parts.spans[i])
    return finish(runs)


def remove_small(Stack stack not None, uint64_t islands, uint64_t holes, bint joins_corners):
    cdef Output output = Output.__new__(Output)
    cdef Parts parts
    cdef Gaps gaps
    cdef Runs runs
    cdef size_t row
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            _remove_small(runs, parts, gaps, islands, holes, joins_corners)
            output.add(runs)
    return output.result(stack.is_one)
