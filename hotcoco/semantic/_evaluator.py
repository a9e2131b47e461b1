"""The evaluator: one table of pixel counts, which label maps and other evaluators add to."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError, InputTypeError, warn
from hotcoco._utils.rounds import map_images
from hotcoco._utils.tables import html_table, text_table
from hotcoco._version import __version__
from hotcoco.semantic import _scores
from hotcoco.semantic._sources import LabelMaps, Pair, count_labels, find_pairs

MAX_CLASSES = 4096  # The table then takes 134 MB.

_FORMAT = 1
_NO_CLASS = -1


class _Counted(NamedTuple):
    """The pixels of each pair of classes that occurs in an image or a batch, each pair once."""

    gt: NDArray[np.int64]
    pred: NDArray[np.int64]
    pixels: NDArray[np.int64]
    num_ignored: int
    num_images: int


class SemanticEval:
    """Semantic segmentation's scores, summed over the label maps given to `update`.

    An evaluator prints as a table. It keeps only pixel counts, and can be pickled and merged.

    Parameters
    ----------
    classes : int or sequence of str, optional
        The number of classes, or their names. A label beyond them is then an error. By default the labels decide.
    ignore_index : int or None, default 255
        Pixels with this ground truth are left out. Predicting it elsewhere is a miss.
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

    def __init__(
        self,
        classes: int | Sequence[str] | None = None,
        *,
        ignore_index: int | None = 255,
        reduce_zero_label: bool = False,
    ) -> None:
        if not (ignore_index is None or (is_whole(ignore_index) and abs(ignore_index) < 2**31 - 1)):
            raise InputError(f"ignore_index must be a whole number of 32 bits or None, not {ignore_index!r}")
        self._num_classes, self._names = _read_classes(classes)
        self._ignore_index = None if ignore_index is None else int(ignore_index)
        self._reduce_zero_label = bool(reduce_zero_label)
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Forget all label maps, and keep the settings."""
        size = self._num_classes or 0
        self._counts = np.zeros((size, size + 1), np.int64)  # The first column is for predictions of no class.
        self._num_ignored = self._num_images = 0
        self._has_warned = False

    def update(self, gt: LabelMaps, pred: LabelMaps) -> None:
        """Add one image or several.

        Parameters
        ----------
        gt, pred : array_like of int, path, or a list of these
            Each pixel's class index: in two arrays or tensors of one shape, which may be a batch's, in two PNG files,
            or in two folders of them. The maps of two lists may differ in size from image to image.

        Raises
        ------
        InputError
            For a bad label map. The call then adds nothing.
        """
        pairs = find_pairs(gt, pred)
        if len(pairs) == 1:
            self._add(self._count(pairs[0]))
        else:
            part = SemanticEval(**self._settings())
            part._add_pairs(pairs)
            self.merge(part)

    def merge(self, other: "SemanticEval") -> None:
        """Add the label maps of another evaluator, such as another process's. An image in both counts twice.

        Parameters
        ----------
        other : SemanticEval
            It must have the same settings, and stays as it is.

        Raises
        ------
        InputError
            If the settings differ.
        """
        if not isinstance(other, SemanticEval):
            raise InputTypeError(f"merge takes a SemanticEval, not {type(other).__name__}")
        if differing := [name for name, value in self._settings().items() if other._settings()[name] != value]:
            raise InputError(f"the evaluators cannot be merged, since they differ in {', '.join(differing)}")
        with other._lock:
            rows, columns = np.nonzero(other._counts)
            counted = _Counted(rows, columns - 1, other._counts[rows, columns], other._num_ignored, other._num_images)
        self._add(counted)

    @property
    def stats(self) -> dict[str, float]:
        """`mIoU`, `fwIoU`, `mAcc` and `aAcc`, as fractions. All are -1.0 until a pixel has been scored."""
        return _scores.stats(self._pixels())

    @property
    def per_class(self) -> list[_scores.ClassRow]:
        """A dict for each class: `id`, `name`, `IoU`, `Acc`, and the pixels `TP`, `FP`, `FN`. None is undefined."""
        return _scores.class_rows(self._pixels(), self._names)

    @property
    def confusion_matrix(self) -> NDArray[np.int64]:
        """The pixels of each pair of classes, with a row for each true class and a column for each predicted one."""
        return self._table()[:, 1:]

    @property
    def num_images(self) -> int:
        """How many label maps have been added."""
        return self._num_images

    def summarize(self) -> None:
        """Print the table of `stats`."""
        print(self)

    def to_dict(self) -> dict[str, Any]:
        """Give the scores as strict JSON.

        Returns
        -------
        dict
            `version`, `stats`, `per_class`, `num_images`, `ignore_index` and `reduce_zero_label`.
        """
        scores = {"version": __version__, "stats": self.stats, "per_class": self.per_class}
        settings = {"ignore_index": self._ignore_index, "reduce_zero_label": self._reduce_zero_label}
        return {**scores, "num_images": self._num_images, **settings}

    def __repr__(self) -> str:
        return text_table(_scores.summary_cells(self.stats, self.per_class, self._num_images))

    def _repr_html_(self) -> str:
        return html_table(_scores.summary_cells(self.stats, self.per_class, self._num_images), "Semantic segmentation")

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            counts = {"counts": self._counts.copy(), "num_ignored": self._num_ignored, "num_images": self._num_images}
        return {"format": _FORMAT, "settings": self._settings(), **counts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise InputError("this evaluator was saved by a newer hotcoco: upgrade to open it")
        SemanticEval.__init__(self, **state["settings"])
        self._counts, self._num_ignored, self._num_images = (
            state["counts"].copy(),
            state["num_ignored"],
            state["num_images"],
        )

    def _settings(self) -> dict[str, Any]:
        classes = self._names or self._num_classes
        return {"classes": classes, "ignore_index": self._ignore_index, "reduce_zero_label": self._reduce_zero_label}

    def _add_pairs(self, pairs: Sequence[Pair]) -> None:
        for counted in map_images(self._count, pairs, "Counting"):
            self._add(counted)

    def _count(self, pair: Pair) -> _Counted:
        """Count a pair's labels, and turn the few that occur into classes."""
        gt, pred, pixels, num_images = count_labels(pair, self._ignore_index)
        is_scored = (gt != self._ignore_index) & (gt >= self._reduce_zero_label)
        num_ignored = int(pixels[~is_scored].sum())
        if num_ignored:
            gt, pred, pixels = gt[is_scored], pred[is_scored], pixels[is_scored]
        gt -= self._reduce_zero_label
        self._require_classes(gt, pair.gt_name, shift=self._reduce_zero_label, is_gt=True)
        pred[pred == self._ignore_index] = _NO_CLASS
        self._require_classes(pred, pair.pred_name, shift=0, is_gt=False)
        return _Counted(gt, pred, pixels, num_ignored, num_images)

    def _require_classes(self, classes: NDArray[np.int64], name: str, shift: int, is_gt: bool) -> None:
        highest = int(classes.max(initial=0))
        if highest < (self._num_classes or MAX_CLASSES):
            return
        limit = f"there are {self._num_classes}" if self._num_classes else f"the limit is {MAX_CLASSES}"
        remedy = "If it marks pixels to leave out, pass it as ignore_index (--ignore-index)"
        if highest == self._num_classes and not is_gt:
            remedy = "Predictions must number the classes from 0"
        elif highest == self._num_classes and not shift:
            remedy = "If the classes start at 1, pass reduce_zero_label=True (--reduce-zero-label)"
        raise InputError(f"{name} holds the label {highest + shift}, but {limit} classes. {remedy}")

    def _add(self, counted: _Counted) -> None:
        size = 1 + int(max(counted.gt.max(initial=_NO_CLASS), counted.pred.max(initial=_NO_CLASS)))
        with self._lock:
            if size > len(self._counts):
                self._counts = np.pad(self._counts, (0, size - len(self._counts)))
            np.add.at(self._counts.reshape(-1), counted.gt * self._counts.shape[1] + counted.pred + 1, counted.pixels)
            self._num_ignored += counted.num_ignored
            self._num_images += counted.num_images

    def _table(self) -> NDArray[np.int64]:
        """Copy the counts. An ignore_index that lies among the classes is a class like any other when predicted."""
        with self._lock:
            counts = self._counts.copy()
        if self._ignore_index is not None and 0 <= self._ignore_index < len(counts):
            counts[:, [0, self._ignore_index + 1]] = counts[:, [self._ignore_index + 1, 0]]
        return counts

    def _pixels(self) -> _scores.Pixels:
        self._warn_once()
        return _scores.Pixels.of(self._table())

    def _warn_once(self) -> None:
        if self._has_warned:
            return
        mistake = _scores.probable_mistake(self._table(), self._num_ignored, self._num_images, self._reduce_zero_label)
        if mistake:
            self._has_warned = True
            warn(mistake)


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
    ignore_index: int | None = 255,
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
    ignore_index : int or None, default 255
        Pixels with this ground truth are left out. Predicting it elsewhere is a miss.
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
        For an image without a prediction, maps of different sizes, a broken file, or a label beyond the classes.

    Examples
    --------
    >>> result = evaluate("examples/semantic/gt", "examples/semantic/pred")
    >>> round(result.stats["mIoU"], 3)
    0.776
    """
    evaluator = SemanticEval(classes, ignore_index=ignore_index, reduce_zero_label=reduce_zero_label)
    evaluator._add_pairs(find_pairs(gt, pred, gt_suffix, pred_suffix))
    evaluator._warn_once()
    return evaluator
