"""A loop over batches of boxes takes a short cut on most of them. Nothing but time can tell."""

import copy
import math

import numpy as np
import pytest

from hotcoco._compat import box_batch
from parity.sides import OURS, assert_same, observe

IMAGES, EDITED_BATCH = 16, 6


def scene():
    """Boxes on a coarse grid, so that overlaps and scores tie and areas lie on the bounds."""
    rng = np.random.default_rng(0)

    def box():
        return [*(8 * rng.integers(0, 3, 2)).tolist(), *rng.choice([24.0, 32.0, 40.0, 96.0, 104.0], 2).tolist()]

    def labels(image):
        return {"image_id": image, "category_id": int(rng.choice([1, 3, 7], p=[0.6, 0.3, 0.1])), "bbox": box()}

    objects = [labels(image) for image in range(IMAGES) for _ in range(0 if image == 4 else 5)]
    for number, each in enumerate(objects, 1):
        each.update(id=number, area=each["bbox"][2] * each["bbox"][3], iscrowd=int(number % 7 == 0))
    images, categories = [{"id": image, "width": 200} for image in range(IMAGES)], [{"id": n} for n in (1, 3, 7, 9)]
    results = [labels(image) | {"score": rng.integers(1, 6) / 5} for image in range(IMAGES) for _ in range(12)]
    results = [each | {"score": float(each["score"])} for each in results]
    return {"info": {}, "images": images, "annotations": objects, "categories": categories}, results


def loop(lib, edit=None, by_steps=False, **params):
    """Give all that each batch leaves behind. `edit(evaluator, objects, results)` changes one after `loadRes`."""
    gt, states = lib.COCO(), []
    gt.dataset, results = scene()
    gt.createIndex()
    ev = lib.COCOeval(gt, iouType="bbox")
    vars(ev.params).update(copy.deepcopy(params))
    for number in range(1, IMAGES // 2 + 1):
        batch = [2 * number - 1, 2 * number - 2]
        found = [each for image in batch for each in results if each["image_id"] == image]
        ev.cocoDt, ev.params.imgIds = gt.loadRes(found), batch
        if edit is not None and number == EDITED_BATCH:
            edit(ev, gt.imgToAnns[batch[0]], found)
        if by_steps:
            p = ev.params
            ev._prepare()
            ev.ious = {(image, category): ev.computeIoU(image, category) for image in batch for category in p.catIds}
            ev.evalImgs = [ev.evaluateImg(i, c, a, p.maxDets[-1]) for c in p.catIds for a in p.areaRng for i in batch]
        else:
            ev.evaluate()
        cells = [[(int(i), int(c), own) for (i, c), own in side.items()] for side in (ev._gts, ev._dts)]
        states.append(copy.deepcopy((ev.evalImgs, ev.ious, cells, vars(ev.params), gt.dataset, found)))
    return states


def test_it_is_taken_but_where_the_checks_are_due(monkeypatch):
    taken, run = [], box_batch.run
    monkeypatch.setattr(box_batch, "run", lambda dialect: taken.append(run(dialect)) or taken[-1])
    observe(lambda: loop(OURS))
    assert [number for number, is_taken in enumerate(taken, 1) if not is_taken] == [1, 2, 4, 8]


@pytest.mark.parametrize("by_steps", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"maxDets": [1, 2, 3]},
        {"catIds": [7, 1]},
        {"iouThrs": np.linspace(0, 1, 41)},
        {"areaRng": [[0, 1024], (np.float32(1024), 9216.0), [2000, math.inf]]},
        {"useCats": 0},
    ],
    ids=lambda params: "".join(params),
)
def test_parameters(params, by_steps):
    by_steps = by_steps and params.get("useCats", 1)
    assert_same(lambda lib: loop(lib, by_steps=by_steps, **params))


def on_results(**fields):
    return lambda ev, objects, results: results[0].update(fields)


def on_objects(**fields):
    return lambda ev, objects, results: objects[0].update(fields)


EDITS = {
    "score": on_results(score=7),
    "float32 score": on_results(score=np.float32(0.4)),
    "box": on_results(bbox=[0, 0, 32, 32]),
    "area": on_results(area=5),
    "result's id": on_results(id=2),
    "result's category": on_results(category_id=9),
    "result's image": on_results(image_id=10),
    "crowd": on_objects(iscrowd=True),
    "object's id": on_objects(id=3),
    "object's category": on_objects(category_id=9),
    "object's image": on_objects(image_id=10),
    "object removed": lambda ev, objects, results: objects.pop(),
    "no index of categories": lambda ev, objects, results: delattr(ev.cocoGt, "cats"),
    "fewer images": lambda ev, objects, results: ev.params.imgIds.pop(),
    "result removed": lambda ev, objects, results: ev.cocoDt.imgToAnns[11].pop(),
}


@pytest.mark.parametrize("by_steps", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_counts(edit, by_steps):
    assert_same(lambda lib: loop(lib, EDITS[edit], by_steps))


def normalise(ev, objects, results):
    for each in results:
        each["bbox"] = [value / 200 for value in each["bbox"]]


def turn_inside_out(ev, objects, results):
    for each in results:
        each["bbox"][2] *= -1


def number_from_zero(ev, objects, results):
    objects[0]["id"] = 0
    ev.cocoGt.createIndex()


def mislabel(ev, objects, results):
    results[0]["category_id"] = 2
    ev.cocoDt = ev.cocoGt.loadRes(results)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (on_results(score=math.nan), "NaN"),
        (on_objects(bbox=[0, 0, math.nan, 5]), "NaN"),
        (normalise, "normalised"),
        (turn_inside_out, "negative size"),
        (number_from_zero, "id 0"),
        (mislabel, "category_id 2"),
    ],
)
def test_a_mistake_in_a_later_batch_gets_its_warning(mistake, words):
    assert any(words in message for message in assert_same(lambda lib: loop(lib, mistake)))
