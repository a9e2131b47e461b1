"""Hypothesis strategies for small evaluations that are dense in edge cases.

Boxes lie on a coarse grid and scores come from a short list, so IoUs and scores tie, IoUs land on
thresholds, and areas land on 32² and 96². Some images have no objects or no detections.
"""

import copy
import random
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from parity.sides import REFERENCE
from parity.steps import from_dataset, write

IOU_TYPES = ("bbox", "segm", "keypoints")
HEIGHT, WIDTH = 120, 136

scores = st.sampled_from([0.9, 0.5, 0.5, 0.1, 1, 0.0, -0.0, -0.25]) | st.floats(0, 1)
_corners = st.sampled_from([0, 0, 0, 8, 16, 16, 32, 0.1, 7.35, -8])
_sides = st.sampled_from([32, 32, 32, 16, 24, 48, 64, 96, 96, 31.9, 0])
boxes = st.tuples(_corners, _corners, _sides, _sides).map(list)
_forms = st.sampled_from(["rectangle", "rectangle", "triangle", "two parts"])


@dataclass
class Case:
    iou_type: str
    dataset: dict
    results: list

    def load(self, lib, folder=None):
        """Fresh `COCO`s of the ground truth and the results: from files in a folder, or else from dicts."""
        if folder is None:
            gt = from_dataset(lib, copy.deepcopy(self.dataset))
            return gt, gt.loadRes(copy.deepcopy(self.results))
        gt = lib.COCO(write(folder / "gt.json", self.dataset))
        return gt, gt.loadRes(write(folder / "dt.json", self.results))

    def evaluator(self, lib, folder=None):
        return lib.COCOeval(*self.load(lib, folder), self.iou_type)

    @property
    def image_ids(self):
        return [image["id"] for image in self.dataset["images"]]

    @property
    def category_ids(self):
        return [category["id"] for category in self.dataset["categories"]]


def polygons(box, form="rectangle"):
    x, y, width, height = box
    right, bottom = x + width, y + height
    if form == "rectangle":
        return [[x, y, right, y, right, bottom, x, bottom]]
    triangle = [x, y, right, y, x, bottom]
    return [triangle] if form == "triangle" else [triangle, [right, bottom, right, y + height / 2, x, bottom]]


def compressed(box, form="rectangle"):
    rle = REFERENCE.mask.merge(REFERENCE.mask.frPyObjects(polygons(box, form), HEIGHT, WIDTH))
    return rle | {"counts": rle["counts"].decode()}


def uncompressed(box):
    x, y, width, height = (max(0, int(value)) for value in box)
    bitmap = np.zeros((HEIGHT, WIDTH), np.int8)
    bitmap[y : y + height, x : x + width] = 1
    changes = np.flatnonzero(np.diff(bitmap.ravel("F"), prepend=0))
    return {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *changes, bitmap.size]).tolist()}


def keypoints(box, labelled, noise=0):
    """17 points at fixed places in the box, of which the first `labelled` are labelled."""
    x, y, width, height = box
    rng, points = random.Random(noise), []
    for n in range(17):
        dx, dy = (rng.uniform(-noise, noise) for _ in "xy")
        points += [x + width * (n % 5) / 4 + dx, y + height * (n // 5) / 3 + dy, 1 + n % 2 if n < labelled else 0]
    return points


@st.composite
def objects(draw, iou_type, cells):
    (image, category), box, crowd = draw(cells), draw(boxes), draw(st.sampled_from([0, 0, 0, 1]))
    area = draw(st.sampled_from([box[2] * box[3]] * 4 + [32**2, 96.0**2, 1023.999, 2e10]))
    ann = {"image_id": image, "category_id": category, "bbox": box, "area": area, "iscrowd": crowd}
    if iou_type == "keypoints":
        labelled = draw(st.sampled_from([17, 17, 9, 8, 7, 1, 0]))
        ann |= {"keypoints": keypoints(box, labelled), "num_keypoints": labelled}
    elif crowd:
        ann["segmentation"] = uncompressed(box)
    else:
        ann["segmentation"] = draw(st.sampled_from([polygons, polygons, compressed]))(box, draw(_forms))
    return ann | draw(st.sampled_from([{}, {}, {}, {"ignore": 1}]))


@st.composite
def detections(draw, iou_type, cells, anns, with_box):
    """Half of them sit exactly on an object."""
    if anns and draw(st.booleans()):
        image, category, box = map(draw(st.sampled_from(anns)).get, ("image_id", "category_id", "bbox"))
    else:
        (image, category), box = draw(cells), draw(boxes)
    result = {"image_id": image, "category_id": category, "score": draw(scores)}
    if iou_type == "bbox" or with_box:
        result["bbox"] = list(box)
    if iou_type == "segm":
        result["segmentation"] = compressed(box, draw(_forms))
    if iou_type == "keypoints":
        result["keypoints"] = keypoints(box, 17, noise=draw(st.sampled_from([0, 0, 2, 5])))
    return result


@st.composite
def cases(draw, iou_types=IOU_TYPES, min_objects=0):
    iou_type = draw(st.sampled_from(iou_types))
    image_ids = draw(st.sampled_from([[1], [7, 2], [0, 1, 2], [900, 3, 2**40, 41]]))
    category_ids = draw(st.sampled_from([[1], [5, 2], [0, 1, 2]]))
    all_cells = [(image, category) for image in image_ids for category in category_ids]
    cells = st.sampled_from(draw(st.lists(st.sampled_from(all_cells), min_size=1, max_size=4)))
    count = draw(st.sampled_from([n for n in (5, 9, 2, 1, 0) if n >= min_objects]))
    anns = [draw(objects(iou_type, cells)) | {"id": 3 * n + 1} for n in draw(st.permutations(range(count)))]
    one_detection = detections(iou_type, cells, anns, with_box=draw(st.booleans()))
    dataset = {
        "info": {"year": 2017},
        "images": [{"id": image, "height": HEIGHT, "width": WIDTH} for image in image_ids],
        "annotations": anns,
        "categories": [{"id": c, "name": f"class {c}", "supercategory": f"group {c % 2}"} for c in category_ids],
    }
    return Case(iou_type, dataset, [draw(one_detection) for _ in range(draw(st.sampled_from([6, 13, 2, 1])))])


def subsets(values, min_size=1):
    """In any order, with repeats."""
    return st.lists(st.sampled_from(values), min_size=min_size, max_size=len(values) + 1)


def param_values(case):
    """For each attribute of `Params`, a strategy of other values."""
    edges = st.sampled_from([0, 256, 32**2, 1023.999, 96**2, 1e10, float("inf")])
    return {
        "imgIds": subsets([*case.image_ids, 555]),
        "catIds": subsets([*case.category_ids, 77]),
        "useCats": st.sampled_from([0, 1]),
        "maxDets": st.sampled_from([[1, 2, 3], [100, 1, 20], [2, 2, 100], [0, 1, 4, 20], [1, 10, 100]]),
        "iouThrs": subsets([0.5, 0.75, 0.0, 0.25, 1 / 3, 1.0, 1.5]).map(np.array),
        "recThrs": subsets([0.0, 0.5, 1.0, 0.25, 1 / 3, 0.99, -0.1, 1.1]).map(np.array),
        "areaRng": st.lists(st.lists(edges, min_size=2, max_size=2), min_size=4, max_size=4),
        "kpt_oks_sigmas": st.sampled_from(
            [np.full(17, 0.05), np.linspace(0.01, 0.3, 17), np.full(17, 0.1, "f4"), np.full(17, 1)]
        ),
    }


def queries(case, *, of_results):
    """The name of a method of `COCO`, and its keyword arguments."""

    def some(values):
        return subsets(values, min_size=0) | subsets(values).map(tuple) | st.sampled_from(values)

    def call(name, **optional):
        return st.tuples(st.just(name), st.fixed_dictionaries({}, optional=optional))

    images, categories = some([*case.image_ids, 555]), some([*case.category_ids, 77])
    areas = st.sampled_from([[], [0, 1024], [1024, 9216], [-1, float("inf")]])
    # Keypoint results have no `iscrowd`. Only hotcoco accepts that, which tests/compat/test_accepted_input.py covers.
    crowds = st.none() if of_results and case.iou_type == "keypoints" else st.sampled_from([0, 1, False])
    return st.one_of(
        call("getAnnIds", imgIds=images, catIds=categories, areaRng=areas, iscrowd=crowds),
        call("getImgIds", imgIds=images, catIds=categories),
        call("getCatIds", catNms=some(["class 1", "class 2"]), supNms=some(["group 0", "x"]), catIds=categories),
        call("loadAnns", ids=some([1, 4, 2, 7])),
        call("loadImgs", ids=images),
        call("loadCats", ids=categories),
    )


def fixed_case(iou_type="bbox"):
    """Two images and two categories, where each object has a good detection and a worse one."""
    anns, results = [], []
    for n in range(8):
        box, cell = [9 * n, 5 * n, 30 + n, 40], {"image_id": 1 + n % 2, "category_id": 1 + n // 4}
        shapes = {"segmentation": polygons(box), "keypoints": keypoints(box, 17), "num_keypoints": 17}
        anns.append(cell | {"id": n + 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0} | shapes)
        for shift in (1, 6):
            moved = [box[0] + shift, *box[1:]]
            shape = {"bbox": moved, "segm": compressed(moved), "keypoints": keypoints(moved, 17)}[iou_type]
            field = "segmentation" if iou_type == "segm" else iou_type
            results.append(cell | {"score": (n * 3 % 8 + 9 - shift) / 20, field: shape})
    images = [{"id": image, "height": HEIGHT, "width": WIDTH} for image in (1, 2)]
    categories = [{"id": 1, "name": "car", "supercategory": "a"}, {"id": 2, "name": "carrot", "supercategory": "b"}]
    return Case(iou_type, {"images": images, "annotations": anns, "categories": categories}, results)
