"""Programs that need faster-coco-eval or xtcocotools run unedited without them, and give pycocotools' numbers."""

import importlib.util
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hotcoco.testing._difference import first_difference
from tests.support.programs import HOME, output

FRAMEWORKS, EXAMPLES = Path(__file__).parent / "frameworks", HOME / "examples"
RUN = ("-m", "hotcoco", "run")


@pytest.fixture(autouse=True)
def _the_real_packages_are_absent():
    assert not any(map(importlib.util.find_spec, ("faster_coco_eval", "xtcocotools")))


def run(folder, program, *files, launcher=()):
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(folder)}
    output(*RUN, *launcher, FRAMEWORKS / program, *files, folder / "output.json", cwd=folder, variables=offline)
    return json.loads((folder / "output.json").read_text())


def reference(gt, results, iou_type, **params):
    truth = COCO(gt)
    evaluator = COCOeval(truth, truth.loadRes(str(results)), iou_type)
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    assert 0.1 < evaluator.stats[0] < 1
    return evaluator.stats.tolist()


def test_ultralytics(tmp_path):
    """It turns any failure into a warning, so only its numbers show that it ran."""
    gt, predictions = EXAMPLES / "instances.json", tmp_path / "predictions.json"
    boxes, masks = (json.loads((EXAMPLES / f"{kind}.json").read_text()) for kind in ("boxes", "masks"))
    predictions.write_text(json.dumps([box | shape for box, shape in zip(boxes, masks, strict=True)]))
    stats = run(tmp_path, "ultralytics_val.py", gt, predictions)
    for iou_type, suffix in (("bbox", "B"), ("segm", "M")):
        ap, ap_50, _, *by_size = reference(gt, predictions, iou_type)[:6]
        names = ["mAP50-95", "mAP50", "mAP_small", "mAP_medium", "mAP_large"]
        assert [stats[f"metrics/{name}({suffix})"] for name in names] == [ap, ap_50, *by_size]


def test_torchmetrics_with_the_faster_coco_eval_backend(tmp_path):
    saved = []
    for launcher, backend in (((), "pycocotools"), (RUN, "faster_coco_eval")):
        output(*launcher, FRAMEWORKS / "mean_average_precision.py", "saved.pickle", backend, cwd=tmp_path)
        saved.append(pickle.loads((tmp_path / "saved.pickle").read_bytes())[1])
    difference = first_difference(*saved)
    assert difference is None, difference.describe("computed")
    assert 0 < saved[1]["segm", "macro"]["map"] < 1


def test_mmpose(tmp_path):
    gt = EXAMPLES / "people.json"
    scores, sigmas = run(tmp_path, "mmpose_metric.py", gt, EXAMPLES / "poses.json")
    sigmas = np.array(sigmas, np.float32)  # As mmpose has them.
    assert list(scores.values()) == reference(
        gt, tmp_path / "scored.keypoints.json", "keypoints", kpt_oks_sigmas=sigmas
    )


def test_the_batch_loop_on_three_ranks(tmp_path):
    files = EXAMPLES / "instances.json", EXAMPLES / "boxes.json"
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=3")
    assert run(tmp_path, "faster_coco_loop.py", *files, launcher=torchrun) == reference(*files, "bbox")
