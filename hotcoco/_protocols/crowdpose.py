"""CrowdPose's rules (Li et al., 2019), as xtcocotools applies them. Its table has AP by how crowded an image is."""

import functools
import numbers
from collections.abc import Iterable, Sequence

from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings, Summary
from hotcoco._core.summary import SummaryRow, threshold_rows
from hotcoco._data import fields
from hotcoco._data.table import Column, Record
from hotcoco._geometry.keypoints import Keypoints, body_areas
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import coco
from hotcoco._utils.errors import InputTypeError, MissingFieldError

CROWDING = ("easy", "medium", "hard")
CROWDING_BOUNDS = (0.2, 0.8)


def crowding_of(image: Record, bounds: Sequence[float] = CROWDING_BOUNDS) -> int:
    """Find an image's position in `CROWDING`."""
    if "crowdIndex" not in image:
        raise MissingFieldError(f"image {image['id']!r} has no 'crowdIndex', which CrowdPose's rules need")
    if not isinstance(index := image["crowdIndex"], numbers.Real):
        raise InputTypeError(f"image {image['id']!r}, crowdIndex: {index!r} is not a number")
    return sum(not index < bound for bound in bounds)


def overall_rows(max_det: int) -> list[SummaryRow]:
    return [*threshold_rows("AP", max_det), *threshold_rows("AR", max_det)]


def format_level(name: str, iou_thrs: Sequence[float], max_det: int, score: float) -> str:
    row = SummaryRow(name, "AP", area=name, max_det=max_det)
    return coco.format_row(row, iou_thrs, score).replace("area=", "type=")


def _prepare(gt: Selection, dt: Selection, settings: Settings) -> tuple[Instances, Instances]:
    images = gt.images()
    for image in images.keys() & set(gt.table.images.ids):  # So that an evaluator refuses its `gt` at once.
        crowding_of(images[image])
    areas = Column.of(body_areas(fields.boxes(gt.table, gt.rows).values), Kind.FLOAT)
    gt = gt._replace(table=gt.table.replaced(area=areas))
    assert isinstance(settings.geometry, Keypoints)
    return coco.COCO.selector.prepare(gt, settings.geometry.with_points(dt), settings)


def _is_at(level: int, image: Record) -> bool:
    return crowding_of(image) == level


def _rows(settings: Settings) -> list[SummaryRow]:
    limit = settings.max_dets[-1]
    levels = [
        SummaryRow(name, "AP", max_det=limit, images=functools.partial(_is_at, level), decimals=4)
        for level, name in enumerate(CROWDING)
    ]
    return [*overall_rows(limit), *levels]


def _format(settings: Settings, scores: Sequence[tuple[SummaryRow, float]], classes: Iterable[object]) -> str:
    return "\n".join(
        format_level(row.key, settings.iou_thrs, settings.max_dets[-1], score)
        if row.images
        else coco.format_row(row, settings.iou_thrs, score)
        for row, score in scores
    )


CROWDPOSE = coco.COCO._replace(
    name="crowdpose",
    selector=coco.COCO.selector._replace(prepare=_prepare, image_fields=("crowdIndex",)),
    summary=Summary(_rows, _format),
    defaults={"sigmas": "crowdpose", "area_ranges": {}, "max_dets": Keypoints.defaults["max_dets"]},
    geometries={"keypoints": Keypoints},
)
