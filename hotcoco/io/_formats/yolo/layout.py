"""Where a YOLO dataset keeps its labels, images and class names, as Ultralytics and Darknet lay them out."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hotcoco._data.dataset import ReadOptions, Role
from hotcoco._data.shapes import POSE
from hotcoco._utils.errors import InputError, warn
from hotcoco.io._format import Layout, chosen_split, wanted_split
from hotcoco.io._formats.class_files import PREFIX
from hotcoco.io._formats.label_folders import ALL_SPLITS
from hotcoco.io._formats.yolo import data_yaml
from hotcoco.io._formats.yolo.pairing import is_label_file, label_files, paired
from hotcoco.io._names import is_image_name, is_split_name, names_by_label
from hotcoco.io._sources.folders import each_file, folder_and_name, folders_in
from hotcoco.io._sources.lines import as_number, sample_lines
from hotcoco.io._sources.yaml_files import YAML_SUFFIXES, read_yaml

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SAMPLES = 20
SCORED_PERSON = 57  # The fields of a class, a box, COCO's 17 keypoints and a score.


def find(source: Any, options: ReadOptions) -> Layout | None:
    path = Path(source)
    if path.suffix.lower() in YAML_SUFFIXES and not path.is_dir():
        return _of_yaml(path, options)
    is_flat = path.is_dir() and _has_own_labels(path)
    if path.is_dir() and not is_flat and (file := data_yaml.file_in(path)):
        return _of_yaml(file, options)._replace(source=source)
    if not options.named_format and not _has_yolo_files(path, options.role):
        return None
    role = options.role or _role_of(path)
    return _of_predictions(path, options) if role is Role.PREDICTIONS else _of_labels(path, options)


def _has_own_labels(folder: Path) -> bool:
    """Tell label files from the notes that may lie in a dataset's own folder."""
    if not any(label_files(folder, recursive=False)):
        return False
    has_datasets_below = any((folder / name / "labels").is_dir() for name in ("", *folders_in(folder)))
    if not has_datasets_below:
        return True
    samples = list(sample_lines(label_files(folder, recursive=False), _SAMPLES))
    return bool(samples) and _look_right(samples)


def _has_yolo_files(path: Path, role: Role | None) -> bool:
    """Tell YOLO's fractions from the pixels of other formats' text files. One file that fits is enough."""
    if not path.is_dir():
        is_text = path.suffix.lower() == ".txt" and path.is_file()
        return is_text and (_lists_images(path) or _look_right(sample_lines([str(path)])))
    below = _labels_below(path)
    for recursive in (False, True):  # A folder's own files decide, unless they are all empty.
        if samples := list(sample_lines(label_files(below, recursive=recursive), _SAMPLES)):
            return _look_right(samples)
    if first := next(label_files(path), None):
        return not PREFIX.match(os.path.basename(first))
    # A model that finds nothing leaves no files.
    is_empty = not any(below.iterdir()) and not any(each_file(path, (".json",)))
    return role is Role.PREDICTIONS and is_empty


def _look_right(lines: Iterable[list[str]]) -> bool:
    samples = [np.array(list(map(as_number, fields))) for fields in lines]
    numbered = [values for values in samples if len(values) > 2 and np.isfinite(values).all() and values[0] % 1 == 0]
    are_no_corners = any(len(values) == 5 and (values[3:] < values[1:3]).any() for values in numbered)
    return not samples or are_no_corners or any(np.abs(values[1:5]).max() <= 2 for values in numbered)


def _role_of(path: Path) -> Role:
    """A label has an odd number of fields, unless it ends in a visibility or in a track's id."""
    samples = list(sample_lines(label_files(path) if path.is_dir() else [str(path)], _SAMPLES))
    counts, ends = {len(fields) for fields in samples}, {as_number(fields[-1]) for fields in samples}
    are_whole = all(end % 1 == 0 for end in ends)
    if not samples or (counts <= {5, 6} and are_whole and ends != {1}):
        return Role.TRUTH
    if counts == {7} and are_whole and all(0 <= as_number(fields[5]) <= 1 for fields in samples) and max(ends) > 1:
        return Role.PREDICTIONS  # A score, and a track's id.
    is_pose = min(counts) > 6 and ends <= {0, 1, 2} and all(count % 3 == 2 for count in counts)
    is_scored = all(count % 2 == 0 for count in counts) or counts == {SCORED_PERSON}
    return Role.PREDICTIONS if is_scored and not is_pose else Role.TRUTH


def _of_yaml(file: Path, options: ReadOptions) -> Layout:
    if options.role is Role.PREDICTIONS:
        return Layout(file, Role.TRUTH)
    settings = read_yaml(file)
    splits = data_yaml.splits(settings, options.split)
    if not splits:  # As supervision writes it.
        return _of_labels(file.parent, options, file)._replace(source=file)
    is_usual = options.split is None and "val" in splits  # Ultralytics reads it, whatever other keys there are.
    chosen = ["val"] if is_usual else _chosen(file, splits, options.split)
    others = tuple(name for name in splits if all(splits[name] != splits[each] for each in chosen))
    layout = _paired(file, [place for each in chosen for place in data_yaml.places(file, settings, each)], settings)
    names = data_yaml.classes(settings, file) or _names_in([file.parent])
    return layout._replace(names=names, split=chosen[0] if len(chosen) == 1 else options.split, other_splits=others)


def _chosen(source: Path, splits: Collection[str], wanted: str | None) -> list[str]:
    if wanted == ALL_SPLITS and wanted not in splits:
        return list(splits)
    return [chosen_split(source, splits, wanted)] if splits or wanted is not None else []


def _of_labels(source: Path, options: ReadOptions, file: Path | None = None) -> Layout:
    """Find the ground truth in a folder, or in one file. A data.yaml `file` may have the classes, and no splits."""
    splits = _splits_in(source, options.split) if source.is_dir() else {}
    if not splits and options.split is not None:  # The folder may be a split itself.
        own = os.path.basename(os.path.abspath(source).removesuffix(f"{os.sep}labels"))
        splits = {own: _labels_below(source)} if is_split_name(own) or own == options.split else {}
    chosen = _chosen(source, splits, options.split)
    places = [splits[name] for name in chosen] or [_labels_below(source)]
    if places[0].is_dir() and not any(map(is_split_name, chosen)):
        _refuse_splits_below(places[0])
    folder = places[0] if places[0].is_dir() else places[0].parent
    file = file or _yaml_near(folder)
    settings = {} if file is None else read_yaml(file)
    names = data_yaml.classes(settings, file or source) or _names_in([folder, source, *_folders_above(folder)])
    split = chosen[0] if len(chosen) == 1 else options.split
    others = tuple(name for name in splits if name not in chosen)
    return _paired(source, places, settings)._replace(names=names, split=split, other_splits=others)


def _refuse_splits_below(folder: Path) -> None:
    """Subfolders are parts of one split, unless their names show that they hold datasets or splits of their own."""
    files = (file for name in folders_in(folder) for file in label_files(folder / name))
    for below in sorted(set(map(os.path.dirname, files))):
        if any(name == "labels" or is_split_name(name) for name in Path(below).relative_to(folder).parts):
            raise InputError(
                f"{folder} has datasets or splits in its subfolders, such as {below}. Name the one to read"
            )


def _paired(source: Path, places: Sequence[Path], settings: Mapping[str, Any]) -> Layout:
    pairs = paired(places)
    if not pairs.labels:
        raise InputError(f"{source}: there is no YOLO label file in {pairs.looked_in}, so it has no objects")
    if pairs.strays:
        count = f"{len(pairs.strays)} of {len(pairs.strays) + len(pairs.labels)}"
        warn(f"{source}: label files without an image are left out: {count}, such as {pairs.strays[0]}.")
    shape = POSE.name if settings.get("kpt_shape") else None
    own = {"yaml": settings, "records": pairs.records, "labelled": list(pairs.labels), "repeats": pairs.repeats}
    return Layout(source, Role.TRUTH, list(pairs.labels.values()), pairs.images, shape=shape, settings=own)


def _of_predictions(source: Path, options: ReadOptions) -> Layout:
    if not source.is_dir():
        return Layout(source, Role.PREDICTIONS, [str(source)], settings={"folder": source.parent})
    folder = _labels_below(source)
    runs = {name: place for name, place in _splits_in(source, None).items() if place.is_dir()}
    if len(runs) > 1 and not runs.keys() <= {"train", "val", "valid", "test"}:
        raise InputError(f"{source} has the predictions of several runs: {', '.join(runs)}. Name the folder of one")
    if runs:
        folder = runs[chosen_split(source, runs, wanted_split(runs, options))]
    labels = sorted(label_files(folder))
    return Layout(source, Role.PREDICTIONS, labels, names=_names_in([folder, source]), settings={"folder": folder})


def _labels_below(folder: Path) -> Path:
    return folder / "labels" if (folder / "labels").is_dir() else folder


def _splits_in(root: Path, wanted: str | None) -> dict[str, Path]:
    """Give each split's list of images, or else its folder of labels."""
    below, splits = _labels_below(root), {}
    if not any(label_files(below, recursive=False)):
        folders = {name: below / name for name in folders_in(below) if any(label_files(below / name))}
        are_datasets = any((folder / "labels").is_dir() for folder in folders.values())
        if are_datasets or wanted in folders or any(map(is_split_name, folders)):
            # CVAT's Darknet export has obj_train_data.
            splits = {re.sub("^obj_(.*)_data$", r"\1", name): _labels_below(each) for name, each in folders.items()}
    lists = (path for path in each_file(root, (".txt",)) if _is_named_for_a_split(path, wanted))
    for file in map(Path, sorted(lists)):
        if _lists_images(file):
            splits[file.stem] = file
    return splits


def _is_named_for_a_split(path: str, wanted: str | None) -> bool:
    stem = folder_and_name(path)[1].rpartition(".")[0]
    return stem == wanted or (not stem.isdecimal() and is_split_name(stem))


def _lists_images(file: Path) -> bool:
    return any(is_image_name(fields[-1]) for fields in sample_lines([str(file)]))


def _folders_above(folder: Path) -> list[Path]:
    """Give the folders up to the dataset's own: two above `labels/val` and `valid/labels`, and otherwise one."""
    folder = Path(os.path.abspath(folder))
    is_split = "labels" in folder.parts[-2:] and any(map(is_split_name, folder.parts[-2:]))
    return list(folder.parents)[: 2 if is_split else 1]


def _names_in(folders: Sequence[Path]) -> Mapping[int, str | None]:
    files = (folder / name for folder in folders for name in _NAME_FILES)
    # An image may be called classes.jpg.
    lists = (file for file in files if file.is_file() and (file.suffix != ".txt" or not is_label_file(str(file))))
    return next(map(names_by_label, lists), {})


def _yaml_near(folder: Path) -> Path | None:
    """Find the data.yaml of the dataset that some labels belong to: among them, or above a folder called labels."""
    is_inside = "labels" in Path(os.path.abspath(folder)).parts[-2:]
    for each in [folder, *(_folders_above(folder) if is_inside else ())]:
        with contextlib.suppress(InputError, OSError):  # There may be several, which is no reason to stop here.
            if file := data_yaml.file_in(each):
                return file
    return None
