"""The formats. Each is a file or a folder with its reader and its writer, and one line here."""

import importlib
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from hotcoco.io._format import Format


class Entry(NamedTuple):
    module: str  # It has `FORMAT`, and is imported only for a source that could be its.
    could_be: Callable[[object], bool]


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_json_file(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return os.fsdecode(source).lower().endswith((".json", ".json.gz")) and not os.path.isdir(source)


def _is_other_path(source: object) -> bool:
    return is_path(source) and not is_json_file(source)


def _has_columns(source: object) -> bool:
    return hasattr(type(source), "columns")


def _is_collection(source: object) -> bool:
    return isinstance(source, list | tuple | Mapping)


FORMATS = {
    "coco": Entry(f"{__name__}.coco.reader", is_json_file),  # It also takes whatever fits no other.
    "yolo": Entry(f"{__name__}.yolo.reader", _is_other_path),
    "voc": Entry(f"{__name__}.voc", _is_other_path),
    "dota": Entry(f"{__name__}.dota", _is_other_path),
    "open-images": Entry(f"{__name__}.open_images", _is_other_path),
    "cvat": Entry(f"{__name__}.cvat", _is_other_path),
    "frame": Entry(f"{__name__}.frames", _has_columns),
    "arrays": Entry(f"{__name__}.batches", _is_collection),
}
FILE_FORMATS = [name for name in FORMATS if name not in ("frame", "arrays")]


def format_named(name: str) -> Format:
    format: Format = importlib.import_module(FORMATS[name].module).FORMAT
    return format
