# JSON's tokens. Each function takes the address of a token and returns the address after it, or
# NULL for anything that is not strict JSON. The text ends in PADDING zero bytes, which stop every
# loop and make it safe to look eight bytes ahead.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, strchr, strncmp

from hotcoco._kernels.common.cpu cimport load_word, lowest_bit

ctypedef const uint8_t* Text

cdef enum:
    PADDING = 16
    MAX_DEPTH = 500

cdef extern from "io/json_scan.h" nogil:
    const int LONGEST_NUMBER "hotcoco::LONGEST_NUMBER"
    double parse_double "hotcoco::parse_double"(const char* start, const char* stop) noexcept

cdef extern from * nogil:
    """
    static constexpr uint64_t EVERY_BYTE = 0x0101010101010101ULL, HIGH_BITS = EVERY_BYTE << 7;
    static constexpr double POWERS_OF_TEN[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
                                               1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    static constexpr uint64_t POWERS_OF_FIVE[] = {
        1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625, 1220703125,
        6103515625, 30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125, 95367431640625,
        476837158203125, 2384185791015625};
    """
    const uint64_t EVERY_BYTE
    const uint64_t HIGH_BITS
    const double POWERS_OF_TEN[23]  # Those that a double holds exactly.
    const uint64_t POWERS_OF_FIVE[23]


cdef struct Number:
    double value
    bint is_integer


cdef inline Text skip_space(Text at) noexcept nogil:
    at += at[0] == c' '
    while at[0] <= c' ' and (at[0] == c' ' or at[0] == c'\n' or at[0] == c'\r' or at[0] == c'\t'):
        at += 1
    return at


# The high bit of the result marks the bytes sought. Only the first mark is exact.
cdef inline uint64_t bytes_below(uint64_t word, uint8_t limit) noexcept nogil:
    return (word - EVERY_BYTE * limit) & ~word & HIGH_BITS


cdef inline uint64_t bytes_above(uint64_t word, uint8_t limit) noexcept nogil:
    return ((word + EVERY_BYTE * (127 - limit)) | word) & HIGH_BITS


cdef inline uint64_t bytes_equal(uint64_t word, uint8_t value) noexcept nogil:
    return bytes_below(word ^ (EVERY_BYTE * value), 1)


cdef inline int _leading_digits(uint64_t values) noexcept nogil:
    cdef uint64_t others = bytes_above(values, 9)
    return lowest_bit(others) >> 3 if others else 8


cdef inline Text _skip_digits(Text at) noexcept nogil:
    cdef int count = 8
    while count == 8:
        count = _leading_digits(load_word(at) ^ (EVERY_BYTE * c'0'))
        at += count
    return at


cdef inline Text _take_digits(Text at, uint64_t* total) noexcept nogil:
    """Append digits to `total`, eight at a time: neighbours are joined into pairs, fours and eights."""
    cdef uint64_t values
    cdef int count = 8
    while count == 8:
        values = load_word(at) ^ (EVERY_BYTE * c'0')
        count = _leading_digits(values)
        values = (values << 4 * (8 - count)) << 4 * (8 - count)
        values = (values * 10 + (values >> 8)) & 0x00FF00FF00FF00FFULL
        values = (values * 100 + (values >> 16)) & 0x0000FFFF0000FFFFULL
        values = (values * 10000 + (values >> 32)) & 0xFFFFFFFFULL
        total[0] = total[0] * (POWERS_OF_FIVE[count] << count) + values
        at += count
    return at


cdef inline bint _is_whole_part(Text start, Text stop) noexcept nogil:
    return stop > start and (start[0] != c'0' or stop == start + 1)


cdef inline Text skip_number(Text start) noexcept nogil:
    cdef Text digits = start + (start[0] == c'-')
    cdef Text at = _skip_digits(digits)
    if not _is_whole_part(digits, at):
        return NULL
    if at[0] == c'.':
        digits = at + 1
        at = _skip_digits(digits)
    if at[0] | 0x20 == c'e' and at > digits:
        digits = at + 1 + (at[1] == c'+' or at[1] == c'-')
        at = _skip_digits(digits)
    return at if at > digits and at - start <= LONGEST_NUMBER else <Text>NULL


cdef inline bint _divide_exactly(uint64_t digits, int places, double* value) noexcept nogil:
    """digits / 10^places, correctly rounded, or False in the rare cases that this cannot settle.

    Rounding `digits` to a double can put the quotient one step off. With the quotient as m * 2^e,
    the error is (digits * 2^(-e - places) - m * 5^places) / 5^places steps. That numerator is
    small, so arithmetic modulo 2^64 gives it exactly, and 5^places is odd, so there are no ties.
    """
    cdef uint64_t bits, fraction_bits = (<uint64_t>1 << 52) - 1
    value[0] = <double>digits / POWERS_OF_TEN[places]
    if digits == 0 or places == 0:
        return True
    memcpy(&bits, value, 8)
    cdef int shift = 1075 - <int>(bits >> 52) - places
    if shift < 0 or shift > 63 or ((bits + 2) & fraction_bits) <= 4:  # Steps change size at a power of two.
        return digits >> 53 == 0
    cdef int64_t step = POWERS_OF_FIVE[places]
    cdef int64_t error = 2 * <int64_t>((digits << shift) - ((bits & fraction_bits) + fraction_bits + 1) * step)
    bits += (error > step) - (error < -step)
    memcpy(value, &bits, 8)
    return -3 * step < error < 3 * step


cdef inline Text read_number(Text start, Number* number) noexcept nogil:
    cdef bint negative = start[0] == c'-'
    cdef Text first = start + negative
    cdef uint64_t digits = 0
    cdef Text point = _take_digits(first, &digits)
    cdef Text at = point
    cdef Py_ssize_t places = 0
    if point[0] == c'.':
        at = _take_digits(point + 1, &digits)
        places = at - point - 1
    number.is_integer = at == point and at[0] | 0x20 != c'e'
    if (_is_whole_part(first, point) and (places or at == point) and at[0] | 0x20 != c'e'
            and (point - first) - (first[0] == c'0') + places <= 19 and _divide_exactly(digits, places, &number.value)):
        if negative and (digits or not number.is_integer):  # The integer -0 is 0.
            number.value = -number.value
        return at
    at = skip_number(start)
    if at != NULL:
        number.value = parse_double(<const char*>start, <const char*>at)
    return at


cdef inline bint starts_number(Text at) noexcept nogil:
    return c'0' <= at[0] <= c'9' or at[0] == c'-'


cdef inline Text _skip_escape(Text at) noexcept nogil:
    cdef int i
    if at[1] != c'u':
        return at + 2 if at[1] and strchr(b'"\\/bfnrt', at[1]) else <Text>NULL
    for i in range(2, 6):
        if not (c'0' <= at[i] <= c'9' or c'a' <= at[i] | 0x20 <= c'f'):
            return NULL
    return at + 6


# What strings were seen to hold, as bits.
cdef enum:
    SAW_ESCAPE = 1
    SAW_NON_ASCII = 2


cdef inline Text skip_string(Text at, int* seen) noexcept nogil:
    cdef uint64_t word, special
    at += 1
    while at != NULL:
        word = load_word(at)
        special = bytes_equal(word, c'"') | bytes_equal(word, c'\\') | bytes_below(word, c' ') | (word & HIGH_BITS)
        if not special:
            at += 8
            continue
        at += lowest_bit(special) >> 3
        if at[0] == c'"':
            return at + 1
        if at[0] < c' ':
            return NULL
        seen[0] |= SAW_ESCAPE if at[0] == c'\\' else SAW_NON_ASCII
        at = _skip_escape(at) if at[0] == c'\\' else at + 1
    return NULL


cdef inline Text skip_colon(Text at) noexcept nogil:
    """From the end of a key, or NULL, to its value."""
    if at == NULL:
        return NULL
    if at[0] != c':':
        at = skip_space(at)
    return skip_space(at + 1) if at[0] == c':' else <Text>NULL


cdef inline Text next_item(Text at, uint8_t closer) noexcept nogil:
    """From the end of a container's item, or NULL, to the next item or to the closing bracket."""
    if at == NULL:
        return NULL
    if at[0] != c',':
        at = skip_space(at)
        if at[0] != c',':
            return at if at[0] == closer else <Text>NULL
    at = skip_space(at + 1)
    return <Text>NULL if at[0] == closer else at


cdef inline Text _skip_word(Text at, const char* word, int length) noexcept nogil:
    return at + length if strncmp(<const char*>at, word, length) == 0 else <Text>NULL


cdef inline Text _skip_container(Text at, int depth, int* seen) noexcept nogil:
    cdef uint8_t closer = at[0] + 2  # True of both kinds of bracket.
    if depth >= MAX_DEPTH:
        return NULL
    at = skip_space(at + 1)
    while at != NULL and at[0] != closer:
        if closer == c'}':
            at = skip_colon(skip_string(at, seen)) if at[0] == c'"' else <Text>NULL
            if at == NULL:
                return NULL
        at = next_item(skip_number(at) if starts_number(at) else skip_value(at, depth + 1, seen), closer)
    return <Text>NULL if at == NULL else at + 1


cdef inline Text skip_value(Text at, int depth, int* seen) noexcept nogil:
    """`depth` counts the containers around the value."""
    if at[0] == c'[' or at[0] == c'{':
        return _skip_container(at, depth, seen)
    if at[0] == c'"':
        return skip_string(at, seen)
    if at[0] == c't':
        return _skip_word(at, b"true", 4)
    if at[0] == c'f':
        return _skip_word(at, b"false", 5)
    if at[0] == c'n':
        return _skip_word(at, b"null", 4)
    return skip_number(at)
