"""Evaluation inside a training loop: a batch at a time, on one process or many."""

# The class is defined here because pickles name its module.

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from hotcoco._core.settings import Per
from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import Names, Role
from hotcoco._data.units import NAME_THE_IMAGES
from hotcoco._family.evaluator import Evaluator
from hotcoco._protocols.settings import fitted_to, read_options, settings_for, split_options
from hotcoco._utils.errors import InputError
from hotcoco._utils.inputs import tracks_inputs
from hotcoco.io.internal import names_by_label, read_ground_truth, require_read
from hotcoco.result import Result
from hotcoco.streaming import _batch
from hotcoco.streaming._config import StreamConfig
from hotcoco.streaming._ground_truth import AbsentGroundTruth, KeptGroundTruth, location_of
from hotcoco.streaming._result import evaluation_of
from hotcoco.streaming._store import ImageStore, upgraded_images

__all__ = ["StreamingEval"]

_OWN_ATTRIBUTES = ("_config", "_gt", "_gt_location", "_ledger", "_lock")
# This process's evaluators. One that was pickled without its large `gt` shares that of another like it.
_LIVING: "weakref.WeakValueDictionary[int, StreamingEval]" = weakref.WeakValueDictionary()


class StreamingEval(Evaluator):
    """An evaluator that matches each batch as it comes, and keeps only the matches. Threads may share it.

    Parameters
    ----------
    iou_type : str, optional
        What to compare, as for `evaluate`.
    gt : optional
        The ground truth, in any form that `evaluate` takes. Targets then need only their `image_id`.
    box_format : {"xyxy", "xywh", "cxcywh"}, default "xyxy"
        How the predicted boxes are given, in pixels.
    target_box_format : {"xyxy", "xywh", "cxcywh"}, optional
        The same for the targets, if it differs.
    mask_threshold : float, optional
        A predicted mask holds the pixels above this. Without it, masks must be binary.
    protocol : str, default "coco"
        Whose rules to score by, as for `evaluate`.
    names : sequence of str, dict or path, optional
        The classes' names, indexed by category id, or a file of them. They also number the classes of a `gt` that
        has only names, such as VOC's.
    keep_shapes : bool, default False
        Whether to keep the boxes, masks or keypoints too, which confusions and error analysis need.
    **options
        The other options of `evaluate`, such as `max_dets`.

    Notes
    -----
    An evaluator without images takes all of `gt` along in its pickle. One with images leaves the rest of a large `gt`
    behind. To take more images, it shares the `gt` of an evaluator like it in the same process, or reads it again from
    its path. Failing both, merge it into a new evaluator first.

    Examples
    --------
    >>> evaluator = StreamingEval()
    >>> prediction = {"boxes": [[0, 0, 10, 7.2]], "scores": [0.9], "labels": [1]}
    >>> evaluator.update([prediction], [{"image_id": 1, "boxes": [[0, 0, 10, 10]], "labels": [1]}])
    >>> round(evaluator.compute().stats["AP"], 3)
    0.5
    """

    _FORMAT = 3
    _ledger: ImageStore
    _gt: KeptGroundTruth | AbsentGroundTruth | None

    @tracks_inputs
    def __init__(
        self,
        iou_type: str | None = None,
        *,
        gt: object = None,
        box_format: BoxFormat = "xyxy",
        target_box_format: BoxFormat | None = None,
        mask_threshold: float | None = None,
        protocol: str = "coco",
        names: Names | None = None,
        keep_shapes: bool = False,
        **options: Any,
    ) -> None:
        scoring, reading = split_options(options)
        reading |= {"box_format": box_format, "target_box_format": target_box_format, "mask_threshold": mask_threshold}
        settings = settings_for(protocol, iou_type, scoring)
        reading["names"] = named = names_by_label(names)
        how = read_options(settings, reading)
        truth = None if gt is None else read_ground_truth(gt, how, for_arrays=True)
        require_read(how, ["arrays"], "the batches", [Role.PREDICTIONS] if gt is not None else list(Role))
        if truth is not None and not truth.in_pixels:
            raise InputError(f"{truth.name} gives fractions of the image, and batches are in pixels. {NAME_THE_IMAGES}")
        settings = settings if truth is None else fitted_to(truth, settings, scoring)
        known = {label: {"name": name} for label, name in named.items()}
        settings = settings.with_category_ids(known if truth is None else {**known, **truth.categories})
        if settings.protocol.limit.per is Per.CATEGORY:
            raise InputError(f"protocol={protocol!r} needs all detections at once: use hotcoco.evaluate")
        if gt is None and (needed := settings.protocol.selector.image_fields):
            raise InputError(
                f"protocol={protocol!r} needs gt: its rules read each image's {needed[0]!r}, which targets lack"
            )
        self._gt = None if truth is None else KeptGroundTruth.of(truth, settings)
        settings = settings if self._gt is None else self._gt.settings
        self._config = StreamConfig(settings, reading, bool(keep_shapes), named)
        self._gt_location = location_of(gt, reading)
        Evaluator.__init__(self)
        _LIVING[id(self)] = self

    def update(self, predictions: Iterable[Mapping[str, Any]], targets: Iterable[Mapping[str, Any]]) -> None:
        """Score a batch. Values are lists, arrays or tensors, and are copied.

        Parameters
        ----------
        predictions : list of dict
            One for each image, with `scores`, `labels`, and `boxes`, `masks` or `keypoints`.
        targets : list of dict
            One for each image, with `image_id`, `labels`, the same shapes, and optionally `iscrowd` and `area`.

        Raises
        ------
        InputError
            If the batch cannot be used. It then changes nothing.

        Notes
        -----
        Tensors may have gradients. Half precision widens to float32. Boxes become `xywh` in their own float type, as in
        torchvision, and then float64. A prediction's area is that of the shape that is scored.

        If an image comes again, its first copy counts, with a warning. Among ranks, the lowest rank's copy counts. One
        `image_id` with two different ground truths is an error. Images without an id are all distinct, and are ordered
        by rank and then by arrival.
        """
        gt = self._whole_gt()
        images = _batch.read_images(predictions, targets, self._config, gt)
        with self._lock:
            self._ledger.update(images, gt)

    @tracks_inputs
    def compute(self) -> Result:
        """Score the images so far. This changes nothing, so more batches may follow.

        Returns
        -------
        Result
            Identical to what `evaluate` gives for those images.
        """
        with self._lock:
            self._ledger.score_waiting()
            data = evaluation_of(self._ledger, self._config, self._gt)
        return Result(data)

    def _whole_gt(self) -> KeptGroundTruth | None:
        gt = self._gt
        if isinstance(gt, AbsentGroundTruth):
            gt = self._gt = self._shared_gt(gt) or gt.read_again(self._gt_location, self._config.settings)
        return gt

    def _shared_gt(self, absent: AbsentGroundTruth) -> KeptGroundTruth | None:
        """Find the ground truth in an evaluator that this one could merge with. A copy finds its original's so."""
        for reference in _LIVING.valuerefs():
            other = reference()
            if other is None or not isinstance(gt := other._gt, KeptGroundTruth) or gt.num_images != absent.num_images:
                continue
            if other._config.signature() == self._config.signature() and gt.fingerprint == absent.fingerprint:
                return gt
        return None

    def _new_ledger(self) -> ImageStore:
        return ImageStore(self._config, has_gt=self._gt is not None)

    def _signature(self) -> dict[str, Any]:
        return self._config.signature() | {"gt": None if self._gt is None else self._gt.fingerprint}

    def _options(self) -> dict[str, Any]:
        """An evaluator without images is on its way to a worker, and one with images is a shard on its way back."""
        gt = self._gt
        if isinstance(gt, KeptGroundTruth) and self._ledger.images and gt.is_large:
            gt = gt.absent()
        stored = None if gt is None else gt.to_state()
        return {"settings": self._config.to_state(), "gt": stored, "gt_location": self._gt_location}

    def _configure(self, options: dict[str, Any]) -> None:
        self._config = StreamConfig.from_state(options["settings"])
        gt, self._gt_location = options["gt"], options["gt_location"]
        if gt is None:
            self._gt = None
        elif "columns" in gt:
            self._gt = KeptGroundTruth.from_state(gt, self._config.settings)
        else:
            absent = AbsentGroundTruth(**gt)
            self._gt = self._shared_gt(absent) or absent
        Evaluator.__init__(self)
        _LIVING[id(self)] = self

    def _upgraded(self, state: dict[str, Any]) -> dict[str, Any]:
        """Formats 1 and 2 had all of `gt`, and so their images did not say where in it they were from."""
        if "format" in state:
            return state
        options = {"settings": state["settings"], "gt": state["gt"], "gt_location": None}
        self._configure(options)
        ledger = upgraded_images(state["ledger"], self._whole_gt())
        return {"options": options, "ledger": ledger, "attributes": state["attributes"]}

    def __getstate__(self) -> dict[str, Any]:
        attributes = {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES}
        return super().__getstate__() | {"attributes": attributes}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._config.settings.geometry.name}, images: {len(self._ledger.images)}>"
