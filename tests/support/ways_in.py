"""One tiny evaluation whose scores can be worked out by hand, and every way of handing it to the library."""

import copy
import json
from dataclasses import dataclass

import numpy as np
import pytest

import hotcoco
from hotcoco import COCO, COCOeval, mask

SIZE = [120, 150]
PIXELS = SIZE[0] * SIZE[1]


def outline(box):
    x, y, width, height = box
    return [x, y, x + width, y, x + width, y + height, x, y + height]


def bitmap(box):
    x, y, width, height = box
    pixels = np.zeros(SIZE, np.uint8, order="F")
    pixels[y : y + height, x : x + width] = 1
    return pixels


def runs(box):
    changes = np.flatnonzero(np.diff(bitmap(box).ravel("F"), prepend=0))
    return {"size": list(SIZE), "counts": np.diff([0, *changes, PIXELS]).tolist()}


def compressed(box):
    return {"size": list(SIZE), "counts": mask.encode(bitmap(box))["counts"].decode()}


def pose(box):
    x, y, width, height = box
    return [value for n in range(17) for value in (x + width * (n % 5) / 4, y + height * (n // 5) / 3, 2)]


@dataclass
class Sample:
    """Category 1 has two objects of medium size. Its results are a miss far from both, and then two exact hits.

    Category 2 has a large object on one image and a result on the other, so its cells have one side each.
    """

    iou_type: str
    dataset: dict
    results: list

    @classmethod
    def make(cls, iou_type="bbox"):
        objects = [(1, 1, [10, 10, 40, 40]), (2, 1, [0, 0, 50, 30]), (2, 2, [20, 10, 100, 100])]
        guesses = [(1, 1, [110, 80, 35, 35]), *objects[:2], (1, 2, [20, 10, 100, 100])]
        field, shape = {
            "bbox": ("bbox", list),
            "segm": ("segmentation", compressed),
            "keypoints": ("keypoints", pose),
        }[iou_type]
        annotations = [
            {"id": 701 + n, "image_id": image, "category_id": category, "iscrowd": 0, "area": box[2] * box[3]}
            | {"bbox": box, "segmentation": [outline(box)], "keypoints": pose(box), "num_keypoints": 17}
            for n, (image, category, box) in enumerate(objects)
        ]
        results = [
            {"image_id": image, "category_id": category, field: shape(box), "score": 0.9 - n / 10}
            for n, (image, category, box) in enumerate(guesses)
        ]
        images = [{"id": image, "height": SIZE[0], "width": SIZE[1]} for image in (1, 2)]
        categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
        return cls(iou_type, {"images": images, "annotations": annotations, "categories": categories}, results)

    @property
    def objects(self):
        return self.dataset["annotations"]

    def save(self, folder):
        paths = folder / "truth.json", folder / "guesses.json"
        for path, value in zip(paths, (self.dataset, self.results), strict=True):
            path.write_text(json.dumps(value))
        return paths


def assert_right(stats):
    """AP, and AP for medium and large objects. Category 1 has a precision of 2/3 at full recall."""
    medium = 4 if len(stats) == 12 else 3
    assert [stats[0], stats[medium], stats[medium + 1]] == pytest.approx([1 / 3, 2 / 3, 0], abs=1e-12)


def finish(evaluator):
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats.tolist()


class CellByCell(COCOeval):
    """Overrides that change nothing, but make each stage run on one cell at a time."""

    def computeIoU(self, *cell):
        return super().computeIoU(*cell)

    def computeOks(self, *cell):
        return super().computeOks(*cell)

    def evaluateImg(self, *arguments):
        return super().evaluateImg(*arguments)


@dataclass
class Way:
    name: str
    folder: object

    NAMES = ("COCOeval files", "COCOeval dicts", "COCOeval seen", "COCOeval cells", "evaluate files", "evaluate dicts")

    def score(self, sample):
        gt, dt = copy.deepcopy((sample.dataset, sample.results)) if "dicts" in self.name else sample.save(self.folder)
        if "evaluate" in self.name:
            return list(hotcoco.evaluate(gt, dt, sample.iou_type).stats.values())
        truth = COCO(gt)
        results = truth.loadRes(dt)
        if "seen" in self.name:
            assert truth.anns and results.anns
        return finish((CellByCell if "cells" in self.name else COCOeval)(truth, results, sample.iou_type))

    def place(self, side, row):
        """How a message names an annotation. Results are numbered from 1."""
        names = ("the dataset", "the results") if "dicts" in self.name else ("truth.json", "guesses.json")
        return f"{names[0]}: annotation {701 + row}" if side == "objects" else f"{names[1]}: annotation {row + 1}"
