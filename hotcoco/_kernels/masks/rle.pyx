# Run-length masks: COCO's string form, and set operations on the runs.
#
# From the fourth count on, the string stores the difference from the count two places back. Each
# value is in two's complement, five bits a character, lowest first, offset by 48. Bit 0x20 says
# that more follows, and in a value's last character bit 0x10 is the sign.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport upper_bound

from hotcoco._kernels.common.cpu cimport dispatch_avx2, use_avx2
from hotcoco._kernels.masks.counts_text cimport DIGIT, LONGEST_VALUE, MORE, SIGN, write_string


cdef extern from "masks/rle_avx2.h" namespace "hotcoco" nogil:
    Py_ssize_t read_wide(const char* text, Py_ssize_t length, bint escaped, uint64_t pixels, uint32_t* ends) noexcept


cdef enum:
    SHIFT_LIMIT = 55  # A value with more bits than this could overflow the sums.


cdef dict PROBLEMS = {
    STOPS_SHORT: "counts stop short of the mask's size. Check that 'size' is that of the mask that was encoded",
    ILLEGAL_CHARACTER: "counts hold an illegal character, or are cut off",
    NEGATIVE_RUN: "counts hold a negative run",
    OVERRUN: "counts overrun the mask's size",
    BAD_COORDINATE: "a coordinate is NaN, infinite or beyond ±10^7",
}


cdef str problem_of(int status, const char* text, Py_ssize_t length):
    """Put a Status into words. `text` is NULL unless the counts were a string."""
    if text != NULL and text[:min(2, length)] in (b"b'", b'b"'):
        return "counts start with b', so they were saved through str(bytes): use counts.decode() instead"
    return PROBLEMS[status]


cdef int read_string(const char* text, Py_ssize_t length, bint escaped, Runs& runs) except -1 nogil:
    """`escaped` text comes straight from a JSON file, where each backslash is doubled."""
    reserve(runs, length + 8)
    cdef uint64_t pixels = runs.height * runs.width
    runs.count = read_wide(text, length, escaped, pixels, runs.ends.data())
    if runs.count < 0:
        return _read_characters(text, length, escaped, runs)
    return SOUND if runs.ends[runs.count - 1] == pixels else STOPS_SHORT


cdef int _read_characters(const char* text, Py_ssize_t length, bint escaped, Runs& runs) noexcept nogil:
    cdef const uint8_t* at = <const uint8_t*>text
    cdef const uint8_t* end = at + length
    cdef uint32_t* ends = runs.ends.data()
    cdef uint64_t pixels = runs.height * runs.width, position = 0
    cdef int64_t value, last = 0, before_last = 0
    cdef Py_ssize_t count = 0
    cdef uint32_t code
    cdef int shift
    runs.count = 0
    while at < end:
        code = at[0] - <uint32_t>FIRST_CHARACTER
        at += 1
        value, shift = 0, 0
        while code >= MORE:
            if code > LAST_CHARACTER - FIRST_CHARACTER or shift >= SHIFT_LIMIT:
                return ILLEGAL_CHARACTER
            at += escaped & (code == c'\\' - FIRST_CHARACTER)
            if at >= end:
                return ILLEGAL_CHARACTER
            value += <int64_t>(code & DIGIT) << shift
            shift += 5
            code = at[0] - <uint32_t>FIRST_CHARACTER
            at += 1
        value += <int64_t>(<uint64_t>(<int64_t>(code ^ SIGN) - SIGN) << shift)
        if count > 2:
            value += before_last
        if <uint64_t>value > pixels - position:
            return NEGATIVE_RUN if value < 0 else OVERRUN
        before_last, last = last, value
        position += value
        ends[count] = position
        count += 1
    runs.count = count
    return SOUND if position == pixels else STOPS_SHORT


cdef int read_counts(const double* counts, Py_ssize_t length, Runs& runs) except -1 nogil:
    reserve(runs, length + 1)
    cdef uint64_t pixels = runs.height * runs.width, position = 0
    cdef Py_ssize_t i
    runs.count = 0
    for i in range(length):
        if not counts[i] >= 0:
            return NEGATIVE_RUN
        if counts[i] >= <double>(pixels - position + 1):
            return OVERRUN
        position += <uint64_t>counts[i]
        runs.ends[i] = position
    runs.count = length
    return SOUND if position == pixels else STOPS_SHORT


cdef dict to_dict(const Runs& runs):
    cdef char* text = <char*>PyMem_Malloc(runs.count * LONGEST_VALUE + 1)
    if text == NULL:
        raise MemoryError
    try:
        counts = PyBytes_FromStringAndSize(text, write_string(runs, text))
    finally:
        PyMem_Free(text)
    return {"size": [runs.height, runs.width], "counts": counts}


cdef int pad(Runs& runs) except -1 nogil:
    """Fill the rest of the mask with background."""
    cdef uint64_t pixels = runs.height * runs.width
    if runs.count and runs.ends[runs.count - 1] == pixels:
        return 0
    reserve(runs, runs.count + 1)
    runs.count |= 1
    runs.ends[runs.count - 1] = pixels
    return 0


cdef inline Py_ssize_t _append(uint32_t* ends, Py_ssize_t count, uint32_t start, uint32_t stop) noexcept nogil:
    """Add a foreground run that starts no earlier than the last one did, joining them if they touch."""
    if start >= stop:
        return count
    if count and start <= ends[count - 1]:
        ends[count - 1] = max(ends[count - 1], stop)
        return count
    ends[count], ends[count + 1] = start, stop
    return count + 2


cdef int combine(const Runs& a, const Runs& b, bint intersect, Runs& out) except -1 nogil:
    """The union or intersection of two masks of one size."""
    reserve(out, a.count + b.count + 1)
    cdef const uint32_t* p = a.ends.const_data()
    cdef const uint32_t* q = b.ends.const_data()
    cdef const uint32_t* p_end = p + (a.count & ~1)
    cdef const uint32_t* q_end = q + (b.count & ~1)
    cdef uint32_t* ends = out.ends.data()
    cdef Py_ssize_t count = 0
    if intersect:
        while p < p_end and q < q_end:
            count = _append(ends, count, max(p[0], q[0]), min(p[1], q[1]))
            if p[1] < q[1]:
                p += 2
            else:
                q += 2
    else:
        while p < p_end or q < q_end:
            if q == q_end or (p < p_end and p[0] < q[0]):
                count = _append(ends, count, p[0], p[1])
                p += 2
            else:
                count = _append(ends, count, q[0], q[1])
                q += 2
    out.count, out.height, out.width = count, a.height, a.width
    return pad(out)


cdef uint64_t pixel_count(const Runs& runs) noexcept nogil:
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef uint32_t total = 0
    cdef Py_ssize_t i
    for i in range(runs.count // 2):
        total += ends[2 * i + 1] - ends[2 * i]
    return total


cdef inline const uint32_t* _first_run_past(const Runs& runs, uint32_t position) noexcept nogil:
    cdef uint32_t* ends = <uint32_t*>runs.ends.const_data()
    return ends + ((upper_bound(ends, ends + runs.count, position) - ends) & ~1)


cdef inline uint32_t _pixels_between(const Runs& runs, uint32_t first, uint32_t last) noexcept nogil:
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef uint32_t total = 0
    cdef Py_ssize_t i
    for i in range(runs.count // 2):
        total += min(max(ends[2 * i + 1], first), last) - min(max(ends[2 * i], first), last)
    return total


cdef inline void _most_shared_pixels(const Runs* a, const Runs* b, uint64_t* most) noexcept nogil:
    cdef const uint32_t* p = a.ends.const_data()
    cdef const uint32_t* q = b.ends.const_data()
    cdef uint32_t first = max(p[0], q[0]), last = min(p[(a.count & ~1) - 1], q[(b.count & ~1) - 1])
    most[0] = min(_pixels_between(a[0], first, last), _pixels_between(b[0], first, last))


cdef uint64_t most_shared_pixels(const Runs& a, const Runs& b) noexcept nogil:
    """A bound for two masks that are not empty: the fewer of their pixels in the stretch that both span."""
    cdef uint64_t most
    dispatch_avx2(_most_shared_pixels, &a, &b, &most)
    return most


cdef inline void _shared_by_blocks(const uint32_t** p_at, const uint32_t* p_end, const uint32_t** q_at,
                                   const uint32_t* q_end, uint64_t* total) noexcept nogil:
    """Overlap eight runs with eight at a time, all against all, and move past the eight that end first.

    That is more arithmetic, but in vectors and with fewer branches, which is faster on COCO's masks.
    """
    cdef const uint32_t* p = p_at[0]
    cdef const uint32_t* q = q_at[0]
    cdef uint32_t sums[8]
    cdef uint32_t start, stop
    cdef int i, j
    for i in range(8):
        sums[i] = 0
    while p_end - p >= 16 and q_end - q >= 16:
        for i in range(8):
            for j in range(8):
                start, stop = max(p[2 * i], q[2 * j]), min(p[2 * i + 1], q[2 * j + 1])
                sums[i] += max(start, stop) - start
        p, q = p + 16 * (p[15] <= q[15]), q + 16 * (q[15] <= p[15])
    for i in range(8):
        total[0] += sums[i]
    p_at[0], q_at[0] = p, q


cdef uint64_t shared_pixels(const Runs& a, const Runs& b) noexcept nogil:
    if a.count < 2 or b.count < 2:
        return 0
    cdef const uint32_t* p = _first_run_past(a, b.ends.const_data()[0])
    cdef const uint32_t* q = _first_run_past(b, a.ends.const_data()[0])
    cdef const uint32_t* p_end = a.ends.const_data() + (a.count & ~1)
    cdef const uint32_t* q_end = b.ends.const_data() + (b.count & ~1)
    cdef uint64_t total = 0
    cdef int64_t overlap
    if use_avx2():
        dispatch_avx2(_shared_by_blocks, &p, p_end, &q, q_end, &total)
    while p < p_end and q < q_end:
        overlap = <int64_t>min(p[1], q[1]) - <int64_t>max(p[0], q[0])
        total += overlap if overlap > 0 else 0
        if p[1] < q[1]:
            p += 2
        else:
            q += 2
    return total


cdef PixelBox bounding_box(const Runs& runs) noexcept nogil:
    """The tight box, with `right` and `bottom` just outside it. All zero for an empty mask."""
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef int64_t height = runs.height, top = height, bottom = 0, first = -1, last = 0, column_start = 0, start
    cdef Py_ssize_t i
    for i in range(runs.count // 2):
        start = ends[2 * i]
        if start == ends[2 * i + 1]:
            continue
        last = ends[2 * i + 1]
        first = start if first < 0 else first
        # The next run is nearly always in this column or the next, which spares the division.
        column_start += height if start - column_start >= height else 0
        if start - column_start >= height:
            column_start = start - start % height
        top = min(top, start - column_start)
        bottom = max(bottom, last - column_start)
    if first < 0:
        return PixelBox(0, 0, 0, 0)
    if bottom > height:  # A run wraps into the next column, so it touches both edges.
        top, bottom = 0, height
    return PixelBox(first // height, top, (last - 1) // height + 1, bottom)
