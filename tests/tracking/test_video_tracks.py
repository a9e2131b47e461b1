"""Tracked masks in YouTube-VIS's format."""

import json

import pytest

from hotcoco import InputError, tracking
from hotcoco.cli import main
from tests.support.streams import EXAMPLES

pytestmark = pytest.mark.filterwarnings("error")

# The left half of a frame of 2 by 4 pixels in each form, and three quarters of it.
RUNS, TEXT, POLYGON = (
    {"size": [2, 4], "counts": [0, 4, 4]},
    {"size": [2, 4], "counts": "044"},
    [[0, 0, 2, 0, 2, 2, 0, 2]],
)
WIDER = {"size": [2, 4], "counts": "062"}
GT = {
    "videos": [
        {"id": 5, "height": 2, "width": 4, "file_names": ["pond/0.jpg", "pond/5.jpg", "pond/10.jpg"]},
        {"id": 6, "height": 2, "width": 4, "length": 1},
    ],
    "categories": [{"id": 1, "name": "duck"}, {"id": 2, "name": "frog"}],
    "annotations": [
        {"id": 40, "video_id": 5, "category_id": 1, "segmentations": [RUNS, TEXT, POLYGON]},
        {"id": 41, "video_id": 6, "category_id": 2, "segmentations": [TEXT]},
    ],
}


def track(*segmentations, **changes):
    return {"video_id": 5, "category_id": 1, "score": 0.1, "segmentations": list(segmentations)} | changes


RESULTS = [track(TEXT, WIDER, None), track(None, None, TEXT)]


def test_tracks_are_scored_by_class(tmp_path, capsys):
    result = tracking.evaluate(GT, RESULTS)
    assert [(row["name"], row["CLR_TP"], row["IDSW"]) for row in result.per_class] == [("duck", 3, 1), ("frog", 0, 0)]
    events = result.events()
    assert events["sequence"].tolist() == ["pond"] * 3 + ["6"]
    assert (events["track_id"].tolist(), events["similarity"][:3].tolist()) == ([1, 1, 2, -1], [1, 2 / 3, 1])
    assert list(tracking.evaluate(GT, RESULTS, sequences=["pond"]).sequences) == ["pond"]
    for name, contents in {"gt.json": GT, "results.json": RESULTS}.items():
        (tmp_path / name).write_text(json.dumps(contents))
    assert main(["track", str(tmp_path / "gt.json"), str(tmp_path / "results.json"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == result.to_dict()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (track(TEXT, TEXT), r"annotation 3 has 2 segmentations for 3 frames: frame 3 .* video 5 \(pond\) is missing"),
        (track(None, TEXT | {"size": [4, 2]}, None), r"annotation 3, frame 2 .* video 5 \(pond\): .* size \[4, 2\]"),
        (track(None, None, TEXT | {"counts": "04"}), r"annotation 3, frame 3 .* video 5 \(pond\)"),
        (track(7, None, None), r"annotation 3, frame 1 .* video 5 \(pond\)"),
        (track(TEXT, video_id=9), "no video 9"),
        (track(TEXT, None, None, category_id=0), "no category 0"),
        ({"image_id": 5}, "it has no 'video_id'"),
    ],
)
def test_a_bad_track_is_named(bad, message):
    with pytest.raises(InputError, match=message):
        tracking.evaluate(GT, [*RESULTS, bad])


def test_other_json_is_refused():
    with pytest.raises(InputError, match="not in YouTube-VIS's format: it has no 'videos'"):
        tracking.evaluate(EXAMPLES / "instances.json", [])
    with pytest.raises(InputError, match="has no tracks to score"):
        tracking.evaluate(GT | {"annotations": []}, [])
