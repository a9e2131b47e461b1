"""The analyses: what they promise for every kind of result, their intervals, and their refusals."""

import ast
import json
import math
import pickle
import re

import numpy as np
import pytest

from hotcoco import InputError, StreamingEval, analysis, evaluate
from hotcoco._protocols import PROTOCOLS
from hotcoco.analysis._common import order_by
from tests.support.detections import THERE, crowded, dataset, detection, example, truth, with_copied_images
from tests.support.sources import PACKAGE
from tests.support.streams import fed, pairs_of

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")

WITHOUT_SHAPES = {
    "operating_point": analysis.operating_point,
    "lrp": analysis.lrp,
    "calibration": analysis.calibration,
    "interval": lambda result: analysis.interval(result, resamples=20),
    "compare": lambda result: analysis.compare(result, result, resamples=20),
    "slices": lambda result: analysis.slices(result, "crowding", resamples=20),
}
WITH_SHAPES = {
    "errors": analysis.errors,
    "label_issues": analysis.label_issues,
    "changes": lambda result: analysis.changes(result, result, score=(0.2, 0.6)),
}
ANALYSES = WITHOUT_SHAPES | WITH_SHAPES


def anywhere(seed):
    """A crowded case that every protocol can read."""
    gt, dt = crowded(seed)
    for image in gt["images"]:
        image |= {"neg_category_ids": [1, 2], "not_exhaustive_category_ids": [image["id"]], "crowdIndex": 0.3}
    for category, frequency in zip(gt["categories"], "rcf", strict=True):
        category["frequency"] = frequency
    return gt, dt


def turned():
    gt, dt = crowded(1)
    for each in [*gt["annotations"], *dt]:
        x, y, width, height = each.pop("bbox")
        each["obb"] = [x + 2, y, x + width, y + 2, x + width - 2, y + height, x, y + height - 2]
    return gt, dt


def crowd_poses():
    gt, dt = example("keypoints")
    return gt | {"images": [image | {"crowdIndex": 0.1} for image in gt["images"]]}, dt


def takes_boxes(name):
    return PROTOCOLS[name].geometries is None or "bbox" in PROTOCOLS[name].geometries


BOX_PROTOCOLS = [name for name in PROTOCOLS if takes_boxes(name)] + ["ultralytics@8.4.36", "ultralytics@8.4.100"]


def documents(result, analyses=ANALYSES):
    return {name: function(result).to_dict() for name, function in analyses.items()}


def test_the_analyses_use_only_the_public_interface():
    for path in sorted(set((PACKAGE / "analysis").glob("*.py")) - {PACKAGE / "analysis" / "_check.py"}):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hotcoco"):
                assert re.fullmatch(
                    r"hotcoco\.(analysis.*|_utils\..*|result|primitives|_data\.shapes)|hotcoco", node.module
                ), path
                assert node.module != "hotcoco.result" or not any(each.name[0] == "_" for each in node.names), path
            if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr):
                assert ast.unparse(node.value) == "self", f"{path}: {ast.unparse(node)}"


@pytest.mark.parametrize(
    "result",
    [
        *(
            pytest.param(lambda name=name: evaluate(*anywhere(1), "bbox", protocol=name), id=name)
            for name in BOX_PROTOCOLS
        ),
        *(pytest.param(lambda kind=kind: evaluate(*example(kind), kind), id=kind) for kind in ("segm", "keypoints")),
        pytest.param(lambda: evaluate(*example("segm"), "boundary"), id="boundary"),
        pytest.param(lambda: evaluate(*turned(), protocol="dota"), id="dota"),
        pytest.param(
            lambda: evaluate(*crowd_poses(), "keypoints", protocol="crowdpose", sigmas="coco"), id="crowdpose"
        ),
        pytest.param(lambda: evaluate(*crowded(1), class_agnostic=True), id="class-agnostic"),
        pytest.param(lambda: evaluate(*example("keypoints"), "keypoints", class_agnostic=True), id="agnostic poses"),
        pytest.param(lambda: evaluate(crowded(1)[0], []), id="no detections"),
        pytest.param(lambda: evaluate(dataset([]), [detection(1)]), id="no objects"),
        pytest.param(lambda: evaluate(dataset([], names=()), []), id="no classes"),
        pytest.param(lambda: evaluate(dataset([truth(1)]), [detection(1, score=math.nan), detection(1)]), id="NaN"),
        pytest.param(lambda: evaluate(*crowded(1)).subset([1, 1, 3]), id="subset"),
    ],
)
def test_every_analysis_gives_strict_json_and_text_and_survives_pickling(result):
    result = result()
    for function in ANALYSES.values():
        value = function(result)
        assert json.loads(json.dumps(value.to_dict(), allow_nan=False))["stats"] == value.stats
        assert "nan" not in str(value) and "None" not in str(value) and repr(value) == str(value)
    assert documents(pickle.loads(pickle.dumps(result))) == documents(result)


@pytest.mark.parametrize("keep_shapes", [False, True])
def test_a_streamed_result_has_the_same_analyses(keep_shapes):
    gt, dt = crowded(3)
    gt["images"].reverse()
    for each in gt["annotations"]:
        each["area"] = each["bbox"][2] * each["bbox"][3]
    streamed = fed(StreamingEval(gt=gt, box_format="xywh", keep_shapes=keep_shapes), pairs_of(gt, dt), 2).compute()
    shared = WITHOUT_SHAPES | ({"errors": analysis.errors} if keep_shapes else {})
    assert documents(streamed, shared) == documents(evaluate(gt, dt), shared)
    for function in () if keep_shapes else WITH_SHAPES.values():
        with pytest.raises(InputError, match="keep_shapes=True"):
            function(streamed)


@pytest.mark.parametrize(
    "options",
    [
        *({"protocol": name} for name in BOX_PROTOCOLS),
        {"iou_thrs": np.linspace(0.1, 0.9, 70), "area_ranges": {"tiny": (0, 100)}, "max_dets": [2, 3]},
        {"class_agnostic": True},
    ],
    ids=lambda options: str(options.get("protocol", next(iter(options)))),
)
def test_a_weight_is_that_many_copies_of_the_image(options):
    for seed in range(5):
        (gt, dt), weights = anywhere(seed), np.random.default_rng(seed).integers(0, 4, (34, 3))
        weighted = evaluate(gt, dt, "bbox", **options).weighted(weights)
        for at in (0, 17, 33):
            copied = evaluate(*with_copied_images(gt, dt, weights[at]), "bbox", **options)
            found = [*(scores[at] for scores in weighted.stats.values()), *weighted.class_ap[at]]
            expected = [*map(copied.stats.get, weighted.stats), *(row["AP"] for row in copied.per_class)]
            expected = [math.nan if score in (None, -1) else score for score in expected]
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
        assert set(weighted.stats) >= {key for key in copied.stats if key.startswith(("AP", "AR"))}


def test_resamples_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    (a, b), found = simulated(np.random.default_rng(0), 30), []
    for threads, seed in ("1", 0), ("3", 0), ("3", 1):
        monkeypatch.setenv("HOTCOCO_NUM_THREADS", threads)
        found.append(analysis.compare(a, b, resamples=100, seed=seed).scores)
    assert found[0] == found[1] != found[2]


def simulated(rng, num_images):
    """Two models on images of two classes. They share each object's difficulty, and B places its boxes better."""
    image = np.repeat(np.arange(num_images), rng.integers(1, 6, num_images))
    count, slot = len(image), np.arange(len(image)) - image.searchsorted(image)
    classes, difficulty = rng.integers(1, 3, count), rng.random(count) * rng.random(num_images)[image]

    def records(shifts, **columns):
        columns |= {"image_id": image, "category_id": classes}
        columns["bbox"] = np.column_stack([50 * slot + shifts, np.zeros(count), np.full((count, 2), 20)])
        return [
            dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]

    gt = {"images": [{"id": each} for each in range(num_images)], "categories": [{"id": 1}, {"id": 2}]}
    gt["annotations"] = records(0, id=np.arange(1, count + 1), area=np.full(count, 400))
    models = (
        records(reach * difficulty + 4 * rng.random(count), score=rng.random(count) - difficulty) for reach in (16, 13)
    )
    return [evaluate(gt, dt, iou_thrs=[0.5, 0.7], area_ranges={}) for dt in models]


def coverage(trials, num_images, resamples, population):
    """How often the 95% interval holds the difference on a far larger dataset."""
    rng = np.random.default_rng(0)
    a, b = simulated(rng, population)
    known = b.stats["AP"] - a.stats["AP"]
    found = (analysis.compare(*simulated(rng, num_images), resamples=resamples, seed=seed) for seed in range(trials))
    return np.mean([each.stats["low"] <= known <= each.stats["high"] for each in found])


def test_the_interval_covers_a_known_difference(monkeypatch):
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "1")
    assert 0.89 <= coverage(trials=120, num_images=80, resamples=160, population=15_000) <= 0.99


def test_a_large_move_of_a_tiny_class_is_not_called_sure():
    truths = [truth(1, image=image) for image in range(1, 21)] + [truth(2, THERE)]
    gt, cats = dataset(truths, num_images=20), [detection(1, image=image) for image in range(1, 21)]
    a, b = evaluate(gt, cats[:12]), evaluate(gt, [*cats, detection(2, THERE)])
    comparison = analysis.compare(a, b)
    cat, dog, owl = comparison.per_class
    assert dog["difference"] > cat["difference"] and comparison.moved == [cat] and owl["certainty"] is None
    assert [analysis.compare(*pair).verdict for pair in ((a, b), (b, a), (a, a))] == ["better", "worse", "unclear"]


def test_results_that_measure_different_things_are_not_compared():
    gt, dt = example()
    others = {
        "different images": evaluate(gt, dt, image_ids=[1, 2]),
        "iou_thrs differs": evaluate(gt, dt, iou_thrs=[0.5]),
        "protocol differs": evaluate(gt, dt, protocol="voc"),
        "category_ids differ": evaluate(gt, dt, category_ids=["dog"]),
        "different ground truth": evaluate(gt | {"annotations": gt["annotations"][1:]}, dt),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            analysis.compare(evaluate(gt, dt), other)
    same = evaluate(
        gt, dt, category_ids=["dog", "car", "person"], category_map={c["id"]: c["name"] for c in gt["categories"]}
    )
    assert analysis.compare(evaluate(gt, dt), same, resamples=5).stats["difference"] == 0


def test_a_slice_is_an_evaluation_of_its_images():
    gt, dt = example()
    for image, light in zip(gt["images"], ["day", "night", ["day", "rain"], None, 3, "day", 20], strict=False):
        image["light"] = light
    result, ids = evaluate(gt, dt), [image["id"] for image in gt["images"]]
    expected = {3: [4], 20: [6], "day": [0, 2, 5], "night": [1], "rain": [2], "(none)": [3, 7]}
    expected = {name: [ids[at] for at in places] for name, places in expected.items()}
    for by in "light", lambda image: image.get("light"), expected:
        rows = analysis.slices(result, by, resamples=20).rows
        assert [(row["name"], row["image_ids"]) for row in rows] == list(expected.items())
    for row in rows:
        alone = evaluate(gt, dt, image_ids=row["image_ids"])
        assert row["stats"] == {key: None if score == -1 else score for key, score in alone.stats.items()}
        assert row["objects"] == sum(each["num_gt"] for each in alone.per_class)
        assert row["low"] is None
    (row,) = analysis.slices(result, {"most": ids[1:]}, resamples=20).rows
    assert 0 < row["low"] == analysis.interval(result.subset(ids[1:]), resamples=20).stats["low"]


def test_the_built_in_slices():
    gt = dataset([truth(1)] * 3 + [truth(1, image=2), truth(1, image=3, iscrowd=1)])
    gt["images"][0] |= {"width": 1000, "height": 1000}
    found = {by: analysis.slices(evaluate(gt, []), by).rows for by in ("crowding", "image_size")}
    assert {by: [(row["name"], row["image_ids"]) for row in rows] for by, rows in found.items()} == {
        "crowding": [("no objects", [3]), ("1 to 2 objects", [2]), ("3 to 5 objects", [1])],
        "image_size": [("under 0.2 MP", [2, 3]), ("1 to 4 MP", [1])],
    }


def test_a_printed_threshold_gives_the_same_counts():
    scores = [0.91234567, 0.91234566, np.float32(0.3)]
    result = evaluate(
        dataset([truth(1)]), [detection(1, THERE if at else [0, 0, 10, 10], s) for at, s in enumerate(scores)]
    )
    point = analysis.operating_point(result)
    printed = float(re.search(r">= (\S+)", str(point))[1])
    assert (point.stats["fp"], analysis.operating_point(result, score=printed).stats) == (
        0,
        point.stats | {"score": printed},
    )


def test_a_confident_threshold_holds_on_new_images(real_data):
    result = evaluate(real_data / "detr/instances.json", real_data / "detr/detr_800.json")
    ids, rng, misses = [image["id"] for image in result.images], np.random.default_rng(0), {None: 0, 0.95: 0}
    for _ in range(25):
        seen, new = map(result.subset, np.array_split(rng.permutation(ids), 2))
        for confidence in misses:
            score = analysis.operating_point(seen, precision=0.8, confidence=confidence).stats["score"]
            misses[confidence] += analysis.operating_point(new, score=score).stats["precision"] < 0.8
    assert misses[0.95] <= 3 and misses[None] >= 8


def test_errors_take_all_the_detections_that_were_scored_unless_limited():
    boxes = [[20 * (at % 15), 20 * (at // 15), 10, 10] for at in range(450)]
    truths = [truth(at % 5 + 1, box) for at, box in enumerate(boxes)]
    found = [detection(at % 5 + 1, box, 1 - at / 1000) for at, box in enumerate(boxes)]
    result = evaluate(dataset(truths, names="abcde"), found)
    assert (analysis.errors(result).stats["AP"], sum(analysis.errors(result).counts.values())) == (1, 0)
    assert analysis.errors(result, max_dets=100).counts["Miss"] == 350


def test_scores_that_nobody_deploys_do_not_hide_the_calibration_error():
    tiny = [detection(1, THERE, 0.001)] * 50
    result = evaluate(dataset([truth(1)]), [detection(1, score=0.6), *tiny])
    assert analysis.calibration(result).stats["D-ECE"] == pytest.approx(0.4)
    assert analysis.calibration(result, min_score=0).stats["D-ECE"] == pytest.approx(0.45 / 51)


def test_slices_whose_names_read_alike_stay_apart_in_json():
    found = analysis.slices(evaluate(dataset([truth(1), truth(1, image=2)]), [detection(1)]), {1: [1], "1": [2]})
    assert found.to_dict()["stats"] == pytest.approx({"1 (int)": 1, "1": 0})


def test_lvis_excuses_the_errors_of_classes_that_are_not_all_annotated():
    gt, _ = anywhere(0)
    gt["annotations"] = [{"id": 1, **truth(1)}, {"id": 2, **truth(2)}]
    dt = [detection(1, THERE), detection(2, THERE), detection(1, score=0.5), detection(2, score=0.5)]
    found = analysis.errors(evaluate(gt, dt, protocol="lvis"))
    assert (found.stats["AP"], found.detections["ignored"].tolist()) == (0.75, [True, False, False, False])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("operating_point", {"score": 0.5, "recall": 0.5}, "only one of"),
        ("operating_point", {"score": "high"}, "score must be a number"),
        ("operating_point", {"precision": 90}, "at most 1, not 90"),
        ("operating_point", {"recall": 1}, "no threshold on the score brings the recall to 1: the highest is 0.5"),
        ("operating_point", {"precision": 0.9, "confidence": 0.95}, "lower bound of the precision"),
        ("operating_point", {"iou": 0.33}, "not among the thresholds"),
        ("errors", {"background": 0.6}, "at most foreground"),
        ("calibration", {}, "only for scores from 0 to 1, but one is 7"),
        ("calibration", {"bins": 10**9}, "from 1 to 1,000"),
        ("interval", {"resamples": 10**9}, "from 1 to 100,000"),
        ("interval", {"confidence": 95}, "below 1"),
        ("interval", {"seed": -1}, "seed must be"),
        ("slices", {"by": "weather"}, "There are id, height, width, crowding, image_size"),
        ("slices", {"by": {"far": [99]}}, "99 was not scored"),
        ("slices", {"by": {number: [1] for number in range(1001)}}, "the limit is 1,000"),
        ("slices", {"by": lambda image: image}, "a dict cannot name a slice"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, message):
    result = evaluate(dataset([truth(1), truth(2)]), [detection(1, score=7)])
    with pytest.raises(InputError, match=message):
        getattr(analysis, name)(result, **arguments)
    with pytest.raises(InputError, match="takes the Result"):
        getattr(analysis, name)(result.to_dict(), **arguments)


@pytest.mark.parametrize(
    "weights", [[1, 1], [[1, 1, -1]], [0.5, 1, 1], [1, 1, 10**12], [math.nan, 1, 1], np.ones((0, 3))]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        evaluate(*crowded(1)).weighted(weights)


@pytest.mark.parametrize("highest", [5, 2**40, 2**60])
def test_sorting_by_packed_keys_is_a_stable_sort(highest):
    keys = np.random.default_rng(0).choice([0, 3, highest], (3, 200))
    assert order_by(*keys).tolist() == sorted(range(200), key=lambda at: tuple(keys[:, at]))
