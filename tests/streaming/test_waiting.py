"""Small batches of boxes wait to be scored together, and nothing but time can tell."""

import copy
import math
import pickle

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, StreamingEval
from hotcoco.streaming import _batch
from tests.support.streams import assert_same_result, fed

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")


def pairs(count, named=True, classes=3):
    """Scores that tie across images, so that the order of the images shows."""
    rng, made = np.random.default_rng(0), []
    for image in range(count):
        corners = rng.uniform(0, 200, (4, 2))
        boxes, labels = np.hstack([corners, corners + rng.uniform(20, 120, (4, 2))]), rng.integers(0, classes, 4)
        found = {"boxes": boxes + rng.normal(0, 3, (4, 4)), "labels": labels, "scores": rng.integers(1, 9, 4) / 8}
        made.append((found, {"boxes": boxes, "labels": labels.copy()} | ({"image_id": image} if named else {})))
    return made


def at_once(images):
    return fed(StreamingEval(), images, len(images)).compute()


@pytest.mark.parametrize("classes", [3, 5000])
@pytest.mark.parametrize("named", [True, False])
def test_single_images_are_scored_in_few_groups(monkeypatch, named, classes):
    images, sizes, score = pairs(150, named, classes), [], _batch.score
    expected = at_once(images)
    monkeypatch.setattr(_batch, "score", lambda batch, *others: sizes.append(len(batch)) or score(batch, *others))
    assert_same_result(expected, fed(StreamingEval(), images, 1).compute())
    assert sum(sizes) == 150
    assert len(sizes) < 15


def test_waiting_images_are_copies():
    images, evaluator = pairs(7), StreamingEval()
    for pair in copy.deepcopy(images):
        fed(evaluator, [pair])
        for side in pair:
            for key in side.keys() - {"image_id"}:
                side[key][...] = 0
    assert_same_result(at_once(images), evaluator.compute())


def test_waiting_images_are_pickled_merged_and_forgotten():
    images = pairs(14)
    first, second = fed(StreamingEval(), images[:7], 1), fed(StreamingEval(), images[7:], 1)
    first.merge(second)
    assert_same_result(at_once(images), pickle.loads(pickle.dumps(first)).compute())
    fed(second, images[:3], 1).reset()
    assert_same_result(at_once(images[3:6]), fed(second, images[3:6], 1).compute())


def test_a_waiting_image_has_come():
    images = pairs(3)
    with pytest.warns(HotcocoWarning, match="come twice"):
        fed(StreamingEval(), [*images, images[2]], 1)


@pytest.mark.parametrize(
    ("side", "changes", "words"),
    [
        (0, {"scores": [math.nan, 1, 1, 1]}, "NaN"),
        (0, {"boxes": [[9, 9, 5, 5]] * 4}, "negative size"),
        (0, {"boxes": [[0, 0, 0.5, 0.5]] * 4}, "normalised"),
        (1, {"boxes": [[0, 0, math.nan, 5]] * 4}, "NaN"),
        (1, {"boxes": [[0, 0, 50, 50]] + [[0, 0, 0, 0]] * 3}, "pad"),
    ],
)
def test_a_mistake_is_named_by_the_update_that_brings_it(side, changes, words):
    *good, bad = pairs(6)
    evaluator = fed(StreamingEval(), good, 1)
    bad[side].update(changes)
    with pytest.warns(HotcocoWarning, match=words):
        fed(evaluator, [bad])


def test_a_label_without_an_entry_is_refused_at_once():
    *good, bad = pairs(6)
    evaluator = fed(StreamingEval(category_map=[0, 1, 2]), good, 1)
    bad[0]["labels"] = [0, 1, 2, 3]
    with pytest.raises(InputError, match="no entry for the label 3"):
        fed(evaluator, [bad])
    assert_same_result(at_once(good), evaluator.compute())


@pytest.mark.parametrize("options", [{"category_map": ["0", "1"]}, {"category_ids": ["1"]}])
def test_an_id_of_another_type_is_refused_at_once(options):
    def pair(image, true_label):
        found = {"boxes": [[0, 0, 9, 9]], "scores": [0.5], "labels": [1]}
        return found, {"image_id": image, "boxes": [[0, 0, 9, 9]], "labels": [true_label]}

    # The map's "1" clashes where the targets have 1. The chosen "1" clashes with the prediction's where they do not.
    good, bad = (7, 1) if "category_map" in options else (1, 7)
    evaluator = fed(StreamingEval(**options), [pair(image, good) for image in range(5)], 1)
    with pytest.raises(InputError, match="convert the ids"):
        fed(evaluator, [pair(5, bad)])
    assert "images: 5" in repr(pickle.loads(pickle.dumps(evaluator)))


@pytest.mark.parametrize(("box", "words"), [([0, 0, math.nan, 5], "NaN"), ([9, 9, -5, -5], "negative size")])
def test_a_mistake_in_gt_is_named_by_the_update_of_its_image(monkeypatch, box, words):
    boxes = [[0, 0, 9, 9]] * 5 + [box]
    objects = [{"id": n + 1, "image_id": n, "category_id": 1, "bbox": each, "area": 81} for n, each in enumerate(boxes)]
    gt = {"images": [{"id": n} for n in range(6)], "annotations": objects, "categories": [{"id": 1}]}
    *good, bad = [({"boxes": [[0, 0, 9, 9]], "scores": [0.5], "labels": [1]}, {"image_id": n}) for n in range(6)]
    sizes, score = [], _batch.score
    monkeypatch.setattr(_batch, "score", lambda batch, *others: sizes.append(len(batch)) or score(batch, *others))
    evaluator = fed(StreamingEval(gt=gt), good, 1)
    assert sum(sizes) == 3  # The other two wait.
    with pytest.warns(HotcocoWarning, match=words):
        fed(evaluator, [bad])
