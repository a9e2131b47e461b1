"""The evaluator, fed from files or from memory."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from hotcoco._data.segments import label_map_overlaps, read_segments
from hotcoco._utils.errors import warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.rounds import map_images
from hotcoco._utils.tables import html_table, strict_json
from hotcoco._version import __version__
from hotcoco.io._sources.png import require_decoder
from hotcoco.panoptic import _report
from hotcoco.panoptic._checks import empty_side, renumbered_categories
from hotcoco.panoptic._files import Annotation, Source, match_files, read_dataset
from hotcoco.panoptic._tally import Counts, ImageMatches, add_matches, match_image, read_categories


class PanopticEval:
    """Panoptic quality of predictions in COCO's panoptic format, identical to panopticapi's on one core.

    `from_categories` makes an evaluator for label maps in memory.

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

    def __init__(
        self, gt: Source, pred: Source, *, gt_folder: FilePath | None = None, pred_folder: FilePath | None = None
    ) -> None:
        self._pairs: list[tuple[Annotation, Annotation]] | None
        self._categories, self._pairs = read_dataset(gt, pred, gt_folder, pred_folder)
        self._totals: dict[int, Counts] = {}  # Empty until the files are scored.
        self._mislabelled: Counter[tuple[int, int]] = Counter()  # Since the last check, by category on each side.

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"_mislabelled": Counter(), **state})  # Older pickles lack it.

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
        evaluator._categories, evaluator._pairs = read_categories(categories), None
        evaluator._totals, evaluator._mislabelled = evaluator._zero_totals(), Counter()
        return evaluator

    def update(
        self,
        gt_map: ArrayLike,
        gt_segments: Sequence[Mapping[str, object]],
        pred_map: ArrayLike,
        pred_segments: Sequence[Mapping[str, object]],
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

        Raises
        ------
        InputError
            For a bad image, which adds nothing.
        RuntimeError
            If this evaluator was made for files.
        """
        if self._pairs is not None:
            raise RuntimeError("this evaluator scores files. For label maps, use PanopticEval.from_categories")
        gt, pred = read_segments(gt_segments, "gt_segments"), read_segments(pred_segments, "pred_segments")
        matches = match_image(gt, pred, label_map_overlaps(gt_map, pred_map), self._categories)
        if matches.warning:
            warn(matches.warning)
        add_matches(self._totals, matches)
        self._mislabelled.update(matches.mislabelled)

    def evaluate(self) -> None:
        """Score the files, on all cores. Images given to `update` are scored already.

        Raises
        ------
        InputError
            For a PNG that is broken, or that disagrees with its prediction's segments.
        """
        if self._pairs is None:
            return
        require_decoder("panoptic")
        totals, flaws = self._zero_totals(), []
        mislabelled: Counter[tuple[int, int]] = Counter()
        for (truth, _), matches in zip(self._pairs, self._match_files(self._pairs), strict=True):
            add_matches(totals, matches)
            mislabelled.update(matches.mislabelled)
            if matches.warning:
                flaws.append(f"{truth}: {matches.warning}")
        if flaws:
            warn(f"{flaws[0]}. Images with such a flaw: {len(flaws)}")
        elif message := empty_side(totals) or renumbered_categories(self._categories, totals, mislabelled):
            warn(message)
        self._totals = totals

    def summarize(self) -> None:
        """Print panopticapi's table."""
        print(self)

    def results(self) -> dict[str, Any]:
        """Give panopticapi's dict.

        Returns
        -------
        dict
            `All`, `Things` and `Stuff`, each with `pq`, `sq`, `rq` and `n`, and `per_class` by category id.
        """
        return _report.results(self._categories, self._evaluated())

    def to_dict(self) -> dict[str, Any]:
        """Give the scores as strict JSON.

        Returns
        -------
        dict
            `version`, `stats`, and the keys of `results()`, with the category ids as strings.
        """
        document: dict[str, Any] = strict_json({"version": __version__, "stats": self.stats, **self.results()})
        return document

    @property
    def stats(self) -> dict[str, float]:
        """`PQ`, `SQ` and `RQ`, and the same for things (`PQ_th`) and stuff (`PQ_st`). -1.0 is undefined."""
        return _report.stats(self.results())

    @property
    def per_class(self) -> list[_report.ClassRow]:
        """A dict for each category: `id`, `name`, `isthing`, `PQ`, `SQ`, `RQ`, `TP`, `FP`, `FN`. None is undefined."""
        return [_report.class_row(key, self._categories[key], counts) for key, counts in self._evaluated().items()]

    def __str__(self) -> str:
        return _report.table(self.results())

    def _repr_html_(self) -> str | None:
        """Merely showing an evaluator in a notebook starts no long work."""
        return html_table(_report.cells(self.results()), "Panoptic quality") if self._totals else None

    def _match_files(self, pairs: list[tuple[Annotation, Annotation]]) -> Iterable[ImageMatches]:
        return map_images(lambda pair: match_files(*pair, self._categories), pairs, "Matching")

    def _zero_totals(self) -> dict[int, Counts]:
        return {category_id: Counts() for category_id in self._categories}

    def _evaluated(self) -> dict[int, Counts]:
        if not self._totals:
            self.evaluate()
        elif message := renumbered_categories(self._categories, self._totals, self._mislabelled):
            self._mislabelled = Counter()
            warn(message)
        return self._totals


def evaluate(
    gt: Source, pred: Source, *, gt_folder: FilePath | None = None, pred_folder: FilePath | None = None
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
    evaluator = evaluate(gt_json_file, pred_json_file, gt_folder=gt_folder, pred_folder=pred_folder)
    evaluator.summarize()
    return evaluator.results()
