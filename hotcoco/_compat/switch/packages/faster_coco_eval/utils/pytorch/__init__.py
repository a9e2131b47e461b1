"""`faster_coco_eval.utils.pytorch`, by hotcoco."""

from hotcoco._compat.switch.borrowing import borrow as _borrow

from .coco_dataset import FasterCocoDetection
from .coco_eval import FasterCocoEvaluator  # type: ignore[attr-defined]

_borrow(__name__)

__all__ = ["FasterCocoDetection", "FasterCocoEvaluator"]
