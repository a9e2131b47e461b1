"""`faster_coco_eval.utils`, by hotcoco."""

from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__)
