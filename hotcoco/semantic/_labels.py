"""What the labels of a dataset mean: which are classes, which is ignored, and whether 255 is white."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError

IgnoreIndex: TypeAlias = int | Literal["auto"] | None

MAX_CLASSES = 4096  # The table then takes 134 MB.
WHITE = 255  # It is also the usual label of pixels to leave out.
NO_CLASS = -1

# The pixels of a pair of labels that occurs in an image. Pickles hold these records.
OVERLAP = np.dtype([("gt", "<i4"), ("pred", "<i4"), ("pixels", "<i8")])

_CHOOSE = "Pass ignore_index=255 (--ignore-index 255) to leave it out, or ignore_index=None (--ignore-index none)"


class Confusions(NamedTuple):
    """A dataset's pixels by class."""

    counts: NDArray[np.int64]  # A row for each true class. The first column is for predictions of no class.
    ignore_index: int | None
    ignored_class: int | None  # The class that this label would have been.
    num_ignored: int


class Labels(NamedTuple):
    """What the options say of the labels. What they leave open is decided by all the images together."""

    num_classes: int | None
    ignore_index: IgnoreIndex
    reduce_zero_label: bool

    @property
    def usually_ignored(self) -> int | None:
        return WHITE if self.ignore_index == "auto" else self.ignore_index

    @property
    def _may_be_black_and_white(self) -> bool:
        return (self.num_classes or 0) <= 2 and not self.reduce_zero_label

    def require_classes(self, overlaps: NDArray[np.void], gt_name: str, pred_name: str) -> None:
        """Refuse an image that has a label beyond the classes, whatever the other images hold."""
        labels = np.concatenate([overlaps["gt"], overlaps["pred"]])
        if labels[labels != self.usually_ignored].max(initial=0) < (self.num_classes or MAX_CLASSES):
            return  # The usual case, which needs none of the slower steps below.
        scored = overlaps[self._is_scored(overlaps, self.usually_ignored)]
        for side, name in ("gt", gt_name), ("pred", pred_name):
            is_excused = scored[side] == self.usually_ignored
            if self._may_be_black_and_white:
                is_excused |= scored[side] == WHITE
            self._require_known(scored[side][~is_excused], side, name)

    def confusions(self, images: Sequence[bytes]) -> Confusions:
        """Add up the images, each of which is the bytes of its `OVERLAP` records."""
        overlaps = np.frombuffer(bytearray().join(images), OVERLAP)
        white_sides = self._white_sides(overlaps, images)
        for side in white_sides:
            overlaps[side][overlaps[side] == WHITE] = 1
        ignore_index = self.usually_ignored
        if self.ignore_index == "auto" and ("gt" in white_sides or self._has_class_255(overlaps)):
            ignore_index = None

        is_scored = self._is_scored(overlaps, ignore_index)
        gt, pred, pixels = (overlaps[field][is_scored] for field in ("gt", "pred", "pixels"))
        is_class = pred != ignore_index
        self._require_known(gt, "gt", "the ground truth")
        self._require_known(pred[is_class], "pred", "the prediction")
        gt = gt - self.reduce_zero_label
        size = self.num_classes or 1 + int(max(gt.max(initial=NO_CLASS), pred[is_class].max(initial=NO_CLASS)))
        pred[(pred < 0) | (pred >= size)] = NO_CLASS
        counts = np.zeros((size, 1 + size), np.int64)
        np.add.at(counts, (gt, 1 + pred), pixels)
        ignored_class = None if ignore_index is None else ignore_index - self.reduce_zero_label
        return Confusions(counts, ignore_index, ignored_class, int(overlaps["pixels"].sum() - pixels.sum()))

    def _is_scored(self, overlaps: NDArray[np.void], ignore_index: int | None) -> NDArray[np.bool_]:
        is_scored: NDArray[np.bool_] = (overlaps["gt"] != ignore_index) & (overlaps["gt"] >= self.reduce_zero_label)
        return is_scored

    def _white_sides(self, overlaps: NDArray[np.void], images: Sequence[bytes]) -> list[str]:
        """List the sides that are black and white masks, where 255 stands for class 1."""
        if not self._may_be_black_and_white:
            return []
        gt, pred = set(overlaps["gt"].tolist()), set(overlaps["pred"].tolist())
        if self.ignore_index != WHITE and self._is_white(gt - {self.ignore_index}, "gt", images):
            if self.ignore_index == "auto" and (others := pred - {0, 1, WHITE}):
                raise InputError(
                    f"the ground truth is black and white, but the predictions hold {max(others)} too. Apply a "
                    "threshold to grey levels. If 255 marks pixels to leave out, pass ignore_index=255 "
                    "(--ignore-index 255)"
                )
            return ["gt", "pred"]
        classes = gt - {self.usually_ignored}
        if self.ignore_index == WHITE and (1 in pred or 1 not in classes):
            return []
        return ["pred"] if classes <= {0, 1} and self._is_white(pred, "pred", images) else []

    def _is_white(self, labels: set[int], side: str, images: Sequence[bytes]) -> bool:
        if WHITE not in labels or not labels <= {0, 1, WHITE}:
            return False
        if 1 not in labels:
            return True
        if any({1, WHITE} <= set(np.frombuffer(image, OVERLAP)[side].tolist()) for image in images):
            return False
        if self.ignore_index == "auto":
            raise InputError(
                f"in {side}, some maps hold 1 and others 255, as black and white masks of two kinds do. "
                f"{_CHOOSE} to score both as class 1"
            )
        return True

    def _has_class_255(self, overlaps: NDArray[np.void]) -> bool:
        """Say whether 255 lies among the classes. Unless the user has chosen, the ground truth may not hold it then."""
        labels = np.unique(overlaps["gt"])
        if self.num_classes:
            is_among_classes = self.num_classes + self.reduce_zero_label > WHITE
        else:
            grey_scale = np.linspace(0, WHITE, len(labels))
            is_grey_scale = len(labels) > 2 and labels[-1] == WHITE and bool((abs(labels - grey_scale) < 2).all())
            is_among_classes = is_grey_scale or int(labels.max(initial=0)) > WHITE
        if is_among_classes and WHITE in labels:
            raise InputError(f"the ground truth holds 255, which lies among its classes. {_CHOOSE} to score it")
        return is_among_classes

    def _require_known(self, labels: NDArray[np.int32], side: str, name: str) -> None:
        label = int(labels.max(initial=0))
        highest = label - (self.reduce_zero_label if side == "gt" else 0)
        if highest < (self.num_classes or MAX_CLASSES):
            return
        remedy = "If it marks pixels to leave out, pass it as ignore_index (--ignore-index)"
        if label == WHITE or self.num_classes == 1:
            remedy = f"Black and white masks have 2 classes, and no other label. {remedy}"
        elif highest == self.num_classes and side == "pred":
            remedy = "Predictions must number the classes from 0"
        elif label == self.num_classes:
            remedy = "If the classes start at 1, pass reduce_zero_label=True (--reduce-zero-label)"
        limit = f"there are {self.num_classes}" if self.num_classes else f"the limit is {MAX_CLASSES}"
        raise InputError(f"{name} holds the label {label}, but {limit} classes. {remedy}")
