"""YOLO's files give the scores of the same annotations in COCO's format, in each layout that tools write."""

import json
import pickle

import numpy as np
import pytest

import hotcoco
from hotcoco import HotcocoWarning, InputError, StreamingEval, evaluate

pytest.importorskip("yaml")
Image = pytest.importorskip("PIL.Image")
pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

NAMES = ["cat", "no", "traffic light"]
SIZES = {"000000000139": (64, 48), "b_jpg.rf.5f3a": (200, 300), "empty": (32, 32)}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def line(*fields):
    return " ".join(map(repr, fields)) + "\n"


class Export:
    """Random objects and detections near them, as YOLO's files and as COCO's dicts."""

    def __init__(self, root, task="bbox", images="valid/images", settings="val: ../valid/images", points=3):
        rng, self.labels, self.predictions = (
            np.random.default_rng(5),
            root / images.replace("images", "labels"),
            root / "p",
        )
        self.gt = {"images": [], "annotations": [], "categories": [{"id": n, "name": c} for n, c in enumerate(NAMES)]}
        self.dt, self.task, self.points = [], task, points
        self.yaml = write(
            root / "data.yaml", f"{settings}\nnames: [{', '.join(NAMES)}]\ndownload: |\n  raise SystemExit\n"
        )
        (root / images).mkdir(parents=True)
        for image_id, (stem, size) in enumerate(SIZES.items()):
            Image.new("L", size).save(root / images / f"{stem}.jpg")
            self.gt["images"].append({"id": image_id, "file_name": f"{stem}.jpg", "width": size[0], "height": size[1]})
            labels = found = ""
            for label in [0, 1, 2, 0, 1, 2]:
                box, score = np.append(rng.uniform(0.3, 0.7, 2), rng.uniform(0.2, 0.5, 2)), rng.random()
                ids = {"image_id": image_id, "category_id": label}
                if stem != "empty":
                    fields, record = self.shape(box, size)
                    labels += line(label, *fields)
                    self.gt["annotations"].append({"id": len(self.gt["annotations"]) + 1, **ids, **record})
                fields, record = self.shape(box + rng.normal(0, 0.02, 4), size)
                found += line(label, *fields, score)
                self.dt.append({**ids, **record, "score": score})
            if labels:
                write(self.labels / f"{stem}.txt", labels)
            write(self.predictions / f"{stem}.txt", found)

    def shape(self, box, size):
        points = box[:2] + box[2:] * [[-0.5, -0.5], [0.5, -0.5], [0, 0.5]]
        record = {"bbox": (np.append(box[:2] - box[2:] / 2, box[2:]) * [*size, *size]).tolist()}
        if self.task == "segm":
            return points.ravel().tolist(), record | {"segmentation": [(points * size).ravel().tolist()]}
        if self.task == "keypoints":
            record["keypoints"] = np.c_[points * size, [2, 2, 2]].ravel().tolist()
            return [*box.tolist(), *np.c_[points, [2, 2, 2]][:, : self.points].ravel().tolist()], record
        return box.tolist(), record

    def ultralytics_json(self, shift, **more):
        stems = [int(stem) if stem.isdigit() else stem for stem in SIZES]
        return [
            each | {"image_id": stems[each["image_id"]], "category_id": each["category_id"] + shift} for each in self.dt
        ]


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path)


@pytest.mark.parametrize(
    ("images", "settings"),
    [
        ("valid/images", "train: ../train/images\nval: ../valid/images\nnc: 3"),
        ("images/val", "path: ../datasets/moved\nval: images/val\ntest:"),
        ("images/val", "val: [/content/pets/images/val]"),
        ("images/val", "path: .\nval: val.txt"),
    ],
)
def test_layouts(tmp_path, images, settings):
    export = Export(tmp_path, "bbox", images, settings)
    write(tmp_path / "val.txt", "".join(f"./{images}/{stem}.jpg\r\n" for stem in SIZES))
    expected = evaluate(export.gt, export.dt)
    for gt in (export.yaml, tmp_path, export.labels, export.gt):
        assert evaluate(gt, export.predictions).stats == expected.stats
    assert 0.2 < expected.stats["AP"] < 0.9
    assert [row["name"] for row in evaluate(export.yaml, export.predictions).per_class] == NAMES


def test_boxes_need_no_images(export, tmp_path):
    (tmp_path / "valid/images").rename(tmp_path / "elsewhere")
    expected, stats = evaluate(export.gt, export.dt).stats, evaluate(export.labels, export.predictions).stats
    assert (stats["AP"], stats["AR100"]) == (expected["AP"], expected["AR100"])
    assert [stats[key] for key in ("APs", "APm", "APl", "ARs")] == [-1] * 4
    assert evaluate(export.yaml, export.predictions, images=tmp_path / "elsewhere").stats == expected
    assert evaluate(export.yaml, export.gt | {"annotations": export.dt}).stats["AP"] == expected["AP"]
    for dt, iou_type in ((export.ultralytics_json(1), "bbox"), (export.predictions, "segm")):
        with pytest.raises(InputError, match="--images"):
            evaluate(export.yaml, dt, iou_type)


@pytest.mark.parametrize("shift", [0, 1])
def test_predictions_json(export, tmp_path, shift):
    path = write(tmp_path / "predictions.json", json.dumps(export.ultralytics_json(shift)))
    assert evaluate(export.yaml, path).stats == evaluate(export.gt, export.dt).stats


def test_polygons(tmp_path):
    export = Export(tmp_path, "segm")
    for each in export.dt:
        size = export.gt["images"][each["image_id"]]
        each["segmentation"] = hotcoco.mask.frPyObjects(each["segmentation"], size["height"], size["width"])[0]
    for iou_type in ("segm", "bbox"):
        expected = evaluate(export.gt, export.dt, iou_type).stats["AP"]
        assert evaluate(export.yaml, export.predictions, iou_type).stats["AP"] == expected > 0.1


@pytest.mark.parametrize(
    ("points", "stated", "sigmas"), [(3, "kpt_oks_sigmas: [0.05, 0.1, 0.08]", [0.05, 0.1, 0.08]), (2, "", [1 / 3] * 3)]
)
def test_poses_take_their_sigmas_from_data_yaml(tmp_path, points, stated, sigmas):
    export = Export(
        tmp_path, "keypoints", settings=f"val: valid/images\nkpt_shape: [3, {points}]\n{stated}", points=points
    )
    expected = evaluate(export.gt, export.dt, "keypoints", sigmas=sigmas).stats
    assert evaluate(export.yaml, export.predictions, "keypoints").stats == expected
    assert evaluate(export.labels, export.predictions, "keypoints", sigmas=sigmas).stats == expected
    assert evaluate(export.yaml, export.predictions, "keypoints", sigmas=[0.01] * 3).stats["AP"] < expected["AP"]
    assert evaluate(export.yaml, export.predictions).stats == evaluate(export.gt, export.dt).stats


@pytest.mark.parametrize(("count", "size"), [(17, 3), (17, 2), (4, 3), (4, 2)])
def test_saved_poses_by_ultralytics_rules(tmp_path, count, size):
    points = np.c_[np.random.default_rng(0).uniform(0.3, 0.7, (count, 2)), [2] * count][:, :size]
    (tmp_path / "images").mkdir()
    Image.new("L", (200, 100)).save(tmp_path / "images/a.jpg")
    write(tmp_path / "labels/a.txt", line(0, 0.5, 0.5, 0.5, 0.5, *points.ravel().tolist()))
    write(tmp_path / "p/a.txt", line(0, 0.5, 0.5, 0.5, 0.5, *points.ravel().tolist(), 0.9))
    gt = write(tmp_path / "data.yaml", f"val: images\nnames: [cat]\nkpt_shape: [{count}, {size}]")
    pose = {"bbox": [50, 25, 100, 50], "keypoints": (points * [200, 100, 0.4][:size]).ravel().tolist()}
    saved = write(tmp_path / "p.json", json.dumps([{"image_id": "a", "category_id": 1, "score": 0.9, **pose}]))
    for sides in ((gt, tmp_path / "p"), (gt, saved), (tmp_path / "labels", tmp_path / "p")):
        assert evaluate(*sides, "keypoints", protocol="ultralytics").stats["AP"] == pytest.approx(0.995)
        ends = hotcoco.reconcile(*sides, "coco", "ultralytics", iou_type="keypoints").stats
        assert (ends["from"], ends["to"]) == pytest.approx((1, 0.995))


def test_a_users_similarity_without_pixels(export, tmp_path):
    (tmp_path / "valid/images").rename(tmp_path / "elsewhere")
    options = {"similarity": hotcoco.primitives.bbox_iou}
    expected = evaluate(export.yaml, export.predictions, images=tmp_path / "elsewhere", **options).stats["AP"]
    with pytest.warns(HotcocoWarning, match="no real pixels.*--images"):
        assert evaluate(export.yaml, export.predictions, **options).stats["AP"] == expected


def test_predictions_json_against_coco_ids(export):
    with pytest.raises(InputError, match=r"image_id 139.*--match-by name"):
        evaluate(export.gt, export.ultralytics_json(0))
    for image, stem in zip(export.gt["images"], (1, 2, 0), strict=True):
        image["file_name"] = f"{stem}.jpg"
    found = [
        each | {"image_id": stem, "file_name": f"{stem}.jpg"}
        for each in export.dt
        for stem in [(each["image_id"] + 1) % 3]
    ]
    with pytest.raises(InputError, match=r"image 1 is '1\.jpg' in the results, but '2\.jpg'"):
        evaluate(export.gt, found)
    assert evaluate(export.gt, found, match_by="name").stats == evaluate(export.gt, export.dt).stats


@pytest.mark.parametrize("shift", [0, 1])
def test_predictions_json_is_joined_to_coco_ground_truth_by_the_model_s_names(export, shift):
    expected = evaluate(export.gt, export.dt).stats
    for annotation in export.gt["annotations"]:
        annotation["category_id"] = 30 - annotation["category_id"]
    for category in export.gt["categories"]:
        category["id"] = 30 - category["id"]
    found = [each | {"category_id": each["category_id"] + shift} for each in export.dt]
    assert evaluate(export.gt, found, names=export.yaml).stats == pytest.approx(expected, abs=1e-15)
    with_its_ids = [each | {"category_id": 30 - each["category_id"]} for each in export.dt]
    assert evaluate(export.gt, with_its_ids, names=export.yaml).stats == pytest.approx(expected, abs=1e-15)
    by_own_ids = dict(enumerate(NAMES, shift))
    assert evaluate(export.gt, found, names=by_own_ids).stats == pytest.approx(expected, abs=1e-15)


def test_streaming_needs_the_sizes_of_the_images(tmp_path):
    write(tmp_path / "labels/a.txt", "0 .5 .5 .2 .2")
    with pytest.raises(InputError, match=r"batches are in pixels.*--images"):
        StreamingEval(gt=tmp_path / "labels")


def test_names_name_the_labels_of_arrays():
    targets = [{"boxes": [[0, 0, 9, 9], [20, 20, 40, 40]], "labels": [0, 2]}]
    predictions = [{"boxes": [[20, 20, 40, 40]], "labels": [2], "scores": [0.9]}]
    (row,) = evaluate(targets, predictions, names=NAMES, category_ids=["traffic light"]).per_class
    assert (row["id"], row["name"], row["AR"]) == (2, "traffic light", 1)


def test_streaming(export):
    evaluator = pickle.loads(pickle.dumps(StreamingEval(gt=export.yaml, box_format="xywh")))
    for image_id, stem in enumerate(SIZES):
        found = [each for each in export.dt if each["image_id"] == image_id]
        keys = {"boxes": "bbox", "scores": "score", "labels": "category_id"}
        evaluator.update([{key: [each[field] for each in found] for key, field in keys.items()}], [{"image_id": stem}])
    assert evaluator.compute().stats == evaluate(export.gt, export.dt).stats


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r").replace(" ", " \t").rstrip(),
        lambda text: "# made by a script\n\n" + text.replace(" 0.", " +."),
        lambda text: text.replace("\n", " 7\n"),  # A track's id.
    ],
)
def test_other_spellings(export, change):
    for path in export.predictions.iterdir():
        write(path, change(path.read_text()))
    assert evaluate(export.yaml, export.predictions).stats == evaluate(export.gt, export.dt).stats


def test_exif_turns_an_image(export, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (300, 200)).save(tmp_path / "valid/images/b_jpg.rf.5f3a.jpg", exif=exif)
    assert evaluate(export.yaml, export.ultralytics_json(1)).stats == evaluate(export.gt, export.dt).stats


@pytest.mark.parametrize(
    ("side", "text", "message"),
    [
        ("labels", "0 0.5 0.5 0.1", "4 fields"),
        ("labels", "0 0.5 0.5 0.1 0.1 0.9", "swapped"),
        ("labels", "0 0,5 0,5 0,1 0,1", "decimals with a point"),
        ("labels", "0 0.5 nan 0.1 0.1", "field 3 is 'nan'"),
        ("labels", "#N/A 0.5 0.5 0.1 0.1", "field 1"),
        ("labels", "3 0.5 0.5 0.1 0.1", "class 3 is not among the 3"),
        ("labels", "0.5 0.5 0.5 0.1 0.1", "whole number"),
        ("labels", "0 0.5 0.5 -0.1 0.1", "negative"),
        ("predictions", "0 0.5 0.5 0.1 0.1", "save_conf=True"),
        ("predictions", "0 0.1 0.1 0.5 0.1 0.3 0.4", "save_conf=True"),
    ],
)
def test_a_bad_line_is_named(export, side, text, message):
    path = getattr(export, side) / "000000000139.txt"
    write(path, f"{path.read_text()}\n{text}\n")
    with pytest.raises(InputError, match=f"000000000139.txt, line 8: .*{message}"):
        evaluate(export.yaml, export.predictions)


def test_pixels_are_refused(tmp_path):
    write(tmp_path / "a.txt", "0 120 80 30 40")
    with pytest.raises(InputError, match=r"a\.txt, line 1: these look like pixels"):
        evaluate(tmp_path, [])


def test_oriented_boxes(export):
    write(export.labels / "empty.txt", "1 0.5 0 1 0.5 0.5 1 0 0.5")
    for path in [*export.predictions.iterdir(), *export.labels.glob("[0b]*")]:
        path.unlink()
    write(export.predictions / "empty.txt", "1 0 0 1 0 1 1 0 1 0.9")
    as_json = [{"image_id": "empty", "category_id": 2, "poly": [0, 0, 32, 0, 32, 32, 0, 32], "score": 0.9}]
    for dt in (export.predictions, as_json, hotcoco.io.read(export.predictions)):
        scores = [evaluate(export.yaml, dt, "obb", iou_thrs=[iou]).stats["AP"] for iou in (0.49, 0.51)]
        assert scores == pytest.approx([1, 0])


def test_repeated_lines(export):
    expected = evaluate(export.gt, export.dt).stats
    write(path := export.labels / "000000000139.txt", (text := path.read_text()) * 2)
    with pytest.warns(HotcocoWarning, match="line 7 repeats.*6 dropped"):
        assert evaluate(export.yaml, export.predictions).stats == expected
    write(path, text)
    write(path := export.predictions / "empty.txt", path.read_text() * 2)
    with pytest.warns(HotcocoWarning, match="line 7 repeats.*second run"):
        evaluate(export.yaml, export.predictions)


def test_detections_for_other_images(export):
    write(export.predictions / "stray.txt", "0 0.5 0.5 0.1 0.1 0.9")
    with pytest.raises(InputError, match=r"1 of 4, such as 'stray'.*'000000000139\.jpg'"):
        evaluate(export.yaml, export.predictions)


def test_a_model_that_found_nothing(export, tmp_path):
    (tmp_path / "nothing").mkdir()
    assert evaluate(export.yaml, tmp_path / "nothing").stats["AP"] == 0


def test_data_yaml_runs_no_code(export, tmp_path):
    code = f"download: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']"
    write(export.yaml, f"val: valid/images\nnc: 3\n{code}")
    assert evaluate(export.yaml, export.predictions).stats["AP"] > 0
    assert not (tmp_path / "ran").exists()
