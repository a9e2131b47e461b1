"""`COCOeval` and `Params`, in the shape of `pycocotools.cocoeval`."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask as maskUtils
from hotcoco._compat import accumulate, box_batch, one_cell, stages
from hotcoco._compat.dialect import dialect_of
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import Lazy, deferred, has_fast_path
from hotcoco._compat.params import CocoParams, Params, begin_evaluation, copy_of, require_iou_type, standard_of
from hotcoco._core.summary import SummaryRow, standard_suffixes
from hotcoco._kernels.compat.one_cell import match_record, members_of
from hotcoco._protocols.coco import format_row, table_rows
from hotcoco._utils.errors import CONVERSION_ERRORS, warn

__all__ = ["COCOeval", "Params", "maskUtils"]


class COCOeval(Lazy):
    """Scores results against ground truth: `evaluate()`, then `accumulate()`, then `summarize()`.

    After `evaluate`, `ious` maps (image id, category id) to a matrix, and `evalImgs` holds a record
    for each category, area range and image. Both are built when first read. After `accumulate`, `eval`
    holds `precision`, `recall` and `scores`. After `summarize`, `stats` holds the table's numbers.

    Parameters
    ----------
    cocoGt, cocoDt : COCO, optional
        The ground truth and the results.
    iouType : {"segm", "bbox", "keypoints"}, default "segm"
        What to compare.
    """

    evalImgs: Any = deferred()
    ious: Any = deferred()
    eval: Any = deferred()
    _gts: Any = deferred()
    _dts: Any = deferred()

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        if not iouType:
            print("iouType not specified. use default iouType segm")
        self.cocoGt, self.cocoDt = cocoGt, cocoDt
        self.evalImgs = defaultdict(list)
        self.eval = {}
        self._gts, self._dts = defaultdict(list), defaultdict(list)
        self.params = Params(iouType=iouType)
        self._paramsEval: Any = {}
        self.stats: Any = []
        self.ious = {}
        if cocoGt is not None:
            self.params.imgIds = sorted(cocoGt.getImgIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    @has_fast_path
    @raises_builtins
    def _prepare(self) -> None:
        """Sort the chosen annotations into `_gts` and `_dts`, turn polygons into RLEs, and mark what to ignore."""
        dialect = dialect_of(self)
        if not box_batch.prepare(dialect):
            dialect.prepare()
        self.evalImgs = defaultdict(list)
        self.eval = {}

    def evaluate(self) -> None:
        """Match detections with ground truth in each image and category."""
        started = time.time()
        begin_evaluation(self.params, "imgIds")
        self._prepare()
        dialect, iou_is_replaced = dialect_of(self), maskUtils.iou is not one_cell.OWN_IOU
        require_iou_type(dialect.params.iouType)
        if iou_is_replaced or not box_batch.run(dialect):
            stages.run(dialect, iou_is_replaced=iou_is_replaced)
        self._paramsEval = copy_of(self.params)
        print(f"DONE (t={time.time() - started:0.2f}s).")

    @has_fast_path
    def computeIoU(self, imgId: Any, catId: Any) -> Any:
        """Compare one cell's boxes or masks by IoU.

        Parameters
        ----------
        imgId, catId : int
            The cell's image and category.

        Returns
        -------
        ndarray or list
            A row for each detection, best first, and a column for each ground truth. `[]` if the cell lacks either.
        """
        params = self.params
        if params.useCats:
            gts, dts = members_of(self._gts, self._dts, imgId, catId)
        else:
            gts, dts = one_cell.pooled(self, imgId, params.catIds)
        return one_cell.overlaps(gts, dts, self, maskUtils.iou) if gts or dts else []

    @has_fast_path
    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """Compare one cell's keypoints by OKS.

        Parameters
        ----------
        imgId, catId : int
            The cell's image and category.

        Returns
        -------
        ndarray or list
            A row for each detection, best first, and a column for each ground truth. `[]` if the cell lacks either.
        """
        return one_cell.keypoint_similarity(self._gts[imgId, catId], self._dts[imgId, catId], self)

    @has_fast_path
    def evaluateImg(self, imgId: Any, catId: Any, aRng: Any, maxDet: int) -> dict[str, Any] | None:
        """Match one cell on `ious`, for one range of area.

        Parameters
        ----------
        imgId, catId : int
            The cell's image and category.
        aRng : (float, float)
            The lowest and the highest area that counts.
        maxDet : int
            How many of the best detections take part.

        Returns
        -------
        dict or None
            The cell's entry of `evalImgs`, or None if the cell is empty.
        """
        params = self.params
        if params.useCats:
            gts, dts = members_of(self._gts, self._dts, imgId, catId)
        else:
            gts, dts = one_cell.pooled(self, imgId, params.catIds)
        if not (gts or dts):
            return None
        ious, truth = self.ious[imgId, catId], getattr(self, "cocoGt", None)
        try:
            return match_record(gts, dts, ious, params.iouThrs, imgId, catId, aRng, maxDet, one_cell.area_of, truth)
        except CONVERSION_ERRORS:
            one_cell.raise_with_annotation(gts, dts, self)
            raise

    def accumulate(self, p: Params | None = None) -> None:
        """Turn the matches into precision and recall, in `eval`.

        Parameters
        ----------
        p : Params, optional
            What to accumulate, if not `params`.
        """
        print("Accumulating evaluation results...")
        started = time.time()
        if not accumulate.has_records(dialect_of(self)):
            print("Please run evaluate() first")
        params = self.params if p is None else p
        if params.useCats != 1:
            params.catIds = [-1]
        accumulate.set_eval(dialect_of(self), params, self._paramsEval)
        print(f"DONE (t={time.time() - started:0.2f}s).")

    def summarize(self) -> None:
        """Print the standard table, and keep its numbers in `stats`."""
        if not accumulate.has_eval(self):
            raise ValueError("Please run accumulate() first")
        self.stats = _print_rows(self, _standard_rows(self.params))

    def __str__(self) -> str:
        self.summarize()
        return ""


def _print_rows(evaluator: COCOeval, rows: Iterable[SummaryRow], number_format: str = ".3f") -> NDArray[np.float64]:
    """Print these rows of a summary, and return their numbers."""
    params, stats = evaluator.params, []
    for row in rows:
        values = accumulate.array_for(evaluator, row)
        stats.append(accumulate.mean_at(values, params, row.iou, row.area, row.max_det))
        print(format_row(row, params.iouThrs, stats[-1], number_format=number_format))
    return np.array(stats, np.float64)


def _standard_rows(params: CocoParams) -> Iterator[SummaryRow]:
    """List pycocotools' table, whose first row is at a fixed limit whatever `maxDets` holds."""
    ranges, (*_, fixed) = standard_of(params.iouType)
    areas = standard_suffixes(list(ranges))
    yield SummaryRow("AP", "AP", max_det=fixed)
    if params.iouType == "keypoints":
        yield from table_rows([], fixed, areas, recall_by_threshold=True)[1:]
    elif len(params.maxDets) < 3:
        raise IndexError(f"summarize() needs three maxDets, not {params.maxDets}. hotcoco.evaluate takes any number.")
    else:
        yield from table_rows(params.maxDets[:3], params.maxDets[2], areas, recall_by_threshold=False)[1:]
    if fixed not in params.maxDets:
        warn(
            f"maxDets {list(params.maxDets)} lacks {fixed}, so stats[0] is -1, as in pycocotools. "
            f"Add {fixed} to it, or use hotcoco.evaluate, which takes AP at the largest."
        )
