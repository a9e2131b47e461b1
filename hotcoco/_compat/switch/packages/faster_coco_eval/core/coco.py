"""`faster_coco_eval.core.coco`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.coco as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["COCO", "maskUtils"])
