"""What to draw on an image. The plots and the report both draw these marks, and decide nothing themselves."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._data.shapes import BOX, MASK, POSE, SHAPE_KINDS
from hotcoco._utils.errors import InputError
from hotcoco.analysis import _common
from hotcoco.analysis._common import Columns, Flags, Floats, Ints
from hotcoco.analysis._errors import Errors, errors
from hotcoco.result import Matches, Result

_NEAR = 0.1
_OUTCOMES: dict[str, Literal["tp", "fn", "other"]] = {
    "TP": "tp",
    "Miss": "fn",
    "Explained": "fn",
    "Found": "other",
    "Ignored": "other",
}


@dataclass(frozen=True, eq=False)
class Mark:
    """A detection or an object to draw, in pixels.

    Attributes
    ----------
    type : str
        A detection is a "TP", or has one of the types of `errors`, or is just "FP". An object is a "Miss", or
        "Explained" if it is missed but was detected in the wrong class or place, or "Found", or "Ignored".
    class_index : int
        A position in `Result.per_class`.
    row : int or None
        A detection's position in the results. None for an object.
    score : float or None
        A detection's score. For a missed object, that of a match below the threshold, if it has one.
    aim, similarity : int and float, or None
        The object that a false positive came nearest to, as a position among the marks, and how near.
    bbox : ndarray of shape (4,)
        The upright box around the shape.
    lines : list of ndarray of shape (N, 2)
        The shape's outline, which ends where it starts, or a pose's limbs.
    points : ndarray of shape (N, 2)
        A pose's keypoints.
    mask : dict or None
        An RLE, which stands in the place of lines.
    """

    __module__ = "hotcoco.analysis"

    type: str
    class_index: int
    bbox: Floats
    lines: list[Floats]
    points: Floats
    mask: dict[str, Any] | None
    row: int | None = None
    score: float | None = None
    aim: int | None = None
    similarity: float | None = None

    @property
    def outcome(self) -> Literal["tp", "fp", "fn", "other"]:
        """How it counts: as "tp", "fp" or "fn". A found or an ignored object is "other"."""
        return _OUTCOMES.get(self.type, "fp")


class Outcomes:
    """What becomes of each detection and each object at one threshold. Make one to draw many images of a result.

    The evaluation says which detections are false. TIDE, whose matching can differ a little, only says why.

    Parameters
    ----------
    result : Result
        The evaluation.
    score : float, default 0.5
        Detections with a lower score are left out.
    iou : float, optional
        One of the evaluation's thresholds. The default is 0.5, or the nearest to it.

    Attributes
    ----------
    matches : Matches
        The result's, at this threshold for a match.
    errors : Errors or None
        The analysis behind the types, where it has a meaning.
    detection_types, object_types : ndarray of str
        Row for row with `matches`, as `Mark.type` has them. A detection that is ignored or left out has "".
    is_false, is_missed : ndarray of bool
        Flags for the false positives among the detections, and for the missed objects.
    """

    __module__ = "hotcoco.analysis"

    def __init__(self, result: Result, *, score: float = 0.5, iou: float | None = None) -> None:
        _common.require_result(result)
        self._result = result
        self.matches: Matches = result.matches(iou)
        self.errors: Errors | None = _errors_if_meaningful(result, self.matches.iou)
        detections = self.matches.detections
        is_kept = detections["score"] >= _common.number("score", score)
        self.is_false: Flags = is_kept & (detections["status"] == "fp")
        self.is_missed: Flags = self.matches.missed(score)

        self.detection_types: NDArray[np.str_] = np.zeros(len(is_kept), "U4")
        self.detection_types[is_kept & (detections["status"] == "tp")] = "TP"
        self.detection_types[self.is_false] = "FP"
        self._aims = np.full(len(is_kept), -1, np.int64)
        if self.errors is not None:
            typed = self.errors.detections
            has_type = self.is_false & (typed["type"] != "TP")
            self.detection_types[has_type] = typed["type"][has_type]
            self._aims[has_type] = typed["gt_index"][has_type]

        self.object_types: NDArray[np.str_] = np.full(len(self.is_missed), "Found", "U9")
        self.object_types[self.matches.objects["ignored"]] = "Ignored"
        self.object_types[self.is_missed] = "Miss"
        explained = self._aims[np.isin(self.detection_types, ["Cls", "Loc"])]
        self.object_types[explained[self.is_missed[explained]]] = "Explained"

    def marks(self, image_id: Any, limit: int | None = None) -> list[Mark]:
        """List one image's marks: the false positives, the surest first, then the true positives and the objects.

        A found object is listed only if a false positive aims at it.

        Parameters
        ----------
        image_id : int or str
            The image.
        limit : int, optional
            Keep at most this many detections, and as many missed or ignored objects.

        Returns
        -------
        list of Mark
            What to draw.

        Raises
        ------
        InputError
            If the image was not scored, or the result has not kept its shapes.
        """
        if image_id not in self._position_of:
            raise InputError(f"the image {image_id!r} was not scored")
        image = self._position_of[image_id]
        detections, objects = self.matches.detections, self.matches.objects
        dt = np.flatnonzero(detections["image_index"] == image)
        dt = dt[self.detection_types[dt] != ""]
        dt = dt[np.lexsort((-detections["score"][dt], ~self.is_false[dt]))][:limit]
        gt = np.flatnonzero(objects["image_index"] == image)
        gt = gt[self.object_types[gt] != "Found"]
        gt = gt[np.lexsort((-objects["area"][gt], objects["ignored"][gt]))][:limit]
        gt = np.append(gt, np.setdiff1d(self._aims[dt], [-1, *gt]))

        shapes = self._result.shapes(dt, gt)
        place_of = {index: len(dt) + at for at, index in enumerate(gt.tolist())}
        marks = [self._detection(index, shapes.detections, at, place_of) for at, index in enumerate(dt.tolist())]
        return marks + [self._object(index, shapes.objects, at) for at, index in enumerate(gt.tolist())]

    @functools.cached_property
    def _position_of(self) -> dict[Any, int]:
        return {image["id"]: at for at, image in enumerate(self._result.images)}

    @functools.cached_property
    def _limbs(self) -> list[Ints]:
        """Each class's pairs of keypoints. A body's `skeleton` fits no face, hand or foot."""
        is_body = self._result.settings.get("part") in (None, "body", "wholebody")
        return [_limbs_of(category.get("skeleton", ()) if is_body else ()) for category in self._result.categories]

    def _detection(self, index: int, shapes: Columns, at: int, place_of: Mapping[int, int]) -> Mark:
        detections = self.matches.detections
        position = int(detections["class_index"][index])
        aim = place_of.get(int(self._aims[index]))
        similarity = None
        if aim is not None and self.errors is not None:
            similarity = float(self.errors.detections["similarity"][index])
        return Mark(
            str(self.detection_types[index]),
            position,
            *_drawn(shapes, at, self._limbs[position], is_object=False),
            row=int(detections["row"][index]),
            score=float(detections["score"][index]),
            aim=aim,
            similarity=similarity,
        )

    def _object(self, index: int, shapes: Columns, at: int) -> Mark:
        objects = self.matches.objects
        position = int(objects["class_index"][index])
        has_weak_match = self.is_missed[index] and objects["matched"][index]
        return Mark(
            str(self.object_types[index]),
            position,
            *_drawn(shapes, at, self._limbs[position], is_object=True),
            score=float(self.matches.detections["score"][objects["dt_index"][index]]) if has_weak_match else None,
        )


def image_marks(result: Result, image_id: Any, score: float = 0.5, *, iou: float | None = None) -> list[Mark]:
    """List what `hotcoco.plot.image` and the report draw on an image, to draw it with any other library.

    Parameters
    ----------
    result : Result
        The evaluation, with its shapes.
    image_id : int or str
        The image.
    score : float, default 0.5
        Detections with a lower score are left out.
    iou : float, optional
        One of the evaluation's thresholds. The default is 0.5, or the nearest to it.

    Returns
    -------
    list of Mark
        As `Outcomes.marks` gives them.

    Raises
    ------
    InputError
        If the image was not scored, or the result has not kept its shapes.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> [mark.outcome for mark in hotcoco.analysis.image_marks(result, 4)]
    ['fp', 'fp', 'tp', 'fn', 'fn', 'fn', 'other']
    """
    _common.require_result(result)
    return Outcomes(result.subset([image_id]), score=score, iou=iou).marks(image_id)


def _errors_if_meaningful(result: Result, iou: float) -> Errors | None:
    try:
        return errors(result, foreground=iou, background=min(_NEAR, iou))
    except InputError:
        return None


def _drawn(shapes: Columns, at: int, limbs: Ints, *, is_object: bool) -> tuple[Floats, list[Floats], Floats, Any]:
    """Give a shape's box, lines, points and mask."""
    *_, kind = (each for each in SHAPE_KINDS.values() if each.field in shapes)
    box, shape = shapes[BOX.field][at], shapes[kind.field][at]
    lines: list[Floats] = []
    points = np.empty((0, 2))
    if kind is MASK:
        return box, lines, points, mask.merge([shape])  # It fills up counts that stop short of their size.
    if kind is POSE:
        lines, points = _pose(shape, limbs, is_object=is_object)
    if not lines:
        outline = kind.outline(shape[None])
        corners = (BOX.outline(box[None]) if outline is None else outline)[0]
        lines = [np.vstack([corners, corners[:1]])]
    return box, lines, points, None


def _pose(keypoints: Floats, limbs: Ints, *, is_object: bool) -> tuple[list[Floats], Floats]:
    points = keypoints.reshape(-1, 3)
    is_shown = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
    if is_object:  # Its third number says whether a point was labelled. A model's is its confidence, on any scale.
        is_shown &= points[:, 2] > 0
    lines = [points[ends, :2] for ends in limbs if ends.max() < len(points) and is_shown[ends].all()]
    return lines, points[is_shown, :2]


def _limbs_of(skeleton: Sequence[Any]) -> Ints:
    """Count the keypoints from 0. COCO counts them from 1."""
    try:
        pairs = np.array(skeleton, np.intp).reshape(-1, 2)
    except (TypeError, ValueError, OverflowError):  # The points can be drawn without their limbs.
        return np.empty((0, 2), np.intp)
    pairs -= pairs.all()
    joined: Ints = pairs[(pairs >= 0).all(axis=1)]
    return joined
