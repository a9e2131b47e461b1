# Segments as `json.loads` gives them, straight into `SEGMENT` rows.
#
# Anything unusual is declined, and left to the checks in _io/segments.py, which name the fault.
# Those take 2 microseconds a segment, which was a tenth of a whole evaluation on two cores.

cimport numpy as cnp
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN
from libc.stdint cimport int64_t

from hotcoco._kernels.panoptic.segment_matching cimport Segment

import numpy as np

from hotcoco._kernels.panoptic.segment_matching import SEGMENT

cnp.import_array()


cdef inline int64_t _natural(value) except? -1:
    """The value of an int from 0 to 2^63 - 1, or else a negative number."""
    cdef int overflow
    return PyLong_AsLongLongAndOverflow(value, &overflow) if type(value) is int else -1


cdef bint _read(dict segment, Segment* row) except -1:
    area = segment.get("area")
    row.id = _natural(segment.get("id"))
    row.category_id = _natural(segment.get("category_id"))
    row.iscrowd = _natural(segment.get("iscrowd", 0))
    row.area = NAN if area is None else <double>area if type(area) is float else <double>_natural(area)
    return row.id >= 0 and row.category_id >= 0 and 0 <= row.iscrowd <= 1 and (area is None or row.area >= 0)


def plain_segments(segments):
    """The `SEGMENT` rows of a list of well-formed dicts with distinct ids, or else None."""
    if type(segments) is not list:
        return None
    cdef tuple items = tuple(segments)
    cdef cnp.ndarray table = np.empty(len(items), SEGMENT)
    cdef Segment* rows = <Segment*>cnp.PyArray_DATA(table)
    cdef Py_ssize_t i
    for i in range(len(items)):
        if type(items[i]) is not dict or not _read(items[i], rows + i):
            return None
    return table if len({rows[i].id for i in range(len(items))}) == len(items) else None
