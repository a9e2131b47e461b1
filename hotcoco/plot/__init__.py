"""Pictures of results. They need the `[plot]` extra.

Each function draws on `ax`, or else on a new pyplot figure, and returns the axes. They draw only numbers that `Result`
or `hotcoco.analysis` returns.
"""

from hotcoco.plot._analyses import calibration, comparison, errors
from hotcoco.plot._classes import ap_by_class, confusion_matrix
from hotcoco.plot._curves import f1_by_score, precision_recall
from hotcoco.plot._files import save_all
from hotcoco.plot._image import image

__all__ = [
    "ap_by_class",
    "calibration",
    "comparison",
    "confusion_matrix",
    "errors",
    "f1_by_score",
    "image",
    "precision_recall",
    "save_all",
]
