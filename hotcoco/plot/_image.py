"""One image, with what the model found, invented and missed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco import analysis, rle
from hotcoco._data.units import size_of
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import photos
from hotcoco.plot._axes import LITERAL, add_legend, label, new_axes
from hotcoco.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (9.0, 6.0)


class _Style(NamedTuple):
    name: str
    colour: str
    dashes: str  # So that the outcomes differ in more than colour.


# From the bottom layer to the top.
_STYLES = {
    "other": _Style("ignored objects", "#b0b0b0", ":"),
    "tp": _Style("true positives", "#56b4e9", "-"),
    "fn": _Style("missed", "#f0d722", "--"),
    "fp": _Style("false positives", "#ff7043", "-."),
}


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
    marks = [mark for mark in analysis.image_marks(result, image_id, score, iou=iou) if mark.type != "Found"]
    record = next(each for each in result.images if each["id"] == image_id)
    names = [each["name"] for each in result.categories]
    if pixels is None and images is not None:
        pixels = _photo(images, record)
    ax = new_axes(SIZE, "compressed") if ax is None else ax
    entries = []
    for outcome, style in _STYLES.items():
        chosen = [mark for mark in marks if mark.outcome == outcome]
        for mark in chosen:
            if np.isfinite(mark.bbox).all():
                _draw(ax, mark, style)
                _write(ax, mark, label(names[mark.class_index]), style)
        if chosen or outcome != "other":
            (line,) = ax.plot([], [], color=style.colour, linestyle=style.dashes, linewidth=2)
            entries.append((line, f"{style.name}: {len(chosen):,}"))
    _draw_frame(ax, pixels, size_of(record))
    ax.set_title(f"{label(photos.title_of(record))}, at score ≥ {score:g}", **LITERAL)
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


def _draw(ax: Axes, mark: analysis.Mark, style: _Style) -> None:
    for line in mark.lines:
        ax.plot(*line.T, color=style.colour, linestyle=style.dashes, linewidth=1.8)
    if len(mark.points):
        ax.plot(*mark.points.T, "o", color=style.colour, markersize=3)
    x, y, width, height = map(int, mark.bbox)
    if mark.mask is not None and width and height:
        inside = np.pad(rle.decode(mark.mask, window=(x, y, x + width, y + height)), 1).astype(np.uint8)
        centres = np.arange(x - 0.5, x + width + 1), np.arange(y - 0.5, y + height + 1)
        ax.contourf(*centres, inside, [0.5, 1.5], colors=style.colour, alpha=0.25)
        ax.contour(*centres, inside, [0.5], colors=style.colour, linestyles=style.dashes, linewidths=1.5)


def _write(ax: Axes, mark: analysis.Mark, name: str, style: _Style) -> None:
    """Write a detection's name above it and a missed object's below, so that both show where they lie on one spot."""
    if mark.outcome == "other":
        return
    x, y, _, height = mark.bbox
    text, side = f"{name} {mark.score or 0:.2f}", "bottom"
    if mark.outcome == "fn":
        text, side, y = name, "top", y + height
    plate = {"facecolor": style.colour, "linewidth": 0, "pad": 1, "alpha": 0.9}
    ax.text(x, y, text, size=7, color="black", va=side, bbox=plate, in_layout=False, **LITERAL)
