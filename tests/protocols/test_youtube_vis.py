"""Track AP at every door."""

import copy
import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import hotcoco
from hotcoco import InputError, StreamingEval, analysis, io, mask
from hotcoco._compat.stand_ins.ytvos import YTVOS
from hotcoco.cli import main
from hotcoco.io._sources import track_files
from tests.support.programs import output
from tests.support.streams import EXAMPLES, assert_same_result, fed
from tests.support.video_tracks import saved, videos_and_results

FLAGS = ["--protocol", "youtube-vis"]
# The left half of a frame of 2 by 4 pixels in each form, and three quarters of it.
RUNS = {"size": [2, 4], "counts": [0, 4, 4]}
TEXT = {"size": [2, 4], "counts": "044"}
POLYGON = [[0, 0, 2, 0, 2, 2, 0, 2]]
WIDER = {"size": [2, 4], "counts": "062"}
DUCK = {"id": 40, "video_id": 5, "category_id": 1, "segmentations": [RUNS, TEXT, POLYGON]}
POND = {
    "videos": [{"id": 5, "height": 2, "width": 4, "file_names": ["pond/0.jpg", "pond/5.jpg", "pond/10.jpg"]}],
    "categories": [{"id": 1, "name": "duck"}],
    "annotations": [DUCK],
}


def evaluate(gt, results, **options):
    return hotcoco.evaluate(gt, results, protocol="youtube-vis", **options)


def track(*segmentations, **changes):
    return {"video_id": 5, "category_id": 1, "score": 0.9, "segmentations": list(segmentations)} | changes


@pytest.fixture(scope="module")
def clips():
    return videos_and_results(1, 8)


@pytest.mark.parametrize(
    ("frames", "iou"),
    [
        ((POLYGON, RUNS, TEXT), 1),
        ((TEXT, WIDER, None), 8 / 14),
        ((TEXT, [], WIDER), 8 / 14),
        ((None, None, RUNS), 1 / 3),
    ],
)
def test_iou_is_of_the_frames_summed(frames, iou, tmp_path):
    for inputs in ((POND, [track(*frames)]), saved(tmp_path, POND, [track(*frames)])):
        assert evaluate(*inputs, iou_thrs=[0.1]).matches().detections["similarity"].tolist() == [iou]


def test_a_crowd_is_ignored_but_has_no_iou_of_its_own():
    whole = {"size": [2, 4], "counts": "08"}
    gt = POND | {"annotations": [DUCK, DUCK | {"id": 41, "iscrowd": 1, "segmentations": [whole] * 3}]}
    results = [track(whole, whole, whole), track(None, None, TEXT, score=0.8), track(TEXT, TEXT, TEXT, score=0.7)]
    assert evaluate(gt, results).matches(0.75).detections["status"].tolist() == ["ignored", "fp", "tp"]


@pytest.mark.parametrize(("areas", "counted"), [([None, 0, 20_000], "APm"), ([4, 4, 200_000], "APl"), (None, "APs")])
def test_an_object_s_area_is_the_mean_of_those_that_it_states(areas, counted):
    stats = evaluate(POND | {"annotations": [DUCK | {"areas": areas, "area": 1e6}]}, [track(TEXT, TEXT, TEXT)]).stats
    assert [key for key in ("APs", "APm", "APl") if stats[key] > 0] == [counted]


def test_every_form_of_input_gives_one_result(clips, tmp_path, monkeypatch):
    gt, results = clips
    before, expected = copy.deepcopy(clips), evaluate(gt, results)
    assert clips == before
    files = saved(tmp_path, gt, results, indent=1, sort_keys=True)
    packed = tmp_path / "results.json.gz"
    packed.write_bytes(gzip.compress(json.dumps(results, separators=(",", ":")).encode("utf-8-sig")))
    wide = tmp_path / "wide.json"
    wide.write_text(json.dumps(gt), "utf-16")
    decoy = tmp_path / "decoy.json"
    decoy.write_text(json.dumps({"info": {"segmentations": [TEXT]}, **gt}))
    truth = YTVOS(files[0])
    monkeypatch.setattr(track_files, "PIECE_BYTES", 1500)
    for inputs in [
        files,
        (wide, packed),
        (decoy, [each | {"video_id": str(each["video_id"])} for each in results]),
        (truth, truth.loadRes(files[1])),
        pickle.loads(pickle.dumps([io.read(file) for file in files])),
    ]:
        found = evaluate(*inputs)
        assert_same_result(expected, found)
        assert found.fingerprint == expected.fingerprint
    assert_same_result(expected, pickle.loads(pickle.dumps(expected)))
    assert np.array_equal(pickle.loads(pickle.dumps(expected)).confusion_matrix(), expected.confusion_matrix())
    assert evaluate(gt, []).stats["AP"] == 0


def batches_of(gt, results, *, as_pixels):
    truth = YTVOS(gt)

    def masks(tracks, video):
        rles = [
            [shape and truth.annToRLE(each, at) for at, shape in enumerate(each["segmentations"])] for each in tracks
        ]
        if not as_pixels:
            return rles
        pixels = np.zeros((len(tracks), video["length"], video["height"], video["width"]), bool)
        for row, at in np.ndindex(pixels.shape[:2]):
            pixels[row, at] = rles[row][at] is not None and mask.decode(rles[row][at])
        return pixels

    pairs = []
    for video in gt["videos"]:
        found, objects = (
            [each for each in side if each["video_id"] == video["id"]] for side in (results, gt["annotations"])
        )
        prediction, target = (
            {"video_id": video["id"], "masks": masks(side, video), "labels": [each["category_id"] for each in side]}
            for side in (found, objects)
        )
        prediction["scores"] = [each["score"] for each in found]
        target["iscrowd"] = [each["iscrowd"] for each in objects]
        pairs.append((prediction, target))
    return pairs


@pytest.mark.filterwarnings("ignore:.*is empty, so it counts as a miss")
@pytest.mark.parametrize("as_pixels", [False, True])
@pytest.mark.parametrize("has_gt", [False, True])
def test_streaming_takes_a_video_as_its_unit(clips, has_gt, as_pixels, tmp_path):
    gt, results = clips
    if not has_gt:  # Targets are measured, and their videos have no order but that of their ids.
        gt = gt | {"videos": sorted(gt["videos"], key=lambda video: video["id"])}
        gt = gt | {"annotations": [each | {"areas": None} for each in gt["annotations"]]}
    expected, pairs = evaluate(gt, results), batches_of(gt, results, as_pixels=as_pixels)
    file = saved(tmp_path, gt, results)[0] if has_gt else None
    fresh = pickle.dumps(StreamingEval(protocol="youtube-vis", gt=file, keep_shapes=True))
    first, second = fed(pickle.loads(fresh), pairs[3:]), fed(pickle.loads(fresh), pairs[:5])
    first.merge(pickle.loads(pickle.dumps(second)))
    streamed = first.compute()
    assert (streamed.stats, streamed.fingerprint) == (expected.stats, expected.fingerprint)
    assert analysis.errors(streamed).stats == analysis.errors(expected).stats
    predictions, targets = map(list, zip(*pairs, strict=True))
    assert evaluate(gt if has_gt else targets, predictions).stats == expected.stats


def test_the_commands(clips, tmp_path, capsys):
    gt, results = clips
    files, stats = saved(tmp_path, gt, results), evaluate(gt, results).stats
    assert main(["eval", *files, *FLAGS, "--json"]) == 0
    baseline, worse = tmp_path / "baseline.json", tmp_path / "worse.json"
    baseline.write_text(capsys.readouterr().out)
    assert json.loads(baseline.read_text())["stats"] == stats
    worse.write_text(json.dumps(results[:5]))
    gate = [*FLAGS, "--baseline", str(baseline), "--max-drop", "AP=0.01"]
    assert (main(["eval", *files, *gate]), main(["eval", files[0], str(worse), *gate])) == (0, 1)
    assert main(["eval", *files, *FLAGS, "--fail-under", "AP=0.99"]) == 1
    capsys.readouterr()
    assert main(["compare", *files, str(worse), *FLAGS]) == 0
    assert f"{stats['AP']:.3f}" in capsys.readouterr().out
    assert main(["check", *files, *FLAGS]) == 0
    assert main(["report", *files, *FLAGS, "-o", str(tmp_path / "report.html")]) == 0
    assert f"scores AP {stats['AP']:.3f}" in (tmp_path / "report.html").read_text("utf-8")


BAD_TRACKS = [
    ((TEXT, TEXT), r"2 segmentations for 3 frames: frame 3 \(index 2\) of video 5.* is missing"),
    ((TEXT,) * 4, r"4 segmentations for 3 frames: frame 4 \(index 3\) of video 5.* does not exist"),
    (
        (None, TEXT | {"size": [4, 2]}, None),
        r"frame 2 \(index 1\) of video 5.*size \[4, 2\], but the video has \[2, 4\]",
    ),
]


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        *BAD_TRACKS,
        ((TEXT, TEXT | {"counts": "099"}, None), r"frame 2 \(index 1\) of video 5 \(pond\).*overrun"),
        ((TEXT, RUNS | {"counts": [0, -4, 4]}, None), r"frame 2 \(index 1\) of video 5 \(pond\).*negative"),
        ((7, None, None), r"frame 1 \(index 0\) of video 5 \(pond\).*not a int"),
    ],
)
def test_a_bad_track_is_named_on_either_side(frames, message, tmp_path):
    for gt, results in ((POND, [track(*frames)]), (POND | {"annotations": [DUCK, track(*frames)]}, [])):
        for inputs in ((gt, results), saved(tmp_path, gt, results)):
            with pytest.raises(InputError, match=message):
                evaluate(*inputs)


@pytest.mark.parametrize(("frames", "message"), BAD_TRACKS)
@pytest.mark.parametrize("gt", [POND, None])
def test_a_bad_track_in_a_batch_is_named(frames, message, gt):
    evaluator = StreamingEval(protocol="youtube-vis", gt=gt)
    target = {"video_id": 5, "labels": [1], "masks": [[TEXT] * 3]}
    with pytest.raises(InputError, match=message):
        evaluator.update([{"labels": [1], "scores": [1], "masks": [frames]}], [target])


def test_check_finds_every_bad_track():
    bad = [track(*frames, id=number) for number, (frames, _) in enumerate(BAD_TRACKS, 1)]
    found = analysis.check(POND | {"annotations": [DUCK, *bad]}, protocol="youtube-vis").findings
    assert [(each.check, each.count) for each in found] == [("mask size", 1), ("track length", 2), ("evaluation", 1)]
    assert found[0].examples == ["annotation 3, frame 2 (index 1) of video 5 has 2x4 on 4x2"]


@pytest.mark.parametrize(
    ("gt", "results", "message"),
    [
        (POND, [track(TEXT, video_id=9)], "has no video 9"),
        (POND, [{"video_id": 5, "category_id": 1, "score": 1}], "annotation 1 has no 'segmentations'"),
        (POND, [track(segmentations=TEXT)], "a track is a list with a mask or null for each frame, not a dict"),
        (POND, EXAMPLES / "boxes.json", "no 'video_id', so it is no track.*leave out protocol"),
        (EXAMPLES / "instances.json", [], "not in YouTube-VIS's format.*leave out protocol"),
        ([track(TEXT)], POND, "swapped"),
    ],
)
def test_other_input_is_refused(gt, results, message):
    with pytest.raises(InputError, match=message):
        evaluate(gt, results)


def test_a_broken_file_is_named_with_its_place(tmp_path):
    gt, results = saved(tmp_path, POND, [track(TEXT, TEXT, TEXT)] * 2)
    text = Path(results).read_text()
    Path(results).write_text(f"{text[:-1]},, {text[1:]}")
    with pytest.raises(InputError, match=rf"results.json: not valid JSON.*char {len(text)}\)"):
        evaluate(gt, results)


@pytest.mark.parametrize("protocol", ["coco", "lvis", "voc", "ultralytics"])
def test_other_protocols_name_the_flag(protocol, tmp_path):
    results = [track(TEXT, TEXT, TEXT)]
    files = saved(tmp_path, POND, results)
    for inputs in (files, (POND, results), (EXAMPLES / "instances.json", files[1])):
        with pytest.raises(InputError, match="--protocol youtube-vis"):
            hotcoco.evaluate(*inputs, protocol=protocol)
    with pytest.raises(InputError, match="--protocol youtube-vis"):
        StreamingEval(gt=files[0], protocol=protocol)


def test_doors_for_images_refuse(tmp_path):
    files = saved(tmp_path, POND, [track(TEXT, TEXT, TEXT)])
    with pytest.raises(InputError, match="only annotations of images can be converted"):
        io.write(files[0], tmp_path / "out", "yolo")
    with pytest.raises(InputError, match="iou_type must be one of segm"):
        evaluate(*files, iou_type="bbox")
    for protocols in (("coco", "youtube-vis"), ("youtube-vis", "coco")):
        with pytest.raises(InputError, match="tracks"):
            hotcoco.reconcile(*files, *protocols)


def test_the_switch_has_the_fork_s_modules(tmp_path):
    duck = DUCK | {"areas": [4, 4, 4], "iscrowd": 0}
    files = saved(tmp_path, POND | {"annotations": [duck]}, [track(TEXT, WIDER, None)])
    program = (
        "import sys, hotcoco; hotcoco.init_as_pycocotools()\n"
        "from pycocotools.ytvos import YTVOS\n"
        "from pycocotools.ytvoseval import YTVOSeval\n"
        "gt = YTVOS(sys.argv[1]); evaluator = YTVOSeval(gt, gt.loadRes(sys.argv[2]), 'segm')\n"
        "evaluator.evaluate(); evaluator.accumulate(); evaluator.summarize(); print(evaluator.stats[0])"
    )
    assert float(output("-c", program, *files, cwd=tmp_path).split()[-1]) == pytest.approx(0.2)
