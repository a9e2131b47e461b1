"""One image, with what the model found, invented and missed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco import mask
from hotcoco._utils.arrays import box_corners
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.files import FilePath
from hotcoco.io._sources import photos
from hotcoco.plot._axes import LITERAL, add_legend, label, new_axes
from hotcoco.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (9.0, 6.0)


class _Style(NamedTuple):
    name: str
    colour: str
    dashes: str  # So that the outcomes differ in more than colour.


_FOUND, _FALSE = _Style("true positives", "#56b4e9", "-"), _Style("false positives", "#ff7043", "-.")
_MISSED, _IGNORED = _Style("missed", "#f0d722", "--"), _Style("ignored objects", "#b0b0b0", ":")


def image(
    result: Result,
    image_id: Any,
    ax: Axes | None = None,
    *,
    images: FilePath | None = None,
    pixels: ArrayLike | None = None,
    score: float = 0.5,
    iou: float | None = None,
) -> Axes:
    """Draw an image's true positives, false positives and missed objects, as boxes, masks or poses.

    Parameters
    ----------
    result : Result
        An evaluation that kept its shapes.
    image_id : int or str
        The image to draw.
    ax : Axes, optional
        Where to draw. The default is a new figure.
    images : path, optional
        The folder that holds the image's `file_name`. Without it and `pixels`, the shapes lie on a blank frame.
    pixels : array_like, optional
        The image itself, in any form that matplotlib's `imshow` takes.
    score : float, default 0.5
        Detections with a lower score are left out.
    iou : float, optional
        One of the evaluation's thresholds. The default is 0.5, or the nearest to it.

    Returns
    -------
    Axes
        What was drawn on.

    Raises
    ------
    InputError
        If the image was not scored, or the result was streamed without `keep_shapes`.
    """
    alone = result.subset([image_id])
    record, limbs, matches = alone.images[0], limbs_of(result), alone.matches(iou)
    detections, objects, shapes = matches.detections, matches.objects, alone.shapes()
    pixels = _photo(images, record) if pixels is None and images is not None else pixels
    ax = new_axes(SIZE, "compressed") if ax is None else ax
    kept, names, entries = detections["score"] >= score, [label(row["name"]) for row in alone.per_class], []
    for style, table, drawn, chosen in (
        (_IGNORED, objects, shapes.objects, objects["ignored"]),
        (_FOUND, detections, shapes.detections, kept & (detections["status"] == "tp")),
        (_MISSED, objects, shapes.objects, matches.missed(score)),
        (_FALSE, detections, shapes.detections, kept & (detections["status"] == "fp")),
    ):
        for row in np.flatnonzero(chosen & np.isfinite(drawn["bbox"]).all(axis=1)):
            position, shape = table["class_index"][row], {field: column[row] for field, column in drawn.items()}
            _draw_shape(ax, shape, limbs[position], style)
            if style is not _IGNORED:
                text = f"{names[position]} {table['score'][row]:.2f}" if "score" in table else names[position]
                _write(ax, shape["bbox"], text, style)
        if style is not _IGNORED or chosen.any():
            (line,) = ax.plot([], [], color=style.colour, linestyle=style.dashes, linewidth=2)
            entries.append((line, f"{style.name}: {np.count_nonzero(chosen):,}"))
    _draw_frame(ax, pixels, photos.size_of(record))
    ax.set_title(f"{label(photos.file_name_of(record) or f'Image {image_id}')}, at score ≥ {score:g}", **LITERAL)
    add_legend(ax, entries)
    return ax


def _photo(folder: FilePath, record: Mapping[str, Any]) -> NDArray[np.uint8] | None:
    if path := photos.find_photo(photos.photo_folder(folder), record):
        return np.asarray(photos.read_photo(path, record, "plot"))
    warn(f"{folder} does not hold the file {photos.file_name_of(record)!r}, so its shapes are drawn on a blank frame")
    return None


def _draw_frame(ax: Axes, pixels: ArrayLike | None, size: tuple[float, float] | None) -> None:
    if pixels is not None:
        if np.ndim(pixels) not in (2, 3):
            raise InputError("pixels must be an image of shape (H, W) or (H, W, 3). A folder goes in `images`")
        size = size or (np.shape(pixels)[1], np.shape(pixels)[0])
        ax.imshow(pixels, extent=(0, size[0], size[1], 0), cmap="gray", zorder=0)
    width, height = size or (ax.get_xlim()[1], ax.get_ylim()[1])
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal", xticks=[], yticks=[], facecolor="#30343c")


def _draw_shape(ax: Axes, shape: Mapping[str, Any], limbs: list[list[int]], style: _Style) -> None:
    line: dict[str, Any] = {"color": style.colour, "linestyle": style.dashes, "linewidth": 1.8}
    if "segmentation" in shape:
        _draw_mask(ax, shape["segmentation"], shape["bbox"], style)
    elif "keypoints" in shape:
        points = shape["keypoints"].reshape(-1, 3)
        # An object's third number says whether a point was labelled. A model's is its confidence, on any scale.
        shown = points[:, 2] > 0 if style in (_MISSED, _IGNORED) else np.ones(len(points), bool)
        for ends in limbs:
            if max(ends) < len(points) and shown[ends].all():
                ax.plot(*points[ends, :2].T, **line)
        ax.plot(*points[shown, :2].T, "o", color=style.colour, markersize=3)
    else:
        corners = (shape["obb"] if "obb" in shape else box_corners(shape["bbox"][None])).reshape(4, 2)
        ax.plot(*corners[[0, 1, 2, 3, 0]].T, **line)


def limbs_of(result: Result) -> list[list[list[int]]]:
    """Give, for each class, the pairs of keypoints that its `skeleton` joins. That fits no face, hand or foot."""
    is_body = result.settings.get("part") in (None, "body", "wholebody")
    return [_limbs(category.get("skeleton", ()) if is_body else ()) for category in result.categories]


def _limbs(skeleton: Any) -> list[list[int]]:
    """Count the keypoints from 0. COCO counts them from 1."""
    try:
        pairs = np.array(skeleton, np.intp).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):  # The points can be drawn without their limbs.
        return []
    pairs -= pairs.all()
    joined: list[list[int]] = pairs[(pairs >= 0).all(axis=1)].tolist()
    return joined


def _draw_mask(ax: Axes, rle: Any, box: NDArray[np.float64], style: _Style) -> None:
    x, y, width, height = box.astype(int).tolist()
    if width and height:
        inside = np.pad(mask.decode(rle)[y : y + height, x : x + width], 1)
        centres = np.arange(x - 0.5, x + width + 1), np.arange(y - 0.5, y + height + 1)
        ax.contourf(*centres, inside, [0.5, 1.5], colors=style.colour, alpha=0.25)
        ax.contour(*centres, inside, [0.5], colors=style.colour, linestyles=style.dashes, linewidths=1.5)


def _write(ax: Axes, box: NDArray[np.float64], text: str, style: _Style) -> None:
    """Write a detection's name above it and an object's below, so that both show where they lie on one spot."""
    x, y, side = (box[0], box[1] + box[3], "top") if style is _MISSED else (box[0], box[1], "bottom")
    plate = {"facecolor": style.colour, "linewidth": 0, "pad": 1, "alpha": 0.9}
    ax.text(x, y, text, size=7, color="black", va=side, bbox=plate, in_layout=False, **LITERAL)
