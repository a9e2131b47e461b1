"""The `Metric`: its arguments, its states, and the keys of its result."""

import pickle
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import ClasswiseWrapper, Metric
from torchmetrics.utilities import rank_zero_warn

from hotcoco._compat.accumulate import mean_at
from hotcoco._compat.params import Params
from hotcoco._utils.errors import InputError
from hotcoco.torchmetrics import _batches, _scoring
from hotcoco.torchmetrics._batches import LABEL, SHAPE_KEYS, WIDTH, Images

# Each is a list with a tensor for each batch, except that "image_order" has one for all ranks, while they are synced.
# A `MetricCollection` lets metrics share their states if those are equal after the first batch. "readings" says how
# each batch was read, which keeps apart the metrics that would read a later one differently.
_STATES = ("counts", "detections", "objects", "detection_masks", "object_masks", "image_order", "readings")
_SIZES = ("small", "medium", "large")
_PYCOCOTOOLS_LIMIT = 100


class MeanAveragePrecision(Metric):  # type: ignore[misc]
    """COCO's AP and AR as a torchmetrics `Metric`, with the arguments, keys and numbers of torchmetrics' own class.

    Parameters
    ----------
    box_format : {"xyxy", "xywh", "cxcywh"}, default "xyxy"
        How the boxes are given.
    iou_type : {"bbox", "segm"} or a tuple of both, default "bbox"
        What to compare. With both, the keys start with `bbox_` and `segm_`.
    iou_thresholds, rec_thresholds : list of float, optional
        The thresholds for a match, and the recalls at which precision is sampled. By default COCO's, in float32.
    max_detection_thresholds : list of int, optional
        Three limits on the detections for each image and class. By default 1, 10 and 100.
    class_metrics : bool, default False
        Whether to give each class's AP and AR.
    extended_summary : bool, default False
        Whether to add `ious`, `precision`, `recall` and `scores`.
    average : {"macro", "micro"}, default "macro"
        "micro" pools the classes.
    backend : {"pycocotools", "faster_coco_eval"}, default "pycocotools"
        Whose numbers to give. Neither needs to be installed. With "pycocotools", `map` is -1 unless a limit is 100.
    **kwargs
        Those of `torchmetrics.Metric`.

    Raises
    ------
    InputError
        For an argument that is none of the above.

    Examples
    --------
    >>> metric = MeanAveragePrecision()
    >>> target = {"boxes": torch.tensor([[0, 0, 10, 10.0]]), "labels": torch.tensor([1])}
    >>> metric.update([target | {"boxes": torch.tensor([[0, 0, 10, 7.2]]), "scores": torch.tensor([0.9])}], [target])
    >>> metric.compute()["map"]
    tensor(0.5000)
    """

    __module__ = "hotcoco.torchmetrics"

    is_differentiable, higher_is_better, full_state_update = False, True, False
    plot_lower_bound, plot_upper_bound = 0.0, 1.0
    warn_on_many_detections = True

    def __init__(
        self,
        box_format: str = "xyxy",
        iou_type: str | Sequence[str] = "bbox",
        iou_thresholds: list[float] | None = None,
        rec_thresholds: list[float] | None = None,
        max_detection_thresholds: list[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: str = "macro",
        backend: str = "pycocotools",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.box_format = _one_of("box_format", box_format, ("xyxy", "xywh", "cxcywh"))
        iou_types = [iou_type] if isinstance(iou_type, str) else iou_type
        self.iou_type = tuple(_one_of("iou_type", each, tuple(SHAPE_KEYS)) for each in iou_types)
        self.iou_thresholds = _listed("iou_thresholds", iou_thresholds) or torch.linspace(0.5, 0.95, 10).tolist()
        self.rec_thresholds = _listed("rec_thresholds", rec_thresholds) or torch.linspace(0.0, 1.0, 101).tolist()
        limits = [1, 10, 100] if max_detection_thresholds is None else max_detection_thresholds
        if len(_listed("max_detection_thresholds", limits)) != 3 or min(limits) < 0:
            raise InputError(f"The list of max detection thresholds should have length 3, none negative. Got {limits}")
        self.max_detection_thresholds = sorted(map(int, limits))
        for name, flag in {"class_metrics": class_metrics, "extended_summary": extended_summary}.items():
            if not isinstance(flag, bool):
                raise InputError(f"Expected argument `{name}` to be a boolean")
        self.class_metrics, self.extended_summary = class_metrics, extended_summary
        self.average = _one_of("average", average, ("macro", "micro"))
        self.backend = _one_of("backend", backend, ("pycocotools", "faster_coco_eval"))
        for name in _STATES:
            self.add_state(name, default=[], dist_reduce_fx=None)

    def update(self, preds: Images, target: Images) -> None:
        """Add a batch.

        Parameters
        ----------
        preds : sequence of dict
            For each image, tensors of `labels`, `scores`, and `boxes` or `masks`.
        target : sequence of dict
            For each image, tensors of `labels`, `boxes` or `masks`, and optionally `iscrowd` and `area`.

        Raises
        ------
        InputError
            For a missing or malformed field. The whole batch is left out.
        """
        shapes = [SHAPE_KEYS[each] for each in self.iou_type]
        num_dt = _batches.count_objects("preds", preds, ["scores", *shapes])
        num_gt = _batches.count_objects("target", target, shapes)
        if len(preds) != len(target):
            raise InputError(
                f"Expected argument `preds` and `target` to have the same length, not {len(preds)} and {len(target)}"
            )
        box_format = self.box_format if "bbox" in self.iou_type else None
        states = {
            "readings": _batches.as_tensor(" ".join([self.box_format, *sorted(self.iou_type)]).encode()),
            "counts": torch.tensor([num_dt, num_gt], dtype=torch.int64, device="cpu"),
            "detections": _batches.rows_of(preds, num_dt, box_format, is_truth=False),
            "objects": _batches.rows_of(target, num_gt, box_format, is_truth=True),
        }
        if "segm" in self.iou_type:
            states |= {"detection_masks": _batches.masks_of(preds), "object_masks": _batches.masks_of(target)}
        for name, state in states.items():
            getattr(self, name).append(state)
        if self.warn_on_many_detections and max(num_dt, default=0) > (limit := self.max_detection_thresholds[-1]):
            rank_zero_warn(
                f"Encountered more than {limit} detections in a single image. Only the best {limit} of each class are "
                "scored: raise `max_detection_thresholds`, or set the metric's `warn_on_many_detections` to False.",
                UserWarning,
            )

    def compute(self) -> dict[str, Any]:
        """Score all the batches so far.

        Returns
        -------
        dict
            Tensors under torchmetrics' keys: `map`, `map_50`, `mar_100`, `map_per_class`, `classes` and the others.

        Raises
        ------
        InputError
            If the states come from a metric that kept other shapes, or a `ClasswiseWrapper` asks.
        """
        self._refuse_classwise_wrapper()
        self._require_own_shapes()
        counts = np.concatenate([np.zeros((2, 0), np.int64), *self._arrays("counts")], axis=1)
        images = self._arrays("image_order")[0] if self.image_order else np.arange(counts.shape[1])
        dt = self._side(self._arrays("detections"), images.repeat(counts[0]), self.detection_masks)
        gt = self._side(self._arrays("objects"), images.repeat(counts[1]), self.object_masks)
        classes = np.union1d(np.unique(dt.rows[:, LABEL]), gt.rows[:, LABEL]).astype(np.int64)
        # With masks alone, torchmetrics leaves out the images that have no object.
        dt_images, gt_images = (images if "bbox" in self.iou_type else images[count > 0] for count in counts)
        result: dict[str, Any] = {}
        for position, iou_type in enumerate(self.iou_type):
            prefix = f"{iou_type}_" if len(self.iou_type) > 1 else ""
            if len(dt_images) and len(gt_images):
                # Its scores by class replace the pooled labels, so the second kind of shape is not pooled.
                by_class = self.average == "macro" or (self.class_metrics and position > 0)
                scores = dict(self._scores(gt, dt, iou_type, np.sort(gt_images), classes, by_class))
            else:
                scores = {key: torch.tensor([-1.0], dtype=torch.float32) for key in self._summary_rows()}
            result |= {prefix + key: value for key, value in scores.items()}
        return result | {"classes": torch.tensor(classes, dtype=torch.int32)}

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot a result of `compute` or `forward`, or a list of them, as torchmetrics does.

        Parameters
        ----------
        val : dict or list of dict, optional
            What to plot. By default, `compute()`.
        ax : matplotlib.axes.Axes, optional
            Where to plot.

        Returns
        -------
        tuple
            The figure and the axes.
        """
        return self._plot(val, ax)

    def reset(self) -> None:
        """Forget all batches."""
        for name in _STATES:  # torchmetrics would empty the lists in place, which `Running` and collections still hold.
            setattr(self, name, [])
        super().reset()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "readings" not in state:  # It was stored by 0.2.
            self.add_state("readings", default=[], dist_reduce_fx=None)

    def _reduce_states(self, incoming_state: dict[str, Any]) -> None:
        super()._reduce_states({"readings": []} | incoming_state)  # The states that 0.2 stored have none.

    def _refuse_classwise_wrapper(self) -> None:
        """That wrapper would give the keys of our dict as the classes' scores. Only the stack tells of it."""
        if type(self).compute is not MeanAveragePrecision.compute:  # A subclass may give one score for each class.
            return
        frame = sys._getframe().f_back
        while frame is not None:
            is_wrapper = frame.f_globals.get("__name__") == ClasswiseWrapper.__module__
            if is_wrapper and getattr(frame.f_locals.get("self"), "metric", None) is self:
                raise InputError("ClasswiseWrapper cannot split a dict of scores. Use class_metrics=True instead")
            frame = frame.f_back

    def _require_own_shapes(self) -> None:
        """States also come from `merge_state`, `load_state_dict` and the `compute_groups` of a collection."""
        for reading in set(map(_batches.as_bytes, self.readings)):
            for iou_type in self.iou_type:
                if iou_type.encode() not in reading.split():
                    raise InputError(f"The states come from a metric that kept no {SHAPE_KEYS[iou_type]} to score")

    def _arrays(self, name: str) -> list[Any]:
        """A wrapper or a checkpoint may have moved the states to a GPU."""
        states = getattr(self, name)
        if any(state.is_floating_point() and state.dtype != torch.float64 for state in states):
            raise InputError("The states have been rounded, by a change of their wrapper's dtype between batches")
        return [state.cpu().numpy() for state in states]

    def _side(self, batches: list[Any], image: Any, masks: list[Tensor]) -> _scoring.Side:
        rows = np.concatenate([np.zeros((0, WIDTH)), *batches])
        rles = _batches.rles_in(masks) if "segm" in self.iou_type else None
        if len(rows) != len(image) or (rles is not None and len(rles) != len(rows)):
            raise InputError("The states do not belong together: some objects lack their rows or their masks")
        return _scoring.Side(rows, image, rles)

    def _summary_rows(self) -> dict[str, tuple[str, float | None, str, int]]:
        """List each key's array, threshold, range of area and limit."""
        *_, last = limits = self.max_detection_thresholds
        return {
            "map": ("precision", None, "all", _PYCOCOTOOLS_LIMIT if self.backend == "pycocotools" else last),
            "map_50": ("precision", 0.5, "all", last),
            "map_75": ("precision", 0.75, "all", last),
            **{f"map_{size}": ("precision", None, size, last) for size in _SIZES},
            **{f"mar_{limit}": ("recall", None, "all", limit) for limit in limits},
            **{f"mar_{size}": ("recall", None, size, last) for size in _SIZES},
        }

    def _scores(
        self, gt: _scoring.Side, dt: _scoring.Side, iou_type: str, images: Any, classes: Any, by_class: bool
    ) -> Iterator[tuple[str, Any]]:
        def scored(by_class: bool) -> _scoring.Scored:
            params = Params(iou_type)
            params.imgIds, params.catIds = list(images), list(classes) if by_class else [np.int64(0)]
            params.iouThrs, params.recThrs = self.iou_thresholds, self.rec_thresholds
            params.maxDets = self.max_detection_thresholds
            options = {"nan_matches": self.backend == "pycocotools", "with_scores": self.extended_summary}
            return _scoring.score(gt, dt, params, by_class=by_class, **options)

        rows, (params, curves, ious) = self._summary_rows(), scored(by_class)
        for key, (array, iou, area, limit) in rows.items():
            yield key, torch.tensor([mean_at(getattr(curves, array), params, iou, area, limit)], dtype=torch.float32)
        if self.extended_summary:
            matrices = ious.build()["ious"].items()
            yield "ious", {key: torch.tensor(each, dtype=torch.float32) if len(each) else [] for key, each in matrices}
            yield from ((name, torch.from_numpy(array)) for name, array in curves._asdict().items())
        if self.class_metrics and not by_class:
            curves = scored(by_class=True).curves
        for key in ("map", f"mar_{self.max_detection_thresholds[-1]}"):
            array, iou, area, limit = rows[key]
            of_classes = np.moveaxis(getattr(curves, array), -3, 0)
            means = [mean_at(each, params, iou, area, limit) for each in of_classes] if self.class_metrics else [-1]
            yield f"{key}_per_class", torch.tensor(means, dtype=torch.float32)

    def _apply(self, fn: Callable[..., Any], exclude_state: Sequence[str] = ()) -> Any:
        """Keep the states on the CPU and in float64, wherever the model goes."""
        return super()._apply(fn, exclude_state=_STATES)

    def _sync_dist(self, dist_sync_fn: Callable[..., list[Tensor]], process_group: Any = None) -> None:
        """Gather the states in one call, so that ranks may have different numbers of batches."""
        group = process_group or self.process_group
        own = {name: self._arrays(name) for name in _STATES}
        parcel = _batches.as_tensor(pickle.dumps(own)).to(_sending_device(self.device, group))
        parcels = dist_sync_fn(parcel, group=group)
        ranks = [pickle.loads(_batches.as_bytes(each)) for each in parcels]
        for name in _STATES:
            setattr(self, name, [torch.from_numpy(state) for rank in ranks for state in rank[name]])
        images = [sum(counts.shape[1] for counts in rank["counts"]) for rank in ranks]
        self.image_order: list[Tensor] = [torch.from_numpy(_scoring.interleaved(images))]


def _sending_device(own: torch.device, group: Any) -> torch.device:
    """Choose a device that the backend can send from. NCCL needs a GPU, wherever the metric is."""
    if not torch.distributed.is_available() or not torch.distributed.is_initialized():
        return own  # The caller's own function gathers.
    describe = getattr(torch.distributed, "get_backend_config", torch.distributed.get_backend)  # 2.0 has only the name.
    config = describe(group)  # As in "cpu:gloo,cuda:nccl".
    served = ["cuda"] if config == "nccl" else re.findall(r"(\w+):", config)
    if not served or own.type in served:
        return own
    return torch.device(served[0])  # Without an index, it is the current one.


def _one_of(name: str, value: str, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise InputError(f"Expected argument `{name}` to be one of {allowed} but got {value}")
    return value


def _listed(name: str, values: list[Any] | None) -> list[Any]:
    if values is not None and not isinstance(values, list):
        raise InputError(f"Expected argument `{name}` to either be `None` or a list of numbers but got {values}")
    return values or []
