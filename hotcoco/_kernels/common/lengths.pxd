# The checks that a kernel's `def` makes before it trusts a length or an index.
#
# Callers validate users' input, with better messages. These turn a slip of theirs into an error, and not a crash.

from libc.stdint cimport int32_t, uint32_t


cdef inline int require_fit(bint holds) except -1:
    if not holds:
        raise IndexError("a kernel was given arrays whose lengths do not fit together")
    return 0


cdef inline int require_indices(const int32_t* indices, Py_ssize_t count, Py_ssize_t size) except -1:
    """Require each to be at least 0, and below `size`. The loop has no branch, so that it is vectorised."""
    cdef uint32_t highest = 0  # A negative index is a huge one here.
    cdef Py_ssize_t i
    for i in range(count):
        highest = max(highest, <uint32_t>indices[i])
    return require_fit(count == 0 or <Py_ssize_t>highest < size)
