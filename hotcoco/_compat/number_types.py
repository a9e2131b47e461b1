"""Poses as pycocotools compares them: in the arithmetic of whichever NumPy type they come in.

Types other than float64 and float32 are rare, so NumPy computes their pairs again, one at a time.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.cells import Cells
from hotcoco._core.instances import Instances
from hotcoco._core.selection import Selection
from hotcoco._data.annotations import default_areas
from hotcoco._data.fields import RowSelector, rows_needing_fallback
from hotcoco._data.table import Column, Record, Table
from hotcoco._geometry.keypoints import Keypoints, Poses
from hotcoco._kernels.io.columns import Kind


class TypedKeypoints(Keypoints):
    def _read(self, selection: Selection, wanted: RowSelector, is_truth: bool) -> Poses:
        poses = super()._read(selection, wanted, is_truth)
        keypoints = Column(poses.keypoints, poses.kinds)
        boxes = None if poses.boxes is None or poses.box_kinds is None else Column(poses.boxes, poses.box_kinds)
        return poses._replace(as_given=_in_other_types(selection.table, wanted, keypoints, boxes))

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        """Take the mask or the whole box, as the stages that work cell by cell do."""
        return default_areas(selection.table, rows, selection.images)

    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        values = super().compare(cells, gt, dt, floor, stop)
        if gt.shapes.as_given or dt.shapes.as_given:
            _redo_in_own_types(values, cells, gt, dt, self.sigmas)
        return values


def _in_other_types(table: Table, wanted: RowSelector, keypoints: Column, boxes: Column | None) -> dict[int, Record]:
    """Copy the fields of the rows that the kernel would not give NumPy's result for. `boxes` is for ground truth."""
    has_odd_points = keypoints.kinds == int(Kind.NUMERIC)
    suspect = has_odd_points
    if boxes is not None:
        suspect = suspect | (boxes.kinds == int(Kind.NUMERIC)) | (table.column("area").kinds == int(Kind.NUMERIC))
    found = {}
    for row in rows_needing_fallback(suspect, wanted):
        record = table.record(row)
        points = np.array(record["keypoints"]) if has_odd_points[row] else _points(keypoints, row)
        given: Record = {"keypoints": points}
        needs_numpy = points.dtype != np.float64
        if boxes is not None:
            area, box = record.get("area"), record["bbox"]
            given |= {"bbox": list(box if isinstance(box, list | tuple) else np.array(box))}
            if isinstance(area, np.float16 | np.longdouble):
                given["area"] = area
            needs_numpy |= "area" in given or not (given["keypoints"][2::3] > 0).any()
        if needs_numpy:
            found[row] = given
    return found


def _points(keypoints: Column, row: int) -> NDArray[Any]:
    return np.array(keypoints.values[row], np.float32 if keypoints.kinds[row] == Kind.FLOAT32 else np.float64)


def _redo_in_own_types(
    values: NDArray[np.float64], cells: Cells, gt: Instances, dt: Instances, sigmas: NDArray[Any]
) -> None:
    """Replace the similarity of each pair that has such a row."""
    gt_at, dt_at = cells.members_of(np.arange(len(values)))
    pairs = zip(cells.gt_rows[gt_at].tolist(), cells.dt_rows[dt_at].tolist(), strict=True)
    with np.errstate(all="ignore"):
        for place, (gt_row, dt_row) in enumerate(pairs):
            if gt_row in gt.shapes.as_given or dt_row in dt.shapes.as_given:
                person = {"area": gt.area[gt_row]} | _fields(gt, gt_row)
                values[place] = _oks(person, _fields(dt, dt_row)["keypoints"], (sigmas * 2) ** 2)


def _fields(side: Instances, row: int) -> Record:
    poses = side.shapes
    if row in poses.as_given:
        return dict(poses.as_given[row])
    fields: Record = {"keypoints": _points(Column(poses.keypoints, poses.kinds), row)}
    if poses.boxes is not None:
        box = _points(Column(poses.boxes, poses.box_kinds), row)
        fields["bbox"] = box.tolist() if poses.box_kinds[row] == Kind.FLOAT else list(box)
    return fields


def _oks(person: Record, guess: NDArray[Any], variances: NDArray[Any]) -> Any:
    labelled, offsets = person["keypoints"][2::3] > 0, []
    for axis in (0, 1):
        if labelled.any():
            offsets.append(guess[axis::3] - person["keypoints"][axis::3])
        else:  # Only the distance from a region around the box counts.
            start, size, zeros = person["bbox"][axis], person["bbox"][axis + 2], np.zeros(len(variances))
            before, after = (start - size) - guess[axis::3], guess[axis::3] - (start + size * 2)
            offsets.append(np.maximum(zeros, before) + np.maximum(zeros, after))
    exponents = (offsets[0] ** 2 + offsets[1] ** 2) / variances / (person["area"] + np.spacing(1)) / 2
    exponents = exponents[labelled] if labelled.any() else exponents
    return np.exp(-exponents).sum() / len(exponents)
