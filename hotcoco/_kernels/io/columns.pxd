# The layout that the JSON reader and the dict reader both fill. Each field has a value and a kind
# for every annotation. The kernels read what is plain and flag the rest for Python to settle.

from libc.stdint cimport int64_t, uint32_t


cpdef enum Kind:
    ABSENT = 0
    INTEGER = 1  # Python's int, within 2^53.
    FLOAT = 2  # Python's float. In a list of numbers, also a mix of floats and ints.
    FLOAT32 = 3
    NUMERIC = 4  # Any other number, such as a NumPy scalar or a bool.
    UNPARSED = 5


# The kinds of the `segmentation` field in a file, besides ABSENT and UNPARSED.
cpdef enum MaskKind:
    POLYGON_TEXT = 1
    STRING_TEXT = 2
    COUNTS_TEXT = 3


# Where a file holds a mask's polygons or counts.
cdef struct Span:
    int64_t start
    int64_t length
    uint32_t height
    uint32_t width
