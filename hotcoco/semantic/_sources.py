"""Pairing the two sides' label maps, and counting the pixels of each pair of labels."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._data.arrays import read_id
from hotcoco._data.segments import label_map, label_map_overlaps
from hotcoco._family.palettes import UsedColours
from hotcoco._kernels.panoptic.byte_labels import count_byte_labels
from hotcoco._utils.errors import InputError, InputTypeError, warn
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import Png, files_in, read_pair, require_decoder
from hotcoco.semantic._labels import OVERLAP

LabelMap: TypeAlias = FilePath | ArrayLike
LabelMaps: TypeAlias = LabelMap | Sequence[LabelMap]

_LARGEST_LABEL = 2**31 - 1


class Pair(NamedTuple):
    """An image's two label maps, or a batch's, and what messages call them."""

    gt: LabelMap
    pred: LabelMap
    gt_name: str
    pred_name: str
    image_id: int | str | None = None


class Counted(NamedTuple):
    """What an image or a batch holds."""

    overlaps: NDArray[np.void]
    num_images: int
    colours: Sequence[UsedColours] = ()
    gt_digest: bytes | None = None  # Of a file's bytes.


def find_pairs(gt: LabelMaps, pred: LabelMaps, gt_suffix: str = ".png", pred_suffix: str = ".png") -> list[Pair]:
    """Pair two folders' files by name, two lists' items by position, or else the two maps."""
    if _is_path(gt) and _is_path(pred) and (os.path.isdir(gt) or os.path.isdir(pred)):
        return _pair_folders(gt, pred, gt_suffix, pred_suffix)
    gt_maps, pred_maps = _listed(gt), _listed(pred)
    if gt_maps is None and pred_maps is None:
        return [_pair(gt, pred, "")]  # type: ignore[arg-type]
    gt_maps, pred_maps = gt_maps or _unstacked(gt, "gt"), pred_maps or _unstacked(pred, "pred")
    if len(gt_maps) != len(pred_maps):
        raise InputError(f"gt has {len(gt_maps)} label maps, but pred has {len(pred_maps)}")
    return [_pair(*maps, f"[{index}]") for index, maps in enumerate(zip(gt_maps, pred_maps, strict=True))]


def with_ids(pairs: list[Pair], image_ids: Any) -> list[Pair]:
    """Give each image its id. A batch that came as one array is taken apart."""
    try:
        is_one = isinstance(image_ids, str) or getattr(image_ids, "ndim", 1) == 0 or not np.iterable(image_ids)
        ids = [read_id(each) for each in ([image_ids] if is_one else image_ids)]
    except (TypeError, ValueError) as error:
        raise InputError(f"image_ids: {error}") from None
    if len(pairs) == 1 and getattr(pairs[0].gt, "ndim", 0) > 2:
        pairs = find_pairs(_unstacked(pairs[0].gt, "gt"), pairs[0].pred)
    if len(ids) != len(pairs):
        raise InputError(f"there are {len(pairs)} label maps, but {len(ids)} image_ids")
    return [pair._replace(image_id=image_id) for pair, image_id in zip(pairs, ids, strict=True)]


def _is_path(given: object) -> TypeGuard[FilePath]:
    return isinstance(given, str | os.PathLike)


def _listed(maps: LabelMaps) -> Sequence[LabelMap] | None:
    """Give a list of whole label maps, which may differ in size, but not a list of one map's rows."""
    if not isinstance(maps, list | tuple) or not maps:
        return None
    first = maps[0]
    has_rows = isinstance(first, list | tuple) and bool(first) and np.iterable(first[0])
    return maps if _is_path(first) or has_rows or getattr(first, "ndim", 0) >= 2 else None


def _unstacked(maps: LabelMaps, side: str) -> Sequence[LabelMap]:
    if _is_path(maps) or not np.iterable(maps):
        raise InputTypeError(f"{side} must be a list or a stack of label maps, as the other side is a list")
    return list(maps)


def _pair(gt: LabelMap, pred: LabelMap, index: str) -> Pair:
    def name(given: LabelMap, side: str) -> str:
        return os.fspath(given) if _is_path(given) else side + index

    return Pair(gt, pred, name(gt, "gt"), name(pred, "pred"))


def _pair_folders(gt: FilePath, pred: FilePath, gt_suffix: str, pred_suffix: str) -> list[Pair]:
    sides = [_files(gt, gt_suffix), _files(pred, pred_suffix)]
    by_name = [{os.path.basename(key): path for key, path in files.items()} for files in sides]
    # Predictions often lie in one folder where the ground truth has a subfolder for each city.
    truths, predictions = by_name if list(map(len, by_name)) == list(map(len, sides)) else sides
    strays = [path for key, path in predictions.items() if key not in truths]
    if missing := [path for key, path in truths.items() if key not in predictions]:
        others = f", nor for {len(missing) - 1} more" if len(missing) > 1 else ""
        remedy = (
            f"It has {strays[0]}: if the names end differently, pass gt_suffix and pred_suffix (--gt-suffix, "
            "--pred-suffix)"
            if strays
            else "To score only some images, pass two lists of paths, or a folder with only their ground truth"
        )
        raise InputError(f"{os.fspath(pred)} has no prediction for {missing[0]}{others}. {remedy}")
    if strays:
        others = f" and {len(strays) - 1} more" if len(strays) > 1 else ""
        warn(f"not scored, for lack of ground truth: {strays[0]}{others}")
    return [_pair(path, predictions[key], "") for key, path in truths.items()]


def _files(folder: FilePath, suffix: str) -> dict[str, str]:
    """Find the files at any depth that have the suffix, by their relative paths without it. Hidden ones are skipped."""
    if os.path.isfile(folder):
        raise InputError(f"{os.fspath(folder)} is a file, but the other side is a folder: pass two of a kind")
    ending = suffix.lower().removesuffix(".png") + ".png"
    paths = files_in(folder, (ending,), recursive=True)
    files = {os.path.relpath(path, folder)[: -len(ending)]: path for path in paths}
    if not files:
        raise InputError(f"{os.fspath(folder)} holds no file whose name ends in {ending}")
    return files


def count_labels(pair: Pair, ignore_index: int | None) -> Counted:
    """Count the pixels of each pair of labels."""
    if _is_path(pair.gt) and _is_path(pair.pred):
        require_decoder("semantic")
        return _count_files(*read_pair(os.fspath(pair.gt), os.fspath(pair.pred)))
    if isinstance(pair.gt, str | os.PathLike) or isinstance(pair.pred, str | os.PathLike):
        raise InputTypeError(f"{pair.gt_name} and {pair.pred_name} must both be paths, or both be arrays")
    try:
        return _count_arrays(pair.gt, pair.pred, ignore_index)
    except InputError as error:
        raise type(error)(
            f"{pair.pred_name} against {pair.gt_name}: {error}. "
            "Both must hold a class index, or ignore_index, for each pixel: take the argmax of logits"
        ) from None


def _count_arrays(gt: ArrayLike, pred: ArrayLike, ignore_index: int | None) -> Counted:
    maps = [label_map(_on_host(gt), "ground-truth"), label_map(_on_host(pred), "predicted")]
    num_images = len(maps[0]) if maps[0].ndim > 2 else min(maps[0].size, 1)
    if (rows := count_byte_labels(*maps)) is not None:
        return Counted(_records(*rows), num_images)
    is_negative = ignore_index is not None and ignore_index < 0
    if is_negative:
        stand_in = np.full(1, _LARGEST_LABEL, np.int32)  # The kernel counts no negative label, such as PyTorch's -100.
        maps = [each if each.dtype.kind == "u" else np.where(each == ignore_index, stand_in, each) for each in maps]
    overlaps = label_map_overlaps(*maps)
    labels = [np.minimum(overlaps[side], _LARGEST_LABEL).astype(np.int64) for side in ("gt_id", "pred_id")]
    if is_negative:
        labels = [np.where(each == _LARGEST_LABEL, np.asarray(ignore_index), each) for each in labels]
    return Counted(_records(*labels, overlaps["pixels"]), num_images)


def _on_host(labels: ArrayLike) -> ArrayLike:
    return labels.detach().cpu() if hasattr(labels, "detach") else labels


def _records(*columns: NDArray[Any]) -> NDArray[np.void]:
    records = np.empty(len(columns[0]), OVERLAP)
    records["gt"], records["pred"], records["pixels"] = columns
    return records


def _count_files(gt: Png, pred: Png) -> Counted:
    overlaps = _count_arrays(gt.labels(), pred.labels(), None).overlaps
    colours = []
    if gt.has_palette or pred.has_palette:
        colours = [UsedColours.of(gt, overlaps["gt"].tolist()), UsedColours.of(pred, overlaps["pred"].tolist())]
    return Counted(overlaps, 1, colours, hashlib.sha256(gt.data).digest())
