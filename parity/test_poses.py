"""CrowdPose and COCO-WholeBody through `evaluate`, beside xtcocotools."""

import pickle

import numpy as np
import pytest

from hotcoco import StreamingEval, evaluate
from hotcoco._geometry.skeletons import PARTS
from parity.people import CROWDPOSE_SIGMAS, people
from parity.sides import assert_identical, observe
from parity.steps import score, write
from parity.test_xtcocotools import real

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning", "ignore:.*not found, use 'score'")


def reference(paths, iou_type, sigmas, use_area):
    def scenario():
        gt = real.COCO(str(paths[0]))
        return score(real.COCOeval(gt, gt.loadRes(str(paths[1])), iou_type, sigmas, use_area))["stats"]

    stats, printed, _ = observe(scenario)
    return stats, printed


def stats_of(result):
    return np.array(list(result.stats.values()))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("part", PARTS)
def test_each_part_of_a_whole_body(tmp_path, part, seed):
    contents = people(seed)
    paths = write(tmp_path / "gt.json", contents[0]), write(tmp_path / "dt.json", contents[1])
    from_files = evaluate(*paths, "keypoints", part=part)
    expected, _ = reference(paths, f"keypoints_{part}", np.array(from_files.settings["sigmas"]), True)
    from_dicts = evaluate(*contents, "keypoints", sigmas="wholebody", part=part)
    for result in (from_files, from_dicts, pickle.loads(pickle.dumps(from_files))):
        assert_identical(expected, stats_of(result))
        assert_identical(from_files.confusion_matrix(), result.confusion_matrix())


def test_whole_bodies_as_arrays_of_133_points():
    gt, results = people(0)
    results = [{key: value for key, value in each.items() if not key.endswith("_score")} for each in results]
    evaluator = StreamingEval("keypoints", gt=gt, sigmas="wholebody")
    for image in gt["images"]:
        found = [each for each in results if each["image_id"] == image["id"]]
        points = [np.concatenate([each[field] for field in PARTS["wholebody"]]) for each in found]
        arrays = {"keypoints": np.reshape(points, (-1, 133, 3)), "scores": [each["score"] for each in found]}
        evaluator.update([arrays | {"labels": [1] * len(found)}], [{"image_id": image["id"]}])
    expected, found = evaluate(gt, results, "keypoints", sigmas="wholebody").stats, evaluator.compute().stats
    assert expected["AP"] > 0
    assert [found[key] for key in ("AP", "AP50", "AR")] == [expected[key] for key in ("AP", "AP50", "AR")]


@pytest.mark.parametrize("seed", range(12))
def test_crowdpose(tmp_path, seed):
    gt, results = people(seed)
    for each in [*gt["annotations"], *results]:
        each["keypoints"] = each["keypoints"][:42]
    gt["categories"] += [{"id": 2, "name": "nobody"}] * (seed % 3 == 0)
    paths = write(tmp_path / "gt.json", gt), write(tmp_path / "dt.json", results)
    expected, _ = reference(paths, "keypoints_crowd", CROWDPOSE_SIGMAS, False)
    if len(gt["categories"]) > 1:  # xtcocotools averages an empty class's -1 into the levels. `evaluate` does not.
        without = write(tmp_path / "people.json", gt | {"categories": gt["categories"][:1]}), paths[1]
        expected, _ = reference(without, "keypoints_crowd", CROWDPOSE_SIGMAS, False)
    for result in (evaluate(*paths, protocol="crowdpose"), evaluate(gt, results, protocol="crowdpose")):
        assert_identical(expected, stats_of(result))


def test_real_crowdpose(real_data):
    paths = [real_data / f"crowdpose/example_crowdpose_{name}.json" for name in ("val", "preds")]
    result = evaluate(*paths, protocol="crowdpose")
    expected, printed = reference(paths, "keypoints_crowd", CROWDPOSE_SIGMAS, False)
    assert_identical(expected, stats_of(result))
    assert result.stats["AP"] == 0.7877215935879303
    assert str(result).split() == printed[printed.index(" Average") :].split()
