# MOTChallenge's pardon for tracking a distractor, such as a reflection or a seated person.
#
# Each frame's tracked boxes are matched to all its ground truths, whatever their class, for the
# highest total IoU. Those that land on a distractor are not scored.

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.stdint cimport uint8_t

from hotcoco._kernels.tracking.frames cimport Cell, Frame, Matcher, Overlaps

cnp.import_array()

cdef double MIN_IOU = 0.5 - DBL_EPSILON


cdef inline bint _on_distractor(const Cell* cell, const uint8_t* is_distractor) noexcept nogil:
    return cell.similarity >= MIN_IOU and is_distractor[cell.row]


cdef int _pardon_frame(Overlaps overlaps, const Frame* frame, Matcher matcher, const uint8_t* is_distractor,
                       uint8_t* pardoned) except -1 nogil:
    cdef double* scores = matcher.blank_scores(frame)
    cdef bint needs_matching = False
    cdef Cell cell
    cdef Py_ssize_t c
    for c in range(frame.first_cell, frame.end_cell):
        cell = overlaps.cells[c]
        if cell.similarity >= MIN_IOU:
            scores[cell.row * frame.num_tracked + cell.column] = cell.similarity
        needs_matching |= _on_distractor(&cell, is_distractor)
    if needs_matching:
        matcher.match(overlaps, frame)
        for cell in matcher.matches:
            pardoned[cell.column] = _on_distractor(&cell, is_distractor)
    return 0


def on_distractors(Overlaps overlaps not None, is_distractor, cnp.npy_intp num_tracked):
    """Flag each tracked box that is matched to a flagged ground truth."""
    cdef cnp.ndarray gt_flags = cnp.PyArray_FROM_OTF(is_distractor, cnp.NPY_BOOL, cnp.NPY_ARRAY_IN_ARRAY)
    cdef cnp.ndarray tracker_flags = cnp.PyArray_ZEROS(1, &num_tracked, cnp.NPY_BOOL, 0)
    cdef const uint8_t* distractors = <const uint8_t*>cnp.PyArray_DATA(gt_flags)
    cdef uint8_t* pardoned = <uint8_t*>cnp.PyArray_DATA(tracker_flags)
    cdef Matcher matcher = Matcher()
    cdef Frame frame
    overlaps.require_within(cnp.PyArray_SIZE(gt_flags), num_tracked)
    with nogil:
        for frame in overlaps.frames:
            _pardon_frame(overlaps, &frame, matcher, distractors + frame.first_gt, pardoned + frame.first_tracked)
    return tracker_flags
