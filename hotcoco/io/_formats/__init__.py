"""The formats. Each is a file or a folder with its reader and its writer, and one line here."""

import importlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from hotcoco.io._format import Format

ID_KEYS = {"image_id", "video_id"}  # Those of an image's dict of arrays that say which image it is.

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
    if b'"annotations"' in head or (b'"shapes"' not in head and b'"imageData"' not in head):
        return False
    return re.search(rb'"shapes"\s*:\s*\[|"imageData"\s*:', head) is not None


def _could_be_coco(source: object) -> bool:
    return is_json_file(source) and not has_shapes(source)


def _could_be_labelme(source: Any) -> bool:
    return is_path(source) and (os.path.isdir(source) or (is_json_file(source) and has_shapes(source)))


def _is_other_path(source: object) -> bool:
    return is_path(source) and not is_json_file(source)


def _could_be_table(source: object) -> bool:
    return _is_other_path(source) or hasattr(type(source), "columns") or hasattr(type(source), "column_names")


def _values(source: object) -> Iterator[Any]:
    """Go through what a list or a dict holds for each image. Anything else holds nothing."""
    if isinstance(source, Mapping):
        return iter(source.values())
    return iter(source if isinstance(source, list | tuple) else ())


def are_arrays(source: object) -> bool:
    """Know a dict of arrays for each image. One that has only its ids says nothing."""
    telling = (each for each in _values(source) if not hasattr(each, "keys") or each.keys() - ID_KEYS)
    first: Any = next(telling, None)
    return hasattr(first, "keys") and "labels" in first and "category_id" not in first


def is_library_object(value: object) -> bool:
    """Know Ultralytics' `Results` and supervision's `Detections`."""
    return hasattr(value, "orig_shape") or (hasattr(value, "xyxy") and hasattr(value, "class_id"))


def _could_be_library_objects(source: object) -> bool:
    is_generator = isinstance(source, Iterator) and not hasattr(source, "read") and not _could_be_table(source)
    return is_generator or is_library_object(next(_values(source), None))


FORMATS = {
    "coco": Entry(f"{__name__}.coco.reader", _could_be_coco),
    "yolo": Entry(f"{__name__}.yolo.reader", _is_other_path),
    "voc": Entry(f"{__name__}.voc", _is_other_path),
    "dota": Entry(f"{__name__}.dota", _is_other_path),
    "open-images": Entry(f"{__name__}.open_images", _is_other_path),
    "cvat": Entry(f"{__name__}.cvat.reader", _is_other_path),
    "table": Entry(f"{__name__}.table.reader", _could_be_table),
    "text": Entry(f"{__name__}.text", _is_other_path),
    "labelme": Entry(f"{__name__}.labelme", _could_be_labelme),
    "arrays": Entry(f"{__name__}.batches", are_arrays),
    "library-objects": Entry(f"{__name__}.library_objects", _could_be_library_objects),
}
FILE_FORMATS = [name for name in FORMATS if name not in ("arrays", "library-objects")]
WRITTEN_FORMATS = [name for name in FILE_FORMATS if name not in ("text", "labelme")]


def format_named(name: str) -> Format:
    format: Format = importlib.import_module(FORMATS[name].module).FORMAT
    return format
