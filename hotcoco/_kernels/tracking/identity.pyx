# IDTP: the most frames that a one-to-one pairing of ids can get right.
#
# This is an optimal assignment by shortest augmenting paths, as in lsap.pyx, but on the graph of
# the ids that ever match, since a matrix of all ids can outgrow the memory. Only the total is
# wanted, which is a whole number that no tie can change.
#
# Rows are ground-truth ids. Columns are tracker ids, and then one for each row that stands for
# leaving it unpaired. An edge costs minus the frames it gets right.

from libc.stdint cimport INT64_MAX, int64_t
from libcpp.algorithm cimport pop_heap, push_heap
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from hotcoco._kernels.tracking.frames cimport Cell, Tracks

cdef enum:
    FREE = -1


cdef struct Edge:
    int64_t row
    int64_t column
    int64_t cost


cdef struct Row:
    size_t first_edge
    size_t end_edge
    int64_t price
    const Edge* taken


cdef struct Column:
    int64_t row
    int64_t price
    int64_t distance
    const Edge* source  # the last edge of its shortest path


# Minus a distance, then a column: as itself if it is free, and else inverted. So the nearest column
# is on top, and among those a free one, which ends the search.
ctypedef pair[int64_t, int64_t] Candidate


cdef class _Solver:
    cdef vector[Edge] edges
    cdef vector[Row] rows
    cdef vector[Column] columns
    cdef vector[int64_t] reached
    cdef vector[Candidate] heap

    cdef int build(self, Tracks tracks, double threshold) except -1 nogil:
        cdef size_t num_tracker_ids = tracks.tracker_lengths.size(), row, id_pair = 0
        cdef vector[int64_t] hits
        cdef Cell cell
        hits.resize(tracks.pair_gt.size())
        for cell in tracks.overlaps.cells:
            hits[cell.pair] += cell.similarity >= threshold
        self.rows.resize(tracks.gt_lengths.size())
        self.columns.resize(num_tracker_ids + self.rows.size(), Column(FREE, 0, INT64_MAX, NULL))
        for row in range(self.rows.size()):
            self.rows[row].first_edge = self.edges.size()
            while id_pair < hits.size() and <size_t>tracks.pair_gt[id_pair] == row:
                if hits[id_pair] > 0:
                    self.edges.push_back(Edge(row, tracks.pair_tracker[id_pair], -hits[id_pair]))
                id_pair += 1
            self.edges.push_back(Edge(row, num_tracker_ids + row, 0))
            self.rows[row].end_edge = self.edges.size()
        return 0

    cdef int relax(self, int64_t row, int64_t distance) except -1 nogil:
        cdef const Edge* edge
        cdef Column* column
        cdef int64_t offer
        cdef size_t e
        for e in range(self.rows[row].first_edge, self.rows[row].end_edge):
            edge = &self.edges[e]
            column = &self.columns[edge.column]
            offer = distance + edge.cost - self.rows[row].price - column.price
            if offer < column.distance:
                if column.distance == INT64_MAX:
                    self.reached.push_back(edge.column)
                column.distance = offer
                column.source = edge
                self.heap.push_back(Candidate(-offer, edge.column if column.row == FREE else ~edge.column))
                push_heap(self.heap.begin(), self.heap.end())
        return 0

    cdef int64_t search(self, int64_t row) except -1 nogil:
        """The nearest free column. There is always one, the row's own."""
        cdef Candidate nearest
        cdef const Column* column
        self.heap.clear()
        self.relax(row, 0)
        while self.heap.front().second < 0:
            nearest = self.heap.front()
            pop_heap(self.heap.begin(), self.heap.end())
            self.heap.pop_back()
            column = &self.columns[~nearest.second]
            if column.distance == -nearest.first:  # or else a shorter path has overtaken this one
                self.relax(column.row, column.distance)
        return self.heap.front().second

    cdef void update_prices(self, int64_t row, int64_t total) noexcept nogil:
        """This also wipes the distances for the next search."""
        cdef Column* column
        cdef int64_t index
        self.rows[row].price += total
        for index in self.reached:
            column = &self.columns[index]
            if column.distance < total:
                self.rows[column.row].price += total - column.distance
                column.price -= total - column.distance
            column.distance = INT64_MAX
        self.reached.clear()

    cdef void augment(self, int64_t column) noexcept nogil:
        cdef const Edge* edge
        cdef const Edge* given_up
        while True:
            edge = self.columns[column].source
            given_up = self.rows[edge.row].taken
            self.rows[edge.row].taken = edge
            self.columns[column].row = edge.row
            if given_up == NULL:
                return
            column = given_up.column


def identity_true_positives(Tracks tracks not None, double threshold):
    cdef _Solver solver = _Solver()
    cdef int64_t column, total = 0
    cdef size_t row
    with nogil:
        solver.build(tracks, threshold)
        for row in range(solver.rows.size()):
            tracks.overlaps.check_stop()
            column = solver.search(row)
            total -= solver.columns[column].distance
            solver.update_prices(row, solver.columns[column].distance)
            solver.augment(column)
    return total
