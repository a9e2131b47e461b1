"""Build random YOLO datasets, validate a scripted model on each with Ultralytics, and save what it reports."""

import json
import os
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image
from ultralytics.data.utils import check_det_dataset
from ultralytics.models import yolo

VALIDATORS = {
    "detect": yolo.detect.DetectionValidator,
    "segment": yolo.segment.SegmentationValidator,
    "pose": yolo.pose.PoseValidator,
    "obb": yolo.obb.OBBValidator,
}
# The model's task, and that of the labels.
TASKS = [*zip(VALIDATORS, VALIDATORS, strict=True), ("detect", "pose"), ("detect", "segment"), ("obb", "segment")]
BAD_LINES = [
    "7 .5 .5 .2 .2",
    "0 1.05 .5 .1 .1",
    "0 .5 .5 -.1 .1",
    "0 .5 .5 .2 .2 3",
    "0.5 .5 .5 .1 .1",
    "0 .5 nan .1 .1",
]
BAD_LINES += ["# a remark", "0 .5 .5 .2", "hen .5 .5 .2 .2", "0 -0.2 .5 .1 .1"]


def line_of(task, size, r):
    centre, sides = np.array([r.uniform(0.35, 0.65) for _ in "xy"]), np.array([r.uniform(0.2, 0.4) for _ in "xy"])
    numbers = [*centre, *sides]
    if task == "pose":
        for _ in range(3):
            numbers += [*(centre + sides * [r.uniform(-0.5, 0.5), r.uniform(-0.5, 0.5)]), r.choice([1, 2])]
        if r.random() < 0.08:
            numbers[4] = 1.2
        elif r.random() < 0.08:
            numbers = numbers[:4]
    elif task == "segment":
        turns = np.sort([r.uniform(0, 2 * np.pi) for _ in range(r.randint(7, 9))])
        numbers = (centre + sides / 2 * np.c_[np.cos(turns), np.sin(turns)]).ravel()
    elif task == "obb":
        corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
        corners = (corners.real * sides[0] + 1j * corners.imag * sides[1] / 2) * np.exp(1j * r.uniform(0, 3)) * 24
        numbers = (centre + np.c_[corners.real, corners.imag] / size).ravel()
    return " ".join(map(str, [r.randrange(3), *numbers]))


def write_image(path, size, r):
    path.parent.mkdir(parents=True, exist_ok=True)
    fate = r.choice(["whole"] * 16 + ["empty", "tiny", "cut", "misnamed"])
    Image.new("RGB", (8, 8) if fate == "tiny" else size).save(path, "GIF" if fate == "misnamed" else None)
    if fate == "empty" or (fate == "cut" and path.suffix == ".png"):
        path.write_bytes(path.read_bytes()[: -20 if fate == "cut" else 0])


def write_dataset(root, task, r):
    """Give the split to validate on."""
    pattern, split = r.choice(["{kind}/{split}", "{split}/{kind}"]), r.choice(["val", "val", "test"])
    entries = {}
    for each in ("train", "val", "test"):
        images, labels = (root / pattern.format(kind=kind, split=each) for kind in ("images", "labels"))
        folders = r.choice([[""], ["day", "night"], ["", "more/deep"], ["day", "linked"]])
        if "linked" in folders:
            for parent in (images, labels):
                parent.mkdir(parents=True)
                (target := root.with_name(f"{root.name}-store") / f"{each}-{parent is images}").mkdir(parents=True)
                (parent / "linked").symlink_to(target)
        names, paths = r.sample(["1", "001", "2", "a", "a.png", "b c", "é", "x.rf.3f", *"defghijklmno"], 14), []
        for folder in folders:
            for name in r.sample(names, 10) if each == split else names[:1]:
                size = r.choice([(64, 64), (64, 48), (48, 64)])
                paths.append(images / folder / f"{name}{r.choice(['.jpg'] * 5 + ['.png', '.png', '.PNG', '.gif'])}")
                write_image(paths[-1], size, r)
                lines = [line_of(task, size, r) for _ in range(r.choice([0, 1, 2, 3, 4]))]
                lines += r.choice([[]] * 8 + [lines[:1], [r.choice(BAD_LINES)]])
                if task == "segment" and lines and r.random() < 0.1:
                    lines += [line_of("segment", size, r), line_of("detect", size, r)]
                if r.random() < 0.95:
                    (labels / folder).mkdir(parents=True, exist_ok=True)
                    (labels / folder / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
        listed = [r.choice([f"./{path.relative_to(root)}", str(path)]) for path in paths[1:]]
        (root / f"{each}.txt").write_text("\n".join([*listed, "./Thumbs.db", "./gone.jpg"]), encoding="utf-8")
        folder = str(images.relative_to(root))
        several = [f"{folder}/{name}" for name in folders if name not in ("", "linked")] or [folder]
        entries[each] = r.choice([folder, f"../{folder}", f"{each}.txt", several])
    more = {"kpt_shape": [3, 3]} if task == "pose" else {}
    more |= r.choice([{}, {"path": str(root)}, {"path": root.name}])
    (root / "data.yaml").write_text(json.dumps({**entries, **more, "names": ["hen", "duck", "goose"]}))
    return split


def scripted(truth, task, r):
    """Find most objects, a little off, and sometimes as another class."""
    rows = [row for row in range(len(truth["cls"])) if r.random() < 0.9]

    def shaken(values, amount):
        return values + torch.tensor([r.gauss(0, amount) for _ in range(values.numel())]).reshape(values.shape)

    scores = sorted((r.uniform(0.1, 1) for _ in rows), reverse=True)  # As its own suppression leaves them.
    found = {"bboxes": truth["bboxes"][rows].clone(), "conf": torch.tensor(scores)}
    found["bboxes"][:, :4] = shaken(found["bboxes"][:, :4], 1)
    found["cls"] = torch.tensor([float(truth["cls"][row] if r.random() < 0.9 else r.randrange(3)) for row in rows])
    if task == "pose":
        found["keypoints"] = shaken(truth["keypoints"][rows], 2).clamp(17, 60)
    if task == "segment":
        found["masks"] = torch.ones(len(rows), *truth["imgsz"], dtype=torch.uint8)
    return found


def validated(root, task, split, r):
    options = {"save_txt": True, "save_conf": True, "save_json": True, "plots": False, "workers": 0, "imgsz": 64}
    validator = VALIDATORS[task](save_dir=root / "run", args={"split": split, "rect": True, **options})
    validator.data = check_det_dataset(str(root / "data.yaml"), autodownload=False, split=split)
    validator.stride, validator.device, validator.training = 32, torch.device("cpu"), False
    validator.dataloader = validator.get_dataloader(validator.data[split], 4)
    labels = validator.dataloader.dataset.labels
    loaded = {os.path.realpath(each["im_file"]): sorted(each["cls"].ravel().tolist()) for each in labels}
    validator.init_metrics(SimpleNamespace(names=validator.data["names"]))
    for batch in map(validator.preprocess, validator.dataloader):
        truths = [validator._prepare_batch(at, batch) for at in range(len(batch["img"]))]
        validator.update_metrics([scripted(truth, task, r) for truth in truths], batch)
    (root / "run/predictions.json").write_text(json.dumps(validator.jdict))
    validator.metrics.process()
    return {"loaded": loaded, "printed": validator.metrics.results_dict}


runs = []
for seed, (task, labelled) in enumerate(TASKS * 4):
    r, root = random.Random(seed), Path(f"set{seed}").absolute()
    split = write_dataset(root, labelled, r)
    runs.append({"root": root.name, "task": task, "split": split, **validated(root, task, split, r)})
Path("runs.json").write_text(json.dumps(runs))
