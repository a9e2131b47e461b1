"""COCO's panoptic format: a JSON file that lists each image's segments, and a folder of PNG label maps."""

import os
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._io.files import FilePath, read_json
from hotcoco._io.segments import read_segments
from hotcoco._kernels.panoptic.segments import count_overlaps
from hotcoco._utils.errors import import_extra, warn
from hotcoco.panoptic._tally import Category, ImageMatches, match_image, read_categories

Source: TypeAlias = FilePath | Mapping[str, Any]


class Annotation(NamedTuple):
    """One side of one image."""

    image_id: Any
    png: str
    segments: NDArray[np.void]
    listed_in: str

    def __str__(self) -> str:
        return f"{self.png} (image {self.image_id!r} of {self.listed_in})"


def read_dataset(
    gt: Source, pred: Source, gt_folder: FilePath | None, pred_folder: FilePath | None
) -> tuple[dict[int, Category], list[tuple[Annotation, Annotation]]]:
    """The categories, and each ground-truth annotation with its prediction."""
    gt_name, gt_document = _load(gt, "the ground truth")
    try:
        categories = read_categories(_list_field(gt_document, "categories"))
    except ValueError as error:
        raise ValueError(f"{gt_name}: {error}") from None
    truths = _annotations(gt_document, gt_name, _folder(gt, gt_folder, "gt"))
    del gt_document  # One parsed file at a time is in memory.
    pred_name, pred_document = _load(pred, "the predictions")
    predictions = _annotations(pred_document, pred_name, _folder(pred, pred_folder, "pred"))
    return categories, _pair(truths, predictions, pred_name)


def _load(source: Source, role: str) -> tuple[str, Any]:
    return (role, source) if isinstance(source, Mapping) else (os.fspath(source), read_json(source))


def _list_field(document: object, field: str) -> list[Any]:
    values = document.get(field) if isinstance(document, Mapping) else None
    if not isinstance(values, list):
        raise ValueError(f'expected a JSON object with a list of "{field}"')
    return values


def _folder(source: Source, folder: FilePath | None, side: str) -> str:
    if folder is None:
        if isinstance(source, Mapping):
            raise ValueError(f"{side}_folder is needed when {side} is not a path")
        folder = re.sub(r"\.json(\.gz)?$", "", os.fspath(source), flags=re.IGNORECASE)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"{folder} is not a folder: name the PNGs' folder with {side}_folder (--{side}-folder)")
    return os.fspath(folder)


def _annotations(document: object, name: str, folder: str) -> list[Annotation]:
    try:
        records = _list_field(document, "annotations")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    annotations = []
    for position, record in enumerate(records):
        try:
            annotations.append(_annotation(record, name, folder))
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name}: annotations[{position}]: {error}") from None
    return annotations


def _annotation(record: Any, name: str, folder: str) -> Annotation:
    for field in ("image_id", "segments_info", "file_name"):
        if not isinstance(record, Mapping) or field not in record:
            raise ValueError(f'"{field}" is missing, so this is not a panoptic annotation')
    if not isinstance(record["image_id"], str | int | float | np.number):
        raise ValueError(f'"image_id" must be a number or a string, not {record["image_id"]!r}')
    if not isinstance(record["file_name"], str | os.PathLike):
        raise ValueError(f'"file_name" must be a string, not {record["file_name"]!r}')
    segments = read_segments(record["segments_info"], "segments_info")
    return Annotation(record["image_id"], os.path.join(folder, record["file_name"]), segments, name)


def _pair(
    truths: list[Annotation], predictions: list[Annotation], pred_name: str
) -> list[tuple[Annotation, Annotation]]:
    by_image = {prediction.image_id: prediction for prediction in predictions}
    if missing := [truth for truth in truths if truth.image_id not in by_image]:
        others = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        raise ValueError(f"{pred_name} has no prediction for {missing[0]}{others}")
    if repeated := [prediction for prediction in predictions if by_image[prediction.image_id] is not prediction]:
        warn(f"{pred_name} lists image {repeated[0].image_id!r} more than once. Only its last entry is scored.")
    return [(truth, by_image[truth.image_id]) for truth in truths]


def match_files(truth: Annotation, prediction: Annotation, categories: Container[int]) -> ImageMatches:
    """Decode one image's two PNGs, and match their segments."""
    gt_colours, pred_colours = _read_png(truth.png), _read_png(prediction.png)
    if gt_colours.shape[:2] != pred_colours.shape[:2]:
        raise ValueError(f"{prediction.png} is {_size(pred_colours)}, but {truth.png} is {_size(gt_colours)}")
    overlaps = count_overlaps(gt_colours, pred_colours, colour=True)
    try:
        return match_image(truth.segments, prediction.segments, overlaps, categories)
    except ValueError as error:
        raise ValueError(f"{prediction} against {truth.png}: {error}") from None


def _read_png(path: str) -> NDArray[np.uint8]:
    """A PNG as RGB or RGBA. The decoder expands a palette."""
    imagecodecs = import_extra("imagecodecs", "panoptic")
    data = Path(path).read_bytes()
    try:
        colours: NDArray[np.uint8] = imagecodecs.png_decode(data)
    except (imagecodecs.PngError, ValueError, MemoryError) as error:
        raise ValueError(f"{path} cannot be read as a PNG: {error}") from None
    if colours.dtype != np.uint8 or colours.ndim != 3 or colours.shape[2] < 3:
        raise ValueError(f"{path} is greyscale or 16-bit. Save it as 8-bit RGB, with id = R + 256 G + 65536 B")
    return colours


def _size(colours: NDArray[np.uint8]) -> str:
    return f"{colours.shape[1]}x{colours.shape[0]} pixels"
