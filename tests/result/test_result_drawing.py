"""A result gives the curves and the shapes that plots and reports draw."""

import pickle

import numpy as np
import pytest

from hotcoco import InputError, StreamingEval, evaluate, mask
from tests.support.detections import HERE, TASKS, THERE, crowded, dataset, detection, example, truth

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


@pytest.mark.parametrize("seed", range(10))
def test_the_curves_count_the_matches_at_each_score(seed):
    result, scores = evaluate(*crowded(seed)), [0.9, 0.1, 0.45, 0.5, 2]
    curves, matches = result.curves(0.75, scores=scores), result.matches(0.75)
    detections = matches.detections
    for status, counts in (("tp", curves.tp), ("fp", curves.fp)):
        chosen = [(detections["status"] == status) & (detections["class_index"] == at) for at in range(3)]
        assert counts.tolist() == [[(detections["score"][own] >= score).sum() for score in scores] for own in chosen]
    assert [matches.missed(score).sum() for score in scores] == (curves.num_gt.sum() - curves.tp.sum(axis=0)).tolist()
    expected = np.array([row["AP75"] for row in result.per_class], float)
    assert curves.ap == pytest.approx(expected, nan_ok=True)
    assert curves.precision.mean(axis=1) == pytest.approx(expected, nan_ok=True)


def test_the_best_threshold_is_that_of_the_mean_f1():
    gt = dataset([truth(1), truth(2)])
    detections = [detection(1, score=0.9), detection(2, score=0.6), detection(1, THERE, 0.7), detection(3, score=0.8)]
    result = evaluate(gt, detections)
    assert result.curves().best == (0.6, pytest.approx((2 / 3 + 1) / 2))
    assert result.curves(category_ids=[1]).best == (0.9, 1)
    assert result.curves(category_ids=[3]).best is None


@pytest.mark.parametrize("restore", [lambda result: result, lambda result: pickle.loads(pickle.dumps(result))])
@pytest.mark.parametrize("iou_type", TASKS)
def test_the_shapes_are_the_inputs(iou_type, restore):
    gt, detections = example(iou_type)
    result = restore(evaluate(gt, detections, iou_type))
    matches, shapes = result.matches(), result.shapes([2, 0], None)
    given = [detections[row] for row in matches.detections["row"][[2, 0]]]
    objects = [next(each for each in gt["annotations"] if each["id"] == key) for key in matches.objects["id"]]
    if iou_type == "segm":
        rles = [each["segmentation"] for each in given]
        assert np.array_equal(mask.decode(list(shapes.detections["segmentation"])), mask.decode(rles))
        assert shapes.detections["bbox"].tolist() == mask.toBbox(rles).tolist()
    else:
        assert shapes.detections[iou_type].tolist() == [each[iou_type] for each in given]
        assert shapes.objects[iou_type].tolist() == [each[iou_type] for each in objects]
    assert result.shapes([], []).detections["bbox"].shape == (0, 4)


def test_shapes_that_are_not_there_are_refused():
    with pytest.raises(InputError, match="objects must be positions"):
        evaluate(*TASKS["bbox"]).shapes(objects=[1000])
    stream = StreamingEval(gt=dataset([truth(1)]))
    stream.update([{"boxes": [HERE], "scores": [0.9], "labels": [1]}], [{"image_id": 1}])
    with pytest.raises(InputError, match="keep_shapes"):
        stream.compute().shapes()
