# From a file's columns and outlines back to its annotations. `coco_json` describes an outline.

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, strncmp

from hotcoco._kernels.common.pyobjects cimport allow_interrupt
from hotcoco._kernels.io.columns cimport INTEGER
from hotcoco._kernels.io.json_scan cimport Text, next_item, skip_space, skip_value


def join_outlines(const uint8_t[::1] text, const int64_t[::1] starts, const int32_t[::1] chosen):
    """The chosen outlines as the text of one JSON array."""
    cdef Py_ssize_t i, size = 1, length
    for i in range(chosen.shape[0]):
        size += starts[chosen[i] + 1] - starts[chosen[i]]
    cdef bytes joined = PyBytes_FromStringAndSize(NULL, max(size, 2))
    cdef char* out = joined
    out[0], out[1], size = c'[', c']', 1
    for i in range(chosen.shape[0]):
        length = starts[chosen[i] + 1] - starts[chosen[i]]
        memcpy(out + size, &text[starts[chosen[i]]], length)
        size += length
    out[len(joined) - 1] = c']'
    return joined


def join_members(const uint8_t[::1] text, const int64_t[::1] starts, bytes quoted_key):
    """A JSON array with an object for each outline, which has its last written member of this key, if any."""
    cdef list members = []
    cdef const char* key = quoted_key
    cdef Py_ssize_t i
    cdef int seen = 0
    cdef Text at
    cdef Text end
    for i in range(starts.shape[0] - 1):
        allow_interrupt(i)
        at, member = skip_space(&text[starts[i] + 1]), b"{}"
        while at[0] != c']':
            end = skip_value(at, 0, &seen)
            if at[0] == c'{' and strncmp(<const char*>at + 1, key, len(quoted_key)) == 0:
                member = (<const char*>at)[:end - at]
            at = next_item(end, c']')
        members.append(member)
    return b"[" + b",".join(members) + b"]"


@cython.final
cdef class FieldValues:
    """One field's column, as Python's numbers. With `codes`, a row's value is that of its code."""

    cdef str key
    cdef bint is_list
    cdef const double[:, ::1] values
    cdef const uint8_t[::1] kinds
    cdef const int32_t[::1] codes

    def __cinit__(self, str key, values, kinds, codes=None):
        self.key, self.is_list, self.kinds, self.codes = key, values.ndim > 1, kinds, codes
        self.values = values if self.is_list else values[:, None]

    cdef inline object number(self, Py_ssize_t row, Py_ssize_t at, bint is_integer):
        if is_integer:
            return <int64_t>self.values[row, at]
        return self.values[row, at]

    cdef object value(self, Py_ssize_t row, str letters):
        cdef Py_ssize_t i
        if self.codes is not None:
            row = self.codes[row]
        if not self.is_list:
            return self.number(row, 0, self.kinds[row] == INTEGER)
        cdef list numbers = [None] * self.values.shape[1]
        for i in range(self.values.shape[1]):
            numbers[i] = self.number(row, i, letters is not None and letters[i] == "i")
        return numbers


def build_records(list outlines, const int32_t[::1] outline_of, const int32_t[::1] rows, list fields):
    """A dict for each row, from its parsed outline and each field's FieldValues. None if a member was left out."""
    cdef list records = []
    cdef dict record
    cdef FieldValues field
    cdef Py_ssize_t i, row
    for i in range(rows.shape[0]):
        allow_interrupt(i)
        record, row = {}, rows[i]
        for item in <list>outlines[outline_of[i]]:
            if item is None:
                return None
            if type(item) is dict:
                record.update(item)
            elif type(item) is int:
                field = fields[item]
                record[field.key] = field.value(row, None)
            else:
                field = fields[item[0]]
                record[field.key] = field.value(row, item[1])
        records.append(record)
    return records
