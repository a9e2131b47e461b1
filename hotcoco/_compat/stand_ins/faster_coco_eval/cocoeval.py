"""faster_coco_eval's evaluators and their parameters."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hotcoco import cocoeval
from hotcoco._compat import accumulate, one_cell, sources, stages
from hotcoco._compat.lazy import Lazy, defer, deferred, has_fast_path
from hotcoco._compat.params import copy_of, sorted_distinct
from hotcoco._compat.stand_ins import _shared
from hotcoco._compat.stand_ins.faster_coco_eval import batches, extras
from hotcoco._compat.stand_ins.faster_coco_eval import mask as maskUtils
from hotcoco._compat.stand_ins.faster_coco_eval.coco import COCO, alias
from hotcoco._compat.stand_ins.faster_coco_eval.dialect import DETECTION_TYPES, FasterDialect, with_rle
from hotcoco._core.summary import SummaryRow, area_rows, threshold_rows
from hotcoco._data.table import Record
from hotcoco._protocols import crowdpose, federated
from hotcoco._protocols.coco import format_row
from hotcoco._utils.errors import InputError, InputTypeError

__all__ = ["COCO", "COCOeval", "COCOeval_faster", "Params", "maskUtils"]

logger = logging.getLogger("faster_coco_eval.core.cocoeval")

Ranges = Mapping[str, Sequence[float]]


class Params(cocoeval.Params):
    """pycocotools' parameters, with snake-case aliases. `ranges` replaces small, medium and large."""

    iou_type, img_ids, cat_ids, use_cats = map(alias, ("iouType", "imgIds", "catIds", "useCats"))
    iou_thrs, rec_thrs, max_dets = map(alias, ("iouThrs", "recThrs", "maxDets"))
    area_rng, area_rng_lbl, img_count_lbl = map(alias, ("areaRng", "areaRngLbl", "imgCountLbl"))

    def __init__(
        self, iouType: str = "segm", kpt_sigmas: ArrayLike | None = None, ranges: Ranges | None = None
    ) -> None:
        if iouType in DETECTION_TYPES:
            self.setDetParams(ranges)
        elif "keypoints" in iouType:
            self.setKpParams()
            if kpt_sigmas is not None:
                self.kpt_oks_sigmas = np.array(kpt_sigmas)
        else:
            raise InputTypeError(f"iouType not supported: {iouType!r} is not segm, bbox, boundary or keypoints")
        self.compute_rle, self.compute_boundary = iouType in ("segm", "boundary"), iouType == "boundary"
        self.iouType, self.imgCountLbl = iouType, list(federated.FREQUENCIES)

    def setDetParams(self, ranges: Ranges | None = None) -> None:
        super().setDetParams()
        if ranges is not None:
            self.areaRng[1:], self.areaRngLbl[1:] = ranges.values(), ranges

    @property
    def useSegm(self) -> int:
        return int(self.iouType == "segm")

    @useSegm.setter
    def useSegm(self, value: int | None) -> None:
        self.iouType = "segm" if value == 1 else "bbox"
        logger.warning("useSegm is deprecated. Please use iouType (string) instead.")


class _Cells:
    """`gt_dataset` or `dt_dataset`, through which overrides reach the prepared annotations."""

    def __init__(self, cells: Mapping[tuple[Any, Any], list[Record]]) -> None:
        self._cells = cells

    def get(self, img_id: Any, cat_id: Any) -> list[Record]:
        return list(self._cells[img_id, cat_id])

    def get_instances(self, img_ids: Sequence[Any], cat_ids: Sequence[Any], useCats: bool) -> list[list[list[Record]]]:
        by_image = [[self.get(image, category) for category in cat_ids] for image in img_ids]
        return by_image if useCats else [[[ann for cell in cells for ann in cell]] for cells in by_image]


class COCOeval_faster(Lazy):
    """Scores results against ground truth: `run()`, and then `stats` or `stats_as_dict`.

    `evaluate` also accumulates, unless `separate_eval` is set. Then it leaves `_evalImgs_cpp`, for a program to gather.
    The numbers of workers are accepted and not used: hotcoco's own setting decides.
    """

    eval: Any = deferred()
    ious: Any = deferred()
    _gts: Any = deferred()
    _dts: Any = deferred()
    print_function = alias("_print_function")
    img_nel: dict[Any, Any]

    def __init__(
        self,
        cocoGt: Any = None,
        cocoDt: Any = None,
        iouType: str = "segm",
        ranges: Ranges | None = None,
        print_function: _shared.Say = logger.info,
        extra_calc: bool = False,
        kpt_oks_sigmas: ArrayLike | None = None,
        use_area: bool = True,
        lvis_style: bool = False,
        separate_eval: bool = False,
        boundary_dilation_ratio: float = 0.02,
        boundary_cpu_count: int = 4,
        rle_iou_max_workers: int = 8,
    ) -> None:
        self.cocoGt, self.cocoDt, self.params = cocoGt, cocoDt, Params(iouType, kpt_oks_sigmas, ranges)
        self.evalImgs: Any = defaultdict(list)
        self.eval, self.ious, self._gts, self._dts = {}, {}, defaultdict(list), defaultdict(list)
        self._paramsEval: Any = {}
        self.stats: Any = []
        self.extra_calc, self.matched, self.use_area, self.separate_eval = extra_calc, False, use_area, separate_eval
        self.boundary_dilation_ratio, self.boundary_cpu_count = boundary_dilation_ratio, boundary_cpu_count
        self.rle_iou_max_workers, self._print_function = rle_iou_max_workers, print_function
        self.lvis_style = lvis_style and iouType != "keypoints"
        if lvis_style and not self.lvis_style:
            logger.warning("lvis_style not supported for keypoint evaluation")
        if cocoGt is not None:
            self.params.imgIds, self.params.catIds = sorted(cocoGt.getImgIds()), sorted(cocoGt.getCatIds())
            if iouType == "keypoints":  # Only the categories that have objects.
                source = sources.unseen_source(cocoGt)
                self.params.catIds = sorted(cocoGt.catToImgs if source is None else source.category_ids)
        for dataset in (cocoGt, cocoDt):
            if dataset is not None and self.print_function is print:
                dataset.print_function = print

    @property
    def gt_dataset(self) -> _Cells:
        return _Cells(self._gts)

    @property
    def dt_dataset(self) -> _Cells:
        return _Cells(self._dts)

    @has_fast_path
    def _prepare(self) -> None:
        FasterDialect(self).prepare()
        if self.lvis_style:
            self.freq_groups = self._prepare_freq_group()

    def _prepare_freq_group(self) -> list[list[int]]:
        return federated.frequency_groups(self.cocoGt.loadCats(self.params.catIds), self.params.imgCountLbl)

    @has_fast_path
    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """Compare one cell's detections, best first, with its ground truths. `[]` if it lacks either."""
        sides = one_cell.pooled(self, imgId, [catId] if self.params.useCats else self.params.catIds)
        gts, dts = ([with_rle(annotation, self.cocoGt.imgs) for annotation in side] for side in sides)
        return _shared.similarities_in_cell(FasterDialect(self), gts, dts)

    @has_fast_path
    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """Do the same for keypoints."""
        return _shared.similarities_in_cell(FasterDialect(self), self._gts[imgId, catId], self._dts[imgId, catId])

    def evaluate(self) -> None:
        """Match detections with ground truth in each image and category."""
        started, params = time.time(), self.params
        self.print_function(f"Evaluate annotation type *{params.iouType}*")
        params.imgIds, params.maxDets = sorted_distinct(params.imgIds), sorted(params.maxDets)
        if params.useCats:
            params.catIds = sorted_distinct(params.catIds)
        self._prepare()
        dialect = FasterDialect(self)
        records = stages.run(dialect)
        assert records is not None
        self._paramsEval = copy_of(self.params)
        if self.separate_eval:
            self._evalImgs_cpp = batches.as_list(records)
        else:
            defer(self, batches.accumulated([(batches.Batch.of(records), None)], self._paramsEval))
        self.print_function("COCOeval_opt.evaluate() finished...")
        self.print_function(f"DONE (t={time.time() - started:0.2f}s).")

    def accumulate(self) -> None:
        """Turn `_evalImgs_cpp` into precision and recall, in `eval`, if `evaluate` has left that to do."""
        self.print_function("Accumulating evaluation results...")
        started = time.time()
        if self.separate_eval:
            if not hasattr(self, "_evalImgs_cpp"):
                raise AssertionError("evaluate() must be called before accumulate()")
            defer(self, batches.accumulated(batches.gathered(self._evalImgs_cpp, self._paramsEval), self._paramsEval))
        self.matched = False
        if self.extra_calc:
            try:
                self.math_matches()
                self.matched = True
            except KeyError as error:  # Gathered batches match detections that `cocoDt` no longer holds.
                logger.error("math_matches found no annotation %s", error)
        self.print_function("COCOeval_opt.accumulate() finished...")
        self.print_function(f"DONE (t={time.time() - started:0.2f}s).")

    def _summarize(
        self,
        ap: int = 1,
        iouThr: float | None = None,
        areaRng: str = "all",
        maxDets: int = 100,
        freq_group_idx: int | None = None,
        catIds: Any = None,
    ) -> Any:
        """Print one line of the table and return its number. `catIds` are positions among the categories."""
        params, values = self.params, accumulate.arrays_of(self)["precision" if ap == 1 else "recall"]
        remark = f"catIds=={catIds!s:>3}" if catIds is not None else "catIds=all" if self.lvis_style else ""
        if self.lvis_style and freq_group_idx is not None:
            catIds, remark = self.freq_groups[freq_group_idx], f"catIds={params.imgCountLbl[freq_group_idx]:>3}"
        mean = accumulate.mean_at(
            values if catIds is None else values[..., catIds, :, :], params, iouThr, areaRng, maxDets
        )
        row = SummaryRow("", "AP" if ap == 1 else "AR", iouThr, areaRng, maxDets)
        self.print_function(format_row(row, params.iouThrs, mean, remark))
        return mean

    def summarize(self) -> None:
        """Print the table. `stats` gets COCO's numbers, and `all_stats` the others too."""
        if not accumulate.arrays_of(self):
            raise ValueError("Please run accumulate() first")
        params, rows = self.params, _rows(self.params, self.lvis_style)
        scores = dict.fromkeys(rows, 0.0)
        # APr, APc and APf are printed with the other precisions, and listed last.
        for row in sorted((row for row in rows if row.max_det is not None), key=lambda row: row.metric):
            group = None if row.group == "all" else federated.FREQUENCIES.index(row.group)
            scores[row] = self._summarize(int(row.metric == "AP"), row.iou, row.area, row.max_det or 0, group)
        stats = [scores[row] for row in rows]
        if params.iouType == "keypoints_crowd":
            stats[-3:] = self.get_type_result(*crowdpose.CROWDING_BOUNDS)
            for line in _shared.crowding_lines(stats[-3:], params.iouThrs, params.maxDets[-1]):
                self.print_function(line)
        beyond_coco = 2 + 3 * self.lvis_style if params.iouType in DETECTION_TYPES else 0
        self.all_stats = np.array(stats + ([self.compute_mIoU(), self.compute_mAUC()] if self.matched else []), float)
        self.stats = self.all_stats[: len(stats) - beyond_coco]

    def run(self) -> None:
        """Evaluate, accumulate and summarize."""
        self.evaluate()
        self.accumulate()
        self.summarize()

    @property
    def stats_as_dict(self) -> dict[str, float]:
        """`all_stats`, by name."""
        names = [row.key for row in _rows(self.params, self.lvis_style)]
        names += ["mIoU", f"mAUC_{int(self.params.iouThrs[0] * 100)}"] if self.matched else []
        return {name: float(self.all_stats[position]) for position, name in enumerate(names)}

    def get_type_result(self, first: float = 0.01, second: float = 0.85) -> list[Any]:
        """Give the AP of the images whose `crowdIndex` is under `first`, under `second`, and more."""
        say, self.print_function = self.print_function, logger.debug
        try:
            return _shared.ap_by_crowding(self, (first, second))
        finally:
            self.print_function = say

    def split(self, gt_file: Any, first: float = 0.01, second: float = 0.85) -> tuple[list[Any], ...]:
        """List the ids of those images in a file."""
        return _shared.split_by_crowding(COCO.load_json(gt_file)["images"], (first, second))

    def math_matches(self) -> None:
        """Mark each annotation as `tp`, `fp` or `fn`."""
        extras.mark_annotations(self.cocoGt.anns, self.cocoDt.anns, self.eval["matched"])

    def compute_mIoU(self) -> float:
        """Average the IoUs of all matches."""
        matched = self._accumulated()["matched"]
        return sum(matched.values()) / len(matched) if matched else 0.0

    def compute_mAUC(self) -> float:
        """Average the areas under the curves at the first threshold, over categories and ranges of area."""
        curves = np.moveaxis(self._accumulated()["precision"][0], 0, 2)
        areas = [self.calc_auc(self.params.recThrs, each.ravel()) for by_area in curves for each in by_area]
        defined = [area for area in areas if area != -1]
        return sum(defined) / len(defined) if defined else 0.0

    @staticmethod
    def calc_auc(recall_list: ArrayLike, precision_list: ArrayLike, method: str = "c++") -> float:
        """Integrate a curve's envelope. Every `method` gives the same."""
        return extras.area_under_curve(recall_list, precision_list)

    @property
    def extended_metrics(self) -> Record:
        """AP by category, with precision and recall at the score threshold of the highest mean F1."""
        return extras.extended_metrics(self)

    def _accumulated(self) -> Any:
        if not self.eval:
            raise RuntimeError("there are no results yet: call evaluate() and accumulate() first")
        return self.eval

    def __str__(self) -> str:
        self.summarize()
        return repr(self)


class COCOeval(COCOeval_faster):
    """The same, but it prints to standard output, as pycocotools does."""

    _compat_print_function = staticmethod(print)
    print_function = alias("_compat_print_function")


def _rows(params: Params, lvis_style: bool) -> list[SummaryRow]:
    """List the entries of `all_stats`. One without a limit on detections is not a mean of the curves."""
    largest, for_keypoints = params.maxDets[-1], params.iouType not in DETECTION_TYPES
    areas = {name: f"_{name}" for name in (("medium", "large") if for_keypoints else params.areaRngLbl[1:])}
    ap, ar = (
        [row._replace(key=f"{metric}_{row.key[2:] or 'all'}") for row in threshold_rows(metric, largest)]
        for metric in ("AP", "AR")
    )
    if params.iouType == "keypoints":
        return [*ap, *area_rows("AP", areas, largest), *ar, *area_rows("AR", areas, largest)]
    if params.iouType == "keypoints_crowd":
        return [*ap, *ar, *(SummaryRow(f"AP_{name}", "AP") for name in crowdpose.CROWDING)]
    if for_keypoints:
        raise InputError(f"iouType must be bbox, segm, boundary, keypoints or keypoints_crowd, not {params.iouType!r}")
    names = ["all", "second", "third"] if lvis_style or list(params.maxDets) == [1, 10, 100] else []
    limits = [*params.maxDets, *[None] * (len(names) - len(params.maxDets))]
    names += map(str, limits[len(names) :])
    by_limit = [SummaryRow(f"AR_{name}", "AR", max_det=limit) for name, limit in zip(names, limits, strict=True)]
    groups = federated.FREQUENCIES if lvis_style else ()
    by_frequency = [SummaryRow(f"AP{group}", "AP", max_det=largest, group=group) for group in groups]
    return [*ap, *area_rows("AP", areas, largest), *by_limit, *area_rows("AR", areas, largest), *ar[1:], *by_frequency]
