"""Finding the sequences in two folders, and pairing their frames."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeAlias

from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import each_file, files_in, folders_in, read_utf8

# Where a folder may keep its sequences. DAVIS's own tool reads 480p.
_PLACES = ("Annotations/480p", "480p", "Annotations/Full-Resolution", "Annotations/1080p", "Annotations", "")
_SPLIT_FOLDERS = ("ImageSets/2017", "ImageSets/480p")  # Of DAVIS 2017, and of DAVIS 2016.
_USUAL_SPLIT = "val"
_NUMBER = re.compile("([0-9]+)")

FrameKey: TypeAlias = tuple[str | int, ...]  # A file's name with its numbers as such, so that 9 comes before 10.


class FrameFiles(NamedTuple):
    sequence: str
    number: int  # From 1.
    gt: str
    pred: str | None
    is_scored: bool

    @property
    def name(self) -> str:
        return _stem(self.gt)


def chosen_sequences(
    gt: FilePath, split: str | None, sequences: FilePath | Iterable[str] | None
) -> tuple[str | None, list[str] | None]:
    """Give the split that is read, if any, and the names of the sequences to score, unless that is all of them."""
    if sequences is not None:
        if split is not None:
            raise InputError("pass split or sequences (--split, --sequences), and not both")
        return None, _listed_in(sequences) if isinstance(sequences, str | os.PathLike) else list(sequences)
    folder = next((Path(gt, each) for each in _SPLIT_FOLDERS if Path(gt, each).is_dir()), None)
    lists = {Path(path).stem: path for path in files_in(folder, (".txt",))} if folder else {}
    if not lists:
        if split is not None:
            raise InputError(f"{os.fspath(gt)} has no {_SPLIT_FOLDERS[0]}/{split}.txt. A split needs DAVIS's root")
        return None, None
    if split is None:
        split = next(iter(lists)) if len(lists) == 1 else _USUAL_SPLIT
    if split not in lists:
        raise InputError(f"{folder} has no split {split!r}. Pass one of {', '.join(lists)} as split (--split)")
    return split, _listed_in(lists[split])


def _listed_in(path: FilePath) -> list[str]:
    """Read a name from each line. DAVIS 2016 lists the path of each frame instead."""
    lines = filter(None, map(str.strip, read_utf8(path).splitlines()))
    return [PurePosixPath(line).parent.name if line.endswith(".png") else line for line in lines]


def pair_folders(gt: FilePath, pred: FilePath, names: list[str] | None, skips_ends: bool) -> list[FrameFiles]:
    truths, predictions = _sequences(gt), _sequences(pred)
    if "" in truths and "" in predictions:
        name = os.path.basename(os.path.abspath(gt))
        truths, predictions = {name: truths[""]}, {name: predictions[""]}
    elif "" in truths or "" in predictions:
        one, many = (gt, pred) if "" in truths else (pred, gt)
        raise InputError(f"{os.fspath(one)} holds frames, but {os.fspath(many)} holds sequences: pass two of a kind")

    names = list(dict.fromkeys(truths if names is None else names))
    if unknown := [name for name in names if name not in truths]:
        raise InputError(f"{os.fspath(gt)} has no PNG of the sequence {_first_of(unknown)}")
    if missing := [name for name in names if name not in predictions]:
        first_frame = _stem(min(_frames(truths[missing[0]]).items())[1])
        raise InputError(
            f"{os.fspath(pred)} has no prediction for the sequence {_first_of(missing)}, "
            f"from frame {first_frame} on. "
            "To score only some sequences, list them in sequences (--sequences), or pass DAVIS's root and a split"
        )
    if strays := [name for name in predictions if name not in truths]:
        warn(f"not scored, for lack of ground truth: the sequence {_first_of(strays)}")
    return [frame for name in names for frame in _pair_frames(name, truths[name], predictions[name], skips_ends)]


def _sequences(root: FilePath) -> dict[str, Path]:
    """Find the folder of each sequence. A root that holds the frames itself is a sequence without a name."""
    if os.path.isfile(root):
        raise InputError(f"{os.fspath(root)} is a file. Pass a folder that has a folder of PNGs for each sequence")
    for place in _PLACES:
        parent = Path(root, place)
        if place and not parent.is_dir():
            continue
        if found := {name: parent / name for name in folders_in(parent) if _has_png(parent / name)}:
            return found
    if _has_png(root):
        return {"": Path(root)}
    raise InputError(f"{os.fspath(root)} holds no sequence. It must have a folder for each, with a PNG for each frame")


def _has_png(folder: FilePath) -> bool:
    return any(each_file(folder, (".png",)))


def _pair_frames(sequence: str, gt: Path, pred: Path, skips_ends: bool) -> list[FrameFiles]:
    """Pair files by name. Other predictions are passed over, since only some frames may be annotated."""
    predictions = _frames(pred)
    truths = _without_strays(_frames(gt), predictions)
    keys = sorted(truths)
    frames = []
    for number, key in enumerate(keys, 1):
        is_scored = not skips_ends or 1 < number < len(keys)
        frames.append(FrameFiles(sequence, number, truths[key], predictions.get(key), is_scored))
    if missing := [frame.name for frame in frames if frame.is_scored and frame.pred is None]:
        raise InputError(f"{pred} has no prediction for frame {_first_of(missing)} of the sequence {sequence!r}")
    if len(predictions) == len(truths) and len(unpaired := predictions.keys() - truths.keys()) == 1:
        (key,) = unpaired
        if _pattern(key) == _pattern(keys[0]):
            warn(
                f"the predictions for {sequence!r} lack one of its ends, and have a frame {_stem(predictions[key])} "
                "that the ground truth lacks. Frames pair by name, so check that both sides count from the same number"
            )
    return frames


def _frames(folder: Path) -> dict[FrameKey, str]:
    frames: dict[FrameKey, str] = {}
    for path in files_in(folder, (".png",)):
        parts = _NUMBER.split(_stem(path))
        key = tuple(int(part) if position % 2 else part for position, part in enumerate(parts))
        if key in frames:
            raise InputError(f"{frames[key]} and {path} are the same frame. Remove one")
        frames[key] = path
    return frames


def _without_strays(truths: dict[FrameKey, str], predictions: dict[FrameKey, str]) -> dict[FrameKey, str]:
    """Leave out a picture that is named unlike the frames, and has no prediction. It would pass for an end."""
    ((usual, count),) = Counter(map(_pattern, truths)).most_common(1)
    if 2 * count <= len(truths):
        return truths
    frames = {key: path for key, path in truths.items() if _pattern(key) == usual or key in predictions}
    if strays := [path for key, path in truths.items() if key not in frames]:
        warn(f"not scored, since it is not named like the frames beside it: {_first_of(strays)}")
    return frames


def _pattern(key: FrameKey) -> FrameKey:
    return key[::2]


def _stem(path: str) -> str:
    return os.path.basename(path)[: -len(".png")]


def _first_of(names: list[str]) -> str:
    return repr(names[0]) + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
