"""How to evaluate: a benchmark's rules as records, and the settings that hold them and that they are given."""

import dataclasses
import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._core.curves import Scores
from hotcoco._core.geometry import Geometry
from hotcoco._core.instances import Instances
from hotcoco._core.match_table import MatchTable
from hotcoco._core.options import CategoryMap, Option
from hotcoco._core.selection import Selection, category_id
from hotcoco._core.summary import SummaryRow
from hotcoco._core.user_similarity import UserSimilarity
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Record
from hotcoco._kernels.matching.greedy import MatchRule
from hotcoco._utils.errors import InputError

NO_LIMIT = 2**31 - 1
LARGEST_AREA = 1e10  # Where the ranges of COCO and LVIS end.
USUAL_THRESHOLD = 0.5
_THRESHOLD_TOLERANCE = 1e-6  # A threshold may have passed through float32.


class Selector(NamedTuple):
    """Which objects and detections take part, and which of them are ignored."""

    prepare: Callable[[Selection, Selection, "Settings"], tuple[Instances, Instances]]
    annotation_fields: tuple[str, ...] = ("iscrowd",)  # What `prepare` reads of an object, besides shape and area.
    image_fields: tuple[str, ...] = ()  # What it reads of an image. If there are any, streaming needs `gt`.
    expand: Callable[[Dataset, "Settings"], Dataset] | None = None
    """Spells out what the whole ground truth means under these rules, before any images or categories are chosen."""
    screen: Callable[[Dataset, Dataset | None, "Settings"], Dataset] | None = None
    """Leaves out of the ground truth, as it is read, the images that the benchmark's own program would not load."""


class Per(enum.Enum):
    """Whose detections a limit counts."""

    CELL = enum.auto()  # Those of one category in one image.
    IMAGE = enum.auto()
    CATEGORY = enum.auto()  # In all images, so one image's matches depend on the others.


class Limit(NamedTuple):
    """How the largest of `max_dets` applies."""

    per: Per = Per.CELL
    rises: bool = False  # Unless the user has set it, it is at least the most objects that an image has.


def reaching(thresholds: Sequence[float]) -> NDArray[np.float64]:
    return np.array(thresholds, np.float64)


def exceeding(thresholds: Sequence[float]) -> NDArray[np.float64]:
    return np.nextafter(reaching(thresholds), np.inf)


class Matcher(NamedTuple):
    """How detections take objects."""

    rule: MatchRule = MatchRule.COCO_RULE
    least_matching: Callable[[Sequence[float]], NDArray[np.float64]] = reaching
    """Gives the lowest similarity that matches at each threshold."""
    ties_in_input_order: bool = False  # Otherwise tied scores rank by image first.


class Envelope(NamedTuple):
    """AP as a weighted sum of the precision envelope at some ascending recalls. Without any, it is the exact area."""

    recalls: Sequence[float] = ()
    weights: Sequence[float] = ()

    @classmethod
    def mean_at(cls, recalls: Iterable[float]) -> "Envelope":
        points = tuple(map(float, recalls))
        return cls(points, (1 / len(points),) * len(points))


@dataclasses.dataclass(frozen=True)
class Integrator:
    """How matches become AP and recall."""

    integrate: Callable[[MatchTable, "Settings"], Scores]
    envelope: Envelope | None = None  # What `integrate` amounts to, if that can be said. It makes resampling fast.
    without_tail: "Integrator | None" = None  # If the curve goes on past the last detection, the same without that.


class Summary(NamedTuple):
    """Which scores are reported, and how."""

    rows: Callable[["Settings"], Sequence[SummaryRow]]
    format: Callable[["Settings", Sequence[tuple[SummaryRow, float]], Iterable[tuple[str, float]]], str]
    """Makes the printed table, from the rows' scores and each class's name and AP."""
    notes: Callable[["Settings", Instances, Sequence[Record]], list[str]] | None = None
    """Says why these saved detections may not give the number that the benchmark's own program printed."""


class Protocol(NamedTuple):
    """A benchmark's rules. Make a variant with `_replace`."""

    name: str
    selector: Selector
    limit: Limit
    matcher: Matcher
    integrator: Integrator
    summary: Summary
    defaults: Mapping[str, Any] = {}  # Of the options. Where `max_dets` is one, only the largest limit has a meaning.
    geometries: Mapping[str, type[Geometry[Any]]] | None = None  # Those that it allows, its default first. None is all.
    options: Mapping[str, Option] = {}  # Its own. Their values are in `Settings.options`.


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
    keeps_accidents: bool = False
    """Set by the drop-ins alone: a NaN matches, a match with id 0 is lost, and an impossible area stands."""

    @property
    def ties_in_input_order(self) -> bool:
        return self.protocol.matcher.ties_in_input_order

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

    def integrate(self, table: MatchTable) -> Scores:
        return self.protocol.integrator.integrate(table, self)

    def with_category_ids(self, categories: Mapping[Any, Record]) -> "Settings":
        """Replace the names of categories in the options by their ids."""
        chosen, labels = self.category_ids, self.category_map
        if chosen is not None:
            chosen = list(dict.fromkeys(category_id(each, categories) for each in chosen))
        if isinstance(labels, Mapping):
            labels = {label: category_id(each, categories) for label, each in labels.items()}
        elif labels is not None:
            labels = [category_id(each, categories) for each in labels]
        return self._replace(category_ids=chosen, category_map=labels)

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
