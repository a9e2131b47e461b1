"""An ordinary torchmetrics program. It knows nothing of hotcoco, and pickles what it computes to argv[1].

argv[2] may name a backend.
"""

import pickle
import sys
from pathlib import Path

import torch
from pycocotools.cocoeval import COCOeval
from torchmetrics.detection import MeanAveragePrecision

SIZE = 160


def shapes(boxes):
    """The boxes, and the ellipses inside them."""
    left, top, right, bottom = boxes.T[..., None, None]
    x, y = torch.arange(SIZE), torch.arange(SIZE)[:, None]
    masks = ((2 * x - left - right) / (right - left)) ** 2 + ((2 * y - top - bottom) / (bottom - top)) ** 2 < 1
    return {"boxes": boxes, "masks": masks}


def image(objects, copies):
    corners = torch.rand(objects, 2) * 50
    boxes, labels = torch.cat([corners, corners + 12 + torch.rand(objects, 2) * 98], 1), torch.randint(4, (objects,))
    target = shapes(boxes) | {"labels": labels, "iscrowd": (torch.rand(objects) < 0.15).long()}
    guesses = boxes.repeat(copies, 1) + torch.rand(objects * copies, 4) * 10 - 5
    scores = torch.randint(10, (objects * copies,)) / 10
    return shapes(guesses) | {"labels": labels.repeat(copies), "scores": scores}, target


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value.numpy() if torch.is_tensor(value) else value


torch.manual_seed(0)
images = [image(objects, copies) for objects, copies in [(6, 3), (0, 0), (3, 0), (9, 2), (1, 1), (5, 4)]]
computed, backend = {}, sys.argv[2] if len(sys.argv) > 2 else "pycocotools"
for iou_type in ("bbox", "segm", ("bbox", "segm")):
    for average in ("macro", "micro"):
        metric = MeanAveragePrecision(
            iou_type=iou_type, class_metrics=True, extended_summary=True, average=average, backend=backend
        )
        for batch in (images[:4], images[4:]):
            metric.update(*map(list, zip(*batch, strict=True)))
        computed[iou_type, average] = plain(metric.compute())
Path(sys.argv[1]).write_bytes(pickle.dumps(({COCOeval.__module__}, computed)))
