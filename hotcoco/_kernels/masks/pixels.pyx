# Between runs and the arrays of `hotcoco.rle`: stacks of masks, and label maps.
#
# The arrays that are made here are column-major within each mask, so that a run is one stretch of memory.

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport fill
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from hotcoco._kernels.common.cpu cimport lowest_bit
from hotcoco._kernels.masks.bitmaps cimport find_runs
from hotcoco._kernels.masks.pixel_runs cimport STRETCH, find_differences
from hotcoco._kernels.masks.rle cimport Runs, reserve
from hotcoco._kernels.masks.spans cimport begin, finish
from hotcoco._kernels.masks.stacks cimport Output, Stack, require_size
from hotcoco._kernels.masks.toggles cimport Toggle, Toggles, runs_from_toggles

cnp.import_array()


cdef bint _is_dense(cnp.ndarray array, int fast, int slow) noexcept:
    """Say whether two axes are contiguous, with this one the faster."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array), length = cnp.PyArray_DIM(array, fast)
    if length > 1 and cnp.PyArray_STRIDE(array, fast) != size:
        return False
    return cnp.PyArray_DIM(array, slow) <= 1 or cnp.PyArray_STRIDE(array, slow) == size * length


def encode(cnp.ndarray masks not None):
    """The RLEs of (count, height, width) bytes. They stop before a mask that holds two different non-zero values."""
    if cnp.PyArray_NDIM(masks) != 3 or cnp.PyArray_ITEMSIZE(masks) != 1:
        raise ValueError("masks must be a three-dimensional array of bytes")
    cdef Py_ssize_t index, count = cnp.PyArray_DIM(masks, 0)
    cdef Runs runs
    runs.height, runs.width = cnp.PyArray_DIM(masks, 1), cnp.PyArray_DIM(masks, 2)
    require_size(runs.height, runs.width)
    cdef bint by_rows = runs.height * runs.width > 0 and not _is_dense(masks, 1, 2)
    if by_rows and not _is_dense(masks, 2, 1):
        return _encode_copies(masks)
    cdef const uint8_t* pixels = <const uint8_t*>cnp.PyArray_DATA(masks)
    cdef Py_ssize_t step = cnp.PyArray_STRIDE(masks, 0)
    cdef Output output = Output.__new__(Output)
    with nogil:
        for index in range(count):
            if find_runs(pixels + index * step, by_rows, runs):
                break
            output.add(runs)
    return output.result(False)


cdef list _encode_copies(cnp.ndarray masks):
    cdef list rles = []
    for mask in masks:
        encoded = encode(mask.copy("K")[None, ...])
        if not encoded:
            break
        rles += encoded
    return rles


def from_changes(const int64_t[::1] changes not None, Py_ssize_t count, uint64_t height, uint64_t width):
    """The RLEs of masks that start as background, and change at these places of (count, width, height)."""
    cdef Output output = Output.__new__(Output)
    cdef Py_ssize_t index, i = 0
    cdef int64_t start = 0, last = -1
    cdef Runs runs
    require_size(height, width)
    cdef int64_t pixels = height * width
    for index in range(changes.shape[0]):
        if changes[index] <= last:
            raise ValueError("the changes must rise")
        last = changes[index]
    with nogil:
        for _ in range(count):
            begin(runs, height, width, changes.shape[0])
            while i < changes.shape[0] and changes[i] < start + pixels:
                runs.ends[runs.count] = changes[i] - start
                runs.count += 1
                i += 1
            finish(runs)
            output.add(runs)
            start += pixels
    return output.result(False)


cdef object _blank_masks(Stack stack, uint64_t height, uint64_t width):
    cdef cnp.npy_intp shape[3]
    shape[0], shape[1], shape[2] = stack.masks.size(), width, height
    if stack.is_one:
        return cnp.PyArray_SwapAxes(cnp.PyArray_ZEROS(2, &shape[1], cnp.NPY_BOOL, False), 0, 1)
    return cnp.PyArray_SwapAxes(cnp.PyArray_ZEROS(3, shape, cnp.NPY_BOOL, False), 1, 2)


cdef void _paint(const Runs& runs, const uint8_t* value, Py_ssize_t size, uint8_t* pixels) noexcept nogil:
    """Set the mask's pixels, which have `size` bytes each."""
    cdef const uint32_t* ends = runs.ends.const_data()
    cdef Py_ssize_t i
    cdef uint32_t start, stop
    for i in range(runs.count // 2):
        start, stop = ends[2 * i], ends[2 * i + 1]
        if size == 1:
            memset(pixels + start, value[0], stop - start)
        elif size == 2:
            fill(<uint16_t*>pixels + start, <uint16_t*>pixels + stop, (<const uint16_t*>value)[0])
        elif size == 4:
            fill(<uint32_t*>pixels + start, <uint32_t*>pixels + stop, (<const uint32_t*>value)[0])
        else:
            fill(<uint64_t*>pixels + start, <uint64_t*>pixels + stop, (<const uint64_t*>value)[0])


def decode(Stack stack not None):
    cdef uint64_t height = 0, width = 0
    cdef uint8_t one = 1
    cdef Runs runs
    cdef size_t row
    stack.require_size_of(stack)
    if not stack.masks.empty():
        height, width = stack.masks[0].height, stack.masks[0].width
    cdef cnp.ndarray masks = _blank_masks(stack, height, width)
    cdef uint8_t* pixels = <uint8_t*>cnp.PyArray_DATA(masks)
    with nogil:
        for row in range(stack.masks.size()):
            stack.load(row, runs)
            _paint(runs, &one, 1, pixels + row * height * width)
    return masks


def to_label_map(Stack stack not None, cnp.ndarray ids not None):
    """A map of the type of `ids`, which is a contiguous array of whole numbers."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(ids)
    cdef size_t row, count = stack.masks.size()
    if count == 0 or <size_t>cnp.PyArray_SIZE(ids) != count:
        raise ValueError("there must be a mask, and an id for each")
    if not cnp.PyArray_ISCARRAY_RO(ids) or not cnp.PyArray_ISINTEGER(ids):
        raise ValueError("ids must be a contiguous array of whole numbers")
    stack.require_size_of(stack)
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = stack.masks[0].height, stack.masks[0].width
    cdef cnp.ndarray labels = cnp.PyArray_ZEROS(2, shape, cnp.PyArray_TYPE(ids), True)
    cdef uint8_t* pixels = <uint8_t*>cnp.PyArray_DATA(labels)
    cdef const uint8_t* values = <const uint8_t*>cnp.PyArray_DATA(ids)
    cdef Runs runs
    with nogil:
        for row in range(count):
            stack.load(row, runs)
            _paint(runs, values + row * size, size, pixels)
    return labels


cdef struct LabelMap:
    const uint8_t* pixels
    int shift  # A label has 2^shift bytes.
    bint by_rows
    uint32_t height
    uint32_t width


cdef inline uint64_t _label_at(const LabelMap& labels, size_t column, size_t row) noexcept nogil:
    cdef size_t at = row * labels.width + column if labels.by_rows else column * labels.height + row
    if labels.shift == 0:
        return labels.pixels[at]
    if labels.shift == 1:
        return (<const uint16_t*>labels.pixels)[at]
    if labels.shift == 2:
        return (<const uint32_t*>labels.pixels)[at]
    return (<const uint64_t*>labels.pixels)[at]


cdef int _find_borders(const LabelMap& labels, Runs& runs) except -1 nogil:
    """End a run wherever the label differs from the one before it, column by column."""
    cdef Py_ssize_t distance = <Py_ssize_t>(labels.width if labels.by_rows else 1) << labels.shift
    cdef Py_ssize_t total = <Py_ssize_t>labels.height * labels.width << labels.shift, start = distance, i, count
    cdef uint32_t column, pixel, last = 0
    cdef int offsets[STRETCH]
    cdef Toggles toggles
    begin(runs, labels.height, labels.width, 0)
    for column in range(1, labels.width if labels.by_rows else 0):
        if _label_at(labels, column, 0) != _label_at(labels, column - 1, labels.height - 1):
            toggles.found.push_back(Toggle(column, 0))
    while start < total:
        count = find_differences(labels.pixels + start, labels.pixels + start - distance,
                                 min(<Py_ssize_t>STRETCH, total - start), offsets)
        reserve(runs, runs.count + count)
        for i in range(count):
            pixel = (start + offsets[i]) >> labels.shift
            if pixel == last:  # Another of its bytes differs too.
                continue
            last = pixel
            if labels.by_rows:
                toggles.found.push_back(Toggle(pixel % labels.width, pixel // labels.width))
            else:
                runs.ends[runs.count] = pixel
                runs.count += 1
        start += STRETCH
    return runs_from_toggles(toggles, runs) if labels.by_rows else finish(runs)


cdef int _sort_by_label(const LabelMap& labels, const Runs& borders, const uint64_t* background,
                        vector[uint64_t]& found, vector[Runs]& masks) except -1 nogil:
    cdef unordered_map[uint64_t, size_t] numbers  # They count from 1.
    cdef size_t recent[256]  # By a label's lowest byte, which spares nearly all hashing.
    cdef uint32_t start = 0, stop, column = 0
    cdef uint64_t label
    cdef size_t number
    cdef Py_ssize_t i
    memset(recent, 0, sizeof(recent))
    for i in range(borders.count):
        stop = borders.ends.const_data()[i]
        if start - column * labels.height >= labels.height:
            column = start // labels.height
        label = _label_at(labels, column, start - column * labels.height)
        if background == NULL or label != background[0]:
            number = recent[label & 255]
            if number == 0 or found[number - 1] != label:
                number = numbers[label]
            if number == 0:
                found.push_back(label)
                number = numbers[label] = found.size()
                masks.resize(number)
                masks.back().height, masks.back().width, masks.back().count = labels.height, labels.width, 0
            recent[label & 255] = number
            _add_to(masks[number - 1], start, stop)
        start = stop
    return 0


cdef inline int _add_to(Runs& runs, uint32_t start, uint32_t stop) except -1 nogil:
    """Two runs of one label never touch."""
    runs.ends.push_back(start)
    runs.ends.push_back(stop)
    runs.count += 2
    return 0


def from_label_map(cnp.ndarray array not None, background):
    """The labels in a map of whole numbers, and their RLEs. Labels and `background` are the bits read as unsigned."""
    if cnp.PyArray_NDIM(array) != 2 or not cnp.PyArray_ISINTEGER(array):
        raise ValueError("a label map is a two-dimensional array of whole numbers")
    require_size(cnp.PyArray_DIM(array, 0), cnp.PyArray_DIM(array, 1))
    if cnp.PyArray_SIZE(array) == 0:
        return [], []
    if not cnp.PyArray_ISALIGNED(array) or not (_is_dense(array, 0, 1) or _is_dense(array, 1, 0)):
        array = array.copy("K")
    cdef LabelMap labels
    labels.pixels = <const uint8_t*>cnp.PyArray_DATA(array)
    labels.shift = lowest_bit(cnp.PyArray_ITEMSIZE(array))
    labels.by_rows = not _is_dense(array, 0, 1)
    labels.height, labels.width = cnp.PyArray_DIM(array, 0), cnp.PyArray_DIM(array, 1)
    cdef bint has_background = background is not None
    cdef uint64_t left_out = background if has_background else 0
    cdef Output output = Output.__new__(Output)
    cdef vector[uint64_t] found
    cdef vector[Runs] masks
    cdef Runs borders
    cdef size_t i
    with nogil:
        _find_borders(labels, borders)
        _sort_by_label(labels, borders, &left_out if has_background else NULL, found, masks)
        for i in range(masks.size()):
            finish(masks[i])
            output.add(masks[i])
    return found, output.result(False)
