# Runs cut at the ends of their columns, and runs built up again from left to right.
#
# A run gives at most three spans: the rest of its first column, the whole columns after that, and the start of its
# last. So a span is either one column wide, or is alone in its columns, and their number follows that of the runs.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs, reserve


# `right` and `bottom` are just outside.
cdef struct Span:
    uint32_t left
    uint32_t right
    uint32_t top
    uint32_t bottom


cdef inline int split(const Runs& runs, vector[Span]& spans) except -1 nogil:
    """Give the spans of canonical runs, in their order."""
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef uint32_t height = runs.height, column = 0, column_start = 0, top, bottom, is_next
    cdef Py_ssize_t i
    spans.resize(runs.count // 2)
    cdef Span* span = spans.data()
    cdef Py_ssize_t done
    for i in range(runs.count // 2):
        # The next run is nearly always in this column or the next, which spares the division.
        is_next = ends[2 * i] - column_start >= height
        column += is_next
        column_start += height & -is_next
        if ends[2 * i] - column_start >= height:
            column = ends[2 * i] // height
            column_start = column * height
        top = ends[2 * i] - column_start
        bottom = ends[2 * i + 1] - column_start
        if bottom <= height:
            span[0] = Span(column, column + 1, top, bottom)
            span += 1
            continue
        done = span - spans.data()
        spans.resize(spans.size() + 2)
        span = _split_long_run(column, top, bottom, height, spans.data() + done)
    spans.resize(span - spans.data())
    return 0


cdef inline Span* _split_long_run(uint32_t column, uint32_t top, uint32_t end, uint32_t height,
                                  Span* span) noexcept nogil:
    """`end` counts from the top of the first column."""
    cdef uint32_t last = column + end // height
    if top:
        span[0] = Span(column, column + 1, top, height)
        span += 1
        column += 1
    if column < last:
        span[0] = Span(column, last, 0, height)
        span += 1
    if end % height:
        span[0] = Span(last, last + 1, 0, end % height)
        span += 1
    return span


cdef inline Py_ssize_t column_end(const vector[Span]& spans, Py_ssize_t first) noexcept nogil:
    """Find the first span that lies to the right of this one."""
    cdef const Span* span = spans.const_data()
    cdef Py_ssize_t stop = first + 1
    while stop < <Py_ssize_t>spans.size() and span[stop].left == span[first].left:
        stop += 1
    return stop


cdef inline int begin(Runs& runs, uint64_t height, uint64_t width, Py_ssize_t most_ends) except -1 nogil:
    """Start an empty mask, with room for this many ends of runs."""
    runs.height, runs.width, runs.count = height, width, 0
    return reserve(runs, most_ends + 1)


cdef inline void toggle(Runs& runs, uint32_t position) noexcept nogil:
    """Change the value from this pixel on. Two changes at one place cancel."""
    if runs.count and runs.ends[runs.count - 1] == position:
        runs.count -= 1
    else:
        runs.ends[runs.count] = position
        runs.count += 1


cdef inline void add_run(Runs& runs, uint32_t start, uint32_t stop) noexcept nogil:
    """Add foreground that is not empty, and that starts where the last stopped or later."""
    toggle(runs, start)
    runs.ends[runs.count] = stop
    runs.count += 1


cdef inline int64_t runs_in(Span span, uint32_t height) noexcept nogil:
    return 1 if span.bottom - span.top == height else span.right - span.left


cdef inline void add_span(Runs& runs, Span span) noexcept nogil:
    """Add a span that is not empty, and is of any width. It needs room for two ends for each of its `runs_in`."""
    cdef uint32_t height = runs.height, column
    if span.right - span.left == 1 or span.bottom - span.top == height:
        add_run(runs, span.left * height + span.top, (span.right - 1) * height + span.bottom)
        return
    for column in range(span.left, span.right):
        add_run(runs, column * height + span.top, column * height + span.bottom)


cdef inline int finish(Runs& runs) except -1 nogil:
    """End the last run at the last pixel."""
    cdef uint32_t pixels = runs.height * runs.width
    if runs.count == 0 or runs.ends[runs.count - 1] != pixels:
        reserve(runs, runs.count + 1)
        runs.ends[runs.count] = pixels
        runs.count += 1
    return 0
