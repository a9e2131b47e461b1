"""An ordinary torchvision program. It knows nothing of hotcoco, and pickles what it loads to argv[1]."""

import json
import multiprocessing
import pickle
import sys
from pathlib import Path

import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2

# A polygon in two parts, and a crowd's uncompressed counts.
SHAPES = [[[2, 3, 30.5, 4, 20, 28.2], [35, 5, 44, 5, 40, 20]], {"size": [32, 48], "counts": [70, 20, 12, 25, 1409]}]


def write_dataset():
    images, anns = [], []
    for n in range(1, 5):
        Image.new("RGB", (48, 32)).save(f"{n}.png")
        images.append({"id": n, "file_name": f"{n}.png", "height": 32, "width": 48})
        for crowd, shape in enumerate(SHAPES[: 1 + n % 2]):
            ann = {"id": len(anns) + 1, "image_id": n, "category_id": 1, "bbox": [n, 3, 20.5, 25], "area": 300}
            anns.append(ann | {"iscrowd": crowd, "segmentation": shape})
    Path("gt.json").write_text(json.dumps({"images": images, "annotations": anns, "categories": [{"id": 1}]}))


def in_worker(batch):
    """The target as plain values, and whose COCO this worker imports."""
    from pycocotools.coco import COCO

    [(_, target)] = batch
    if isinstance(target, dict):
        target = {key: value.numpy() if torch.is_tensor(value) else value for key, value in target.items()}
    return COCO.__module__, target


if __name__ == "__main__":
    write_dataset()
    dataset = CocoDetection(".", "gt.json")
    wrapped = wrap_dataset_for_transforms_v2(dataset, target_keys=("image_id", "boxes", "masks", "labels"))
    runs = [(dataset, None), *((wrapped, method) for method in multiprocessing.get_all_start_methods())]
    owners, targets = {type(dataset.coco).__module__}, []
    for source, method in runs:
        for owner, target in DataLoader(source, num_workers=2, collate_fn=in_worker, multiprocessing_context=method):
            owners.add(owner)
            targets.append(target)
    Path(sys.argv[1]).write_bytes(pickle.dumps((owners, targets)))
