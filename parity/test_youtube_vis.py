"""Track AP and the stand-in for `ytvos`, beside YouTube-VIS's own evaluator. Equal means equal bits."""

import copy
import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import hotcoco
from hotcoco import tracking
from hotcoco._compat.stand_ins import ytvos as ours
from parity.sides import assert_identical, observe
from parity.trackeval_reference import largest_difference, score_videos
from parity.youtube_vis_reference import evaluated, reference
from tests.support.streams import sampled_curves
from tests.support.video_tracks import saved, videos_and_results

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")  # The random tracks are odd on purpose.

_OF_AN_EMPTY_UNION = "Mask sizes in video"  # The reference prints this of two empty tracks, and the stand-in does not.


def assert_same(scenario):
    (expected, their_text, _), (found, our_text, warnings) = (
        observe(lambda package=package: scenario(package)) for package in (reference(), ours)
    )
    assert_identical(expected, found)
    their_lines = [line for line in their_text.splitlines() if not line.startswith(_OF_AN_EMPTY_UNION)]
    assert_identical(their_lines, our_text.splitlines(), "printed")
    return found, warnings


def everything(evaluator):
    names = ("stats", "ious", "evalImgs", "evalVids", "_gts", "_dts")
    arrays = {key: evaluator.eval[key] for key in ("counts", "precision", "recall", "scores")}
    datasets = {"gt": vars(evaluator.cocoGt), "dt": vars(evaluator.cocoDt)}
    return {name: getattr(evaluator, name) for name in names} | arrays | datasets | {"params": vars(evaluator.params)}


def assert_same_curves(result, seen):
    curves = sampled_curves(result)
    assert np.array_equal(curves.precision, seen["precision"])
    assert np.array_equal(curves.recall, seen["recall"])


def assert_same_everywhere(folder, gt, results):
    files = saved(folder, gt, results)
    seen, _ = assert_same(lambda package: everything(evaluated(package, *files)))
    for inputs in (files, (gt, results)):
        result = hotcoco.evaluate(*inputs, protocol="youtube-vis")
        assert list(result.stats.values()) == seen["stats"].tolist()
        assert_same_curves(result, seen)
    return result


@pytest.mark.parametrize("seed", range(12))
def test_seeded_tracks(tmp_path, seed):
    assert 0 < assert_same_everywhere(tmp_path, *videos_and_results(seed, 8)).stats["AP"] < 1


def test_sa_co_gives_its_published_ap(tmp_path, real_data):
    gt, results = (json.loads((real_data / f"video/sa-co/{name}.json").read_bytes()) for name in ("gt", "pred"))
    assert assert_same_everywhere(tmp_path, gt, results).stats["AP"] == 0.34191419141914187


def test_sa_v_s_masks(tmp_path, real_data):
    """SAM 2's tracks are scored against the annotators', and so are the annotators' own, a frame late."""
    manual, auto = (json.loads((real_data / f"video/sa-v/{name}.json").read_bytes()) for name in ("manual", "auto"))
    drawn, found = ([list(track) for track in zip(*each["masklet"], strict=True)] for each in (manual, auto))
    labels = {"video_id": 1, "category_id": 1}
    objects = [
        labels | {"id": number, "iscrowd": 0, "segmentations": track, "areas": hotcoco.mask.area(track).tolist()}
        for number, track in enumerate(drawn, 1)
    ]
    tracks = found + [[None, *track[:-1]] for track in drawn]
    results = [labels | {"score": 1 / rank, "segmentations": track} for rank, track in enumerate(tracks, 1)]
    video = {"id": 1, "height": 848, "width": 480, "file_names": [f"sav/{frame}.jpg" for frame in range(len(drawn[0]))]}
    gt = {"videos": [video], "categories": [{"id": 1, "name": "object"}], "annotations": objects}
    assert 0 < assert_same_everywhere(tmp_path, gt, results).stats["AP"] < 1
    expected = score_videos(tmp_path, gt, results)[1]
    assert largest_difference(tracking.evaluate(*saved(tmp_path, gt, results)).for_class(1), *expected) <= 1e-12


@pytest.mark.parametrize(
    ("params", "options"),
    [
        ({"useCats": 0}, {"class_agnostic": True}),
        ({"vidIds": [9, 0, 3], "catIds": [3, 1]}, {"image_ids": [9, 0, 3], "category_ids": [3, 1]}),
        ({"maxDets": [1, 2, 3]}, {"max_dets": [1, 2, 3]}),
        ({"iouThrs": np.array([0, 0.3, 0.5, 0.75])}, {"iou_thrs": [0, 0.3, 0.5, 0.75]}),
        ({"useSegm": 1}, {}),
    ],
)
@pytest.mark.parametrize("seed", [20, 21])
def test_other_parameters(params, options, seed):
    inputs = videos_and_results(seed)
    seen, _ = assert_same(lambda package: everything(evaluated(package, *copy.deepcopy(inputs), **params)))
    result = hotcoco.evaluate(*inputs, protocol="youtube-vis", **options)
    assert_same_curves(result, seen)


@pytest.mark.parametrize("method", ["_prepare", "computeIoU", "evaluateVid"])
def test_a_subclass_s_method_is_used(method):
    def scenario(package):
        calls = []

        def counted(self, *arguments):
            calls.append(arguments)
            return getattr(package.YTVOSeval, method)(self, *arguments)

        gt, results = videos_and_results(30)
        truth = package.YTVOS(gt)
        evaluator = type("Own", (package.YTVOSeval,), {method: counted})(truth, truth.loadRes(results))
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return everything(evaluator) | {"calls": calls}

    assert assert_same(scenario)[0]["calls"]


def _edit_a_frame(evaluator):
    track = evaluator.cocoDt.anns[1]
    track["segmentations"] = [None] * len(track["segmentations"])


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize(
    "look",
    [
        lambda evaluator: evaluator.cocoGt.dataset,
        lambda evaluator: evaluator.cocoDt.loadAnns(evaluator.cocoDt.getAnnIds(catIds=1)),
        lambda evaluator: evaluator.cocoGt.getVidIds(catIds=1),
        lambda evaluator: evaluator._dts,
        _edit_a_frame,
    ],
)
def test_files_hold_the_same_whenever_they_are_looked_at(tmp_path, look, moment):
    """Only some videos are evaluated, so the others' tracks stay as they were written."""
    files = saved(tmp_path, *videos_and_results(34))

    def scenario(package):
        truth = package.YTVOS(files[0])
        evaluator = package.YTVOSeval(truth, truth.loadRes(files[1]))
        evaluator.params.vidIds = evaluator.params.vidIds[:-2]
        if moment == "after":
            evaluator.evaluate()
        seen = copy.deepcopy(look(evaluator))
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return seen, everything(evaluator)

    assert_same(scenario)


@pytest.mark.parametrize("method", ["createIndex", "getAnnIds", "loadAnns", "annToRLE"])
def test_a_dataset_s_own_method_sees_whole_tracks(tmp_path, method):
    files = saved(tmp_path, *videos_and_results(35))

    def scenario(package):
        seen = []

        def watching(self, *arguments, **options):
            seen.append(copy.deepcopy(self.dataset["annotations"][0]))
            return getattr(package.YTVOS, method)(self, *arguments, **options)

        own = SimpleNamespace(YTVOS=type("Own", (package.YTVOS,), {method: watching}), YTVOSeval=package.YTVOSeval)
        return evaluated(own, *files).stats, seen[0]["segmentations"]

    assert_same(scenario)


def test_a_file_s_masks_come_back_as_they_were_written(tmp_path):
    frames = [
        {"counts": [0, 2, 0, 1, 1], "size": [2, 2]},
        {"size": [2, 2], "counts": [4]},
        {"counts": "13", "size": [2, 2]},
    ]
    odd = [{"size": [2.0, 2], "counts": [1, 3]}, {"size": [2, 2], "counts": [1.0, 3]}, {"size": [2, 2], "counts": "1"}]
    tracks = [{"id": 1, "video_id": 1, "segmentations": [*frames, *more]} for more in ([None], *zip(odd))]
    path, _ = saved(tmp_path, {"videos": [{"id": 1}], "annotations": tracks}, [])
    assert_same(lambda package: json.dumps(package.YTVOS(path).dataset))


def test_accumulating_a_part_and_edited_records():
    def scenario(package):
        evaluator = evaluated(package, *videos_and_results(31))
        part = copy.deepcopy(evaluator.params)
        part.vidIds = part.vidIds[:3]
        evaluator.accumulate(part)
        assert evaluator.eval["params"] is part
        of_part = evaluator.eval["precision"]
        evaluator.evalImgs[::2] = [None] * len(evaluator.evalImgs[::2])
        evaluator.accumulate()
        return of_part, evaluator.eval["precision"]

    assert_same(scenario)


def test_a_pickle_holds_the_same():
    expected = everything(evaluated(reference(), *videos_and_results(31)))
    assert_identical(expected, everything(pickle.loads(pickle.dumps(evaluated(ours, *videos_and_results(31))))))


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_files_that_nobody_has_looked_at_holds_the_same(tmp_path, copied):
    files = saved(tmp_path, *videos_and_results(31))
    assert_identical(everything(evaluated(reference(), *files)), everything(copied(evaluated(ours, *files))))


def test_queries_and_masks():
    def scenario(package):
        gt, results = videos_and_results(32)
        truth = package.YTVOS(gt)
        found = truth.loadRes([each | {"bboxes": [[1, 2, 3, 4]]} for each in results])
        frames = [
            (track, at) for track in gt["annotations"] for at, shape in enumerate(track["segmentations"]) if shape
        ]
        return [
            [truth.getAnnIds(), truth.getAnnIds(3), truth.getAnnIds([6, 0, 99], [1, 2]), truth.getAnnIds(iscrowd=1)],
            [found.getAnnIds(areaRng=[0, 128**2]), found.getAnnIds(catIds=2), found.dataset],
            [truth.getCatIds(), truth.getCatIds(["class 1"]), truth.getCatIds(supNms=["group 0"], catIds=[4, 1])],
            [truth.getVidIds(), truth.getVidIds(3), truth.getVidIds(catIds=[1, 2]), truth.getVidIds([0, 3], 1)],
            [truth.loadAnns(1), truth.loadAnns([2, 1]), truth.loadCats(3), truth.loadVids(3), truth.loadVids([6, 0])],
            [(truth.annToRLE(*frame), truth.annToMask(*frame)) for frame in frames],
            [vars(package.YTVOS()), vars(package.Params()), vars(package.Params("keypoints"))],
        ]

    assert_same(scenario)


def test_keypoints():
    def scenario(package):
        random = np.random.default_rng(0)
        poses = np.dstack([random.uniform(0, 90, (3, 17, 2)), np.full((3, 17), 2)])
        labels = {"video_id": 1, "category_id": 1, "avg_area": 5000, "iscrowd": 0, "bbox": [0, 0, 90, 90]}
        people = [
            labels | {"id": at, "keypoints": pose.ravel().tolist(), "num_keypoints": 17, "score": at / 10}
            for at, pose in enumerate([*poses, *(poses + random.normal(0, 4, poses.shape))], 1)
        ]
        gt = {"videos": [{"id": 1}], "categories": [{"id": 1}], "annotations": people[:3]}
        evaluator = package.YTVOSeval(package.YTVOS(gt), package.YTVOS(gt).loadRes(people[3:]), "keypoints")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return everything(evaluator)

    assert 0 < assert_same(scenario)[0]["stats"][0] < 1


def test_the_stand_in_has_every_method():
    for name in ("YTVOS", "YTVOSeval", "Params"):
        assert set(dir(getattr(reference(), name))) <= set(dir(getattr(ours, name)))


@pytest.mark.parametrize(
    "spoil", [lambda frames: frames[:-1], lambda frames: [{"size": [2, 2], "counts": "13"}, *frames[1:]]]
)
@pytest.mark.parametrize("unstated", ["file_names", "length"])
def test_the_stand_in_keeps_the_accidents_and_warns(spoil, unstated):
    gt, results = videos_and_results(33)
    results = [each | {"segmentations": spoil(each["segmentations"])} for each in results]
    for video in gt["videos"]:
        video.pop(unstated, None)
    _, warnings = assert_same(lambda package: everything(evaluated(package, *copy.deepcopy((gt, results)))))
    assert any("leaves such frames out" in str(each) and "of video" in str(each) for each in warnings)
