"""Finding the sequences in what `evaluate` was given, and pairing the two sides."""

import errno
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from hotcoco._utils.errors import InputError, InputTypeError, warn
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import STANDARD_INPUT, mot, name_of

Input: TypeAlias = FilePath | ArrayLike | Mapping[str, Any] | list[dict[str, Any]]

_GT_FILE = "gt/gt.txt"


class RowInput(NamedTuple):
    """Where rows come from, and what messages call that place."""

    label: str
    content: str | ArrayLike  # A string is a path.

    @property
    def file(self) -> str | None:
        return self.content if isinstance(self.content, str) and self.content != STANDARD_INPUT else None


class SequenceInput(NamedTuple):
    name: str
    gt: RowInput
    tracker: RowInput


def find_sequences(gt: Input, tracker: Input, names: Iterable[str] | None) -> list[SequenceInput]:
    """The chosen sequences, or else all that have ground truth."""
    gt_sources, tracker_sources = _both_sides(gt, tracker)
    if not gt_sources:
        raise InputError(f"{_label(gt, 'gt')} holds no sequences (a folder has them as SEQUENCE/{_GT_FILE})")
    chosen = chosen_names(names, gt_sources)
    for name in chosen:
        if name not in gt_sources:
            raise InputError(f"the sequence {name!r} has no ground truth: {_absent(gt, 'gt', name, f'/{_GT_FILE}')}")
        if name not in tracker_sources:
            raise InputError(
                f"the sequence {name!r} has no tracker output: {_absent(tracker, 'tracker', name, '.txt')}. "
                "Give it an empty one, or choose the sequences with sequences= (--seqmap)"
            )
    if strays := [source.label for name, source in tracker_sources.items() if name not in gt_sources]:
        warn(f"not scored, for lack of ground truth: {', '.join(strays)}")
    return [SequenceInput(name, gt_sources[name], tracker_sources[name]) for name in chosen]


def chosen_names(names: Iterable[str] | None, known: Iterable[str]) -> list[str]:
    chosen = list(known if names is None else dict.fromkeys([names] if isinstance(names, str) else names))
    if not chosen:
        raise InputError("sequences is empty: pass None to score them all")
    return chosen


def _both_sides(gt: Input, tracker: Input) -> tuple[dict[str, RowInput], dict[str, RowInput]]:
    gt_sources, tracker_sources = _sources(gt, "gt"), _sources(tracker, "tracker")
    if isinstance(gt_sources, dict) and isinstance(tracker_sources, dict):
        return gt_sources, tracker_sources
    if isinstance(gt_sources, dict) or isinstance(tracker_sources, dict):
        raise InputError(
            f"{_label(gt, 'gt')} and {_label(tracker, 'tracker')} must both be one sequence (a file or an array), "
            "or both be several (a folder or a dict)"
        )
    name = mot.sequence_of(tracker_sources.content) if isinstance(tracker_sources.content, str) else "sequence"
    return {name: gt_sources}, {name: tracker_sources}


def _sources(given: Input, side: str) -> RowInput | dict[str, RowInput]:
    """One sequence, or several by name."""
    if isinstance(given, Mapping):
        if not all(isinstance(name, str) for name in given):
            raise InputTypeError(f"the keys of {side} must be the sequences' names, as strings")
        return {name: _source(content, f"{side}[{name!r}]") for name, content in given.items()}
    source = _source(given, side)
    if source.file is None or not os.path.isdir(source.file):
        return source
    files = mot.ground_truth_files(source.file) if side == "gt" else mot.tracker_files(source.file)
    return {name: RowInput(files[name], files[name]) for name in sorted(files)}


def _source(content: Any, label: str) -> RowInput:
    if not isinstance(content, str | os.PathLike):
        return RowInput(label, content)
    if content != STANDARD_INPUT and not os.path.exists(content):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(content))
    return RowInput(name_of(content), os.fspath(content))


def _label(given: Input, side: str) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else side


def _absent(given: Input, side: str, name: str, suffix: str) -> str:
    if isinstance(given, str | os.PathLike) and os.path.isdir(given):
        return f"{Path(given, f'{name}{suffix}')} is missing"
    return f"it is not in {_label(given, side)}"
