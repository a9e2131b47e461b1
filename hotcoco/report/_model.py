"""Everything that the page says about one model, gathered from `Result` and `hotcoco.analysis`."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco import analysis
from hotcoco._utils.errors import InputError
from hotcoco.result import Matches, Result

_Value = TypeVar("_Value")
_BUILT_IN_SLICES = ("crowding", "image_size")
_SLIDER_STEPS = 101


class LeftOut(NamedTuple):
    """Stands for an analysis that has no meaning for a result. It is false, so that a template can test it."""

    reason: str

    def __bool__(self) -> bool:
        return False


class Choices(NamedTuple):
    """The arguments of `write` that bear on the numbers."""

    score: float | None
    slice_by: Mapping[str, Any]
    resamples: int
    seed: int
    group_by: Any

    @property
    def resampling(self) -> dict[str, Any]:
        return {"resamples": self.resamples, "seed": self.seed, "group_by": self.group_by}


class Mistakes(NamedTuple):
    """The errors at the model's threshold, row for row with its `Matches`."""

    types: NDArray[np.str_]  # A false positive's type, "FP" if it has none, "TP", or "" for what is left out.
    aims: NDArray[np.int64]  # The object that a false positive came nearest to, or -1.
    similarities: NDArray[np.float64]
    missed: NDArray[np.bool_]
    explained: NDArray[np.bool_]  # Missed objects that were detected, but in the wrong class or place.

    @property
    def is_false(self) -> NDArray[np.bool_]:
        return ~np.isin(self.types, ["", "TP"])


@dataclass(frozen=True)
class Model:
    name: str
    result: Result
    matches: Matches
    interval: analysis.Interval
    point: analysis.OperatingPoint
    errors: analysis.Errors | LeftOut
    mistakes: Mistakes
    lrp: analysis.LRP | LeftOut
    calibration: analysis.Calibration | LeftOut
    label_issues: analysis.LabelIssues | LeftOut
    slices: dict[str, analysis.Slices]

    @property
    def threshold(self) -> float:
        return _threshold(self.point)

    @property
    def counts(self) -> Counter[str]:
        """The number of errors of each type at the threshold."""
        mistakes = self.mistakes
        return Counter(mistakes.types[mistakes.is_false].tolist()) + Counter(
            Miss=int(np.count_nonzero(mistakes.missed & ~mistakes.explained))
        )

    @property
    def confusions(self) -> list[tuple[int, int, int, int]]:
        """The object's class and the detection's, and how often they are confused at the threshold and at all."""
        if isinstance(self.errors, LeftOut):
            return []
        aims, gt_class = self.errors.detections["gt_index"], self.matches.objects["class_index"]
        deployed, overall = (
            Counter(zip(gt_class[aims[at]].tolist(), self.matches.detections["class_index"][at].tolist(), strict=True))
            for at in (self.mistakes.types == "Cls", self.errors.detections["type"] == "Cls")
        )
        rows = ((*pair, deployed[pair], count) for pair, count in overall.items())
        return sorted(rows, key=lambda row: row[2:], reverse=True)


def study(name: str, result: Result, choices: Choices) -> Model:
    matches, point = result.matches(), analysis.operating_point(result, score=choices.score, group_by=choices.group_by)
    errors = _unless_refused(lambda: analysis.errors(result, foreground=point.iou, background=min(0.1, point.iou)))
    return Model(
        name,
        result,
        matches,
        analysis.interval(result, **choices.resampling),
        point,
        errors,
        _mistakes(matches, errors, _threshold(point)),
        _unless_refused(lambda: analysis.lrp(result)),
        _unless_refused(lambda: analysis.calibration(result, min_score=_threshold(point))),
        _unless_refused(lambda: analysis.label_issues(result)),
        _slices(result, choices),
    )


def _threshold(point: analysis.OperatingPoint) -> float:
    """Where no threshold finds anything, all detections show, since they are what there is to learn from."""
    return -np.inf if point.stats["score"] is None else float(point.stats["score"])


def _unless_refused(analyse: Callable[[], _Value]) -> _Value | LeftOut:
    try:
        return analyse()
    except InputError as refusal:
        reason = str(refusal).rstrip(".")
        return LeftOut(f"{reason[:1].upper()}{reason[1:]}.")


def _slices(result: Result, choices: Choices) -> dict[str, analysis.Slices]:
    """Slice as the user asks, and in the built-in ways where those part the images."""

    def sliced(by: Any) -> analysis.Slices:
        return analysis.slices(result, by, **choices.resampling | {"resamples": min(choices.resamples, 200)})

    found = {name: sliced(by) for name, by in choices.slice_by.items()}
    for name in _BUILT_IN_SLICES:
        if name not in found:
            slices = _unless_refused(functools.partial(sliced, name))
            if not isinstance(slices, LeftOut) and len(slices.rows) > 1:
                found[name] = slices
    return found


def _mistakes(matches: Matches, errors: analysis.Errors | LeftOut, threshold: float) -> Mistakes:
    """The evaluation says which detections are false, and TIDE, whose matching can differ a little, says why."""
    detections, missed = matches.detections, matches.missed(threshold)
    kept = detections["score"] >= threshold
    is_false = kept & (detections["status"] == "fp")
    types = np.where(is_false, "FP", np.where(kept & (detections["status"] == "tp"), "TP", "")).astype("U4")
    aims, explained = np.full(len(types), -1, np.int64), np.zeros(len(missed), bool)
    if isinstance(errors, LeftOut):
        return Mistakes(types, aims, detections["similarity"], missed, explained)
    typed = is_false & ~np.isin(errors.detections["type"], ["", "TP"])
    types[typed] = errors.detections["type"][typed]
    aims = np.where(typed & (types != "Bkg"), errors.detections["gt_index"], aims)
    explained[aims[np.isin(types, ["Cls", "Loc"])]] = True
    return Mistakes(types, aims, errors.detections["similarity"], missed, explained & missed)


def chart_data(model: Model) -> dict[str, Any]:
    """Give the curves, and the counts at each step of the slider. The last count is at the model's own threshold."""
    scores = model.matches.detections["score"]
    scores = scores[np.isfinite(scores)]
    steps = np.linspace(np.floor(scores.min(initial=0)), np.ceil(scores.max(initial=1)), _SLIDER_STEPS).round(10)
    curves = model.result.curves(scores=[*steps, model.threshold])
    shown = curves.num_gt > 0
    return {
        "name": model.name,
        "steps": steps,
        "threshold": model.point.stats["score"],
        "thresholdText": model.point.short_score,
        "tp": curves.tp,
        "fp": curves.fp,
        "ap": curves.ap.round(5),
        "precision": curves.precision.round(3),
        "meanAp": curves.ap[shown].mean() if shown.any() else None,
        "meanPrecision": curves.precision[shown].mean(axis=0).round(3) if shown.any() else [],
        "calibration": [] if isinstance(model.calibration, LeftOut) else model.calibration.bins,
    }
