"""mmpose's CocoMetric on a model's poses: python mmpose_metric.py GT POSES OUTPUT. It saves what it scored too."""

import json
import sys
from pathlib import Path

import mmpose
import numpy as np
from mmpose.datasets.datasets.utils import parse_pose_metainfo
from mmpose.evaluation.metrics import CocoMetric

gt, poses, output = sys.argv[1:]
metric = CocoMetric(gt, score_mode="bbox", nms_mode="none", outfile_prefix="scored")
skeleton = Path(mmpose.__file__).parent / ".mim/configs/_base_/datasets/coco.py"
metric.dataset_meta = parse_pose_metainfo({"from_file": str(skeleton)})
results = json.loads(Path(poses).read_text())
for number, result in enumerate(results):
    points = np.reshape(result["keypoints"], (1, -1, 3))
    instances = {"keypoints": points[..., :2], "keypoint_scores": points[..., 2], "bbox_scores": [result["score"]]}
    metric.process([], [{"id": number, "img_id": result["image_id"], "pred_instances": instances, "gt_instances": {}}])
Path(output).write_text(json.dumps([metric.evaluate(len(results)), metric.dataset_meta["sigmas"].tolist()]))
