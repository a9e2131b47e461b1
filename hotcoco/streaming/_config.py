"""An evaluator's settings: checked, copied from the caller's objects, stored, and compared with another's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hotcoco._core.settings import Settings
from hotcoco._protocols.settings import read_options, settings_for, settings_from_state, settings_to_state

_READING = ("box_format", "target_box_format", "mask_threshold")  # What reading a batch depends on.


class StreamConfig:
    def __init__(
        self, settings: Settings, reading: Mapping[str, Any], keep_shapes: bool, names: Mapping[Any, str]
    ) -> None:
        self.settings, self.keep_shapes, self.names = settings, keep_shapes, names
        self.reading = read_options(settings, reading)
        self.chosen_images = None if settings.image_ids is None else frozenset(settings.image_ids)

    def _batch_options(self) -> dict[str, Any]:
        threshold = self.reading.mask_threshold
        return {
            "box_format": self.reading.box_format_of(is_truth=False),
            "target_box_format": self.reading.box_format_of(is_truth=True),
            "mask_threshold": None if threshold is None else float(threshold),
        }

    def to_state(self) -> dict[str, Any]:
        own = {"keep_shapes": self.keep_shapes, "names": self.names}
        scoring, similarity = settings_to_state(self.settings), self.settings.similarity
        if similarity is not None:  # Unlike a result, an evaluator has more to compare.
            scoring["function"] = similarity.function
        return {"scoring": scoring, **self._batch_options(), **own}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "StreamConfig":
        reading = {name: state[name] for name in _READING}
        if "scoring" not in state:  # Format 1 had the options that were given, without their defaults.
            return cls(settings_for(state["protocol"], state["iou_type"], state["options"]), reading, False, {})
        return cls(settings_from_state(state["scoring"]), reading, state["keep_shapes"], state["names"])

    def signature(self) -> dict[str, Any]:
        """Give what must be equal for two evaluators to merge. A default equals its value written out."""
        settings, described = self.settings, self.settings.describe()
        categories, labels = settings.category_ids, settings.category_map
        plain = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in described.items()}
        return plain | {
            "area_ranges": list(described["area_ranges"].items()),
            "image_ids": self.chosen_images,
            "category_ids": categories if categories is None or settings.class_agnostic else set(categories),
            "category_map": dict(enumerate(labels)) if isinstance(labels, list) else labels,
            "keep_shapes": self.keep_shapes,
            **self._batch_options(),
        }
