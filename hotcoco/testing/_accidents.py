"""Where `evaluate` differs from pycocotools on purpose, and how to get the right scores from pycocotools all the same.

Each function below takes an accident out of an evaluator of pycocotools' that has not run yet, and says whether
it was there. None of them uses the engine, so the comparison stays one of two programs.
"""

import types
from collections.abc import Callable
from typing import Any

import numpy as np

from hotcoco._core.settings import LARGEST_AREA
from hotcoco._data.annotations import default_area
from hotcoco._data.table import Record
from hotcoco._geometry.keypoints import BODY_SHARE

_PYTHONS_OWN = frozenset({int, float, type(None)})
_USUAL = ("float64", "int64", "float32")  # In these, `evaluate` computes as pycocotools does.


def mend(evaluator: Any) -> list[str]:
    """Take all accidents out, and describe those that there were."""
    found = [description for description, remove in _ACCIDENTS.items() if remove(evaluator)]
    for coco in (evaluator.cocoGt, evaluator.cocoDt):
        coco.createIndex()
    return found


def _annotations(coco: Any) -> list[Record]:
    annotations: list[Record] = coco.dataset.get("annotations", [])
    return annotations


def _both_sides(evaluator: Any) -> list[Record]:
    return [*_annotations(evaluator.cocoGt), *_annotations(evaluator.cocoDt)]


def _id_zero(evaluator: Any) -> bool:
    return _renumber(evaluator, lambda ids: 0 in ids)


def _shared_ids(evaluator: Any) -> bool:
    return _renumber(evaluator, lambda ids: len(set(ids)) < len(ids))


def _renumber(evaluator: Any, is_faulty: Callable[[list[Any]], bool]) -> bool:
    sides = [_annotations(coco) for coco in (evaluator.cocoGt, evaluator.cocoDt)]
    faulty = [side for side in sides if is_faulty([annotation["id"] for annotation in side])]
    for side in faulty:
        for number, annotation in enumerate(side, 1):
            annotation["id"] = number
    return bool(faulty)


def _retyped_ids(evaluator: Any) -> bool:
    found = False
    for field, listed in (("image_id", evaluator.cocoGt.imgs), ("category_id", evaluator.cocoGt.cats)):
        by_spelling = {str(each): each for each in listed}
        for annotation in _both_sides(evaluator):
            if annotation[field] not in listed and str(annotation[field]) in by_spelling:
                annotation[field] = by_spelling[str(annotation[field])]
                found = True
    return found


def _unknown_pooled_labels(evaluator: Any) -> bool:
    params, listed = evaluator.params, evaluator.cocoGt.cats
    if params.useCats or not listed or params.catIds != sorted(listed):
        return False
    strays = [each for each in _annotations(evaluator.cocoDt) if each["category_id"] not in listed]
    for each in strays:
        each["category_id"] = max(listed)
    return bool(strays)


def _has_rare_type(value: Any) -> bool:
    numbers = value if isinstance(value, list | tuple) else [value]
    if _PYTHONS_OWN.issuperset(map(type, numbers)):
        return False
    return any(each.dtype.name not in _USUAL for each in numbers if isinstance(each, np.generic | np.ndarray))


def _rare_types(evaluator: Any) -> bool:
    rare = [
        (annotation, field)
        for annotation in _both_sides(evaluator)
        for field in ("bbox", "keypoints", "area", "score")
        if _has_rare_type(annotation.get(field))
        and not (field == "area" and type(annotation[field]) is np.uint32)  # That of a mask is exact.
    ]
    overflowed = [each for each in _annotations(evaluator.cocoDt) if _derived_in_rare_type(each)]
    for annotation, field in rare:
        annotation[field] = np.array(annotation[field], np.float64).tolist()
    for result in overflowed:
        width, height = result["bbox"][2:]
        if "iscrowd" not in result:  # `loadRes` has made its box from its keypoints.
            width, height = np.ptp(np.reshape(result["keypoints"], (-1, 3))[:, :2], axis=0)
        result["area"] = float(width * height)
    return bool(rare)


def _derived_in_rare_type(result: Record) -> bool:
    """Say whether `loadRes` has multiplied out this result's area in such a type."""
    return _has_rare_type(result["area"]) and _has_rare_type(result.get("bbox"))


def _impossible_areas(evaluator: Any) -> bool:
    truth, for_poses = evaluator.cocoGt, evaluator.params.iouType == "keypoints"
    objects = [each for each in _annotations(truth) if not 0 <= each["area"] < np.inf]
    for each in objects:
        share = BODY_SHARE if for_poses and not each.get("segmentation") else 1
        each["area"] = default_area(each, lambda: truth.imgs) * share
    detections = [each for each in _annotations(evaluator.cocoDt) if each["area"] < 0 or each["area"] == np.inf]
    for each in detections:
        each["area"] = np.nan if np.isinf(each["area"]) else 0
    return bool(objects or detections)


def _huge_detections(evaluator: Any) -> bool:
    huge = [each for each in _annotations(evaluator.cocoDt) if each["area"] > LARGEST_AREA]
    for each in huge:
        each["area"] = LARGEST_AREA
    return bool(huge)


def _crowd_flags_as_text(evaluator: Any) -> bool:
    spelled = [each for each in _annotations(evaluator.cocoGt) if each.get("iscrowd") == "0"]
    for each in spelled:
        each["iscrowd"] = 0
    return bool(spelled)


def _cell(evaluator: Any, image: Any, category: Any) -> tuple[list[Record], list[Record]]:
    """Give a cell's objects, and its detections in the order of its matrix."""
    params = evaluator.params
    categories = [category] if params.useCats else params.catIds
    objects, detections = (
        [each for category in categories for each in cells[image, category]]
        for cells in (evaluator._gts, evaluator._dts)
    )
    order = np.argsort([-each["score"] for each in detections], kind="stable")
    return objects, [detections[at] for at in order[: params.maxDets[-1]]]


def _pooled_poses(evaluator: Any) -> bool:
    if evaluator.params.iouType != "keypoints" or evaluator.params.useCats:
        return False
    compare = type(evaluator).computeOks

    def compare_pooled(image: Any, category: Any) -> Any:
        objects, detections = _cell(evaluator, image, category)
        cell = {"_gts": {(image, category): objects}, "_dts": {(image, category): detections}}
        return compare(types.SimpleNamespace(params=evaluator.params, **cell), image, category)

    evaluator.computeOks = compare_pooled
    return True


def _nans(evaluator: Any) -> bool:
    iou_type = evaluator.params.iouType

    def is_void(annotation: Record) -> bool:
        has_void_box = iou_type == "bbox" and not np.isfinite(annotation["bbox"]).all()
        return bool(has_void_box or ("score" in annotation and np.isnan(annotation["score"])))

    sides = _annotations(evaluator.cocoGt), _annotations(evaluator.cocoDt)
    numbers = [
        number for side in sides for each in side for number in each.get(iou_type, ())
    ]  # No field is named segm.
    if np.isfinite([*numbers, *(each["score"] for each in sides[1])]).all():
        return False
    method = "computeOks" if iou_type == "keypoints" else "computeIoU"
    compare = getattr(evaluator, method)

    def compare_numbers(image: Any, category: Any) -> Any:
        matrix = compare(image, category)
        if len(matrix):
            objects, detections = _cell(evaluator, image, category)
            matrix[np.isnan(matrix)] = -np.inf
            matrix[[is_void(each) for each in detections]] = -np.inf
            matrix[:, [is_void({**each, "score": 0}) for each in objects]] = -np.inf
        return matrix

    setattr(evaluator, method, compare_numbers)
    return True


# What pycocotools and COCOeval do, and `evaluate` does not. A later one may build on an earlier.
_ACCIDENTS: dict[str, Callable[[Any], bool]] = {
    "annotations share an id, so the last of them is scored in the place of all": _shared_ids,
    "an annotation has id 0, so its match counts as a miss": _id_zero,
    'an id has another type than in the lists, as "2" for 2, so its annotation is left out': _retyped_ids,
    "a detection of an unknown category is left out although categories are ignored": _unknown_pooled_labels,
    "numbers have a NumPy type that rounds or overflows": _rare_types,
    "an area is negative or not finite, so its annotation is ignored": _impossible_areas,
    "an area is above 1e10, so its false positive is ignored": _huge_detections,
    'iscrowd is the text "0", so its object is ignored': _crowd_flags_as_text,
    "poses are not compared when categories are ignored": _pooled_poses,
    "a NaN can be a match": _nans,
}
