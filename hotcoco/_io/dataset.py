"""What every reader gives, and what it is told."""

import abc
import math
import numbers
import typing
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from hotcoco._io.arrays import BOX_FORMATS, BoxFormat
from hotcoco._io.table import Record, Table
from hotcoco._utils.errors import InputError

if TYPE_CHECKING:
    from hotcoco._io.batches import BatchFields

DATASET_NAME = "the dataset"
RESULTS_NAME = "the results"


@dataclass(frozen=True)
class Dataset:
    """Ground truth, or predictions. Those have images and categories only where their source lists its own."""

    name: str  # For messages.
    annotations: Table
    images: Mapping[Any, Record]
    categories: Mapping[Any, Record]
    lists_all_categories: bool = True  # False where they are just those that its annotations have.


class ShapeFormat(typing.Protocol):
    """What a reader needs to know of the geometry that is scored."""

    name: typing.ClassVar[str]
    batch_key: typing.ClassVar[str]

    def fields(self, *, is_truth: bool) -> Sequence[str]: ...
    def from_batch(self, image: "BatchFields", count: int) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ReadOptions:
    """What a run will ask of its inputs, and what the user has said about their form."""

    geometry: ShapeFormat
    annotation_fields: Sequence[str] = ("iscrowd",)  # What the protocol reads of an object, besides shape and area.
    image_ids: Sequence[Any] | None = None  # A reader may leave out the annotations of other images.
    _: KW_ONLY  # What follows are the user's options, by their public names.
    gt_format: str | None = None  # A key of READERS. None is whichever fits.
    dt_format: str | None = None
    box_format: BoxFormat = "xyxy"  # Of arrays.
    target_box_format: BoxFormat | None = None
    mask_threshold: float | None = None

    def __post_init__(self) -> None:
        for name, value in {"box_format": self.box_format, "target_box_format": self.box_format_of(True)}.items():
            if value not in BOX_FORMATS:
                raise InputError(f"{name} must be one of {', '.join(BOX_FORMATS)}, not {value!r}")
        threshold = self.mask_threshold
        if threshold is not None and (not isinstance(threshold, numbers.Real) or not math.isfinite(threshold)):
            raise InputError(f"mask_threshold must be a number or None, not {threshold!r}")

    def box_format_of(self, is_truth: bool) -> BoxFormat:
        return self.target_box_format if is_truth and self.target_box_format is not None else self.box_format

    def fields(self, *, is_truth: bool) -> list[str]:
        """Name all the fields that the run reads, so that they can be loaded in one pass."""
        own = ["id", "area", *self.annotation_fields] if is_truth else ["id", "area", "score"]
        return ["image_id", "category_id", *own, *self.geometry.fields(is_truth=is_truth)]


class Reader(abc.ABC):
    """One format. Its tables have COCO's fields, in pixels. It leaves its source unchanged."""

    @abc.abstractmethod
    def accepts(self, source: object, *, is_truth: bool) -> bool:
        """Say, at little cost, whether the source looks like this format."""

    @abc.abstractmethod
    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        """Read objects, with all their images and categories."""

    @abc.abstractmethod
    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        """Read detections, with the ground truth's ids for their images."""
