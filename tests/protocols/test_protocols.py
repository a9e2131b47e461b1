"""The protocols beyond COCO's, oriented boxes, a user's similarity, and `reconcile`: worked cases, and every door."""

import copy
import itertools
import json
import math
import pickle

import numpy as np
import pytest

import hotcoco
from hotcoco import HotcocoWarning, InputError, StreamingEval, evaluate, reconcile
from hotcoco.cli import main
from hotcoco.primitives import bbox_iou, polygon_iou
from tests.support.detections import HERE, TASKS, THERE, dataset, detection, example, truth
from tests.support.scenes import as_coco, random_scenes, rectangles, sides, without_labels

TREE = {
    "LabelName": "root",
    "Subcategory": [{"LabelName": "c1", "Subcategory": [{"LabelName": 2}]}, {"LabelName": "3"}],
}
RUNS = [
    *(("ultralytics", each, {}) for each in ("bbox", "segm", "keypoints", "obb")),
    ("ultralytics@8.4.36", "bbox", {}),
    ("voc07", "bbox", {}),
    ("dota", "obb", {}),
    ("coco", "obb", {}),
    ("open-images", "bbox", {"hierarchy": TREE}),
]


def ap(truths, detections, protocol, **options):
    return evaluate(dataset(truths), detections, protocol=protocol, **options).stats["AP"]


def written(folder, *documents):
    for number, document in enumerate(documents):
        (folder / f"{number}.json").write_text(json.dumps(document))
    return [str(folder / f"{number}.json") for number in range(len(documents))]


def same(a, b):
    assert a.stats == b.stats
    for side, key in (("detections", "status"), ("detections", "gt_id"), ("objects", "matched")):
        assert getattr(a.matches(), side)[key].tolist() == getattr(b.matches(), side)[key].tolist()


@pytest.mark.parametrize(("protocol", "iou_type", "options"), RUNS)
def test_every_door_gives_the_same(protocol, iou_type, options, tmp_path, capsys):
    scenes = random_scenes(1, iou_type, keypoints=5)
    for _, target in scenes if protocol == "coco" else ():
        del target["difficult"]  # In COCO's files it means nothing.
    (gt, dt), (targets, predictions) = as_coco(scenes), sides(scenes)
    gt = without_labels(gt) if protocol == "coco" else gt
    result, paths = evaluate(gt, dt, iou_type, protocol=protocol, **options), written(tmp_path, gt, dt, TREE)
    assert 0 < result.stats["AP"] < 1
    for given in [gt] if options else [gt, None]:
        evaluator = StreamingEval(iou_type, protocol=protocol, gt=given, keep_shapes=True, **options)
        for prediction, target in zip(predictions, targets, strict=True):
            evaluator.update([prediction], [target])
        for streamed in (evaluator.compute(), pickle.loads(pickle.dumps(evaluator)).compute()):
            same(streamed, result)
            assert np.array_equal(streamed.confusion_matrix(0.1), result.confusion_matrix(0.1))
    opened = pickle.loads(pickle.dumps(result))
    same(opened, result)
    assert (opened.to_dict(), str(opened)) == (result.to_dict(), str(result))
    flags = ["--protocol", protocol, "--iou-type", iou_type, *["--hierarchy", paths[2]] * len(options)]
    assert main(["eval", *paths[:2], *flags, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stats"] == result.stats


@pytest.mark.parametrize(
    ("version", "half_found", "second_choice"),
    [
        ("@8.0", 0.75, 0.5),
        ("@8.4.36", 0.75, 0.5),
        ("@8.4.37", 0.495, 0.5),
        ("@8.4.175", 0.495, 0.5),
        ("@8.4.176", 0.495, 1),
        ("", 0.495, 1),
    ],
)
def test_the_eras_of_ultralytics(version, half_found, second_choice):
    protocol = f"ultralytics{version}"
    assert ap([truth(1)], [detection(1)], protocol) == pytest.approx(0.995)
    assert ap([truth(1), truth(1, THERE)], [detection(1)], protocol) == pytest.approx(half_found)
    twins = dataset([truth(1), truth(1, [1, 0, 10, 10])])
    found = evaluate(twins, [detection(1), detection(1, score=0.8)], protocol=protocol).matches().objects["matched"]
    assert found.mean() == second_choice


@pytest.mark.parametrize("name", ["ultralytics@", "ultralytics@new", "ultralytics@8.4", "coco@1.0.0"])
def test_a_version_that_names_no_rules_is_refused(name):
    with pytest.raises(InputError, match="ultralytics@VERSION"):
        ap([truth(1)], [], name)


def test_ultralytics_drops_crowds_and_limits_a_whole_image(tmp_path):
    on_crowd = [detection(1, THERE), detection(1, score=0.5)]
    assert ap([truth(1), truth(1, THERE, iscrowd=1)], on_crowd, "ultralytics") == pytest.approx(0.4975)
    many = [*(detection(2, [30, 30, 9, 9 + at / 99]) for at in range(300)), detection(1, [1, 1, 9, 9], score=0.1)]
    assert ap([truth(1)], many, "ultralytics") == 0 < ap([truth(1)], many, "ultralytics", max_dets=301)
    with pytest.warns(HotcocoWarning, match="1 detections are left out.*max_dets"):
        ap([truth(1)], written(tmp_path, many)[0], "ultralytics")


def test_saved_boxes_on_the_edge_get_a_note_and_no_warning(tmp_path, capsys):
    gt, clipped, inside = dataset([truth(1)]), [detection(1, [50, 5, 14, 9])], [detection(1, [1, 1, 9, 9])]
    files = written(tmp_path, gt, clipped + inside)
    assert main(["eval", *files, "--protocol", "ultralytics", "--strict"]) == 0
    assert "note: 1 of the 2 boxes end on their image's edge" in capsys.readouterr().err
    assert "clipped" in str(reconcile(gt, clipped, "coco", "ultralytics"))
    for unclipped in (inside, [*clipped, detection(1, [-2, 1, 9, 9])]):
        assert reconcile(gt, unclipped, "coco", "ultralytics").notes == []


def test_voc07_has_an_extra_pixel_a_strict_threshold_and_eleven_points():
    assert ap([truth(1, [0, 0, 9, 9])], [detection(1, [0, 0, 9, 4])], "voc07") == 0
    assert ap([truth(1, [0, 0, 9, 9])], [detection(1, [0, 0, 9, 4.1])], "voc07") == pytest.approx(1)
    row = [[20 * at, 0, 9, 9] for at in range(10)]  # A recall of 0.3 does not reach the level 3 * 0.1.
    assert ap([truth(1, box) for box in row], [detection(1, box) for box in row[:3]], "voc07") == pytest.approx(3 / 11)


def test_a_group_gives_one_true_positive():
    gt = dataset([truth(1), truth(1, [20, 20, 40, 40], is_group_of=1)])
    boxes = {0.9: THERE, 0.8: [22, 22, 5, 5], 0.7: [0, 40, 5, 5], 0.6: HERE}
    result = evaluate(gt, [detection(1, box, score) for score, box in boxes.items()], protocol="open-images")
    assert result.stats["AP"] == pytest.approx(5 / 6)
    assert result.matches().detections["status"].tolist() == ["tp", "ignored", "fp", "tp"]
    assert result.matches().objects["dt_index"].tolist() == [3, 0]


def test_a_parent_can_be_scored_alone():
    tree = {"Subcategory": [{"LabelName": "cat", "Subcategory": [{"LabelName": "dog"}]}]}
    assert ap([truth(2)], [detection(1)], "open-images", hierarchy=tree, category_ids=[1]) == 1


@pytest.mark.parametrize(
    ("protocol", "hierarchy", "message"),
    [
        ("coco", TREE, "option of protocol='open-images'"),
        ("open-images", [1], "must be an object"),
        ("open-images", {"LabelName": "root"}, "the root must have"),
        ("open-images", {"Subcategory": [{"Name": "cat"}]}, "'LabelName'"),
        ("open-images", {"Subcategory": [{"LabelName": "/m/01"}]}, "names no class"),
    ],
)
def test_a_hierarchy_that_cannot_apply_is_refused(protocol, hierarchy, message):
    with pytest.raises(InputError, match=message):
        ap([truth(1)], [], protocol, hierarchy=hierarchy)


TURNED = rectangles(np.array([[30, 30, 40, 10, math.pi / 6]]))[0]


@pytest.mark.parametrize(
    ("shape", "convention"),
    [
        ({"obb": TURNED.tolist()}, None),
        ({"poly": TURNED[::-1].ravel().tolist(), "rbox": [1, 2, 3, 4, 5]}, None),
        ({"segmentation": [TURNED.ravel().tolist()], "bbox": [0, 0, 1, 1]}, None),
        ({"rbox": [30, 30, 40, 10, math.pi / 6]}, "ultralytics"),
        ({"obb": [30, 30, 40, 10, math.pi / 6]}, "mmrotate"),
        ({"bbox": [30, 30, 40, 10, -30]}, "detectron2"),
        ({"bbox": [10, 25, 40, 10], "segmentation": [], "attributes": {"rotation": 30}}, "cvat"),
    ],
)
@pytest.mark.parametrize("in_files", [False, True])
def test_every_form_of_an_oriented_box(shape, convention, in_files, tmp_path):
    labels, corners = {"image_id": 1, "category_id": 1}, {"obb": TURNED.ravel().tolist()}
    for ours, theirs in ((shape, corners), (corners, shape)):
        inputs = dataset([labels | ours]), [labels | theirs | {"score": 1}]
        inputs = written(tmp_path, *inputs) if in_files else inputs
        matches = evaluate(*inputs, "obb", angle_convention=convention).matches()
        assert (*matches.detections["similarity"], *matches.objects["area"]) == pytest.approx((1, 400))
        if convention:
            with pytest.raises(InputError, match=r"annotation 1.*angle_convention"):
                evaluate(*inputs, "obb")


def test_a_file_keeps_its_oriented_boxes_of_any_form(tmp_path):
    forms = [[0, 0.5, 4, 0, 4, 4, 0, 4], [1.5] * 8, [1, 2, 3, 4, 5], [[0, 0]] * 4, [], None]
    for first in range(len(forms)):
        gt = dataset([*(truth(1, obb=form) for form in forms[first:] + forms[:first]), truth(1)])
        assert json.dumps(hotcoco.COCO(written(tmp_path, gt)[0]).dataset) == json.dumps(gt)


def test_five_numbers_in_an_array_need_their_convention():
    targets = [{"labels": [1], "boxes": [TURNED]}]
    predictions = [{"labels": [1], "scores": [1], "boxes": [[30, 30, 40, 10, -30]]}]
    assert evaluate(targets, predictions, protocol="dota", angle_convention="detectron2").stats["AP"] > 0.99
    with pytest.raises(InputError, match="angle_convention"):
        evaluate(targets, predictions, protocol="dota")


def test_polygon_iou_of_worked_cases():
    square, dart, line = [0, 0, 4, 0, 4, 4, 0, 4], [0, 0, 4, 0, 1, 1, 0, 4], [0, 0, 1, 1, 2, 2, 3, 3]
    assert polygon_iou([square, dart, line], [square, dart]).tolist() == [[1, 0.25], [0.25, 1], [0, 0]]
    assert polygon_iou([dart], [square], [True]).tolist() == [[1]]
    assert polygon_iou([], [square]).shape == (0, 1)
    with pytest.raises(InputError, match="shape"):
        polygon_iou([[1, 2, 3, 4, 5]], [square])


def nearness(detections, objects):
    centres = [boxes[:, :2] + boxes[:, 2:] / 2 for boxes in (detections, objects)]
    return -np.linalg.norm(centres[0][:, None] - centres[1], axis=2)


def test_a_users_iou_gives_the_built_in_result():
    gt, dt = as_coco(random_scenes(0))
    same(evaluate(without_labels(gt), dt, similarity=bbox_iou), evaluate(without_labels(gt), dt))


@pytest.mark.parametrize(("iou_type", "form"), [("segm", ()), ("keypoints", (17, 3)), ("obb", (4, 2))])
def test_a_users_function_gets_plain_shapes(iou_type, form):
    def alike(detections, objects):
        assert np.shape(detections)[1:] == np.shape(objects)[1:] == form
        return np.ones((len(detections), len(objects)))

    assert evaluate(*sides(random_scenes(0, iou_type)), iou_type, similarity=alike).stats["AP"] > 0


def test_distances_as_similarity_at_every_door():
    gt, options = dataset([truth(1), truth(2, THERE)]), {"similarity": nearness, "iou_thrs": [-4, -1]}
    result = evaluate(gt, [detection(1, [3, 0, 10, 10]), detection(1, THERE, 0.6)], **options)
    assert result.stats["AP"] == pytest.approx(0.25)
    assert result.matches(-4).detections["similarity"][0] == -3
    assert result.confusion_matrix(iou=-4)[:2, 0].tolist() == [1, 1]
    with pytest.raises(InputError, match="only for similarities from 0 to 1"):
        hotcoco.analysis.errors(result)
    evaluator = copy.deepcopy(StreamingEval(gt=gt, **options))
    boxes = [[3, 0, 13, 10], [30, 30, 40, 40]]
    evaluator.update([{"boxes": boxes, "labels": [1, 1], "scores": [0.9, 0.6]}], [{"image_id": 1}])
    assert evaluator.compute().stats == result.stats
    with pytest.raises(InputError, match="different settings"):
        StreamingEval(iou_thrs=0.5).merge(StreamingEval(iou_thrs=0.5, similarity=nearness))


def test_a_result_pickles_without_its_function():
    result = evaluate(*example(), similarity=lambda a, b: nearness(a, b), iou_thrs=[-8])
    opened = pickle.loads(pickle.dumps(result))
    same(opened, result)
    assert opened.to_dict()["settings"]["similarity"] == "<lambda>"
    with pytest.raises(InputError, match="a pickle does not keep"):
        opened.confusion_matrix(iou=-8)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("iou", "must be a function"),
        (lambda a, b: bbox_iou(b, a), r"shape \(2, 1\)"),
        (lambda a, b: [[np.nan], [0]], "NaN"),
    ],
)
def test_a_similarity_that_is_no_matrix_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        evaluate(dataset([truth(1)]), [detection(1), detection(1, THERE)], similarity=function)


BOX_PROTOCOLS = ["coco", "voc", "voc07", "open-images", "ultralytics", "ultralytics@8.4.36"]


def check_ends(gt, dt, protocols, **options):
    own = {name: evaluate(gt, dt, protocol=name, **options).stats["AP"] for name in protocols}
    for a, b in [*itertools.pairwise([*protocols, *protocols[::-1]]), (protocols[0], protocols[-1])]:
        steps = reconcile(gt, dt, a, b, **options).steps
        assert (steps[0]["AP"], steps[-1]["AP"]) == (own[a], own[b])
        assert all(0 < step["AP"] < 1 for step in steps)


def test_reconcile_starts_and_ends_on_the_protocols_numbers(real_data):
    check_ends(
        real_data / "detr/instances.json", json.loads((real_data / "detr/detr_800.json").read_text()), BOX_PROTOCOLS
    )


@pytest.mark.parametrize("iou_type", ["segm", "keypoints", "obb"])
def test_reconcile_other_geometries(iou_type):
    scenes = random_scenes(0, iou_type)
    check_ends(*sides(scenes), ["coco", "dota" if iou_type == "obb" else "voc", "ultralytics"], iou_type=iou_type)


def test_reconcile_poses_of_another_skeleton():
    gt, dt = as_coco(random_scenes(0, "keypoints", keypoints=14))
    gt["images"] = [{"id": image["id"], "crowdIndex": 0.5} for image in gt["images"]]
    check_ends(gt, dt, ["ultralytics", "crowdpose"], iou_type="keypoints")


def test_reconcile_charges_each_difference_to_its_rule():
    gt = dataset([truth(1), truth(1, [40, 0, 9, 9]), truth(1, THERE, iscrowd=1)])
    steps = reconcile(gt, [detection(1, THERE), detection(1, score=0.5)], "coco", "ultralytics@8.4.36").steps
    drop, ramp = 0.2475, 0.375
    expected = {"coco": 51 / 101, "crowds": 25.5 / 101, "limit": 25.5 / 101, "matcher": 25.5 / 101}
    expected |= {"integration": drop, "tail": ramp, "precision": ramp}
    assert [step["rule"] for step in steps] == list(expected)
    assert [step["AP"] for step in steps] == pytest.approx(list(expected.values()))


def test_the_reconcile_command(capsys):
    command = ["reconcile", *map(str, TASKS["bbox"]), "--from", "coco", "--to"]
    assert main([*command, "ultralytics", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == reconcile(*TASKS["bbox"], "coco", "ultralytics").to_dict()
    assert main([*command, "dota", "--iou-type", "bbox"]) == 2
    assert "iou_type must be one of obb" in capsys.readouterr().err
