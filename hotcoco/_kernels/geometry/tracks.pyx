# The IoU of tracks of masks: the pixels that their frames share, over those that they cover.
#
# The frames' areas are known, and settle most pairs. For the others a cell is walked frame by frame, so that each
# mask is decoded once, and only one frame's are held.

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.masks cimport Masks, Source, UNSET, Workspace
from hotcoco._kernels.masks.rle cimport Runs
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows

cnp.import_array()


cdef struct Track:
    Py_ssize_t first  # Its first frame's row among the masks.
    Py_ssize_t length
    const uint32_t* areas
    const Source* sources


cdef struct Pair:
    Py_ssize_t gt
    Py_ssize_t dt
    uint64_t both_areas
    uint64_t shared


# One thread's scratch memory.
cdef cppclass Cell:
    vector[Track] gt
    vector[Track] dt
    vector[Pair] pairs  # Those that may reach the floor, detection by detection.
    vector[Runs] gt_runs
    vector[Py_ssize_t] gt_frame  # Which frame each of `gt_runs` holds.
    Runs dt_runs
    Workspace work


cdef inline bint _sizes_differ(const Source* a, const Source* b) noexcept nogil:
    """YouTube-VIS's evaluator leaves such a frame out. Only its stand-in lets one get this far."""
    return a.form != UNSET and b.form != UNSET and (a.height != b.height or a.width != b.width)


cdef int _find_pairs(Cell& cell, double floor) except -1 nogil:
    cdef Py_ssize_t d, g, frame
    cdef uint64_t both_areas, most_shared
    cdef Track dt, gt
    cell.pairs.clear()
    for d in range(<Py_ssize_t>cell.dt.size()):
        for g in range(<Py_ssize_t>cell.gt.size()):
            dt, gt = cell.dt[d], cell.gt[g]
            both_areas = most_shared = 0
            for frame in range(min(dt.length, gt.length)):
                if not _sizes_differ(dt.sources + frame, gt.sources + frame):
                    both_areas += <uint64_t>dt.areas[frame] + gt.areas[frame]
                    most_shared += min(dt.areas[frame], gt.areas[frame])
            if most_shared and <double>most_shared / <double>(both_areas - most_shared) >= floor:
                cell.pairs.push_back(Pair(g, d, both_areas, 0))
    return 0


cdef inline bint _has_pixels(Track track, Py_ssize_t frame) noexcept nogil:
    return frame < track.length and track.areas[frame] > 0


cdef int _count_frame(Cell& cell, Masks gt_masks, Masks dt_masks, Py_ssize_t frame) except -1 nogil:
    cdef Py_ssize_t loaded_dt = -1
    cdef size_t at
    cdef Pair* pair
    cdef Track dt, gt
    for at in range(cell.pairs.size()):
        pair = &cell.pairs[at]
        dt, gt = cell.dt[pair.dt], cell.gt[pair.gt]
        if not (_has_pixels(dt, frame) and _has_pixels(gt, frame)):
            continue
        if _sizes_differ(dt.sources + frame, gt.sources + frame):
            continue
        if loaded_dt != pair.dt:
            dt_masks.load(dt.first + frame, cell.work, cell.dt_runs)
            loaded_dt = pair.dt
        if cell.gt_frame[pair.gt] != frame:
            gt_masks.load(gt.first + frame, cell.work, cell.gt_runs[pair.gt])
            cell.gt_frame[pair.gt] = frame
        pair.shared += rle.shared_pixels(cell.dt_runs, cell.gt_runs[pair.gt])
    return 0


cdef int _cell_ious(Cell& cell, Masks gt_masks, Masks dt_masks, double floor, double* out,
                    const uint8_t* stop) except -1 nogil:
    cdef Py_ssize_t frame, longest = 0
    cdef size_t at
    cdef Pair pair
    _find_pairs(cell, floor)
    for at in range(cell.gt.size()):
        longest = max(longest, cell.gt[at].length)
    if cell.gt_runs.size() < cell.gt.size():
        cell.gt_runs.resize(cell.gt.size())
    cell.gt_frame.assign(cell.gt.size(), -1)
    for frame in range(longest):
        if stop[0]:
            return 0
        _count_frame(cell, gt_masks, dt_masks, frame)
    for at in range(cell.gt.size() * cell.dt.size()):
        out[at] = 0
    for pair in cell.pairs:
        out[pair.gt * cell.dt.size() + pair.dt] = <double>pair.shared / <double>(pair.both_areas - pair.shared)
    return 0


cdef int _list_tracks(Masks masks, const int64_t[::1] start, const uint32_t[::1] areas, vector[Track]& out) except -1:
    cdef Py_ssize_t row, first
    require_fit(areas.shape[0] == <Py_ssize_t>masks.sources.size())
    for row in range(start.shape[0] - 1):
        first = start[row]
        require_fit(0 <= first <= start[row + 1] <= areas.shape[0])
        out.push_back(Track(first, start[row + 1] - first, &areas[0] + first, masks.sources.data() + first))
    return 0


def track_similarities(cells, Masks gt not None, const int64_t[::1] gt_start, const uint32_t[::1] gt_areas,
                       Masks dt not None, const int64_t[::1] dt_start, const uint32_t[::1] dt_areas, double floor,
                       double[::1] out, const uint8_t[::1] stop):
    """Track r of a side has the masks start[r]:start[r + 1]. A pair that cannot reach `floor` may get 0."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t at, i, last = len(cells.image)
    cdef vector[Track] gt_tracks, dt_tracks
    cdef Cell cell
    _list_tracks(gt, gt_start, gt_areas, gt_tracks)
    _list_tracks(dt, dt_start, dt_areas, dt_tracks)
    require_fit(out.shape[0] >= layout.pair_start[last] and stop.shape[0] > 0)
    require_rows(layout, last, gt_tracks.size(), dt_tracks.size())
    with nogil:
        for at in range(last):
            if layout.pair_start[at] == layout.pair_start[at + 1]:
                continue
            cell.gt.clear()
            cell.dt.clear()
            for i in range(layout.gt_start[at], layout.gt_start[at + 1]):
                cell.gt.push_back(gt_tracks[layout.gt_rows[i]])
            for i in range(layout.dt_start[at], layout.dt_start[at + 1]):
                cell.dt.push_back(dt_tracks[layout.dt_rows[i]])
            _cell_ious(cell, gt, dt, floor, &out[layout.pair_start[at]], &stop[0])
