"""Likely mistakes in the ground truth: where a confident model disagrees with it."""

import codecs
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotcoco._utils.files import FilePath, write_file
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.table_files import TABLE_SUFFIXES, table_contents, table_suffix
from hotcoco._utils.tables import cell, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Ints, Row
from hotcoco.analysis._error_types import Pairs, first_best, require_shapes
from hotcoco.result import Matches, Result

KINDS = ("missing", "wrong_class", "misplaced")
_MISSING, _WRONG_CLASS, _MISPLACED = range(len(KINDS))
_NEAR = 0.1
_PART = 0.3  # A detection this similar to an object of its class is taken for a part of it, and no new object.
_CONFIDENT = 0.5
_SUREST = 0.3  # Among this share of its true positives, by score, a model makes few mistakes of its own.
_ISSUES_PRINTED = 10
_COLUMNS = ("kind", "confidence", "image_id", "file_name", "gt_id", "gt_name", "dt_name", "score", "similarity", "row")
_BOX = ("x", "y", "width", "height")


@dataclass(frozen=True, repr=False, eq=False)
class LabelIssues(Analysis):
    """Likely mistakes in the ground truth, for a person to look at.

    Attributes
    ----------
    stats : dict of str to int
        The number of issues of each kind: `missing`, `wrong_class` and `misplaced`.
    issues : list of dict
        The likeliest first. Each has its `kind` and `confidence`, and the `image_id` and `file_name`. `gt_id`,
        `gt_name` and `similarity` describe the doubted object, and are None for a missing one. `dt_name`, `score`,
        `bbox` and `row` describe the detection that disagrees. `dt_index` and `gt_index` are positions in
        `Result.matches()`.
    min_score : float or None
        As it was given.
    """

    __module__ = "hotcoco.analysis"

    issues: list[Row]
    min_score: float | None

    def to_table(self) -> dict[str, list[Any]]:
        """Give the issues as columns, which pandas, Polars and Arrow take as they are.

        Returns
        -------
        dict of str to list
            The keys of `issues`, without the positions. The detection's box is in `x`, `y`, `width` and `height`.
        """
        columns = {key: [issue[key] for issue in self.issues] for key in _COLUMNS}
        return columns | {key: [issue["bbox"][at] for issue in self.issues] for at, key in enumerate(_BOX)}

    @tracks_inputs
    def save(self, path: FilePath) -> None:
        """Write `to_table` as a file, for a spreadsheet or for `hotcoco convert --image-ids`.

        Parameters
        ----------
        path : path
            The file. It is CSV, unless its name ends in .tsv, .parquet or .jsonl.
        """
        is_known = os.fspath(path).lower().endswith(TABLE_SUFFIXES)
        suffix = table_suffix(path) if is_known else ".csv"
        mark = codecs.BOM_UTF8 if suffix in (".csv", ".tsv") else b""  # Without it, Excel guesses the encoding.
        write_file(path, mark + table_contents(self.to_table(), suffix))

    def __str__(self) -> str:
        if not self.issues:
            return "The model gives no reason to doubt a label."
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self.stats.items())
        keys = ("kind", "confidence", "image_id", "gt_id", "gt_name", "dt_name")
        rows = ([cell(row[key]) for key in keys] for row in self.issues[:_ISSUES_PRINTED])
        return f"Labels that the model doubts: {counts}. The likeliest mistakes:\n{text_table([keys, *rows])}"


@tracks_inputs
def label_issues(result: Result, *, min_score: float | None = None) -> LabelIssues:
    """Rank likely mistakes in the ground truth: missing objects, wrong classes and badly placed shapes.

    Each comes from a confident false positive. The model should not have been trained on these labels.

    Parameters
    ----------
    result : Result
        The evaluation, with its shapes. Its scores should be between 0 and 1.
    min_score : float, optional
        The lowest confidence to list. An issue's confidence is at most its detection's score. By default each kind is
        listed only as far down as most of its issues are likely to be real, and not below 0.5.

    Returns
    -------
    LabelIssues
        The issues, with at most one for each detection and each object.

    Raises
    ------
    InputError
        If the result has not kept its shapes.

    Notes
    -----
    Each issue is a false positive that is no duplicate, and has one of these kinds:

    - `wrong_class`: its IoU with an object of another class is at least 0.5.
    - `misplaced`: its IoU with an object of its class is from 0.1 to 0.5.
    - `missing`: its IoU is under 0.3 with the objects of its class, and under 0.5 with all others.

    The confidence of `missing` is the detection's score. For the other two, that is multiplied by 1 minus the score of
    any detection that matches the object.

    A detection on a wrong label scores like a true positive, and the model's own mistakes score lower. So by default a
    kind is listed down to the confidence at which its issues become more frequent, for each true positive, than among
    the model's surest 30%.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> list(hotcoco.analysis.label_issues(result).stats)
    ['missing', 'wrong_class', 'misplaced']
    """
    _common.require_result(result)
    lowest = _CONFIDENT if min_score is None else _common.number("min_score", min_score)
    require_shapes(result, "the search for mistakes in the labels")
    matches = result.matches()
    suspects, kinds, confidence = _suspects(result, matches, lowest)
    # A detection supports its likeliest explanation, and an object keeps its likeliest issue.
    at = first_best(suspects.dt, confidence, np.arange(len(kinds)))
    at = at[confidence[at] >= lowest]
    of_objects = at[kinds[at] != _MISSING]
    of_objects = of_objects[first_best(suspects.gt[of_objects], confidence[of_objects], of_objects)]
    at = np.append(of_objects, at[kinds[at] == _MISSING])
    at = at[np.lexsort((suspects.dt[at], -confidence[at]))]
    if min_score is None:
        found = np.sort(matches.detections["score"][matches.detections["status"] == "tp"])
        cut_offs = np.array([_cut_off(confidence[at][kinds[at] == kind], found) for kind in range(len(KINDS))])
        at = at[confidence[at] >= cut_offs[kinds[at]]]
    counts = dict(zip(KINDS, np.bincount(kinds[at], minlength=len(KINDS)).tolist(), strict=True))
    return LabelIssues(counts, _described(result, matches, suspects.take(at), kinds[at], confidence[at]), min_score)


def _cut_off(falling: Floats, found: Floats) -> float:
    """Find how far down some issues are worth a look. `found` holds the true positives' scores, in rising order.

    A detection on a wrong label scores like a true positive, so real issues keep in proportion to the true positives as
    the threshold falls. Where issues become more frequent than among the surest detections, the rest are the model's.
    """
    found = found[~np.isnan(found)]
    if not len(found):
        return -np.inf
    sure = found[int((1 - _SUREST) * len(found))]
    rate = (np.count_nonzero(falling >= sure) + 1) / np.count_nonzero(found >= sure)  # One more, as few say little.
    issues = (-falling).searchsorted(-falling, "right")
    in_proportion = issues <= np.ceil(rate * (len(found) - found.searchsorted(falling)))
    return float(falling[in_proportion].min(initial=sure))


def _suspects(result: Result, matches: Matches, min_score: float) -> tuple[Pairs, Ints, Floats]:
    """List each way to explain each confident false positive, with its kind and its confidence."""
    detections, objects, overlaps = matches.detections, matches.objects, result.overlaps(min_similarity=_NEAR)
    score, is_suspect = detections["score"], (detections["status"] == "fp") & (detections["score"] >= min_score)
    pairs = Pairs(overlaps.dt_index, overlaps.gt_index, overlaps.similarity)
    pairs = pairs.where(is_suspect[pairs.dt] & ~objects["ignored"][pairs.gt])
    is_own = detections["class_index"][pairs.dt] == objects["class_index"][pairs.gt]
    is_on = pairs.similarity >= matches.iou
    is_suspect[pairs.dt[is_own & is_on]] = False  # A second detection says nothing about the label.

    # A label that another detection matches is as trusted as that detection is sure.
    trust = np.where(objects["matched"], np.append(score, 0).clip(0, 1)[objects["dt_index"]], 0)
    doubts = is_suspect[pairs.dt] & (is_own != is_on)
    doubted, kinds = pairs.where(doubts), np.where(is_own[doubts], _MISPLACED, _WRONG_CLASS)
    is_suspect[pairs.dt[is_on | (is_own & (pairs.similarity >= _PART))]] = False
    new = np.flatnonzero(is_suspect)
    boxes = result.shapes(new, np.empty(0, np.intp)).detections["bbox"]
    new = new[np.isfinite(boxes).all(axis=1)]  # A NaN overlaps nothing, and shows no object either.
    no_object = np.full(len(new), -1)
    return (
        Pairs(
            np.append(doubted.dt, new),
            np.append(doubted.gt, no_object),
            np.append(doubted.similarity, no_object * np.nan),
        ),
        np.append(kinds, np.full(len(new), _MISSING)),
        np.append(score[doubted.dt] * (1 - trust[doubted.gt]), score[new]),
    )


def _described(result: Result, matches: Matches, pairs: Pairs, kinds: Ints, confidence: Floats) -> list[Row]:
    images, names = result.images, [each["name"] for each in result.categories]
    found = {key: column[pairs.dt].tolist() for key, column in matches.detections.items()}
    boxes = result.shapes(pairs.dt, np.empty(0, np.intp)).detections["bbox"]
    gt_ids, gt_classes = matches.objects["id"].tolist(), matches.objects["class_index"]
    return [
        {
            "kind": KINDS[kinds[at]],
            "confidence": float(confidence[at]),
            "image_id": found["image_id"][at],
            "file_name": images[found["image_index"][at]].get("file_name"),
            "gt_id": None if gt < 0 else gt_ids[gt],
            "gt_name": None if gt < 0 else names[gt_classes[gt]],
            "dt_name": names[found["class_index"][at]],
            "score": found["score"][at],
            "similarity": _common.defined(pairs.similarity[at]),
            "bbox": boxes[at].tolist(),
            "row": found["row"][at],
            "dt_index": dt,
            "gt_index": gt,
        }
        for at, (dt, gt) in enumerate(zip(pairs.dt.tolist(), pairs.gt.tolist(), strict=True))
    ]
