"""`faster_coco_eval.core.cocoeval`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.cocoeval as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["COCO", "Params", "maskUtils"])
COCOeval = _source.COCOeval_faster  # The real one is a base class that cannot evaluate.
