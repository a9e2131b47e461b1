"""What a user may have meant by four numbers that are not `[x, y, width, height]` in the image's pixels."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.arrays import BOX_FORMATS, read_boxes
from hotcoco._data.table import Table

Boxes: TypeAlias = NDArray[np.float64]

_NAMES = {"xyxy": "two corners (xyxy)", "xywh": "a corner and a size (xywh)", "cxcywh": "a centre and a size (cxcywh)"}
_CONVERT = "A bbox is [x, y, width, height]: convert them."
_FEWEST_PAIRS_FOR_A_SCALE = 8


class Reading(NamedTuple):
    message: str
    gt: Boxes
    dt: Boxes


def box_readings(gt: Boxes, dt: Boxes, gt_table: Table, dt_table: Table) -> Iterator[Reading]:
    """Read either side in each of the other formats, and the detections with x and y swapped."""
    for boxes, table, whose in ((dt, dt_table, "the detections'"), (gt, gt_table, "the objects'")):
        stated = table.box_format or "xywh"
        given = _written_as(boxes, stated)
        option = "box_format" if boxes is dt else "target_box_format"
        for meant in BOX_FORMATS:
            if meant == stated:
                continue
            remedy = f'Set {option}="{meant}".' if table.box_format else _CONVERT
            other = read_boxes(given, len(given), meant)
            sides = (gt, other) if boxes is dt else (other, dt)
            yield Reading(f"{whose} boxes look like {_NAMES[meant]}. {remedy}", *sides)
    yield Reading("the detections' boxes look as if y came before x. Swap the two.", gt, dt[:, [1, 0, 3, 2]])


def _written_as(boxes: Boxes, box_format: str) -> Boxes:
    corner, size = boxes[:, :2], boxes[:, 2:]
    return np.hstack(
        [corner + size / 2 if box_format == "cxcywh" else corner, corner + size if box_format == "xyxy" else size]
    )


def scale_readings(gt: Boxes, dt: Boxes, image_sizes: Boxes, is_alone: NDArray[np.bool_]) -> Iterator[Reading]:
    """Undo each usual way to resize an image. Detections with a single object to belong to say by how much."""
    ratios = dt[:, 2:] / gt[:, 2:]
    is_telling = is_alone & np.isfinite(ratios).all(axis=1) & (ratios > 0).all(axis=1)
    if np.count_nonzero(is_telling) < _FEWEST_PAIRS_FOR_A_SCALE:
        return
    message = (
        "the detections' boxes look like pixels of a resized image. Scale them back to the width and the height "
        "that the ground truth has for each image."
    )
    ones = np.ones_like(image_sizes)
    # What resizing makes equal in all images: the scale, both sides, the shorter side, or the longer.
    shorter = ones * image_sizes.min(axis=1)[:, None]
    longer = ones * image_sizes.max(axis=1)[:, None]
    for lengths in (ones, image_sizes, shorter, longer):
        resized = np.sort((ratios * lengths)[is_telling], axis=0)[np.count_nonzero(is_telling) // 2]
        scales = np.tile(resized / lengths, 2)
        yield Reading(message, gt, dt / scales)
    padding = (resized - image_sizes * scales[:, :2]) / 2  # A letterbox centres the image in a square.
    yield Reading(message, gt, (dt - np.hstack([padding, np.zeros_like(padding)])) / scales)
