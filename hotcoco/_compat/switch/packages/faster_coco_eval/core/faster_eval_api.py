"""`faster_coco_eval.core.faster_eval_api`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.cocoeval as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["COCOeval", "COCOeval_faster", "Params"])
