# The segments of a panoptic JSON file, scanned straight into `SEGMENT` rows.
#
# They are most of the file, and making dicts of them was work that no other core could share. Each list of
# segments is lifted out of the text, and `json` reads the little that is left. A file with any unusual segment is
# declined, and left to the checks in _data/segments.py, which name the fault.

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memcpy, strlen, strncmp
from libcpp.vector cimport vector

from hotcoco._kernels.io.json_scan cimport (
    PADDING, SAW_ESCAPE, SAW_NON_ASCII, Number, Text, next_item, read_number, skip_colon, skip_space, skip_string,
    skip_value,
)
from hotcoco._kernels.panoptic.segment_matching cimport Segment

import numpy as np

from hotcoco._kernels.panoptic.segment_matching import SEGMENT as _SEGMENT

cnp.import_array()

# How many containers lie around the members of each kind of object.
cdef enum Level:
    DOCUMENT = 1
    ANNOTATION = 3
    ONE_SEGMENT = 5

cdef enum:
    MOST_SEGMENTS = 1024  # of an image, since each id is compared with all before it


cdef inline bint _is_key(Text at, const char* quoted) noexcept:
    return strncmp(<const char*>at, quoted, strlen(quoted)) == 0


cdef inline Text _read_natural(Text at, int64_t* value, double end) noexcept:
    cdef Number number
    at = read_number(at, &number)
    if at == NULL or not (number.is_integer and 0 <= number.value < end):
        return NULL
    value[0] = <int64_t>number.value
    return at


@cython.final
cdef class _Scanner:
    """Each method takes the address of a value, and returns the address after it, or NULL to decline."""

    cdef Text copied
    cdef list pieces, lists
    cdef vector[Segment] rows

    cdef Text objects(self, Text at, Level level) except? NULL:
        if at[0] != c'[':
            return NULL
        at = skip_space(at + 1)
        while at != NULL and at[0] != c']':
            at = next_item(self.segment(at) if level == ONE_SEGMENT else self.members(at, level), c']')
        return <Text>NULL if at == NULL else at + 1

    cdef Text members(self, Text at, Level level) except? NULL:
        cdef int seen = 0
        cdef Text value
        if at[0] != c'{':
            return NULL
        at = skip_space(at + 1)
        while at != NULL and at[0] != c'}':
            value = skip_colon(skip_string(at, &seen)) if at[0] == c'"' else <Text>NULL
            if value == NULL or seen & (SAW_ESCAPE | SAW_NON_ASCII):  # An escape could spell a key that matters.
                return NULL
            at = next_item(self.member(at, value, level), c'}')
        return <Text>NULL if at == NULL else at + 1

    cdef Text member(self, Text key, Text at, Level level) except? NULL:
        cdef int seen = 0
        cdef Number number
        if level == DOCUMENT and _is_key(key, b'"annotations"'):
            return self.objects(at, ANNOTATION)
        if level == ANNOTATION and _is_key(key, b'"segments_info"'):
            return self.lift(at)
        if level != ONE_SEGMENT:
            return skip_value(at, level, &seen)
        if _is_key(key, b'"id"'):
            return _read_natural(at, &self.rows.back().id, 2.0**53)
        if _is_key(key, b'"category_id"'):
            return _read_natural(at, &self.rows.back().category_id, 2.0**53)
        if _is_key(key, b'"iscrowd"'):
            return _read_natural(at, &self.rows.back().iscrowd, 2)
        if _is_key(key, b'"area"'):
            at = read_number(at, &number)
            if at == NULL or not 0 <= number.value < 2.0**53:
                return NULL
            self.rows.back().area = number.value
            return at
        at = skip_value(at, level, &seen)
        return <Text>NULL if seen & SAW_NON_ASCII else at  # `json` will not see whether it is UTF-8.

    cdef Text segment(self, Text at) except? NULL:
        cdef size_t i
        self.rows.push_back(Segment(-1, -1, NAN, 0))
        at = self.members(at, ONE_SEGMENT)
        if self.rows.back().id < 0 or self.rows.back().category_id < 0 or self.rows.size() > MOST_SEGMENTS:
            return NULL
        for i in range(self.rows.size() - 1):
            if self.rows[i].id == self.rows.back().id:
                return NULL
        return at

    cdef Text lift(self, Text at) except? NULL:
        self.rows.clear()
        cdef Text end = self.objects(at, ONE_SEGMENT)
        if end == NULL:
            return NULL
        cdef cnp.ndarray table = np.empty(self.rows.size(), _SEGMENT)
        if self.rows.size():
            memcpy(cnp.PyArray_DATA(table), self.rows.data(), self.rows.size() * sizeof(Segment))
        self.pieces += [self.copied[:at - self.copied], b"%d " % len(self.lists)]
        self.lists.append(table)
        self.copied = end
        return end


def lift_segments(bytes text not None):
    """The text with an index in place of each annotation's `segments_info`, and the rows of each. Or else None."""
    cdef bytes padded = text + bytes(<int>PADDING)
    cdef Text start = padded
    cdef _Scanner scanner = _Scanner()
    scanner.copied, scanner.pieces, scanner.lists = start, [], []
    if scanner.members(skip_space(start), DOCUMENT) == NULL:
        return None
    return b"".join([*scanner.pieces, text[scanner.copied - start:]]), scanner.lists
