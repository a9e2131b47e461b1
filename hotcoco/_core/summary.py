"""From curves to the familiar table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

UNDEFINED = -1.0


class Line(NamedTuple):
    """One line of the table: what it averages."""

    key: str
    is_precision: bool
    iou: float | None  # None is all thresholds.
    area: str
    max_det: int


def box_lines(max_dets: Sequence[int], largest: int, areas: dict[str, str]) -> list[Line]:
    """The lines for boxes and masks. `areas` gives the ending of the keys for each range besides "all"."""
    return [
        *_threshold_lines("AP", True, largest),
        *_area_lines("AP", True, largest, areas),
        *(Line(f"AR{limit}", False, None, "all", limit) for limit in max_dets),
        *_area_lines("AR", False, largest, areas),
    ]


def keypoint_lines(largest: int, areas: dict[str, str]) -> list[Line]:
    return [
        *_threshold_lines("AP", True, largest),
        *_area_lines("AP", True, largest, areas),
        *_threshold_lines("AR", False, largest),
        *_area_lines("AR", False, largest, areas),
    ]


def _threshold_lines(stem: str, is_precision: bool, limit: int) -> list[Line]:
    return [
        Line(stem + ending, is_precision, iou, "all", limit) for ending, iou in (("", None), ("50", 0.5), ("75", 0.75))
    ]


def _area_lines(stem: str, is_precision: bool, limit: int, areas: dict[str, str]) -> list[Line]:
    return [Line(stem + ending, is_precision, None, area, limit) for area, ending in areas.items()]


def standard_suffixes(area_names: Sequence[str]) -> dict[str, str]:
    """APs for small, and so on."""
    return {name: name[0] for name in area_names if name != "all"}


def mean_of(values: NDArray[Any], thresholds: Sequence[int] | None, areas: list[int], limits: list[int]) -> Any:
    """The mean of the defined entries of `precision` or `recall` at these indices, summed in pycocotools' order."""
    single = len(areas) == len(limits) == 1  # Then a view spares a copy.
    values = values[..., areas[0], limits[0]] if single else values[..., areas, limits]
    return mean_of_defined(values if thresholds is None else values[list(thresholds)])


def mean_of_defined(values: NDArray[Any]) -> Any:
    defined = values[values > UNDEFINED]
    return np.mean(defined) if len(defined) else UNDEFINED


def format_line(line: Line, iou_thrs: Sequence[float], value: float) -> str:
    title = "Average Precision  (AP)" if line.is_precision else "Average Recall     (AR)"
    iou = f"{iou_thrs[0]:.2f}:{iou_thrs[-1]:.2f}" if line.iou is None else f"{line.iou:.2f}"
    return f" {title} @[ IoU={iou:<9} | area={line.area:>6} | maxDets={line.max_det:>3d} ] = {value:.3f}"
