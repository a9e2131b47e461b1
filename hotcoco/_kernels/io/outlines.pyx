# From a file's columns and outlines back to its annotations. `coco_json` describes an outline.
#
# All that is built here holds only numbers and strings, so it starts untracked.

cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport strncmp
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.common.pyobjects cimport CACHE_LINE, allow_interrupt
from hotcoco._kernels.common.untracking cimport untrack
from hotcoco._kernels.io.columns cimport INTEGER
from hotcoco._kernels.io.json_scan cimport (
    PADDING, SAW_ESCAPE, Number, Text, next_item, read_number, skip_colon, skip_space, skip_string, skip_value,
    starts_number,
)

from json.decoder import scanstring

cdef enum:
    LOOK_AHEAD = 8
    KNOWN_KEYS = 64


cdef struct KnownKey:
    Text text  # With its quotes.
    Py_ssize_t length
    PyObject* key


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
    cdef bint is_used  # By a record so far. Most files have few of the fields.
    cdef const double[:, ::1] values
    cdef const uint8_t[::1] kinds
    cdef const int32_t[::1] codes

    def __cinit__(self, str key, values, kinds, codes=None):
        self.key, self.is_list, self.kinds, self.codes = key, values.ndim > 1, kinds, codes
        self.values = values if self.is_list else values[:, None]

    cdef inline void request(self, Py_ssize_t row) noexcept:
        if not self.is_used:
            return
        if self.codes is not None:
            prefetch(&self.codes[row])
        else:
            prefetch(&self.values[row, 0])
            prefetch(&self.kinds[row])

    cdef inline object number(self, Py_ssize_t row, Py_ssize_t at, bint is_integer):
        if is_integer:
            return <int64_t>self.values[row, at]
        return self.values[row, at]

    cdef object value(self, Py_ssize_t row, Text letters):
        """Without `letters`, the numbers of a list are floats."""
        cdef Py_ssize_t i
        if self.codes is not None:
            row = self.codes[row]
        if not self.is_list:
            return self.number(row, 0, self.kinds[row] == INTEGER)
        cdef list numbers = [None] * self.values.shape[1]
        for i in range(self.values.shape[1]):
            numbers[i] = self.number(row, i, letters != NULL and letters[i] == c'i')
        untrack(numbers)
        return numbers


@cython.final
cdef class _JsonReader:
    """Builds what `json` would, from text that has been checked. Each method leaves `at` after what it read."""

    cdef Text at
    cdef dict keys  # So that all dicts share one string for each key.
    cdef KnownKey known[KNOWN_KEYS]  # The latest of those, by their text.
    cdef vector[Number] numbers

    def __cinit__(self, dict keys):
        self.keys = keys

    cdef object read_value(self):
        cdef uint8_t first = self.at[0]
        cdef dict members
        if starts_number(self.at):
            return self._read_number()
        if first == c'"':
            return self._read_string()
        if first == c'[':
            return self._read_list()
        if first == c'{':
            members = {}
            self.read_members(members)
            untrack(members)
            return members
        self.at += len(b"false") if first == c'f' else len(b"true")
        return None if first == c'n' else first == c't'

    cdef int read_members(self, dict members) except -1:
        self.at = skip_space(self.at + 1)
        while self.at[0] != c'}':
            key = self._read_key()
            self.at = skip_colon(self.at)
            members[key] = self.read_value()
            self.at = next_item(self.at, c'}')
        self.at += 1
        return 0

    cdef str _read_key(self):
        cdef Text start = self.at
        cdef KnownKey* known = &self.known[(start[1] + 3 * start[2] + 5 * start[3]) % KNOWN_KEYS]
        if known.length and strncmp(<const char*>start, <const char*>known.text, known.length) == 0:
            self.at += known.length
            return <str>known.key
        key = self._read_string()
        key = self.keys.setdefault(key, key)
        known[0] = KnownKey(start, self.at - start, <PyObject*>key)
        return key

    cdef list _read_list(self):
        self.at = skip_space(self.at + 1)
        cdef list items = self._read_leading_numbers()
        while self.at[0] != c']':
            items.append(self.read_value())
            self.at = next_item(self.at, c']')
        self.at += 1
        untrack(items)
        return items

    cdef list _read_leading_numbers(self):
        """They are counted first, so that the list of a polygon is allocated once, and has no room to spare."""
        cdef Number number
        cdef Text end
        self.numbers.clear()
        while starts_number(self.at):
            end = read_number(self.at, &number)
            if _is_huge(number):
                break
            self.numbers.push_back(number)
            self.at = next_item(end, c']')
        cdef list items = PyList_New(self.numbers.size())
        cdef size_t i
        for i in range(self.numbers.size()):
            item = _as_object(self.numbers[i])
            Py_INCREF(item)
            PyList_SET_ITEM(items, i, item)
        return items

    cdef object _read_number(self):
        cdef Text start = self.at
        cdef Number number = Number(0, False)
        self.at = read_number(start, &number)
        return int(start[:self.at - start]) if _is_huge(number) else _as_object(number)

    cdef str _read_string(self):
        cdef Text start = self.at
        cdef int seen = 0
        self.at = skip_string(start, &seen)
        text = PyUnicode_DecodeUTF8(<char*>start + 1, self.at - start - 2, "surrogatepass")
        return scanstring(text + '"', 0)[0] if seen & SAW_ESCAPE else text


cdef inline bint _is_huge(Number number) noexcept:
    return number.is_integer and fabs(number.value) >= 2.0**53


cdef inline object _as_object(Number number):
    if number.is_integer:
        return <int64_t>number.value
    return number.value


def parse_header(bytes text):
    """What `json.loads` gives for the rest of a file, sooner. The text ends in the scanner's padding.

    Raises ValueError for anything but strict JSON in UTF-8.
    """
    cdef _JsonReader reader = _JsonReader({})
    cdef int seen = 0
    reader.at = skip_space(<Text>text)
    cdef Text end = skip_value(reader.at, 0, &seen)
    if end == NULL or skip_space(end) != <Text>text + len(text) - PADDING:
        raise ValueError("not strict JSON")
    return reader.read_value()


@cython.final
cdef class RecordBuilder:
    """Builds the dicts of a file's `count` annotations, from its `Outlines` and each field's FieldValues."""

    cdef const uint8_t[::1] text
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] first_rows
    cdef list fields
    cdef dict keys
    cdef Py_ssize_t count

    def __cinit__(self, outlines, list fields, Py_ssize_t count):
        self.text, self.starts, self.first_rows = outlines
        self.fields, self.keys, self.count = fields, {}, count

    def build(self, list rows):
        """A new dict for each of these rows. None if a member was left out."""
        cdef _JsonReader reader = _JsonReader(self.keys)
        cdef list records = []
        cdef Py_ssize_t i, requested = 0
        for i in range(len(rows)):
            allow_interrupt(i)
            while requested < min(i + LOOK_AHEAD, len(rows)):
                self._request(rows[requested])
                requested += 1
            record = self._record(reader, rows[i])
            if record is None:
                return None
            records.append(record)
        return records

    cdef int _request(self, Py_ssize_t row) except -1:
        """An image's rows lie far apart in every column, so memory is asked for them early.

        That matters in a data loader's worker, which builds one image's dicts at a time.
        """
        if not 0 <= row < self.count:
            raise IndexError(f"there are only {self.count} annotations")
        for field in self.fields:
            if field is not None:
                (<FieldValues>field).request(row)
        cdef Py_ssize_t line, start = self.starts[self._outline_of(row)]
        for line in range(8):
            prefetch(&self.text[0] + start + line * CACHE_LINE)
        return 0

    cdef inline Py_ssize_t _outline_of(self, int32_t row) noexcept:
        cdef const int32_t* first = &self.first_rows[0]
        if row < self.first_rows.shape[0] and first[row] == row:  # As in a file of masks, where none is shared.
            return row
        return upper_bound(first, first + self.first_rows.shape[0], row) - first - 1

    cdef dict _record(self, _JsonReader reader, Py_ssize_t row):
        cdef dict record = {}
        reader.at = skip_space(&self.text[self.starts[self._outline_of(row)] + 1])
        while reader.at[0] != c']':
            if reader.at[0] == c'n':
                return None
            if reader.at[0] == c'{':
                reader.read_members(record)
            else:
                reader.at = self._add_column(record, reader.at, row)
            reader.at = next_item(reader.at, c']')
        untrack(record)
        return record

    cdef Text _add_column(self, dict record, Text at, Py_ssize_t row) except NULL:
        cdef bint has_letters = at[0] == c'['
        cdef Number position = Number(0, False)
        cdef Text letters = NULL
        at = read_number(skip_space(at + has_letters), &position)
        cdef FieldValues field = self.fields[<Py_ssize_t>position.value]
        if has_letters:
            letters = at + len(b',"')
            at = letters + field.values.shape[1] + len(b'"]')
        field.is_used = True
        record[field.key] = field.value(row, letters)
        return at
