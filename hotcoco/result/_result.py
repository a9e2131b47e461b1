"""The class that users see. It checks their arguments, and the modules beside it compute."""

import functools
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hotcoco._core.curves import UNDEFINED
from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.fingerprint import fields_fingerprint_of, fingerprint_of
from hotcoco._core.options import as_ids, distinct_ids
from hotcoco._core.summary import SummaryRow, mean_of_defined, score_of
from hotcoco._data.table import sorted_ids
from hotcoco._family.scores import Scores
from hotcoco._utils.errors import InputError
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.tables import Cells, cell, html_table, strict_json
from hotcoco.result import _across_classes, _classes, _matches, _storage
from hotcoco.result._curves import Curves, curves_of
from hotcoco.result._drawing import Shapes, detections_at, shapes_of
from hotcoco.result._matches import Matches, Overlaps
from hotcoco.result._table import table_of
from hotcoco.result._weighted import WeightedScores, images_of_objects, weighted_scores


class Result(Scores):
    """The scores of one evaluation, and the matches behind them. `str(result)` is the table of scores.

    `evaluate` and `StreamingEval.compute` make these. Everything but `stats` is computed when it is asked for, from
    the inputs as they were when they were scored.

    Parameters
    ----------
    data : EvaluationData
        What an evaluation found. Its type is private, so do not make a `Result` yourself.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> [row["name"] for row in result.per_class]
    ['person', 'car', 'dog']
    >>> result.confusion_matrix().shape
    (4, 4)
    >>> list(result.to_flat_dict("val/", per_class=True))[-2:]
    ['val/AP/car', 'val/AP/dog']
    """

    __module__ = "hotcoco"
    _CLASS_SCORES = ("AP", "AP50", "AP75", "AR", "precision", "recall", "F1")

    def __init__(self, data: EvaluationData) -> None:
        self._summarize(data)

    def _summarize(self, data: EvaluationData) -> None:
        settings = data.settings
        self._data, self._scores = data, settings.integrate(data.table)
        self._summary = [(row, self._score_of(row)) for row in settings.protocol.summary.rows(settings)]

    @functools.cached_property
    def stats(self) -> dict[str, float]:
        """The table's numbers, as fractions. A score that is undefined is -1."""
        return {row.key: score for row, score in self._summary}

    def _score_of(self, row: SummaryRow) -> float:
        data, scores = self._data, self._scores
        if row.images is not None:
            table = data.table.with_copies(np.array(list(map(row.images, self.images)), np.intp), data.settings)
            scores = data.settings.integrate(table)
        return score_of(row, scores, data.settings, data.classes)

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each class, ready for `pandas.DataFrame`. An undefined score is None.

        The keys are `id`, `name`, `num_gt`, `AP`, `AP50`, `AP75` and `AR`; then the best `F1` at IoU 0.5, the
        `score_threshold` that gives it, and the `precision` and `recall` of the detections with at least that score.

        `num_gt` does not count crowds. The APs and AR are over all areas, at the largest of `max_dets`. Without 0.5
        among `iou_thrs`, F1 is at the nearest. If several thresholds give the best F1, `score_threshold` is the
        highest. With `class_agnostic` there is one row, whose id is -1 and whose name is "all".
        """
        return list(map(dict, self._class_rows))

    @functools.cached_property
    def _class_rows(self) -> list[dict[str, Any]]:
        return _classes.class_rows(self._data, self._scores)

    @property
    def categories(self) -> list[dict[str, Any]]:
        """The record of each class, in the order of `per_class`. Each has at least an `id` and a `name`."""
        return [{**record, **_classes.identity(record)} for record in self._data.classes]

    @property
    def similarity_name(self) -> str:
        """What the thresholds for a match measure: "IoU", or "OKS" for poses."""
        return self._data.settings.similarity_name

    @property
    def has_shapes(self) -> bool:
        """Whether the boxes, masks or poses were kept. Streaming keeps them only with `keep_shapes`."""
        return self._data.dt is not None

    @property
    def images(self) -> list[dict[str, Any]]:
        """The record of each image that was scored, as the ground truth has it. Each has at least an `id`."""
        ids = self._data.ids
        return [
            {**record, "id": key}
            for key, record in zip(ids.image_ids, ids.images or [{}] * len(ids.image_ids), strict=True)
        ]

    @property
    def image_order(self) -> NDArray[np.int64]:
        """For each of `images`, which are sorted by id, its place among them in the ground truth's own order."""
        ids = self._data.ids
        place_of = {key: place for place, key in enumerate(ids.listed)}
        places = [place_of.get(key, 0) for key in ids.image_ids]
        return np.argsort(np.argsort(places, kind="stable")).astype(np.int64)

    @property
    def settings(self) -> dict[str, Any]:
        """The protocol, the geometry and each option as it applied, in `evaluate`'s spelling and as strict JSON."""
        strict: dict[str, Any] = strict_json(self._data.settings.describe())
        return strict

    @functools.cached_property
    def fingerprint(self) -> str | None:
        """A checksum of the ground truth that was scored: its images, and their objects' classes and shapes.

        It is the same for a file, its parsed JSON and streamed arrays, in any order. It is None if hotcoco 0.1
        streamed some of the images.

        It covers the images' ids, and each object's class, its shape to a hundredth of a pixel, whether it counts, and
        its ranges of area.
        """
        digests = self._data.digests
        return None if digests is None else fingerprint_of(self._data.ids.image_ids, digests)

    @functools.cached_property
    def fields_fingerprint(self) -> str | None:
        """A checksum of what the protocol reads of the images and categories, such as LVIS's `neg_category_ids`.

        It is None under a protocol that reads none of their fields.
        """
        return fields_fingerprint_of(self._data.settings, self._data.ids.images, self._data.classes)

    @property
    def notes(self) -> list[str]:
        """What is worth knowing about the input and is no mistake, such as that Ultralytics clipped its saved boxes."""
        return list(self._data.notes)

    def matches(self, iou: float | None = None, area: str = "all") -> Matches:
        """Say what became of each detection and each object.

        Parameters
        ----------
        iou : float, optional
            One of the evaluation's thresholds. The default is 0.5, or the nearest to it.
        area : str, default "all"
            One of the evaluation's ranges of area, such as "small".

        Returns
        -------
        Matches
            Two tables, `detections` and `objects`, which agree with pycocotools' `evalImgs`.

        Examples
        --------
        >>> import hotcoco
        >>> detections = hotcoco.evaluate("examples/instances.json", "examples/boxes.json").matches().detections
        >>> sorted(set(detections["status"].tolist()))
        ['fp', 'tp']
        """
        return _matches.matches_in(self._data, self._data.settings.lane_at(iou, area))

    def to_table(
        self, iou: float | Iterable[float] | None = None, *, score: float | None = None, area: str = "all"
    ) -> dict[str, NDArray[Any]]:
        """Give one table of true positives, false positives and misses, which pandas, Polars and Arrow take as it is.

        There is a row for each detection that was scored, and for each object that counts and is not found. Where a
        row lacks a side, its ids are -1, or None if ids are text, and its numbers are NaN.

        Parameters
        ----------
        iou : float or iterable of float, optional
            One or more of the evaluation's thresholds. The default is 0.5, or the nearest to it.
        score : float, optional
            Detections with a lower score are left out, and the objects that they matched are misses.
        area : str, default "all"
            One of the evaluation's ranges of area, such as "small".

        Returns
        -------
        dict of str to ndarray
            `iou_threshold`; the `outcome`, which is "tp", "fp", "fn" or "ignored"; `image_id`, `file_name`,
            `category_id` and `name`; `dt_row`, the position in the results, `dt_id`, `score` and `gt_id`; `similarity`;
            and the corners of the shapes' boxes, `dt_x1` to `dt_y2` and `gt_x1` to `gt_y2`. Without a match,
            `similarity` is the best with the other side in the same class and image, or 0. That and the corners are
            NaN if the result has not kept its shapes.

        Examples
        --------
        >>> import hotcoco
        >>> table = hotcoco.evaluate("examples/instances.json", "examples/boxes.json").to_table(score=0.5)
        >>> int((table["outcome"] == "fn").sum())
        12
        """
        if isinstance(iou, Iterable) and getattr(iou, "ndim", 1) > 0:
            thresholds: list[Any] = [_number("iou", each) for each in iou]
        else:
            thresholds = [iou]
        if not thresholds:
            raise InputError("iou must have at least one threshold")
        lanes = [self._data.settings.lane_at(each, area) for each in thresholds]
        return table_of(self._data, lanes, None if score is None else _number("score", score))

    def overlaps(self, across_classes: bool = True, min_similarity: float = 0.1) -> Overlaps:
        """List the pairs of a detection and an object that resemble each other, whether or not they matched.

        Parameters
        ----------
        across_classes : bool, default True
            Whether to compare a detection with the objects of other classes too.
        min_similarity : float, default 0.1
            Less similar pairs are left out.

        Returns
        -------
        Overlaps
            The pairs, as positions in the tables of `matches`.

        Raises
        ------
        InputError
            If the result was streamed without `keep_shapes`.
        """
        lowest = _number("min_similarity", min_similarity)
        return _across_classes.overlaps(self._data, lowest, across_classes=across_classes)

    def overlaps_with(
        self, other: "Result", own: ArrayLike, others: ArrayLike, *, min_similarity: float = 0.1
    ) -> Overlaps:
        """List the pairs of two models' detections that have one image and class, and that resemble each other.

        Parameters
        ----------
        other : Result
            An evaluation of the same images and the same kind of shape.
        own, others : array_like of int or bool
            The detections to compare, as positions in each result's `matches`, or a flag for each.
        min_similarity : float, default 0.1
            Less similar pairs are left out.

        Returns
        -------
        Overlaps
            This result's detections take the place of the objects: `gt_index` is among them, and `dt_index` among the
            other's.

        Raises
        ------
        InputError
            If a result has not kept its shapes, or the two differ in their images or their kind of shape.
        """
        own_at, other_at = detections_at(self._data, own), detections_at(other._data, others)
        lowest = _number("min_similarity", min_similarity)
        return _across_classes.overlaps_between(self._data, own_at, other._data, other_at, lowest)

    def shapes(self, detections: ArrayLike | None = None, objects: ArrayLike | None = None) -> Shapes:
        """Give the boxes, masks or poses of detections and objects, to draw them.

        Parameters
        ----------
        detections, objects : array_like of int or bool, optional
            Positions in the tables of `matches`, or a flag for each of their rows. The default is all.

        Returns
        -------
        Shapes
            Two tables, `detections` and `objects`, with a row for each that was chosen.

        Raises
        ------
        InputError
            If the result was streamed without `keep_shapes`.

        Examples
        --------
        >>> import hotcoco
        >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
        >>> result.shapes(result.matches().detections["status"] == "fp").detections["bbox"].shape[1]
        4
        """
        return shapes_of(self._data, detections, objects)

    def curves(
        self, iou: float | None = None, *, category_ids: Iterable[Any] | None = None, scores: ArrayLike | None = None
    ) -> Curves:
        """Give each class's precision against recall, and its counts against the score threshold.

        Parameters
        ----------
        iou : float, optional
            One of the evaluation's thresholds. The default is 0.5, or the nearest to it.
        category_ids : iterable, optional
            The classes. The default is all.
        scores : array_like, optional
            The score thresholds to count at. The default is 501 even steps, and each class's best threshold.

        Returns
        -------
        Curves
            Arrays with a row for each class, and the `best` single threshold.

        Examples
        --------
        >>> import hotcoco
        >>> hotcoco.evaluate("examples/instances.json", "examples/boxes.json").curves(0.75).precision.shape
        (3, 101)
        """
        data, lane = self._data, self._data.settings.lane_at(iou)
        classes = range(len(data.classes)) if category_ids is None else map(data.class_at, distinct_ids(category_ids))
        thresholds = None if scores is None else np.array([_number("scores", each) for each in np.ravel(scores)])
        return curves_of(data, self._scores, lane, list(classes), thresholds)

    @tracks_inputs
    def subset(self, image_ids: Iterable[Any]) -> "Result":
        """Score some of the images, without matching again.

        Parameters
        ----------
        image_ids : iterable of int or str
            Ids of images that were scored. An id that is given twice counts twice.

        Returns
        -------
        Result
            What `evaluate` gives for those images.

        Examples
        --------
        >>> import hotcoco
        >>> len(hotcoco.evaluate("examples/instances.json", "examples/boxes.json").subset([1, 2, 2]).images)
        3
        """
        return Result(self._data.subset(as_ids(image_ids)))

    def with_classes_of(self, *others: "Result") -> "Result":
        """List other results' classes too, so that all have the same rows in `per_class`.

        A result that was streamed without `gt` lists only the labels that it has seen.

        Parameters
        ----------
        *others : Result
            Evaluations of the same ground truth.

        Returns
        -------
        Result
            The same scores. The added classes are empty.
        """
        records = {record["id"]: record for result in (*others, self) for record in result._data.classes}
        if len(records) == len(self._data.classes):
            return self
        return Result(self._data.with_categories([records[key] for key in sorted_ids(records)]))

    def weighted(self, weights: ArrayLike) -> WeightedScores:
        """Score many reweightings of the images at once, far faster than with a `subset` for each.

        Parameters
        ----------
        weights : array_like of shape (N, images)
            How often each of `images` counts, as whole numbers from 0 to 1,000.

        Returns
        -------
        WeightedScores
            For each row, the scores of a dataset with that many copies of each image.

        Examples
        --------
        >>> import hotcoco
        >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
        >>> result.weighted([[1] * 8, [2, 0] * 4]).stats["AP"].shape
        (2,)
        """
        return weighted_scores(self._data, weights)

    def images_of_objects(self) -> tuple[dict[str, NDArray[np.int32]], list[NDArray[np.int32]]]:
        """Say which images each score rests on, by giving the image of each object that counts towards it.

        Returns
        -------
        scores : dict of str to ndarray
            For each key of `stats`, positions in `images`.
        classes : list of ndarray
            The same for each class of `per_class`.
        """
        return images_of_objects(self._data, [row for row, _ in self._summary], self.images)

    def confusion_matrix(self, score: float = 0.5, iou: float = 0.5) -> NDArray[np.int64]:
        """Count which classes are taken for which, by letting detections match objects of any class.

        Parameters
        ----------
        score : float, default 0.5
            Detections with a lower score are left out.
        iou : float, default 0.5
            The threshold for a match.

        Returns
        -------
        ndarray of shape (K + 1, K + 1)
            Rows are ground truth and columns are detections, in the order of `per_class`. The last column holds the
            objects that nothing matched, and the last row the detections that matched nothing.

        Raises
        ------
        InputError
            If the result was streamed without `keep_shapes`.

        Notes
        -----
        From the highest score down, each detection takes the most similar object that is still free, and on a tie one
        of its own class. A detection on a crowd is ignored only if both have the same class. Detections that the
        evaluation left out, such as those beyond `max_dets`, are left out here too.
        """
        cells = self.confusions(score, iou)
        size = len(self._data.classes) + 1
        matrix = np.zeros((size, size), np.int64)
        matrix[cells["row"], cells["column"]] = cells["count"]
        return matrix

    def confusions(self, score: float = 0.5, iou: float = 0.5) -> dict[str, NDArray[np.int64]]:
        """List the cells of `confusion_matrix` that are not 0. With thousands of classes, this takes far less memory.

        Parameters
        ----------
        score, iou : float, default 0.5
            As for `confusion_matrix`.

        Returns
        -------
        dict of str to ndarray
            Each cell's `row`, `column` and `count`.

        Raises
        ------
        InputError
            If the result was streamed without `keep_shapes`.
        """
        if not 0 < iou <= 1 and self._data.settings.similarity is None:
            raise InputError(f"iou must be above 0 and at most 1, not {iou!r}")
        return _across_classes.confusions(self._data, _number("score", score), _number("iou", iou))

    def worst_images(self, n: int = 10, score: float = 0.5, iou: float | None = None) -> list[dict[str, Any]]:
        """Find the images with the most misses and false positives.

        Parameters
        ----------
        n : int, default 10
            How many to list at most. An image without errors is never listed.
        score : float, default 0.5
            Detections with a lower score are left out.
        iou : float, optional
            One of the evaluation's thresholds. The default is 0.5, or the nearest to it.

        Returns
        -------
        list of dict
            Each has `image_id`, `num_gt`, `misses` and `false_positives`. The worst comes first.
        """
        if operator.index(n) < 0:
            raise InputError(f"n must be at least 0, not {n}")
        return _matches.worst_images(self._data, n, _number("score", score), self._data.settings.lane_at(iou))

    def _details(self) -> dict[str, Any]:
        ids = self._data.ids
        images = {
            "scored": len(ids.image_ids),
            "in_ground_truth": ids.images_in_ground_truth,
            "without_detections": ids.images_without_detections,
        }
        return {"fields_fingerprint": self.fields_fingerprint, "images": images}

    def _title(self) -> str:
        settings = self._data.settings
        return f"{settings.protocol.name.upper()} {settings.geometry.name} on {len(self._data.ids.image_ids):,} images"

    def _cells(self) -> Cells:
        rows = ([name, cell(None if score == UNDEFINED else score)] for name, score in self.stats.items())
        return [["score", "value"], *rows]

    def _class_cells(self) -> Cells:
        return _classes.class_cells(self._class_rows)

    def _num_objects(self, row: Mapping[str, Any]) -> int:
        return int(row["num_gt"])

    def __str__(self) -> str:
        settings, ap = self._data.settings, self._scores.ap
        classes = (
            (_classes.identity(each)["name"], mean_of_defined(ap[:, at, 0]))
            for at, each in enumerate(self._data.classes)
        )
        return settings.protocol.summary.format(settings, self._summary, classes)

    def _repr_html_(self) -> str:
        stats = html_table(list(zip(*self._cells()[1:], strict=True)), self._title())
        classes = html_table(self._class_cells(), "Scores by class")
        return f"{stats}<details><summary>Classes</summary>{classes}</details>"

    def __getstate__(self) -> dict[str, Any]:
        return _storage.store(self._data)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._summarize(_storage.restore(state))


def _number(name: str, value: float) -> float:
    if math.isnan(value):
        raise InputError(f"{name} must be a number, not NaN")
    return float(value)
