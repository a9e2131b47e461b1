"""The evaluator, fed from files or from memory."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from hotcoco._data.arrays import read_id
from hotcoco._data.segments import label_map_overlaps, read_segments
from hotcoco._family.evaluator import Evaluator, ScoringEvaluator, users_attributes
from hotcoco._family.ledger import Image, unnamed_keys
from hotcoco._family.scores import fingerprint_of
from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.tables import Cells
from hotcoco.panoptic import _report
from hotcoco.panoptic._checks import renumbered_categories
from hotcoco.panoptic._files import Annotation, PanopticJson, match_as_panopticapi, match_pairs, read_dataset
from hotcoco.panoptic._tally import Category, Counts, match_image, read_categories, totals_of

_UNKNOWN_TRUTH = -1  # Format 1 kept no checksums.


class PanopticEval(ScoringEvaluator[dict[int, Counts]]):
    """Panoptic quality of predictions in COCO's panoptic format, identical to panopticapi's on one core.

    `from_categories` makes an evaluator for label maps in memory. An evaluator is also the result so far.

    Parameters
    ----------
    gt, pred : path or dict
        The two JSON files, or their parsed contents.
    gt_folder, pred_folder : path, optional
        The folders of PNGs. By default those of `X.json` are in the folder `X`.

    Raises
    ------
    InputError
        For a malformed file, or an image without a prediction.

    References
    ----------
    Kirillov et al., "Panoptic Segmentation", 2019.

    Examples
    --------
    >>> evaluator = PanopticEval("examples/panoptic/gt.json", "examples/panoptic/pred.json")
    >>> evaluator.evaluate()
    >>> round(evaluator.stats["PQ"], 3)
    0.647
    """

    _FORMAT = 2
    _CLASS_SCORES = ("PQ", "SQ", "RQ")

    def __init__(
        self,
        gt: PanopticJson,
        pred: PanopticJson,
        *,
        gt_folder: FilePath | None = None,
        pred_folder: FilePath | None = None,
    ) -> None:
        categories, pairs = read_dataset(gt, pred, gt_folder, pred_folder, strict=True)
        self._configure({"categories": categories, "unscored": pairs, "listed": [truth.image_id for truth, _ in pairs]})

    def _configure(self, options: dict[str, Any]) -> None:
        self._categories = {key: Category(*category) for key, category in options["categories"].items()}
        self._listed = options.get("listed", [])  # The files' image ids, in the order in which panopticapi adds up.
        pairs = options.get("unscored")
        self._unscored = None if pairs is None else [(Annotation(*gt), Annotation(*pred)) for gt, pred in pairs]
        Evaluator.__init__(self)

    @classmethod
    def from_categories(cls, categories: Sequence[Mapping[str, object]]) -> "PanopticEval":
        """Make an empty evaluator, to feed with `update`.

        Parameters
        ----------
        categories : sequence of dict
            Each has `id` and `isthing`, and optionally `name`.

        Returns
        -------
        PanopticEval
            An evaluator that has seen no image.

        Examples
        --------
        >>> evaluator = PanopticEval.from_categories([{"id": 7, "isthing": 1}])
        >>> evaluator.update([[1, 1, 1, 1]], [{"id": 1, "category_id": 7}],
        ...                  [[5, 5, 5, 0]], [{"id": 5, "category_id": 7}])
        >>> evaluator.results()["All"]
        {'pq': 0.75, 'sq': 0.75, 'rq': 1.0, 'n': 1}
        """
        evaluator = cls.__new__(cls)
        evaluator._configure({"categories": read_categories(categories)})
        return evaluator

    def update(
        self,
        gt_map: ArrayLike,
        gt_segments: Sequence[Mapping[str, object]],
        pred_map: ArrayLike,
        pred_segments: Sequence[Mapping[str, object]],
        *,
        image_id: int | str | None = None,
    ) -> None:
        """Add an image.

        Parameters
        ----------
        gt_map : array_like of int
            Each pixel's segment id in the ground truth, with 0 for void.
        gt_segments : sequence of dict
            Each has `id` and `category_id`, and optionally `iscrowd` and `area`.
        pred_map : array_like of int
            Each pixel's predicted segment id.
        pred_segments : sequence of dict
            Each has `id` and `category_id`.
        image_id : int or str, optional
            With it, an image that comes twice counts once.

        Raises
        ------
        InputError
            For a bad image, which adds nothing.
        """
        try:
            key = unnamed_keys(1)[0] if image_id is None else read_id(image_id)
        except (TypeError, ValueError) as error:
            raise InputError(f"image_id: {error}") from None
        gt, pred = read_segments(gt_segments, "gt_segments"), read_segments(pred_segments, "pred_segments")
        matches = match_image(gt, pred, label_map_overlaps(gt_map, pred_map), self._categories)
        if len(gt) < len(gt_segments) or len(pred) < len(pred_segments):
            warn("a segment's id is listed twice, and only its last entry is scored. Give each segment its own id")
        if matches.warning:
            warn(matches.warning)
        with self._lock:
            self._ledger.add([Image(key, matches.truth, (matches.outcomes, matches.mislabelled))])

    def evaluate(self) -> None:
        """Score the files, on all cores, unless that is done. Images given to `update` are scored already.

        Raises
        ------
        InputError
            For a PNG that is broken, or that disagrees with its prediction's segments.
        """
        with self._lock:
            if self._unscored is None:
                return
            matches = zip(self._listed, match_pairs(self._unscored, self._categories), strict=True)
            self._ledger.merge({"images": [Image(key, each.truth, (each.outcomes, [])) for key, each in matches]})
            self._unscored = None

    def reset(self) -> None:
        """Forget all images, also those of the files, and keep the categories."""
        with self._lock:
            self._listed, self._unscored = [], None
            super().reset()

    def results(self) -> dict[str, Any]:
        """Give panopticapi's dict.

        Returns
        -------
        dict
            `All`, `Things` and `Stuff`, each with `pq`, `sq`, `rq` and `n`, and `per_class` by category id.
        """
        return _report.results(self._categories, self._totals())

    @property
    def stats(self) -> dict[str, float]:
        """`PQ`, `SQ` and `RQ`, and the same for things (`PQ_th`) and stuff (`PQ_st`). -1.0 is undefined."""
        return _report.stats(self.results())

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each category: `id`, `name`, `isthing`, `PQ`, `SQ`, `RQ`, `TP`, `FP`, `FN`. None is undefined."""
        return [_report.class_row(key, self._categories[key], counts) for key, counts in self._totals().items()]

    @property
    def settings(self) -> dict[str, Any]:
        """The ids of the categories that are `things`, and of those that are `stuff`."""
        things = {key for key, category in self._categories.items() if category.isthing}
        return {"things": sorted(things), "stuff": sorted(self._categories.keys() - things)}

    @property
    def fingerprint(self) -> str | None:
        """A checksum of the category and the pixel count of each segment of the ground truth."""
        truths = sorted(image.truth for image in self._in_order())
        return None if _UNKNOWN_TRUTH in truths else fingerprint_of(truths)

    def __str__(self) -> str:
        return _report.table(self.results())

    def __repr__(self) -> str:
        """Merely showing an evaluator starts no long work."""
        return str(self) if self._unscored is None else f"<PanopticEval, images to score: {len(self._unscored)}>"

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._unscored is None else None

    def _in_order(self) -> list[Image]:
        with self._lock:
            self.evaluate()
            images = self._ledger.images
            if len(images) == len(self._listed):
                return [images[key] for key in self._listed]
            return self._ledger.in_order()

    def _add_up(self) -> dict[int, Counts]:
        values = [image.value for image in self._in_order()]
        totals = totals_of((outcomes for outcomes, _ in values), self._categories)
        mislabelled = (pair for _, pairs in values for pair in pairs)
        self._ledger.warn_once("categories", renumbered_categories(totals, mislabelled))
        return totals

    def _title(self) -> str:
        return "Panoptic quality"

    def _cells(self) -> Cells:
        return _report.cells(self.results())

    def _class_cells(self) -> Cells:
        return _report.class_cells(self.per_class)

    def _details(self) -> dict[str, Any]:
        return self.results()  # Its `per_class` is panopticapi's, a dict by id.

    def _class_rows_in(self, document: Mapping[str, Any]) -> Any:
        by_id = document["per_class"]
        return [{"id": int(key), **{name.upper(): score for name, score in by_id[key].items()}} for key in by_id]

    def _options(self) -> dict[str, Any]:
        unscored = None if self._unscored is None else [(tuple(gt), tuple(pred)) for gt, pred in self._unscored]
        return self._signature() | {"unscored": unscored, "listed": self._listed}

    def _signature(self) -> dict[str, Any]:
        return {"categories": {key: tuple(category) for key, category in self._categories.items()}}

    def _images(self) -> dict[str, Any]:
        self.evaluate()
        return super()._images()

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """Format 1 was the attributes, with each category's totals. It had none while the files were unscored."""
        if "format" in state:
            return state
        options, totals = {"categories": state["_categories"]}, state["_totals"]
        if state["_pairs"] is not None and not totals:
            pairs = {pair[0].image_id: pair for pair in state["_pairs"]}
            options |= {"unscored": list(pairs.values()), "listed": list(pairs)}
        outcomes = [(key, *dataclasses.astuple(counts)) for key, counts in totals.items() if counts != Counts()]
        images = [Image(unnamed_keys(1)[0], _UNKNOWN_TRUTH, (outcomes, []))] if outcomes else []
        return {"options": options, "ledger": {"images": images}, "attributes": users_attributes(state)}


def evaluate(
    gt: PanopticJson, pred: PanopticJson, *, gt_folder: FilePath | None = None, pred_folder: FilePath | None = None
) -> PanopticEval:
    """Score predictions in COCO's panoptic format by PQ, SQ and RQ.

    Parameters
    ----------
    gt, pred : path or dict
        The two JSON files, or their parsed contents.
    gt_folder, pred_folder : path, optional
        The folders of PNGs. By default those of `X.json` are in the folder `X`.

    Returns
    -------
    PanopticEval
        The finished evaluation. It prints as a table, and has `stats`, `per_class` and `to_dict()`.

    Raises
    ------
    InputError
        For a malformed file, an image without a prediction, or a PNG that disagrees with its segments.

    Notes
    -----
    These probable mistakes get a warning, and are scored as panopticapi scores them:

    - A segment of the ground truth is only in the PNG, only in the JSON, of an unknown category, or has the id 0.
    - A stated `area` is more than a quarter off its segment's pixel count, or gives an IoU above 1.
    - An image is predicted twice, or lists a segment twice. The last is scored.
    - The two files give one file name different image ids, or one of them has no segment to score.
    - The segments are found, but most categories are each predicted as one other category.

    Examples
    --------
    >>> result = evaluate("examples/panoptic/gt.json", "examples/panoptic/pred.json")
    >>> round(result.stats["PQ"], 3)
    0.647
    """
    evaluator = PanopticEval(gt, pred, gt_folder=gt_folder, pred_folder=pred_folder)
    evaluator.evaluate()
    return evaluator


def pq_compute(
    gt_json_file: FilePath,
    pred_json_file: FilePath,
    gt_folder: FilePath | None = None,
    pred_folder: FilePath | None = None,
) -> dict[str, Any]:
    """Print panopticapi's table and return its dict, as its function of this name does.

    Parameters
    ----------
    gt_json_file, pred_json_file : path
        The two JSON files.
    gt_folder, pred_folder : path, optional
        The folders of PNGs. By default those of `X.json` are in the folder `X`.

    Returns
    -------
    dict
        What `PanopticEval.results` gives.

    Raises
    ------
    InputError
        As `evaluate` does.

    Examples
    --------
    >>> results = pq_compute("examples/panoptic/gt.json", "examples/panoptic/pred.json")
              |    PQ     SQ     RQ     N
    --------------------------------------
    All       |  64.7   74.4   86.7     4
    Things    |  52.6   72.0   73.3     2
    Stuff     |  76.8   76.8  100.0     2
    >>> results["Stuff"]["n"]
    2
    """
    categories, images = match_as_panopticapi(gt_json_file, pred_json_file, gt_folder, pred_folder)
    results = _report.results(categories, totals_of((image.outcomes for image in images), categories))
    print(_report.table(results))
    return results
