"""`faster_coco_eval.core.mask`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.mask as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(
    __name__,
    _source,
    ["area", "decode", "encode", "frPyObjects", "iou", "merge", "rleToBoundary", "segmToRle", "toBbox"],
)
