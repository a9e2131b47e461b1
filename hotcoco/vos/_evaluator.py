"""The evaluator, which keeps a few counts for each object in each frame."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._family.evaluator import Evaluator, ScoringEvaluator
from hotcoco._family.ledger import FrameLedger, Image
from hotcoco._family.palettes import PaletteCheck, UsedColours
from hotcoco._family.scores import fingerprint_of
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError, concerning
from hotcoco._utils.files import FilePath
from hotcoco._utils.progress import map_images
from hotcoco._utils.tables import Cells, percent_cells
from hotcoco._utils.tensors import as_array
from hotcoco.io.internal import read_pair, require_decoder
from hotcoco.vos import _scores
from hotcoco.vos._folders import FrameFiles, chosen_sequences, pair_folders
from hotcoco.vos._frames import Frame, Void, count_frame, read_array, read_png

_MOST_CHANNELS = 4

_Sequence: TypeAlias = tuple[str, NDArray[np.void], int]  # Its name, and the counts and number of its scored frames.


class VOSEval(ScoringEvaluator[list[_Sequence]]):
    """J and F of the frames given to `update`.

    An evaluator keeps only a few counts for each frame. It is also the result so far, and prints as a table.

    Parameters
    ----------
    skip_first_and_last : bool, default True
        Leave out each sequence's first and last frames, as DAVIS does where the first is given to the model.
    void : int, None or "auto", default "auto"
        The label that counts as background. "auto" is 255, except in black and white masks, where 255 is object 1.

    Attributes
    ----------
    split : str or None
        The split that `evaluate` read from DAVIS's root.

    References
    ----------
    Perazzi et al., "A Benchmark Dataset and Evaluation Methodology for Video Object Segmentation", 2016.

    Examples
    --------
    >>> evaluator = VOSEval()
    >>> for _ in range(3):
    ...     evaluator.update([[0, 1, 1, 1, 1]], [[0, 0, 1, 1, 1]], sequence="walk")
    >>> evaluator.compute().stats
    {'J&F': 0.875, 'J': 0.75, 'F': 1.0}
    """

    __module__ = "hotcoco.vos"
    _CLASS_SCORES = _scores.STATS
    _ledger: FrameLedger
    split: str | None = None

    def __init__(self, *, skip_first_and_last: bool = True, void: Void = "auto") -> None:
        self._skips_ends = bool(skip_first_and_last)
        self._void = _read_void(void)
        Evaluator.__init__(self)

    def update(
        self, gt: ArrayLike, pred: ArrayLike, *, sequence: str | int = "sequence", frame: int | None = None
    ) -> None:
        """Add one frame, or several consecutive ones. Give the first and last frames too.

        Parameters
        ----------
        gt, pred : array_like of int
            Each pixel's object, with 0 for the background: arrays or tensors of shape (height, width), or of shape
            (frames, height, width).
        sequence : str or int, default "sequence"
            The video's name or number.
        frame : int, optional
            The number of the frame, or of the first of them. By default it is the sequence's next. With it, frames
            may come in any order, and from any process.

        Raises
        ------
        InputError
            If a frame cannot be used. The call then adds nothing.
        """
        with self._lock:
            sequence, first = self._ledger.key_of(sequence, frame)
            with _in_frame(first, sequence):
                truths, predictions = _as_frames(gt, "gt"), _as_frames(pred, "pred")
            if len(truths) != len(predictions):
                with _in_frame(first + min(len(truths), len(predictions)), sequence):
                    raise InputError(f"one side lacks it, as gt has {len(truths)} frames and pred {len(predictions)}")
            images = []
            for number, (truth, prediction) in enumerate(zip(truths, predictions, strict=True), first):
                with _in_frame(number, sequence):
                    sides = read_array(truth, "gt", self._void), read_array(prediction, "pred", self._void)
                    images.append(_image(sequence, number, count_frame(*sides)))
            self._ledger.add(images)

    @property
    def stats(self) -> dict[str, float]:
        """`J&F`, `J` and `F`, as fractions, and as means over all objects. All are -1.0 until one has been scored."""
        return _scores.stats(self.per_class)

    @property
    def per_class(self) -> list[_scores.ObjectRow]:
        """A dict for each object: `id`, `name`, `sequence`, `object`, `J&F`, `J`, `F`, and its scored `frames`."""
        return [row for sequence in self._totals() for row in _scores.object_rows(*sequence)]

    @property
    def settings(self) -> dict[str, Any]:
        """`skip_first_and_last` and `void`."""
        return self._options()

    @property
    def fingerprint(self) -> str:
        """A checksum of each sequence's name, and of its objects' sizes in the ground truth."""
        sizes = ["label", "gt", "gt_contour"]
        return fingerprint_of(
            [[name, length, counts[counts["gt"] > 0][sizes].tolist()] for name, counts, length in self._totals()]
        )

    def _add_files(self, frames: list[FrameFiles]) -> None:
        images, palettes = [], PaletteCheck()
        for image, colours in map_images(self._count_files, frames, "Comparing"):
            images.append(image)
            palettes.see(colours)
        self._ledger.warn_once("palettes", palettes.mistake())
        self._ledger.add(images)

    def _count_files(self, files: FrameFiles) -> tuple[Image, list[UsedColours]]:
        with _in_frame(files.name, files.sequence):
            gt, pred = read_pair(files.gt, files.pred or files.gt)
            truth = read_png(gt, self._void)
            prediction = read_png(pred, self._void) if files.is_scored else truth
            image = _image(files.sequence, files.number, count_frame(truth, prediction))
            sides = [(gt, truth), (pred, prediction)] if files.is_scored else []
            return image, [UsedColours.of(png, [0, *side.label_of.values()]) for png, side in sides]

    def _add_up(self) -> list[_Sequence]:
        sequences = []
        for name, images in self._ledger.by_sequence().items():
            frames = [Frame(*image.value) for image in (images[1:-1] if self._skips_ends else images)]
            counts = _scores.sequence_counts(frames)
            if mistake := _scores.probable_mistake(name, frames, counts):
                self._ledger.warn_once(*mistake)
            sequences.append((name, counts, len(frames)))
        return sequences

    def _title(self) -> str:
        return "Video object segmentation"

    def _cells(self) -> Cells:
        rows = self.per_class
        counts = len(rows), len({row["sequence"] for row in rows})
        totals = [self.split or "All", *_scores.stats(rows).values(), *counts]
        return percent_cells([["", *_scores.STATS, "Objects", "Sequences"], totals])

    def _class_cells(self) -> Cells:
        rows = ([row[key] for key in ("name", *_scores.STATS, "frames")] for row in self.per_class)
        return percent_cells([["Object", *_scores.STATS, "Frames"], *rows])

    def _num_objects(self, row: Mapping[str, Any]) -> int:
        return int(row["frames"])

    def _details(self) -> dict[str, Any]:
        return {"num_objects": len(self.per_class), "split": self.split}

    def _options(self) -> dict[str, Any]:
        return {"skip_first_and_last": self._skips_ends, "void": self._void}

    def _new_ledger(self) -> FrameLedger:
        return FrameLedger()


def _image(sequence: str, number: int, frame: Frame) -> Image:
    return Image((sequence, number), frame.checksum, tuple(frame))


def _in_frame(frame: int | str, sequence: str) -> AbstractContextManager[None]:
    return concerning(f"frame {frame} of {sequence!r}")


def _as_frames(given: Any, side: str) -> list[Any]:
    try:
        if isinstance(given, list | tuple) and given and as_array(given[0]).ndim == 2:
            return [as_array(each) for each in given]
        maps = as_array(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{side} is no label map: {error}") from None
    if maps.ndim != 3:
        return [maps]
    if maps.shape[2] <= _MOST_CHANNELS < min(maps.shape[:2]):
        raise InputError(
            f"{side} has the shape {maps.shape}, like a picture with channels. Pass a label for each pixel"
        )
    return list(maps)


def _read_void(given: Any) -> Void:
    if given is None:
        return None
    if is_whole(given) and given > 0:
        return int(given)
    if isinstance(given, str) and given == "auto":
        return "auto"
    raise InputError(f'void must be a whole number from 1, None or "auto", not {given!r}')


def evaluate(
    gt: FilePath,
    pred: FilePath,
    *,
    split: str | None = None,
    sequences: FilePath | Iterable[str] | None = None,
    skip_first_and_last: bool = True,
    void: Void = "auto",
) -> VOSEval:
    """Score two folders of video label maps by J and F.

    Parameters
    ----------
    gt, pred : path
        Each has a folder for each sequence, with a PNG for each frame. Sequences and frames pair by name, and objects
        by label. `gt` may also be DAVIS's root, and both may be the folder of one sequence.
    split : str, optional
        Which list in the `ImageSets` of DAVIS's root to score. The default is "val".
    sequences : iterable of str, or path, optional
        Score only these, or those that a file lists line by line.
    skip_first_and_last : bool, default True
        Leave out each sequence's first and last frames, which then need no prediction.
    void : int, None or "auto", default "auto"
        The label that counts as background. "auto" is 255, except in black and white masks, where 255 is object 1.

    Returns
    -------
    VOSEval
        The finished evaluation. It prints as a table, and has `stats`, `per_class` and `to_dict()`.

    Raises
    ------
    InputError
        For a sequence or frame without a prediction, maps of different sizes, a broken file, or ground truth without
        an object to score.

    Examples
    --------
    >>> result = evaluate("examples/vos/gt", "examples/vos/pred")
    >>> round(result.stats["J&F"], 3)
    0.711
    """
    evaluator = VOSEval(skip_first_and_last=skip_first_and_last, void=void)
    require_decoder("vos")
    evaluator.split, names = chosen_sequences(gt, split, sequences)
    evaluator._add_files(pair_folders(gt, pred, names, evaluator._skips_ends))
    if not evaluator.per_class:
        raise InputError(
            f"{gt} has no object to score. The background is 0, 255 is void in a palette PNG, and each sequence's "
            "first and last frames count only with skip_first_and_last=False (--all-frames)"
        )
    return evaluator.compute()
