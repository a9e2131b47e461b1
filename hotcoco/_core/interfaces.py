"""The two parts that plug into the engine: a kind of shape, and a benchmark's rules."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.annotations import default_areas
from hotcoco._kernels.matching.greedy import MatchRule

if TYPE_CHECKING:
    from hotcoco._core.cells import Cells
    from hotcoco._core.curves import Scores
    from hotcoco._core.instances import Instances
    from hotcoco._core.match_table import MatchTable
    from hotcoco._core.options import Option
    from hotcoco._core.selection import Selection
    from hotcoco._core.settings import Settings
    from hotcoco._core.summary import SummaryRow
    from hotcoco._data.batch_fields import BatchFields
    from hotcoco._data.dataset import Dataset
    from hotcoco._data.fields import RowSelector
    from hotcoco._data.shapes import ShapeKind
    from hotcoco._data.table import Column, Record, Rows

Shapes = TypeVar("Shapes")


class Geometry(abc.ABC, Generic[Shapes]):
    """A kind of shape, and how similar two are. `Shapes` holds one for each row of a table.

    The constructor takes each of `options` as a keyword, and keeps it in the attribute of that name.
    """

    name: ClassVar[str]  # The `iou_type`.
    kind: ClassVar[ShapeKind]
    similarity_name: ClassVar[str] = "IoU"
    batch_key: ClassVar[str]  # Where an image's dict of arrays has its shapes.
    options: ClassVar[Mapping[str, Option]] = {}
    defaults: ClassVar[Mapping[str, Any]] = {}  # Of the general options, where this geometry calls for others.
    pairs_per_millisecond: ClassVar[int] = 50_000  # On one core. It decides how the work is shared out.
    is_scale_free: ClassVar[bool] = False  # Whether stretching an axis leaves the similarity as it is.
    approximates: ClassVar[type | None] = None  # The geometry from which this one differs only by rounding.
    compares_pooled: ClassVar[bool] = True  # False where the reference matches nothing once categories are ignored.
    recall_by_threshold: ClassVar[bool] = False  # Whether the table has AR50 and AR75, not an AR for each limit.

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each of `options`, with which the constructor makes this geometry again."""
        return {name: getattr(self, name) for name in self.options}

    @abc.abstractmethod
    def fields(self, *, is_truth: bool) -> Sequence[str]:
        """Name the annotations' fields that this geometry reads. The first holds the shape."""

    @abc.abstractmethod
    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Shapes:
        """Read the selected rows' shapes. Only the `compared` ones share a cell with the other side."""

    @abc.abstractmethod
    def columns(self, shapes: Shapes, rows: Rows) -> dict[str, Column]:
        """Copy some shapes into columns, from which `read` gives them back. Pickles hold these."""

    @abc.abstractmethod
    def from_batch(self, image: BatchFields, count: int) -> dict[str, Any]:
        """Turn the shapes in one image's dict of arrays into fields, each with `count` values."""

    @abc.abstractmethod
    def compare(self, cells: Cells, gt: Instances, dt: Instances, floor: float, stop: bytearray) -> NDArray[np.float64]:
        """Give the similarity of every pair in these cells, in the order of `cells.pair_start`.

        A pair that cannot reach `floor` may get 0. This runs on several threads, and may end once `stop[0]` is set.
        """

    def as_scored(self, dt: Selection) -> Selection:
        """Change the detections before any protocol sees them, where this kind of shape has rules of its own."""
        return dt

    def plain(self, shapes: Shapes, rows: Rows) -> Any:
        """Copy some shapes into the form that a user's similarity function gets: an array, or a list of objects."""
        column = self.columns(shapes, rows)[self.kind.field]
        return column.values if column.objects is None else column.objects.tolist()

    def missing_areas(self, selection: Selection, rows: list[int]) -> Iterable[float]:
        """Give the areas of rows that state none."""
        return default_areas(selection.table, rows, selection.images)

    def unscorable(self, gt: Selection, wanted: RowSelector) -> NDArray[np.bool_]:
        """Flag the objects that nothing can be compared with, and that therefore do not count."""
        return np.zeros(len(gt.table), bool)

    def needs_area_of_ignored(self) -> bool:
        """Say whether the similarity depends on an object's area, so that an ignored one needs it too."""
        return False

    def coordinates(self, shapes: Shapes) -> NDArray[np.float64] | None:
        """Give a row of numbers for each shape, for the checks to look at, if shapes are such rows."""
        return None

    def give_warnings(self, shapes: Shapes) -> None:
        """Warn of what comparing has found."""


class Matcher(NamedTuple):
    """How detections take ground truths."""

    rule: MatchRule = MatchRule.COCO_RULE
    is_strict: bool = False  # A similarity must exceed the threshold, not just reach it.
    threshold_type: type[np.floating[Any]] = np.float64  # Thresholds are rounded to it.
    ties_in_input_order: bool = False  # Otherwise tied scores rank by image first.
    ids_mark_matches: bool = False  # In pycocotools' records 0 means no match, so a match with id 0 is lost.
    caps_thresholds: bool = False  # pycocotools takes any threshold above 1 as 1.

    def least_matching(self, thresholds: Sequence[float]) -> NDArray[np.float64]:
        """Give the lowest similarity that matches at each threshold."""
        rounded = np.array(thresholds, self.threshold_type).astype(np.float64)
        return np.nextafter(rounded, np.inf) if self.is_strict else rounded


@dataclass(frozen=True)
class Protocol:
    """A benchmark's rules. Make a variant with `dataclasses.replace`."""

    name: str
    prepare: Callable[[Selection, Selection, Settings], tuple[Instances, Instances]]
    """Decides which objects and detections take part, and which are ignored."""
    integrate: Callable[[MatchTable, Settings], Scores]
    rows: Callable[[Settings], Sequence[SummaryRow]]
    format: Callable[[Settings, Sequence[tuple[SummaryRow, float]], Iterable[tuple[str, float]]], str]
    """Makes the printed table, from the rows' scores and each class's name and AP."""
    matcher: Matcher = field(default_factory=Matcher)
    defaults: Mapping[str, Any] = field(default_factory=dict)  # Of the options, in `evaluate`'s spelling.
    annotation_fields: tuple[str, ...] = ("iscrowd",)  # What `prepare` reads of an object, besides shape and area.
    image_fields: tuple[str, ...] = ()  # What it reads of an image. If there are any, streaming needs `gt`.
    geometries: Mapping[str, type[Geometry[Any]]] | None = None  # Those that it allows, its default first. None is all.
    options: Mapping[str, Option] = field(default_factory=dict)  # Its own. Their values are in `Settings.options`.
    expand: Callable[[Dataset, Settings], Dataset] = lambda truth, settings: truth
    """Adds to the whole ground truth what it implies, before any images or categories are chosen."""
    limit: Callable[[Selection, Settings], Selection] = lambda dt, settings: dt
    """Cuts the detections before `prepare`, where `max_dets` limits more than one image and category."""
    ramps_down: bool = False  # Past the last detection, `integrate` takes the curve to (1, 0), not straight down.
    remarks: Callable[[Settings, Instances, Sequence[Record]], list[str]] = lambda settings, dt, images: []
    """Says why these saved detections may not give the number that the benchmark's own program printed."""
    of_version: Callable[[str], Protocol] | None = None  # Gives the rules that `NAME@VERSION` stands for.
    has_one_limit: bool = False  # Only the largest of `max_dets` has a meaning.
    streamable: bool = True  # False where one image's matches depend on the other images.
