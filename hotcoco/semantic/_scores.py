"""From the pixel counts to the scores and their tables."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.tables import Cells
from hotcoco.semantic._labels import Confusions

_STATS = ("mIoU", "fwIoU", "mAcc", "aAcc")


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
    def of(cls, confusions: Confusions) -> "Pixels":
        counts = confusions.counts
        tp = counts[:, 1:].diagonal()
        fp = counts[:, 1:].sum(axis=0) - tp
        fp[np.arange(len(fp)) == confusions.ignored_class] = 0  # Predicting it is a miss, but it is no class to score.
        return cls(tp, fp, counts.sum(axis=1) - tp)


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
