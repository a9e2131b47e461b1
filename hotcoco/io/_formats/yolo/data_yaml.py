"""What a data.yaml says: its splits and where they lie, its classes and its skeleton."""

import json
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hotcoco._utils.errors import InputError
from hotcoco.io._formats.yolo.pairing import label_files, mirrored
from hotcoco.io._names import is_split_name, is_whole_number, names_in
from hotcoco.io._sources.files import read_bytes
from hotcoco.io._sources.folders import files_in
from hotcoco.io._sources.lines import as_number
from hotcoco.io._sources.yaml_files import YAML_SUFFIXES

PERSON = (17, 3)
_USUAL_NAMES = ("data", "dataset")
_MOST_CLASSES = 1_000_000
_MOST_KEYPOINTS = 100_000


def file_in(folder: Path) -> Path | None:
    """Find the YAML file that describes a folder's dataset, whatever its name."""
    files = [Path(each) for each in files_in(folder, YAML_SUFFIXES)]
    files = [
        file for file in files if file.stem in _USUAL_NAMES or re.search(rb"\b(names|nc)\W?\s*:", read_bytes(file))
    ]
    usual = [
        file for name in (*_USUAL_NAMES, Path(os.path.abspath(folder)).name) for file in files if file.stem == name
    ]
    if len(files) > 1 and not usual:
        raise InputError(f"{folder} has both {files[0].name} and {files[1].name}. Name the one to read")
    return next(iter(usual or files), None)


def splits(settings: Mapping[str, Any], wanted: str | None) -> dict[str, Any]:
    named = {key: value for key, value in settings.items() if is_split_name(key) or key in (wanted, "default")}
    return {key: value for key, value in named.items() if key in ("train", "val", wanted) or _names_files(value)}


def _names_files(value: Any) -> bool:
    """Tell a split from a key such as `val_size: 0.2` or `test: []`."""
    return math.isnan(as_number(value)) if isinstance(value, str) else isinstance(value, list) and bool(value)


def places(file: Path, settings: Mapping[str, Any], split: str) -> list[Path]:
    """Find a split's folders of images, or its lists of them."""
    entries = settings[split] if isinstance(settings[split], list) else [settings[split]]
    root = settings.get("path", "")
    if not entries or not all(isinstance(entry, str) for entry in [*entries, root]):
        raise InputError(f"{file}: 'path' and {split!r} must name folders, or files that list images")
    return [_place(file, os.path.expanduser(root.replace("\\", "/")), entry, split) for entry in entries]


def _place(file: Path, root: str, entry: str, split: str) -> Path:
    candidates = list(_candidates(file.parent, root, entry.replace("\\", "/")))
    for place in candidates:
        real = Path(os.path.realpath(place))
        labels, real_labels = (mirrored(each, "images", "labels") for each in (place, real))
        # Ultralytics follows a link before it looks for the labels.
        is_linked = os.path.realpath(labels) != real_labels and real.is_dir()
        if is_linked and os.path.isdir(real_labels) and any(label_files(real_labels)):
            return real
        if place.exists() or (place.suffix != ".txt" and os.path.isdir(labels)):
            return place
    raise InputError(
        f"{file}: {split!r} is {entry!r}, but there is no {candidates[0]}. Correct it or the file's 'path', or choose "
        "another split with split= (--split)"
    )


def _candidates(here: Path, root: str, entry: str) -> Iterator[Path]:
    """Look where Ultralytics does, and then beside the file, since a dataset that has moved keeps its old `path`."""
    roots = [here]
    if root:
        roots = [Path(root), *(each / root for each in _datasets_dirs()), here / root, here, here / Path(root).name]
    for folder in roots:
        yield folder / entry
        yield folder / entry.removeprefix("../")  # Roboflow writes ../valid/images for a folder beside its data.yaml.
    parts = Path(entry).parts
    yield from (here.joinpath(*parts[-count:]) for count in (3, 2) if len(parts) > count)


def _datasets_dirs() -> list[Path]:
    """Give the folder that Ultralytics' settings name for its datasets, and the usual one."""
    home = Path(os.path.expanduser("~"))
    usual = {"win32": home / "AppData/Roaming", "darwin": home / "Library/Application Support"}
    config = os.environ.get("YOLO_CONFIG_DIR") or usual.get(sys.platform) or os.environ.get("XDG_CONFIG_HOME")
    try:
        settings = Path(os.path.expanduser(config or home / ".config"), "Ultralytics", "settings.json").read_bytes()
        return [Path(json.loads(settings)["datasets_dir"]), Path("datasets")]
    except (OSError, ValueError, LookupError, TypeError):
        return [Path("datasets")]


def classes(settings: Mapping[str, Any], file: Path) -> Mapping[int, str | None]:
    names, count = names_in(settings, str(file)), settings.get("nc")
    count = count.removesuffix(".0") if isinstance(count, str) else count
    if count is not None and not (is_whole_number(count) and int(count) <= _MOST_CLASSES):
        raise InputError(f"{file}: 'nc' must be the number of classes, at most {_MOST_CLASSES:,}")
    if names and count is not None and int(count) != len(names):
        raise InputError(f"{file}: 'nc' is {count}, but 'names' has {len(names)} classes")
    return names or dict.fromkeys(range(int(count or 0)))


def skeleton(settings: Mapping[str, Any], name: str) -> tuple[int, int] | None:
    """Give the number of keypoints, and of the fields that each has."""
    if not (shape := settings.get("kpt_shape")):
        return None
    if not isinstance(shape, list) or len(shape) != 2 or not is_whole_number(shape[0]) or shape[1] not in ("2", "3"):
        raise InputError(f"{name}: 'kpt_shape' must be the number of keypoints and 2 or 3, such as [17, 3]")
    if not 0 < int(shape[0]) <= _MOST_KEYPOINTS:
        raise InputError(f"{name}: 'kpt_shape' must have from 1 to {_MOST_KEYPOINTS:,} keypoints")
    return int(shape[0]), int(shape[1])


def stated_options(settings: Mapping[str, Any], shape: tuple[int, int] | None, name: str) -> dict[str, Any]:
    """Give Ultralytics' tolerances: those of data.yaml, or COCO's for its skeleton, or else the same for all."""
    if shape is None:
        return {}
    count, stated = shape[0], settings.get("kpt_oks_sigmas")
    if stated is None:
        return {} if shape == PERSON else {"sigmas": [1 / count] * count}
    sigmas = [as_number(each) if isinstance(each, str) else 0 for each in stated] if isinstance(stated, list) else []
    if len(sigmas) != count or not all(0 < sigma < np.inf for sigma in sigmas):
        raise InputError(f"{name}: 'kpt_oks_sigmas' must be {count} numbers above 0, one for each keypoint")
    return {"sigmas": sigmas}
