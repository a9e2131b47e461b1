# JSON's tokens. Each function takes the address of a token and returns the address after it, or
# NULL for anything that is not strict JSON. The text ends in PADDING zero bytes, which stop every
# loop and make it safe to look that far ahead.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, strchr, strncmp

from hotcoco._kernels.common.cpu cimport load_word, lowest_bit

ctypedef const uint8_t* Text

cdef enum:
    PADDING = 64
    MAX_DEPTH = 500

cdef extern from "io/json_scan.h" nogil:
    const int LONGEST_NUMBER "hotcoco::LONGEST_NUMBER"
    double parse_double "hotcoco::parse_double"(const char* start, const char* stop) noexcept
    bint scale_down "hotcoco::scale_down"(uint64_t digits, int places, double* value) noexcept

cdef extern from "io/digits.h" nogil:
    const uint64_t EVERY_BYTE "hotcoco::EVERY_BYTE"
    const uint64_t HIGH_BITS "hotcoco::HIGH_BITS"
    Text first_bytes "hotcoco::first_bytes"(uint64_t count) noexcept
    uint64_t digit_values "hotcoco::digit_values"(Text at) noexcept
    uint64_t eight_digits "hotcoco::eight_digits"(uint64_t values) noexcept
    uint64_t non_digits "hotcoco::non_digits"(Text at) noexcept
    uint64_t sixteen_digits "hotcoco::sixteen_digits"(Text at, uint64_t whole, uint64_t count) noexcept

cdef extern from * nogil:
    """
    static constexpr double POWERS_OF_TEN[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
    """
    const double POWERS_OF_TEN[9]


cdef struct Number:
    double value
    bint is_integer


cdef inline Text skip_space(Text at) noexcept nogil:
    if at[0] > c' ':
        return at
    if at[0] == c' ' and at[1] > c' ':
        return at + 1
    while at[0] == c' ' or at[0] == c'\n' or at[0] == c'\r' or at[0] == c'\t':
        at += 1
    return at


# The high bit of the result marks the bytes sought. Only the first mark is exact.
cdef inline uint64_t bytes_below(uint64_t word, uint8_t limit) noexcept nogil:
    return (word - EVERY_BYTE * limit) & ~word & HIGH_BITS


cdef inline uint64_t bytes_above(uint64_t word, uint8_t limit) noexcept nogil:
    return ((word + EVERY_BYTE * (127 - limit)) | word) & HIGH_BITS


cdef inline uint64_t bytes_equal(uint64_t word, uint8_t value) noexcept nogil:
    return bytes_below(word ^ (EVERY_BYTE * value), 1)


cdef inline uint64_t _before_mark(uint64_t marks) noexcept nogil:
    """How many bytes come before the first marked one, or 8. The extra bit spares a branch."""
    return <uint64_t>(lowest_bit(marks >> 1 | <uint64_t>1 << 63) + 1) >> 3


cdef inline Text _skip_digits(Text at) noexcept nogil:
    cdef uint64_t count = 8
    while count == 8:
        count = _before_mark(bytes_above(digit_values(at), 9))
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


cdef inline Text _read_any_number(Text start, Number* number) noexcept nogil:
    cdef Text end = skip_number(start)
    if end != NULL:
        number.is_integer = end == _skip_digits(start + (start[0] == c'-'))
        number.value = parse_double(<const char*>start, <const char*>end)
        if number.is_integer:
            number.value += 0.0  # The integer -0 is 0.
    return end


cdef inline Text _read_decimal(Text first, uint64_t whole, uint64_t count, double* value) noexcept nogil:
    """A number of `count` digits, of which `whole` come before the point. NULL for more than 19, or an exponent."""
    cdef Text end = first + count + 1
    if count <= whole or count > 19 or end[0] | 0x20 == c'e':
        return NULL
    cdef uint64_t halves = sixteen_digits(first, whole, count)
    cdef uint64_t head = halves & 0xFFFFFFFFULL, middle = halves >> 32
    if count <= 8:
        value[0] = <int64_t>head / POWERS_OF_TEN[8 - whole]  # Both are exact.
        return end
    cdef uint64_t last = digit_values(first + 17) & load_word(first_bytes(count) + 16)
    cdef uint64_t tail = (last * (1 + (10 << 8)) >> 8 & 0xFF) * 10 + (last >> 16)
    return end if scale_down(head * 100_000_000_000ULL + middle * 1000 + tail, 19 - whole, value) else <Text>NULL


cdef inline Text _read_usual_number(Text first, Number* number) noexcept nogil:
    """A number with no sign or exponent, and fewer than eight digits before any point. NULL for anything else."""
    cdef uint64_t marks = non_digits(first), whole = lowest_bit(marks), count
    if whole >= 8 or not _is_whole_part(first, first + whole):
        return NULL
    number.is_integer = first[whole] != c'.'
    if number.is_integer:
        number.value = <int64_t>eight_digits(digit_values(first) << 8 * (8 - whole))
        return first + whole if first[whole] | 0x20 != c'e' else <Text>NULL
    count = lowest_bit(marks & (marks - 1)) - 1
    if count > 19 and first[0] == c'0':  # The 0 would take the place of a digit that counts.
        first, whole, count = first + 1, 0, count - 1
    return _read_decimal(first, whole, count, &number.value)


cdef inline Text read_number(Text start, Number* number) noexcept nogil:
    cdef Text end = _read_usual_number(start, number)
    return end if end != NULL else _read_any_number(start, number)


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
