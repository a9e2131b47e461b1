"""What is drawn on an image."""

import pytest

from hotcoco import InputError, analysis, evaluate, rle
from tests.support.detections import THERE, dataset, detection, truth
from tests.support.reports import every_error

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


def test_each_mark_has_its_type_its_outcome_and_its_object():
    result = evaluate(*every_error())
    for marks in analysis.image_marks(result, 1, 0.4), analysis.Outcomes(result, score=0.4).marks(1):
        assert [(mark.type, mark.row) for mark in marks[:6]] == [
            ("Dupe", 1),
            ("Cls", 2),
            ("Loc", 3),
            ("Both", 4),
            ("Bkg", 5),
            ("TP", 0),
        ]
        assert [marks[mark.aim].type for mark in marks[:4]] == ["Found", "Explained", "Explained", "Miss"]
        assert [mark.outcome for mark in marks] == [*["fp"] * 5, "tp", *["fn"] * 4, "other"]
        assert marks[5].lines[0].tolist() == [[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]


def test_a_missed_object_has_the_score_that_was_too_low():
    result = evaluate(dataset([truth(1), truth(1, THERE, iscrowd=1)]), [detection(1, score=0.3)])
    assert [(mark.type, mark.score) for mark in analysis.image_marks(result, 1)] == [("Miss", 0.3), ("Ignored", None)]
    with pytest.raises(InputError, match="9 was not scored"):
        analysis.Outcomes(result).marks(9)


def test_a_pose_has_its_labelled_points_and_the_limbs_between_them():
    gt = dataset([truth(1, keypoints=[1, 1, 2, 5, 5, 2, 0, 0, 0])])
    gt["categories"][0]["skeleton"] = [[1, 2], [2, 3], [3, 99]]
    (mark,) = analysis.image_marks(evaluate(gt, [], "keypoints", sigmas=[0.1] * 3), 1)
    assert mark.points.tolist() == [[1, 1], [5, 5]] and [line.tolist() for line in mark.lines] == [[[1, 1], [5, 5]]]


def test_a_mask_whose_counts_stop_short_can_be_decoded():
    gt = dataset([truth(1, segmentation={"size": [64, 64], "counts": [3, 5]})])
    (mark,) = analysis.image_marks(evaluate(gt, [], "segm"), 1)
    assert (rle.decode(mark.mask).sum(), mark.lines) == (5, [])
