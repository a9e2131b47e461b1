"""LVIS's rules (Gupta et al., 2019), and its table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core import checks, summary
from hotcoco._core.curves import Curves
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._io.table import Record
from hotcoco._options import Options
from hotcoco._protocols import federated
from hotcoco._protocols.coco import CocoRules, Summary
from hotcoco._utils.errors import input_error, message_of

IOU_TYPES = ("bbox", "segm")


class Line(NamedTuple):
    """One line of the table: what it averages."""

    is_precision: bool
    iou: float | None = None  # None is all thresholds.
    area: str = "all"
    frequency: int | None = None  # None is all categories.


def table_lines(limit: Any, areas: Mapping[str, str]) -> dict[str, Line]:
    """By key. `areas` gives the ending of the keys for each range besides "all"."""
    return {
        "AP": Line(True),
        "AP50": Line(True, 0.5),
        "AP75": Line(True, 0.75),
        **{f"AP{ending}": Line(True, area=area) for area, ending in areas.items()},
        **{f"AP{label}": Line(True, frequency=group) for group, label in enumerate(federated.FREQUENCIES)},
        **{f"AR{ending}@{limit}": Line(False, area=area) for area, ending in {"all": "", **areas}.items()},
    }


def format_line(line: Line, iou_thrs: Sequence[float], limit: int, value: float) -> str:
    head = summary.format_line(summary.Line("", line.is_precision, line.iou, line.area, limit), iou_thrs, value)
    frequency = "all" if line.frequency is None else federated.FREQUENCIES[line.frequency]
    settings, _, score = head.rpartition("]")
    return f"{settings}catIds={frequency:>3}]{score}"


class LvisRules(CocoRules):
    """`max_dets` limits each image's detections of all categories together."""

    name = "lvis"

    def __init__(self, iou_type: str, options: Options) -> None:
        if iou_type not in IOU_TYPES:
            raise ValueError(f"iou_type must be one of {', '.join(IOU_TYPES)} under LVIS's rules, not {iou_type!r}")
        super().__init__(iou_type, options)
        self.settings = self.settings._replace(max_dets=self.settings.max_dets[-1:])

    def defaults(self) -> dict[str, Any]:
        return {"maxDets": [federated.DETECTIONS_PER_IMAGE]}

    def objects(self, gt: Selection, dt: Selection) -> tuple[Instances, Instances]:
        images = _images_with_detections(dt)
        negative, not_exhaustive = (
            federated.category_lists(images, field) for field in (federated.NEGATIVE, federated.NOT_EXHAUSTIVE)
        )
        gt, dt = (federated.with_area(side, self.settings) for side in (gt, self._within_limit(dt)))
        truths = federated.truths(gt, self.settings)
        checks.warn_of_zero_id(gt, truths)
        return truths, federated.detections(federated.verified(dt, gt, negative), self.settings, not_exhaustive)

    def _within_limit(self, dt: Selection) -> Selection:
        """Categories that are not scored use up the limit too. Categorical that `category_map` drops do not."""
        labels = dt.table.categories
        image = np.where(labels.codes == labels.code_of.get(None, -1), np.int32(-1), dt.image)
        return federated.keeping(dt, federated.best_of_each_image(dt.table, image, self.settings.max_dets[-1]))

    def summarize(self, curves: Curves, categories: Sequence[Record]) -> Summary:
        try:
            groups = federated.frequency_groups(
                () if self.settings.class_agnostic else categories, federated.FREQUENCIES
            )
        except KeyError as error:
            raise input_error(error, message_of(error)) from None
        limit, stats, table = self.settings.max_dets[-1], {}, []
        for key, line in table_lines(limit, self.area_suffixes).items():
            scored = curves if line.frequency is None else _of_categories(curves, groups[line.frequency])
            stats[key] = self.score(scored, summary.Line(key, line.is_precision, line.iou, line.area, limit))
            shown = line._replace(area=self.area_suffixes.get(line.area, line.area).removeprefix("_"))
            table.append(format_line(shown, self.settings.iou_thrs, limit, stats[key]))
        return Summary(stats, "\n".join(table))


def _images_with_detections(dt: Selection) -> list[Record]:
    labels, images = dt.table.images, dt.images()
    return [images[labels.ids[code]] for code in np.flatnonzero(np.bincount(labels.codes[dt.image >= 0])).tolist()]


def _of_categories(curves: Curves, positions: list[int]) -> Curves:
    """Only the range "all", which is the first."""
    return curves._replace(precision=curves.precision[:, :, positions, :1])
