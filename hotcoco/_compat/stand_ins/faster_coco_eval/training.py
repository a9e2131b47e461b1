"""`FasterCocoEvaluator`, which scores a model's outputs batch by batch."""

import contextlib
import copy
import io
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._compat.params import copy_of, sorted_distinct
from hotcoco._compat.stand_ins.faster_coco_eval.cocoeval import COCO, COCOeval_faster, Ranges
from hotcoco._data.table import Record
from hotcoco._utils.errors import InputError

Predictions: TypeAlias = Mapping[Any, Mapping[str, Any]]
"""A dict of tensors for each image id."""


class FasterCocoEvaluator:
    """Call `update` for each batch, and then `synchronize_between_processes`, `accumulate` and `summarize`."""

    def __init__(
        self, coco_gt: COCO, iou_types: Sequence[str], lvis_style: bool = False, ranges: Ranges | None = None
    ) -> None:
        if isinstance(iou_types, str):
            raise AssertionError(f"iou_types must be a list, such as [{iou_types!r}]")
        self.coco_gt, self.iou_types = copy.deepcopy(coco_gt), iou_types
        self.lvis_style, self.ranges = lvis_style, ranges
        self.world_size: int | None = None
        self.stats_as_dict: dict[str, Any] = {iou_type: [] for iou_type in iou_types}
        FasterCocoEvaluator.cleanup(self)

    def cleanup(self) -> None:
        """Forget all batches."""
        self.coco_eval = {
            each: COCOeval_faster(
                self.coco_gt, None, each, self.ranges, print, lvis_style=self.lvis_style, separate_eval=True
            )
            for each in self.iou_types
        }
        self.img_ids: list[Any] = []
        self.eval_imgs: dict[str, list[NDArray[np.object_]]] = {iou_type: [] for iou_type in self.iou_types}

    def update(self, predictions: Predictions) -> None:
        """Match one batch."""
        image_ids = sorted_distinct(list(predictions))
        self.img_ids.extend(image_ids)
        for iou_type in self.iou_types:
            evaluator, results = self.coco_eval[iou_type], self.prepare(predictions, iou_type)
            with contextlib.redirect_stdout(io.StringIO()):
                evaluator.cocoDt = COCO.loadRes(self.coco_gt, results) if results else COCO()
                evaluator.params.imgIds = list(image_ids)
                evaluator.evaluate()
            entries, params = evaluator._evalImgs_cpp, evaluator.params
            shape = len(params.catIds), len(params.areaRng), len(image_ids)
            self.eval_imgs[iou_type].append(np.fromiter(entries, object, len(entries)).reshape(shape))

    def synchronize_between_processes(self) -> None:
        """Gather the batches of all ranks. An image that several have seen counts once."""
        for iou_type, evaluator in self.coco_eval.items():
            merged = merge(self.img_ids, self.eval_imgs[iou_type], self.world_size)
            evaluator.params.imgIds, evaluator._evalImgs_cpp = merged
            evaluator._paramsEval = copy_of(evaluator.params)

    def accumulate(self) -> None:
        for evaluator in self.coco_eval.values():
            evaluator.accumulate()

    def summarize(self) -> None:
        for iou_type, evaluator in self.coco_eval.items():
            print(f"IoU metric: {iou_type}")
            evaluator.summarize()
            self.stats_as_dict[iou_type] = evaluator.stats_as_dict

    def prepare(self, predictions: Predictions, iou_type: str) -> list[Record]:
        """Turn a batch into COCO's results."""
        kind = {"bbox": "detection", "segm": "segmentation", "keypoints": "keypoint"}.get(iou_type)
        if kind is None:
            raise InputError(f"Unknown iou type {iou_type}: it is bbox, segm or keypoints")
        results: list[Record] = getattr(self, f"prepare_for_coco_{kind}")(predictions)
        return results

    def prepare_for_coco_detection(self, predictions: Predictions) -> list[Record]:
        return _results(predictions, "bbox", lambda image: convert_to_xywh(image["boxes"]).tolist())

    def prepare_for_coco_segmentation(self, predictions: Predictions) -> list[Record]:
        return _results(predictions, "segmentation", lambda image: [_rle(each[0]) for each in image["masks"] > 0.5])

    def prepare_for_coco_keypoint(self, predictions: Predictions) -> list[Record]:
        return _results(predictions, "keypoints", lambda image: image["keypoints"].flatten(start_dim=1).tolist())


def _results(predictions: Predictions, field: str, shapes_of: Callable[[Mapping[str, Any]], list[Any]]) -> list[Record]:
    return [
        {"image_id": image_id, "category_id": int(label), field: shape, "score": score}
        for image_id, image in predictions.items()
        if len(image)
        for shape, label, score in zip(
            shapes_of(image), image["labels"].tolist(), image["scores"].tolist(), strict=True
        )
    ]


def _rle(pixels: Any) -> Record:
    rle: Any = mask.encode(np.asarray(pixels.cpu() if hasattr(pixels, "cpu") else pixels))
    return {**rle, "counts": rle["counts"].decode()}


def convert_to_xywh(boxes: Any) -> Any:
    """Turn corners into a corner and a size, in the tensor's own type."""
    converted = boxes[:, [0, 1, 2, 3]]  # A copy, of a tensor or an array.
    converted[:, 2:] -= boxes[:, :2]
    return converted


def all_gather(data: object, world_size: int | None = None) -> list[Any]:
    """List every rank's `data`."""
    distributed = sys.modules.get("torch.distributed")
    if world_size == 1 or not (distributed and distributed.is_available() and distributed.is_initialized()):
        return [data]
    gathered = [None] * (world_size or distributed.get_world_size())
    distributed.all_gather_object(gathered, data)
    return gathered


def merge(
    img_ids: Sequence[Any], eval_imgs: Sequence[NDArray[np.object_]], world_size: int | None = None
) -> tuple[list[Any], list[Any]]:
    """Gather the ranks' image ids and their entries, each image once and in the order of the ids."""
    ranks = all_gather((img_ids, eval_imgs), world_size)
    image_ids, first = np.unique([image_id for ids, _ in ranks for image_id in ids], return_index=True)
    entries = np.concatenate([batch for _, batches in ranks for batch in batches], axis=2)
    return image_ids.tolist(), entries[..., first].ravel().tolist()
