# Masks from small maps of logits, enlarged bilinearly, without the large bitmap.
#
# Between two rows of the map an image column is a straight line, so it crosses the threshold at most once, and only
# in a cell whose four corners are not all on one side. This lists those cells, and searches each for its crossing.

from cython cimport floating
from libc.math cimport ceil
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.masks.rle cimport Runs, reserve
from hotcoco._kernels.masks.spans cimport begin, finish, toggle
from hotcoco._kernels.masks.stacks cimport Output, require_few_runs, require_size

cdef double PAST = 2.0**-51  # Times a position, the least that is sure to change it.


# How the image's rows, or its columns, lie on the map's.
cdef cppclass Axis:
    double origin
    double scale
    bint is_single
    vector[uint32_t] starts  # Pixels from starts[k] to starts[k + 1] lie between the map's k and k + 1.


cdef cppclass Stretch:
    Axis rows
    Axis columns
    vector[uint8_t] is_above  # For each value of the map.
    vector[uint32_t] crossings  # For each of its columns, with the background beyond both ends.
    vector[Py_ssize_t] cells  # The rows of the mixed cells between two columns.


cdef inline double _position(const Axis& axis, int64_t pixel) noexcept nogil:
    """Where a pixel's centre lies on the map.

    PyTorch rounds this to the map's precision, which on a steep edge moves a logit by 1e-4. So it is rounded here too.
    """
    cdef double position = axis.scale * (pixel + 0.5 - axis.origin) - 0.5
    if not position > 0:
        return 0
    return <float>min(position, 1e30) if axis.is_single else position


cdef int _lay(Axis& axis, double low, double high, Py_ssize_t length, uint32_t pixels, bint is_single) except -1 nogil:
    """Stretch `length` values from `low` to `high`, over an image of so many pixels."""
    cdef int64_t first = <int64_t>min(max(ceil(low - 0.5), 0.0), <double>pixels)
    cdef int64_t stop = <int64_t>min(max(ceil(high - 0.5), <double>first), <double>pixels)
    cdef Py_ssize_t k
    axis.origin, axis.is_single = low, is_single
    axis.scale = min(length / (high - low), 1e30) if high > low else 1
    if is_single:
        axis.scale = <float>axis.scale
    axis.starts.resize(length + 1)
    axis.starts[0] = first
    for k in range(1, length):
        axis.starts[k] = _first_reaching(axis, k, axis.starts[k - 1], stop)
    axis.starts[length] = stop
    return 0


cdef inline int64_t _first_reaching(const Axis& axis, double position, int64_t first, int64_t stop) noexcept nogil:
    """The first pixel of a range whose centre lies at or past a position, or else `stop`."""
    cdef double estimate = (position + 0.5) / axis.scale + axis.origin + 0.5
    cdef int64_t pixel = <int64_t>min(estimate, <double>stop) if estimate > first else first
    while pixel > first and _position(axis, pixel - 1) >= position:
        pixel -= 1
    while pixel < stop and _position(axis, pixel) < position:
        pixel += 1
    return pixel


cdef bint _compare(const floating* values, Py_ssize_t height, Py_ssize_t width, floating threshold,
                   Stretch& stretch) except -1 nogil:
    """Fill `is_above` and `crossings`, and say whether all values are finite."""
    stretch.is_above.resize(height * width)
    stretch.crossings.resize(width)
    cdef uint8_t* is_above = stretch.is_above.data()
    cdef uint32_t* crossings = stretch.crossings.data()
    cdef uint32_t is_finite = True
    cdef Py_ssize_t i, row
    for i in range(height * width):
        is_finite &= values[i] - values[i] == 0
        is_above[i] = values[i] > threshold
    for i in range(width):
        crossings[i] = is_above[i] + is_above[(height - 1) * width + i]
    for row in range(1, height):
        for i in range(width):
            crossings[i] += is_above[row * width + i] ^ is_above[(row - 1) * width + i]
    return is_finite


cdef uint64_t _estimate_runs(Stretch& stretch) noexcept nogil:
    cdef uint64_t count = 0, rows = stretch.rows.starts.back() - stretch.rows.starts.front()
    cdef size_t k
    for k in range(stretch.crossings.size()):
        count += min(<uint64_t>stretch.crossings[k], rows) * (stretch.columns.starts[k + 1] - stretch.columns.starts[k])
    return count


cdef int _list_mixed_cells(Stretch& stretch, Py_ssize_t height, Py_ssize_t width, Py_ssize_t left,
                           Py_ssize_t right) except -1 nogil:
    cdef const uint8_t* is_above = stretch.is_above.data()
    cdef int upper, lower = is_above[left] + is_above[right]
    cdef Py_ssize_t row
    stretch.cells.clear()
    for row in range(1, height):
        upper, lower = lower, is_above[row * width + left] + is_above[row * width + right]
        if 0 < upper + lower < 4:
            stretch.cells.push_back(row - 1)
    return 0


cdef inline double _blend(const floating* row, Py_ssize_t left, Py_ssize_t right, double weight) noexcept nogil:
    """It never leaves the range of the two, so a cell that is not mixed has no crossing."""
    cdef double a = row[left], b = row[right]
    return min(max(a * (1 - weight) + b * weight, min(a, b)), max(a, b))


cdef inline int64_t _crossing(const Axis& rows, Py_ssize_t cell, double upper, double lower) noexcept nogil:
    """The first pixel of a cell that is on the side of its lower value. Both values count from the threshold."""
    cdef double position = cell + upper / (upper - lower)
    if lower > 0:  # A pixel at the threshold is not above it.
        position += PAST * (cell + 1)
    return _first_reaching(rows, position, rows.starts[cell], rows.starts[cell + 1])


cdef int _add_column(const floating* values, Py_ssize_t height, Py_ssize_t width, double threshold,
                     Stretch& stretch, Py_ssize_t left, uint32_t column, Runs& runs) except -1 nogil:
    cdef Py_ssize_t cell, right = min(left + 1, width - 1)
    cdef double weight = min(_position(stretch.columns, column) - left, 1.0), upper, lower
    cdef uint32_t column_start = column * runs.height
    reserve(runs, runs.count + stretch.cells.size() + 2)
    if _blend(values, left, right, weight) > threshold:
        toggle(runs, column_start + stretch.rows.starts[0])
    for cell in stretch.cells:
        upper = _blend(values + cell * width, left, right, weight) - threshold
        lower = _blend(values + (cell + 1) * width, left, right, weight) - threshold
        if (upper > 0) != (lower > 0):
            toggle(runs, column_start + _crossing(stretch.rows, cell, upper, lower))
    if runs.count & 1:
        toggle(runs, column_start + stretch.rows.starts[height])
    return 0


cdef int _enlarge(const floating* values, Py_ssize_t height, Py_ssize_t width, double threshold, Stretch& stretch,
                  Runs& runs) except -1 nogil:
    cdef Py_ssize_t left, right
    cdef uint32_t column, first, stop
    if stretch.rows.starts[0] == stretch.rows.starts[height]:
        return finish(runs)
    require_few_runs(_estimate_runs(stretch))
    for left in range(width):
        right = min(left + 1, width - 1)
        first, stop = stretch.columns.starts[left], stretch.columns.starts[left + 1]
        if first == stop or stretch.crossings[left] + stretch.crossings[right] == 0:
            continue
        _list_mixed_cells(stretch, height, width, left, right)
        for column in range(first, stop):
            _add_column(values, height, width, threshold, stretch, left, column, runs)
    return finish(runs)


cdef int _enlarge_all(const floating* maps, Py_ssize_t count, Py_ssize_t map_height, Py_ssize_t map_width,
                      const double* boxes, uint32_t height, uint32_t width, floating threshold,
                      Output output) except -1 nogil:
    cdef const floating* values
    cdef const double* box
    cdef Stretch stretch
    cdef Runs runs
    cdef Py_ssize_t index
    for index in range(count):
        values, box = maps + index * map_height * map_width, boxes + 4 * index
        if not _compare(values, map_height, map_width, threshold, stretch):
            break
        _lay(stretch.columns, box[0], box[2], map_width, width, floating is float)
        _lay(stretch.rows, box[1], box[3], map_height, height, floating is float)
        begin(runs, height, width, 0)
        _enlarge(values, map_height, map_width, threshold, stretch, runs)
        output.add(runs)
    return 0


def enlarge(maps, const double[:, ::1] boxes not None, uint64_t height, uint64_t width, double threshold):
    """The RLEs of float32 or float64 maps, each stretched over its box. They stop before one that is not finite."""
    cdef Output output = Output.__new__(Output)
    cdef const float[:, :, ::1] singles
    cdef const double[:, :, ::1] doubles
    cdef Py_ssize_t count, rows, columns, i
    count, rows, columns = maps.shape
    require_size(height, width)
    if boxes.shape[0] != count or boxes.shape[1] != 4 or rows == 0 or columns == 0:
        raise ValueError("each map needs a value and a box")
    if count == 0:
        return []
    for i in range(4 * count):
        if not abs((&boxes[0, 0])[i]) <= 2.0**32:
            raise ValueError("a box must be finite, and within ±2^32")
    if maps.itemsize == 4:
        singles = maps
        with nogil:
            _enlarge_all(&singles[0, 0, 0], count, rows, columns, &boxes[0, 0], height, width,
                         <float>min(max(threshold, -3.4e38), 3.4e38), output)
    else:
        doubles = maps
        with nogil:
            _enlarge_all(&doubles[0, 0, 0], count, rows, columns, &boxes[0, 0], height, width, threshold, output)
    return output.result(False)
