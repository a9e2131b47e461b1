# Fixed-width text fields to doubles, correctly rounded.
#
# NumPy's own conversion holds the GIL and takes longer than all the tracking metrics together.
# A field that is not a plain number becomes NaN, for NumPy to convert or refuse. So does every
# field where the C++ library has no `from_chars` for doubles.

cimport numpy as cnp

cnp.import_array()


cdef extern from * nogil:
    """
    #include <charconv>
    #include <cmath>

    static inline double parse_field(const char* text, const char* end) {
    #if defined(__cpp_lib_to_chars) && !defined(HOTCOCO_WITHOUT_FROM_CHARS)
        while (text != end && *text == ' ') ++text;
        double value;
        const std::from_chars_result parsed = std::from_chars(text, end, value);
        if (parsed.ec == std::errc() && parsed.ptr != end && *parsed.ptr == 0) return value;
    #endif
        return NAN;
    }
    """
    double parse_field(const char* text, const char* end) noexcept


def plain_numbers(cnp.ndarray fields not None):
    """The value of each field in an array of zero-padded bytes, or NaN."""
    fields = cnp.PyArray_GETCONTIGUOUS(fields)
    cdef cnp.ndarray numbers = cnp.PyArray_EMPTY(cnp.PyArray_NDIM(fields), cnp.PyArray_DIMS(fields), cnp.NPY_DOUBLE, 0)
    cdef const char* text = cnp.PyArray_BYTES(fields)
    cdef double* values = <double*>cnp.PyArray_DATA(numbers)
    cdef Py_ssize_t count = cnp.PyArray_SIZE(fields), width = cnp.PyArray_ITEMSIZE(fields), i
    with nogil:
        for i in range(count):
            values[i] = parse_field(text + i * width, text + (i + 1) * width)
    return numbers
