# Masks in whatever form they came, each turned into runs only when a kernel asks for it.
#
# Strings and a file's text are pointed at, since they cannot change. Numbers in Python lists are
# copied. So a Masks is a snapshot, and many threads may load from it without the GIL.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit, require_indices
from hotcoco._kernels.common.pages cimport take_pages
from hotcoco._kernels.common.pyobjects cimport (
    as_double, own_key, prefetch_entries, prefetch_records, prefetch_values,
)
from hotcoco._kernels.io cimport columns
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.io.json_scan cimport Number, Text, next_item, read_number, skip_space
from hotcoco._kernels.masks.polygons cimport coordinates_are_sound, rasterise
from hotcoco._kernels.masks.rle cimport Runs

import numpy as np

from hotcoco._utils.errors import InputError, warn

cdef double PIXEL_LIMIT = 2.0**32

cdef enum:
    BLOCK = 64


cdef int check_size(double height, double width) except -1:
    if not (0 <= height < PIXEL_LIMIT and 0 <= width < PIXEL_LIMIT
            and <uint64_t>height * <uint64_t>width < PIXEL_LIMIT):
        raise ValueError(f"size [{height:.0f}, {width:.0f}] must not be negative, and must be under 2^32 pixels")
    return 0


cdef inline const char* _text_of(object counts, Py_ssize_t* length) except? NULL:
    """NULL where `counts` is not a string."""
    if isinstance(counts, bytes):
        length[0] = PyBytes_GET_SIZE(counts)
        return PyBytes_AS_STRING(counts)
    return PyUnicode_AsUTF8AndSize(counts, length) if isinstance(counts, str) else <const char*>NULL


cdef bint read_plain_rle(object rle_dict, Runs& runs) except -1:
    """Decode one sound, compressed RLE, at half the cost of making a Masks. False for anything else."""
    cdef Py_ssize_t length
    if type(rle_dict) is not dict:
        return False
    counts, size = (<dict>rle_dict).get("counts"), (<dict>rle_dict).get("size")
    cdef const char* text = _text_of(counts, &length)
    if text == NULL or type(size) is not list or len(<list>size) != 2:
        return False
    height, width = (<list>size)[0], (<list>size)[1]
    if type(height) is not int or type(width) is not int:
        return False
    cdef double rows = as_double(height), cols = as_double(width)
    check_size(rows, cols)
    runs.height, runs.width = <uint32_t>rows, <uint32_t>cols
    return rle.read_string(text, length, False, runs) == rle.SOUND


cdef list _members(list records, const int32_t* rows, Py_ssize_t count, str key):
    """One member of some dicts, or None. In stages the waits for memory overlap."""
    cdef list members = []
    cdef Py_ssize_t i
    for i in range(count):
        prefetch_records(records, rows[i])
        record = records[rows[i]]
        members.append((<dict>record).get(key) if type(record) is dict else None)
    for member in members:
        prefetch_entries(<PyObject*>member, 2)
    for member in members:
        prefetch_values(<PyObject*>member)
    return members


cdef Text _parse_numbers(Text at, vector[double]& numbers) except NULL nogil:
    """Append an array of numbers that the file's reader has checked."""
    cdef Number number
    at = skip_space(at + 1)
    while at[0] != c']':
        at = next_item(read_number(at, &number), c']')
        numbers.push_back(number.value)
    return at + 1


cdef int _parse_polygons(Text at, vector[double]& numbers) except -1 nogil:
    cdef Py_ssize_t start
    at = skip_space(at + 1)
    while at[0] != c']':
        start = numbers.size()
        numbers.push_back(0)
        at = next_item(_parse_numbers(at, numbers), c']')
        numbers[start] = numbers.size() - start - 1
    return 0


cdef bint _parts_are_sound(const double* parts, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t at = 0
    while at < length and coordinates_are_sound(parts + at + 1, <Py_ssize_t>parts[at]):
        at += 1 + <Py_ssize_t>parts[at]
    return at >= length


cdef int _draw(const double* parts, Py_ssize_t length, Workspace& work, Runs& runs) except -1 nogil:
    """The union of one or more parts. Returns a Status."""
    if not _parts_are_sound(parts, length):
        return rle.BAD_COORDINATE
    _draw_union(parts, length, work, runs)
    return rle.SOUND


cdef int _draw_union(const double* parts, Py_ssize_t length, Workspace& work, Runs& runs) except -1 nogil:
    """Halve the parts each time, since a traced mask may have thousands."""
    cdef Py_ssize_t middle = 1 + <Py_ssize_t>parts[0]
    cdef Runs left, right
    if middle == length:
        return rasterise(parts + 1, length - 1, work.toggles, runs)
    while middle + 1 + <Py_ssize_t>parts[middle] <= length // 2:
        middle += 1 + <Py_ssize_t>parts[middle]
    left.height, left.width = runs.height, runs.width
    right.height, right.width = runs.height, runs.width
    _draw_union(parts, middle, work, left)
    _draw_union(parts + middle, length - middle, work, right)
    return rle.combine(left, right, False, runs)


cdef int _require_rows(Masks masks, const int32_t[::1] rows, Py_ssize_t length) except -1:
    """Require each row to be one of the masks, and of columns of this length."""
    return require_indices(&rows[0], rows.shape[0], min(length, <Py_ssize_t>masks.sources.size()))


@cython.final
cdef class Masks:
    """`count` masks, empty until they are set. `describe(row)` names one in a message."""

    def __cinit__(self, Py_ssize_t count, describe=None):
        self.sources.reserve(count)
        take_pages(self.sources.data(), count * sizeof(Source))
        self.sources.resize(count)
        self.owners = []
        self.describe = describe
        self.counts_key, self.size_key = "counts", "size"
        self.first_short = self.first_misfit = -1

    def __deepcopy__(self, memo):
        return self

    @staticmethod
    def of_rles(rles):
        cdef tuple items = tuple(rles)
        cdef Masks masks = Masks.__new__(Masks, len(items))
        for row in range(len(items)):
            masks._read_rle(&masks.sources[row], items[row])
        return masks

    @staticmethod
    def of_polygons(polygons, height, width):
        """One mask for each flat sequence of coordinates."""
        cdef tuple items = tuple(polygons)
        cdef Masks masks = Masks.__new__(Masks, len(items))
        for row in range(len(items)):
            masks._read_size(&masks.sources[row], height, width)
            masks._read_polygons(&masks.sources[row], (items[row],))
        return masks

    def set_rle(self, Py_ssize_t row, rle_dict, bint converted):
        """`converted` says that the annotation holds this mask in another form."""
        self._read_rle(&self.sources.at(row), rle_dict)
        self.sources[row].converted = converted

    def set_packed(self, Py_ssize_t first, bytes counts not None, const uint32_t[:, ::1] frames not None):
        """Set the rows from `first` on. Each frame has its length in `counts`, and its size, or 0 for no mask."""
        cdef Py_ssize_t i, at = 0
        require_fit(frames.shape[1] == 3 and 0 <= first <= <Py_ssize_t>self.sources.size() - frames.shape[0])
        self.owners.append(counts)
        for i in range(frames.shape[0]):
            require_fit(frames[i, 0] <= PyBytes_GET_SIZE(counts) - at)
            check_size(frames[i, 1], frames[i, 2])
            if frames[i, 1]:
                self.sources[first + i] = Source(PyBytes_AS_STRING(counts) + at, 0, frames[i, 0], frames[i, 1],
                                                 frames[i, 2], STRING, False)
            at += frames[i, 0]

    def set_from_records(self, list records, const int32_t[::1] rows, const int32_t[::1] images, sizes):
        """Read the `segmentation` of these rows, and return the rows whose form is not one of the usual two.

        `sizes[images[row]]` is the image's (height, width), or None. After an error, `last_read` is its row.
        """
        cdef list unusual = [], shapes
        cdef Py_ssize_t i, row
        cdef str key = own_key(records, "segmentation")
        _require_rows(self, rows, min(len(records), images.shape[0]))
        for i in range(rows.shape[0]):
            if i % BLOCK == 0:
                shapes = _members(records, &rows[i], min(<Py_ssize_t>BLOCK, rows.shape[0] - i), key)
                self.counts_key, self.size_key = own_key(shapes, "counts"), own_key(shapes, "size")
            self.last_read = row = rows[i]
            shape = shapes[i % BLOCK]
            if type(shape) is dict:
                self._read_rle(&self.sources[row], shape)
            elif (type(shape) is list and shape and type(shape[0]) is list and len(shape[0]) > 4
                  and sizes[images[row]] is not None):
                height, width = sizes[images[row]]
                self._read_size(&self.sources[row], height, width)
                self._read_polygons(&self.sources[row], shape)
            else:
                unusual.append(row)
        return unusual

    def set_from_text(self, const uint8_t[::1] text, const uint8_t[:, ::1] spans, const uint8_t[::1] kinds,
                      const int32_t[::1] rows, const int32_t[::1] images, sizes):
        """The same for a file's `segmentation` column."""
        cdef list unusual = []
        cdef const columns.Span* span
        cdef Source* source
        cdef Py_ssize_t i, row
        _require_rows(self, rows, min(spans.shape[0], kinds.shape[0], images.shape[0]))
        self.owners.append(text)
        for i in range(rows.shape[0]):
            self.last_read = row = rows[i]
            span, source = <const columns.Span*>&spans[row, 0], &self.sources[row]
            source[0] = Source(<const char*>&text[span.start], 0, span.length, span.height, span.width, UNSET, False)
            if kinds[row] == columns.STRING_TEXT:
                source.form = JSON_STRING
            elif kinds[row] == columns.COUNTS_TEXT:
                source.form = JSON_COUNTS
            elif kinds[row] == columns.POLYGON_TEXT and sizes[images[row]] is not None:
                height, width = sizes[images[row]]
                self._read_size(source, height, width)
                source.form = JSON_POLYGONS
            else:
                unusual.append(row)
        return unusual

    def set_from_polygons(self, const double[:, ::1] polygons, const int32_t[::1] rows, const int32_t[::1] images,
                          sizes):
        """The same for an array with one polygon for each of `rows`."""
        cdef Source* source
        cdef Py_ssize_t i, j
        require_fit(polygons.shape[0] == rows.shape[0])
        _require_rows(self, rows, images.shape[0])
        for i in range(rows.shape[0]):
            self.last_read = rows[i]
            source = &self.sources[rows[i]]
            if sizes[images[rows[i]]] is None:
                raise KeyError("its box stands for its mask, which needs the height and width of its image")
            height, width = sizes[images[rows[i]]]
            self._read_size(source, height, width)
            source.form, source.start, source.length = POLYGONS, self.numbers.size(), polygons.shape[1] + 1
            self.numbers.push_back(polygons.shape[1])
            for j in range(polygons.shape[1]):
                self.numbers.push_back(polygons[i, j])

    def write_sizes(self, uint32_t[:, ::1] out):
        """Fill in each mask's height and width."""
        cdef Py_ssize_t row
        require_fit(out.shape[0] == <Py_ssize_t>self.sources.size() and out.shape[1] == 2)
        for row in range(out.shape[0]):
            out[row, 0], out[row, 1] = self.sources[row].height, self.sources[row].width

    def uncompressed_rows(self):
        """The rows that were given as polygons or as a list of counts."""
        return [row for row in range(self.sources.size())
                if self.sources[row].form > JSON_STRING or self.sources[row].converted]

    cdef int _read_size(self, Source* source, object height, object width) except -1:
        cdef double rows = as_double(height), cols = as_double(width)
        check_size(rows, cols)
        source.height, source.width = <uint32_t>rows, <uint32_t>cols
        return 0

    cdef int _read_numbers(self, object values) except -1:
        cdef Py_ssize_t start = self.numbers.size(), i
        cdef const double[:] array
        if type(values) is list:
            for value in <list>values:
                if type(value) is not float and type(value) is not int:
                    break
                self.numbers.push_back(as_double(value))
            else:
                return 0
            self.numbers.resize(start)
        converted = np.array(values, dtype=np.float64)
        if converted.ndim != 1:
            raise ValueError(f"expected a flat list of numbers, not one of shape {converted.shape}")
        array = converted
        for i in range(array.shape[0]):
            self.numbers.push_back(array[i])
        return 0

    @cython.boundscheck(True)
    cdef int _read_rle(self, Source* source, object rle_dict) except -1:
        if type(rle_dict) is not dict and not hasattr(rle_dict, "keys"):
            raise TypeError(f"an RLE is a dict with 'size' and 'counts', not a {type(rle_dict).__name__}: "
                            "turn polygons into RLEs with mask.frPyObjects")
        counts, size = rle_dict[self.counts_key], rle_dict[self.size_key]
        try:
            self._read_size(source, size[0], size[1])
        except (IndexError, TypeError) as error:
            raise type(error)(f"size must be [height, width], not {size!r}") from None
        source.text = _text_of(counts, &source.length)
        if source.text != NULL:
            source.form = STRING
            self.owners.append(counts)
        elif isinstance(counts, (list, tuple, np.ndarray)):
            source.start = self.numbers.size()
            self._read_numbers(counts)
            source.form, source.length = COUNTS, self.numbers.size() - source.start
        else:
            raise TypeError(f"counts must be a string, bytes or a list of numbers, not {type(counts).__name__}")
        return 0

    cdef int _read_polygons(self, Source* source, object parts) except -1:
        cdef Py_ssize_t start
        source.start = self.numbers.size()
        for part in parts:
            start = self.numbers.size()
            self.numbers.push_back(0)
            self._read_numbers(part)
            self.numbers[start] = self.numbers.size() - start - 1
        source.form, source.length = POLYGONS, self.numbers.size() - source.start
        return 0

    cdef int load(self, Py_ssize_t row, Workspace& work, Runs& runs) except -1 nogil:
        cdef const Source* source = &self.sources[row]
        cdef const double* numbers = self.numbers.data() + source.start
        cdef Py_ssize_t length = source.length
        cdef int status
        runs.height, runs.width = source.height, source.width
        if source.form == JSON_COUNTS or source.form == JSON_POLYGONS:
            work.numbers.clear()
            if source.form == JSON_COUNTS:
                _parse_numbers(<Text>source.text, work.numbers)
            else:
                _parse_polygons(<Text>source.text, work.numbers)
            numbers, length = work.numbers.data(), work.numbers.size()
        if source.form == POLYGONS or source.form == JSON_POLYGONS:
            status = _draw(numbers, length, work, runs)
        elif source.form == COUNTS or source.form == JSON_COUNTS:
            status = rle.read_counts(numbers, length, runs)
        else:
            status = rle.read_string(source.text, length, source.form == JSON_STRING, runs)
        return 0 if status == rle.SOUND else self._report(row, status)

    cdef int check(self, Py_ssize_t row, Workspace& work) except -1 nogil:
        """Refuse a broken mask that nothing will be compared with. A polygon need not be drawn for that."""
        cdef const Source* source = &self.sources[row]
        cdef const double* parts = self.numbers.data() + source.start
        cdef Py_ssize_t length = source.length
        if self.are_checked:
            return 0
        if source.form == JSON_POLYGONS:
            work.numbers.clear()
            _parse_polygons(<Text>source.text, work.numbers)
            parts, length = work.numbers.data(), work.numbers.size()
        elif source.form != POLYGONS:
            return self.load(row, work, work.part)
        return 0 if _parts_are_sound(parts, length) else self._report(row, rle.BAD_COORDINATE)

    cdef str _name(self, Py_ssize_t row):
        if self.describe is not None:
            return f"{self.describe(row)}, segmentation"
        return f"mask {row}" if self.sources.size() > 1 else "the mask"

    cdef int _report(self, Py_ssize_t row, int status) except -1 nogil:
        cdef const Source* source = &self.sources[row]
        with gil:
            if status == rle.STOPS_SHORT:
                self.first_short = row if self.first_short < 0 else min(row, self.first_short)
                return 0
            problem = rle.problem_of(status, source.text if source.form == STRING else NULL, source.length)
            raise (ValueError if self.describe is None else InputError)(f"{self._name(row)}: {problem}")

    cdef int note_misfit(self, Py_ssize_t row) except -1 nogil:
        if self.first_misfit < 0 or row < self.first_misfit:
            with gil:
                self.first_misfit = row if self.first_misfit < 0 else min(row, self.first_misfit)
        return 0

    cdef bint are_one_size(self) noexcept:
        for row in range(self.sources.size()):
            if self.sources[row].height != self.sources[0].height or self.sources[row].width != self.sources[0].width:
                return False
        return True

    cpdef give_warnings(self):
        """Warn, from the caller's thread, of what loading and comparing have found."""
        if self.first_short >= 0 and not self.are_checked:
            warn(f"{self._name(self.first_short)}: counts stop short of the mask's size, so the rest is taken as "
                 "background. Check that `size` is [height, width] of the mask that was encoded.")
        if self.first_misfit >= 0:
            warn(f"{self._name(self.first_misfit)}: its size is "
                 f"[{self.sources[self.first_misfit].height}, {self.sources[self.first_misfit].width}], but it is "
                 "compared with a mask of a different size, which gives an IoU of -1 or 0. "
                 "Resize masks to their image before encoding them.")
