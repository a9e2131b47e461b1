"""From one batch to its match table, through the one driver. Nothing here changes an evaluator's images."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._checks import Checker
from hotcoco._checks.evidence import Evidence
from hotcoco._core import limits, pipeline
from hotcoco._core.match_table import MatchTable
from hotcoco._core.selection import chosen_categories, select
from hotcoco._core.settings import NO_LIMIT
from hotcoco._core.sides import with_known_labels
from hotcoco._data.dataset import ReadOptions
from hotcoco._data.results import id_type_mismatch_note
from hotcoco._data.table import Record, Rows, sorted_ids
from hotcoco._family.ledger import Key, is_unnamed, name_of, unnamed_keys
from hotcoco._utils.errors import InputError
from hotcoco.io.internal import Annotations, ImageIndex, ImageName, batches, is_library_object, relabelled
from hotcoco.streaming._config import StreamConfig
from hotcoco.streaming._ground_truth import AbsentGroundTruth, KeptGroundTruth

# Stored fingerprints cover these even where they are all 0, and under VOC's rules, which also read `ignore`,
# `difficult` too. Any other field that is all 0 is left out, so that a protocol can come to read one more.
_ALWAYS_FINGERPRINTED = ("keypoints", "num_keypoints", "bbox", "area", "iscrowd")


class _FromObject(dict[str, Any]):
    """The arrays of another library's object, with the `path` of its image if it has one."""


class BatchImage(NamedTuple):
    key: Key
    prediction: Annotations
    target: Annotations | None  # None where `gt` has the objects.
    fingerprint: int
    video: Record  # What its target adds to its record.


class ScoredBatch(NamedTuple):
    inputs: pipeline.MatchInputs
    table: MatchTable
    categories: list[Any]  # What the table's are positions in.
    first_gt_row: Rows  # Of each image.
    first_dt_row: Rows


def read_images(predictions: Any, targets: Any, config: StreamConfig, gt: KeptGroundTruth | None) -> list[BatchImage]:
    """Read those images of a batch that the options chose."""
    categories = {} if gt is None or config.settings.category_map is not None else gt.categories
    predictions = _as_dicts("predictions", predictions, config.reading, categories)
    targets = _as_dicts("targets", targets, config.reading, {})
    if len(predictions) != len(targets):
        raise InputError(
            f"there are {len(predictions)} predictions but {len(targets)} targets: give one for each image"
        )
    needs_ids, options, images = gt is not None or config.chosen_images is not None, config.reading, []
    keys = batches.read_image_ids(targets, options, is_truth=True, required=needs_ids) or unnamed_keys(len(targets))
    are_objects = bool(predictions) and isinstance(predictions[0], _FromObject)
    if are_objects:
        _name_images(predictions, keys, targets, gt)
    predictions = _in_order_of(keys, predictions, targets, options)
    with np.errstate(all="ignore"):
        for key, prediction, target in zip(keys, predictions, targets, strict=True):
            if gt is not None:
                gt.require_image(key)
            if config.chosen_images is None or key in config.chosen_images:
                truth = None if gt is not None else batches.read_target(target, name_of(key), options)
                found = batches.read_prediction(prediction, name_of(key), options)
                fingerprint = 0 if truth is None else _fingerprint(truth)
                images.append(BatchImage(key, found, truth, fingerprint, batches.read_video(target)))
    if config.settings.category_map is None and not config.settings.class_agnostic:
        _require_one_kind_of_label(images, gt, has_names=are_objects and gt is not None)
    for image in images:
        if "segmentation" in image.prediction.fields:
            _require_one_mask_size(image, gt)
        if config.settings.protocol.limit.rises and config.settings.category_ids is not None:
            _require_within_limit(image, config.settings.max_dets[-1])
    return images


def _as_dicts(name: str, given: Any, options: ReadOptions, categories: Mapping[Any, Record]) -> list[Any]:
    """Give a dict of arrays for each image, also where another library's objects stand for them."""
    given = list(given) if isinstance(given, Iterator) else given
    if isinstance(given, list | tuple) and given and is_library_object(given[0]):
        from hotcoco.io.internal import as_arrays

        arrays = (as_arrays(each, options, f"image {at} of the batch", categories) for at, each in enumerate(given))
        return list(map(_FromObject, arrays))
    return batches.as_dicts(name, given, options)


def _name_images(predictions: list[Any], keys: Sequence[Key], targets: list[Any], gt: KeptGroundTruth | None) -> None:
    """Give each of Ultralytics' `Results` the id of the image that its path names, where the images have names."""
    records = gt.images if gt is not None else {key: _file_of(each) for key, each in zip(keys, targets, strict=True)}
    index = gt.image_index if gt is not None else ImageIndex(records)
    for key, prediction in zip(keys, predictions, strict=True):
        has_file_name = bool(records.get(key, {}).get("file_name"))
        if "path" not in prediction or not (has_file_name or isinstance(key, str)):
            continue
        found = index.find(ImageName.of(key, {"file_name": prediction["path"]}), has_folders=True)
        if len(found) == 1 and not is_unnamed(key):
            prediction["image_id"] = found[0]
        elif key not in found and (has_file_name or found):
            own = ImageName.of(key, records.get(key, {}))
            raise InputError(f"the prediction for {prediction['path']!r} is beside the target for {own}, another file")


def _file_of(target: Any) -> Record:
    return {"file_name": target.get("file_name")}


def _in_order_of(keys: Sequence[Key], predictions: list[Any], targets: list[Any], options: ReadOptions) -> list[Any]:
    """Pair each prediction that names its image with that image's target."""
    named = [at for at, each in enumerate(predictions) if each.get("image_id") is not None]
    if not named or targets[0].get("image_id") is None:
        return predictions
    ids = batches.read_image_ids([predictions[at] for at in named], options, is_truth=False, required=True) or []
    claimed = dict(zip(named, ids, strict=True))
    astray = [at for at in named if str(claimed[at]) != str(keys[at])]
    by_image = {str(claimed[at]): predictions[at] for at in astray}
    if len(by_image) < len(astray) or by_image.keys() != {str(keys[at]) for at in astray}:
        raise InputError(
            f"the prediction at index {astray[0]} of the batch is for {name_of(claimed[astray[0]])}, but its target is "
            f"{name_of(keys[astray[0]])}. A batch's predictions and targets must be for the same images"
        )
    return [by_image[str(keys[at])] if at in astray else each for at, each in enumerate(predictions)]


def _fingerprint(target: Annotations) -> int:
    """Give a checksum that is the same for the same values, whatever types they came in."""
    always = (*_ALWAYS_FINGERPRINTED, "difficult") if "ignore" in target.fields else _ALWAYS_FINGERPRINTED
    objects = [each for values in target.fields.values() if isinstance(values, list) for each in values]
    arrays = [
        values
        for field, values in target.fields.items()
        if not isinstance(values, list) and (field in always or values.any())
    ]
    numbers = np.concatenate([np.empty(0), *arrays], axis=None, dtype="<f8")
    numbers += 0.0  # -0.0 becomes 0.0.
    return zlib.crc32(repr((target.labels, objects)).encode(), zlib.crc32(numbers.data))


def _require_one_kind_of_label(images: Sequence[BatchImage], gt: KeptGroundTruth | None, *, has_names: bool) -> None:
    """Refuse numbers on one side and words on the other. Where classes were joined by names, a word is just another."""
    predicted = [image.prediction.labels[0] for image in images if image.prediction.labels]
    true = [image.target.labels[0] for image in images if image.target and image.target.labels]
    classes = true if gt is None else gt.categories
    if not predicted or not classes:
        return
    if _never_match(predicted, classes) or (not has_names and _never_match(classes, predicted)):
        raise InputError(
            f"the predictions have labels such as {predicted[0]!r}, and the ground truth has classes such as "
            f"{next(iter(classes))!r}. Say which is which with category_map, or number the names of a gt with names="
        )


def _never_match(numbers: Collection[Any], words: Collection[Any]) -> bool:
    are_words = all(isinstance(each, str) and not each.isdecimal() for each in words)
    return are_words and not any(isinstance(each, str) for each in numbers)


def _require_within_limit(image: BatchImage, limit: int) -> None:
    """A limit cannot rise later for chosen categories, since the others' detections use it up and are not kept."""
    count = 0 if image.target is None else np.count_nonzero(image.target.fields["iscrowd"] == 0)
    if count > limit:
        raise InputError(
            f"{name_of(image.key)} has {count:,} objects, so the limit of {limit} detections must rise, which it "
            "cannot do with category_ids alone. Give max_dets the most objects that an image has, or give gt"
        )


def _require_one_mask_size(image: BatchImage, gt: KeptGroundTruth | None) -> None:
    truths = [] if image.target is None else image.target.fields["segmentation"]
    size = None if gt is None else gt.mask_size(image.key)
    for side, rles in ("target", truths), ("prediction", image.prediction.fields["segmentation"]):
        source = "the first" if size is None else "the ground truth"
        for rle in rles:
            size = size or rle["size"]
            if rle["size"] != size:
                raise InputError(
                    f"{name_of(image.key)}, the {side}'s 'masks': one has the size {rle['size']}, but {source} has "
                    f"{size}. Resize the masks to their image."
                )


def fixed_categories(config: StreamConfig, gt: KeptGroundTruth | AbsentGroundTruth | None) -> list[Any] | None:
    """List the categories to score, in the order that decides ties. None if they are whichever turn up."""
    chosen = config.settings.category_ids
    if gt is not None:
        return gt.category_ids
    return None if chosen is None else chosen_categories((), chosen, config.settings.class_agnostic)


def require_one_spelling(predicted: Collection[Any], true: Collection[Any]) -> None:
    """Refuse "1" beside the targets' 1. Without `gt` any label is a class, and batches do not show all classes."""
    if len({*map(type, predicted), *map(type, true)}) < 2:
        return
    for label in set(predicted).difference(true):
        if note := id_type_mismatch_note(label, true):
            raise InputError(f"a prediction has the label {label!r}, which the ground truth lacks{note}")


def score(
    images: Sequence[BatchImage], config: StreamConfig, gt: KeptGroundTruth | None, checker: Checker
) -> ScoredBatch:
    """Match one or more distinct images."""
    keys, categories, settings = [image.key for image in images], fixed_categories(config, gt), config.settings
    found = batches.table_of({image.key: image.prediction for image in images}, name_of, config.reading, is_truth=False)
    predictions = relabelled(found, settings.category_map, "labels")
    if gt is not None:
        truths, categories = gt.select(keys), gt.category_ids
        predictions = with_known_labels(predictions, gt.categories, settings)
    else:
        targets = batches.table_of(
            {image.key: image.target for image in images if image.target}, name_of, config.reading, is_truth=True
        )
        require_one_spelling(predictions.categories.ids, targets.categories.ids + (categories or []))
        if categories is None:
            categories = sorted_ids({*targets.categories.ids, *predictions.categories.ids} - {None})
        truths = select(targets, keys, categories, dict)
    detections = select(predictions, keys, categories, truths.images)
    if settings.protocol.limit.rises:  # Only `compute` can know how far.
        settings = limits.with_limit(settings, NO_LIMIT if settings.category_ids is None else settings.max_dets[-1])
    inputs, table = pipeline.run(truths, detections, settings, (len(keys), len(categories)))
    known = None if gt is None else gt.categories
    checker.run(Evidence(truths, detections, inputs, table, categories, known, is_whole=False))
    positions = np.arange(len(keys), dtype=np.int32)
    first_rows = (side.image.searchsorted(positions).astype(np.int32) for side in (truths, detections))
    return ScoredBatch(inputs, table, categories, *first_rows)
