"""One call from annotations and results to scores."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hotcoco._checks import Checker
from hotcoco._checks.evidence import Evidence
from hotcoco._core import pipeline
from hotcoco._core.evaluation_data import EvaluatedIds, EvaluationData, images_with_detections
from hotcoco._core.match_table import MatchTable
from hotcoco._core.options import CategoryMap
from hotcoco._core.pipeline import MatchInputs
from hotcoco._core.selection import Selection, chosen_ids, select
from hotcoco._core.settings import Settings
from hotcoco._core.sides import with_known_labels
from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import Dataset
from hotcoco._protocols.settings import fitted_to, read_options, settings_for, split_options
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.inputs import tracks_inputs
from hotcoco._utils.progress import progress
from hotcoco.io.internal import readers
from hotcoco.result import Result

__all__ = ["evaluate"]


@tracks_inputs
def evaluate(
    gt: object,
    dt: object,
    iou_type: str | None = None,
    *,
    protocol: str = "coco",
    max_dets: int | Sequence[int] | None = None,
    iou_thrs: ArrayLike | None = None,
    sigmas: ArrayLike | None = None,
    image_ids: Iterable[Any] | None = None,
    category_ids: Iterable[Any] | None = None,
    class_agnostic: bool = False,
    area_ranges: Mapping[str, tuple[float, float]] | None = None,
    category_map: CategoryMap | None = None,
    box_format: BoxFormat | None = None,
    similarity: Callable[[Any, Any], ArrayLike] | None = None,
    keep_shapes: bool = True,
    **options: Any,
) -> Result:
    """Score detections against ground truth. Nothing is printed, and both inputs are left unchanged.

    Parameters
    ----------
    gt : path, dict, COCO or list of dict
        The ground truth: a COCO file, its parsed JSON, a `COCO`, or a dict of arrays for each image, as the targets
        of `StreamingEval.update`. Also any other format that `hotcoco.io.read` takes, or the `Dataset` that it gives.
    dt : path, list of dict or COCO
        The detections: a file of COCO results, their list, a `COCO`, or a dict of arrays for each image. Also any
        other format, or a `Dataset`.
    iou_type : str, optional
        What to compare: boxes ("bbox"), masks ("segm"), their boundaries ("boundary"), poses ("keypoints") or
        oriented boxes ("obb"). The default is "bbox", unless the protocol is made for another.
    protocol : str, default "coco"
        Whose rules to score by: "coco", "lvis", "lvis-fixed", "crowdpose", "voc", "voc07", "voc12", "dota",
        "open-images", "ultralytics", "ultralytics@VERSION", or "youtube-vis" for tracks of masks in videos. The
        defaults below are COCO's.
    max_dets : int or sequence of int, optional
        The limits on detections for each image and category. AP uses the largest. The default is 1, 10 and 100,
        or 20 for keypoints.
    iou_thrs : array_like, optional
        The thresholds for a match. The default is 0.5 to 0.95, in steps of 0.05.
    sigmas : array_like or str, optional
        Each keypoint's tolerance, for another skeleton than COCO's; or the name "crowdpose" or "wholebody".
    image_ids, category_ids : iterable, optional
        Score only these. A category can be given by its name.
    class_agnostic : bool, default False
        Let any detection match any object.
    area_ranges : dict, optional
        `{name: (low, high)}` in square pixels, in place of small, medium and large.
    category_map : dict or sequence, optional
        The category id or name of each label in the detections. None leaves a label out.
    box_format : {"xyxy", "xywh", "cxcywh"}, default "xyxy"
        How boxes are given in dicts of arrays. COCO's own format is always `xywh`.
    similarity : callable, optional
        Compares in place of IoU. `similarity(detections, objects)` gets the shapes of one image and category, and
        returns a (D, G) matrix in which higher is more alike. `iou_thrs` may then be any numbers.
    keep_shapes : bool, default True
        Keep the boxes, masks or keypoints in the result, for the analyses that match across classes, such as
        `confusion_matrix`. Without them, millions of detections need less memory. Above four million, the warnings
        of probable mistakes then come from a sample of the images.
    **options
        `target_box_format` and `mask_threshold`, as for `StreamingEval`; `gt_format` and `dt_format`, where an
        input's format cannot be told from the input; `match_by="name"`, to join images by file name and classes by
        name; the options of `hotcoco.io.read`, such as `images`, `names` and `split`; and any option of the geometry
        or the protocol, such as `part`, `dilation_ratio`, `angle_convention` or `hierarchy`.

    Returns
    -------
    Result
        The scores, and the matches behind them.

    Raises
    ------
    InputError
        If an input or an option cannot be used. The message names the file, the annotation and the field.
    OSError
        If a file cannot be read.

    Notes
    -----
    An id that `image_ids` repeats counts once, with a warning. To count it twice, use `Result.subset`. An option of one
    `iou_type` is an error under another.

    For "boundary", the width d is `dilation_ratio` times the image's diagonal, rounded, and at least 1. A pixel is on
    the boundary unless the whole square of side 2d + 1 around it is in the mask, and all outside the image is
    background. A crowd keeps its mask IoU. The areas and the keys of `stats` are those of "segm".

    For "open-images", `hierarchy` is a path or the parsed JSON. Each `LabelName` is a category's id or name, and one
    that the ground truth does not list is skipped. A class may stand under several parents, but not under itself, and a
    `Part` is no subclass. In `Result.matches`, an object appears for its own class and for each ancestor.

    Examples
    --------
    >>> gt = {
    ...     "images": [{"id": 1}],
    ...     "categories": [{"id": 1, "name": "cat"}],
    ...     "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}],
    ... }
    >>> result = evaluate(gt, [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 7.2], "score": 0.9}])
    >>> round(result.stats["AP"], 3)
    0.5
    """
    given = {name: value for name, value in locals().items() if name not in _NOT_OPTIONS} | options
    scoring, reading = split_options(given)
    settings = settings_for(protocol, iou_type, scoring)
    with progress("Evaluating", 2, "stage") as advance:
        how = read_options(settings, reading, has_iou_type=iou_type is not None)
        truth, predictions = readers.read_inputs(gt, dt, how)
        settings, notes = fitted_to(truth, settings, scoring), readers.notes_on(truth)
        advance()
        dt_ids = predictions.origin.result_ids
        if keep_shapes or len(predictions.annotations) <= _MANY_DETECTIONS:
            data = score(truth, predictions, settings, keeps_shapes=keep_shapes)
            del truth, predictions  # The curves take the place of the columns that the result does not keep.
            remarks = data.remarks() if isinstance(dt, str | os.PathLike) else []
        else:
            ids, inputs, similarities, remarks = _compared(truth, predictions, settings)
            del truth, predictions  # The match table takes the place of their columns.
            data = _with_table(ids, inputs, pipeline.match(inputs, similarities))
        advance()
    if isinstance(dt, str | os.PathLike):
        notes = [*notes, *remarks]
    data = data._replace(notes=(*notes, *data.notes), dt_ids=dt_ids)
    return Result(data if keep_shapes else data.without_shapes())


_NOT_OPTIONS = ("gt", "dt", "iou_type", "protocol", "keep_shapes", "options")
_MANY_DETECTIONS = 4_000_000
_DETECTIONS_TO_CHECK = 500_000


def score(
    truth: Dataset,
    predictions: Dataset,
    settings: Settings,
    checker: Checker | None = None,
    *,
    keeps_shapes: bool = True,
) -> EvaluationData:
    """Run the engine on two datasets."""
    chosen = _chosen(truth, predictions, settings)
    inputs, matched = pipeline.run(chosen.gt, chosen.dt, chosen.settings, chosen.shape, may_repeat=keeps_shapes)
    (checker or Checker()).run(chosen.evidence(inputs, matched))
    return _with_table(chosen.ids, inputs, matched)


def _compared(
    truth: Dataset, predictions: Dataset, settings: Settings
) -> tuple[EvaluatedIds, MatchInputs, pipeline.Comparer, list[str]]:
    """Do all that needs the shapes, and keep only what matching reads. The checks need matches, so some are made."""
    chosen = _chosen(truth, predictions, settings)
    ids, inputs = chosen.ids, pipeline.prepare(chosen.gt, chosen.dt, chosen.settings, chosen.shape)
    similarities = pipeline.compared_beforehand(inputs)
    step = len(inputs.cells.dt_rows) // _DETECTIONS_TO_CHECK + 1
    sample = inputs._replace(cells=inputs.cells.where(inputs.cells.image % step == 0))
    matched = pipeline.match(sample)
    Checker().run(chosen.evidence(sample, matched))
    nobody = np.empty(0, np.int32)
    detections = inputs.dt._replace(shapes=None, image=nobody, category=nobody)
    return ids, inputs._replace(dt=detections), similarities, _with_table(ids, sample, matched).remarks()


def _with_table(ids: EvaluatedIds, inputs: MatchInputs, matched: MatchTable) -> EvaluationData:
    ids = ids._replace(images_without_detections=len(ids.image_ids) - images_with_detections(matched))
    return EvaluationData(inputs.settings, ids, matched, inputs.gt, inputs.dt)


class _Chosen(NamedTuple):
    """Both sides' annotations in the images and categories that are scored."""

    settings: Settings
    ids: EvaluatedIds
    gt: Selection
    dt: Selection
    known_categories: Collection[Any] | None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.ids.image_ids), len(self.ids.categories)

    def evidence(self, inputs: MatchInputs, matched: MatchTable) -> Evidence:
        category_ids = [each["id"] for each in self.ids.categories]
        return Evidence(self.gt, self.dt, inputs, matched, category_ids, self.known_categories)


def _chosen(truth: Dataset, predictions: Dataset, settings: Settings) -> _Chosen:
    truth, settings = pipeline.expanded(truth, settings)
    table = readers.relabelled(predictions.annotations, settings.category_map)
    table = with_known_labels(table, truth.categories, settings, is_complete=truth.lists_all_categories)
    truth = readers.with_labels_of(truth, table.images.ids, [*table.categories.ids, *(settings.category_ids or ())])
    images, categories = chosen_ids(truth, settings.image_ids, settings.category_ids, settings.class_agnostic)
    gt, dt = (select(side, images, categories, lambda: truth.images) for side in (truth.annotations, table))
    with collection_paused():
        image_records = [dict(truth.images[each]) for each in images]
        category_records = [dict(truth.categories[each]) for each in categories]
    ids = EvaluatedIds(images, category_records, len(truth.images), len(images), image_records, list(truth.images))
    return _Chosen(settings, ids, gt, dt, truth.categories if truth.lists_all_categories else None)
