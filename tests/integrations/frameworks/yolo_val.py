"""Train a very small YOLO on coloured rectangles, run its validation, and save three mAPs beside its own files."""

import json
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils.ops import scale_boxes

import hotcoco

SIDE, BORDER, IMAGES, STEPS = 64, 16, 16, 60
NETWORK = {
    "nc": 2,
    "backbone": [[-1, 1, "Conv", [width, 3, stride]] for width, stride in ((8, 2), (16, 2), (16, 2), (16, 1))],
    "head": [[[3], 1, "Detect", ["nc"]]],
}


def write_dataset():
    """Give the pictures and their labels. Some rectangles end on the edge, so that predicted boxes cross it."""
    rng, pictures, labels = np.random.default_rng(0), np.full((IMAGES, SIDE, SIDE, 3), 90, np.uint8), []
    for folder in ("images/val", "labels/val"):
        Path(folder).mkdir(parents=True)
    for image, picture in enumerate(pictures):
        for label in range(2):
            centre, half = rng.integers(4, SIDE - 4, 2), rng.integers(9, 16, 2)
            (left, top), (right, bottom) = low, high = np.clip([centre - half, centre + half], 0, SIDE)
            picture[top:bottom, left:right, label] = 250
            labels.append([image, label, *(low + high) / 2 / SIDE, *(high - low) / SIDE])
        Image.fromarray(picture).save(f"images/val/{image}.png")
        np.savetxt(f"labels/val/{image}.txt", np.array(labels[-2:])[:, 1:], "%.8g")
    description = {"path": str(Path.cwd()), "train": "images/val", "val": "images/val", "names": ["red", "green"]}
    Path("data.yaml").write_text(yaml.safe_dump(description))
    return torch.tensor(pictures).permute(0, 3, 1, 2) / 255, torch.tensor(labels, dtype=torch.float32)


def trained(pictures, labels):
    """Fit the pictures with the grey border that validation gives them."""
    Path("tiny.yaml").write_text(yaml.safe_dump(NETWORK))
    model = YOLO("tiny.yaml", task="detect")
    network = model.model.train()
    network.args = get_cfg()
    boxes = (labels[:, 2:] * SIDE + torch.tensor([BORDER, BORDER, 0, 0])) / (SIDE + 2 * BORDER)
    batch = {"batch_idx": labels[:, 0], "cls": labels[:, 1:2], "bboxes": boxes}
    batch["img"] = torch.nn.functional.pad(pictures, [BORDER] * 4, value=114 / 255)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.5  # Its usual statistics would take hundreds of steps to settle.
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        network.loss(batch)[0].sum().backward()
        optimizer.step()
    return model


live, clipped = (hotcoco.StreamingEval(protocol="ultralytics") for _ in range(2))


class Watched(DetectionValidator):
    def update_metrics(self, preds, batch):
        for index, found in enumerate(preds):
            truth = self._prepare_batch(index, batch)
            prediction = {"boxes": found["bboxes"], "scores": found["conf"], "labels": found["cls"]}
            target = {"boxes": truth["bboxes"], "labels": truth["cls"]}
            live.update([prediction], [target])
            frame = truth["imgsz"], truth["ori_shape"], truth["ratio_pad"]
            inside = [
                side | {"boxes": scale_boxes(frame[0], side["boxes"].clone(), *frame[1:])}
                for side in (prediction, target)
            ]
            clipped.update(inside[:1], inside[1:])
        super().update_metrics(preds, batch)


torch.manual_seed(0)
torch.set_num_threads(1)
saving = {"save_txt": True, "save_conf": True, "save_json": True, "project": str(Path.cwd()), "name": "val"}
box = trained(*write_dataset()).val(Watched, data="data.yaml", imgsz=SIDE, workers=0, plots=False, **saving).box
printed = {"AP": box.map, "AP50": box.map50, "AP75": box.map75, "precision": box.mp, "recall": box.mr}
scores = {"printed": printed, "live": live.compute().stats, "clipped": clipped.compute().stats}
Path("scores.json").write_text(json.dumps(scores))
