"""The masks of COCO's annotations, whether polygons, RLEs or boxes stand for them, and the areas that follow."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._data import fields
from hotcoco._data.table import Categorical, Record, Rows, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, input_error, with_context

ImageLookup: TypeAlias = Callable[[], Mapping[Any, Record]]
"""Gives the images by id. It is called only if something needs an image's record."""

_NESTED_POINTS = (
    "the polygon is a nested list of [x, y] pairs. Flatten it: a polygon is one flat list of numbers, and a "
    "segmentation is a list of those, [[x1, y1, x2, y2, ...]]"
)


def to_rle(annotation: Record, images: ImageLookup) -> mask.RLE:
    """Give an annotation's mask as one compressed RLE. One that is already compressed is returned itself."""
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
    """Give what stands in for a missing `area`: the mask's pixels, or else the box's area."""
    shape = annotation.get("segmentation")
    if shape is not None and len(shape):
        return float(mask.area(to_rle(annotation, images)))
    if "bbox" not in annotation:
        raise KeyError("there is neither an 'area', nor a mask or a box to take it from")
    return float(annotation["bbox"][2]) * float(annotation["bbox"][3])  # Narrower types would overflow.


def default_areas(table: Table, rows: list[int], images: ImageLookup) -> Iterator[float]:
    for row in rows:
        try:
            yield default_area(table.record(row), images)
        except CONVERSION_ERRORS as error:
            raise _mask_error(error, table, row, "area") from error


def _mask_error(cause: Exception, table: Table, row: int, field: str) -> InputError:
    """Name the annotation, and say so if its polygon is a list of points, as shapely and LabelMe have them."""
    shape: Any = table.record(row).get("segmentation")
    context = f"{table.describe(row)}, {field}"
    part = shape[0] if isinstance(shape, list | tuple) and shape else None
    if isinstance(part, list | tuple) and part and (isinstance(part[0], list | tuple) or len(part) == 2 < len(shape)):
        return input_error(cause, f"{context}: {_NESTED_POINTS}")
    return with_context(cause, context)


class _ImageSizes(dict[int, "tuple[Any, Any] | None"]):
    """The (height, width) behind each image code, or None, looked up when a polygon first needs it."""

    def __init__(self, labels: Categorical, images: ImageLookup) -> None:
        self._ids, self._images = labels.ids, images

    def __missing__(self, code: int) -> tuple[Any, Any] | None:
        image = self._images().get(self._ids[code], {})
        size = self[code] = (image["height"], image["width"]) if "height" in image and "width" in image else None
        return size


def masks_of(table: Table, rows: Rows, images: ImageLookup) -> Masks:
    """Read the masks of some rows. The others stay empty."""
    masks, sizes = Masks(len(table), table.describe), _ImageSizes(table.images, images)
    masks.are_checked = table.masks_are_checked
    try:
        unusual = np.array(table.set_masks(masks, rows, sizes), np.int32)
        if table.boxes_stand_for_masks and len(unusual):
            unusual = _set_boxes(table, masks, unusual, sizes)
    except CONVERSION_ERRORS as error:
        raise _mask_error(error, table, masks.last_read, "segmentation") from error
    for row in unusual.tolist():
        shape = fields.value_of(table, row, "segmentation")
        try:
            rle = to_rle({"segmentation": shape, "image_id": table.images.ids[table.images.codes[row]]}, images)
            masks.set_rle(row, rle, rle is not shape)
        except CONVERSION_ERRORS as error:
            raise _mask_error(error, table, row, "segmentation") from error
    return masks


def _set_boxes(table: Table, masks: Masks, rows: Rows, sizes: _ImageSizes) -> Rows:
    """Let the box stand for the mask in those of `rows` that have none, and return the others."""
    bare: NDArray[np.bool_] = table.column("segmentation").kinds[rows] == int(Kind.ABSENT)
    masks.set_from_polygons(box_corners(table.column("bbox").values[rows[bare]]), rows[bare], table.images.codes, sizes)
    return rows[~bare]
