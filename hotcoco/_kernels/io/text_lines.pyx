# Files of numbers that white space parts, a record on each line, as YOLO, VOC and DOTA have them.
#
# Numbers are read as JSON's are. Any other spelling goes to Python's `float`, and what is no number becomes NaN.

cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

from hotcoco._kernels.io.json_scan cimport PADDING, Number, Text, read_number

import numpy as np

cnp.import_array()


cdef inline bint _is_blank(unsigned char character) noexcept:
    return character == c' ' or character == c'\t'


cdef inline bint _ends_line(unsigned char character) noexcept:
    return character == c'\n' or character == c'\r'


cdef inline Text _end_of_word(Text at) noexcept:
    while not (_is_blank(at[0]) or _ends_line(at[0])):
        at += 1
    return at


cdef double _unusual_number(bytes word) except? -1:
    try:
        return NAN if b"_" in word else float(word)
    except ValueError:
        return NAN


cdef class LineScanner:
    """Collects the lines of one file after another. The field in `word_column` is a name, whatever it looks like."""

    cdef cnp.ndarray values, starts, numbers, word_codes
    cdef Py_ssize_t value_count, line_count, word_column, expected_files, file_count
    cdef vector[unsigned char] text
    cdef vector[Py_ssize_t] slots
    cdef readonly list repeats  # The lines whose numbers an earlier line of their file has too.
    cdef readonly dict words
    cdef bytes last_word
    cdef int32_t last_code

    def __cinit__(self, Py_ssize_t word_column, Py_ssize_t expected_files):
        self.word_column, self.expected_files, self.words, self.last_word = word_column, expected_files, {}, b""
        self.values, self.starts, self.repeats = np.empty(0), np.zeros(1, np.int64), []
        self.numbers, self.word_codes = np.empty(0, np.int32), np.empty(0, np.int32)

    def add(self, const unsigned char[::1] contents not None):
        """Scan a file, and give the number of lines so far that are not empty."""
        cdef Py_ssize_t size = contents.shape[0], first_line = self.line_count
        self.file_count += 1
        if size:
            self.text.resize(size + 1 + PADDING)
            memcpy(self.text.data(), &contents[0], size)
            memset(self.text.data() + size, c'\n', 1 + PADDING)
            self.values = self._with_room(self.values, self.value_count, size // 2 + 1)
            self.starts = self._with_room(self.starts, self.line_count + 1, size // 2 + 1)
            self.numbers = self._with_room(self.numbers, self.line_count, size // 2 + 1)
            self.word_codes = self._with_room(self.word_codes, self.line_count, size // 2 + 1)
            self._scan(self.text.data(), self.text.data() + size)
            if self.word_column < 0:
                self._find_repeats(first_line)
        return self.line_count

    def arrays(self):
        """Give all fields' values, and for each line its start among those, its number and the code of its word."""
        lines = self.line_count
        return self.values[:self.value_count], self.starts[:lines + 1], self.numbers[:lines], self.word_codes[:lines]

    cdef cnp.ndarray _with_room(self, cnp.ndarray array, Py_ssize_t used, Py_ssize_t more):
        """Grow towards the size that the files so far foretell, so that little is copied."""
        if used + more <= cnp.PyArray_SIZE(array):
            return array
        cdef double to_come = min(1.25 * self.expected_files / self.file_count, 64.0)
        cdef cnp.ndarray grown = np.empty(<Py_ssize_t>(used * max(to_come, 1.5)) + 2 * more, array.dtype)
        memcpy(cnp.PyArray_DATA(grown), cnp.PyArray_DATA(array), used * cnp.PyArray_ITEMSIZE(array))
        return grown

    cdef int _scan(self, Text at, Text stop) except -1:
        cdef double* values = <double*>cnp.PyArray_DATA(self.values)
        cdef int64_t* starts = <int64_t*>cnp.PyArray_DATA(self.starts)
        cdef int32_t* numbers = <int32_t*>cnp.PyArray_DATA(self.numbers)
        cdef int32_t* codes = <int32_t*>cnp.PyArray_DATA(self.word_codes)
        cdef Py_ssize_t count = self.value_count, line = self.line_count, word_at
        cdef int32_t line_number = 0
        cdef Number number
        cdef Text end
        while at < stop:
            line_number += 1
            word_at = count + self.word_column
            if self.word_column >= 0:
                codes[line] = -1
            while True:
                while _is_blank(at[0]):
                    at += 1
                if _ends_line(at[0]):
                    break
                if count == word_at:
                    end = _end_of_word(at)
                    codes[line], number.value = self._code_of(at, end - at), 0
                else:
                    end = read_number(at, &number)
                    if end == NULL or not (_is_blank(end[0]) or _ends_line(end[0])):
                        end = _end_of_word(at)
                        number.value = _unusual_number(at[:end - at])
                values[count], at = number.value, end
                count += 1
            at += 1 + (at[0] == c'\r' and at[1] == c'\n')
            if count > starts[line]:
                numbers[line] = line_number
                line += 1
                starts[line] = count
        self.value_count, self.line_count = count, line
        return 0

    cdef int _find_repeats(self, Py_ssize_t first_line) except -1:
        """Hash one file's lines while they are in the cache. Sorting all files' lines would be far slower."""
        cdef const double* values = <double*>cnp.PyArray_DATA(self.values)
        cdef const int64_t* starts = <int64_t*>cnp.PyArray_DATA(self.starts)
        cdef Py_ssize_t line, other, at, length
        cdef uint64_t bits, slot, size = 4
        while size < <uint64_t>(4 * (self.line_count - first_line)):
            size *= 2
        self.slots.assign(size, -1)
        for line in range(first_line, self.line_count):
            slot, length = 0, starts[line + 1] - starts[line]
            for at in range(starts[line], starts[line + 1]):
                memcpy(&bits, values + at, sizeof(bits))
                slot = (slot ^ bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL
            slot >>= 32
            while True:
                slot = (slot + 1) & (size - 1)
                other = self.slots[slot]
                if other < 0:
                    self.slots[slot] = line
                    break
                if starts[other + 1] - starts[other] == length and not memcmp(
                    values + starts[other], values + starts[line], length * sizeof(double)
                ):
                    self.repeats.append(line)
                    break
        return 0

    cdef int32_t _code_of(self, Text word, Py_ssize_t length) except -1:
        if length != len(self.last_word) or memcmp(word, <const char*>self.last_word, length):
            self.last_word = word[:length]
            self.last_code = self.words.setdefault(self.last_word, len(self.words))
        return self.last_code
