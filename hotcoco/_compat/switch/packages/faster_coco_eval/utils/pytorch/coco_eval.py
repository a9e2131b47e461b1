"""`faster_coco_eval.utils.pytorch.coco_eval`, by hotcoco."""

import hotcoco._compat.stand_ins.faster_coco_eval.training as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["FasterCocoEvaluator", "all_gather", "convert_to_xywh", "merge"])
