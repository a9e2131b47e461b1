"""What `loadRes` does to results: checking them, and deriving `id`, `area` and the rest.

The first result decides what kind they all are. The derived fields are either written into the
dicts, or added as columns while nobody has seen a dict.
"""

import collections
import enum
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hotcoco._data.fields import BOX_FORM, KEYPOINTS_FORM, is_empty, misshapen
from hotcoco._data.table import Column, DictTable, Table
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.io.derived_fields import DerivedFields, keypoint_boxes
from hotcoco._kernels.masks import mask_ops
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import CONVERSION_ERRORS, InputMismatchError, InputTypeError, input_error, with_context
from hotcoco._utils.gc import collection_paused
from hotcoco._utils.memory import counting, to_fill, zeros
from hotcoco._utils.parallel import map_ranges

SomeTable = TypeVar("SomeTable", bound=Table)

_MASKS_PER_MILLISECOND = 1000


class ResultKind(enum.Enum):
    """Named by the field that the others are derived from."""

    CAPTION = "caption"
    BOX = "bbox"
    MASK = "segmentation"
    KEYPOINTS = "keypoints"
    UNKNOWN = None


_KIND_BY_FIELD = {kind.value: kind for kind in ResultKind}


def kind_of(table: Table) -> ResultKind:
    first = table.record(0)
    if not hasattr(first, "keys"):
        raise InputTypeError(f"{table.describe(0)} is a {type(first).__name__}, not an object with named fields")
    for field, kind in _KIND_BY_FIELD.items():
        if field in first and not (kind is ResultKind.BOX and is_empty(first["bbox"])):
            return kind
    return ResultKind.UNKNOWN


def require_list(name: str, results: Any) -> None:
    if isinstance(results, list | tuple):
        return
    cause = f"it is a {type(results).__name__}"
    if isinstance(results, Mapping):
        lists = [key for key, value in results.items() if isinstance(value, list) and key != "bbox"]
        if "images" in results and "annotations" in results:
            cause = "it is a whole dataset. Pass its 'annotations' list, or are the two files swapped?"
        elif "image_id" in results:
            cause = "it is a single result. Put it in a list"
        elif lists:
            cause = f"the results seem to be wrapped in an object. Pass the list under {lists[0]!r}"
    raise InputMismatchError(f"results in not an array of objects: {name}: {cause}")


def require_known_images(table: Table, known: Collection[Any], dataset: str = "coco") -> None:
    unknown = [image for image in table.images.ids if image not in known]
    if not unknown:
        return
    raise InputMismatchError(
        f"Results do not correspond to current {dataset} set: "
        f"{table.describe(table.images.first_row_of(unknown[0]))} has "
        f"image_id {unknown[0]!r}, which the ground truth lacks{id_type_mismatch_note(unknown[0], known)}. "
        f"Unknown images: {len(unknown)} of {len(table.images.ids)}."
    )


def id_type_mismatch_note(label: Any, known: Collection[Any]) -> str:
    """Make a remark for an id that is known only as another type, such as "1" for 1."""
    for twin in known:
        if str(twin) == str(label):
            return f": it has {twin!r}, of type {type(twin).__name__}, so convert the ids from {type(label).__name__}"
    return ""


def add_derived_fields(
    table: DictTable, *, quietly: bool = False, kind: ResultKind | None = None, with_iscrowd: bool = True
) -> None:
    """Write the derived fields into the dicts. `quietly` is for results that have had their warnings."""
    kind, completion = kind or kind_of(table), DerivedFields(table.records, with_iscrowd)
    measures = measure_masks(table, _rles_of(table), quietly) if kind is ResultKind.MASK else None
    try:
        with collection_paused():
            if measures is not None:
                completion.from_masks(*measures)
            elif kind is ResultKind.BOX:
                completion.from_boxes()
            elif kind is ResultKind.KEYPOINTS:
                completion.from_keypoints()
            elif kind is ResultKind.CAPTION:
                for number, result in enumerate(table.records, 1):
                    result["id"] = number
    except CONVERSION_ERRORS as error:
        row, field = completion.row, str(kind.value)
        if field not in table.record(row):
            raise table.missing(row, field) from None
        if kind is ResultKind.BOX or kind is ResultKind.KEYPOINTS:
            form = BOX_FORM if kind is ResultKind.BOX else KEYPOINTS_FORM
            malformed = input_error(error, misshapen(table, row, field, form))
            malformed.is_malformed_shape = True
            raise malformed from None
        raise with_context(error, table.describe(row)) from None


def _rles_of(table: DictTable) -> Masks:
    masks = Masks(len(table), table.describe)
    for row, result in enumerate(table.records):
        if "segmentation" not in result:
            raise table.missing(row, "segmentation")
        try:
            masks.set_rle(row, result["segmentation"], False)
        except CONVERSION_ERRORS as error:
            raise with_context(error, f"{table.describe(row)}, segmentation") from None
    return masks


def measure_masks(table: Table, masks: Masks, quietly: bool = False) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    areas, boxes = np.empty(len(table), np.uint32), np.empty((len(table), 4))
    map_ranges(
        lambda first, last, _: mask_ops.measure(masks, first, last, areas, boxes),
        np.arange(len(table) + 1),
        _MASKS_PER_MILLISECOND,
    )
    if not quietly:
        masks.give_warnings()
    return areas, boxes


def _derived(values: NDArray[Any], kind: Kind) -> Column:
    """Make a column whose kinds take no memory."""
    return Column(values, np.ndarray(len(values), np.uint8, bytes([kind]), strides=(0,)))


def numbered(table: SomeTable, id_type: DTypeLike = np.float64) -> SomeTable:
    """Number the results from 1, in their order."""
    return table.replaced(id=_derived(counting(1, len(table), id_type), Kind.INTEGER))


def with_derived_columns(table: SomeTable, id_type: DTypeLike = np.float64) -> SomeTable | None:
    """Add the derived fields as columns. None unless they come from plain numbers."""
    table, kind = numbered(table, id_type), kind_of(table)
    derive = {ResultKind.BOX: _from_boxes, ResultKind.MASK: _from_masks, ResultKind.KEYPOINTS: _from_keypoints}
    with np.errstate(all="ignore"):
        columns = derive[kind](table) if kind in derive else None
    if columns is None:
        return None
    if kind is not ResultKind.KEYPOINTS:
        columns["iscrowd"] = _derived(zeros(len(table)), Kind.INTEGER)
    table = table.replaced(**columns)
    table.boxes_stand_for_masks, table.masks_are_checked = kind is ResultKind.BOX, kind is ResultKind.MASK
    return table


def _from_boxes(table: Table) -> dict[str, Column] | None:
    boxes = table.column("bbox")
    if not boxes.is_plain():
        return None
    return {"area": _derived(np.multiply(boxes.values[:, 2], boxes.values[:, 3], out=to_fill(len(table))), Kind.FLOAT)}


def _from_masks(table: Table) -> dict[str, Column] | None:
    masks = Masks(len(table), table.describe)
    no_sizes: dict[int, None] = collections.defaultdict(lambda: None)  # Results cannot be polygons.
    try:
        if table.set_masks(masks, np.arange(len(table), dtype=np.int32), no_sizes):
            return None
    except CONVERSION_ERRORS:
        return None
    areas, tight = measure_masks(table, masks)
    given = table.column("bbox")
    absent = given.kinds == int(Kind.ABSENT)
    boxes = Column(
        np.where(absent[:, None], tight, given.values), np.where(absent, np.uint8(Kind.NUMERIC), given.kinds)
    )
    return {"area": Column.of(areas.astype(np.float64), Kind.NUMERIC), "bbox": boxes}


def _from_keypoints(table: Table) -> dict[str, Column] | None:
    keypoints = table.column("keypoints")
    if not keypoints.is_plain() or keypoints.values.shape[1] < 2:
        return None
    boxes = keypoint_boxes(keypoints.values)
    return {"area": Column.of(boxes[:, 2] * boxes[:, 3], Kind.NUMERIC), "bbox": Column.of(boxes, Kind.NUMERIC)}
