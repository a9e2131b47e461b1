# A sequence as the tracking metrics read it, and the optimal matching within one frame.
#
# Each side's objects lie in frame order. Of a frame's similarity matrix only the cells above 0
# are kept, and ids are paired only where such a cell joins them, so memory follows the overlaps.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.geometry.boxes cimport corner_box_iou
from hotcoco._kernels.matching.lsap cimport solve_interruptibly

cnp.import_array()


cdef cnp.ndarray _packed(values, int dtype):
    return cnp.PyArray_FROM_OTF(values, dtype, cnp.NPY_ARRAY_IN_ARRAY)


cdef int _copy_integers(values, vector[int64_t]& out) except -1:
    cdef cnp.ndarray array = _packed(values, cnp.NPY_INT64)
    cdef const int64_t* data = <const int64_t*>cnp.PyArray_DATA(array)
    cdef size_t i
    out.resize(cnp.PyArray_SIZE(array))
    for i in range(out.size()):
        out[i] = data[i]
    return 0


cdef class Overlaps:
    """Which objects overlap in each frame. Frame `f` has the objects `starts[f]:starts[f + 1]` of each side.

    Every kernel that reads it gives up at the next frame once `stop[0]` is set.
    """

    def __cinit__(self, gt_starts, tracker_starts, bytearray stop not None):
        self.stop = stop
        self.stopped = <char*>stop
        self.add_frames(gt_starts, tracker_starts)

    @staticmethod
    def of_boxes(gt_starts, tracker_starts, gt_boxes, tracker_boxes, stop):
        """From each side's rows of [x, y, width, height]."""
        cdef Overlaps self = Overlaps(gt_starts, tracker_starts, stop)
        cdef cnp.ndarray gt_array = _packed(gt_boxes, cnp.NPY_DOUBLE)
        cdef cnp.ndarray tracker_array = _packed(tracker_boxes, cnp.NPY_DOUBLE)
        cdef const double* gt = <const double*>cnp.PyArray_DATA(gt_array)
        cdef const double* tracked = <const double*>cnp.PyArray_DATA(tracker_array)
        cdef vector[double] iou
        cdef Frame* frame
        cdef size_t f
        self.require_within(cnp.PyArray_SIZE(gt_array) // 4, cnp.PyArray_SIZE(tracker_array) // 4)
        with nogil:
            for f in range(self.frames.size()):
                frame = &self.frames[f]
                iou.resize(frame.num_gt * frame.num_tracked)
                corner_box_iou(tracked + 4 * frame.first_tracked, frame.num_tracked,
                               gt + 4 * frame.first_gt, frame.num_gt, iou.data())
                self.add_cells(frame, iou.data())
        return self

    @staticmethod
    def of_matrices(gt_starts, tracker_starts, similarities, stop):
        """From the similarity matrix of each frame that has objects on both sides. An array may hold several."""
        cdef Overlaps self = Overlaps(gt_starts, tracker_starts, stop)
        cdef cnp.ndarray array
        cdef const double* similarity
        cdef Py_ssize_t unread, num_pairs
        cdef size_t f = 0
        for given in similarities:
            array = _packed(given, cnp.NPY_DOUBLE)
            similarity, unread = <const double*>cnp.PyArray_DATA(array), cnp.PyArray_SIZE(array)
            with nogil:
                while f < self.frames.size():
                    num_pairs = self.frames[f].num_gt * self.frames[f].num_tracked
                    if num_pairs > unread:
                        break
                    self.add_cells(&self.frames[f], similarity)
                    similarity += num_pairs
                    unread -= num_pairs
                    f += 1
            require_fit(unread == 0)
        require_fit(f == self.frames.size())
        return self

    cdef int require_within(self, Py_ssize_t num_gt, Py_ssize_t num_tracked) except -1:
        """Require that sides of these lengths have every object of the frames."""
        if self.frames.empty():
            return 0
        cdef Frame last = self.frames.back()
        require_fit(last.first_gt + last.num_gt <= num_gt)
        return require_fit(last.first_tracked + last.num_tracked <= num_tracked)

    cdef int check_stop(self) except -1 nogil:
        if self.stopped[0]:
            with gil:
                raise InterruptedError("the evaluation was stopped")
        return 0

    cdef int add_frames(self, gt_starts, tracker_starts) except -1:
        cdef vector[int64_t] gt, tracker
        cdef Frame frame
        cdef size_t f
        _copy_integers(gt_starts, gt)
        _copy_integers(tracker_starts, tracker)
        require_fit(gt.size() == tracker.size())
        for f in range(1, gt.size()):
            frame = Frame(gt[f - 1], tracker[f - 1], gt[f] - gt[f - 1], tracker[f] - tracker[f - 1], 0, 0)
            if max(frame.num_gt, frame.num_tracked) > INT32_MAX:
                raise ValueError("a frame has too many objects")
            if frame.num_gt > 0 and frame.num_tracked > 0:
                self.frames.push_back(frame)
        return 0

    cdef int add_cells(self, Frame* frame, const double* similarity) except -1 nogil:
        cdef int32_t row, column
        self.check_stop()
        frame.first_cell = self.cells.size()
        for row in range(frame.num_gt):
            for column in range(frame.num_tracked):
                if similarity[column] > 0:
                    self.cells.push_back(Cell(row, column, 0, similarity[column]))
            similarity += frame.num_tracked
        frame.end_cell = self.cells.size()
        return 0


cdef int _count(const vector[int64_t]& ids, vector[int64_t]& lengths) except -1 nogil:
    cdef size_t i
    for i in range(ids.size()):
        if <size_t>ids[i] >= lengths.size():
            lengths.resize(ids[i] + 1)
        lengths[ids[i]] += 1
    return 0


cdef struct Sighting:
    Cell* cell
    int64_t tracker_id


cdef class Tracks:
    """Overlaps whose objects have ids, numbered on each side from 0 with no gap."""

    def __cinit__(self, Overlaps overlaps not None, gt_ids, tracker_ids):
        self.overlaps = overlaps
        _copy_integers(gt_ids, self.gt_ids)
        _copy_integers(tracker_ids, self.tracker_ids)
        overlaps.require_within(self.gt_ids.size(), self.tracker_ids.size())
        with nogil:
            _count(self.gt_ids, self.gt_lengths)
            _count(self.tracker_ids, self.tracker_lengths)
            self.number_pairs()

    @property
    def num_gt(self):
        return self.gt_ids.size()

    @property
    def num_tracked(self):
        return self.tracker_ids.size()

    @property
    def num_gt_ids(self):
        return self.gt_lengths.size()

    @property
    def num_tracker_ids(self):
        return self.tracker_lengths.size()

    cdef int number_pairs(self) except -1 nogil:
        cdef vector[Sighting] sightings
        cdef vector[Py_ssize_t] ends, latest_pair
        cdef Py_ssize_t first_pair, i = 0
        cdef int64_t tracker_id
        cdef size_t gt_id
        _group_by_gt_id(self, sightings, ends)
        latest_pair.resize(self.tracker_lengths.size(), -1)
        for gt_id in range(ends.size()):
            first_pair = self.pair_gt.size()
            while i < ends[gt_id]:
                tracker_id = sightings[i].tracker_id
                if latest_pair[tracker_id] < first_pair:
                    latest_pair[tracker_id] = self.pair_gt.size()
                    self.pair_gt.push_back(gt_id)
                    self.pair_tracker.push_back(tracker_id)
                sightings[i].cell.pair = latest_pair[tracker_id]
                i += 1
        return 0


cdef int _group_by_gt_id(Tracks tracks, vector[Sighting]& sightings, vector[Py_ssize_t]& ends) except -1 nogil:
    """A counting sort of the cells. `ends` receives the end of each id's group."""
    cdef Frame frame
    cdef Cell* cell
    cdef Py_ssize_t c, total = 0
    cdef size_t gt_id
    ends.resize(tracks.gt_lengths.size())
    sightings.resize(tracks.overlaps.cells.size())
    for frame in tracks.overlaps.frames:
        for c in range(frame.first_cell, frame.end_cell):
            ends[tracks.gt_ids[frame.first_gt + tracks.overlaps.cells[c].row]] += 1
    for gt_id in range(ends.size()):
        ends[gt_id], total = total, total + ends[gt_id]
    for frame in tracks.overlaps.frames:
        tracks.overlaps.check_stop()
        for c in range(frame.first_cell, frame.end_cell):
            cell = &tracks.overlaps.cells[c]
            gt_id = tracks.gt_ids[frame.first_gt + cell.row]
            sightings[ends[gt_id]] = Sighting(cell, tracks.tracker_ids[frame.first_tracked + cell.column])
            ends[gt_id] += 1
    return 0


cdef int _check_stop(void* overlaps) except -1 nogil:
    with gil:  # With one thread allowed, this is the thread that hears Ctrl-C.
        PyErr_CheckSignals()
    return (<Overlaps>overlaps).check_stop()


cdef class Matcher:
    """Matches one frame after another: fill in `blank_scores`, call `match`, and read `matches`.

    The solver sees the whole matrix, zeros included, because they have a say in its ties.
    """

    cdef double* blank_scores(self, const Frame* frame) except NULL nogil:
        self.scores.resize(frame.num_gt * frame.num_tracked)
        fill(self.scores.begin(), self.scores.end(), 0.0)
        return self.scores.data()

    cdef int match(self, Overlaps overlaps, const Frame* frame) except -1 nogil:
        """Find the assignment with the highest score, and keep its cells, by row."""
        cdef Py_ssize_t num_pairs = min(frame.num_gt, frame.num_tracked), pair = 0, c
        cdef const Cell* cell
        overlaps.check_stop()
        self.rows.resize(num_pairs)
        self.columns.resize(num_pairs)
        solve_interruptibly(self.scores.data(), frame.num_gt, frame.num_tracked, True,
                            self.rows.data(), self.columns.data(), _check_stop, <void*>overlaps)
        self.matches.clear()
        for c in range(frame.first_cell, frame.end_cell):
            cell = &overlaps.cells[c]
            while pair + 1 < num_pairs and self.rows[pair] < cell.row:
                pair += 1
            if self.rows[pair] == cell.row and self.columns[pair] == cell.column:
                self.matches.push_back(cell[0])
        return 0
