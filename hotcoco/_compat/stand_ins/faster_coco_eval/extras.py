"""faster_coco_eval's scores beyond COCO's. They are read from `eval["matched"]` and from the annotations' dicts."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.summary import mean_of_defined
from hotcoco._data.table import Record
from hotcoco._kernels.io.dicts import group


def matched_pairs(matched: Mapping[str, float]) -> Iterator[tuple[int, int, float]]:
    """List the detection's id, the object's id and the IoU of each match."""
    for key, iou in matched.items():
        dt_id, _, gt_id = key.partition("_")
        yield int(dt_id), int(gt_id), iou


def mark_annotations(gts: Mapping[int, Record], dts: Mapping[int, Record], matched: Mapping[str, float]) -> None:
    """Write `tp`, `fp` or `fn` into each annotation, and into a matched one its partner's id."""
    for annotation in (*gts.values(), *dts.values()):
        for field in ("tp", "fp", "fn", "gt_id", "dt_id", "iou"):
            annotation.pop(field, None)
    for dt_id, gt_id, iou in matched_pairs(matched):
        dts[dt_id].update(tp=True, gt_id=gt_id, iou=iou)
        gts[gt_id]["dt_id"] = dt_id
    for annotations, partner, mark in ((dts, "gt_id", "fp"), (gts, "dt_id", "fn")):
        for annotation in annotations.values():
            if partner not in annotation:
                annotation[mark] = True


def area_under_curve(recall: ArrayLike, precision: ArrayLike) -> float:
    """Integrate the envelope of `precision` over the steps of `recall`."""
    steps = np.diff(np.asarray(recall, np.float64))
    envelope = np.maximum.accumulate(np.asarray(precision, np.float64)[::-1])[::-1]
    return round(float(np.sum(steps * envelope[1 : len(steps) + 1])), 15)


def at_best_f1(gts: Mapping[int, Record], dts: Mapping[int, Record], found: set[int], category_ids: list[Any]) -> Any:
    """Give each category's precision and recall at the score threshold with the highest mean F1."""
    num_gt = Counter(gt["category_id"] for gt in gts.values() if not gt.get("iscrowd", 0))
    ids_of = group([dt["category_id"] for dt in dts.values()], list(dts))
    thresholds = np.unique([float(dt["score"]) for dt in dts.values()])

    def rates(category: object, at: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        scores = np.array([float(dts[each]["score"]) for each in ids_of[category]])
        is_found = np.array([each in found for each in ids_of[category]], bool)
        kept, true = (len(part) - np.searchsorted(np.sort(part), at) for part in (scores, scores[is_found]))
        return true / np.maximum(kept, 1), true / num_gt[category]

    scored, f1_sum = [each for each in category_ids if num_gt[each]], np.zeros(len(thresholds))
    for precision, recall in (rates(category, thresholds) for category in scored):
        f1_sum += 2 * precision * recall / np.where(recall > 0, precision + recall, 1)
    if not len(thresholds):
        return {}
    return {each: [float(rate[0]) for rate in rates(each, thresholds[[f1_sum.argmax()]])] for each in scored}


def extended_metrics(evaluator: Any) -> Record:
    """Give AP by category, with precision and recall at IoU 0.5 and the best score threshold."""
    params, gts, dts = evaluator.params, evaluator.cocoGt.anns, evaluator.cocoDt.anns
    at_50 = np.flatnonzero(np.isclose(params.iouThrs, 0.5))
    if not len(at_50):
        raise ValueError(f"extended_metrics requires IoU threshold 0.50, but params.iouThrs is {list(params.iouThrs)}")
    found = {dt_id for dt_id, _, iou in matched_pairs(evaluator.eval["matched"]) if iou >= 0.5}
    category_ids = params.catIds if params.useCats else list({dt["category_id"] for dt in dts.values()})
    rates = at_best_f1(gts, dts, found, category_ids)
    rows = []
    for position, category in enumerate(params.catIds if params.useCats else ()):
        curves = evaluator.eval["precision"][:, :, position, 0, -1]
        ap, ap_50 = float(mean_of_defined(curves)), float(mean_of_defined(curves[at_50[0]]))
        if category in rates and min(ap, ap_50) >= 0:
            rows.append((evaluator.cocoGt.cats[category]["name"], ap, ap_50, *rates[category]))
    precision, recall = np.mean(list(rates.values()) or [[0, 0]], axis=0).tolist()
    stats = evaluator.stats_as_dict
    rows.append(("all", stats["AP_all"], stats["AP_50"], precision, recall))
    table = [dict(zip(("class", "map@50:95", "map@50", "precision", "recall"), row, strict=True)) for row in rows]
    return {"class_map": table, "map": stats["AP_50"], "precision": precision, "recall": recall}
