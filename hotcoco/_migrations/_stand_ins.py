"""Where the stand-ins' classes that 0.2 pickled are now."""

import importlib
import sys

_MOVED = {
    "faster_coco_eval": "_compat.stand_ins.faster_coco_eval",
    "faster_coco_eval.batches": "_compat.stand_ins.faster_coco_eval.batches",
    "faster_coco_eval.coco": "_compat.stand_ins.faster_coco_eval.coco",
    "faster_coco_eval.cocoeval": "_compat.stand_ins.faster_coco_eval.cocoeval",
    "faster_coco_eval.training": "_compat.stand_ins.faster_coco_eval.training",
    "panopticapi": "_compat.stand_ins.panopticapi",
    "xtcocotools": "_compat.stand_ins.xtcocotools",
}

for old, new in _MOVED.items():
    sys.modules[f"hotcoco._stand_ins.{old}"] = importlib.import_module(f"hotcoco.{new}")
