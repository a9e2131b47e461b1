"""The constants that COCO's protocol fixes."""

import numpy as np
from numpy.typing import NDArray

LARGEST_AREA = 1e10


def iou_thresholds() -> NDArray[np.float64]:
    return np.linspace(0.5, 0.95, 10)


def recall_thresholds() -> NDArray[np.float64]:
    return np.linspace(0.0, 1.0, 101)


def person_sigmas() -> NDArray[np.float64]:
    """The spread of annotators' clicks for each of the 17 keypoints, from the nose down to the ankles."""
    nose, pairs = 0.26, (0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89)
    # Published at ten times their size. Dividing here gives their exact bits.
    return np.array([nose, *np.repeat(pairs, 2)], np.float64) / 10.0


def area_ranges(iou_type: str) -> dict[str, list[float]]:
    """Small people have no keypoints, so that task has no small range."""
    ranges: dict[str, list[float]]
    ranges = {"all": [0, LARGEST_AREA], "small": [0, 32**2], "medium": [32**2, 96**2], "large": [96**2, LARGEST_AREA]}
    if iou_type == "keypoints":
        del ranges["small"]
    return ranges


def max_dets(iou_type: str) -> list[int]:
    return [20] if iou_type == "keypoints" else [1, 10, 100]
