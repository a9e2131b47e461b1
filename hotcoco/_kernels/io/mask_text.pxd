# Checking the text of masks, which is most of the bytes of a file that has them. As in `json_scan`, each function
# gives the address after its token, or NULL.
#
# The usual text is recognised by rules on neighbouring characters, in loops without branches that the compiler
# vectorises. Any other goes through the loops that take one token at a time.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport strchr

from hotcoco._kernels.common.cpu cimport load_word, lowest_bit
from hotcoco._kernels.masks.rle cimport FIRST_CHARACTER, LAST_CHARACTER
from hotcoco._kernels.io.json_scan cimport (
    Text, bytes_above, bytes_below, bytes_equal, next_item, skip_number, skip_space,
)

cdef enum:
    BLOCK = 32


cdef inline uint8_t _is_digit(uint8_t character) noexcept nogil:
    return <uint8_t>(character - c'0') < 10


cdef inline uint8_t _fits_coordinates(Text at) noexcept nogil:
    """Whether this character can be one of a list of numbers like 1234.56, or shorter, given its neighbours."""
    cdef uint8_t before = _is_digit((at - 1)[0]), first = _is_digit(at[1]), second = _is_digit(at[2])
    cdef uint8_t third = _is_digit(at[3]), too_long = first & second & third & _is_digit(at[4])
    cdef uint8_t leading_zero = (at[0] == c'0') & first & (before ^ 1) & ((at - 1)[0] != c'.')
    cdef uint8_t decimals_end = first & (at[2] != c'.') & ((second & (third | (at[3] == c'.'))) ^ 1)
    return (_is_digit(at[0]) & ((leading_zero | too_long) ^ 1) | (at[0] == c'.') & before & decimals_end
            | (at[0] == c',') & before | (at[0] == c' ') & ((at - 1)[0] == c','))


cdef inline bint _are_coordinates(Text start, Text stop, Py_ssize_t* count) noexcept nogil:
    cdef uint8_t misfits = 0, commas, i, inside
    count[0] = 1
    while start < stop:
        commas, inside = 0, min(stop - start, <Py_ssize_t>BLOCK)
        for i in range(<uint8_t>BLOCK):
            misfits |= (i < inside) & (_fits_coordinates(start + i) ^ 1)
            commas += (i < inside) & (start[i] == c',')
        count[0] += commas
        start += BLOCK
    return not misfits and _is_digit((stop - 1)[0])


cdef inline Text skip_numbers(Text at, Py_ssize_t* count) noexcept nogil:
    """An array of numbers."""
    count[0] = 0
    if at[0] != c'[':
        return NULL
    cdef Text end = <Text>strchr(<const char*>at, c']')
    if end != NULL and _are_coordinates(at + 1, end, count):
        return end + 1
    at, count[0] = skip_space(at + 1), 0
    while at != NULL and at[0] != c']':
        at = next_item(skip_number(at), c']')
        count[0] += 1
    return <Text>NULL if at == NULL else at + 1


cdef inline Text skip_polygons(Text at) noexcept nogil:
    """A list of parts whose first has more than two points."""
    cdef Py_ssize_t count, fewest = 5
    at = skip_space(at + 1)
    while at != NULL and (fewest or at[0] != c']'):
        at = next_item(skip_numbers(at, &count), c']')
        if count < fewest:
            return NULL
        fewest = 0
    return <Text>NULL if at == NULL else at + 1


cdef inline bint _are_usual_counts(Text start, Text stop) noexcept nogil:
    """Whether all are of the RLE alphabet, with each backslash beside exactly one other."""
    cdef uint8_t misfits = 0, i, inside, stray
    while start < stop:
        inside = min(stop - start, <Py_ssize_t>BLOCK)
        for i in range(<uint8_t>BLOCK):
            stray = (start[i] == c'\\') & ((start[i - 1] == c'\\') ^ (start[i + 1] != c'\\'))
            stray |= <uint8_t>(start[i] - FIRST_CHARACTER) > LAST_CHARACTER - FIRST_CHARACTER
            misfits |= (i < inside) & stray
        start += BLOCK
    return not misfits


cdef inline Text skip_counts_string(Text at) noexcept nogil:
    """A string of the RLE alphabet, in which only the backslash is escaped."""
    cdef uint64_t word, special
    at += 1
    cdef Text end = <Text>strchr(<const char*>at, c'"')
    if end != NULL and _are_usual_counts(at, end):
        return end + 1
    while True:
        word = load_word(at)
        special = bytes_below(word, FIRST_CHARACTER) | bytes_above(word, LAST_CHARACTER) | bytes_equal(word, c'\\')
        if not special:
            at += 8
            continue
        at += lowest_bit(special) >> 3
        if at[0] != c'\\' or at[1] != c'\\':
            return at + 1 if at[0] == c'"' else <Text>NULL
        at += 2
