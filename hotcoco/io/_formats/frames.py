"""Data frames with a row for each object or detection: pandas, Polars and Arrow."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.array_table import ArrayTable
from hotcoco._data.arrays import BOX_FORMATS, BoxFormat, read_boxes
from hotcoco._data.dataset import ClassKey, Dataset, ImageKey, ReadOptions, Role
from hotcoco._data.results import with_derived_columns
from hotcoco._data.table import Categorical, Column, Record, sorted_ids
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.io._format import Reader, adapted
from hotcoco.io._formats import building
from hotcoco.io._formats.building import Floats
from hotcoco.io._names import with_names

_NAME = "the data frame"
# A column's name is compared in lower case, without spaces and underscores. The first that is there counts.
_IMAGE_ID, _FILE_NAME = ("imageid",), ("filename", "image", "imagename", "imagepath", "file", "path")
_CLASS_ID = ("categoryid", "classid", "label", "class", "category", "cls")
_CLASS_NAME = ("categoryname", "classname", "labelname", "name", "category", "class", "label")
_SCORE = ("score", "confidence", "conf")
_CORNERS = (("x", "y"), ("left", "top"), ("xmin", "ymin"), ("x1", "y1"))
_CENTRES = (("cx", "cy"), ("xcenter", "ycenter"), ("centerx", "centery"))
_SIZES = (("w", "h"), ("width", "height"))
_BOXES: dict[tuple[str, ...], BoxFormat] = {
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    **{(*corner, *size): "xywh" for corner in _CORNERS for size in _SIZES},
    **{(*centre, *size): "cxcywh" for centre in _CENTRES for size in _SIZES},
}
_FLAGS = ("iscrowd", "difficult", "ignore", "is_group_of")


class FrameReader(Reader):
    def accepts(self, source: object, *, is_truth: bool) -> bool:
        return True

    def ground_truth(self, source: Any, options: ReadOptions) -> Dataset:
        return with_names(from_frame(source, options, has_scores=False), options.names)

    def predictions(self, source: Any, gt: Dataset, options: ReadOptions) -> Dataset:
        return with_names(from_frame(source, options, has_scores=True), options.names)

    def read(self, source: Any, options: ReadOptions) -> Dataset:
        return with_names(from_frame(source, options, has_scores=None), options.names)


@dataclasses.dataclass(frozen=True)
class _Frame:
    """Some rows of a frame, with its columns by their plain names."""

    frame: Any
    keys: Mapping[str, Any]
    rows: NDArray[np.intp]

    def first_of(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self.keys), None)

    def locate(self, row: int) -> str:
        return f"{_NAME}, row {self.rows[row]}"

    def array(self, name: str) -> NDArray[Any]:
        return np.asarray(self.frame[self.keys[name]])[self.rows]

    def objects(self, name: str) -> list[Any]:
        column = self.frame[self.keys[name]]
        values = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
        return [None if _is_missing(values[row]) else _as_lists(values[row]) for row in self.rows.tolist()]

    def is_missing(self, name: str) -> NDArray[np.bool_]:
        values = self.array(name)
        if values.dtype == object:
            return np.fromiter(map(_is_missing, values), bool, len(values))
        return np.asarray((values != values).reshape(len(values), -1).all(axis=1) if len(values) else values, bool)

    def numbers(self, name: str, width: int | None = None) -> Floats:
        """Read a finite number from each row, or a list of them."""
        values, shape = self.array(name), (len(self.rows),) if width is None else (len(self.rows), width)
        numbers = _as_floats(values, shape)
        if numbers is None:
            row = next(row for row in range(len(values)) if _as_floats(values[row : row + 1], (1, *shape[1:])) is None)
            form = "a finite number" if width is None else f"{width} finite numbers"
            raise InputError(f"{self.locate(row)}: {self.keys[name]!r} is {str(values[row])[:60]!r}, not {form}")
        return numbers

    def labels(self, name: str) -> Categorical:
        if (is_missing := self.is_missing(name)).any():
            raise InputError(f"{self.locate(int(is_missing.argmax()))}: {self.keys[name]!r} is empty")
        try:
            labels = building.labelled(self.array(name).tolist())
        except TypeError:
            raise InputTypeError(f"{_NAME}: {self.keys[name]!r} must hold one number or string in each row") from None
        return labels.renamed(lambda each: int(each) if isinstance(each, float) and each % 1 == 0 else each)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def _as_lists(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_lists(each) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return list(map(_as_lists, value)) if value.dtype == object else value.tolist()
    return value


def _as_floats(values: NDArray[Any], shape: tuple[int, ...]) -> Floats | None:
    try:
        numbers = np.array(values.tolist() if values.dtype == object else values, np.float64)
    except (TypeError, ValueError):
        return None
    return (
        numbers.reshape(shape) if not len(values) or (numbers.shape == shape and np.isfinite(numbers).all()) else None
    )


def _plain(name: object) -> str:
    return str(name).lower().replace("_", "").replace(" ", "")


def from_frame(
    source: Any,
    options: ReadOptions,
    has_scores: bool | None,
    columns: Mapping[str, Any] | None = None,
    box_format: BoxFormat | None = None,
) -> Dataset:
    """Read a frame. `columns` gives the frame's own name for a standard one, and `box_format` is that of `bbox`."""
    frame = _opened(source, columns or {})
    image_key, class_key = frame.first_of(_IMAGE_ID + _FILE_NAME), frame.first_of(_CLASS_ID + _CLASS_NAME)
    score_key = frame.first_of(_SCORE)
    has_scores = score_key is not None if has_scores is None else has_scores
    needed = {"'image_id' or 'file_name'": image_key, "'category_id' or 'label'": class_key}
    for wanted, key in (needed | ({"'score'": score_key} if has_scores else {})).items():
        if key is None:
            raise InputError(f"{_NAME} has no column {wanted}. It has {list(frame.keys.values())}")
    assert image_key is not None and class_key is not None
    has_ids, box_keys = image_key in _IMAGE_ID, next((keys for keys in _BOXES if frame.keys.keys() >= set(keys)), ())
    images = _images(frame, image_key, has_size=not {"width", "height"} & set(box_keys))
    # A row with neither a class nor a shape stands for an image without objects.
    shape_key = frame.first_of((*box_keys, "bbox", "box", "obb", "segmentation", "keypoints"))
    if shape_key is None:
        raise InputError(
            f"{_NAME} has no boxes: give it a column 'bbox', or 'xmin', 'ymin', 'xmax' and 'ymax', or 'x', 'y', "
            f"'width' and 'height'. It has {list(frame.keys.values())}"
        )
    frame = dataclasses.replace(
        frame, rows=np.flatnonzero(~(frame.is_missing(class_key) & frame.is_missing(shape_key)))
    )
    fields = _shapes(frame, box_keys, box_format, options.box_format_of(not has_scores))
    fields |= {"score": building.floats(frame.numbers(score_key))} if has_scores and score_key else _own_fields(frame)
    classes = frame.labels(class_key)
    table = ArrayTable(_NAME, frame.labels(image_key), classes, fields, frame.locate)
    if has_scores and len(table) and "area" not in fields:
        table = with_derived_columns(table) or table
    names = _class_names(frame, classes)
    categories = {each: {"id": each} for each in sorted_ids(classes.ids)}
    categories |= {each: {"id": each, "name": name} for each, name in names.items()}
    return Dataset(
        _NAME,
        table,
        images,
        categories,
        False,
        lists_all_images=False,
        role=Role.PREDICTIONS if has_scores else Role.TRUTH,
        image_key=ImageKey.ID if has_ids else ImageKey.PATH,
        class_key=ClassKey.LABEL,
    )


def _opened(source: Any, columns: Mapping[str, Any]) -> _Frame:
    if not hasattr(type(source), "columns") or not hasattr(type(source), "__len__"):
        hint = ". Call its collect() first" * hasattr(source, "collect")
        raise InputTypeError(f"expected a pandas, Polars or Arrow table, not a {type(source).__name__}{hint}")
    given = list(source.column_names if hasattr(type(source), "column_names") else source.columns)
    for name in columns.values():
        if name not in given:
            raise InputError(f"columns names {name!r}, which {_NAME} lacks. It has {given}")
    if len(set(given)) < len(given):
        raise InputError(f"{_NAME} has two columns of one name: {given}")
    keys = {_plain(name): name for name in reversed(given) if name not in columns.values()}
    keys = dict(reversed(keys.items())) | {_plain(standard): name for standard, name in columns.items()}
    return _Frame(source, keys, np.arange(len(source)))


def _first_of_each(frame: _Frame, labels: Categorical) -> _Frame:
    return dataclasses.replace(frame, rows=frame.rows[np.unique(labels.codes, return_index=True)[1]])


def _images(frame: _Frame, key: str, *, has_size: bool) -> dict[Any, Record]:
    labels = frame.labels(key)
    first = _first_of_each(frame, labels)
    keys = {"file_name": frame.first_of(_FILE_NAME)}
    keys |= {side: frame.first_of((f"image{side}", f"img{side}", *[side] * has_size)) for side in ("width", "height")}
    values = {field: first.array(name).tolist() for field, name in keys.items() if name is not None}
    return {
        each: {"id": each} | {field: found[at] for field, found in values.items() if not _is_missing(found[at])}
        for at, each in enumerate(labels.ids)
    }


def _class_names(frame: _Frame, classes: Categorical) -> dict[Any, str]:
    first = _first_of_each(frame, classes)
    for key in filter(frame.keys.__contains__, _CLASS_NAME):
        names = first.array(key).tolist()
        if all(isinstance(name, str) for name in names):
            return dict(zip(classes.ids, names, strict=True))
    return {}


def _shapes(frame: _Frame, keys: tuple[str, ...], given: BoxFormat | None, usual: BoxFormat) -> dict[str, Column]:
    """Read the shapes. A column `bbox` is COCO's, and a column `box` is as the arrays of a model are."""
    fields: dict[str, Column] = {}
    count = len(frame.rows)
    if given is not None and given not in BOX_FORMATS:
        raise InputError(f"box_format must be one of {', '.join(BOX_FORMATS)}, not {given!r}")
    if key := frame.first_of(("bbox", "box")):
        form = given or ("xywh" if key == "bbox" else usual)
        fields = building.box_columns(read_boxes(frame.numbers(key, 4), count, form))
    elif keys:
        form = given if given and keys[0] == "x" else _BOXES[keys]
        fields = building.box_columns(read_boxes(np.stack(list(map(frame.numbers, keys)), axis=1), count, form))
    if "obb" in frame.keys:
        fields["obb"] = building.floats(frame.numbers("obb", 8))
        fields.pop("area", None)
    if "keypoints" in frame.keys and count:
        fields["keypoints"] = building.floats(frame.numbers("keypoints", np.size(frame.array("keypoints")[0])))
    if "segmentation" in frame.keys:
        fields |= building.columns_of(
            [{"segmentation": each} for each in frame.objects("segmentation")], ["segmentation"]
        )
    return fields


def _own_fields(frame: _Frame) -> dict[str, Column]:
    """Read what only ground truth has. An empty flag is not set."""
    fields = {"area": building.floats(frame.numbers("area"))} if "area" in frame.keys else {}
    for field in (*_FLAGS, "num_keypoints", "id"):
        if (key := _plain(field)) in frame.keys and (field != "id" or frame.array(key).dtype.kind in "iu"):
            values, is_set = np.zeros(len(frame.rows)), ~frame.is_missing(key)
            values[is_set] = dataclasses.replace(frame, rows=frame.rows[is_set]).numbers(key)
            fields[field] = building.flags(values)
    return fields


FORMAT = adapted(FrameReader(), None, ["box_format", "target_box_format"])
