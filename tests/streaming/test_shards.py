"""What a `StreamingEval` with a large ground truth takes along to another process."""

import copy
import gc
import json
import pickle

import numpy as np
import pytest

from hotcoco import InputError, StreamingEval, evaluate, mask
from tests.support.programs import output
from tests.support.streams import fed, pairs_of


def dataset_of(num_images, num_objects):
    rng = np.random.default_rng(0)
    images = [
        {"id": key, "file_name": f"{key:012}.jpg", "width": 640, "height": 480} for key in range(num_images, 0, -1)
    ]
    boxes = rng.integers(10, 200, (num_objects, 4)).tolist()
    annotations = [
        {
            "id": 7 * row + 1,
            "image_id": 1 + row % num_images,
            "category_id": row % 80,
            "bbox": box,
            "area": box[2] * box[3],
        }
        for row, box in enumerate(boxes)
    ]
    categories = [{"id": key, "name": f"class {key}", "supercategory": "thing"} for key in range(80)]
    return {"images": images, "annotations": annotations, "categories": categories}


DATASET = dataset_of(100, 2000)
RESULTS = [{**each, "score": each["id"] % 10 / 10} for each in DATASET["annotations"][::3]]
PAIRS = pairs_of(DATASET, RESULTS, ids_only=True)


def shard(gt, pairs):
    """Give an evaluator as another process would, which has no other."""
    pickled = pickle.dumps(fed(StreamingEval(gt=gt, box_format="xywh"), pairs))
    gc.collect()
    return pickle.loads(pickled)


def assert_whole(evaluator):
    result, expected = evaluator.compute(), evaluate(DATASET, RESULTS)
    assert (result.to_dict(), result.images) == (expected.to_dict(), expected.images)
    assert result.image_order.tolist() == expected.image_order.tolist()
    assert result.matches().objects["id"].tolist() == expected.matches().objects["id"].tolist()


def test_one_image_of_a_dataset_as_large_as_val2017_pickles_small():
    evaluator = StreamingEval(gt=dataset_of(5000, 36_781))
    evaluator.update([{"boxes": [[0, 0, 9, 9]] * 100, "scores": [0.5] * 100, "labels": [1] * 100}], [{"image_id": 1}])
    assert len(pickle.dumps(evaluator)) < 20_000


def test_one_video_of_a_few_with_heavy_tracks_pickles_small():
    noise = mask.encode(np.asfortranarray(np.random.default_rng(0).integers(0, 2, (60, 60), np.uint8)))
    tracks = [[noise | {"counts": noise["counts"].decode()} for _ in range(30)] for _ in range(40)]
    gt = {
        "videos": [{"id": key, "width": 60, "height": 60, "length": 30} for key in range(40)],
        "annotations": [{"video_id": key, "category_id": 1, "segmentations": each} for key, each in enumerate(tracks)],
        "categories": [{"id": 1, "name": "noise"}],
    }
    evaluator = StreamingEval(protocol="youtube-vis", gt=gt)
    evaluator.update([{"masks": tracks[:1], "scores": [0.5], "labels": [1]}], [{"video_id": 1}])
    assert len(pickle.dumps(evaluator)) < 20_000
    assert pickle.loads(pickle.dumps(evaluator)).compute().stats["AP"] == pytest.approx(1)


def test_shards_merge_without_the_ground_truth():
    total = shard(DATASET, PAIRS[60:])
    total.merge(shard(DATASET, PAIRS[:70]))
    assert_whole(pickle.loads(pickle.dumps(total)))


def test_an_evaluator_without_images_and_a_copy_keep_the_ground_truth():
    half = fed(shard(DATASET, []), PAIRS[:50])
    for twin in copy.copy(half), copy.deepcopy(half):
        assert_whole(fed(twin, PAIRS[50:]))
    assert len(half.compute().images) == 50


def test_a_shard_reads_its_file_again_to_go_on(tmp_path):
    (tmp_path / "gt.json").write_text(json.dumps(DATASET))
    first, second = (shard(tmp_path / "gt.json", PAIRS[:50]) for _ in range(2))
    assert_whole(fed(first, PAIRS[50:]))
    del first
    gc.collect()
    (tmp_path / "gt.json").write_text(json.dumps(dataset_of(100, 1999)))
    with pytest.raises(InputError, match=r"gt\.json is not the ground truth that"):
        fed(second, PAIRS[50:])
    (tmp_path / "gt.json").unlink()
    with pytest.raises(InputError, match=r"gt\.json is not here\. To add images"):
        fed(second, PAIRS[50:])


def test_a_checkpoint_goes_on_with_the_ground_truth_of_an_evaluator_like_it():
    checkpoint = pickle.dumps(shard(DATASET, PAIRS[:50]))
    made_at_the_start = StreamingEval(gt=DATASET, box_format="xywh")
    resumed = pickle.loads(checkpoint)
    del made_at_the_start
    assert_whole(fed(resumed, PAIRS[50:]))


def test_a_shard_shares_no_other_ground_truth():
    half = shard(DATASET, PAIRS[:50])
    _others = StreamingEval(gt=dataset_of(100, 1999), box_format="xywh"), StreamingEval(gt=DATASET, max_dets=[5])
    with pytest.raises(InputError, match="its own images only"):
        fed(half, PAIRS[50:])


def test_a_shard_without_a_file_says_how_to_go_on():
    half = shard(DATASET, PAIRS[:50])
    with pytest.raises(InputError, match="make a StreamingEval with gt, and merge this one into it"):
        fed(half, PAIRS[50:])
    resumed = StreamingEval(gt=DATASET, box_format="xywh")
    resumed.merge(half)
    assert_whole(fed(resumed, PAIRS[50:]))


RESUME = """
import pickle
from hotcoco import InputError
from tests.support.streams import fed

evaluator, rest = pickle.load(open("checkpoint", "rb"))
try:
    print(repr(fed(evaluator, rest).compute().stats["AP"]))
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("gt", ["path", "small", "large"])
def test_a_checkpoint_in_a_new_process_goes_on_or_names_the_cause(tmp_path, gt):
    dataset = dataset_of(100, 500) if gt == "small" else DATASET
    (tmp_path / "gt.json").write_text(json.dumps(dataset))
    results = [each | {"score": each["id"] % 97 / 97} for each in dataset["annotations"][::3]]
    pairs = pairs_of(dataset, results, ids_only=True)
    evaluator = StreamingEval(gt=tmp_path / "gt.json" if gt == "path" else dataset, box_format="xywh")
    (tmp_path / "checkpoint").write_bytes(pickle.dumps((fed(evaluator, pairs[:50]), pairs[50:])))
    printed = output("-c", RESUME, cwd=tmp_path)
    if gt == "large":
        assert "since its gt was large and in memory. To add images" in printed
    else:
        assert float(printed) == evaluate(dataset, results).stats["AP"]
