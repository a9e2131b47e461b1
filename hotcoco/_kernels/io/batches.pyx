# The loops over one streamed batch, whose arrays are so small that NumPy's cost for each call outweighs the work.

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit, require_indices
from hotcoco._kernels.common.ordinary_boxes cimport is_in_pixels, is_ordinary_box

cnp.import_array()


def to_xywh(cnp.ndarray boxes not None, str box_format not None, bint widens_first=False):
    """A float64 copy of (N, 4) boxes, converted by torchvision's steps. By default float32 widens afterwards."""
    cdef bint is_narrow = cnp.PyArray_TYPE(boxes) == cnp.NPY_FLOAT and not widens_first
    cdef int dtype = cnp.NPY_FLOAT if is_narrow else cnp.NPY_DOUBLE
    boxes = cnp.PyArray_FROM_OTF(boxes, dtype, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef cnp.npy_intp[2] shape = [cnp.PyArray_SIZE(boxes) // 4, 4]
    cdef cnp.ndarray converted = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>cnp.PyArray_DATA(converted)
    cdef bint is_centred = box_format == "cxcywh", has_sizes = box_format == "xywh"
    if is_narrow:
        convert(<float*>cnp.PyArray_DATA(boxes), shape[0], is_centred, has_sizes, out)
    else:
        convert(<double*>cnp.PyArray_DATA(boxes), shape[0], is_centred, has_sizes, out)
    return converted


cdef void convert(cython.floating* boxes, Py_ssize_t count, bint is_centred, bint has_sizes, double* out) noexcept:
    cdef cython.floating first, second, half
    cdef Py_ssize_t box, at
    for box in range(count):
        for at in range(4 * box, 4 * box + 2):
            first, second = boxes[at], boxes[at + 2]
            if is_centred:
                half = second / 2
                first, second = first - half, first + half
            if not has_sizes:
                second -= first
            out[at], out[at + 2] = first, second


def are_ordinary_boxes(cnp.ndarray boxes not None, bint is_truth):
    """Whether these boxes of `to_xywh` are finite and in pixels, with no negative size. An object must have a size."""
    require_fit(cnp.PyArray_TYPE(boxes) == cnp.NPY_DOUBLE and cnp.PyArray_IS_C_CONTIGUOUS(boxes))
    cdef const double* values = <double*>cnp.PyArray_DATA(boxes)
    cdef double largest = 0
    cdef Py_ssize_t box
    for box in range(cnp.PyArray_SIZE(boxes) // 4):
        if not is_ordinary_box(values + 4 * box, &largest):
            return False
        if is_truth and values[4 * box + 2] * values[4 * box + 3] == 0:
            return False
    return is_in_pixels(largest)


def whole_numbers(cnp.ndarray floats not None):
    """A list of Python's ints, or None unless all these floats are whole."""
    floats = cnp.PyArray_FROM_OTF(floats, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
    cdef const double* values = <double*>cnp.PyArray_DATA(floats)
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(floats)
    for i in range(count):
        if not (-2.0**53 < values[i] < 2.0**53 and values[i] == <long long>values[i]):
            return None
    return [<long long>values[i] for i in range(count)]


def code_labels(list labels_by_image not None):
    """For each label in these lists, its list's position and its code. Then the code of each distinct label."""
    cdef cnp.npy_intp count = sum(map(len, labels_by_image)), row = 0
    cdef cnp.ndarray images = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT32, 0)
    cdef cnp.ndarray codes = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT32, 0)
    cdef dict code_of = {}
    cdef int32_t image
    cdef list labels
    for image, labels in enumerate(labels_by_image):
        for label in labels:
            code = code_of.get(label)
            if code is None:
                code = code_of[label] = len(code_of)
            (<int32_t*>cnp.PyArray_DATA(images))[row] = image
            (<int32_t*>cnp.PyArray_DATA(codes))[row] = code
            row += 1
    return images, codes, code_of


def split_by_image(cnp.ndarray records not None, const int32_t[::1] images, Py_ssize_t num_images):
    """The bytes of each image's records, in their order, and each record's place there. `records` is contiguous."""
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(records), row, image
    cdef cnp.npy_intp count = images.shape[0]
    cdef cnp.ndarray places = cnp.PyArray_EMPTY(1, &count, cnp.NPY_INT32, 0)
    cdef vector[Py_ssize_t] counts
    cdef vector[char*] ends
    require_fit(len(records) == count and cnp.PyArray_IS_C_CONTIGUOUS(records))
    require_indices(&images[0], count, num_images)
    counts.resize(num_images)
    ends.resize(num_images)
    for row in range(images.shape[0]):
        (<int32_t*>cnp.PyArray_DATA(places))[row] = counts[images[row]]
        counts[images[row]] += 1
    cdef list pieces = [PyBytes_FromStringAndSize(NULL, counts[image] * size) for image in range(num_images)]
    for image in range(num_images):
        ends[image] = PyBytes_AS_STRING(pieces[image])
    for row in range(images.shape[0]):
        memcpy(ends[images[row]], cnp.PyArray_BYTES(records) + row * size, size)
        ends[images[row]] += size
    return pieces, places
