"""From a dataset to its files on the disk."""

import gzip
import os
from collections.abc import Mapping
from pathlib import Path

from hotcoco._data.dataset import Dataset
from hotcoco._data.shapes import ANGLE_CONVENTIONS, SHAPE_KINDS
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.files import FilePath, is_standard_output, write_file, write_folder
from hotcoco.io._formats import WRITTEN_FORMATS, format_named
from hotcoco.io._writing.export import Export, Request
from hotcoco.io._writing.losses import count_losses

_FORMAT_OF_SUFFIX = {
    ".json": "coco",
    ".xml": "cvat",
    ".csv": "open-images",
    ".tsv": "table",
    ".parquet": "table",
    ".jsonl": "table",
}


def format_of_target(target: FilePath, format: str | None) -> str:
    """Give the format that the user names, or else the one that a file's suffix stands for."""
    if os.fsdecode(target) == "-":
        raise InputError("the target must be a file or a folder. For standard output, name /dev/stdout")
    format = format or _FORMAT_OF_SUFFIX.get(Request(target=Path(target)).suffix)
    if format is None:
        raise InputError(f"{target} does not say which format to write. Name one with format= (--to)")
    if format not in WRITTEN_FORMATS:
        raise InputError(f"format must be one of {', '.join(WRITTEN_FORMATS)}, not {format!r}")
    return format


def write(dataset: Dataset, request: Request) -> Export:
    """Write all of a dataset's files, or none, and warn of what they do not hold."""
    for name, choices in {"iou_type": list(SHAPE_KINDS), "angle_convention": list(ANGLE_CONVENTIONS)}.items():
        if (value := getattr(request, name)) not in (None, *choices):
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    format = format_named(request.format)
    assert format.write is not None
    export = Export(dataset, request, format.holds)
    _require_chosen_shape(export)
    files = format.write(export)
    count_losses(export)
    if isinstance(files, bytes):
        _write_one(files, request)
    else:
        _write_folder(files, request, export.updated)
    if export.notes:
        notes = "; ".join(f"{what} ({count:,})" for what, count in export.notes.items())
        warn(f"{request.format} cannot hold all of {dataset.name}: {notes}.")
    return export


def _require_chosen_shape(export: Export) -> None:
    format, chosen = export.request.format, export.request.iou_type
    if chosen is None:
        return
    if export.holds is None or export.holds.shapes is None:
        raise InputError(f"iou_type= (--iou-type) has no effect on {format}, which keeps every kind of shape")
    if SHAPE_KINDS[chosen] not in export.kinds:
        raise InputError(f"{format} cannot hold {SHAPE_KINDS[chosen].plural}, which iou_type= (--iou-type) asks for")


def _write_one(contents: bytes, request: Request) -> None:
    if request.target.suffix.lower() == ".gz":
        contents = gzip.compress(contents, mtime=0)
    if not is_standard_output(request.target):
        request.target.parent.mkdir(parents=True, exist_ok=True)
    write_file(request.target, contents, overwrite=request.overwrite)


def _write_folder(files: Mapping[str, str], request: Request, updated: list[str]) -> None:
    target = request.target
    contents = {name: text.encode(errors="replace") for name, text in files.items()}
    write_folder(target, contents, overwrite=request.overwrite, updated=updated)
    written = {target / name for name in files}
    kinds = {(path.parent, path.suffix) for path in written if path.suffix != ".yaml"}
    others = sorted(path for folder, suffix in kinds for path in folder.glob(f"*{suffix}") if path not in written)
    if others:
        warn(f"{target} has other files that would be read with the new ones: {len(others)}, such as {others[0]}.")
