"""The formats. Each is a file or a folder with its reader and its writer, and one line here."""

import importlib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hotcoco.io._format import Format

_HEAD_BYTES = 8192


class Entry(NamedTuple):
    module: str  # It has `FORMAT`, and is imported only for a source that could be its.
    could_be: Callable[[object], bool]


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_json_file(source: object) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return os.fsdecode(source).lower().endswith((".json", ".json.gz")) and not os.path.isdir(source)


def has_shapes(source: Any) -> bool:
    """Know one of Labelme's files by its first bytes."""
    if not os.path.isfile(source):
        return False
    with open(source, "rb") as file:
        head = file.read(_HEAD_BYTES).replace(b"\0", b"")  # UTF-16 has a zero beside each of these letters.
    return re.search(rb'"shapes"\s*:\s*\[|"imageData"\s*:', head) is not None and b'"annotations"' not in head


def _could_be_coco(source: object) -> bool:
    return is_json_file(source) and not has_shapes(source)


def _could_be_labelme(source: Any) -> bool:
    return is_path(source) and (os.path.isdir(source) or (is_json_file(source) and has_shapes(source)))


def _is_other_path(source: object) -> bool:
    return is_path(source) and not is_json_file(source)


def _could_be_table(source: object) -> bool:
    return _is_other_path(source) or hasattr(type(source), "columns") or hasattr(type(source), "column_names")


def _is_collection(source: object) -> bool:
    return isinstance(source, list | tuple | Mapping)


def is_library_object(value: object) -> bool:
    """Know Ultralytics' `Results` and supervision's `Detections`."""
    return hasattr(value, "orig_shape") or (hasattr(value, "xyxy") and hasattr(value, "class_id"))


def _has_library_objects(source: Any) -> bool:
    values = source.values() if isinstance(source, Mapping) else source
    return _is_collection(source) and is_library_object(next(iter(values), None))


FORMATS = {
    "coco": Entry(f"{__name__}.coco.reader", _could_be_coco),  # It also takes whatever fits no other.
    "yolo": Entry(f"{__name__}.yolo.reader", _is_other_path),
    "voc": Entry(f"{__name__}.voc", _is_other_path),
    "dota": Entry(f"{__name__}.dota", _is_other_path),
    "open-images": Entry(f"{__name__}.open_images", _is_other_path),
    "cvat": Entry(f"{__name__}.cvat.reader", _is_other_path),
    "table": Entry(f"{__name__}.table.reader", _could_be_table),
    "text": Entry(f"{__name__}.text", _is_other_path),
    "labelme": Entry(f"{__name__}.labelme", _could_be_labelme),
    "arrays": Entry(f"{__name__}.batches", _is_collection),
    "library-objects": Entry(f"{__name__}.library_objects", _has_library_objects),
}
FILE_FORMATS = [name for name in FORMATS if name not in ("arrays", "library-objects")]
WRITTEN_FORMATS = [name for name in FILE_FORMATS if name not in ("text", "labelme")]


def format_named(name: str) -> Format:
    format: Format = importlib.import_module(FORMATS[name].module).FORMAT
    return format
