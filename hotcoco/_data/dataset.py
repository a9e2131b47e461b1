"""What every reader gives, and what it is told."""

import abc
import math
import numbers
import typing
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from hotcoco._data.arrays import BOX_FORMATS, BoxFormat, read_boxes
from hotcoco._data.table import DictTable, Record, Table
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath

if TYPE_CHECKING:
    from hotcoco._data.batch_fields import BatchFields

DATASET_NAME = "the dataset"
RESULTS_NAME = "the results"
NOMINAL_SIDE = 1024.0  # A power of two, so that scaling by it changes no IoU.
MATCH_BY = ("id", "name")

Names: TypeAlias = FilePath | Sequence[str] | Mapping[Any, str]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Ground truth or predictions, from any format. `hotcoco.io.read` and `from_frame` make one.

    Attributes
    ----------
    name : str
        Where it came from, as messages show it.
    annotations : object
        The objects or detections, in a private form. `len` counts them, and `hotcoco.io.to_coco` lists them.
    images, categories : dict
        COCO's records by id. Predictions have them only where their source lists its own.
    lists_all_categories, lists_all_images : bool
        False where a category or an image without objects may be missing.
    has_scores : bool
        Whether these are predictions.
    has_ids : bool
        False where images are known only by their files' names.
    counts_classes : bool
        True where a class has no id of its own, only a name or a number from 0.
    is_joined : bool
        True of predictions that have been given their ground truth's images and classes.
    in_pixels : bool
        False where the source gives fractions of the image, and the sizes are unknown. Every image then counts as a
        square of 1024 pixels.
    defaults : dict
        Options of `hotcoco.evaluate` that the files state, such as `sigmas`.
    """

    name: str
    annotations: Table
    images: Mapping[Any, Record]
    categories: Mapping[Any, Record]
    lists_all_categories: bool = True
    _: KW_ONLY
    lists_all_images: bool = True
    has_scores: bool = False
    has_ids: bool = True
    counts_classes: bool = False
    is_joined: bool = False
    in_pixels: bool = True
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.annotations)

    def __repr__(self) -> str:
        images, classes = self.images or self.annotations.images.ids, self.categories or self.annotations.categories.ids
        rows = "detections" if self.has_scores else "objects"
        return f"<Dataset {self.name!r}, images: {len(images)}, classes: {len(classes)}, {rows}: {len(self)}>"


class ShapeFormat(typing.Protocol):
    """What a reader needs to know of the geometry that is scored."""

    name: typing.ClassVar[str]
    batch_key: typing.ClassVar[str]
    is_scale_free: typing.ClassVar[bool]

    def fields(self, *, is_truth: bool) -> Sequence[str]: ...
    def from_batch(self, image: "BatchFields", count: int) -> dict[str, Any]: ...


class AnyShape:
    """Stands for the geometry where a dataset is read before anyone knows what will be scored."""

    name: typing.ClassVar[str] = "any"
    batch_key: typing.ClassVar[str] = "boxes"
    is_scale_free: typing.ClassVar[bool] = True

    def fields(self, *, is_truth: bool) -> Sequence[str]:
        return ["obb", "bbox", "segmentation"]

    def from_batch(self, image: "BatchFields", count: int) -> dict[str, Any]:
        return {"bbox": image.read("boxes", read_boxes, count, image.box_format)}


@dataclass(frozen=True)
class ReadOptions:
    """What a run will ask of its inputs, and what the user has said about their form."""

    geometry: ShapeFormat
    annotation_fields: Sequence[str] = ("iscrowd",)  # What the protocol reads of an object, besides shape and area.
    image_ids: Sequence[Any] | None = None  # A reader may leave out the annotations of other images.
    has_category_map: bool = False  # Then the predictions keep their own labels.
    _: KW_ONLY  # What follows are the user's options, by their public names.
    gt_format: str | None = None  # A key of READERS. None is whichever fits.
    dt_format: str | None = None
    box_format: BoxFormat = "xyxy"  # Of arrays.
    target_box_format: BoxFormat | None = None
    mask_threshold: float | None = None
    images: FilePath | None = None  # A folder of images, for their sizes.
    names: Names | None = None  # The classes in the order of their numbers.
    split: str | None = None
    match_by: str | None = None  # None is by id where both sides have ids.
    score_second: bool = False  # Of YOLO's predictions.
    image_labels: FilePath | None = None  # Open Images' verified labels.

    def __post_init__(self) -> None:
        if self.match_by not in (None, *MATCH_BY):
            raise InputError(f"match_by must be one of {', '.join(MATCH_BY)}, not {self.match_by!r}")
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

    @property
    def keeps_everything(self) -> bool:
        return isinstance(self.geometry, AnyShape)

    def wants(self, field: str) -> bool:
        """Say whether the run may read a field, on either side."""
        return field in self.fields(is_truth=True)


class Reader(abc.ABC):
    """One format. Its tables have COCO's fields. It leaves its source unchanged."""

    @abc.abstractmethod
    def accepts(self, source: object, *, is_truth: bool) -> bool:
        """Say, at little cost, whether the source looks like this format."""

    @abc.abstractmethod
    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        """Read objects, with all their images and categories."""

    @abc.abstractmethod
    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        """Read detections. Those with ids or names of their own are joined to the ground truth afterwards."""

    def holds_predictions(self, source: Any, options: ReadOptions) -> bool:
        """Say whether a source that nobody has named a side for has scores."""
        return False

    def read(self, source: Any, options: ReadOptions) -> Dataset:
        """Read one dataset by itself: as predictions if it has scores, and otherwise as ground truth."""
        if self.holds_predictions(source, options):
            return self.predictions(source, no_ground_truth(), options)
        return self.ground_truth(source, options)


def no_ground_truth() -> Dataset:
    return Dataset("no ground truth", DictTable("no ground truth", ()), {}, {}, lists_all_images=False)
