"""Poses, compared by object keypoint similarity (OKS)."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.options import Option, numbers_between
from hotcoco._core.selection import Selection
from hotcoco._data import fields
from hotcoco._data.annotations import default_areas
from hotcoco._data.arrays import read_boxes, require_count
from hotcoco._data.batch_fields import BatchFields
from hotcoco._data.fields import RowSelector
from hotcoco._data.shapes import MASK, POSE
from hotcoco._data.table import Column, Record, Rows, Table
from hotcoco._geometry import skeletons
from hotcoco._geometry.coco_defaults import AREA_RANGES
from hotcoco._kernels.geometry.keypoints import keypoint_similarities
from hotcoco._kernels.io.columns import Kind
from hotcoco._utils.errors import CONVERSION_ERRORS, InputError, with_context
from hotcoco._utils.tensors import as_numbers

BODY_SHARE = 0.53  # How much of its box a person fills, by the convention of the pose benchmarks.


def body_areas(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Estimate people's areas from their boxes."""
    return boxes[:, 2] * boxes[:, 3] * BODY_SHARE


class Poses(NamedTuple):
    """Each `kinds` says which rows came as float32. A ground truth's box serves where it has no labelled keypoint."""

    keypoints: NDArray[np.float64]
    kinds: NDArray[np.uint8]
    boxes: NDArray[np.float64] | None = None
    box_kinds: NDArray[np.uint8] | None = None
    as_given: Mapping[int, Record] = {}  # For the drop-ins: the fields of the rows that have other number types.


def _checked_sigmas(sigmas: ArrayLike) -> NDArray[Any] | str:
    names = np.ravel(sigmas).tolist()
    if len(names) == 1 and names[0] in skeletons.SIGMAS:
        return str(names[0])
    rule = f"above 0, or one of {', '.join(skeletons.SIGMAS)}"
    return numbers_between("sigmas", sigmas, rule, sys.float_info.min, sys.float_info.max)


def _number_or_name(word: str) -> float | str:
    return word if word in skeletons.SIGMAS else float(word)


def _checked_part(part: object) -> str:
    if not isinstance(part, str) or part not in skeletons.PARTS:
        raise InputError(f"part must be one of {', '.join(skeletons.PARTS)}, not {part!r}")
    return part


class Keypoints(Geometry[Poses]):
    name, similarity_name, batch_key = "keypoints", "OKS", "keypoints"
    kind = POSE
    options: ClassVar[Mapping[str, Option]] = {
        "sigmas": Option(
            _checked_sigmas, f"each keypoint's tolerance, or {', '.join(skeletons.SIGMAS)}", "SIGMA", _number_or_name
        ),
        "part": Option(
            _checked_part,
            f"the part of COCO-WholeBody to score: {', '.join(skeletons.PARTS)}",
            "PART",
            str,
            is_list=False,
        ),
    }
    defaults: ClassVar[Mapping[str, Any]] = {
        "max_dets": (20,),
        "area_ranges": {name: AREA_RANGES[name] for name in ("all", "medium", "large")},  # Small people have none.
    }
    pairs_per_millisecond = 8_000
    part: str | None = None

    def __init__(self, sigmas: ArrayLike | None = None, part: str | None = None) -> None:
        if isinstance(sigmas, str):
            sigmas, part = (None, part or sigmas) if sigmas == "wholebody" else (skeletons.SIGMAS[sigmas](), part)
        usual = skeletons.person_sigmas() if part is None else skeletons.part_sigmas(part)
        self.sigmas, self.part = usual if sigmas is None else np.array(sigmas), part
        if part is not None and len(self.sigmas) != len(usual):
            raise InputError(f"the part {part!r} has {len(usual)} keypoints, but there are {len(self.sigmas)} sigmas")
        self._variances = ((self.sigmas * 2) ** 2).astype(np.float64)

    @property
    def parameters(self) -> dict[str, Any]:
        return {"sigmas": self.sigmas} | ({} if self.part is None else {"part": self.part})

    def fields(self, *, is_truth: bool) -> Sequence[str]:
        own = ["keypoints", "bbox", "num_keypoints", "area"] if is_truth else ["keypoints"]
        if self.part is None:
            return own
        scores = [] if is_truth else [skeletons.score_field(self.part)]
        return list(dict.fromkeys([*own, *skeletons.PARTS[self.part], *scores]))

    def as_scored(self, dt: Selection) -> Selection:
        """Give a part its own score, where a detection has one."""
        if self.part is None:
            return dt
        field, table = skeletons.score_field(self.part), dt.table
        scores = fields.numbers(
            table, field, dt.rows, lambda rows: fields.numbers(table, "score", lambda: np.array(rows, np.int32))[rows]
        )
        return self.with_points(dt._replace(table=table.replaced(score=Column.of(scores, Kind.FLOAT))))

    def with_points(self, dt: Selection) -> Selection:
        """Drop the detections that have no confidence in any point, as WholeBody's and CrowdPose's rules do."""
        return dt.keeping(_has_any(self._points(dt.table, dt.rows, is_truth=False)))

    def _points(self, table: Table, wanted: RowSelector, *, is_truth: bool) -> Column:
        """Read `keypoints` if that has a point for each sigma, and otherwise join the part's fields."""
        count = len(self.sigmas)
        if self.part is None or table.column("keypoints").values.shape[1:] == (3 * count,):
            form = f"the {count} sigmas call for {3 * count} numbers, [x, y, visibility] for each keypoint"
            return fields.vectors(table, "keypoints", 3 * count, wanted, form, may_be_empty=is_truth)
        pieces = []
        for field in skeletons.PARTS[self.part]:
            count = skeletons.point_count(field)
            form = f"COCO-WholeBody has {3 * count} numbers here, [x, y, visibility] for each keypoint"
            pieces.append(fields.vectors(table, field, 3 * count, wanted, form, may_be_empty=is_truth).values)
        return Column.of(np.hstack(pieces), Kind.FLOAT)

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Poses:
        """Read all poses, for matching across classes. A fault in one that is compared with nothing stops no run."""
        try:
            return self._read(selection, selection.rows, is_truth)
        except InputError:
            return self._read(selection, compared, is_truth)

    def _read(self, selection: Selection, wanted: RowSelector, is_truth: bool) -> Poses:
        keypoints = self._points(selection.table, wanted, is_truth=is_truth)
        if not is_truth:
            return Poses(keypoints.values, keypoints.kinds)
        boxes = fields.boxes(selection.table, wanted)
        return Poses(keypoints.values, keypoints.kinds, boxes.values, boxes.kinds)

    def columns(self, shapes: Poses, rows: Rows) -> dict[str, Column]:
        columns = {"keypoints": Column(shapes.keypoints, shapes.kinds)}
        if shapes.boxes is not None and shapes.box_kinds is not None:
            columns["bbox"] = Column(shapes.boxes, shapes.box_kinds)
        return {field: column.take(rows).as_parsed() for field, column in columns.items()}

    def plain(self, shapes: Poses, rows: Rows) -> NDArray[np.float64]:
        return shapes.keypoints[rows].reshape(len(rows), shapes.keypoints.shape[1] // 3, 3)

    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        keypoints = image.read("keypoints", _read_keypoints, count, len(self.sigmas))
        if not image.is_truth:
            return {"keypoints": keypoints}
        labelled = image.read_optional("num_keypoints", count, lambda: (keypoints[:, 2::3] > 0).sum(axis=1))
        if image.has("boxes"):
            boxes, share = image.read("boxes", read_boxes, count, image.box_format), BODY_SHARE
        else:
            boxes, share = _boxes_around(keypoints), 1.0
        area = image.read_optional("area", count, lambda: boxes[:, 2] * boxes[:, 3] * share)
        return {"keypoints": keypoints, "num_keypoints": labelled, "bbox": boxes, "area": area}

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        values = np.empty(cells.pair_start[-1])
        keypoint_similarities(cells, gt.shapes, dt.shapes, gt.area, self._variances, values, stop, floor)
        return values

    def unscorable(self, gt: Selection, wanted: RowSelector) -> NDArray[np.bool_]:
        """Flag the people without labelled keypoints."""
        if self.part is not None:
            return ~_has_any(self._points(gt.table, wanted, is_truth=True))
        column = gt.table.column("num_keypoints")
        lacking: NDArray[np.bool_] = column.values == 0
        for row in fields.rows_needing_fallback(column.is_unparsed(), wanted):
            try:
                lacking[row] = labelled_keypoints(gt.table.record(row)) == 0
            except CONVERSION_ERRORS as error:
                raise with_context(error, f"{gt.table.describe(row)}, num_keypoints") from error
        return lacking

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        """Take a person's mask, or else the usual share of the box. The whole box would flatter a model."""
        table = selection.table
        for row, area in zip(rows, default_areas(table, rows, selection.images), strict=True):
            yield area if MASK.is_in(table.record(row)) else area * BODY_SHARE

    def coordinates(self, shapes: Poses) -> NDArray[np.float64]:
        return shapes.keypoints


def _has_any(points: Column) -> NDArray[np.bool_]:
    return np.asarray((points.values[:, 2::3] > 0).any(axis=1))


def labelled_keypoints(annotation: Record) -> Any:
    if "num_keypoints" in annotation:
        return annotation["num_keypoints"]
    return int(np.count_nonzero(np.array(annotation["keypoints"], np.float64).ravel()[2::3] > 0))


def _read_keypoints(value: Any, count: int, num_keypoints: int) -> NDArray[np.float64]:
    """Give a flat row of x, y and visibility for each object. Points without a visibility are labelled."""
    given = as_numbers(value)
    keypoints = np.ones((count, num_keypoints, 3))
    if given.size or count:
        if given.shape in ((2 * count * num_keypoints,), (3 * count * num_keypoints,)):
            given = given.reshape(count, -1)
        forms = [(num_keypoints, 2), (num_keypoints, 3), (2 * num_keypoints,), (3 * num_keypoints,)]
        if given.size and given.shape[1:] not in forms:
            raise ValueError(
                f"its shape must be (N, {num_keypoints}, 2), (N, {num_keypoints}, 3) or (N, {3 * num_keypoints}), "
                f"not {given.shape}. Another skeleton needs the sigmas option, with a number for each keypoint."
            )
        require_count(len(given) if given.size else 0, count)
        given = given.reshape(count, num_keypoints, -1)
        keypoints[..., : given.shape[2]] = given
    return keypoints.reshape(count, 3 * num_keypoints)


def _boxes_around(keypoints: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give the tight box of each object's labelled keypoints, or zeros if it has none."""
    points = keypoints.reshape(len(keypoints), keypoints.shape[1] // 3, 3)
    labelled = points[..., 2:] > 0
    low = points[..., :2].min(axis=1, where=labelled, initial=np.inf)
    high = points[..., :2].max(axis=1, where=labelled, initial=-np.inf)
    return np.where(labelled.any(axis=1), np.hstack([low, high - low]), 0.0)
