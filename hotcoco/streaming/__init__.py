"""Evaluation inside a training loop: a batch at a time, on one process or many."""

# The class is defined here because pickles name its module.

import threading
from collections.abc import Iterable, Mapping
from typing import Any

from hotcoco._checks import Checker
from hotcoco._core.settings import Per
from hotcoco._data.arrays import BoxFormat
from hotcoco._data.dataset import Names, Role
from hotcoco._data.units import NAME_THE_IMAGES
from hotcoco._family import distributed as _distributed
from hotcoco._protocols.settings import fitted_to, read_options, settings_for, split_options
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.io._names import names_by_label
from hotcoco.io._readers import read_ground_truth, require_read
from hotcoco.result import Result
from hotcoco.streaming import _batch
from hotcoco.streaming._config import StreamConfig, require_same
from hotcoco.streaming._ground_truth import KeptGroundTruth
from hotcoco.streaming._keys import Key, name_of
from hotcoco.streaming._result import evaluation_of
from hotcoco.streaming._store import ImageStore, require_same_truth

__all__ = ["StreamingEval"]

# Format 1 had the options that were given, and no pairs. Format 2 has the settings with their defaults filled in.
_FORMAT_VERSION = 2
_OWN_ATTRIBUTES = ("_config", "_gt", "_store", "_checker", "_lock")


class StreamingEval:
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

    Examples
    --------
    >>> evaluator = StreamingEval()
    >>> prediction = {"boxes": [[0, 0, 10, 7.2]], "scores": [0.9], "labels": [1]}
    >>> evaluator.update([prediction], [{"image_id": 1, "boxes": [[0, 0, 10, 10]], "labels": [1]}])
    >>> round(evaluator.compute().stats["AP"], 3)
    0.5
    """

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
        truth = None if gt is None else read_ground_truth(gt, how, also_read=["target_box_format"])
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
        self._start()

    def _start(self) -> None:
        self._store, self._checker, self._lock = ImageStore(self._config.settings), Checker(), threading.RLock()

    def reset(self) -> None:
        """Forget all images, and keep the settings and `gt`."""
        with self._lock:
            self._store, self._checker = ImageStore(self._config.settings), Checker()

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
        """
        images = _batch.read_images(predictions, targets, self._config, self._gt)
        with self._lock:
            if images := self._new_among(images):
                batch = _batch.score(images, self._config, self._gt, self._checker)
                fingerprints = {image.key: image.fingerprint for image in images}
                self._store.add(fingerprints, batch, keep_shapes=self._config.keep_shapes)

    def _new_among(self, images: list[_batch.Image]) -> list[_batch.Image]:
        new: dict[Key, _batch.Image] = {}
        repeats = []
        for image in images:
            self._store.require_same_kind(image.key)
            first = self._store.entries.get(image.key) or new.setdefault(image.key, image)
            if first is not image:
                require_same_truth(image.key, first.fingerprint, image.fingerprint)
                repeats.append(image.key)
        if repeats:
            self._checker.warn(
                "repeated image",
                f"some images have come twice, starting with {name_of(repeats[0])}, and only their first predictions "
                "count. If a new epoch has begun, call reset() first.",
            )
        return list(new.values())

    def compute(self) -> Result:
        """Score the images so far. This changes nothing, so more batches may follow.

        Returns
        -------
        Result
            Identical to what `evaluate` gives for those images.
        """
        with self._lock:
            data = evaluation_of(self._store, self._config, self._gt)
        return Result(data)

    def merge(self, other: "StreamingEval") -> None:
        """Add the images of another evaluator. Of an image that both have, this one's copy stays.

        Parameters
        ----------
        other : StreamingEval
            An evaluator with the same settings and `gt`. It is left unchanged.
        """
        if not isinstance(other, StreamingEval):
            raise InputTypeError(f"merge takes another StreamingEval, not a {type(other).__name__}")
        require_same(self._signature(), other._signature(), "the two evaluators")
        images = other._images()
        with self._lock:
            self._store.merge(images)

    def synchronize(self, group: Any = None) -> None:
        """Give every rank of a torch.distributed group all their images. Outside a process group, do nothing.

        Every rank of the group must call it, also one that has no images. If it fails, it does so on all of them.

        Parameters
        ----------
        group : torch.distributed.ProcessGroup, optional
            The default is all ranks.
        """
        if not _distributed.is_member(group):
            return
        # The settings go first: with others, a rank would trip over a state alone, and leave the rest waiting.
        (first, expected), *others = _distributed.from_each_rank(self._signature(), group)
        for rank, signature in others:
            require_same(expected, signature, f"ranks {first} and {rank}")
        with self._lock:
            merged = ImageStore(self._config.settings)
            for rank, state in _distributed.from_each_rank(self._images(), group):
                merged.merge(state, rank)
            merged.sort_by_rank()
            self._store = merged

    def _images(self) -> dict[str, Any]:
        with self._lock:
            return self._store.to_state()

    def _signature(self) -> dict[str, Any]:
        gt = None if self._gt is None else self._gt.fingerprint
        return {"the format version": _FORMAT_VERSION, **self._config.signature(), "gt": gt}

    def __getstate__(self) -> dict[str, Any]:
        """Give builtins and arrays only, so that the format outlives any private class."""
        return {
            "version": _FORMAT_VERSION,
            "settings": self._config.to_state(),
            "gt": None if self._gt is None else self._gt.to_state(),
            "ledger": self._images(),
            "attributes": {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("version") not in range(1, _FORMAT_VERSION + 1):
            raise InputError(
                f"this StreamingEval was pickled in format version {state.get('version')!r}, but this hotcoco reads "
                f"version {_FORMAT_VERSION} and earlier. Open it with the release that wrote it, or a later one."
            )
        vars(self).update(state["attributes"])
        self._config = StreamConfig.from_state(state["settings"], state["version"])
        self._gt = None if state["gt"] is None else KeptGroundTruth.from_state(state["gt"], self._config.settings)
        self._start()
        self._store.merge(state["ledger"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._config.settings.geometry.name}, images: {len(self._store.entries)}>"
