from libc.stdint cimport uint8_t


cdef extern from "masks/pixel_runs.h" namespace "hotcoco" nogil:
    enum: STRETCH
    enum: COLOUR_STRETCH
    Py_ssize_t find_colour_changes(const uint8_t* pixels, Py_ssize_t remaining, int* offsets) noexcept
    Py_ssize_t find_differences(const uint8_t* a, const uint8_t* b, Py_ssize_t length, int* offsets) noexcept
    Py_ssize_t find_changes(const uint8_t* a, Py_ssize_t a_size, const uint8_t* b, Py_ssize_t b_size, Py_ssize_t length,
                            int* offsets) noexcept
    Py_ssize_t skip_repeats(const uint8_t* bytes, Py_ssize_t length) noexcept
