"""The mAP that Ultralytics prints, by the rules of each of its versions. `max_dets` limits a whole image."""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import UNDEFINED, Scores
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import DetectionFlags, MatchTable, lane_flags
from hotcoco._core.selection import Selection
from hotcoco._core.settings import (
    NO_LIMIT,
    Envelope,
    Integrator,
    Limit,
    Matcher,
    Per,
    Protocol,
    Selector,
    Settings,
    Summary,
)
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._core.summary import SummaryRow, area_rows, threshold_rows
from hotcoco._data.table import Record
from hotcoco._kernels.matching.curves import ranking
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._kernels.matching.trapezoid import integrate_lanes
from hotcoco._protocols import coco
from hotcoco._protocols.ultralytics.geometries import GaussianBoxes, SingleBoxes, SingleMasks, SinglePoses
from hotcoco._protocols.ultralytics.skipping import as_loaded
from hotcoco._utils.errors import InputError, warn

_DROPS_AT_ONCE = (8, 4, 37)  # The first version whose curve does not ramp down.
_RAISES_THE_LIMIT = (8, 4, 135)  # The first version whose max_det follows the densest image.
_TAKES_BEST_FREE = (8, 4, 176)  # The first version in which a detection may take its second choice.
_DETECTIONS_PER_IMAGE = 300
_SCORE_GRID = np.linspace(0, 1, 1000)
# Where several knots share a recall the last counts, so each sample reads the envelope just past its recall.
_JUST_PAST_SAMPLES = tuple(np.nextafter(np.linspace(0, 1, 101), 2).tolist())
_TRAPEZOID = (0.005, *[0.01] * 99, 0.005)
_SMOOTHED_OVER = 101
_PRINTED_AS = {"AP": "mAP50-95", "AP50": "mAP50", "AP75": "mAP75"}
_SAVED_ROUNDING = 1e-5  # Its text files have six digits, as a share of the image's size.


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    """Drop the crowds, as its converter does. A detection on one is then a false positive."""
    crowds = coco.crowds(gt)
    truths = ground_truth_instances(gt.keeping(~crowds), settings, np.zeros(len(crowds), bool))
    return truths, detection_instances(dt, settings)


def _in_float32(thresholds: Sequence[float]) -> NDArray[np.float64]:
    return np.array(thresholds, np.float32).astype(np.float64)


def _integrate(table: MatchTable, settings: Settings, *, ramps_down: bool) -> Scores:
    num_gt, usual = table.count_gt(settings), settings.lane_at(None)
    ap, recall, best_precision, best_recall = np.full((4, len(settings.iou_thrs), *num_gt.shape), UNDEFINED)
    scored, curves = np.flatnonzero(num_gt[:, 0]), []
    for category in np.flatnonzero(num_gt.any(axis=1)).tolist():
        flags = table.flags_of(category)
        flags = flags.take(ranking(flags.score))
        lanes = flags.true_positive, flags.false_positive
        integrate_lanes(*lanes, num_gt[category], ramps_down, ap[:, category], recall[:, category])
        if num_gt[category, 0]:
            curves.append(_by_score(flags, usual, num_gt[category, 0]))
    if curves:
        best_precision[usual, scored, 0], best_recall[usual, scored, 0] = _at_best_f1(*np.stack(curves, axis=1))
    return Scores(ap, recall[..., None], others={"precision": best_precision, "recall": best_recall})


def _by_score(ranked: DetectionFlags, lane: int, num_gt: int) -> NDArray[np.float64]:
    """Interpolate one class's precision and recall at each score of the grid."""
    found = lane_flags(ranked.true_positive, lane)
    counts = found | lane_flags(ranked.false_positive, lane)
    if not counts.any():
        return np.zeros((2, len(_SCORE_GRID)))
    hits, rising = np.cumsum(found[counts]), -ranked.score[counts]
    precision = np.interp(-_SCORE_GRID, rising, hits / np.arange(1, len(hits) + 1), left=1)
    return np.stack([precision, np.interp(-_SCORE_GRID, rising, hits / num_gt, left=0)])


def _at_best_f1(precision: NDArray[np.float64], recall: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Read all classes' curves at the one score where their mean F1, smoothed, first peaks."""
    f1 = np.pad((2 * precision * recall / (precision + recall + 1e-16)).mean(axis=0), _SMOOTHED_OVER // 2, "edge")
    best = np.convolve(f1, np.full(_SMOOTHED_OVER, 1 / _SMOOTHED_OVER), "valid").argmax()
    return [precision[:, best], recall[:, best]]


def _rows(settings: Settings) -> list[SummaryRow]:
    at_best_f1 = [SummaryRow(name, name) for name in ("precision", "recall")]
    return [*threshold_rows("AP"), *area_rows("AP", settings.area_suffixes), *at_best_f1]


def _format(settings: Settings, scores: Sequence[tuple[SummaryRow, float]], classes: Iterable[object]) -> str:
    is_usual = np.array_equal(np.round(settings.iou_thrs, 6), np.arange(50, 100, 5) / 100)
    names = _PRINTED_AS | ({} if is_usual else {"AP": "mAP"})
    rows = [(names.get(row.key, row.key), score) for row, score in scores]
    width, limit = max(len(name) for name, _ in rows), settings.max_dets[-1]
    where = f"{settings.similarity_name}={settings.iou_thrs[0]:.2f}:{settings.iou_thrs[-1]:.2f}"
    where += "" if limit == NO_LIMIT else f" | max_det={limit}"
    lines = [f" {settings.protocol.name} @[ {where} ]", *(f" {name:<{width}} = {score:.3f}" for name, score in rows)]
    if isinstance(settings.geometry, SingleMasks):
        lines.append(" Masks are compared at full size. Ultralytics shrinks them first, so it prints other numbers.")
    return "\n".join(lines)


def _notes(settings: Settings, dt: Instances, images: Sequence[Record]) -> list[str]:
    remarks, taking_part = [], (dt.image >= 0) & (dt.category >= 0)
    cut = np.count_nonzero((dt.image < 0) & (dt.category >= 0)) if settings.image_ids is None else 0
    if cut and settings.max_dets[-1] == _DETECTIONS_PER_IMAGE:
        warn(
            f"{cut:,} detections are left out, since Ultralytics keeps {_DETECTIONS_PER_IMAGE} for each image. If it "
            "ran with a larger max_det, give that number as max_dets (--max-dets)."
        )
    if isinstance(settings.geometry, SingleBoxes) and (count := _count_clipped(dt, taking_part, images)):
        remarks.append(
            f"{count:,} of the {np.count_nonzero(taking_part):,} boxes end on their image's edge, and none goes past "
            "it. Ultralytics scores boxes as the network gives them, but saves them clipped to the image, so its files "
            "may not give quite the mAP that it printed. Only StreamingEval, inside the validation loop, can."
        )
    return remarks


@np.errstate(all="ignore")
def _count_clipped(dt: Instances, taking_part: NDArray[np.bool_], images: Sequence[Record]) -> int:
    """Count the boxes that touch an edge, unless any crosses one. Without sizes, only two edges are known."""
    touches = np.zeros(len(taking_part), bool)
    for axis, side in enumerate(("width", "height")):
        sizes = [size if isinstance(size := image.get(side), int | float) and size else np.nan for image in images]
        start, length, size = dt.shapes[:, axis], dt.shapes[:, axis + 2], np.array([*sizes, np.nan])[dt.image]
        margin, rounding = np.fmin(start, size - start - length), 2e-3 + _SAVED_ROUNDING * np.fmax(size, length)
        if (taking_part & (margin < -rounding)).any():
            return 0
        touches |= margin <= rounding
    return int(np.count_nonzero(touches & taking_part))


def of_version(version: str) -> Protocol:
    parts = re.fullmatch(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?", version)
    number = tuple(map(int, parts.groups("0"))) if parts else ()
    if not parts or (parts[3] is None and number[:2] == _DROPS_AT_ONCE[:2]):
        raise InputError(f"ultralytics@VERSION needs a whole version, as in ultralytics@8.4.36, not {version!r}")
    protocol = ULTRALYTICS._replace(name=f"ultralytics@{version}")
    if number < _TAKES_BEST_FREE:
        protocol = protocol._replace(matcher=protocol.matcher._replace(rule=MatchRule.BEST_LAST_RULE))
    if number < _RAISES_THE_LIMIT:
        protocol = protocol._replace(limit=Limit(Per.IMAGE))
    if number < _DROPS_AT_ONCE:
        protocol = protocol._replace(integrator=_RAMPING)
    return protocol


_DROPPING = Integrator(functools.partial(_integrate, ramps_down=False), Envelope(_JUST_PAST_SAMPLES, _TRAPEZOID))
_RAMPING = Integrator(functools.partial(_integrate, ramps_down=True), without_tail=_DROPPING)

ULTRALYTICS = Protocol(
    "ultralytics",
    Selector(_prepare, screen=as_loaded),
    Limit(Per.IMAGE, rises=True),
    Matcher(MatchRule.FREE_FIRST_RULE, _in_float32),
    _DROPPING,
    Summary(_rows, _format, _notes),
    defaults={"max_dets": [_DETECTIONS_PER_IMAGE], "area_ranges": {"all": (-np.inf, np.inf)}},
    geometries={kind.name: kind for kind in (SingleBoxes, SingleMasks, SinglePoses, GaussianBoxes)},
)
