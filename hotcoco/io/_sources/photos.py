"""Finding and opening the photograph behind an image's record, to draw on it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hotcoco._data.units import size_of
from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import note_inputs
from hotcoco._utils.tables import one_line
from hotcoco.io._sources.images import decodable_image

if TYPE_CHECKING:
    from PIL.Image import Image


def file_name_of(record: Mapping[str, Any]) -> str | None:
    """Give an image's file name. LVIS has only an address, which ends with it."""
    name = record.get("file_name") or str(record.get("coco_url") or "").rpartition("/")[2]
    return str(name) if name else None


def title_of(record: Mapping[str, Any]) -> str:
    return one_line(file_name_of(record) or f"Image {record['id']}")


def photo_folder(folder: FilePath) -> Path:
    if not os.path.isdir(folder):
        raise InputError(f"{os.fspath(folder)} is not a folder: give the folder that holds the images")
    return Path(os.path.realpath(folder))


def find_photo(folder: Path, record: Mapping[str, Any]) -> Path | None:
    """Find a record's file in a `photo_folder`. A name or a link that leads outside it finds nothing."""
    name = (file_name_of(record) or "").replace("\\", "/")
    try:
        path = Path(os.path.realpath(folder / name, strict=True))  # Otherwise it stops following links at a loop.
    except (ValueError, OSError):  # No file has this name.
        return None
    if not path.is_relative_to(folder) or not os.path.isfile(path):
        return None
    note_inputs([path])
    return path


def read_photo(path: Path, record: Mapping[str, Any], extra: str) -> Image:
    """Read a file as RGB, turned as its camera asks, unless the record's size shows that it was labelled unturned."""
    pillow, operations = import_extra("PIL.Image", extra), import_extra("PIL.ImageOps", extra)
    try:
        with open(path, "rb") as file:
            stored = decodable_image(pillow, file)
            turned = operations.exif_transpose(stored)
            photo: Image = stored.copy() if stored.size == size_of(record) != turned.size else turned
    except (OSError, ValueError, SyntaxError, RuntimeError, pillow.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error
    if photo.mode[0] in "IF":  # More than 8 bits, which a plain conversion would turn white.
        values = np.nan_to_num(np.asarray(photo, np.float32), posinf=0, neginf=0)
        photo = pillow.fromarray(np.uint8(255 * (values - values.min()) / (np.ptp(values) or 1)))
    return photo.convert("RGB")
