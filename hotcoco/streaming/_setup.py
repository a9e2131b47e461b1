"""An evaluator's settings: checked, copied from the caller's objects, and compared with another's."""

import math
import numbers
import reprlib
from typing import Any

from hotcoco._options import Options
from hotcoco._protocols import rules_for
from hotcoco.streaming._geometry import BOX_FORMATS, BoxFormat


class Setup:
    """`Setup(**setup.arguments)` is the same setup."""

    def __init__(
        self,
        iou_type: str,
        protocol: str,
        box_format: BoxFormat,
        target_box_format: BoxFormat,
        mask_threshold: float | None,
        options: Options,
    ) -> None:
        for name, value in (("box_format", box_format), ("target_box_format", target_box_format)):
            if value not in BOX_FORMATS:
                raise ValueError(f"{name} must be one of {', '.join(BOX_FORMATS)}, not {value!r}")
        self.iou_type, self.protocol = iou_type, protocol
        self.box_format, self.target_box_format = box_format, target_box_format
        self.mask_threshold = _threshold(mask_threshold)
        self.rules = rules_for(protocol, iou_type, options)
        self.options = self.rules.options
        self.category_map = self.options.get("category_map")
        self.num_keypoints = len(self.rules.settings.variances)
        self.chosen_images = None if self.rules.image_ids is None else frozenset(self.rules.image_ids)

    @property
    def arguments(self) -> dict[str, Any]:
        names = ("iou_type", "protocol", "box_format", "target_box_format", "mask_threshold", "options")
        return {name: getattr(self, name) for name in names}

    def signature(self) -> dict[str, Any]:
        """What must be equal for two evaluators to merge. A default equals its value written out."""
        settings, categories, labels = self.rules.settings, self.rules.category_ids, self.category_map
        return {name: value for name, value in self.arguments.items() if name != "options"} | {
            "iou_thrs": settings.iou_thrs,
            "max_dets": settings.max_dets,
            "area_ranges": list(zip(settings.area_names, settings.area_ranges, strict=True)),
            "sigmas": self.rules.sigmas,
            "class_agnostic": settings.class_agnostic,
            "image_ids": self.chosen_images,
            "category_ids": categories if categories is None or settings.class_agnostic else set(categories),
            "category_map": dict(enumerate(labels)) if isinstance(labels, list) else labels,
        }


def require_same(ours: dict[str, Any], theirs: dict[str, Any], context: str) -> None:
    for name, value in ours.items():
        if theirs[name] != value:
            values = f"{reprlib.repr(value)} against {reprlib.repr(theirs[name])}"
            raise ValueError(f"{context} have different settings, so they cannot merge: {name} is {values}")


def _threshold(value: Any) -> float | None:
    if value is not None and (not isinstance(value, numbers.Real) or not math.isfinite(value)):
        raise ValueError(f"mask_threshold must be a number or None, not {value!r}")
    return None if value is None else float(value)
