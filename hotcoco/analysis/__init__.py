"""What lies behind the scores: where to deploy, where the AP goes, and whether a difference is real.

Each function but `check` takes a `Result`, and uses only its public interface. Each but `image_marks` returns a value
with `stats`, a dict of fractions and counts in which None means undefined; `to_dict()`, which is strict JSON; and a
readable `str()`.
"""

from hotcoco.analysis._calibration import Calibration, calibration
from hotcoco.analysis._changes import Changes, changes
from hotcoco.analysis._check import DataCheck, Finding, check
from hotcoco.analysis._compare import Comparison, compare
from hotcoco.analysis._errors import Errors, errors
from hotcoco.analysis._interval import Interval, interval
from hotcoco.analysis._labels import LabelIssues, label_issues
from hotcoco.analysis._lrp import LRP, lrp
from hotcoco.analysis._marks import Mark, Outcomes, image_marks
from hotcoco.analysis._operating_point import OperatingPoint, operating_point
from hotcoco.analysis._slices import Slices, slices

__all__ = [
    "LRP",
    "Calibration",
    "Changes",
    "Comparison",
    "DataCheck",
    "Errors",
    "Finding",
    "Interval",
    "LabelIssues",
    "Mark",
    "OperatingPoint",
    "Outcomes",
    "Slices",
    "calibration",
    "changes",
    "check",
    "compare",
    "errors",
    "image_marks",
    "interval",
    "label_issues",
    "lrp",
    "operating_point",
    "slices",
]
