"""The one door through which the rest of hotcoco reads and writes. It is no part of the public interface.

Each name is imported when it is first asked for, so that `COCO` starts without the other formats.
"""

import importlib
from typing import Any

_MODULES = {
    "batches": "_formats.batches",
    "coco_objects": "_formats.coco.objects",
    "mot": "_formats.mot",
    "photos": "_sources.photos",
    "readers": "_readers",
    "video_tracks": "_formats.video_tracks",
    "writing": "_writing.files",
}
_NAMES_IN = {
    "_formats": "FILE_FORMATS WRITTEN_FORMATS is_json_file is_library_object is_path",
    "_formats.batches": "Annotations",
    "_formats.coco.reader": "pluck refuse_other_formats require_dataset",
    "_formats.library_objects": "as_arrays",
    "_formats.mot": "read_seqmap",
    "_image_index": "ImageIndex ImageName",
    "_names": "names_by_label plain_name",
    "_readers": "read_ground_truth relabel relabelled require_read",
    "_sources.files": "STANDARD_INPUT name_of parse_json read_bytes read_json read_utf8 remembering_pipes",
    "_sources.folders": "each_file files_in folders_in",
    "_sources.png": "Png read_pair require_decoder",
    "_sources.scan": "Scan scan_file",
    "_writing.export": "Request records_of",
    "_writing.source": "read_source",
}
_HOME_OF = {name: module for module, names in _NAMES_IN.items() for name in names.split()}
__all__ = sorted([*_MODULES, *_HOME_OF])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"hotcoco.io.{_MODULES[name]}")
    if name in _HOME_OF:
        return getattr(importlib.import_module(f"hotcoco.io.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
