"""`faster_coco_eval.utils`, by hotcoco."""

from hotcoco._switch.borrowing import borrow as _borrow

_borrow(__name__)
