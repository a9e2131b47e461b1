"""Named skeletons, parts and the width of a boundary, as options and as flags."""

import json

import pytest

from hotcoco import InputError, StreamingEval, evaluate
from hotcoco.cli import main
from tests.support.snippets import ROOT

PEOPLE = [str(ROOT / "examples" / name) for name in ("people.json", "poses.json")]


@pytest.mark.parametrize(("name", "count", "total"), [("coco", 17, 1.138), ("crowdpose", 14, 1.15)])
def test_named_sigmas(name, count, total):
    sigmas = StreamingEval("keypoints", sigmas=name).compute().settings["sigmas"]
    assert (len(sigmas), sum(sigmas)) == (count, pytest.approx(total))


@pytest.mark.parametrize("flags", [["--sigmas", "coco"], ["--part", "body"], ["--sigmas", "wholebody", "--part=body"]])
def test_flags(flags, capsys):
    assert main(["eval", *PEOPLE, "--iou-type", "keypoints", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["stats"] == evaluate(*PEOPLE, "keypoints").stats


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigmas": "horse"}, "or one of coco, crowdpose, wholebody"),
        ({"part": "tail"}, "part must be one of body, foot"),
        ({"part": "face"}, "has no 'face_kpts'"),
        ({"part": "foot", "sigmas": "coco"}, "has 6 keypoints, but there are 17 sigmas"),
        ({"part": "body", "protocol": "ultralytics"}, "no part"),
        ({"protocol": "crowdpose", "sigmas": "coco"}, "has no 'crowdIndex'"),
        ({"dilation_ratio": 2}, "from 0 to 1"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(*PEOPLE, "keypoints", **options)
