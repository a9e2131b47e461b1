"""Input of any format as the dicts that pycocotools reads."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from hotcoco._core.selection import select
from hotcoco._core.settings import Settings
from hotcoco._core.sides import stated_areas
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Record
from hotcoco._protocols.settings import fitted_to, read_options, settings_for, split_options
from hotcoco._utils.errors import ContradictionError
from hotcoco.io.internal import is_path, readers, records_of

_DIFFICULT = "difficult in its own format"  # In COCO's format, a field named `difficult` means nothing.


class Inputs(NamedTuple):
    """What both libraries get."""

    gt: Any
    dt: Any
    options: dict[str, Any]  # Those that say how to score.
    converted_from: tuple[str, ...] = ()  # The formats of the two sides, unless both are COCO's as they stand.
    has_areas: bool = True  # Fractions of an image give none.


def as_coco(gt: object, dt: object, iou_type: str, options: Mapping[str, Any]) -> Inputs:
    """Leave COCO's own JSON as it is, so that each library reads it. Convert all else, as `evaluate` reads it."""
    scoring, reading = split_options(options)
    settings = settings_for("coco", iou_type, scoring)
    try:
        truth, found = readers.read_inputs(gt, dt, read_options(settings, reading))
        settings = fitted_to(truth, settings, scoring)
    except ContradictionError:  # pycocotools may score it all the same.
        return Inputs(gt, dt, scoring)
    formats = truth.origin.format, found.origin.format
    if formats == ("coco", "coco") and not reading and not _needs_reading(gt) and not _needs_reading(dt):
        return Inputs(gt, dt, scoring)

    classes = found.annotations.categories.ids if settings.category_map is None else ()
    truth = readers.with_labels_of(truth, found.annotations.images.ids, classes)
    if iou_type == "keypoints" and scoring.get("sigmas") is None:
        scoring["sigmas"] = truth.defaults.get("sigmas")
    gt, dt = (_document(side, truth, settings) for side in (truth, found))
    return Inputs(gt, dt, scoring, formats, truth.in_pixels)


def _needs_reading(source: Any) -> bool:
    return isinstance(source, Dataset) or (is_path(source) and os.path.isdir(source))


def _document(side: Dataset, truth: Dataset, settings: Settings) -> dict[str, Any]:
    """Give a whole dataset for results too, since `loadRes` takes no polygons."""
    table = side.annotations
    selection = select(table, table.images.ids, table.categories.ids, lambda: truth.images, may_shrink=False)
    areas = stated_areas(selection, selection.rows, settings).tolist()
    annotations = records_of(table)
    has_own_ids = side is truth and side.origin.format == "coco"  # pycocotools' score depends on them.
    for row, annotation in enumerate(annotations):
        if not has_own_ids or "id" not in annotation:
            annotation["id"] = row + 1
        annotation |= {"area": areas[row], "iscrowd": annotation.get("iscrowd", 0)}
        if annotation.pop("difficult", 0) and side.origin.format != "coco":
            annotation[_DIFFICULT] = True
        _complete(annotation, settings.geometry.name)
    return {
        "images": [{**image, "id": key} for key, image in truth.images.items()],
        "categories": [{**category, "id": key} for key, category in truth.categories.items()],
        "annotations": annotations,
    }


def _complete(annotation: Record, iou_type: str) -> None:
    """Add what `loadRes` would, and what only COCO's files state."""
    if iou_type == "segm" and "segmentation" not in annotation and "bbox" in annotation:
        x, y, width, height = annotation["bbox"]
        annotation["segmentation"] = [[x, y, x, y + height, x + width, y + height, x + width, y]]
    if iou_type == "keypoints" and "keypoints" in annotation:
        annotation.setdefault("num_keypoints", sum(flag > 0 for flag in annotation["keypoints"][2::3]))


def ignore_difficult(evaluator: Any) -> list[str]:
    """Let pycocotools' evaluator ignore the objects that are difficult. Like `mend`, say so if there are any."""
    difficult = [each for each in evaluator.cocoGt.anns.values() if _DIFFICULT in each]
    if not difficult:
        return []
    prepare = evaluator._prepare

    def prepare_and_ignore() -> None:
        prepare()
        for each in difficult:
            each["ignore"] = True

    evaluator._prepare = prepare_and_ignore
    return ["a difficult object counts, since COCO's format has none"]
