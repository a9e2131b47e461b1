"""Validation in the way of torchvision's reference scripts, with a subclass. argv has the workers' start method."""

import copy
import sys
from pathlib import Path

import numpy as np
import torch
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch.utils.data import DataLoader, Dataset

ANNOTATIONS = Path(__file__).resolve().parents[3] / "examples/instances.json"


class Masks(Dataset):
    def __init__(self):
        self.coco = COCO(ANNOTATIONS)
        self.ids = sorted(self.coco.imgs)

    def __len__(self):
        return len(self.ids)

    def __getitem__(self, index):
        image = self.coco.imgs[self.ids[index]]
        objects = self.coco.loadAnns(self.coco.getAnnIds(image["id"], iscrowd=False))
        parts = [mask.frPyObjects(each["segmentation"], image["height"], image["width"]) for each in objects]
        masks = [torch.as_tensor(mask.decode(rles)).any(dim=2) for rles in parts]
        return image["id"], [each["category_id"] for each in objects], masks


class Squared(COCOeval):
    def computeIoU(self, imgId, catId):
        ious = super().computeIoU(imgId, catId)
        return ious**2 if len(ious) else ious


def detections(batch):
    for image_id, labels, masks in batch:
        for rank, (label, pixels) in enumerate(zip(labels, masks, strict=True)):
            [rle] = mask.encode(np.array(pixels.roll(3, 1)[:, :, None].numpy(), np.uint8, order="F"))
            rle["counts"] = rle["counts"].decode()
            yield {"image_id": image_id, "category_id": label, "segmentation": rle, "score": 1 / (1 + rank)}


if __name__ == "__main__":
    dataset = Masks()
    truth = copy.deepcopy(dataset.coco)
    records = {kind(truth, iouType="segm"): [] for kind in (COCOeval, Squared)}
    for batch in DataLoader(dataset, 4, num_workers=2, collate_fn=list, multiprocessing_context=sys.argv[1]):
        found = list(detections(batch))
        for evaluator, blocks in records.items():
            evaluator.cocoDt = COCO.loadRes(truth, copy.deepcopy(found))
            evaluator.params.imgIds = [image_id for image_id, _, _ in batch]
            evaluator.evaluate()
            blocks.append(np.asarray(evaluator.evalImgs).reshape(-1, len(evaluator.params.areaRng), len(batch)))
    for evaluator, blocks in records.items():
        evaluator.evalImgs = list(np.concatenate(blocks, 2).flatten())
        evaluator.params.imgIds = dataset.ids
        evaluator._paramsEval = copy.deepcopy(evaluator.params)
        evaluator.accumulate()
        evaluator.summarize()
    print("objects", len(truth.getAnnIds(iscrowd=False)))
