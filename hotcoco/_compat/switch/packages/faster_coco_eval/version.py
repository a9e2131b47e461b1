"""`faster_coco_eval.version`, by hotcoco."""

from hotcoco._compat.switch.borrowing import borrow as _borrow
from hotcoco._compat.switch.finder import STAND_INS as _STAND_INS

_borrow(__name__)

__version__, __author__ = _STAND_INS["faster_coco_eval"], "hotcoco"
