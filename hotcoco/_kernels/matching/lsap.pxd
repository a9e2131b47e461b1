from libc.stdint cimport int64_t


# The optimal assignment of a row-major cost matrix. It writes min(num_rows, num_columns) pairs,
# by rising row, to `rows` and `columns`. It takes the GIL only to raise: ValueError for a NaN, an
# infinitely good cost or an infeasible matrix, and MemoryError.
cdef int solve_assignment(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
                          int64_t* rows, int64_t* columns) except -1 nogil

# Raises to interrupt the solver.
ctypedef int (*Check)(void* context) except -1 nogil

# The same, calling `check(context)` every few hundredths of a second.
cdef int solve_interruptibly(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
                             int64_t* rows, int64_t* columns, Check check, void* context) except -1 nogil
