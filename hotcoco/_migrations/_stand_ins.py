"""Where the stand-ins' classes that 0.2 pickled are now."""

import importlib
import sys

_MOVED = (
    "faster_coco_eval",
    "faster_coco_eval.batches",
    "faster_coco_eval.coco",
    "faster_coco_eval.cocoeval",
    "faster_coco_eval.training",
    "panopticapi",
    "xtcocotools",
)

for name in _MOVED:
    sys.modules[f"hotcoco._stand_ins.{name}"] = importlib.import_module(f"hotcoco._compat.stand_ins.{name}")
