# Boxes in which the checks of every batch, in `_checks/shapes.py`, can find nothing. Loops take short cuts on those.

from libc.math cimport INFINITY, fabs


cdef inline bint is_finite(double value) noexcept:
    return fabs(value) < INFINITY


cdef inline bint is_ordinary_box(const double* box, double* largest) noexcept:
    """Whether it is finite, and of no negative size. It raises `largest` to its largest number."""
    largest[0] = max(largest[0], box[0], box[1], box[2], box[3])
    return is_finite(box[0]) and is_finite(box[1]) and box[2] >= 0 and box[3] >= 0 and is_finite(box[2] * box[3])


cdef inline bint is_in_pixels(double largest) noexcept:
    """Whether boxes with this largest number do not look normalised."""
    return largest == 0 or largest > 1.5
