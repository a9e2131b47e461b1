"""From the pixel counts to the scores and their tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.tables import Cells, percent_cells
from hotcoco.semantic._labels import Confusions

_STATS = ("mIoU", "fwIoU", "mAcc", "aAcc")


def _pixels(confusions: Confusions) -> tuple[NDArray[np.int64], ...]:
    """Count each class's true positives, false positives and false negatives."""
    counts = confusions.counts
    tp = counts[:, 1:].diagonal()
    fp = counts[:, 1:].sum(axis=0) - tp
    fp[np.arange(len(fp)) == confusions.ignored_class] = 0  # Predicting it is a miss, but it is no class to score.
    return tp, fp, counts.sum(axis=1) - tp


def stats(confusions: Confusions) -> dict[str, float]:
    tp, fp, fn = _pixels(confusions)
    gt, union = tp + fn, tp + fn + fp
    if not gt.any():
        return dict.fromkeys(_STATS, -1.0)
    iou, accuracy = tp / np.maximum(union, 1), tp / np.maximum(gt, 1)
    scores = iou[union > 0].mean(), (iou * gt).sum() / gt.sum(), accuracy[gt > 0].mean(), tp.sum() / gt.sum()
    return dict(zip(_STATS, map(float, scores), strict=True))


def class_rows(confusions: Confusions, names: Sequence[str] | None) -> list[dict[str, Any]]:
    rows = []
    for index, (tp, fp, fn) in enumerate(np.column_stack(_pixels(confusions)).tolist()):
        name = names[index] if names else str(index)
        iou = tp / (tp + fp + fn) if tp + fp + fn else None
        accuracy = tp / (tp + fn) if tp + fn else None
        rows.append({"id": index, "name": name, "IoU": iou, "Acc": accuracy, "TP": tp, "FP": fp, "FN": fn})
    return rows


def summary_cells(scores: dict[str, float], rows: Sequence[dict[str, Any]], num_images: int) -> Cells:
    num_classes = sum(row["IoU"] is not None for row in rows)
    return percent_cells([["", *scores, "Classes", "Images"], ["All", *scores.values(), num_classes, num_images]])


def class_cells(rows: Sequence[dict[str, Any]]) -> Cells:
    """List the classes that occur on either side."""
    scored = ([row["name"], row["IoU"], row["Acc"], row["TP"] + row["FN"]] for row in rows if row["IoU"] is not None)
    return percent_cells([["Class", "IoU", "Acc", "Pixels"], *scored])
