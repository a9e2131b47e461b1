from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector


# A mask, read column by column. `ends` holds where each run ends, background first, so the
# foreground is [ends[0], ends[1]), [ends[2], ends[3]) and so on. Only the first `count` entries
# are in use: the vector never shrinks, so that one Runs serves many masks without allocating.
cdef cppclass Runs:
    vector[uint32_t] ends
    Py_ssize_t count
    uint64_t height
    uint64_t width


cdef struct PixelBox:
    int64_t left
    int64_t top
    int64_t right
    int64_t bottom


cdef enum Status:
    SOUND
    STOPS_SHORT
    ILLEGAL_CHARACTER
    NEGATIVE_RUN
    OVERRUN
    BAD_COORDINATE


cdef enum:
    FIRST_CHARACTER = 48
    LAST_CHARACTER = 111


cdef inline int reserve(Runs& runs, Py_ssize_t count) except -1 nogil:
    if <Py_ssize_t>runs.ends.size() < count:
        runs.ends.resize(count + count // 2)
    return 0


# The readers take the size from `runs`, and return a Status.
cdef int read_string(const char* text, Py_ssize_t length, bint escaped, Runs& runs) except -1 nogil
cdef int read_counts(const double* counts, Py_ssize_t length, Runs& runs) except -1 nogil
cdef str problem_of(int status, const char* text, Py_ssize_t length)
cdef dict to_dict(const Runs& runs)

cdef int pad(Runs& runs) except -1 nogil
cdef int combine(const Runs& a, const Runs& b, bint intersect, Runs& out) except -1 nogil
cdef uint64_t pixel_count(const Runs& runs) noexcept nogil
cdef uint64_t most_shared_pixels(const Runs& a, const Runs& b) noexcept nogil
cdef uint64_t shared_pixels(const Runs& a, const Runs& b) noexcept nogil
cdef PixelBox bounding_box(const Runs& runs) noexcept nogil
