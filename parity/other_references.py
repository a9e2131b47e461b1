"""Ultralytics' metric, DOTA's devkit and the Open Images evaluator, as functions of plain arrays.

A scene is one image's pair of dicts, a prediction and a target, as `StreamingEval` takes them. The benchmarks use
these functions too.
"""

import ast
import contextlib
import functools
import importlib
import io
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np

UNPACKED = Path(__file__).resolve().parents[1] / ".venv/references"


def unpacked(requirement):
    folder = UNPACKED / requirement
    assert folder.is_dir(), f"{folder} is missing: run `make .venv/references.ok`"
    return folder


class Tensor(np.ndarray):
    """As much of a torch tensor as Ultralytics' metric uses."""

    def float(self):
        return self.astype(np.float32, copy=False)

    def cpu(self):
        return self

    def numpy(self):
        return self.view(np.ndarray)

    def unsqueeze(self, axis):
        return np.expand_dims(self, axis)

    def chunk(self, count, axis):
        return np.split(self, count, axis)

    def split(self, size, dim):
        return np.split(self, self.shape[dim] // size, dim)

    def clamp(self, low, high=None):
        return self.clip(low, high)

    def pow(self, exponent):
        return self**exponent

    def sum(self, axis):
        return super().sum(axis, dtype=np.float32)

    def __getattr__(self, name):
        if name not in ("cos", "sin", "sqrt", "exp", "log"):
            raise AttributeError(name)
        return functools.partial(getattr(np, name), self)

    clamp_ = clamp


def _tensor(values, dtype=None, device=None):
    return np.asarray(values, dtype).view(Tensor)


FAKE_TORCH = SimpleNamespace(
    Tensor=Tensor,
    bool=bool,
    tensor=_tensor,
    from_numpy=_tensor,
    min=np.minimum,
    max=np.maximum,
    matmul=np.matmul,
    cat=lambda parts, dim: _tensor(np.concatenate(parts, dim)),
)
_TAKEN = {
    "engine/validator.py": {"match_predictions"},
    "utils/ops.py": {"xyxyxyxy2xywhr"},
    "utils/metrics.py": {
        *("box_iou", "mask_iou", "kpt_iou", "batch_probiou", "_get_covariance_matrix", "OKS_SIGMA"),
        *("ap_per_class", "compute_ap", "smooth", "_AP_X", "_TRAPZ"),
    },
}


@functools.cache
def ultralytics(version):
    """Take the metric's functions out of a release, which cannot be imported without torch."""
    scope = {"np": np, "torch": FAKE_TORCH, "Path": Path, "checks": SimpleNamespace(check_version=lambda *_: True)}
    for file, names in _TAKEN.items():
        path = unpacked(f"ultralytics=={version}") / "ultralytics" / file
        top = ast.parse(path.read_bytes()).body
        nodes = [each for node in top for each in (node.body if isinstance(node, ast.ClassDef) else [node])]
        taken = [node for node in nodes if _name_of(node) in names]
        exec(compile(ast.Module(taken, []), path, "exec"), scope)
    return scope


def _name_of(node):
    return getattr(node.targets[0], "id", None) if isinstance(node, ast.Assign) else getattr(node, "name", None)


def _ultralytics_similarity(reference, iou_type, prediction, target):
    def both(key, convert=lambda values: values):
        return [_tensor(convert(np.asarray(side[key], np.float32))) for side in (target, prediction)]

    if iou_type == "bbox":
        return reference["box_iou"](*both("boxes"))
    if iou_type == "segm":
        return reference["mask_iou"](*both("masks", lambda masks: masks.reshape(len(masks), -1)))
    if iou_type == "obb":
        reference["cv2"] = importlib.import_module("cv2")
        return reference["batch_probiou"](*both("boxes", lambda quads: reference["xyxyxyxy2xywhr"](quads).astype("f4")))
    boxes, count = _tensor(target["boxes"], np.float32), target["keypoints"].shape[1]
    sigmas = reference["OKS_SIGMA"] if count == 17 else np.ones(count) / count
    return reference["kpt_iou"](*both("keypoints"), (boxes[:, 2:] - boxes[:, :2]).prod(1) * 0.53, sigmas)


def ultralytics_scores(version, scenes, iou_type="bbox"):
    """Give the five scores, and the AP of each class with objects. Detections come best first."""
    reference, hits = ultralytics(version), []
    validator = SimpleNamespace(iouv=_tensor(np.linspace(0.5, 0.95, 10), np.float32))
    for prediction, target in scenes:
        labels = _tensor(prediction["labels"]), _tensor(target["labels"])
        if all(map(len, labels)):
            similarity = _ultralytics_similarity(reference, iou_type, prediction, target)
            hits.append(np.asarray(reference["match_predictions"](validator, *labels, similarity)))
        else:
            hits.append(np.zeros((len(labels[0]), 10), bool))
    columns = [(0, "scores"), (0, "labels"), (1, "labels")]
    joined = [np.concatenate([scene[side][key] for scene in scenes]) for side, key in columns]
    _, _, precision, recall, _, ap, *_ = reference["ap_per_class"](np.concatenate(hits), *joined)
    stats = {"AP": ap, "AP50": ap[:, 0], "AP75": ap[:, 5], "precision": precision, "recall": recall}
    return {name: float(values.mean()) for name, values in stats.items()}, ap.mean(axis=1).tolist()


def write_dota(scenes, folder):
    """Write scenes of quadrilaterals as DOTA's files. Class 3 is called `c3`."""
    (folder / "labels").mkdir(parents=True)
    (folder / "results").mkdir()
    found = {label: [] for _, target in scenes for label in target["labels"].tolist()}
    for image, (prediction, target) in enumerate(scenes):
        objects = zip(_words(target["boxes"]), target["labels"], target["difficult"], strict=True)
        (folder / f"labels/P{image}.txt").write_text("".join(f"{quad} c{c} {flag:d}\n" for quad, c, flag in objects))
        for quad, label, score in zip(
            _words(prediction["boxes"]), *(prediction[key].tolist() for key in ("labels", "scores")), strict=True
        ):
            found.get(label, []).append(f"P{image} {score} {quad}\n")
    for label, lines in found.items():
        (folder / f"results/Task1_c{label}.txt").write_text("".join(lines))
    (folder / "images.txt").write_text("".join(f"P{image}\n" for image in range(len(scenes))))


def _words(quads):
    return [" ".join(map(str, quad)) for quad in np.reshape(quads, (-1, 8)).tolist()]


def devkit_ap(folder):
    """Give the AP of each class that has objects to find, by name."""
    voc_eval, scores = importlib.import_module("dotadevkit.evaluate.task1").voc_eval, {}
    paths = [str(folder / each) for each in ("results/Task1_{}.txt", "labels/{}.txt", "images.txt")]
    for results in sorted((folder / "results").iterdir()):
        name, printed = results.stem.removeprefix("Task1_"), io.StringIO()
        is_empty = not results.stat().st_size
        if is_empty:  # The devkit cannot read an empty file, so it gets a detection of nothing.
            results.write_text("P0 1 -9 -9 -8 -9 -8 -8 -9 -8\n")
        with contextlib.redirect_stdout(printed), np.errstate(all="ignore"):
            ap = voc_eval(*paths, name, 0.5, True)[2]
        if is_empty:
            results.write_text("")
        if "npos num: 0\n" not in printed.getvalue():
            scores[name] = float(ap)
    return scores


@functools.cache
def _open_images_modules():
    absent = ("tensorflow", "tensorflow.compat", "tensorflow.compat.v1", "google", "google.protobuf", "absl")
    mocks = {name: mock.MagicMock() for name in (*absent, "object_detection.protos")}
    folder = str(unpacked("tf-models-research-object-detection==2.8.0.post1"))
    with mock.patch.dict(sys.modules, mocks), mock.patch.object(sys, "path", [folder, *sys.path]):
        names = ("utils.object_detection_evaluation", "dataset_tools.oid_hierarchical_labels_expansion")
        return [importlib.import_module(f"object_detection.{name}") for name in names]


def open_images_ap(scenes, num_classes, hierarchy=None):
    """Give the mean AP, and each class's, or NaN. Classes count from 1, and the hierarchy names them so."""
    evaluation, expansion = _open_images_modules()
    tree = hierarchy and expansion.OIDHierarchicalLabelsExpansion(hierarchy)

    def expanded(label, is_present):
        rows = tree.expand_labels_from_csv(f"0,{label},{is_present:d}") if tree else [f"0,{label}"]
        return [int(row.split(",")[1]) for row in rows]

    classes = range(1, num_classes + 1)
    with mock.patch.multiple(np, float=float, NAN=np.nan, create=True), np.errstate(all="ignore"):
        evaluator = evaluation.OpenImagesChallengeEvaluator([{"id": each, "name": f"c{each}"} for each in classes])
        for image, (prediction, target) in enumerate(scenes):
            copies = [(row, each) for row, label in enumerate(target["labels"]) for each in expanded(label, True)]
            rows, labels = np.array(copies, int).reshape(-1, 2).T
            verified = [
                each for key in ("pos", "neg") for label in target[key] for each in expanded(label, key == "pos")
            ]
            truth = {"boxes": target["boxes"][rows], "classes": labels, "group_of": target["is_group_of"][rows]}
            truth["image_classes"] = np.array(verified, int)
            evaluator.add_single_ground_truth_image_info(image, {f"groundtruth_{k}": v for k, v in truth.items()})
            found = {"boxes": prediction["boxes"], "scores": prediction["scores"], "classes": prediction["labels"]}
            evaluator.add_single_detected_image_info(image, {f"detection_{k}": v for k, v in found.items()})
        mean, *by_class = evaluator.evaluate().values()
    return float(mean), by_class
