"""The frozen value that says how to evaluate."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hotcoco._core.interfaces import Geometry, Protocol
from hotcoco._core.options import CategoryMap
from hotcoco._core.user_similarity import UserSimilarity
from hotcoco._utils.errors import InputError

NO_LIMIT = 2**31 - 1
USUAL_THRESHOLD = 0.5
_THRESHOLD_TOLERANCE = 1e-6  # A threshold may have passed through float32.


class Settings(NamedTuple):
    """Every option, with the defaults of the protocol and the geometry filled in."""

    protocol: Protocol
    geometry: Geometry[Any]
    iou_thrs: tuple[float, ...]
    max_dets: tuple[int, ...]  # Ascending.
    area_ranges: tuple[tuple[Any, Any], ...]  # The bounds keep their types, which decide how float32 areas compare.
    area_names: tuple[str, ...] = ()  # The first is "all".
    area_suffixes: Mapping[str, str] = {}  # What each other range adds to a score's name, as in APs.
    class_agnostic: bool = False
    image_ids: list[Any] | None = None  # None is all.
    category_ids: list[Any] | None = None
    category_map: CategoryMap | None = None
    options: Mapping[str, Any] = {}  # The protocol's own, where they are set.
    similarity: UserSimilarity | None = None  # It compares in place of the geometry.

    @property
    def num_lanes(self) -> int:
        return len(self.area_ranges) * len(self.iou_thrs)

    @property
    def similarity_name(self) -> str:
        return self.geometry.similarity_name if self.similarity is None else "similarity"

    def lane(self, area: int, threshold: int) -> int:
        return area * len(self.iou_thrs) + threshold

    def thresholds_at(self, iou: float) -> list[int]:
        """Find the positions of the thresholds that stand for this one."""
        near: list[int] = np.flatnonzero(np.abs(np.array(self.iou_thrs) - iou) <= _THRESHOLD_TOLERANCE).tolist()
        return near

    def lane_at(self, iou: float | None, area: str = "all") -> int:
        """Find the lane that a user names. The threshold is by default the one nearest to 0.5."""
        if area not in self.area_names:
            raise InputError(f"area={area!r} is not among the ranges that were scored, {', '.join(self.area_names)}")
        if iou is None:
            iou = min(self.iou_thrs, key=lambda threshold: abs(threshold - USUAL_THRESHOLD))
        if not (near := self.thresholds_at(iou)):
            scored = ", ".join(f"{each:g}" for each in self.iou_thrs)
            raise InputError(f"iou={iou!r} is not among the thresholds that were scored, {scored}: add it to iou_thrs")
        return self.lane(self.area_names.index(area), near[0])

    def describe(self) -> dict[str, Any]:
        """Give the protocol, the geometry and each option as it applies, in `evaluate`'s spelling."""
        return {
            "protocol": self.protocol.name,
            "iou_type": self.geometry.name,
            "iou_thrs": self.iou_thrs,
            "max_dets": [None if limit == NO_LIMIT else limit for limit in self.max_dets],
            "area_ranges": dict(zip(self.area_names, self.area_ranges, strict=True)),
            **self.geometry.parameters,
            **{name: self.options.get(name) for name in self.protocol.options},
            **({} if self.similarity is None else {"similarity": self.similarity.name}),
            "image_ids": self.image_ids,
            "category_ids": self.category_ids,
            "class_agnostic": self.class_agnostic,
            "category_map": self.category_map,
        }
