# What can be asked of a list of masks: their RLEs, areas, boxes, union and intersection.

cimport numpy as cnp
from libc.stdint cimport uint32_t

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.masks cimport Masks, Workspace, read_plain_rle
from hotcoco._kernels.masks.rle cimport PixelBox, Runs

from hotcoco._utils.errors import warn

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef cnp.dtype UINT32 = cnp.PyArray_DescrFromType(cnp.NPY_UINT32)


def compress(Masks masks, rows=None):
    """The RLE dicts of these rows, or of all. Counts that stop short stay as they are."""
    cdef Workspace work
    cdef Runs runs
    cdef Py_ssize_t row
    cdef list rles = []
    for row in range(masks.sources.size()) if rows is None else rows:
        require_fit(0 <= row < <Py_ssize_t>masks.sources.size())
        with nogil:
            masks.load(row, work, runs)
        rles.append(rle.to_dict(runs))
    return rles


cdef inline void _write_box(const Runs& runs, double* box) noexcept nogil:
    cdef PixelBox tight = rle.bounding_box(runs)
    box[0], box[1], box[2], box[3] = tight.left, tight.top, tight.right - tight.left, tight.bottom - tight.top


def measure(Masks masks, Py_ssize_t first, Py_ssize_t last, cnp.ndarray areas, cnp.ndarray boxes):
    """Fill these rows of a uint32 array of areas and a float64 array of boxes. Either may be None."""
    cdef uint32_t* area = <uint32_t*>NULL if areas is None else <uint32_t*>cnp.PyArray_DATA(areas)
    cdef double* box = <double*>NULL if boxes is None else <double*>cnp.PyArray_DATA(boxes)
    cdef Workspace work
    cdef Runs runs
    cdef Py_ssize_t row
    require_fit(0 <= first and last <= <Py_ssize_t>masks.sources.size())
    require_fit(areas is None or cnp.PyArray_NBYTES(areas) >= last * <Py_ssize_t>sizeof(uint32_t))
    require_fit(boxes is None or cnp.PyArray_NBYTES(boxes) >= last * 4 * <Py_ssize_t>sizeof(double))
    with nogil:
        for row in range(first, last):
            masks.load(row, work, runs)
            if area:
                area[row] = rle.pixel_count(runs)
            if box:
                _write_box(runs, box + 4 * row)


def areas_of(rles):
    cdef Masks masks = Masks.of_rles(rles)
    cdef cnp.npy_intp count = masks.sources.size()
    areas = cnp.PyArray_EMPTY(1, &count, cnp.NPY_UINT32, False)
    measure(masks, 0, count, areas, None)
    masks.give_warnings()
    return areas


def boxes_of(rles):
    cdef Masks masks = Masks.of_rles(rles)
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = masks.sources.size(), 4
    boxes = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    measure(masks, 0, shape[0], None, boxes)
    masks.give_warnings()
    return boxes


def area_of(rle_dict):
    cdef Runs runs
    if not read_plain_rle(rle_dict, runs):
        return areas_of((rle_dict,))[0]
    cdef uint32_t area = rle.pixel_count(runs)
    return PyArray_Scalar(&area, UINT32, NULL)


def box_of(rle_dict):
    cdef Runs runs
    if not read_plain_rle(rle_dict, runs):
        return boxes_of((rle_dict,))[0]
    cdef cnp.npy_intp length = 4
    box = cnp.PyArray_EMPTY(1, &length, cnp.NPY_FLOAT64, False)
    _write_box(runs, <double*>cnp.PyArray_DATA(box))
    return box


cdef int _merge(Masks masks, Py_ssize_t first, Py_ssize_t last, bint intersect, Workspace& work,
                Runs& out) except -1 nogil:
    """Halve the list each time, so that no run is copied more than log(count) times."""
    cdef Runs left, right
    if last - first == 1:
        masks.load(first, work, out)
        return rle.pad(out)
    _merge(masks, first, (first + last) // 2, intersect, work, left)
    _merge(masks, (first + last) // 2, last, intersect, work, right)
    return rle.combine(left, right, intersect, out)


def merge(Masks masks, bint intersect):
    cdef Workspace work
    cdef Runs runs
    if not masks.are_one_size():
        warn("merge was given masks of different sizes, so the result is an empty 0x0 mask. Resize them first.")
    elif masks.sources.size():
        with nogil:
            _merge(masks, 0, masks.sources.size(), intersect, work, runs)
        masks.give_warnings()
        return rle.to_dict(runs)
    return {"size": [0, 0], "counts": b""}
