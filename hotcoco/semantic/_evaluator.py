"""The evaluator, which keeps the pixels of each pair of labels in each image."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._family.evaluator import Evaluator, ScoringEvaluator
from hotcoco._family.ledger import Image, unnamed_keys
from hotcoco._family.palettes import PaletteCheck
from hotcoco._family.scores import fingerprint_of
from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError
from hotcoco._utils.progress import map_images
from hotcoco._utils.tables import Cells
from hotcoco.semantic import _scores
from hotcoco.semantic._checks import probable_mistake
from hotcoco.semantic._labels import MAX_CLASSES, NO_CLASS, OVERLAP, Confusions, IgnoreIndex, Labels
from hotcoco.semantic._ledger import CountLedger
from hotcoco.semantic._sources import Counted, LabelMaps, Pair, count_labels, find_pairs, with_ids


class SemanticEval(ScoringEvaluator[Confusions]):
    """Semantic segmentation's scores, summed over the label maps given to `update`.

    An evaluator keeps only pixel counts. It is also the result so far, and prints as a table.

    Parameters
    ----------
    classes : int or sequence of str, optional
        The number of classes, or their names. A label beyond them is then an error. By default the labels decide.
    ignore_index : int, None or "auto", default "auto"
        Pixels with this ground truth are left out, and predicting it elsewhere is a miss. "auto" is 255, except in
        black and white masks, where 255 is class 1.
    reduce_zero_label : bool, default False
        Leave out the ground truth's 0 too, and shift its other labels down by one, as ADE20K needs.

    Raises
    ------
    InputError
        For an option that is not of these forms.

    References
    ----------
    Long et al., "Fully Convolutional Networks for Semantic Segmentation", 2015.

    Examples
    --------
    >>> evaluator = SemanticEval(["road", "car"])
    >>> evaluator.update([[0, 0, 0, 1, 255]], [[0, 0, 1, 1, 1]])
    >>> evaluator.stats["aAcc"], evaluator.per_class[1]["IoU"]
    (0.75, 0.5)
    """

    __module__ = "hotcoco.semantic"
    _FORMAT = 2
    _CLASS_SCORES = ("IoU", "Acc")
    _ledger: CountLedger

    def __init__(
        self,
        classes: int | Sequence[str] | None = None,
        *,
        ignore_index: IgnoreIndex = "auto",
        reduce_zero_label: bool = False,
    ) -> None:
        num_classes, self._names = _read_classes(classes)
        self._labels = Labels(num_classes, _read_ignore_index(ignore_index), bool(reduce_zero_label))
        Evaluator.__init__(self)

    def update(self, gt: LabelMaps, pred: LabelMaps, *, image_ids: Iterable[int | str] | None = None) -> None:
        """Add one image or several.

        Parameters
        ----------
        gt, pred : array_like of int, path, or a list of these
            Each pixel's class index: in two arrays or tensors of one shape, which may be a batch's, in two PNG files,
            or in two folders of them. The maps of two lists may differ in size from image to image.
        image_ids : iterable of int or str, optional
            An id for each image, so that one that comes twice counts once. A file needs none: it is known by the
            name and the bytes of its ground truth.

        Raises
        ------
        InputError
            For a bad label map. The call then adds nothing.
        """
        pairs = find_pairs(gt, pred)
        self._add(pairs if image_ids is None else with_ids(pairs, image_ids))

    @property
    def stats(self) -> dict[str, float]:
        """`mIoU`, `fwIoU`, `mAcc` and `aAcc`, as fractions. All are -1.0 until a pixel has been scored."""
        return _scores.stats(self._totals())

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each class: `id`, `name`, `IoU`, `Acc`, and the pixels `TP`, `FP`, `FN`. None is undefined."""
        return _scores.class_rows(self._totals(), self._names)

    @property
    def confusion_matrix(self) -> NDArray[np.int64]:
        """The pixels of each pair of classes, with a row for each true class and a column for each predicted one."""
        return self._totals().counts[:, 1:].copy()

    @property
    def num_images(self) -> int:
        """How many label maps have been added."""
        with self._lock:
            return sum(image.value[1] for image in self._ledger.images.values())

    @property
    def settings(self) -> dict[str, Any]:
        """`ignore_index`, as it applied, and `reduce_zero_label`."""
        return {"ignore_index": self._totals().ignore_index, "reduce_zero_label": self._labels.reduce_zero_label}

    @property
    def fingerprint(self) -> str:
        """A checksum of the number of images, and of each class's pixels in the ground truth."""
        pixels = self._totals().counts.sum(axis=1)
        return fingerprint_of([self.num_images, np.trim_zeros(pixels, "b").tolist()])

    def _add(self, pairs: Sequence[Pair]) -> None:
        counted = [self._count(pairs[0])] if len(pairs) == 1 else list(map_images(self._count, pairs, "Counting"))
        palettes = PaletteCheck()
        palettes.see(file for each in counted for file in each.colours)
        with self._lock:
            self._ledger.warn_once("palettes", palettes.mistake())
            self._ledger.add_counted(pairs, counted)

    def _count(self, pair: Pair) -> Counted:
        counted = count_labels(pair, self._labels.usually_ignored)
        self._labels.require_classes(counted.overlaps, pair.gt_name, pair.pred_name)
        return counted

    def _add_up(self) -> Confusions:
        confusions = self._labels.confusions([image.value[0] for image in self._ledger.images.values()])
        self._ledger.warn_once("labels", probable_mistake(confusions, self._labels, self.num_images))
        return confusions

    def _new_ledger(self) -> CountLedger:
        return CountLedger()

    def _title(self) -> str:
        return "Semantic segmentation"

    def _cells(self) -> Cells:
        return _scores.summary_cells(self.stats, self.per_class, self.num_images)

    def _class_cells(self) -> Cells:
        return _scores.class_cells(self.per_class)

    def _details(self) -> dict[str, Any]:
        return {"num_images": self.num_images, **self.settings}

    def _options(self) -> dict[str, Any]:
        num_classes, ignore_index, is_reduced = self._labels
        return {"classes": self._names or num_classes, "ignore_index": ignore_index, "reduce_zero_label": is_reduced}

    def _signature(self) -> dict[str, Any]:
        return self._options() | {"ignore_index": self._labels.usually_ignored}

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had one table of classes, whose first column counted the predictions of `ignore_index`."""
        if state["format"] > 1:
            return state
        options, counts = state["settings"], state["counts"]
        ignored = options["ignore_index"] or 0
        overlaps = [
            (row + options["reduce_zero_label"], column - 1 if column else ignored, counts[row, column])
            for row, column in np.argwhere(counts).tolist()
        ]
        overlaps.append((ignored, NO_CLASS, state["num_ignored"]))
        value = np.array([each for each in overlaps if each[2]], OVERLAP).tobytes(), state["num_images"]
        return {"options": options, "ledger": {"images": [Image(unnamed_keys(1)[0], 0, value)]}}


def _read_ignore_index(given: Any) -> IgnoreIndex:
    if is_whole(given) and abs(given) < 2**31 - 1:
        return int(given)
    if given is None:
        return None
    if isinstance(given, str) and given == "auto":
        return "auto"
    raise InputError(f'ignore_index must be a whole number of 32 bits, None or "auto", not {given!r}')


def _read_classes(classes: object) -> tuple[int | None, list[str] | None]:
    """Give the number of classes and their names, as far as they are stated."""
    if classes is None:
        return None, None
    names = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str | set | dict) else None
    count: Any = classes if names is None else len(names)
    if not (is_whole(count) and 1 <= count <= MAX_CLASSES and all(isinstance(name, str) for name in names or [])):
        raise InputError(f"classes must be a number from 1 to {MAX_CLASSES} or a list of names, not {classes!r:.80}")
    return int(count), names and [str(name) for name in names]


def evaluate(
    gt: LabelMaps,
    pred: LabelMaps,
    classes: int | Sequence[str] | None = None,
    *,
    ignore_index: IgnoreIndex = "auto",
    reduce_zero_label: bool = False,
    gt_suffix: str = ".png",
    pred_suffix: str = ".png",
) -> SemanticEval:
    """Score label maps by mIoU, fwIoU, mAcc and aAcc.

    Parameters
    ----------
    gt, pred : path, array_like of int, or a list of these
        Two folders of greyscale or palette PNGs, whose files pair by name; two such files; two arrays or tensors
        of class indices; or two lists of files or arrays.
    classes : int or sequence of str, optional
        The number of classes, or their names. By default the labels decide.
    ignore_index : int, None or "auto", default "auto"
        Pixels with this ground truth are left out, and predicting it elsewhere is a miss. "auto" is 255, except in
        black and white masks, where 255 is class 1.
    reduce_zero_label : bool, default False
        Leave out the ground truth's 0 too, and shift its other labels down by one, as ADE20K needs.
    gt_suffix, pred_suffix : str, default ".png"
        Only the folders' files whose names end so are read, and the rest of the name pairs them.

    Returns
    -------
    SemanticEval
        The finished evaluation. It prints as a table, and has `stats`, `per_class` and `to_dict()`.

    Raises
    ------
    InputError
        For an image without a prediction, maps of different sizes, a broken file, a label beyond the classes, or
        a 255 that might be a class.

    Notes
    -----
    These probable mistakes get a warning:

    - The regions are found, but most classes are each predicted as one other class.
    - Every pixel of the ground truth is ignored, or it holds only 0 and the `ignore_index` that you chose.
    - Masks have grey levels, or a program has renumbered the palettes of some PNGs.
    - A prediction has no ground truth. It is not scored.

    Examples
    --------
    >>> result = evaluate("examples/semantic/gt", "examples/semantic/pred")
    >>> round(result.stats["mIoU"], 3)
    0.776
    """
    evaluator = SemanticEval(classes, ignore_index=ignore_index, reduce_zero_label=reduce_zero_label)
    evaluator._add(find_pairs(gt, pred, gt_suffix, pred_suffix))
    return evaluator.compute()
