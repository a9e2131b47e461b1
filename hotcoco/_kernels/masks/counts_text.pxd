# Writing COCO's string of counts. rle.pyx describes the form.
#
# The lengths of neighbouring values cannot be predicted, so a block of values is first spelled in vectors, four
# characters each, and then the spellings are laid down overlapping, without a branch.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from hotcoco._kernels.common.cpu cimport dispatch_avx2
from hotcoco._kernels.masks.rle cimport FIRST_CHARACTER, Runs


cdef enum:
    MORE = 0x20
    SIGN = 0x10
    DIGIT = 0x1F
    LONGEST_VALUE = 7  # Characters, for a difference of two 32-bit counts.
    VALUES_IN_A_BLOCK = 256


cdef inline char* _write_value(int64_t value, char* text) noexcept nogil:
    while <uint64_t>(value + SIGN) > DIGIT:
        text[0] = FIRST_CHARACTER + MORE + (value & DIGIT)
        text += 1
        value >>= 5
    text[0] = FIRST_CHARACTER + (value & DIGIT)
    return text + 1


cdef inline int64_t _stored_value(const uint32_t* ends, Py_ssize_t i) noexcept nogil:
    cdef int64_t run = ends[i] - ends[i - 1] if i else ends[0]
    return run - (ends[i - 2] - ends[i - 3]) if i > 2 else run


cdef inline void _spell(const uint32_t* ends, Py_ssize_t count, uint32_t* words, uint32_t* lengths) noexcept nogil:
    """Give the first four characters of each value, and its length, with 5 for any longer one."""
    cdef Py_ssize_t i
    cdef uint32_t value, digits, second, third, fourth
    cdef int32_t magnitude
    for i in range(count):
        value = (ends[i] - ends[i - 1]) - (ends[i - 2] - ends[i - 3])
        magnitude = <int32_t>value ^ (<int32_t>value >> 31)
        second = magnitude >= 0x10
        third = magnitude >= 0x200
        fourth = magnitude >= 0x4000
        digits = (value & 0x1F) | (value << 3 & 0x1F00) | (value << 6 & 0x1F0000) | (value << 9 & 0x1F000000)
        words[i] = digits + 0x30303030 + (second << 5) + (third << 13) + (fourth << 21)
        lengths[i] = 1 + second + third + fourth + (magnitude >= 0x80000)


cdef inline char* _write_block(const uint32_t* ends, Py_ssize_t first, Py_ssize_t count, char* text) noexcept nogil:
    cdef uint32_t words[VALUES_IN_A_BLOCK]
    cdef uint32_t lengths[VALUES_IN_A_BLOCK]
    cdef uint32_t word, length
    cdef Py_ssize_t i
    dispatch_avx2(_spell, ends + first, count, &words[0], &lengths[0])
    for i in range(count):
        word, length = words[i], lengths[i]
        if length > 4:
            text = _write_value(_stored_value(ends, first + i), text)
            continue
        text[0] = <uint8_t>word  # Compilers join the four into one store.
        text[1] = <uint8_t>(word >> 8)
        text[2] = <uint8_t>(word >> 16)
        text[3] = <uint8_t>(word >> 24)
        text += length
    return text


cdef inline Py_ssize_t write_string(const Runs& runs, char* text) noexcept nogil:
    """Return the length. `text` has room for the LONGEST_VALUE of every run."""
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef char* at = text
    cdef Py_ssize_t i, done = min(runs.count, <Py_ssize_t>3)
    if (runs.height * runs.width) >> 31:  # A difference may not fit in 32 bits.
        done = runs.count
    for i in range(done):
        at = _write_value(_stored_value(ends, i), at)
    while done < runs.count:
        at = _write_block(ends, done, min(runs.count - done, <Py_ssize_t>VALUES_IN_A_BLOCK), at)
        done += VALUES_IN_A_BLOCK
    return at - text
