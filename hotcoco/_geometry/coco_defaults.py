"""The constants that COCO fixes. They are also the defaults of any protocol or geometry that states no others."""

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.settings import LARGEST_AREA

ALL_AREAS = (0, LARGEST_AREA)
AREA_RANGES = {"all": ALL_AREAS, "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, LARGEST_AREA)}
MAX_DETS = (1, 10, 100)


def iou_thresholds() -> NDArray[np.float64]:
    return np.linspace(0.5, 0.95, 10)


def recall_thresholds() -> NDArray[np.float64]:
    return np.linspace(0.0, 1.0, 101)
