"""The boxes, masks or keypoints of a selection, ready for the similarity kernels."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._core.selection import ImageLookup, Selection
from hotcoco._io import fields
from hotcoco._io.table import Categorical, Record, Rows
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import with_context

_BAD_INPUT = (LookupError, TypeError, ValueError, OverflowError)


class Poses(NamedTuple):
    """Each `kinds` says which rows came as float32. A ground truth's box serves where it has no labelled keypoint."""

    keypoints: NDArray[np.float64]
    kinds: NDArray[np.uint8]
    boxes: NDArray[np.float64] | None = None
    box_kinds: NDArray[np.uint8] | None = None


Geometry: TypeAlias = NDArray[np.float64] | Masks | Poses


def to_rle(annotation: Record, images: ImageLookup) -> mask.RLE:
    """An annotation's mask as one compressed RLE. One that is already compressed is returned itself."""
    shape = annotation["segmentation"]
    if isinstance(shape, list | tuple):
        image = images().get(annotation["image_id"])
        if image is None or "height" not in image or "width" not in image:
            raise KeyError(f"polygons need the height and width of image {annotation['image_id']!r}, which has none")
        return mask.merge(mask.frPyObjects(shape, image["height"], image["width"]))
    if not hasattr(shape, "keys"):
        raise TypeError(f"a segmentation is a list of polygons or an RLE, not a {type(shape).__name__}")
    rle: mask.RLE = shape if isinstance(shape["counts"], str | bytes) else mask.frUncompressedRLE([shape], 0, 0)[0]
    return rle


def default_area(annotation: Record, images: ImageLookup) -> float:
    """What stands in for a missing `area`: the mask's pixels, or else the box's area."""
    shape = annotation.get("segmentation")
    if shape is not None and len(shape):
        return float(mask.area(to_rle(annotation, images)))
    if "bbox" not in annotation:
        raise KeyError("there is neither an 'area', nor a mask or a box to take it from")
    return float(annotation["bbox"][2] * annotation["bbox"][3])


class _ImageSizes(dict[int, "tuple[Any, Any] | None"]):
    """The (height, width) behind each image code, or None, looked up when a polygon first needs it."""

    def __init__(self, labels: Categorical, images: ImageLookup) -> None:
        self._ids, self._images = labels.ids, images

    def __missing__(self, code: int) -> tuple[Any, Any] | None:
        image = self._images().get(self._ids[code], {})
        size = self[code] = (image["height"], image["width"]) if "height" in image and "width" in image else None
        return size


def masks_of(selection: Selection, rows: Rows) -> Masks:
    table = selection.table
    masks, sizes = Masks(len(table), table.describe), _ImageSizes(table.images, selection.images)
    masks.are_checked = table.masks_are_checked
    try:
        unusual = np.array(table.set_masks(masks, rows, sizes), np.int32)
        if table.boxes_stand_for_masks and len(unusual):
            unusual = _set_boxes(selection, masks, unusual, sizes)
    except _BAD_INPUT as error:
        raise with_context(error, f"{table.describe(masks.last_read)}, segmentation") from None
    for row in unusual.tolist():
        shape = fields.value_of(table, row, "segmentation")
        try:
            rle = to_rle(
                {"segmentation": shape, "image_id": table.images.ids[table.images.codes[row]]}, selection.images
            )
            masks.set_rle(row, rle, rle is not shape)
        except _BAD_INPUT as error:
            raise with_context(error, f"{table.describe(row)}, segmentation") from None
    return masks


def _set_boxes(selection: Selection, masks: Masks, rows: Rows, sizes: _ImageSizes) -> Rows:
    """Let the box stand for the mask in those of `rows` that have none, and return the others."""
    table = selection.table
    bare: NDArray[np.bool_] = table.column("segmentation").kinds[rows] == int(Kind.ABSENT)
    masks.set_from_polygons(
        fields.box_corners(table.column("bbox").values[rows[bare]]), rows[bare], table.images.codes, sizes
    )
    return rows[~bare]


def poses_of(selection: Selection, wanted: fields.RowSelector, count: int, *, is_truth: bool) -> Poses:
    form = f"the {count} sigmas call for {3 * count} numbers, [x, y, visibility] for each keypoint"
    keypoints = fields.vectors(selection.table, "keypoints", 3 * count, wanted, form, may_be_empty=is_truth)
    if not is_truth:
        return Poses(keypoints.values, keypoints.kinds)
    boxes = fields.boxes(selection.table, wanted)
    return Poses(keypoints.values, keypoints.kinds, boxes.values, boxes.kinds)
