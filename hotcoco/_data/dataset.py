"""What every reader gives, and what it is told."""

import dataclasses
import enum
import math
import numbers
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeAlias

from hotcoco._data.arrays import BOX_FORMATS, BoxFormat, read_boxes
from hotcoco._data.shapes import SHAPE_KINDS
from hotcoco._data.table import Record, Table
from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath

if TYPE_CHECKING:
    from hotcoco._data.batch_fields import BatchFields

DATASET_NAME = "the dataset"
RESULTS_NAME = "the results"
NOMINAL_SIDE = 1024.0  # A power of two, so that scaling by it changes no IoU.
MATCH_BY = ("id", "name")
VIDEO_ID = "video_id"  # The key of an image's record that makes it one frame among others.

Names: TypeAlias = FilePath | Sequence[str] | Mapping[Any, str]


class Role(enum.Enum):
    """Which side of an evaluation a dataset is."""

    TRUTH = "ground truth"
    PREDICTIONS = "predictions"
    JOINED = "joined predictions"  # They have been given their ground truth's images and classes.


class ImageKey(enum.Enum):
    """What the source knows an image by."""

    ID = "id"
    PATH = "path"  # Within the split. It is the record's `file_name`, or else the id, which has no suffix.
    POSITION = "position"  # In a list with an entry for each image. Ground truth may state ids as well.


class ClassKey(enum.Enum):
    """What the source knows a class by."""

    ID = "id"  # COCO's `category_id`.
    NAME = "name"
    INDEX = "index"  # From 0.
    LABEL = "label"  # Whatever the ground truth has as its id, as in a model's arrays.


class Units(enum.Enum):
    PIXELS = "pixels"
    FRACTIONS = "fractions"  # Of the image, which counts as a square of `NOMINAL_SIDE`.


class Origin(NamedTuple):
    """What the source says of itself, besides its images, classes and objects."""

    format: str = ""
    split: str | None = None
    other_splits: tuple[str, ...] = ()  # Those that were not read.
    shape: str | None = None  # The name of a `ShapeKind`, where the files hold one kind.
    defaults: Mapping[str, Any] = {}
    header: Mapping[str, Any] = {}  # The other keys of a COCO file or a data.yaml.
    flaws: Mapping[Any, str] = {}  # By image id, what the format's own tools would not accept in its files.
    result_ids: Any = None  # An array of the results' own ids, in their order. The table numbers them anew.
    box_format: BoxFormat | None = None  # How a table's boxes were read.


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
    role : enum
        Whether it is ground truth or predictions.
    image_key, class_key : enum
        What the source knows an image by (an id, a path or a position), and a class (an id, a name, an index or a
        label). They decide how predictions are joined to ground truth.
    units : enum
        Pixels, or fractions of the image.
    origin : tuple
        What the source says of itself, such as its `format`, the `split` that was read, and the `other_splits`.
    """

    __module__ = "hotcoco.io"

    name: str
    annotations: Table
    images: Mapping[Any, Record]
    categories: Mapping[Any, Record]
    lists_all_categories: bool = True
    _: KW_ONLY
    lists_all_images: bool = True
    role: Role = Role.TRUTH
    image_key: ImageKey = ImageKey.ID
    class_key: ClassKey = ClassKey.ID
    units: Units = Units.PIXELS
    origin: Origin = dataclasses.field(default_factory=Origin)

    @property
    def has_scores(self) -> bool:
        """Whether these are predictions."""
        return self.role is not Role.TRUTH

    @property
    def is_joined(self) -> bool:
        """Whether these are predictions that have been given their ground truth's images and classes."""
        return self.role is Role.JOINED

    @property
    def has_ids(self) -> bool:
        """False where images are known only by their files' names."""
        return self.image_key is not ImageKey.PATH

    @property
    def counts_classes(self) -> bool:
        """True where a class has no id of its own, only a name or a number from 0."""
        return self.class_key in (ClassKey.NAME, ClassKey.INDEX)

    @property
    def in_pixels(self) -> bool:
        """False where the source gives fractions of images of unknown size, which count as 1024 pixels square."""
        return self.units is Units.PIXELS

    @property
    def defaults(self) -> Mapping[str, Any]:
        """The options of `hotcoco.evaluate` that the files state, such as `sigmas`."""
        return self.origin.defaults

    def __len__(self) -> int:
        return len(self.annotations)

    def __repr__(self) -> str:
        images = self.images or self.annotations.images.ids
        classes = self.categories or self.annotations.categories.ids
        rows = "detections" if self.has_scores else "objects"
        return f"<Dataset {self.name!r}, images: {len(images)}, classes: {len(classes)}, {rows}: {len(self)}>"

    def __getstate__(self) -> dict[str, Any]:
        from hotcoco._data.storage import dataset_to_state

        return dataset_to_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from hotcoco._data.storage import dataset_from_state

        vars(self).update(vars(dataset_from_state(state)))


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
        return [kind.field for kind in SHAPE_KINDS.values()]

    def from_batch(self, image: "BatchFields", count: int) -> dict[str, Any]:
        return {"bbox": image.read("boxes", read_boxes, count, image.box_format)}


class ReadingOption(NamedTuple):
    """A keyword of `evaluate` and `io.read` that says how to read. One with a `summary` is also a flag."""

    summary: str | None = None
    metavar: str | None = None  # None makes the flag a switch.
    role: Role | None = None  # The side that it is about, if only one.
    is_general: bool = False  # Otherwise a format must list it among its options.


@dataclass(frozen=True)
class ReadOptions:
    """What a run will ask of its inputs, and what the user has said about their form."""

    geometry: ShapeFormat
    annotation_fields: Sequence[str] = ("iscrowd",)  # What the protocol reads of an object, besides shape and area.
    image_ids: Sequence[Any] | None = None  # A reader may leave out the annotations of other images.
    has_category_map: bool = False  # Then the predictions keep their own labels.
    ignores_classes: bool = False
    has_iou_type: bool = True  # False where the geometry is only the default.
    predictions_are_arrays: bool = False  # Then `box_format` is theirs, and not that of a table of ground truth.
    screen: Callable[[Dataset, Dataset | None], Dataset] | None = None  # The protocol's, with its settings.
    role: Role | None = None  # The side that is being read. None leaves it to the source.
    truth: Dataset | None = None  # What the predictions that are being read are for.
    _: KW_ONLY  # What follows are the user's options, by their public names. None is not given.
    gt_format: Annotated[
        str | None, ReadingOption("the format of GT, if it cannot be detected", "FORMAT", Role.TRUTH, is_general=True)
    ] = None
    dt_format: Annotated[
        str | None, ReadingOption("the same for RESULTS", "FORMAT", Role.PREDICTIONS, is_general=True)
    ] = None
    images: Annotated[
        FilePath | None, ReadingOption("the folder of images, for their sizes and for a report", "DIR", is_general=True)
    ] = None
    names: Annotated[
        Names | None,
        ReadingOption("the classes in order: a name on each line, or a data.yaml", "FILE", is_general=True),
    ] = None
    match_by: Annotated[
        str | None, ReadingOption("join images and classes by id, or by their names", "{id,name}", is_general=True)
    ] = None
    split: Annotated[
        str | None, ReadingOption("which part of the ground truth to read (default: val)", "NAME", Role.TRUTH)
    ] = None
    score_second: Annotated[
        bool | None, ReadingOption("YOLO predictions have their score after the class", role=Role.PREDICTIONS)
    ] = None
    image_labels: Annotated[
        FilePath | None, ReadingOption("Open Images' CSV file of verified labels", "FILE", Role.TRUTH)
    ] = None
    box_format: Annotated[
        BoxFormat | None, ReadingOption("what a table's column of boxes holds (default: xywh)", "{xyxy,xywh,cxcywh}")
    ] = None
    target_box_format: Annotated[BoxFormat | None, ReadingOption(role=Role.TRUTH)] = None
    mask_threshold: Annotated[float | None, ReadingOption(role=Role.PREDICTIONS)] = None

    def __post_init__(self) -> None:
        if self.match_by not in (None, *MATCH_BY):
            raise InputError(f"match_by (--match-by) must be one of {', '.join(MATCH_BY)}, not {self.match_by!r}")
        for name, value in {"box_format": self.box_format, "target_box_format": self.target_box_format}.items():
            if value not in (None, *BOX_FORMATS):
                raise InputError(f"{name} must be one of {', '.join(BOX_FORMATS)}, not {value!r}")
        threshold = self.mask_threshold
        if threshold is not None and (not isinstance(threshold, numbers.Real) or not math.isfinite(threshold)):
            raise InputError(f"mask_threshold must be a number or None, not {threshold!r}")

    @property
    def named_format(self) -> str | None:
        """The format that the user has named for the side that is being read."""
        return self.dt_format if self.role is Role.PREDICTIONS else self.gt_format

    def stated_box_format(self, is_truth: bool) -> BoxFormat | None:
        if is_truth and self.target_box_format is not None:
            return self.target_box_format
        return self.box_format

    def box_format_of(self, is_truth: bool) -> BoxFormat:
        return self.stated_box_format(is_truth) or "xyxy"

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


READING_OPTIONS: dict[str, ReadingOption] = {
    field.name: typing.get_args(field.type)[1] for field in dataclasses.fields(ReadOptions) if field.kw_only
}
