"""Checks of the numbers in either side's shapes."""

import numpy as np
from numpy.typing import NDArray

from hotcoco._checks.evidence import Evidence, Side
from hotcoco._data import tracks
from hotcoco._data.shapes import MASK, ORIENTED_BOX, TRACK
from hotcoco._data.table import Rows
from hotcoco._kernels.io.columns import agree_by_group
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import ContradictionError
from hotcoco._utils.memory import to_fill

_LARGEST_NORMALISED = 1.5  # A normalised shape may reach a little beyond its image.
_SMALLEST_IMAGE = 16  # In pixels. Numbers under 1.5 may be honest in a smaller one.


def require_one_mask_size(evidence: Evidence) -> None:
    """Refuse an image whose masks differ in size: no pixel of one is known to be any pixel of another."""
    if not isinstance(evidence.inputs.gt.shapes, Masks):
        return
    gt, dt = evidence.gt, evidence.dt
    sizes = [_mask_sizes(side) for side in (gt, dt)]
    if _have_one_size([gt.selection.image, dt.selection.image], sizes):
        return
    images = [side.selection.image[side.rows] for side in (gt, dt)]
    sizes = [size[side.rows] for size, side in zip(sizes, (gt, dt), strict=True)]
    expected = np.zeros((max(each.max(initial=0) for each in images) + 1, 2), np.uint32)
    for image, size in zip(images[::-1], sizes[::-1], strict=True):  # The objects have the last word.
        expected[image] = size
    for side, image, size in zip((gt, dt), images, sizes, strict=True):
        misfits = np.flatnonzero((size != expected[image]).any(axis=1))
        if len(misfits):
            first = misfits[side.rows[misfits].argmin()]
            raise ContradictionError(
                f"{side.describe(side.rows[misfits])}, segmentation: its size is {size[first].tolist()}, but another "
                f"mask of its image has {expected[image[first]].tolist()}. Resize masks to their image's height and "
                "width before encoding them"
            )


def require_one_form_of_track(evidence: Evidence) -> None:
    """Refuse a video whose tracks differ in length or size. Reading has done so where the video states its own."""
    if evidence.kind is not TRACK:
        return
    sides = evidence.gt, evidence.dt
    num_videos = max(side.selection.image.max(initial=0) for side in sides) + 1
    forms = np.full((num_videos, 3), tracks.UNKNOWN)
    for side in sides[::-1]:  # A video's first object has the last word.
        rows = side.selection.rows()[::-1]
        own = tracks.own_forms(side.instances.shapes)[rows]
        for column in range(3):
            is_known = own[:, column] != tracks.UNKNOWN
            forms[side.selection.image[rows[is_known]], column] = own[is_known, column]
    for side in sides:
        table, video, _, videos = side.selection
        if misfit := tracks.first_misfit(side.instances.shapes, table, side.selection.rows(), forms[video], videos):
            raise ContradictionError(misfit)


def _mask_sizes(side: Side) -> NDArray[np.uint32]:
    sizes = to_fill((len(side.selection.table), 2), np.uint32)
    side.instances.shapes.write_sizes(sizes)
    return sizes


def _have_one_size(images: list[Rows], sizes: list[NDArray[np.uint32]]) -> bool:
    """Look at all rows in their own order, which is quicker. One that takes no part may differ."""
    seen = np.zeros(max(image.max(initial=0) for image in images) + 1, np.uint64)
    return all(
        agree_by_group(image, size.view(np.uint64)[:, 0], seen) for image, size in zip(images, sizes, strict=True)
    )


def not_a_number(evidence: Evidence) -> str | None:
    if evidence.settings.keeps_accidents:
        of_score, of_shape = "NaN scores rank last", "a NaN similarity counts as a match"
    else:
        of_score = "such a detection ranks last and matches nothing"
        of_shape = "what is compared with a NaN is no match"
    suspects = [(evidence.dt, "score", evidence.inputs.dt.score, of_score)]
    suspects += [
        (side, evidence.kind.field, evidence.coordinates(side), of_shape) for side in (evidence.gt, evidence.dt)
    ]
    for side, field, values, effect in suspects:
        if values is None or not values.size or not np.isnan(values.max()):
            continue
        rows = side.selection.rows()
        rows = rows[np.isnan(values[rows]).reshape(len(rows), values[0].size).any(axis=1)]
        if len(rows):
            remedy = "Drop such annotations, or fix their source."
            return f"{side.describe(rows)} has a NaN in its {field}, and {effect}. {remedy}"
    return None


def negative_size(evidence: Evidence) -> str | None:
    for side in (evidence.dt, evidence.gt):
        boxes = evidence.boxes(side)
        if boxes is None or not len(side.rows) or boxes[side.sample, 2:].min() >= 0:
            continue
        rows, table = side.sample[(boxes[side.sample, 2:] < 0).any(axis=1)], side.selection.table
        if table.box_format is not None and len(rows):
            option = "target_box_format" if side.is_truth else "box_format"
            question = f"Are the {table.name}s' 'boxes' really {table.box_format}? If not, set {option}."
            return f"{side.describe(rows)} has a box of negative size. {question}"
        if 20 * len(rows) >= len(side.sample):  # A model may turn a box inside out now and then.
            return (
                f"{side.describe(rows)} has a box of negative size, like {len(rows) / len(side.sample):.0%} of them, "
                "and such a box matches nothing. A bbox is [x, y, width, height], from its top left corner."
            )
    return None


def crossed_corners(evidence: Evidence) -> str | None:
    """Find quadrilaterals whose corners are listed row by row, and not around them."""
    if evidence.kind is not ORIENTED_BOX:
        return None
    for side in (evidence.dt, evidence.gt):
        corners = side.instances.shapes[side.sample].reshape(-1, 4, 2)
        with np.errstate(all="ignore"):
            edges = np.roll(corners, -1, axis=1) - corners
            following = np.roll(edges, -1, axis=1)
            turns = edges[..., 0] * following[..., 1] - edges[..., 1] * following[..., 0]
        rows = side.sample[((turns > 0).sum(axis=1) == 2) & ((turns < 0).sum(axis=1) == 2)]
        if 4 * len(rows) > len(side.sample):
            return (
                f"{side.describe(rows)} has two sides that cross, like {len(rows) / len(side.sample):.0%} of them, and "
                "the halves of such a shape cancel. List the four corners in their order around the shape."
            )
    return None


def normalised(evidence: Evidence) -> str | None:
    """Find shapes in units of the image's size, where the other side, or the image, shows that pixels are meant."""
    dt, gt = (_largest_coordinate(evidence, side) for side in (evidence.dt, evidence.gt))
    for side, own, other in ((evidence.dt, dt, gt), (evidence.gt, gt, dt)):
        if 0 < own <= _LARGEST_NORMALISED and (other > _SMALLEST_IMAGE or _is_in_pixels(side)):
            return (
                f"{side.describe(side.rows)} and the other {evidence.kind.plural} look normalised to 0..1. They "
                "must be in pixels: multiply them by the image's width and height."
            )
    return None


def _largest_coordinate(evidence: Evidence, side: Side) -> float:
    values = evidence.coordinates(side)
    if values is None or not len(side.rows) or not values.size:
        return 0.0
    sample: NDArray[np.float64] = values[side.sample]
    if evidence.kind.numbers_per_point > 2:  # The others, such as a visibility, are no coordinates.
        sample = sample.reshape(len(sample), -1, evidence.kind.numbers_per_point)[..., :2]
    return float(sample.max())


def _is_in_pixels(side: Side) -> bool:
    table = side.selection.table
    image = side.selection.images().get(table.images.ids[table.images.codes[side.rows[0]]], {})
    width = image.get("width")
    return table.box_format is not None or (isinstance(width, int | float) and width > _SMALLEST_IMAGE)


def empty_masks(evidence: Evidence) -> str | None:
    side = evidence.dt
    if evidence.kind is not MASK or evidence.recall or len(side.rows) < 10:
        return None
    if side.selection.table.masks_are_checked and not side.instances.area[side.sample].any():
        return (
            f"{side.describe(side.rows)} and the other masks are empty, so nothing matches. Threshold a mask's "
            "probabilities before you convert it to integers, as in `mask > 0.5`."
        )
    return None
