"""`LVISEval` and `Params`, in the shape of `lvis.eval`."""

import logging
import os
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from hotcoco import mask
from hotcoco._compat import accumulate, one_cell, stages
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import Lazy, deferred, has_fast_path
from hotcoco._compat.lvis import accumulate as lvis_accumulate
from hotcoco._compat.lvis.dialect import LvisDialect
from hotcoco._compat.params import sorted_distinct, standard_of
from hotcoco._core.curves import UNDEFINED
from hotcoco._core.summary import SummaryRow, standard_suffixes
from hotcoco._data.table import Record
from hotcoco._geometry import coco_defaults
from hotcoco._kernels.compat.one_cell import best_first
from hotcoco._protocols import federated
from hotcoco._protocols.lvis import format_row, table_rows
from hotcoco._utils.files import FilePath
from hotcoco.lvis.lvis import LVIS
from hotcoco.lvis.results import LVISResults

__all__ = ["LVISEval", "Params"]

IOU_TYPES = ("bbox", "segm")


class Params:
    """What to evaluate, and how. The attributes may be edited until `LVISEval.evaluate` is called.

    `img_ids`, `cat_ids`: the images and categories. `use_cats = 0` pools the categories.
    `iou_thrs`, `rec_thrs`: the thresholds for a match, and the recalls at which precision is sampled.
    `area_rng`, `area_rng_lbl`: the ranges of object area, both ends included, and their names.
    `img_count_lbl`: the `frequency` of rare, common and frequent categories.
    `max_dets` only labels the summary. The limit itself is an argument of `LVISResults`.

    Parameters
    ----------
    iou_type : {"segm", "bbox"}
        What to compare.
    """

    def __init__(self, iou_type: str) -> None:
        ranges, _ = standard_of("bbox")
        self.img_ids: Any = []
        self.cat_ids: Any = []
        self.iou_thrs: Any = coco_defaults.iou_thresholds()
        self.rec_thrs: Any = coco_defaults.recall_thresholds()
        self.max_dets = federated.DETECTIONS_PER_IMAGE
        self.area_rng: Any = list(ranges.values())
        self.area_rng_lbl = list(ranges)
        self.use_cats = 1
        self.img_count_lbl = list(federated.FREQUENCIES)
        self.iou_type = iou_type


class LVISEval(Lazy):
    """Scores results by LVIS's rules: `run()`, then `print_results()` or `get_results()`.

    After `evaluate`, `ious` maps (image id, category id) to a matrix, and `eval_imgs` holds a record for
    each category, area range and image. After `accumulate`, `eval` holds `precision`, `recall` and
    `dt_pointers`. All are built when first read. After `summarize`, `results` holds the table's numbers.

    Parameters
    ----------
    lvis_gt : LVIS, path or dict
        The ground truth.
    lvis_dt : LVISResults, path or list of dict
        The results.
    iou_type : {"segm", "bbox"}, default "segm"
        What to compare.
    """

    eval_imgs: Any = deferred()
    eval: Any = deferred()
    ious: Any = deferred()
    _gts: Any = deferred()
    _dts: Any = deferred()
    img_nel: dict[Any, Any]
    freq_groups: list[list[int]]

    def __init__(
        self,
        lvis_gt: LVIS | FilePath | dict[str, Any],
        lvis_dt: LVISResults | FilePath | Sequence[Record],
        iou_type: str = "segm",
    ) -> None:
        self.logger = logging.getLogger(__name__)
        if iou_type not in IOU_TYPES:
            raise ValueError(f"iou_type: {iou_type} is not supported. It is one of {', '.join(IOU_TYPES)}.")
        if not isinstance(lvis_gt, LVIS | str | os.PathLike | dict):
            raise TypeError(f"Unsupported type {type(lvis_gt).__name__} of lvis_gt: pass an LVIS or a path")
        if not isinstance(lvis_dt, LVISResults | str | os.PathLike | list | tuple):
            raise TypeError(f"Unsupported type {type(lvis_dt).__name__} of lvis_dt: pass an LVISResults, list or path")
        self.lvis_gt = lvis_gt if isinstance(lvis_gt, LVIS) else LVIS(lvis_gt)
        self.lvis_dt = lvis_dt if isinstance(lvis_dt, LVISResults) else LVISResults(self.lvis_gt, lvis_dt)
        self.eval_imgs, self.eval = defaultdict(list), {}
        self._gts, self._dts = defaultdict(list), defaultdict(list)
        self.params = Params(iou_type=iou_type)
        self.results: OrderedDict[str, Any] = OrderedDict()
        self.ious = {}
        self.params.img_ids = sorted(self.lvis_gt.get_img_ids())
        self.params.cat_ids = sorted(self.lvis_gt.get_cat_ids())

    @has_fast_path
    def _to_mask(self, anns: Iterable[Record], lvis: LVIS) -> None:
        for ann in anns:
            ann["segmentation"] = lvis.ann_to_rle(ann)

    @has_fast_path
    @raises_builtins
    def _prepare(self) -> None:
        """Sort the annotations that count into `_gts` and `_dts`, and turn polygons into RLEs."""
        LvisDialect(self).prepare()
        self.freq_groups = self._prepare_freq_group()

    def _prepare_freq_group(self) -> list[list[int]]:
        return federated.frequency_groups(self.lvis_gt.load_cats(self.params.cat_ids), self.params.img_count_lbl)

    def evaluate(self) -> None:
        """Match detections with ground truth in each image and category."""
        self.logger.info("Running per image evaluation.")
        self.logger.info("Evaluate annotation type *%s*", self.params.iou_type)
        _geometry_field(self.params)
        self.params.img_ids = sorted_distinct(self.params.img_ids)
        self._prepare()
        stages.run(LvisDialect(self))

    @has_fast_path
    def _get_gt_dt(self, img_id: Any, cat_id: Any) -> tuple[list[Record], list[Record]]:
        if self.params.use_cats:
            return self._gts[img_id, cat_id], self._dts[img_id, cat_id]
        return one_cell.pooled(self, img_id, self.params.cat_ids)

    @has_fast_path
    def compute_iou(self, img_id: Any, cat_id: Any) -> Any:
        """Compare one cell's boxes or masks by IoU.

        Parameters
        ----------
        img_id, cat_id : int
            The cell's image and category.

        Returns
        -------
        ndarray or list
            A row for each detection, best first, and a column for each ground truth. `[]` if the cell lacks either.
        """
        gts, dts = self._get_gt_dt(img_id, cat_id)
        if not (gts and dts):
            return []
        field = _geometry_field(self.params)
        return mask.iou([dt[field] for dt in best_first(dts, None)], [gt[field] for gt in gts], [0] * len(gts))

    @has_fast_path
    def evaluate_img(self, img_id: Any, cat_id: Any, area_rng: Any) -> Record | None:
        """Match one cell on `ious`, for one range of area.

        Parameters
        ----------
        img_id, cat_id : int
            The cell's image and category.
        area_rng : (float, float)
            The lowest and the highest area that counts.

        Returns
        -------
        dict or None
            The cell's entry of `eval_imgs`, or None if the cell is empty.
        """
        gts, dts = self._get_gt_dt(img_id, cat_id)
        return LvisDialect(self).match_one_cell(gts, dts, (img_id, cat_id), area_rng) if gts or dts else None

    def accumulate(self) -> None:
        """Turn the matches into precision and recall, in `eval`."""
        self.logger.info("Accumulating evaluation results.")
        if not accumulate.has_records(LvisDialect(self)):
            self.logger.warning("Please run evaluate first.")
        lvis_accumulate.run(LvisDialect(self))

    def _summarize(
        self, summary_type: str, iou_thr: float | None = None, area_rng: str = "all", freq_group_idx: int | None = None
    ) -> Any:
        """The mean "ap" or "ar" at one threshold or all, for one area range and one frequency or all. -1 if none."""
        params = LvisDialect(self).params
        values = accumulate.arrays_of(self)["precision" if summary_type == "ap" else "recall"]
        categories = None
        if summary_type == "ap" and freq_group_idx is not None:
            categories = self.freq_groups[freq_group_idx] if params.useCats else []
        mean = accumulate.mean_at(values[..., None], params, iou_thr, area_rng, params.maxDets[-1], categories)
        return int(mean) if mean == UNDEFINED else mean

    def summarize(self) -> None:
        """Fill `results` with the table's numbers."""
        if not accumulate.arrays_of(self):
            raise RuntimeError("Please run accumulate() first.")
        areas = standard_suffixes(list(coco_defaults.AREA_RANGES))
        for row in table_rows(self.params.max_dets, areas):
            group = None if row.categories is None else federated.FREQUENCIES.index(row.group)
            self.results[row.key] = self._summarize(
                row.metric.lower(), iou_thr=row.iou, area_rng=row.area, freq_group_idx=group
            )

    def run(self) -> None:
        """`evaluate`, `accumulate` and `summarize`."""
        self.evaluate()
        self.accumulate()
        self.summarize()

    def print_results(self) -> None:
        """Print a line for each entry of `results`."""
        for key, value in self.results.items():
            print(format_row(_row_for(key, self.params.max_dets), self.params.iou_thrs, value))

    def get_results(self) -> OrderedDict[str, Any]:
        """Give the table's numbers.

        Returns
        -------
        OrderedDict
            `results`, by the keys AP, AP50, AP75, APs, APm, APl, APr, APc, APf, AR@300, ARs@300, ARm@300 and ARl@300.
        """
        if not self.results:
            self.logger.warning("results is empty. Call run().")
        return self.results


def _geometry_field(params: Params) -> str:
    if params.iou_type not in IOU_TYPES:
        raise ValueError(f"Unknown iou_type for iou computation: {params.iou_type!r}")
    return "bbox" if params.iou_type == "bbox" else "segmentation"


def _row_for(key: str, limit: int) -> SummaryRow:
    """Read what a key stands for from its third character, since callers add keys of their own."""
    mark = key[2:3]
    return SummaryRow(
        key,
        "AP" if "AP" in key else "AR",
        iou=float(key[2:]) / 100 if mark.isdigit() else None,
        area=mark if mark in ("s", "m", "l") else "all",
        max_det=limit,
        group=mark if mark in federated.FREQUENCIES else "all",
    )
