# The way in and the way out of `hotcoco.rle`'s kernels, which work in between without the GIL.
#
# A Stack is stricter than a Masks: it refuses counts that do not fill their mask, and the runs that it gives are
# canonical, which is to say that none but the first is empty.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeASCII
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from hotcoco._kernels.common.untracking cimport untrack
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.counts_text cimport LONGEST_VALUE, write_string
from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.masks.spans cimport finish, toggle

import reprlib

import numpy as np

from hotcoco._utils.arrays import are_whole, is_whole
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, InputTypeError, with_context

cdef enum:
    MOST_RUNS = 100_000_000
    TEXT_IN_CACHE = 65536


cdef int require_size(uint64_t height, uint64_t width) except -1:
    if (height | width | (height * width)) >> 32:
        raise InputError(f"a mask must have under 2^32 pixels, not {height} by {width}")
    return 0


cdef int require_few_runs(uint64_t count) except -1 nogil:
    """Enlarging can ask for gigabytes with a few bytes of input, so those kernels count first."""
    if count > MOST_RUNS:
        with gil:
            raise InputError(f"size: a mask would have about {count:,} runs, and the limit is {MOST_RUNS:,}")
    return 0


cdef tuple _size_of(object size):
    if hasattr(size, "tolist"):
        size = size.tolist()
    if not isinstance(size, (list, tuple)) or len(size) != 2 or not all([is_whole(side) for side in size]):
        raise ValueError(f"'size' must be [height, width] in whole pixels, not {reprlib.repr(size)}")
    return int(size[0]), int(size[1])


cdef bytes _compressed(object counts, uint32_t height, uint32_t width):
    if not isinstance(counts, (list, tuple, np.ndarray)):
        raise TypeError(f"'counts' must be a string, bytes or a list of numbers, not a {type(counts).__name__}")
    array = np.asarray(counts)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or not are_whole(array).all():
        raise ValueError(f"'counts' must be a flat list of whole numbers, not {reprlib.repr(counts)}")
    cdef const double[::1] lengths = np.ascontiguousarray(array, np.float64)
    cdef Runs runs
    runs.height, runs.width = height, width
    cdef int status = rle.read_counts(&lengths[0] if lengths.shape[0] else NULL, lengths.shape[0], runs)
    if status != rle.SOUND:
        raise ValueError(rle.problem_of(status, NULL, 0))
    return rle.to_dict(runs)["counts"]


cdef bint _is_canonical(const Runs& runs) noexcept nogil:
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef uint32_t empty_runs = 0
    cdef Py_ssize_t i
    for i in range(1, runs.count):
        empty_runs += ends[i] == ends[i - 1]
    return runs.count > 0 and empty_runs == 0


cdef int _drop_empty_runs(Runs& runs) except -1 nogil:
    cdef Py_ssize_t i, count = runs.count
    runs.count = 0
    for i in range(count):
        if runs.ends[i] < runs.height * runs.width:
            toggle(runs, runs.ends[i])
    return finish(runs)


@cython.final
cdef class Stack:
    """One RLE or several, given as the argument called `name`."""

    def __cinit__(self, rles, str name not None):
        self.name = name
        self.owners = []
        self.is_one = type(rles) is dict or (type(rles) is not list and hasattr(rles, "keys"))
        if self.is_one:
            rles = (rles,)
        elif isinstance(rles, (str, bytes)) or not np.iterable(rles):
            raise InputTypeError(f"{name} must be an RLE or a list of RLEs, not a {type(rles).__name__}")
        for rle_dict in rles:
            try:
                self._read(rle_dict)
            except CONVERSION_ERRORS as error:
                raise with_context(error, self.name_of(self.masks.size())) from None

    def __len__(self):
        return self.masks.size()

    cdef int _read(self, object rle_dict) except -1:
        if type(rle_dict) is not dict and not hasattr(rle_dict, "keys"):
            raise TypeError(f"an RLE is a dict with 'size' and 'counts', not a {type(rle_dict).__name__}. "
                            "Use rle.encode for pixels, and rle.from_polygons for polygons")
        size, counts = rle_dict["size"], rle_dict["counts"]
        if type(size) is list and len(<list>size) == 2 and type(size[0]) is int and type(size[1]) is int:
            height, width = <list>size
        else:
            height, width = _size_of(size)
        cdef Encoded mask
        try:
            mask.height, mask.width = height, width
        except OverflowError:
            raise ValueError(f"'size' must not be negative, and must be under 2^32 pixels, not {size}") from None
        require_size(mask.height, mask.width)
        if isinstance(counts, str):
            mask.text = PyUnicode_AsUTF8AndSize(counts, &mask.length)
        else:
            if not isinstance(counts, bytes):
                counts = _compressed(counts, mask.height, mask.width)
            mask.text, mask.length = PyBytes_AS_STRING(counts), PyBytes_GET_SIZE(counts)
        self.owners.append(counts)
        self.masks.push_back(mask)
        return 0

    cdef str name_of(self, Py_ssize_t row):
        return self.name if self.is_one else f"{self.name}[{row}]"

    cdef int load(self, Py_ssize_t row, Runs& runs) except -1 nogil:
        cdef const Encoded* mask = &self.masks[row]
        runs.height, runs.width = mask.height, mask.width
        cdef int status = rle.read_string(mask.text, mask.length, False, runs)
        if status != rle.SOUND:
            with gil:
                self._refuse(row, status)
        return 0 if _is_canonical(runs) else _drop_empty_runs(runs)

    cdef int _refuse(self, Py_ssize_t row, int status) except -1:
        cdef const Encoded* mask = &self.masks[row]
        raise InputError(f"{self.name_of(row)}: {rle.problem_of(status, mask.text, mask.length)}")

    cdef int require_size_of(self, Stack other) except -1:
        """Refuse any mask whose size is not that of `other`'s first."""
        if other.masks.empty():
            return 0
        cdef Encoded first = other.masks[0], mask
        cdef size_t row
        for row in range(self.masks.size()):
            mask = self.masks[row]
            if mask.height != first.height or mask.width != first.width:
                raise InputError(f"{self.name_of(row)} has the size [{mask.height}, {mask.width}], but "
                                 f"{other.name_of(0)} has [{first.height}, {first.width}]. They must have one size")
        return 0


@cython.final
cdef class Output:
    """RLEs as they are made. Their text is gathered, so that the GIL is taken once for many."""

    def __cinit__(self):
        self.rles = []

    def __dealloc__(self):
        free(self.text)

    cdef int add(self, const Runs& runs) except -1 nogil:
        if self.used > TEXT_IN_CACHE:
            with gil:
                self._flush()
        cdef Py_ssize_t needed = self.used + runs.count * LONGEST_VALUE + 1
        cdef char* larger
        if needed > self.room:
            larger = <char*>realloc(self.text, needed + self.used)
            if larger == NULL:
                with gil:
                    raise MemoryError
            self.text, self.room = larger, needed + self.used
        cdef Py_ssize_t length = write_string(runs, self.text + self.used)
        self.waiting.push_back(Encoded(NULL, length, runs.height, runs.width))
        self.used += length
        return 0

    cdef int _flush(self) except -1:
        cdef const char* text = self.text
        cdef Encoded mask
        for mask in self.waiting:
            size = [mask.height, mask.width]
            untrack(size)
            rle_dict = {"size": size, "counts": PyUnicode_DecodeASCII(text, mask.length, NULL)}
            untrack(rle_dict)
            self.rles.append(rle_dict)
            text += mask.length
        self.waiting.clear()
        self.used = 0
        return 0

    cdef object result(self, bint is_one):
        self._flush()
        return self.rles[0] if is_one else self.rles
