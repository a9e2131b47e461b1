# Optimal assignment by shortest augmenting paths (Crouse, "On implementing 2D rectangular
# assignment algorithms", 2016), with the ties of SciPy's linear_sum_assignment.
#
# Rows join one at a time, each by a Dijkstra search for the nearest free column. SciPy walks a
# list of the unvisited columns, and that list's order decides its ties. We scan whole rows, which
# vectorises: a visited column has the distance NaN, and the list survives as a rank for each
# column, by which the equally near ones are told apart.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from hotcoco._kernels.common.cpu cimport dispatch_avx2

from hotcoco._utils.errors import InputError

cnp.import_array()


cdef extern from "matching/lsap_scan.h" namespace "hotcoco" nogil:
    cdef struct Departure:
        const double* costs
        double row
        double sign
        double distance
        double price

    double relax(const Departure& departure, const double* prices, double* distances, double* sources,
                 Py_ssize_t count) noexcept
    double best_rank(double nearest, const double* distances, const double* ranks, Py_ssize_t count) noexcept


cdef enum:
    FREE = -1
    TILE = 16  # rows transposed together, so that they stay in the cache
    SHORT = 24  # unvisited columns that are sooner walked than scanned
    SMALL = 1024  # cells that are solved sooner than the GIL changes hands
    STINT = 1 << 26  # cells scanned between two checks for an interruption


cdef enum Outcome:
    UNFINISHED
    SOLVED
    INVALID
    INFEASIBLE


# One step of a search: it leaves `row`, and then visits the nearest column.
cdef struct Step:
    Py_ssize_t row
    Py_ssize_t column
    double distance


cdef struct Solver:
    const double* cost  # never taller than wide
    double sign
    Py_ssize_t num_rows
    Py_ssize_t num_columns
    Py_ssize_t num_joined  # rows
    Outcome outcome
    # For each row
    Step* steps
    double* row_price
    int64_t* column_of
    # For each column
    double* column_price
    double* distance
    double* source  # the row before it on its shortest path
    double* rank
    double* first_rank
    int64_t* row_of
    int64_t* unvisited


cdef inline Py_ssize_t _rank(Py_ssize_t place, bint is_free) noexcept nogil:
    """The lowest rank wins a tie: the last free column in the list, or else the first column."""
    return -1 - place if is_free else place


cdef inline void _start_search(Solver* solver) noexcept nogil:
    cdef Py_ssize_t count = solver.num_columns, column
    for column in range(count):
        solver.distance[column] = INFINITY
        solver.rank[column] = solver.first_rank[column]
        solver.unvisited[column] = count - 1 - column


cdef inline Py_ssize_t _best_place(const Solver* solver, double distance, Py_ssize_t num_unvisited) noexcept nogil:
    """The place in the list of the best column at this distance."""
    cdef Py_ssize_t rank = num_unvisited, place, column
    if num_unvisited > SHORT:
        rank = <Py_ssize_t>best_rank(distance, solver.distance, solver.rank, solver.num_columns)
    else:
        for place in range(num_unvisited):
            column = solver.unvisited[place]
            if solver.distance[column] == distance:
                rank = min(rank, _rank(place, solver.row_of[column] == FREE))
    return -1 - rank if rank < 0 else rank


cdef inline Py_ssize_t _visit(Solver* solver, double distance, Py_ssize_t num_unvisited) noexcept nogil:
    """Take the best column at this distance off the list, whose last column fills the gap."""
    cdef Py_ssize_t place = _best_place(solver, distance, num_unvisited)
    cdef Py_ssize_t column = solver.unvisited[place], last = solver.unvisited[num_unvisited - 1]
    solver.unvisited[place] = last
    solver.rank[last] = _rank(place, solver.row_of[last] == FREE)
    solver.distance[column] = NAN
    return column


cdef inline Py_ssize_t _search(Solver* solver, Py_ssize_t row) noexcept nogil:
    """Go from a new row to the nearest free column. Gives the number of steps, or 0 if there is no way."""
    cdef Py_ssize_t num_steps = 0
    cdef Step* step
    cdef Departure departure
    departure.sign = solver.sign
    departure.distance = 0
    _start_search(solver)
    while row != FREE:
        departure.costs = solver.cost + row * solver.num_columns
        departure.row = row
        departure.price = solver.row_price[row]
        step = solver.steps + num_steps
        step.row = row
        step.distance = relax(departure, solver.column_price, solver.distance, solver.source, solver.num_columns)
        if step.distance == INFINITY:
            return 0
        step.column = _visit(solver, step.distance, solver.num_columns - num_steps)
        departure.distance = step.distance
        row = solver.row_of[step.column]
        num_steps += 1
    return num_steps


cdef inline void _augment(Solver* solver, int64_t column) noexcept nogil:
    """Walk the path back from the free column at its end, moving each row on it to the next column."""
    cdef Py_ssize_t row
    solver.first_rank[column] = _rank(solver.num_columns - 1 - column, False)
    while column != FREE:
        row = <Py_ssize_t>solver.source[column]
        solver.row_of[column] = row
        column, solver.column_of[row] = solver.column_of[row], column


cdef inline void _update_prices(Solver* solver, Py_ssize_t num_steps) noexcept nogil:
    cdef double total = solver.steps[num_steps - 1].distance, saving = total
    cdef Py_ssize_t i
    for i in range(num_steps):
        solver.row_price[solver.steps[i].row] += saving
        saving = total - solver.steps[i].distance
        solver.column_price[solver.steps[i].column] -= saving


cdef inline bint _is_valid(const Solver* solver) noexcept nogil:
    cdef int64_t valid = 0
    cdef Py_ssize_t size = solver.num_rows * solver.num_columns, i
    for i in range(size):
        valid += solver.sign * solver.cost[i] > -INFINITY
    return valid == size


cdef inline void _solve(Solver* solver) noexcept nogil:
    """Let rows join, until all have or a stint is over."""
    cdef Py_ssize_t row, column, num_steps, scanned = 0
    if solver.num_joined == 0:
        if not _is_valid(solver):
            solver.outcome = INVALID
            return
        for column in range(solver.num_columns):
            solver.column_price[column] = 0
            solver.source[column] = 0
            solver.row_of[column] = FREE
            solver.first_rank[column] = _rank(solver.num_columns - 1 - column, True)
    for row in range(solver.num_joined, solver.num_rows):
        if scanned > STINT:
            solver.num_joined, solver.outcome = row, UNFINISHED
            return
        solver.row_price[row] = 0
        solver.column_of[row] = FREE
        num_steps = _search(solver, row)
        if num_steps == 0:
            solver.outcome = INFEASIBLE
            return
        _augment(solver, solver.steps[num_steps - 1].column)
        _update_prices(solver, num_steps)
        scanned += num_steps * solver.num_columns
    solver.outcome = SOLVED


cdef double* _allocate(Solver* solver, Py_ssize_t num_spare) except NULL nogil:
    """Cut the solver's arrays from one block, which starts at `steps`. Gives room for `num_spare` more numbers."""
    cdef Py_ssize_t rows = solver.num_rows, columns = solver.num_columns
    solver.steps = <Step*>malloc(rows * sizeof(Step) + (2 * rows + 7 * columns + num_spare) * sizeof(double))
    if solver.steps == NULL:
        with gil:
            raise MemoryError()
    solver.row_price = <double*>(solver.steps + rows)
    solver.column_price = solver.row_price + rows
    solver.distance = solver.column_price + columns
    solver.source = solver.distance + columns
    solver.rank = solver.source + columns
    solver.first_rank = solver.rank + columns
    solver.column_of = <int64_t*>(solver.first_rank + columns)
    solver.row_of = solver.column_of + rows
    solver.unvisited = solver.row_of + columns
    return <double*>(solver.unvisited + columns)


cdef void _transpose(const double* matrix, Py_ssize_t num_rows, Py_ssize_t num_columns, double* out) noexcept nogil:
    cdef Py_ssize_t first = 0, row, column
    while first < num_rows:
        for column in range(num_columns):
            for row in range(first, min(first + TILE, num_rows)):
                out[column * num_rows + row] = matrix[row * num_columns + column]
        first += TILE


cdef void _write_pairs(const int64_t* partners, Py_ssize_t count, int64_t* rows, int64_t* columns) noexcept nogil:
    cdef Py_ssize_t row, num_pairs = 0
    for row in range(count):
        if partners[row] != FREE:
            rows[num_pairs] = row
            columns[num_pairs] = partners[row]
            num_pairs += 1


cdef int solve_assignment(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
                          int64_t* rows, int64_t* columns) except -1 nogil:
    return solve_interruptibly(cost, num_rows, num_columns, maximize, rows, columns, NULL, NULL)


cdef int solve_interruptibly(const double* cost, Py_ssize_t num_rows, Py_ssize_t num_columns, bint maximize,
                             int64_t* rows, int64_t* columns, Check check, void* context) except -1 nogil:
    if num_rows <= 0 or num_columns <= 0:
        return 0
    cdef bint tall = num_rows > num_columns
    cdef Solver solver
    solver.cost = cost
    solver.num_joined = 0
    solver.sign = -1 if maximize else 1
    solver.num_rows = min(num_rows, num_columns)
    solver.num_columns = max(num_rows, num_columns)
    cdef double* transposed = _allocate(&solver, num_rows * num_columns if tall else 0)
    if tall:
        _transpose(cost, num_rows, num_columns, transposed)
        solver.cost = transposed
    try:
        dispatch_avx2(_solve, &solver)
        while solver.outcome == UNFINISHED:
            if check != NULL:
                check(context)
            dispatch_avx2(_solve, &solver)
        if solver.outcome == SOLVED:
            _write_pairs(solver.row_of if tall else solver.column_of, num_rows, rows, columns)
    finally:
        free(solver.steps)
    if solver.outcome != SOLVED:
        with gil:
            _refuse(solver.outcome, maximize)
    return 0


cdef int _check_signals(void* _context) except -1 nogil:
    with gil:
        return PyErr_CheckSignals()


cdef int _refuse(Outcome outcome, bint maximize) except -1:
    if outcome == INVALID:
        raise InputError(f"cost matrix contains invalid numeric entries: NaN or {'+inf' if maximize else '-inf'}")
    raise InputError("cost matrix is infeasible: every assignment takes an infinite cost")


cdef cnp.ndarray _as_matrix(cost):
    cdef cnp.ndarray matrix
    try:
        matrix = cnp.PyArray_FROM_OTF(cost, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    except ValueError as error:
        raise InputError(f"cost must be a rectangular matrix of numbers: {error}") from None
    if cnp.PyArray_NDIM(matrix) == 2:
        return matrix
    if isinstance(cost, (list, tuple)) and len(cost) == 0:
        return matrix.reshape(0, 0)
    raise InputError(f"cost must be a matrix, but its shape is {(<object>matrix).shape}")


def lsap(cost, maximize=False):
    """Pair rows with columns, one to one, for the lowest total cost, or the highest with `maximize`.

    The result equals that of `scipy.optimize.linear_sum_assignment`, ties included.

    Parameters
    ----------
    cost : array_like of shape (rows, columns)
        An infinitely bad cost forbids a pair.
    maximize : bool, default False
        Whether to look for the highest total.

    Returns
    -------
    row_ind, col_ind : ndarray of int64
        The `min(rows, columns)` pairs, by rising row.

    Raises
    ------
    InputError
        For a ragged matrix, a NaN, an infinitely good cost, or a matrix with no feasible assignment.

    References
    ----------
    Crouse, "On implementing 2D rectangular assignment algorithms", 2016.

    Examples
    --------
    >>> row_ind, col_ind = lsap([[4, 1, 3], [2, 0, 5], [3, 2, 2]])
    >>> row_ind.tolist(), col_ind.tolist()
    ([0, 1, 2], [1, 0, 2])
    """
    cdef bint highest = maximize
    cdef cnp.ndarray matrix = _as_matrix(cost)
    cdef Py_ssize_t num_rows = cnp.PyArray_DIM(matrix, 0), num_columns = cnp.PyArray_DIM(matrix, 1)
    cdef cnp.npy_intp num_pairs = min(num_rows, num_columns)
    cdef cnp.ndarray row_ind = cnp.PyArray_EMPTY(1, &num_pairs, cnp.NPY_INT64, 0)
    cdef cnp.ndarray col_ind = cnp.PyArray_EMPTY(1, &num_pairs, cnp.NPY_INT64, 0)
    cdef const double* costs = <const double*>cnp.PyArray_DATA(matrix)
    cdef int64_t* rows = <int64_t*>cnp.PyArray_DATA(row_ind)
    cdef int64_t* columns = <int64_t*>cnp.PyArray_DATA(col_ind)
    if num_rows * num_columns <= SMALL:
        solve_assignment(costs, num_rows, num_columns, highest, rows, columns)
    else:
        with nogil:
            solve_interruptibly(costs, num_rows, num_columns, highest, rows, columns, _check_signals, NULL)
    return row_ind, col_ind
