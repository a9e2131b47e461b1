"""Likely mistakes in the ground truth: where a confident model disagrees with it."""

import csv
import io
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from hotcoco._utils.files import write_file
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.tables import cell, text_table
from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Floats, Ints, Row
from hotcoco.analysis._error_types import Pairs, first_best, require_shapes
from hotcoco.result import Matches, Result

KINDS = ("missing", "wrong_class", "misplaced")
_MISSING, _WRONG_CLASS, _MISPLACED = range(len(KINDS))
_NEAR = 0.1
_PART = 0.3  # A detection this similar to an object of its class is taken for a part of it, and no new object.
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
    min_score : float
        As it was given.
    """

    __module__ = "hotcoco.analysis"

    issues: list[Row]
    min_score: float

    @tracks_inputs
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the issues as a CSV file, which a spreadsheet opens.

        Parameters
        ----------
        path : path
            The file. The detection's box is in the columns `x`, `y`, `width` and `height`.
        """
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow([*_COLUMNS, *_BOX])
        table.writerows([*(_inert(row[key]) for key in _COLUMNS), *row["bbox"]] for row in self.issues)
        write_file(path, text.getvalue().encode("utf-8-sig", "backslashreplace"))

    def __str__(self) -> str:
        if not self.issues:
            return "The model gives no reason to doubt a label."
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self.stats.items())
        keys = ("kind", "confidence", "image_id", "gt_id", "gt_name", "dt_name")
        rows = ([cell(row[key]) for key in keys] for row in self.issues[:_ISSUES_PRINTED])
        return f"Labels that the model doubts: {counts}. The likeliest mistakes:\n{text_table([keys, *rows])}"


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


@tracks_inputs
def label_issues(result: Result, *, min_score: float = 0.5) -> LabelIssues:
    """Rank likely mistakes in the ground truth: missing objects, wrong classes and badly placed shapes.

    Each comes from a confident false positive. The model should not have been trained on these labels.

    Parameters
    ----------
    result : Result
        The evaluation, with its shapes. Its scores should be between 0 and 1.
    min_score : float, default 0.5
        The lowest confidence to list. An issue's confidence is at most its detection's score.

    Returns
    -------
    LabelIssues
        The issues, with at most one for each detection and each object.

    Raises
    ------
    InputError
        If the result has not kept its shapes.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> list(hotcoco.analysis.label_issues(result).stats)
    ['missing', 'wrong_class', 'misplaced']
    """
    _common.require_result(result)
    min_score = _common.number("min_score", min_score)
    require_shapes(result, "the search for mistakes in the labels")
    matches = result.matches()
    suspects, kinds, confidence = _suspects(result, matches, min_score)
    # A detection supports its likeliest explanation, and an object keeps its likeliest issue.
    at = first_best(suspects.dt, confidence, np.arange(len(kinds)))
    at = at[confidence[at] >= min_score]
    of_objects = at[kinds[at] != _MISSING]
    of_objects = of_objects[first_best(suspects.gt[of_objects], confidence[of_objects], of_objects)]
    at = np.append(of_objects, at[kinds[at] == _MISSING])
    at = at[np.lexsort((suspects.dt[at], -confidence[at]))]
    counts = dict(zip(KINDS, np.bincount(kinds[at], minlength=len(KINDS)).tolist(), strict=True))
    return LabelIssues(counts, _described(result, matches, suspects.take(at), kinds[at], confidence[at]), min_score)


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
