"""`faster_coco_eval.core.coco`, by hotcoco."""

import hotcoco._stand_ins.faster_coco_eval.coco as _source
from hotcoco._switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["COCO", "maskUtils"])
