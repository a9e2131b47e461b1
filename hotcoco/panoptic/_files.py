"""COCO's panoptic format: a JSON file that lists each image's segments, and a folder of PNG label maps."""

import contextlib
import os
import re
from collections.abc import Collection, Container, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.segments import read_segments
from hotcoco._kernels.panoptic.segment_json import lift_segments
from hotcoco._kernels.panoptic.segments import Runs
from hotcoco._utils.errors import InputError, InputTypeError, concerning, warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.progress import map_images
from hotcoco.io.internal import Png, name_of, parse_json, read_bytes, read_pair, require_decoder
from hotcoco.panoptic._checks import check_file_names, conflicting_categories, empty_side, renumbered_categories
from hotcoco.panoptic._tally import Category, ImageMatches, match_image, read_categories, totals_of

PanopticJson: TypeAlias = FilePath | Mapping[str, object]


class Annotation(NamedTuple):
    """One side of one image."""

    image_id: str | int | float
    png: str
    segments: NDArray[np.void]
    listed_in: str

    def __str__(self) -> str:
        return f"{self.png} (image {self.image_id!r} of {self.listed_in})"


class _Document(NamedTuple):
    """A parsed JSON file. If there is `segments`, each `segments_info` is an index into it."""

    name: str
    contents: object
    segments: list[NDArray[np.void]] | None = None


Pairs: TypeAlias = list[tuple[Annotation, Annotation]]
"""Each ground-truth annotation with its prediction."""


def read_dataset(
    gt: PanopticJson, pred: PanopticJson, gt_folder: FilePath | None, pred_folder: FilePath | None, *, strict: bool
) -> tuple[dict[int, Category], Pairs]:
    """Read the two files. Only if `strict`, refuse those that have no one meaning: panopticapi scores them."""
    require_decoder("panoptic")
    with collection_paused():
        document = _load(gt, "the ground truth")
        listed_categories = _list_field(document, "categories")
        with concerning(document.name):
            categories = read_categories(listed_categories)
        truths = _annotations(document, _folder(gt, gt_folder, "gt"))
        del document  # One parsed file at a time is in memory.
        document = _load(pred, "the predictions")
        predictions = _annotations(document, _folder(pred, pred_folder, "pred"))
    pairs = _pair(truths, predictions, document.name)
    if contradiction := conflicting_categories(categories, document.contents, document.name) or _listed_twice(truths):
        if strict:
            raise InputError(contradiction)
        warn(contradiction)
    return categories, pairs


def match_as_panopticapi(
    gt: PanopticJson, pred: PanopticJson, gt_folder: FilePath | None, pred_folder: FilePath | None
) -> tuple[dict[int, Category], list[ImageMatches]]:
    """Match every entry of the ground truth, for the drop-ins."""
    categories, pairs = read_dataset(gt, pred, gt_folder, pred_folder, strict=False)
    return categories, match_pairs(pairs, categories)


def _load(source: PanopticJson, role: str) -> _Document:
    if isinstance(source, Mapping):
        return _Document(role, source)
    if not isinstance(source, str | bytes | os.PathLike):
        raise InputTypeError(f"{role} must be a path or a dict in COCO's panoptic format, not {type(source).__name__}")
    name, text = name_of(source), read_bytes(source)
    if lifted := lift_segments(text):
        with contextlib.suppress(InputError):  # Its message should count the lines of the whole text.
            return _Document(name, parse_json(name, lifted[0]), lifted[1])
    return _Document(name, parse_json(name, text))


def _list_field(document: _Document, field: str) -> list[object]:
    values = document.contents.get(field) if isinstance(document.contents, Mapping) else None
    if not isinstance(values, list):
        raise InputError(f'{document.name}: expected a JSON object with a list of "{field}"')
    return values


def _folder(source: PanopticJson, folder: FilePath | None, side: str) -> str:
    if folder is None:
        if isinstance(source, Mapping):
            raise InputError(f"{side}_folder is needed when {side} is not a path")
        folder = re.sub(r"\.json(\.gz)?$", "", os.fspath(source), flags=re.IGNORECASE)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"{folder} is not a folder: name the PNGs' folder with {side}_folder (--{side}-folder)")
    return os.fspath(folder)


def _annotations(document: _Document, folder: str) -> list[Annotation]:
    name, annotations, repeats = document.name, [], []
    for position, record in enumerate(_list_field(document, "annotations")):
        with concerning(f"{name}: annotations[{position}]"):
            annotation, has_repeat = _annotation(record, document, folder)
        annotations.append(annotation)
        if has_repeat:
            repeats.append(position)
    if repeats:
        warn(
            f"{name}: annotations[{repeats[0]}] lists a segment's id twice, and only the last entry is scored. "
            f"Give each segment of an image its own id. Images with such a flaw: {len(repeats)}"
        )
    return annotations


def _annotation(record: object, document: _Document, folder: str) -> tuple[Annotation, bool]:
    """Read an annotation, and tell whether it lists a segment twice."""
    fields: Mapping[str, Any] = record if isinstance(record, Mapping) else {}
    for field in ("image_id", "segments_info", "file_name"):
        if field not in fields:
            raise InputError(f'"{field}" is missing, so this is not a panoptic annotation')
    image_id, file_name = fields["image_id"], fields["file_name"]
    if not isinstance(image_id, str | int | float | np.number):
        raise InputError(f'"image_id" must be a number or a string, not {image_id!r}')
    if not isinstance(file_name, str | os.PathLike) or "\0" in str(file_name):
        raise InputError(f'"file_name" must be a string that names a file, not {file_name!r}')
    listed = fields["segments_info"]
    segments = document.segments[listed] if document.segments else read_segments(listed, "segments_info")
    annotation = Annotation(fields["image_id"], os.path.join(folder, file_name), segments, document.name)
    return annotation, not document.segments and len(segments) < len(listed)


def _pair(truths: list[Annotation], predictions: list[Annotation], pred_name: str) -> Pairs:
    by_image = {prediction.image_id: prediction for prediction in predictions}
    if missing := [truth for truth in truths if truth.image_id not in by_image]:
        others = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        unpaired = by_image.keys() - {truth.image_id for truth in truths}
        example = next((f". It has image {key!r} instead" for key in by_image if key in unpaired), "")
        raise InputError(f"{pred_name} has no prediction for {missing[0]}{others}{example}")
    if repeat := _listed_twice(predictions):
        warn(f"{repeat}. Only the last entry is scored")
    pairs = [(truth, by_image[truth.image_id]) for truth in truths]
    check_file_names([(truth.png, prediction.png) for truth, prediction in pairs], pred_name)
    return pairs


def _listed_twice(annotations: list[Annotation]) -> str | None:
    last = {annotation.image_id: annotation for annotation in annotations}
    for annotation in annotations:
        if last[annotation.image_id] is not annotation:
            return f"{annotation.listed_in} lists image {annotation.image_id!r} more than once: remove the repeats"
    return None


def match_pairs(pairs: Pairs, categories: Collection[int]) -> list[ImageMatches]:
    """Match the images on all cores, and give one warning at most."""
    images = list(map_images(lambda pair: _match_files(*pair, categories), pairs, "Matching"))
    flaws = [f"{truth}: {image.warning}" for (truth, _), image in zip(pairs, images, strict=True) if image.warning]
    totals = totals_of((image.outcomes for image in images), categories)
    mislabelled = (pair for image in images for pair in image.mislabelled)
    if flaws:
        warn(f"{flaws[0]}. Images with such a flaw: {len(flaws)}")
    elif message := empty_side(totals) or renumbered_categories(totals, mislabelled):
        warn(message)
    return images


def _match_files(truth: Annotation, prediction: Annotation, categories: Container[int]) -> ImageMatches:
    """Decode one image's two PNGs, and match their segments."""
    gt_png, pred_png = read_pair(truth.png, prediction.png)
    overlaps = _runs(gt_png).overlaps(_runs(pred_png))
    with concerning(f"{prediction} against {truth.png}"):
        return match_image(truth.segments, prediction.segments, overlaps, categories)


def _runs(png: Png) -> Runs:
    if not png.has_colour or png.bit_depth > 8:
        raise InputError(f"{png.path} is greyscale or 16-bit. Save it as 8-bit RGB, with id = R + 256 G + 65536 B")
    return Runs(png.colours())
