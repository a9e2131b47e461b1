"""The evaluator, fed from files or from memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from hotcoco._io.files import FilePath
from hotcoco._io.segments import label_map_overlaps, read_segments
from hotcoco._utils.errors import warn
from hotcoco._utils.parallel import thread_map
from hotcoco._utils.progress import progress
from hotcoco._utils.tables import html_table, strict_json
from hotcoco._version import __version__
from hotcoco.panoptic import _report
from hotcoco.panoptic._files import Annotation, Source, match_files, read_dataset
from hotcoco.panoptic._tally import Counts, ImageMatches, add_matches, match_image, read_categories

# ImageMatches wait to be added in order. Working in rounds bounds how many can be waiting.
_IMAGES_A_ROUND = 1024


class PanopticEval:
    """Panoptic quality of predictions in COCO's panoptic format, with panopticapi's single-core bits.

    `gt` and `pred` are paths or parsed JSON. The PNGs of `X.json` are in the folder `X`, unless `gt_folder`
    or `pred_folder` names another. `from_categories` makes an evaluator for label maps in memory.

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

    @classmethod
    def from_categories(cls, categories: Sequence[Mapping[str, Any]]) -> "PanopticEval":
        """An empty evaluator to feed with `update`. Each category has `id` and `isthing`, and optionally `name`.

        >>> evaluator = PanopticEval.from_categories([{"id": 7, "isthing": 1}])
        >>> evaluator.update([[1, 1, 1, 1]], [{"id": 1, "category_id": 7}],
        ...                  [[5, 5, 5, 0]], [{"id": 5, "category_id": 7}])
        >>> evaluator.results()["All"]
        {'pq': 0.75, 'sq': 0.75, 'rq': 1.0, 'n': 1}
        """
        evaluator = cls.__new__(cls)
        evaluator._categories, evaluator._pairs = read_categories(categories), None
        evaluator._totals = evaluator._zero_totals()
        return evaluator

    def update(
        self,
        gt_map: ArrayLike,
        gt_segments: Sequence[Mapping[str, Any]],
        pred_map: ArrayLike,
        pred_segments: Sequence[Mapping[str, Any]],
    ) -> None:
        """Add an image: two integer label maps, each with its segments. A bad image raises, and adds nothing."""
        if self._pairs is not None:
            raise RuntimeError("this evaluator scores files. For label maps, use PanopticEval.from_categories")
        gt, pred = read_segments(gt_segments, "gt_segments"), read_segments(pred_segments, "pred_segments")
        matches = match_image(gt, pred, label_map_overlaps(gt_map, pred_map), self._categories)
        if matches.warning:
            warn(matches.warning)
        add_matches(self._totals, matches)

    def evaluate(self) -> None:
        """Score the files, on all cores. Images given to `update` are scored already."""
        if self._pairs is None:
            return
        totals = self._zero_totals()
        flawed, first_warning = 0, ""
        for (truth, _), matches in zip(self._pairs, self._match_files(self._pairs), strict=True):
            add_matches(totals, matches)
            if matches.warning:
                flawed, first_warning = flawed + 1, first_warning or f"{truth}: {matches.warning}"
        if flawed:
            warn(f"{first_warning}. Images with such a flaw: {flawed}")
        self._totals = totals

    def summarize(self) -> None:
        """Print panopticapi's table."""
        print(self)

    def results(self) -> dict[str, Any]:
        """panopticapi's dict: `All`, `Things` and `Stuff`, and `per_class` by category id."""
        return _report.results(self._categories, self._evaluated())

    def to_dict(self) -> dict[str, Any]:
        """`results()` with the `version` and `stats`, as strict JSON, in which the category ids are strings."""
        document: dict[str, Any] = strict_json({"version": __version__, "stats": self.stats, **self.results()})
        return document

    @property
    def stats(self) -> dict[str, float]:
        """`PQ`, `SQ` and `RQ`, and the same for things (`PQ_th`) and stuff (`PQ_st`). -1.0 is undefined."""
        return _report.stats(self.results())

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each category: `id`, `name`, `isthing`, `PQ`, `SQ`, `RQ`, `TP`, `FP`, `FN`. None is undefined."""
        return [_report.class_row(key, self._categories[key], counts) for key, counts in self._evaluated().items()]

    def __str__(self) -> str:
        return _report.table(self.results())

    def _repr_html_(self) -> str | None:
        """Merely showing an evaluator in a notebook starts no long work."""
        return html_table(_report.cells(self.results()), "Panoptic quality") if self._totals else None

    def _match_files(self, pairs: list[tuple[Annotation, Annotation]]) -> Iterator[ImageMatches]:
        with progress("Matching", len(pairs), "image") as advance:
            for start in range(0, len(pairs), _IMAGES_A_ROUND):
                batch = pairs[start : start + _IMAGES_A_ROUND]
                yield from thread_map(lambda pair: match_files(*pair, self._categories), batch, on_done=advance)

    def _zero_totals(self) -> dict[int, Counts]:
        return {category_id: Counts() for category_id in self._categories}

    def _evaluated(self) -> dict[int, Counts]:
        if not self._totals:
            self.evaluate()
        return self._totals


def pq_compute(
    gt_json_file: FilePath,
    pred_json_file: FilePath,
    gt_folder: FilePath | None = None,
    pred_folder: FilePath | None = None,
) -> dict[str, Any]:
    """A drop-in for panopticapi's function: print its table, and return its dict.

    >>> results = pq_compute("examples/panoptic/gt.json", "examples/panoptic/pred.json")
              |    PQ     SQ     RQ     N
    --------------------------------------
    All       |  64.7   74.4   86.7     4
    Things    |  52.6   72.0   73.3     2
    Stuff     |  76.8   76.8  100.0     2
    >>> results["Stuff"]["n"]
    2
    """
    evaluator = PanopticEval(gt_json_file, pred_json_file, gt_folder=gt_folder, pred_folder=pred_folder)
    evaluator.summarize()
    return evaluator.results()
