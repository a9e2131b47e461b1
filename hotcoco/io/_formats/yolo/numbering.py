"""What `category_id` means in Ultralytics' predictions.json, and in other results for classes that count from 0."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from hotcoco._data.dataset import ClassKey, Dataset
from hotcoco._data.table import Categorical, Table
from hotcoco._utils.errors import InputError

_COCO_IDS = [each for each in range(1, 91) if each not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_COCO_LISTS = ("val2017.txt", "test-dev2017.txt")  # For these splits, Ultralytics writes COCO's ids.

Numbering = Mapping[Any, int | None]  # The class number of each id.


def class_numbers(dt: Dataset, gt: Dataset, number_of: Numbering, known: Collection[int] | None) -> Categorical:
    """Give each detection's class number, by the first numbering under which all are `known`.

    `number_of` is for the ground truth's ids. Its objects never choose a numbering, but they can stop the run.
    """
    labels = dt.annotations.categories
    numberings = _numberings(dt.annotations, gt, number_of, known)

    def is_class(number: int | None) -> bool:
        return number is not None and (number >= 0 if known is None else number in known)

    possible = [name for name, numbering in numberings.items() if all(map(is_class, numbering.values()))]
    usual, *others = possible or list(numberings)[:1]
    for other in others:
        if fits_better(dt, classes_by_image(gt.annotations, number_of), numberings[other], numberings[usual]):
            raise InputError(
                f"{dt.name}: category_id should be {usual}, but it could also be {other}, which fits {gt.name} "
                "better. Say what each one means with category_map (--category-map)"
            )
    return labels.renamed(numberings[usual].__getitem__)


def _numberings(table: Table, gt: Dataset, number_of: Numbering, known: Collection[int] | None) -> dict[str, Numbering]:
    labels = table.categories.ids
    numberings: dict[str, Numbering] = {"the class number plus 1": {label: int(label) - 1 for label in labels}}
    # Versions up to 8.3.48 wrote the number itself, and no file name.
    if 0 in labels or not len(table) or "file_name" not in table.record(0):
        numberings["the class number"] = {label: int(label) for label in labels}
    if set(labels) <= set(_COCO_IDS) and (known is None or len(known) == len(_COCO_IDS)):
        by_coco: dict[str, Numbering] = {"COCO's own id": {label: _COCO_IDS.index(label) for label in labels}}
        is_coco = str(gt.origin.header.get(gt.origin.split or "")).endswith(_COCO_LISTS)
        numberings = by_coco | numberings if is_coco else numberings | by_coco
    if gt.class_key is ClassKey.ID:
        numberings["the ground truth's id"] = {label: number_of.get(label) for label in labels}
    return numberings


def fits_better(dt: Dataset, objects: set[tuple[Any, int | None]], other: Numbering, usual: Numbering) -> bool:
    """Say whether the `other` numbering finds more of the classes that each image has."""
    by_other, by_usual = (objects & classes_by_image(dt.annotations, each) for each in (other, usual))
    return len(by_other) > len(by_usual)


def classes_by_image(table: Table, numbering: Numbering) -> set[tuple[Any, int | None]]:
    images, classes = table.images, table.categories
    pairs = np.unique(images.codes.astype(np.int64) * len(classes.ids) + classes.codes)
    codes = (divmod(pair, len(classes.ids)) for pair in pairs.tolist())
    return {(images.ids[image], numbering.get(classes.ids[label])) for image, label in codes}
