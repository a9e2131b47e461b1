"""Everything that the page says about one model, gathered from `Result` and `hotcoco.analysis`."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hotcoco import analysis
from hotcoco._utils.errors import InputError
from hotcoco.result import Matches, Result

_Value = TypeVar("_Value")
_BUILT_IN_SLICES = ("crowding", "image_size")
_SLIDER_STEPS = 101
_RESAMPLES_OF_A_SLICE = 200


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


@dataclass(frozen=True)
class Model:
    name: str
    result: Result
    interval: analysis.Interval
    point: analysis.OperatingPoint
    errors: analysis.Errors | LeftOut
    outcomes: analysis.Outcomes
    lrp: analysis.LRP | LeftOut
    calibration: analysis.Calibration | LeftOut
    label_issues: analysis.LabelIssues | LeftOut
    slices: dict[str, analysis.Slices]

    @property
    def matches(self) -> Matches:
        return self.outcomes.matches

    @property
    def threshold(self) -> float:
        return _threshold(self.point)

    @property
    def counts(self) -> Counter[str]:
        """The number of errors of each type at the threshold."""
        counts = Counter(self.outcomes.detection_types[self.outcomes.is_false].tolist())
        return counts + Counter(Miss=int(np.count_nonzero(self.outcomes.object_types == "Miss")))

    @property
    def confusions(self) -> list[tuple[int, int, int, int]]:
        """The object's class and the detection's, and how often they are confused at the threshold and at all."""
        if isinstance(self.errors, LeftOut):
            return []
        aims, gt_class = self.errors.detections["gt_index"], self.matches.objects["class_index"]
        deployed, overall = (
            Counter(zip(gt_class[aims[at]].tolist(), self.matches.detections["class_index"][at].tolist(), strict=True))
            for at in (self.outcomes.detection_types == "Cls", self.errors.detections["type"] == "Cls")
        )
        rows = ((*pair, deployed[pair], count) for pair, count in overall.items())
        return sorted(rows, key=lambda row: row[2:], reverse=True)


class Rivalry(NamedTuple):
    """What the best model does differently from another."""

    comparison: analysis.Comparison
    changes: analysis.Changes | LeftOut


def study(name: str, result: Result, choices: Choices) -> Model:
    point = analysis.operating_point(result, score=choices.score, group_by=choices.group_by)
    outcomes = analysis.Outcomes(result, score=_threshold(point))
    return Model(
        name=name,
        result=result,
        interval=analysis.interval(result, **choices.resampling),
        point=point,
        errors=outcomes.errors or _unless_refused(lambda: analysis.errors(result, foreground=point.iou)),
        outcomes=outcomes,
        lrp=_unless_refused(lambda: analysis.lrp(result)),
        calibration=_unless_refused(lambda: analysis.calibration(result, min_score=_threshold(point))),
        label_issues=_unless_refused(lambda: analysis.label_issues(result)),
        slices=_slices(result, choices),
    )


def rivalry(other: Result, best: Result, choices: Choices) -> Rivalry:
    comparison = analysis.compare(other, best, **choices.resampling)
    return Rivalry(comparison, _unless_refused(lambda: analysis.changes(other, best, score=choices.score)))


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
        resamples = min(choices.resamples, _RESAMPLES_OF_A_SLICE)
        return analysis.slices(result, by, resamples=resamples, seed=choices.seed, group_by=choices.group_by)

    found = {name: sliced(by) for name, by in choices.slice_by.items()}
    for name in _BUILT_IN_SLICES:
        if name not in found:
            slices = _unless_refused(functools.partial(sliced, name))
            if not isinstance(slices, LeftOut) and len(slices.rows) > 1:
                found[name] = slices
    return found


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
