# A JSON array of COCO annotations, scanned straight into columns.
#
# Every byte is checked, so `json.loads` accepts whatever this accepts. Anything that is not strict
# JSON is declined, and a field of an unexpected shape is flagged UNPARSED. Polygons and counts are only
# located here: they are parsed if and when a mask is needed.
#
# Threads share one ColumnBuffer. Each scans its own range of bytes into its own range of rows.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp

from hotcoco._kernels.io.columns cimport (
    COUNTS_TEXT, FLOAT, INTEGER, NUMERIC, UNPARSED, POLYGON_TEXT, STRING_TEXT, Span,
)
from hotcoco._kernels.common.cpu cimport load_word, lowest_bit
from hotcoco._kernels.io.json_scan cimport (
    MAX_DEPTH, PADDING, SAW_ESCAPE, SAW_NON_ASCII, Number, Text, bytes_above, bytes_below, bytes_equal, next_item,
    read_number, skip_colon, skip_number, skip_space, skip_string, skip_value, starts_number,
)
from hotcoco._kernels.geometry.rle cimport FIRST_CHARACTER, LAST_CHARACTER

import numpy as np

TEXT_PADDING = PADDING
DEPTH_LIMIT = MAX_DEPTH

# The fields that hold one number come first.
cdef enum Field:
    IMAGE_ID
    CATEGORY_ID
    ID
    SCORE
    AREA
    ISCROWD
    NUM_KEYPOINTS
    IGNORE
    DIFFICULT
    BBOX
    KEYPOINTS
    SEGMENTATION
    UNKNOWN

FIELDS = (
    "image_id", "category_id", "id", "score", "area", "iscrowd", "num_keypoints", "ignore", "difficult",
    "bbox", "keypoints", "segmentation",
)


cdef inline bint _is_key(Text at, const char* quoted, Py_ssize_t length, Text* after) noexcept nogil:
    if memcmp(at, quoted, length) != 0:
        return False
    after[0] = at + length
    return True


cdef inline Field _known_key(Text at, Text* after) noexcept nogil:
    if _is_key(at, b'"image_id"', 10, after):
        return IMAGE_ID
    if _is_key(at, b'"category_id"', 13, after):
        return CATEGORY_ID
    if _is_key(at, b'"bbox"', 6, after):
        return BBOX
    if _is_key(at, b'"score"', 7, after):
        return SCORE
    if _is_key(at, b'"segmentation"', 14, after):
        return SEGMENTATION
    if _is_key(at, b'"id"', 4, after):
        return ID
    if _is_key(at, b'"area"', 6, after):
        return AREA
    if _is_key(at, b'"iscrowd"', 9, after):
        return ISCROWD
    if _is_key(at, b'"keypoints"', 11, after):
        return KEYPOINTS
    if _is_key(at, b'"num_keypoints"', 15, after):
        return NUM_KEYPOINTS
    if _is_key(at, b'"ignore"', 8, after):
        return IGNORE
    if _is_key(at, b'"difficult"', 11, after):
        return DIFFICULT
    return UNKNOWN


cdef inline Text _skip_other_key(Text at, int* seen) noexcept nogil:
    """An escape could spell a key that matters, so it is declined."""
    cdef int in_key = 0
    at = skip_string(at, &in_key) if at[0] == c'"' else <Text>NULL
    seen[0] |= in_key
    return <Text>NULL if in_key & SAW_ESCAPE else at


cdef inline Text _read_numbers(Text at, double* values, Py_ssize_t count) noexcept nogil:
    """An array of exactly `count` numbers, or NULL."""
    cdef Number number
    cdef Py_ssize_t i
    if at[0] != c'[':
        return NULL
    at = skip_space(at + 1)
    for i in range(count):
        at = next_item(read_number(at, &number), c']')
        if at == NULL or (number.is_integer and fabs(number.value) >= 2.0**53):
            return NULL
        values[i] = number.value
    return at + 1 if at[0] == c']' else <Text>NULL


cdef inline Text _skip_numbers(Text at, Py_ssize_t* count) noexcept nogil:
    """An array of numbers, or NULL."""
    count[0] = 0
    if at[0] != c'[':
        return NULL
    at = skip_space(at + 1)
    while at != NULL and at[0] != c']':
        at = next_item(skip_number(at), c']')
        count[0] += 1
    return <Text>NULL if at == NULL else at + 1


cdef Text _skip_polygons(Text at) noexcept nogil:
    """A list of parts whose first has more than two points, or NULL."""
    cdef Py_ssize_t count
    at = next_item(_skip_numbers(skip_space(at + 1), &count), c']')
    if count <= 4:
        return NULL
    while at != NULL and at[0] != c']':
        at = next_item(_skip_numbers(at, &count), c']')
    return <Text>NULL if at == NULL else at + 1


cdef inline Text _skip_counts_string(Text at) noexcept nogil:
    """A string of the RLE alphabet, in which only the backslash is escaped, or NULL."""
    cdef uint64_t word, special
    at += 1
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


cdef inline Text _read_size(Text at, Span* span) noexcept nogil:
    cdef double size[2]
    at = _read_numbers(at, size, 2)
    if at == NULL or not (0 <= size[0] < 2.0**32 and 0 <= size[1] < 2.0**32 and size[0] * size[1] < 2.0**32):
        return NULL
    span.height, span.width = <uint32_t>size[0], <uint32_t>size[1]
    return at


cdef Text _read_rle(Text text, Text at, Span* span, uint8_t* kind) noexcept nogil:
    """An object with `size`, `counts` and nothing else, or NULL."""
    cdef bint has_size = False, has_counts = False
    cdef Py_ssize_t count
    cdef Text value
    at = skip_space(at + 1)
    while at != NULL and at[0] != c'}':
        has_size |= at[1] == c's'
        has_counts |= at[1] == c'c'
        if not (_is_key(at, b'"size"', 6, &value) or _is_key(at, b'"counts"', 8, &value)):
            return NULL
        value = skip_colon(value)
        if value == NULL:
            return NULL
        if at[1] == c's':
            at = _read_size(value, span)
        elif value[0] == c'"':
            at = _skip_counts_string(value)
            kind[0], span.start, span.length = STRING_TEXT, value + 1 - text, at - value - 2 if at else 0
        else:
            at = _skip_numbers(value, &count)
            kind[0], span.start = COUNTS_TEXT, value - text
        at = next_item(at, c'}')
    return at + 1 if at != NULL and has_size and has_counts else <Text>NULL


@cython.final
cdef class ColumnBuffer:
    """Columns with room for `capacity` annotations. Memory that no annotation touches costs nothing."""

    cdef const uint8_t[::1] text
    cdef int depth
    cdef int64_t[::1] offsets
    cdef uint8_t[:, ::1] kinds
    cdef double[:, ::1] scalars
    cdef double[:, ::1] boxes
    cdef double[:, ::1] keypoints
    cdef uint8_t[:, ::1] spans

    def __cinit__(self, text, int depth, Py_ssize_t capacity, Py_ssize_t keypoint_values):
        self.text, self.depth = text, depth
        self.offsets = np.zeros(capacity, np.int64)
        self.kinds = np.zeros((len(FIELDS), capacity), np.uint8)
        self.scalars = np.zeros((<int>BBOX, capacity))
        self.boxes = np.zeros((capacity, 4))
        self.keypoints = np.zeros((capacity, keypoint_values))
        self.spans = np.zeros((capacity, sizeof(Span)), np.uint8)

    def columns(self, Py_ssize_t count):
        """Where each of the first `count` annotations starts, and each field's (values, kinds)."""
        values = [*self.scalars.base, self.boxes.base, self.keypoints.base, self.spans.base]
        fields = {name: (values[i][:count], self.kinds.base[i, :count]) for i, name in enumerate(FIELDS)}
        return self.offsets.base[:count], fields

    def scan(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t row, Py_ssize_t row_limit):
        """Read annotations from byte `start` until one starts at or past `stop`, or the array closes.

        Returns the position and the row reached, and whether a string was not ASCII. None declines.
        """
        cdef Text text = &self.text[0]
        cdef Text at = text + start
        cdef int seen = 0
        with nogil:
            while at != NULL and at < text + stop and at[0] != c']':
                if at[0] != c'{' or row >= row_limit:
                    at = NULL
                    break
                self.offsets[row] = at - text
                at = next_item(self._read_annotation(at, row, &seen), c']')
                row += 1
        return None if at == NULL else (at - text, row, bool(seen & SAW_NON_ASCII))

    cdef inline Text _read_annotation(self, Text at, Py_ssize_t row, int* seen) noexcept nogil:
        cdef Field field
        cdef Text value
        at = skip_space(at + 1)
        while at != NULL and at[0] != c'}':
            field = _known_key(at, &value)
            value = skip_colon(_skip_other_key(at, seen) if field == UNKNOWN else value)
            if value == NULL:
                return NULL
            at = self._read_field(field, value, row)
            if at == NULL:
                at = skip_value(value, self.depth + 1, seen)
                if field != UNKNOWN:
                    self._flag_unparsed(field, value, row)
            at = next_item(at, c'}')
        return <Text>NULL if at == NULL else at + 1

    cdef inline Text _read_field(self, Field field, Text at, Py_ssize_t row) noexcept nogil:
        """NULL where the value is not of the field's usual shape."""
        cdef Number number
        cdef Span* span
        if field == UNKNOWN:
            return NULL
        if field < BBOX:
            at = read_number(at, &number) if starts_number(at) else <Text>NULL
            if at == NULL or (number.is_integer and fabs(number.value) >= 2.0**53):
                return NULL
            self.scalars[<int>field, row] = number.value
            self.kinds[<int>field, row] = INTEGER if number.is_integer else FLOAT
            return at
        self.kinds[<int>field, row] = FLOAT
        if field == BBOX:
            return _read_numbers(at, &self.boxes[row, 0], 4)
        if field == KEYPOINTS:
            return _read_numbers(at, &self.keypoints[row, 0], self.keypoints.shape[1])
        span = <Span*>&self.spans[row, 0]
        if at[0] == c'{':
            return _read_rle(&self.text[0], at, span, &self.kinds[<int>field, row])
        self.kinds[<int>field, row], span.start = POLYGON_TEXT, at - &self.text[0]
        return _skip_polygons(at) if at[0] == c'[' else <Text>NULL

    cdef inline void _flag_unparsed(self, Field field, Text at, Py_ssize_t row) noexcept nogil:
        """An odd scalar keeps the position of its text."""
        self.kinds[<int>field, row] = UNPARSED
        if field < BBOX:
            self.scalars[<int>field, row] = at - &self.text[0]
        if ISCROWD <= field < BBOX and (at[0] == c't' or at[0] == c'f'):
            self.scalars[<int>field, row], self.kinds[<int>field, row] = at[0] == c't', NUMERIC


def find_annotations(const uint8_t[::1] text):
    """Where the annotations' array opens, where its first item is, and how deep its items lie. None declines."""
    cdef Text at = skip_space(&text[0])
    cdef Text value
    cdef int depth = 1, seen = 0
    with nogil:
        if at[0] == c'{':
            depth, at = 2, skip_space(at + 1)
            while at != NULL and not _is_key(at, b'"annotations"', 13, &value):
                value = skip_colon(_skip_other_key(at, &seen))
                at = <Text>NULL if value == NULL else next_item(skip_value(value, 1, &seen), c'}')
            at = <Text>NULL if at == NULL else skip_colon(value)
    if at == NULL or at[0] != c'[':
        return None
    return at - &text[0], skip_space(at + 1) - &text[0], depth


cdef inline Text _before_space(Text at) noexcept nogil:
    at -= 1
    while at[0] <= c' ':
        at -= 1
    return at


cdef Text _next_boundary(Text at, Text stop) noexcept nogil:
    """The next `{` that follows `},`. Looking back ends at the array's `[` at the latest."""
    cdef Text comma
    while True:
        at = <Text>memchr(at, c'{', stop - at)
        if at == NULL:
            return stop
        comma = _before_space(at)
        if comma[0] == c',' and _before_space(comma)[0] == c'}':
            return at
        at += 1


def count_records(const uint8_t[::1] text, Py_ssize_t start, Py_ssize_t stop):
    """The first place in a range of bytes where an annotation seems to follow another, and how many there are.

    Every such annotation is counted, but so are look-alikes, which only a scan from the start tells apart.
    """
    cdef Text end = &text[0] + stop
    cdef Text first
    cdef Text at
    cdef Py_ssize_t count = 0
    with nogil:
        first = at = _next_boundary(&text[0] + start, end)
        while at < end:
            count += 1
            at = _next_boundary(at + 1, end)
    return first - &text[0], count


def join_values(const uint8_t[::1] text, positions):
    """The values at these positions, which a scan has checked, as the text of one JSON array. None if one is not."""
    cdef list values = []
    cdef Py_ssize_t position
    cdef int seen = 0
    cdef Text end
    for position in positions:
        end = skip_value(&text[position], 0, &seen)
        if end == NULL:
            return None
        values.append((<const char*>&text[position])[:end - &text[position]])
    return b"[" + b",".join(values) + b"]"


def is_too_deep(const uint8_t[::1] text):
    """Whether brackets outside strings nest past the limit. The text need not be valid, or padded."""
    cdef Py_ssize_t at = 0, depth = 0, length = text.shape[0]
    with nogil:
        while at < length and depth <= MAX_DEPTH:
            if text[at] == c'"':
                at += 1
                while at < length and text[at] != c'"':
                    at += 1 + (text[at] == c'\\')
            else:
                depth += (text[at] | 0x20 == c'{') - (text[at] | 0x20 == c'}')
            at += 1
    return depth > MAX_DEPTH
