# Box and mask IoU for some cells, written into one flat array.

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from hotcoco._kernels.geometry.boxes cimport box_iou
from hotcoco._kernels.matching.cells cimport Layout, layout_of, require_rows
from hotcoco._kernels.common.cpu cimport prefetch
from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.masks.mask_iou cimport Block, Shapes, block_iou
from hotcoco._kernels.masks.masks cimport Masks, Source

cnp.import_array()

cdef enum:
    LOOK_AHEAD = 8


cdef inline int _gather_boxes(const double* boxes, const int32_t* rows, Py_ssize_t count,
                              vector[double]& out) except -1 nogil:
    cdef Py_ssize_t i
    if <Py_ssize_t>out.size() < 4 * count:
        out.resize(4 * count)
    for i in range(count):
        memcpy(&out[4 * i], boxes + 4 * <Py_ssize_t>rows[i], 4 * sizeof(double))
    return 0


cdef inline Block _block(const Layout* cells, Py_ssize_t cell, const uint8_t* crowd,
                         const uint8_t* stop) noexcept nogil:
    return Block(
        cells.dt_rows + cells.dt_start[cell], cells.dt_start[cell + 1] - cells.dt_start[cell],
        cells.gt_rows + cells.gt_start[cell], cells.gt_start[cell + 1] - cells.gt_start[cell],
        crowd + cells.gt_start[cell], stop,
    )


cdef inline void _request_boxes(const double* gt, const double* dt, Block block) noexcept nogil:
    """Cells visit the boxes out of order, so memory is asked for them early."""
    cdef Py_ssize_t i
    for i in range(min(block.num_gt, 4 * LOOK_AHEAD) if block.num_dt else 0):
        prefetch(gt + 4 * <Py_ssize_t>block.gt_rows[i])
    for i in range(min(block.num_dt, 4 * LOOK_AHEAD) if block.num_gt else 0):
        prefetch(dt + 4 * <Py_ssize_t>block.dt_rows[i])


def box_similarities(cells, const double[:, ::1] gt, const double[:, ::1] dt, const uint8_t[::1] crowd,
                     double[::1] out, const uint8_t[::1] stop):
    """`crowd` is in the order of `cells.gt_rows`."""
    cdef Layout layout = layout_of(cells)
    cdef vector[double] gt_boxes, dt_boxes
    cdef Py_ssize_t cell, last = len(cells.image)
    cdef Block block
    require_fit(crowd.shape[0] >= layout.gt_start[last] and out.shape[0] >= layout.pair_start[last])
    require_fit(gt.shape[1] == dt.shape[1] == 4)
    require_rows(layout, last, gt.shape[0], dt.shape[0])
    with nogil:
        for cell in range(last):
            block = _block(&layout, cell, &crowd[0], &stop[0])
            if cell + LOOK_AHEAD < last:
                _request_boxes(&gt[0, 0], &dt[0, 0], _block(&layout, cell + LOOK_AHEAD, &crowd[0], &stop[0]))
            if block.num_dt and block.num_gt and not stop[0]:
                _gather_boxes(&gt[0, 0], block.gt_rows, block.num_gt, gt_boxes)
                _gather_boxes(&dt[0, 0], block.dt_rows, block.num_dt, dt_boxes)
                box_iou(dt_boxes.data(), block.num_dt, gt_boxes.data(), block.num_gt, block.crowd,
                        &out[layout.pair_start[cell]])


cdef inline void _request_masks(Masks masks, const int32_t* rows, Py_ssize_t first, Py_ssize_t last,
                                Py_ssize_t count) noexcept nogil:
    """Cells visit the masks out of order, so memory is asked early for a source, and later for its text."""
    cdef const Source* source
    cdef Py_ssize_t at, byte
    for at in range(first, min(last, first + 16 * LOOK_AHEAD, count - 2 * LOOK_AHEAD)):
        prefetch(&masks.sources[rows[at + 2 * LOOK_AHEAD]])
        source = &masks.sources[rows[at + LOOK_AHEAD]]
        for byte in range(0, min(source.length, 512) if source.text != NULL else 0, 64):
            prefetch(source.text + byte)


def mask_similarities(cells, Masks gt, Masks dt, const uint8_t[::1] crowd, double floor,
                      double[::1] out, const uint8_t[::1] stop):
    """The same for masks. A pair that cannot reach `floor` may get 0."""
    cdef Layout layout = layout_of(cells)
    cdef Py_ssize_t cell, i, last = len(cells.image)
    cdef Shapes shapes
    cdef Block block
    require_fit(crowd.shape[0] >= layout.gt_start[last] and out.shape[0] >= layout.pair_start[last])
    require_rows(layout, last, gt.sources.size(), dt.sources.size())
    with nogil:
        for cell in range(last):
            block = _block(&layout, cell, &crowd[0], &stop[0])
            _request_masks(dt, layout.dt_rows, layout.dt_start[cell], layout.dt_start[cell + 1], layout.dt_start[last])
            if block.num_dt and block.num_gt:
                block_iou(dt, gt, block, floor, shapes, &out[layout.pair_start[cell]])
                continue
            for i in range(block.num_gt):
                gt.check(block.gt_rows[i], shapes.work)
            for i in range(block.num_dt):
                dt.check(block.dt_rows[i], shapes.work)
