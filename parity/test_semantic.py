"""Semantic segmentation beside mmeval's MeanIoU: every score, and every class's."""

import json

import numpy as np
import pytest
from mmeval import MeanIoU
from PIL import Image

from hotcoco import semantic

TOLERANCE = 1e-12

# mmeval divides by zero for the classes that do not occur.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::hotcoco.HotcocoWarning")


def assert_same(result, gt, pred, num_classes, ignore_index=255):
    reference = MeanIoU(num_classes, ignore_index, classwise_results=True)
    expected = reference([each.astype(int) for each in pred], [each.astype(int) for each in gt])
    by_class = expected["classwise_results"]
    if 0 <= ignore_index < num_classes:  # mmeval counts the ignored class, as 0, once a pixel is predicted as it.
        by_class["IoU"][ignore_index] = np.nan
        expected["mIoU"] = np.nanmean(by_class["IoU"])
    pixels = np.bincount(np.concatenate([each[each != ignore_index] for each in gt]), minlength=num_classes)
    expected["fwIoU"] = np.nansum(by_class["IoU"] * pixels) / pixels.sum()  # mmeval has none.
    assert result.stats == pytest.approx({name: expected[name] for name in result.stats}, rel=0, abs=TOLERANCE)
    for name in ("IoU", "Acc"):
        ours = np.array([row[name] for row in result.per_class], float)
        np.testing.assert_allclose(ours, by_class[name], rtol=0, atol=TOLERANCE)


def blocks(rng, choices, shape):
    side = rng.choice([1, 3, 40])
    return rng.choice(choices, np.array(shape) // side + 1).repeat(side, 0).repeat(side, 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize(("num_classes", "ignore_index"), [(2, 255), (19, 255), (5, 0), (5, 2), (300, 255), (9, -100)])
def test_seeded_label_maps(num_classes, ignore_index):
    rng = np.random.default_rng(num_classes)
    for _ in range(10):
        gt, pred = [], []
        for shape in rng.integers(1, 120, (6, 2)):
            gt.append(blocks(rng, [*rng.integers(0, num_classes, 8), ignore_index], shape))
            guesses = blocks(rng, rng.integers(0, num_classes, 8), shape)
            pred.append(np.where(blocks(rng, [True, False], shape) & (gt[-1] != ignore_index), gt[-1], guesses))
        result = semantic.evaluate(gt, pred, num_classes, ignore_index=ignore_index)
        assert_same(result, gt, pred, num_classes, ignore_index)


@pytest.mark.parametrize("reduce_zero_label", [False, True])
def test_real_label_maps_from_files(real_data, tmp_path, reduce_zero_label):
    """The panoptic label maps' classes, against the same shifted by a few pixels."""
    dataset = json.loads((real_data / "panoptic/panoptic_examples.json").read_text())
    index_of = {category["id"]: index for index, category in enumerate(dataset["categories"])}
    gt, pred = [], []
    for side in ("gt", "pred"):
        (tmp_path / side).mkdir()
    for annotation in dataset["annotations"]:
        with Image.open(real_data / "panoptic/panoptic_examples" / annotation["file_name"]) as image:
            ids = np.asarray(image.convert("RGB")) @ [1, 256, 65536]
        classes = np.full(ids.shape, 255, np.uint8)
        for segment in annotation["segments_info"]:
            classes[ids == segment["id"]] = index_of[segment["category_id"]]
        gt.append(classes)
        pred.append(np.roll(classes % len(index_of), (3, -5), (0, 1)))
        stored = classes + np.uint8(reduce_zero_label)  # 255 wraps round to 0.
        Image.fromarray(stored).save(tmp_path / "gt" / annotation["file_name"])
        Image.fromarray(pred[-1]).save(tmp_path / "pred" / annotation["file_name"])
    result = semantic.evaluate(tmp_path / "gt", tmp_path / "pred", len(index_of), reduce_zero_label=reduce_zero_label)
    assert_same(result, gt, pred, len(index_of))
    assert 0.3 < result.stats["mIoU"] < 0.9
