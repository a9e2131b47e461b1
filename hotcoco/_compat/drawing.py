"""Drawing annotations over an image, for `showAnns`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._data.table import Record
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import import_extra

_CROWD_COLOUR = np.array([2, 166, 101]) / 255


def draw_annotations(coco: Any, annotations: Sequence[Record], draw_boxes: bool) -> None:
    """Each object gets a random light colour, from NumPy's global generator so that seeding it repeats a picture."""
    axes = import_extra("matplotlib.pyplot", "plot").gca()
    axes.set_autoscale_on(False)
    outlines, colours = [], []
    for annotation in annotations:
        colour = np.random.random(3) * 0.6 + 0.4
        shape = annotation.get("segmentation", [])
        own = [np.reshape(part, (-1, 2)) for part in shape] if isinstance(shape, list | tuple) else []
        if isinstance(shape, dict):
            tint = _CROWD_COLOUR if annotation.get("iscrowd") else np.random.random(3)
            draw_mask(axes, mask.decode(shape), tint)
        if isinstance(annotation.get("keypoints"), list | tuple):
            skeleton = coco.loadCats([annotation["category_id"]])[0].get("skeleton", [])
            _draw_pose(axes, np.reshape(annotation["keypoints"], (-1, 3)), skeleton, colour)
        if draw_boxes:
            own.append(box_corners(np.array([annotation["bbox"]], np.float64)).reshape(4, 2))
        outlines += own
        colours += [colour] * len(own)
    _draw_outlines(axes, outlines, colours)


def draw_mask(axes: Any, pixels: NDArray[np.uint8], colour: NDArray[np.float64]) -> None:
    overlay = np.empty((*pixels.shape, 4))
    overlay[..., :3], overlay[..., 3] = colour, pixels * 0.5
    axes.imshow(overlay)


def _draw_pose(axes: Any, keypoints: NDArray[Any], skeleton: Any, colour: NDArray[np.float64]) -> None:
    x, y, visibility = keypoints.T
    for limb in skeleton:
        ends = np.array(limb) - 1
        if (visibility[ends] > 0).all():
            axes.plot(x[ends], y[ends], linewidth=3, color=colour)
    for shown, rim in ((visibility > 0, "k"), (visibility > 1, colour)):
        axes.plot(x[shown], y[shown], "o", markersize=8, markerfacecolor=colour, markeredgecolor=rim, markeredgewidth=2)


def _draw_outlines(axes: Any, outlines: list[NDArray[Any]], colours: list[NDArray[np.float64]]) -> None:
    from matplotlib.collections import PatchCollection
    from matplotlib.patches import Polygon

    patches = [Polygon(outline) for outline in outlines]
    axes.add_collection(PatchCollection(patches, facecolor=colours, linewidths=0, alpha=0.4))
    axes.add_collection(PatchCollection(patches, facecolor="none", edgecolors=colours, linewidths=2))
