"""Input that the primitives and metrics can score, but that is probably a mistake."""

import pytest

from hotcoco import HotcocoWarning, metrics, primitives

SEGMENT = {"id": 1, "category_id": 1}


def test_a_stated_area_that_is_too_small():
    with pytest.warns(HotcocoWarning, match="segment 1 has an IoU above 1"):
        assert primitives.match_segments([SEGMENT | {"area": 2}], [SEGMENT], {(1, 1): 4})["matched"] == [(1, 1, 2.0)]


def test_an_id_that_is_listed_twice():
    with pytest.warns(HotcocoWarning, match="listed twice"):
        assert primitives.match_segments([SEGMENT, SEGMENT | {"category_id": 2}], [SEGMENT], {(1, 1): 4})["missed"] == [
            1
        ]


@pytest.mark.parametrize("metric", [metrics.average_precision, metrics.precision_recall_curve])
def test_more_matches_than_objects(metric, recwarn):
    metric([0.9, 0.8], [True, True], 1, ignored=[False, True])
    assert not recwarn
    with pytest.warns(HotcocoWarning, match="2 detections are matched, but num_gt is 1"):
        metric([0.9, 0.8], [True, True], 1)
