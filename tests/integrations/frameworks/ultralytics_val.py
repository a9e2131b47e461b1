"""Ultralytics' own COCO evaluation of a predictions file: python ultralytics_val.py GT PREDICTIONS OUTPUT."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from ultralytics.models.yolo.segment import SegmentationValidator

gt, predictions, output = map(Path, sys.argv[1:])
validator = SegmentationValidator(save_dir=output.parent, args={"save_json": True})
validator.is_coco, validator.training, validator.gdict = True, False, None
validator.jdict = json.loads(predictions.read_text())
files = [f"{image['id']:012}.jpg" for image in json.loads(gt.read_text())["images"]]
validator.dataloader = SimpleNamespace(dataset=SimpleNamespace(im_files=files))
output.write_text(json.dumps(validator.coco_evaluate({}, predictions, gt, ["bbox", "segm"], ["Box", "Mask"])))
