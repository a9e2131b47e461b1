# Between arrays of pixels and runs.
#
# Most of a mask is one value, so encoding compares whole blocks of memory and looks closer only
# where they differ. A column-major mask is compared with itself one pixel back, and a row-major
# one with the row above.

cimport numpy as cnp
from libc.stdint cimport uint8_t
from libc.string cimport memset

from hotcoco._kernels.common.cpu cimport dispatch_avx2
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.masks.pixel_runs cimport STRETCH, find_differences, skip_repeats
from hotcoco._kernels.masks.masks cimport Masks, Workspace, check_size
from hotcoco._kernels.masks.rle cimport Runs, reserve, to_dict
from hotcoco._kernels.masks.toggles cimport Toggle, Toggles, runs_from_toggles

cnp.import_array()

cdef enum:
    BAND = 262144  # Pixels.
    LARGE = 8 * BAND  # A smaller mask may well be in the cache.


cdef inline void _gather_bits(const uint8_t* pixels, uint8_t* bits) noexcept nogil:
    """Read a band's four quarters side by side. From memory that is faster than reading it straight."""
    cdef Py_ssize_t i, quarter = BAND // 4
    cdef uint8_t found = 0
    for i in range(quarter):
        found |= pixels[i] | pixels[quarter + i] | pixels[2 * quarter + i] | pixels[3 * quarter + i]
    bits[0] = found


cdef Py_ssize_t _end_of_search(const uint8_t* pixels, Py_ssize_t start, Py_ssize_t total,
                               Py_ssize_t distance) noexcept nogil:
    """Up to where the band from `start` may hold a pixel that differs from the one a `distance` before it."""
    cdef uint8_t bits = 1
    if total >= LARGE and start + BAND <= total:
        dispatch_avx2(_gather_bits, pixels + start, &bits)
    return min(start + BAND, total if bits else start + distance)


cdef int _encode_columns(const uint8_t* pixels, Runs& runs) except -1 nogil:
    cdef Py_ssize_t band, start, stop, i, count, total = runs.height * runs.width
    cdef int offsets[STRETCH]
    reserve(runs, 512)
    runs.ends[0] = 0
    runs.count = total > 0 and pixels[0] != 0
    band = 1
    while band < total:
        start, stop = band, _end_of_search(pixels, band, total, 1)
        while start < stop:
            start += skip_repeats(pixels + start, stop - start)
            count = find_differences(pixels + start, pixels + start - 1, min(<Py_ssize_t>STRETCH, stop - start),
                                     offsets)
            reserve(runs, runs.count + count + 1)
            for i in range(count):
                runs.ends[runs.count + i] = start + offsets[i]
            runs.count += count
            start += STRETCH
        band += BAND
    runs.ends[runs.count] = total
    runs.count += 1
    return 0


cdef int _encode_rows(const uint8_t* pixels, Runs& runs) except -1 nogil:
    cdef Py_ssize_t band, start, stop, i, count, column, width = runs.width, total = runs.height * runs.width
    cdef int offsets[STRETCH]
    cdef Toggles toggles
    cdef size_t at
    for column in range(width):  # The top of a column follows the bottom of the one before.
        if pixels[column] != (pixels[total - width + column - 1] if column else 0):
            toggles.found.push_back(Toggle(column, 0))
    band = width
    while band < total:
        start, stop = band, _end_of_search(pixels, band, total, width)
        while start < stop:
            count = find_differences(pixels + start, pixels + start - width, min(<Py_ssize_t>STRETCH, stop - start),
                                     offsets)
            for i in range(count):
                at = start + offsets[i]
                toggles.found.push_back(Toggle(at % width, at // width))
            start += STRETCH
        band += BAND
    return runs_from_toggles(toggles, runs)


cdef bint _has_two_foregrounds(const uint8_t* pixels, const Runs& runs, bint by_rows) noexcept nogil:
    cdef const unsigned int* ends = runs.ends.const_data()
    cdef unsigned int height = runs.height
    cdef uint8_t value, foreground = 0
    cdef Py_ssize_t i
    for i in range(runs.count - 1):
        value = pixels[ends[i] % height * runs.width + ends[i] // height if by_rows else ends[i]]
        if value and foreground and value != foreground:
            return True
        foreground = value or foreground
    return False


cdef bint find_runs(const uint8_t* pixels, bint by_rows, Runs& runs) except -1 nogil:
    if by_rows:
        _encode_rows(pixels, runs)
    else:
        _encode_columns(pixels, runs)
    return _has_two_foregrounds(pixels, runs, by_rows)


def encode(cnp.ndarray mask):
    """The RLE of a two-dimensional array of bytes, and whether it holds two different non-zero values."""
    cdef Runs runs
    cdef bint mixed
    require_fit(cnp.PyArray_NDIM(mask) == 2 and cnp.PyArray_ITEMSIZE(mask) == 1)
    check_size(cnp.PyArray_DIM(mask, 0), cnp.PyArray_DIM(mask, 1))
    runs.height, runs.width = cnp.PyArray_DIM(mask, 0), cnp.PyArray_DIM(mask, 1)
    if not (cnp.PyArray_IS_F_CONTIGUOUS(mask) or cnp.PyArray_IS_C_CONTIGUOUS(mask)):
        mask = mask.copy("K")
    cdef bint by_rows = not cnp.PyArray_IS_F_CONTIGUOUS(mask)
    cdef const uint8_t* pixels = <const uint8_t*>cnp.PyArray_DATA(mask)
    with nogil:
        mixed = find_runs(pixels, by_rows, runs)
    return to_dict(runs), mixed


def decode(Masks masks, bint stacked):
    """The masks as one column-major array of bytes: (height, width, count), or (height, width) for one."""
    cdef cnp.npy_intp shape[3]
    cdef Py_ssize_t row, i, count = masks.sources.size()
    cdef Workspace work
    cdef Runs runs
    require_fit(stacked or count == 1)
    shape[0], shape[1], shape[2] = 0, 0, count
    if count:
        shape[0], shape[1] = masks.sources[0].height, masks.sources[0].width
        if not masks.are_one_size():
            raise ValueError("cannot decode RLEs of different sizes into one array: decode them one by one")
    cdef cnp.ndarray bitmaps = cnp.PyArray_ZEROS(3 if stacked else 2, shape, cnp.NPY_UINT8, True)
    cdef uint8_t* pixels = <uint8_t*>cnp.PyArray_DATA(bitmaps)
    with nogil:
        for row in range(count):
            masks.load(row, work, runs)
            for i in range(runs.count // 2):
                memset(pixels + runs.ends[2 * i], 1, runs.ends[2 * i + 1] - runs.ends[2 * i])
            pixels += shape[0] * shape[1]
    masks.give_warnings()
    return bitmaps
