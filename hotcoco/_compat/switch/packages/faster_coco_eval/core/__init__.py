"""`faster_coco_eval.core`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.cocoeval as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["COCO", "COCOeval_faster"])

__all__ = ["COCO", "COCOeval_faster"]
