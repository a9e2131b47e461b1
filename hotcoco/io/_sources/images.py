"""Image files: finding them, and reading their sizes from their headers."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from hotcoco._data import units
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import note_inputs
from hotcoco.io._names import IMAGE_SUFFIXES, stem_of
from hotcoco.io._sources.folders import files_in
from hotcoco.io._sources.lines import stem_of_file

_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)  # EXIF's tag, and its values that swap width and height.


def images_in(folder: FilePath) -> list[str]:
    return files_in(folder, tuple(IMAGE_SUFFIXES), recursive=True)


def by_stem(paths: Iterable[str]) -> dict[str, str]:
    """Index files by the stem that stands for their image."""
    found: dict[str, str] = {}
    for path in paths:
        if found.setdefault(stem := stem_of_file(path), path) != path:
            raise InputError(f"{found[stem]} and {path} have the same stem, which is what names an image. Rename one")
    return found


def image_records(paths: Mapping[Any, str]) -> dict[Any, Record]:
    """Make COCO's record for each image file, with the size at which it is shown."""
    pillow = import_extra("PIL.Image", "formats") if paths else None
    note_inputs(list(paths.values()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of large images and damaged EXIF data. No pixel is decoded.
        sizes = {each: _size(pillow, path) for each, path in paths.items()}
    return {
        each: {"id": each, "file_name": os.path.basename(paths[each]), "width": width, "height": height}
        for each, (width, height) in sizes.items()
    }


def _size(pillow: Any, path: str) -> tuple[int, int]:
    with open(path, "rb") as file:
        try:
            try:
                image = pillow.open(file)
            except pillow.DecompressionBombError:  # Aerial images are past Pillow's limit, which is about decoding.
                file.seek(0)
                image = pillow.OPEN[pillow.registered_extensions()[os.path.splitext(path)[1].lower()]][0](file)
            is_turned = "exif" in image.info and image.getexif().get(_ORIENTATION) in _TURNED
        except (OSError, SyntaxError, ValueError, KeyError):
            raise InputError(f"{path} is not an image whose size can be read. Replace it, or remove it") from None
    return (image.height, image.width) if is_turned else (image.width, image.height)


def with_image_sizes(dataset: Dataset, folder: FilePath) -> Dataset:
    """Give the images that state no size that of their file in `folder`, and the coordinates in pixels."""
    listed = dataset.images or {each: {"id": each} for each in dataset.annotations.images.ids}
    lacking = {
        each: stem_of(record.get("file_name", each)) for each, record in listed.items() if units.size_of(record) is None
    }
    if not lacking:
        return dataset
    stems = set(lacking.values())
    files = by_stem(path for path in images_in(folder) if stem_of_file(path) in stems)
    if (missing := sorted(stems - files.keys())) and not dataset.in_pixels:
        raise InputError(
            f"{os.fsdecode(folder)} lacks {len(missing)} of the {len(listed)} images of {dataset.name}, "
            f"such as {missing[0]!r}"
        )
    found = image_records({each: files[stem] for each, stem in lacking.items() if stem in files})
    images = {
        each: found[each] | record | {key: found[each][key] for key in ("width", "height")} if each in found else record
        for each, record in listed.items()
    }
    return dataclasses.replace(units.in_pixels(dataset, images), images=images)
