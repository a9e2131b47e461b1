"""Evaluation inside a training loop: a batch at a time, on one process or many."""

# The class is defined here because pickles name its module.

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hotcoco._core.matching import MatchTable
from hotcoco._inputs import GroundTruthInput, sorted_ids
from hotcoco._options import Options
from hotcoco.result import Result, Scope
from hotcoco.streaming import _distributed, _scoring
from hotcoco.streaming._geometry import BoxFormat
from hotcoco.streaming._ground_truth import KeptGroundTruth
from hotcoco.streaming._keys import Key
from hotcoco.streaming._ledger import Ledger, require_same_truth
from hotcoco.streaming._mistakes import Mistakes
from hotcoco.streaming._setup import Setup, require_same

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["StreamingEval"]

_FORMAT_VERSION = 1
_OWN_ATTRIBUTES = ("_setup", "_gt", "_ledger", "_mistakes")


class StreamingEval:
    """Matches each batch as it comes, and keeps only the outcomes. It takes the options of `evaluate` too.

    gt: the ground truth, as a path, parsed JSON or a `COCO`. Targets then need only their `image_id`.
    box_format: how the predicted boxes are given, in pixels.
    target_box_format: the same for the targets, if it differs.
    mask_threshold: a predicted mask holds the pixels above this.

    >>> evaluator = StreamingEval()
    >>> prediction = {"boxes": [[0, 0, 10, 7.2]], "scores": [0.9], "labels": [1]}
    >>> evaluator.update([prediction], [{"image_id": 1, "boxes": [[0, 0, 10, 10]], "labels": [1]}])
    >>> round(evaluator.compute().stats["AP"], 3)
    0.5
    """

    def __init__(
        self,
        iou_type: Literal["bbox", "segm", "keypoints"] = "bbox",
        *,
        gt: GroundTruthInput | None = None,
        box_format: BoxFormat = "xyxy",
        target_box_format: BoxFormat | None = None,
        mask_threshold: float | None = None,
        protocol: Literal["coco", "voc", "lvis"] = "coco",
        **options: "Unpack[Options]",
    ) -> None:
        target_box_format = box_format if target_box_format is None else target_box_format
        self._setup = Setup(iou_type, protocol, box_format, target_box_format, mask_threshold, options)
        if protocol == "lvis" and gt is None:
            raise ValueError("protocol='lvis' needs gt: its rules read lists of categories that targets do not have")
        self._gt = None if gt is None else KeptGroundTruth.of(gt, self._setup.rules)
        self._start()

    def _start(self) -> None:
        self._ledger, self._mistakes = Ledger(self._setup.rules.settings), Mistakes()

    def reset(self) -> None:
        """Forget all images, and keep the settings and `gt`."""
        self._start()

    def update(self, predictions: Iterable[Mapping[str, Any]], targets: Iterable[Mapping[str, Any]]) -> None:
        """Score a batch, given as one dict for each image on each side. A bad batch changes nothing.

        A prediction has `scores`, `labels`, and `boxes`, `masks` or `keypoints`. A target has `image_id`, `labels`,
        the same geometry, and optionally `iscrowd` and `area`. Values are lists, arrays or tensors.
        """
        images = self._new_among(_scoring.read_images(predictions, targets, self._setup, self._gt))
        if images:
            outcomes, categories = _scoring.score(images, self._setup, self._gt, self._mistakes)
            self._ledger.add({image.key: image.fingerprint for image in images}, outcomes, categories)

    def _new_among(self, images: list[_scoring.Image]) -> list[_scoring.Image]:
        new: dict[Key, _scoring.Image] = {}
        repeats = []
        for image in images:
            self._ledger.require_same_kind(image.key)
            first = self._ledger.entries.get(image.key) or new.setdefault(image.key, image)
            if first is not image:
                require_same_truth(image.key, first.fingerprint, image.fingerprint)
                repeats.append(image.key)
        if repeats:
            self._mistakes.warn_of_repeat(repeats[0])
        return list(new.values())

    def compute(self) -> Result:
        """The scores of the images so far, with the bits that `evaluate` gives for them. It changes nothing."""
        fixed = _scoring.fixed_categories(self._setup, self._gt)
        categories = sorted_ids(self._ledger.categories) if fixed is None else fixed
        outcomes = self._ledger.outcomes(categories)
        if fixed is None and not self._setup.rules.settings.class_agnostic:
            outcomes, categories = _without_empty_categories(outcomes, categories)
        records = [{"id": each} if self._gt is None else self._gt.categories[each] for each in categories]
        entries = self._ledger.entries
        num_images = len(entries if self._gt is None else self._gt.images)
        scope = Scope(self._ledger.image_ids(), records, num_images, sum(not e.detections for e in entries.values()))
        return Result(self._setup.rules, scope, outcomes)

    def merge(self, other: "StreamingEval") -> None:
        """Add the images of an evaluator with the same settings. Of an image that both have, this one's copy stays."""
        if not isinstance(other, StreamingEval):
            raise TypeError(f"merge takes another StreamingEval, not a {type(other).__name__}")
        require_same(self._signature(), other._signature(), "the two evaluators")
        self._ledger.absorb(other._ledger.to_state())

    def synchronize(self, group: Any = None) -> None:
        """Give every rank of a torch.distributed group all their images. Outside a process group, do nothing.

        Every rank of the group must call it, also one that has no images. If it fails, it does so on all of them.
        """
        if not _distributed.is_member(group):
            return
        # The settings go first: with others, a rank would trip over a state alone, and leave the rest waiting.
        (first, expected), *others = _distributed.from_each_rank(self._signature(), group)
        for rank, signature in others:
            require_same(expected, signature, f"ranks {first} and {rank}")
        merged = Ledger(self._setup.rules.settings)
        for rank, state in _distributed.from_each_rank(self._ledger.to_state(), group):
            merged.absorb(state, rank)
        merged.sort_by_rank()
        self._ledger = merged

    def _signature(self) -> dict[str, Any]:
        gt = None if self._gt is None else self._gt.fingerprint
        return {"the format version": _FORMAT_VERSION, **self._setup.signature(), "gt": gt}

    def __getstate__(self) -> dict[str, Any]:
        """Builtins and arrays only, so that the format outlives any private class."""
        return {
            "version": _FORMAT_VERSION,
            "settings": self._setup.arguments,
            "gt": None if self._gt is None else self._gt.to_state(),
            "ledger": self._ledger.to_state(),
            "attributes": {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.get("version") != _FORMAT_VERSION:
            raise ValueError(
                f"this StreamingEval was pickled in format version {state.get('version')!r}, but this hotcoco reads "
                f"version {_FORMAT_VERSION}. Open it with the release that wrote it, or a later one."
            )
        vars(self).update(state["attributes"])
        self._setup = Setup(**state["settings"])
        self._gt = None if state["gt"] is None else KeptGroundTruth(**state["gt"])
        self._start()
        self._ledger.absorb(state["ledger"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._setup.iou_type}, images: {len(self._ledger.entries)}>"


def _without_empty_categories(outcomes: MatchTable, categories: list[Any]) -> tuple[MatchTable, list[Any]]:
    """A merge brings along the labels of copies that it does not count."""
    kept = np.flatnonzero(np.diff(outcomes.dt_start + outcomes.gt_start))
    starts = np.append(kept, len(categories))
    outcomes = outcomes._replace(dt_start=outcomes.dt_start[starts], gt_start=outcomes.gt_start[starts])
    return outcomes, [categories[position] for position in kept]
