# A JSON array of COCO annotations, scanned straight into columns.
#
# Every byte is checked, so `json.loads` accepts whatever this accepts. Anything that is not strict
# JSON is declined, and a field of an unexpected shape is flagged UNPARSED. Polygons and counts are only
# located here: they are parsed if and when a mask is needed.
#
# The text is not needed afterwards. What the columns do not say of an annotation goes into its outline, a
# JSON array with one item for each of its members:
#
#     3              the column of field 3 holds the value. Any numbers in a list are floats
#     [9, "iffi"]    the same for a list with integers, which the letters mark
#     {"key": 1}     a member as it was written
#     null           a member that was left out
#
# Neighbours with the same outline share it, so a file of boxes or poses usually needs one for each piece.

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr, memcmp, memcpy, memset

from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.io.columns cimport (
    COUNTS_TEXT, FLOAT, INTEGER, NUMERIC, UNPARSED, POLYGON_TEXT, STRING_TEXT, Span,
)
from hotcoco._kernels.common.cpu cimport dispatch_avx2
from hotcoco._kernels.io.json_scan cimport (
    MAX_DEPTH, PADDING, SAW_ESCAPE, SAW_NON_ASCII, Number, Text, next_item, read_number, skip_colon, skip_space,
    skip_string, skip_value,
)
from hotcoco._kernels.io.mask_text cimport skip_counts_string, skip_numbers, skip_polygons

import numpy as np

from hotcoco._utils.memory import zeros

cnp.import_array()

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
    OBB
    KEYPOINTS
    SEGMENTATION
    UNKNOWN

FIELDS = (
    "image_id", "category_id", "id", "score", "area", "iscrowd", "num_keypoints", "ignore", "difficult",
    "bbox", "obb", "keypoints", "segmentation",
)


# An outline while it is being written.
cdef struct Outline:
    char* end
    bint may_be_shared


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
    if _is_key(at, b'"obb"', 5, after):
        return OBB
    return UNKNOWN


cdef inline Text _skip_other_key(Text at, int* seen) noexcept nogil:
    """An escape could spell a key that matters, so it is declined."""
    cdef int in_key = 0
    at = skip_string(at, &in_key) if at[0] == c'"' else <Text>NULL
    seen[0] |= in_key
    return <Text>NULL if in_key & SAW_ESCAPE else at


cdef inline Text _read_exact_number(Text at, Number* number) noexcept nogil:
    """A number that a double holds as Python would, or NULL."""
    at = read_number(at, number)
    return <Text>NULL if at == NULL or (number.is_integer and fabs(number.value) >= 2.0**53) else at


cdef inline Text _read_numbers(Text at, double* values, Py_ssize_t count, char* letters) noexcept nogil:
    """An array of exactly `count` numbers, or NULL. Each gets a letter: i for an integer, or f."""
    cdef Number number
    cdef Py_ssize_t i
    if at[0] != c'[':
        return NULL
    at = skip_space(at + 1)
    for i in range(count):
        at = next_item(_read_exact_number(at, &number), c']')
        if at == NULL:
            return NULL
        values[i], letters[i] = number.value, c'i' if number.is_integer else c'f'
    return at + 1 if at[0] == c']' else <Text>NULL


cdef inline Text _read_size(Text at, Span* span) noexcept nogil:
    cdef double size[2]
    cdef char letters[2]
    at = _read_numbers(at, size, 2, letters)
    if at == NULL or not (0 <= size[0] < 2.0**32 and 0 <= size[1] < 2.0**32 and size[0] * size[1] < 2.0**32):
        return NULL
    span.height, span.width = <uint32_t>size[0], <uint32_t>size[1]
    return at


cdef Text _read_rle(Text text, Text at, Span* span, uint8_t* kind) noexcept nogil:
    """An object with `size`, `counts` and nothing else, or NULL. The span counts from `text`."""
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
            at = skip_counts_string(value)
            kind[0], span.start, span.length = STRING_TEXT, value + 1 - text, at - value - 2 if at else 0
        else:
            at = skip_numbers(value, &count)
            kind[0], span.start = COUNTS_TEXT, value - text
        at = next_item(at, c'}')
    return at + 1 if at != NULL and has_size and has_counts else <Text>NULL


cdef inline char* _write_field(char* out, Field field) noexcept nogil:
    """Two characters for the field's number, and a comma."""
    out[0], out[1], out[2] = c'1' if field >= 10 else c' ', c'0' + <int>field % 10, c','
    return out + 3


cdef inline char* _write_member(char* out, Text start, Text stop) noexcept nogil:
    out[0] = c'{'
    memcpy(out + 1, start, stop - start)
    memcpy(out + 1 + (stop - start), b"},", 2)
    return out + 3 + (stop - start)


cdef inline uint8_t* _bytes_of(array) except NULL:
    return <uint8_t*>cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline void _copy_to_fresh(void* target, const void* source, size_t size) noexcept nogil:
    take_pages(target, size)
    memcpy(target, source, size)


cdef object _enlarged(array, Py_ssize_t length, Py_ssize_t used):
    larger = zeros((length, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


@cython.final
cdef class ColumnBuffer:
    """The columns and outlines of the annotations scanned so far. Memory that none of them touches costs nothing.

    `fields` are those of FIELDS to read, and `keeps_others` says whether other members go into the outlines.
    The first annotation is always kept whole. `depth` counts the containers around an annotation.
    """

    cdef int depth, wanted, found  # The last two have a bit for each Field.
    cdef readonly Py_ssize_t rows
    cdef Py_ssize_t capacity, keypoint_values, obb_values, outline_count, outline_bytes
    cdef list value_arrays, kind_arrays
    cdef uint8_t* values[<int>UNKNOWN]
    cdef uint8_t* kinds[<int>UNKNOWN]
    cdef Py_ssize_t value_bytes[<int>UNKNOWN]
    cdef uint8_t[::1] outlines
    cdef int64_t[::1] outline_starts
    cdef int32_t[::1] outline_rows  # The first row that has each outline.

    def __cinit__(self, fields, bint keeps_others, int depth, Py_ssize_t keypoint_values, Py_ssize_t obb_values=0):
        self.depth, self.keypoint_values, self.obb_values = depth, keypoint_values, obb_values
        self.wanted = sum(1 << FIELDS.index(field) for field in set(fields)) | keeps_others << UNKNOWN
        shapes = [(0,)] * <int>BBOX + [(0, 4), (0, obb_values), (0, keypoint_values)]
        self.value_arrays = [*map(np.zeros, shapes), np.zeros((0, sizeof(Span)), np.uint8)]
        self.kind_arrays = [np.zeros(0, np.uint8)] * <int>UNKNOWN
        self.outlines = np.zeros(0, np.uint8)
        self.outline_starts, self.outline_rows = np.zeros(0, np.int64), np.zeros(0, np.int32)
        for field, array in enumerate(self.value_arrays):
            self.value_bytes[field] = array.itemsize * (array.shape[1] if array.ndim > 1 else 1)

    def columns(self):
        """Each field's (values, kinds). Those of a field that is not read say nothing."""
        return {name: (self.value_arrays[i][:self.rows], self.kind_arrays[i][:self.rows])
                for i, name in enumerate(FIELDS) if self.wanted >> i & 1}

    def outline_arrays(self):
        """The outlines' text, each followed by a comma; where each starts and the last ends; and their first rows."""
        starts = np.append(self.outline_starts.base[:self.outline_count], self.outline_bytes)
        return self.outlines.base[:self.outline_bytes + PADDING], starts, self.outline_rows.base[:self.outline_count]

    cdef int _reserve(self, Py_ssize_t rows, Py_ssize_t outline_bytes, double spare) except -1:
        """Make room for so much more. What must grow becomes `spare` times as large as that needs."""
        cdef Py_ssize_t field, used
        outline_bytes += self.outline_bytes + PADDING
        if outline_bytes > self.outlines.shape[0]:
            self.outlines = _enlarged(self.outlines.base, <Py_ssize_t>(outline_bytes * spare), self.outline_bytes)
        if self.rows + rows <= self.capacity:
            return 0
        if self.rows + rows >= 2**31:
            raise OverflowError("too many annotations")
        self.capacity = min(<Py_ssize_t>((self.rows + rows) * spare), 2**31 - 1)
        self.outline_starts = _enlarged(self.outline_starts.base, self.capacity, self.outline_count)
        self.outline_rows = _enlarged(self.outline_rows.base, self.capacity, self.outline_count)
        for field in range(<int>UNKNOWN):
            used = self.rows if self.found >> field & 1 else 0
            self.value_arrays[field] = _enlarged(self.value_arrays[field], self.capacity, used)
            self.kind_arrays[field] = _enlarged(self.kind_arrays[field], self.capacity, used)
            self.values[field] = _bytes_of(self.value_arrays[field])
            self.kinds[field] = _bytes_of(self.kind_arrays[field])
        return 0

    cdef void _erase(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef int field
        for field in range(<int>UNKNOWN):
            if self.found >> field & 1:
                memset(self.values[field] + first * self.value_bytes[field], 0, count * self.value_bytes[field])
                memset(self.kinds[field] + first, 0, count)

    def clear(self):
        """Forget the annotations, and keep the memory."""
        self._erase(0, self.rows)
        self.rows = self.outline_count = self.outline_bytes = self.found = 0

    def extend(self, ColumnBuffer other, double spare):
        """Append another buffer's annotations. If this one must grow, it makes room for `spare` times its contents."""
        cdef Py_ssize_t field, i, size
        self._reserve(other.rows, other.outline_bytes, spare)
        with nogil:
            for field in range(<int>UNKNOWN):
                if other.found >> field & 1:
                    size = self.value_bytes[field]
                    _copy_to_fresh(self.values[field] + self.rows * size, other.values[field], other.rows * size)
                    memcpy(self.kinds[field] + self.rows, other.kinds[field], other.rows)
            for i in range(other.rows if other.found >> SEGMENTATION & 1 else 0):
                (<Span*>self.values[<int>SEGMENTATION])[self.rows + i].start += self.outline_bytes
            for i in range(other.outline_count):
                self.outline_starts[self.outline_count + i] = other.outline_starts[i] + self.outline_bytes
                self.outline_rows[self.outline_count + i] = other.outline_rows[i] + self.rows
            _copy_to_fresh(&self.outlines[self.outline_bytes], &other.outlines[0], other.outline_bytes)
        self.found |= other.found
        self.rows += other.rows
        self.outline_count += other.outline_count
        self.outline_bytes += other.outline_bytes

    def scan(self, const uint8_t[::1] text, Py_ssize_t start):
        """Append the annotations from byte `start` on, as far as they are sound and followed by another or by `]`.

        Returns the position reached, and whether a string was not ASCII. `text` ends in the scanner's padding.
        """
        cdef Text end = &text[0] + text.shape[0] - PADDING
        cdef Text at = &text[start]
        cdef Py_ssize_t rows_before = self.rows
        cdef int seen = 0
        self._reserve(1, 3 * (end - at) + PADDING, 1.5)  # No member's item is three times as long as its text.
        while True:
            with nogil:
                dispatch_avx2(_scan_rows, <PyObject*>self, &at, &seen)
            # A list of thousands of keypoints, followed by annotations without any, would take all memory.
            if self.rows < self.capacity or (self.rows - rows_before) * self.keypoint_values > 64 * text.shape[0]:
                return at - &text[0], bool(seen & SAW_NON_ASCII)
            self._reserve(1, 0, 4)

    cdef inline Text _scan_rows(self, Text at, int* seen) noexcept nogil:
        cdef Text after
        cdef Outline outline
        while at[0] == c'{' and self.rows < self.capacity:
            outline = Outline(<char*>&self.outlines[self.outline_bytes], True)
            after = next_item(self._read_annotation(at, &outline, seen), c']')
            if after == NULL or (after[0] != c'{' and after[0] != c']'):
                self._erase(self.rows, 1)
                break
            self._keep_outline(outline)
            self.rows += 1
            at = after
        return at

    cdef inline void _keep_outline(self, Outline outline) noexcept nogil:
        cdef char* start = <char*>&self.outlines[self.outline_bytes]
        cdef Py_ssize_t length = outline.end - start
        if (outline.may_be_shared and self.outline_count
                and self.outline_starts[self.outline_count - 1] + length == self.outline_bytes
                and memcmp(start - length, start, length) == 0):
            return
        self.outline_starts[self.outline_count], self.outline_rows[self.outline_count] = self.outline_bytes, self.rows
        self.outline_count += 1
        self.outline_bytes += length

    cdef inline Text _read_annotation(self, Text at, Outline* outline, int* seen) noexcept nogil:
        cdef Field field
        cdef Text value
        outline.end[0] = c'['
        outline.end += 1
        at = skip_space(at + 1)
        if at[0] == c'}':  # It lacks its ids, which is for `json`'s way to report.
            return NULL
        while at != NULL and at[0] != c'}':
            field = _known_key(at, &value)
            value = skip_colon(_skip_other_key(at, seen) if field == UNKNOWN else value)
            if value == NULL:
                return NULL
            at = next_item(self._read_member(field, at, value, outline, seen), c'}')
        memcpy(outline.end - 1, b"],", 2)
        outline.end += 1
        return <Text>NULL if at == NULL else at + 1

    cdef inline Text _read_member(self, Field field, Text key, Text value, Outline* outline, int* seen) noexcept nogil:
        cdef bint is_wanted = self.wanted >> field & 1
        cdef Text end = NULL
        if is_wanted and field != UNKNOWN:
            self.found |= 1 << field
            if field == SEGMENTATION:
                end = self._read_mask(key, value, outline)
            elif field < BBOX:
                end = self._read_scalar(field, value, outline)
            else:
                end = self._read_list(field, value, outline)
            if end != NULL:
                return end
            self._flag_unparsed(field, value)
        elif field == SEGMENTATION and value[0] == c'[':
            end = skip_polygons(value)
        if end == NULL:
            end = skip_value(value, self.depth + 1, seen)
        if end != NULL and (is_wanted or self.rows == 0):
            outline.end = _write_member(outline.end, key, end)
            outline.may_be_shared &= value[0] != c'[' and value[0] != c'{'  # Each dict needs lists of its own.
        else:
            memcpy(outline.end, b"null,", 5)
            outline.end += 5
        return end

    # These three give NULL, and leave the outline as it was, where the value is not of the field's usual shape.

    cdef inline Text _read_scalar(self, Field field, Text at, Outline* outline) noexcept nogil:
        cdef Number number
        at = _read_exact_number(at, &number)
        if at != NULL:
            (<double*>self.values[<int>field])[self.rows] = number.value
            self.kinds[<int>field][self.rows] = INTEGER if number.is_integer else FLOAT
            outline.end = _write_field(outline.end, field)
        return at

    cdef inline Text _read_list(self, Field field, Text at, Outline* outline) noexcept nogil:
        cdef Py_ssize_t count = 4 if field == BBOX else self.obb_values if field == OBB else self.keypoint_values
        cdef char* letters = outline.end + 5
        at = _read_numbers(at, <double*>self.values[<int>field] + count * self.rows, count, letters)
        if at == NULL:
            return NULL
        self.kinds[<int>field][self.rows] = FLOAT
        if memchr(letters, c'i', count) == NULL:
            outline.end = _write_field(outline.end, field)
        else:
            outline.end[0] = c'['
            _write_field(outline.end + 1, field)[0] = c'"'
            memcpy(letters + count, b'"],', 3)
            outline.end = letters + count + 3
        return at

    cdef inline Text _read_mask(self, Text key, Text at, Outline* outline) noexcept nogil:
        """The mask's text goes into the outline, and its span says where."""
        cdef Span* span = <Span*>self.values[<int>SEGMENTATION] + self.rows
        cdef uint8_t* kind = self.kinds[<int>SEGMENTATION] + self.rows
        if at[0] == c'{':
            at = _read_rle(key, at, span, kind)
        else:
            kind[0], span.start = POLYGON_TEXT, at - key
            at = skip_polygons(at) if at[0] == c'[' else <Text>NULL
        if at != NULL:
            span.start += outline.end + 1 - <char*>&self.outlines[0]
            outline.end, outline.may_be_shared = _write_member(outline.end, key, at), False
        return at

    cdef inline void _flag_unparsed(self, Field field, Text at) noexcept nogil:
        cdef bint is_bool = ISCROWD <= field < BBOX and (at[0] == c't' or at[0] == c'f')
        self.kinds[<int>field][self.rows] = NUMERIC if is_bool else UNPARSED
        if field < BBOX:
            (<double*>self.values[<int>field])[self.rows] = is_bool and at[0] == c't'


cdef inline void _scan_rows(PyObject* buffer, Text* at, int* seen) noexcept nogil:
    at[0] = (<ColumnBuffer>buffer)._scan_rows(at[0], seen)


def find_annotations(const uint8_t[::1] text):
    """Where the annotations' array opens, where its first item starts and ends, and how deep its items lie.

    None if the text is not sound, or ends before all that.
    """
    cdef Text at = skip_space(&text[3 if memcmp(&text[0], b"\xef\xbb\xbf", 3) == 0 else 0])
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
    cdef Text first = skip_space(at + 1)
    cdef Text end = first if first[0] == c']' else skip_value(first, depth, &seen)
    return None if end == NULL else (at - &text[0], first - &text[0], end - &text[0], depth)


def find_boundary(const uint8_t[::1] text):
    """The first `{` that follows `},`, where an annotation seems to follow another, or else the end of the text."""
    cdef Text end = &text[0] + text.shape[0] - PADDING
    cdef Text at = &text[0]
    while True:
        at = <Text>memchr(at, c'}', end - at)
        if at == NULL:
            return end - &text[0]
        at += 1
        if skip_space(at)[0] == c',' and skip_space(skip_space(at) + 1)[0] == c'{':
            return skip_space(skip_space(at) + 1) - &text[0]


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
