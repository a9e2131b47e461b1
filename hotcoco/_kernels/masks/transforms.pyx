# Moving, flipping, resizing and subtracting masks. Each but the last maps spans to spans.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.spans cimport Span, add_run, add_span, begin, column_end, finish, runs_in, split
from hotcoco._kernels.masks.stacks cimport Output, Stack, require_few_runs, require_size

from hotcoco._utils.errors import InputError

cdef int64_t FAR_AWAY = 2**33  # A mask that is moved further than this misses any image.


cdef inline uint32_t _clip(int64_t value, int64_t limit) noexcept nogil:
    return min(max(value, 0), limit)


cdef int _move(vector[Span]& spans, int64_t x, int64_t y, uint32_t height, uint32_t width, Runs& out) except -1 nogil:
    cdef Span* kept = spans.data()
    cdef Span span
    cdef int64_t count = 0
    for span in spans:
        span.left, span.right = _clip(span.left + x, width), _clip(span.right + x, width)
        span.top, span.bottom = _clip(span.top + y, height), _clip(span.bottom + y, height)
        if span.left < span.right and span.top < span.bottom:
            count += 2 * runs_in(span, height)
            kept[0] = span
            kept += 1
    spans.resize(kept - spans.data())
    require_few_runs(count)
    begin(out, height, width, count)
    for span in spans:
        add_span(out, span)
    return finish(out)


def move(Stack stack not None, int64_t x, int64_t y, uint64_t height, uint64_t width):
    """The masks with their corner at (x, y) in an image of this size."""
    cdef Output output = Output.__new__(Output)
    cdef vector[Span] spans
    cdef Runs runs
    cdef size_t row
    require_size(height, width)
    x, y = min(max(x, -FAR_AWAY), FAR_AWAY), min(max(y, -FAR_AWAY), FAR_AWAY)
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            split(runs, spans)
            _move(spans, x, y, height, width, runs)
            output.add(runs)
    return output.result(stack.is_one)


cdef int _turn_upside_down(Runs& runs, vector[Span]& spans) except -1 nogil:
    split(runs, spans)
    begin(runs, runs.height, runs.width, 2 * spans.size())
    cdef uint32_t height = runs.height
    cdef Py_ssize_t first = 0, stop, i
    cdef Span span
    while first < <Py_ssize_t>spans.size():
        stop = column_end(spans, first)
        for i in range(stop - 1, first - 1, -1):
            span = spans[i]
            add_run(runs, (span.left + 1) * height - span.bottom, span.right * height - span.top)
        first = stop
    return finish(runs)


cdef int _turn_around(const Runs& runs, Runs& out) except -1 nogil:
    """Rotate by half a turn, which reads the pixels backwards."""
    cdef Py_ssize_t i, count = runs.count & ~1
    cdef uint32_t pixels = runs.height * runs.width
    begin(out, runs.height, runs.width, count)
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef uint32_t* turned = out.ends.data()
    for i in range(count):
        turned[i] = pixels - ends[count - 1 - i]
    out.count = count
    return finish(out)


def flip(Stack stack not None, bint mirrors):
    cdef Output output = Output.__new__(Output)
    cdef vector[Span] spans
    cdef Runs runs, mirrored
    cdef size_t row
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            _turn_upside_down(runs, spans)
            if mirrors:
                _turn_around(runs, mirrored)
                output.add(mirrored)
            else:
                output.add(runs)
    return output.result(stack.is_one)


cdef inline uint32_t _scaled(uint64_t edge, uint64_t old, uint64_t new) noexcept nogil:
    """The first new row or column whose centre lies at or past an edge of the old ones."""
    return (edge * new + (old - 1) // 2) // old


cdef int _resize(Runs& runs, uint32_t height, uint32_t width, vector[Span]& spans) except -1 nogil:
    split(runs, spans)
    cdef Span* kept = spans.data()
    cdef Span span
    cdef int64_t count = 0
    for span in spans:
        span.left, span.right = _scaled(span.left, runs.width, width), _scaled(span.right, runs.width, width)
        if span.left == span.right:
            continue
        span.top, span.bottom = _scaled(span.top, runs.height, height), _scaled(span.bottom, runs.height, height)
        if span.top == span.bottom:
            continue
        if kept != spans.data() and (kept - 1).left == span.left and (kept - 1).bottom == span.top:  # The gap is gone.
            (kept - 1).bottom = span.bottom
        else:
            kept[0] = span
            kept += 1
    spans.resize(kept - spans.data())
    for span in spans:
        count += 2 * runs_in(span, height)
    require_few_runs(count)
    begin(runs, height, width, count)
    _add_wide_spans(spans, runs)
    return finish(runs)


cdef void _add_wide_spans(const vector[Span]& spans, Runs& runs) noexcept nogil:
    """Add spans of which several may share several columns."""
    cdef const Span* span = spans.const_data()
    cdef Py_ssize_t first = 0, stop, i
    cdef uint32_t column, height = runs.height
    while first < <Py_ssize_t>spans.size():
        stop = column_end(spans, first)
        if stop == first + 1:
            add_span(runs, span[first])
        else:
            for column in range(span[first].left, span[first].right):
                for i in range(first, stop):
                    add_run(runs, column * height + span[i].top, column * height + span[i].bottom)
        first = stop


def resize(Stack stack not None, uint64_t height, uint64_t width):
    cdef Output output = Output.__new__(Output)
    cdef vector[Span] spans
    cdef Runs runs
    cdef size_t row
    require_size(height, width)
    for row in range(stack.masks.size()):
        if height * width and not stack.masks[row].height * stack.masks[row].width:
            raise InputError(f"{stack.name_of(row)} has no pixels, so there is nothing to resize")
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            _resize(runs, height, width, spans)
            output.add(runs)
    return output.result(stack.is_one)


cdef int _subtract(const Runs& runs, Runs& other, Runs& out) except -1 nogil:
    cdef const uint32_t* run = runs.ends.const_data()
    cdef const uint32_t* last_run = run + (runs.count & ~1)
    cdef uint32_t* cuts = other.ends.data()
    cdef const uint32_t* last_cut = cuts + (other.count & ~1)
    cdef const uint32_t* cut = cuts + ((upper_bound(cuts, cuts + (other.count & ~1), run[0]) - cuts) & ~1)
    begin(out, runs.height, runs.width, runs.count + other.count)
    cdef uint32_t* end = out.ends.data()
    cdef uint32_t start
    while run < last_run:
        start = run[0]
        while cut < last_cut and cut[0] < run[1]:
            end[0], end[1] = start, cut[0]
            end += 2 * (start < cut[0])
            start = max(start, cut[1])
            if cut[1] > run[1]:  # It may cut the next run too.
                break
            cut += 2
        end[0], end[1] = start, run[1]
        end += 2 * (start < run[1])
        run += 2
    out.count = end - out.ends.data()
    return finish(out)


def subtract(Stack stack not None, Stack other not None):
    """`other` holds one mask."""
    cdef Output output = Output.__new__(Output)
    cdef Runs runs, cuts, rest
    cdef size_t row
    if other.masks.size() != 1:
        raise ValueError("exactly one mask can be subtracted")
    stack.require_size_of(other)
    with nogil:
        other.load(0, cuts)
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            _subtract(runs, cuts, rest)
            output.add(rest)
    return output.result(stack.is_one)
