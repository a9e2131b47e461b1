"""From a frame's two label maps to the counts of each object in it."""

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._data.segments import label_map
from hotcoco._kernels.masks.contours import Objects, compare
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import Png

Void: TypeAlias = int | Literal["auto"] | None

WHITE = 255
# An object's counts in one frame. A contour's pixel is near if the other contour passes within the tolerance.
_COLUMNS = ("label", "gt", "pred", "shared", "gt_contour", "pred_contour", "gt_near", "pred_near")
COUNTS = np.dtype([(name, "<i8") for name in _COLUMNS])

# What a label map says about 255. Its whole sequence settles what that label means.
SILENT = 0
ONLY_WHITE = 1  # It has only 0 and 255, and was counted as object 1.
NUMBERED = 2  # It numbers its objects, so 255 is void.
ONLY_VOID = 3  # It has a palette, and only 0 and 255.

_TOLERANCE = 0.008  # Of the image's diagonal.
_MID_GREY = 127
_LARGEST_LABEL = 2**31 - 1


class Side(NamedTuple):
    """One label map."""

    objects: Objects
    label_of: dict[int, int]  # Each object's label in the map.
    evidence: int


class Frame(NamedTuple):
    """What an evaluator keeps of a frame."""

    counts: bytes  # Of `COUNTS`, with a row for each object on either side.
    gt_evidence: int
    pred_evidence: int

    @property
    def checksum(self) -> int:
        """Sum up the ground truth, whatever was predicted."""
        rows = np.frombuffer(self.counts, COUNTS)
        return int(rows["label"] ** 3 @ (rows["gt"] + rows["gt_contour"] ** 2))


def count_frame(gt: Side, pred: Side) -> Frame:
    height, width = gt.objects.height, gt.objects.width
    if (pred.objects.height, pred.objects.width) != (height, width):
        raise InputError(
            f"pred is {pred.objects.width}x{pred.objects.height} pixels, but gt is {width}x{height} pixels. "
            "Resize the prediction, with nearest-neighbour interpolation"
        )
    radius = math.ceil(_TOLERANCE * math.sqrt(height**2 + width**2))
    rows = []
    for label in sorted(gt.label_of | pred.label_of):
        counts = compare(gt.objects, gt.label_of.get(label, 0), pred.objects, pred.label_of.get(label, 0), radius)
        rows.append((label, *counts))
    return Frame(np.array(rows, COUNTS).tobytes(), gt.evidence, pred.evidence)


def read_png(png: Png, void: Void) -> Side:
    return read_array(png.labels(), png.path, void, has_palette=png.has_palette)


def read_array(given: ArrayLike, name: str, void: Void, *, has_palette: bool = False) -> Side:
    pixels = label_map(given, name)
    if pixels.ndim != 2 or not pixels.size:
        raise InputError(f"{name} must be a label map of shape (height, width), not {pixels.shape}")
    objects = Objects(pixels)
    labels = objects.labels()
    largest = max(labels, default=0)
    if largest > min(np.iinfo(pixels.dtype).max, _LARGEST_LABEL):  # A negative label is read as a large one.
        raise InputError(f"{name} has a label that is negative or above {_LARGEST_LABEL}. The background is 0")
    if void != "auto":
        return Side(objects, {label: label for label in labels if label != void}, SILENT)

    label_of = {label: label for label in labels if label != WHITE}
    if labels == [WHITE]:
        return Side(objects, {}, ONLY_VOID) if has_palette else Side(objects, {1: WHITE}, ONLY_WHITE)
    if WHITE in labels and max(label_of) >= _MID_GREY and not has_palette:
        raise InputError(
            f"{name} has the levels {max(label_of)} and {WHITE}, so {WHITE} may be white, void or an object. If this "
            "is a soft or smoothed mask, apply a threshold. If each level is an object, pass void=None (--void none), "
            f"and if {WHITE} is void, void={WHITE} (--void {WHITE})"
        )
    return Side(objects, label_of, NUMBERED if largest > 1 else SILENT)
