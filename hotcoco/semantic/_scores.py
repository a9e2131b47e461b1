"""From the pixel counts to the scores, their tables, and the probable mistakes that they show."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.renumbering import renumbering
from hotcoco._utils.tables import Cells

_STATS = ("mIoU", "fwIoU", "mAcc", "aAcc")
_MANY_IMAGES = 100  # Over so many, chance does not give each class one wrong label.


class ClassRow(TypedDict):
    """One class's scores, which are None where undefined, and its pixels."""

    id: int
    name: str
    IoU: float | None
    Acc: float | None
    TP: int
    FP: int
    FN: int


class Pixels(NamedTuple):
    """Each class's true positives, false positives and false negatives."""

    tp: NDArray[np.int64]
    fp: NDArray[np.int64]
    fn: NDArray[np.int64]

    @classmethod
    def of(cls, counts: NDArray[np.int64]) -> "Pixels":
        """From a row for each class, whose first column counts the pixels that were predicted as no class."""
        tp = counts[:, 1:].diagonal()
        return cls(tp, counts[:, 1:].sum(axis=0) - tp, counts.sum(axis=1) - tp)


def stats(pixels: Pixels) -> dict[str, float]:
    gt, union = pixels.tp + pixels.fn, pixels.tp + pixels.fn + pixels.fp
    if not gt.any():
        return dict.fromkeys(_STATS, -1.0)
    iou, accuracy = pixels.tp / np.maximum(union, 1), pixels.tp / np.maximum(gt, 1)
    scores = iou[union > 0].mean(), (iou * gt).sum() / gt.sum(), accuracy[gt > 0].mean(), pixels.tp.sum() / gt.sum()
    return dict(zip(_STATS, map(float, scores), strict=True))


def class_rows(pixels: Pixels, names: Sequence[str] | None) -> list[ClassRow]:
    return [
        ClassRow(
            id=index,
            name=names[index] if names else str(index),
            IoU=tp / (tp + fp + fn) if tp + fp + fn else None,
            Acc=tp / (tp + fn) if tp + fn else None,
            TP=tp,
            FP=fp,
            FN=fn,
        )
        for index, (tp, fp, fn) in enumerate(np.column_stack(pixels).tolist())
    ]


def summary_cells(scores: dict[str, float], rows: Sequence[ClassRow], num_images: int) -> Cells:
    num_classes = sum(row["IoU"] is not None for row in rows)
    percentages = (_percentage(score if score >= 0 else None) for score in scores.values())
    return [["", *scores, "Classes", "Images"], ["All", *percentages, str(num_classes), str(num_images)]]


def class_cells(rows: Sequence[ClassRow]) -> Cells:
    """List the classes that occur on either side."""
    cells = [["Class", "IoU", "Acc", "Pixels"]]
    for row in rows:
        if row["IoU"] is not None:
            cells.append([row["name"], _percentage(row["IoU"]), _percentage(row["Acc"]), str(row["TP"] + row["FN"])])
    return cells


def _percentage(score: float | None) -> str:
    return "-" if score is None else f"{100 * score:.2f}"


def probable_mistake(counts: NDArray[np.int64], num_ignored: int, num_images: int, is_reduced: bool) -> str | None:
    """Explain a score that the labels' numbering, and not the model, has decided."""
    gt_classes = np.flatnonzero(counts.any(axis=1)).tolist()
    if num_ignored and not gt_classes:
        return "every pixel of the ground truth is ignored: check ignore_index (--ignore-index) and reduce_zero_label"
    if num_ignored and gt_classes == [0] and not is_reduced:
        return (
            "the ground truth holds only 0 and the ignored label, so only class 0 is scored. "
            "If these are black and white masks, pass ignore_index=None (--ignore-index none)"
        )
    rows, columns = np.nonzero(counts[:, 1:])
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    moved = renumbering(dict(zip(pairs, counts[rows, columns + 1].tolist(), strict=True)), len(counts))
    labels = [predicted for _, predicted in moved]
    if not moved or not (labels == sorted(labels) or len(moved) == len(counts) or num_images >= _MANY_IMAGES):
        return None
    remedy = "Number the classes in the same way on both sides"
    if {predicted - true for true, predicted in moved} == {1 if is_reduced else -1}:
        remedy += f", or {'drop' if is_reduced else 'pass'} reduce_zero_label=True (--reduce-zero-label)"
    examples = ", ".join(f"{true} as {predicted}" for true, predicted in moved[:3])
    return f"the regions of {len(moved)} classes are found, but each is predicted as another ({examples}). {remedy}"
