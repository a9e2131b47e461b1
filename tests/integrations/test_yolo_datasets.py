"""Random YOLO datasets: Ultralytics' loader and ours find the same, and its validator prints our mAP."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest

import hotcoco
from tests.support.programs import python, write

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

# The `iou_type`, and the letter under which Ultralytics prints it, for each saved file that holds what it scored.
SCORED = {
    "detect": [("bbox", "B", "labels"), ("bbox", "B", "predictions.json")],
    "segment": [("bbox", "B", "predictions.json")],
    "pose": [
        (*each, saved) for each in (("bbox", "B"), ("keypoints", "P")) for saved in ("labels", "predictions.json")
    ],
    "obb": [("obb", "B", "labels"), ("obb", "B", "predictions.json")],
}


def test_the_same_images_objects_and_map(tmp_path, monkeypatch):
    write(tmp_path / "settings/Ultralytics/Arial.ttf", "")  # Or it would fetch one.
    offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(tmp_path / "settings")}
    finished = python(Path(__file__).parent / "frameworks/yolo_datasets.py", cwd=tmp_path, variables=offline)
    assert finished.returncode == 0, finished.stderr
    monkeypatch.chdir(tmp_path)
    compared = Counter()
    for run in json.loads(Path("runs.json").read_text()):
        names = Counter(map(os.path.basename, run["loaded"]))
        for iou_type, letter, saved in SCORED[run["task"]]:
            inputs = f"{run['root']}/data.yaml", f"{run['root']}/run/{saved}", iou_type
            try:
                result = hotcoco.evaluate(*inputs, protocol="ultralytics", split=run["split"])
            except (
                hotcoco.InputError
            ) as error:  # Its JSON has no folders, so it cannot tell day/1.jpg from night/1.jpg.
                assert saved == "predictions.json" and max(names.values()) > 1 and "several images" in str(error)
                continue
            classes = {image["id"]: [] for image in result.images}
            objects = result.matches().objects
            for image, label in zip(objects["image_id"], objects["category_id"], strict=True):
                classes[image].append(label)
            found = [(os.path.basename(image["file_name"]), sorted(classes[image["id"]])) for image in result.images]
            assert sorted(found) == sorted((os.path.basename(path), each) for path, each in run["loaded"].items()), (
                inputs
            )
            assert result.stats["AP"] == pytest.approx(run["printed"][f"metrics/mAP50-95({letter})"], abs=1e-6), inputs
            compared[run["task"], saved] += 1
    assert len(compared) == 7
