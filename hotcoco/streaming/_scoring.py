"""From one batch to its outcomes, through the one pipeline. Nothing here changes an evaluator's images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.matching import MatchTable
from hotcoco._core.selection import select
from hotcoco._inputs import as_value_errors, sorted_ids
from hotcoco._options import relabel
from hotcoco._protocols import pipeline
from hotcoco.streaming import _batch
from hotcoco.streaming._batch import Annotations
from hotcoco.streaming._ground_truth import KeptGroundTruth
from hotcoco.streaming._keys import Key
from hotcoco.streaming._mistakes import Mistakes
from hotcoco.streaming._setup import Setup
from hotcoco.streaming._table import ArrayTable


class Image(NamedTuple):
    key: Key
    prediction: Annotations
    target: Annotations | None  # None where `gt` has the objects.
    fingerprint: int


def read_images(predictions: Any, targets: Any, setup: Setup, gt: KeptGroundTruth | None) -> list[Image]:
    """Those images of a batch that the options chose."""
    predictions, targets = _batch.as_dicts("predictions", predictions), _batch.as_dicts("targets", targets)
    if len(predictions) != len(targets):
        raise ValueError(
            f"there are {len(predictions)} predictions but {len(targets)} targets: give one for each image"
        )
    keys = _batch.read_keys(targets, needs_ids=gt is not None or setup.chosen_images is not None)
    images = []
    with np.errstate(all="ignore"):
        for key, prediction, target in zip(keys, predictions, targets, strict=True):
            if gt is not None:
                gt.require_image(key)
            if setup.chosen_images is None or key in setup.chosen_images:
                truth = None if gt is not None else _batch.read_target(target, key, setup)
                fingerprint = 0 if truth is None else truth.fingerprint()
                images.append(Image(key, _batch.read_prediction(prediction, key, setup), truth, fingerprint))
    if setup.iou_type == "segm":
        for image in images:
            _require_one_mask_size(image, gt)
    return images


def _require_one_mask_size(image: Image, gt: KeptGroundTruth | None) -> None:
    truths, found = [] if image.target is None else image.target.rles, image.prediction.rles
    size = gt.mask_size(image.key) if gt is not None else truths[0]["size"] if truths else None
    _batch.require_mask_size(image.key, "target", truths, size, "the first")
    if size is not None:
        _batch.require_mask_size(image.key, "prediction", found, size, "the ground truth")
    elif found:
        _batch.require_mask_size(image.key, "prediction", found, found[0]["size"], "the first")


def fixed_categories(setup: Setup, gt: KeptGroundTruth | None) -> list[Any] | None:
    """The categories to score, in the order that decides ties, or None if they are whichever turn up."""
    chosen = setup.rules.category_ids
    if gt is not None:
        return gt.category_ids
    return chosen if chosen is None or setup.rules.settings.class_agnostic else sorted_ids(chosen)


def score(
    images: Sequence[Image], setup: Setup, gt: KeptGroundTruth | None, mistakes: Mistakes
) -> tuple[MatchTable, list[Any]]:
    """The outcomes of one or more distinct images, and the categories that they are over."""
    keys, categories = [image.key for image in images], fixed_categories(setup, gt)
    predictions = _batch.table_of("prediction", {image.key: image.prediction for image in images})
    predictions = _relabelled(_batch.with_areas(predictions), setup)
    if setup.iou_type == "bbox":
        mistakes.warn_of_boxes(predictions, "box_format", setup.box_format)
    if gt is not None:
        mistakes.warn_of_unknown_categories(predictions, gt.categories)
        truths, categories = gt.select(keys), gt.category_ids
    else:
        targets = _batch.table_of("target", {image.key: image.target for image in images if image.target})
        mistakes.warn_of_boxes(targets, "target_box_format", setup.target_box_format)
        if categories is None:
            categories = sorted_ids({*targets.categories.ids, *predictions.categories.ids} - {None})
            mistakes.warn_of_retyped_labels(predictions, targets.categories.code_of)
        truths = select(targets, keys, categories, dict)
    detections = select(predictions, keys, categories, truths.images)
    with as_value_errors():
        return pipeline.run(setup.rules, truths, detections, len(keys), len(categories))[0], categories


def _relabelled(table: ArrayTable, setup: Setup) -> ArrayTable:
    category_map = setup.category_map
    if category_map is None:
        return table

    def category_of(label: Any) -> Any:
        try:
            return relabel(category_map, label)
        except ValueError as error:
            raise ValueError(f"{table.describe(table.categories.first_row_of(label))}, 'labels': {error}") from None

    return table.replaced(category_id=table.categories.renamed(category_of))
