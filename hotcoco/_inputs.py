"""The inputs of `evaluate`, each a path, parsed JSON or a `COCO`, as selections. They are left unchanged."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from hotcoco._compat import sources
from hotcoco._compat.index import pluck
from hotcoco._compat.prepare import Request, prepare_from_coco
from hotcoco._core.instances import fields_read
from hotcoco._core.selection import Selection
from hotcoco._io import results
from hotcoco._io.files import FilePath
from hotcoco._io.scan import Scan
from hotcoco._io.table import DictTable, Record, Table
from hotcoco._options import CategoryMap, relabel
from hotcoco._utils.errors import CONVERSION_ERRORS, input_error, message_of
from hotcoco.coco import COCO

GroundTruthInput: TypeAlias = FilePath | dict[str, Any] | COCO
ResultsInput: TypeAlias = FilePath | Sequence[Record] | COCO


@contextlib.contextmanager
def as_value_errors() -> Iterator[None]:
    """Bad input is a ValueError in new code. It keeps the type that callers of pycocotools catch, too."""
    try:
        yield
    except ValueError:
        raise
    except CONVERSION_ERRORS as error:
        raise input_error(error, message_of(error)) from None


def _is_coco(value: Any) -> bool:
    """Ours or pycocotools'."""
    return hasattr(type(value), "getAnnIds")


def _is_lvis(value: Any) -> bool:
    return hasattr(type(value), "get_ann_ids") and not _is_coco(value)


def sorted_ids(ids: Collection[Any]) -> list[Any]:
    """Numbers come before strings."""
    try:
        return sorted(ids)
    except TypeError:
        return sorted(ids, key=lambda each: (isinstance(each, str), each))


class GroundTruth(NamedTuple):
    name: str
    coco: Any
    images: Collection[Any]
    categories: dict[Any, Record]

    @classmethod
    def open(cls, gt: GroundTruthInput) -> "GroundTruth":
        name = sources.DATASET_NAME
        coco: Any = gt
        gt = coco.dataset if _is_lvis(gt) else gt
        if not _is_coco(gt):
            coco = COCO()
            if isinstance(gt, str | os.PathLike):
                name, dataset = sources.open_dataset(gt)
            else:
                dataset = sources.require_dataset(name, gt)
            _install(coco, name, dataset)
        return cls(name, coco, sources.known_images(coco), {cat["id"]: cat for cat in coco.loadCats(coco.getCatIds())})

    def image_ids(self, chosen: list[Any] | None) -> list[Any]:
        """The images to score, in the order that decides ties."""
        return sorted_ids(self.images if chosen is None else self._known("image_ids", chosen, self.images))

    def category_ids(self, chosen: list[Any] | None, class_agnostic: bool) -> list[Any]:
        """The same for categories. When they are pooled, the order given decides ties, as in `Params`."""
        if chosen is None:
            return sorted_ids(self.categories)
        chosen = self._known("category_ids", chosen, self.categories)
        return chosen if class_agnostic else sorted_ids(chosen)

    def _known(self, option: str, chosen: list[Any], known: Collection[Any]) -> list[Any]:
        for each in chosen:
            if each not in known:
                raise ValueError(
                    f"{option} has {each!r}, which {self.name} lacks{results.id_type_mismatch_note(each, known)}"
                )
        return chosen

    def select(self, image_ids: list[Any], category_ids: list[Any], iou_type: str) -> Selection:
        request, fields = Request(iou_type, image_ids, category_ids, False), fields_read(iou_type, is_truth=True)
        return prepare_from_coco(self.coco, sources.DATASET_NAME, request, fields).selection


def _require_parts(name: str, header: dict[str, Any]) -> None:
    for part in ("images", "annotations", "categories"):
        if part not in header:
            raise ValueError(f"{name} has no {part!r}, so it is not COCO ground truth")
    _require_ids(name, header["images"], "images", "image")
    _require_ids(name, header["categories"], "categories", "category")


def _require_ids(name: str, records: Any, part: str, what: str) -> None:
    ids = pluck(records, "id", f"{name}: {what}") if isinstance(records, Collection) else [None]
    if not {type(None), list, dict}.isdisjoint(map(type, ids)):
        raise ValueError(f"{name}: {part!r} must be a list of objects, each with a number or a string as its 'id'")


def _install(coco: COCO, name: str, dataset: sources.Source | dict[str, Any]) -> None:
    _require_parts(name, dataset.header if isinstance(dataset, sources.Source) else dataset)
    try:
        sources.install_dataset(coco, name, dataset)
    except TypeError:  # The annotations are too many to check beforehand.
        if isinstance(dataset, dict):
            _require_ids(name, dataset["annotations"], "annotations", "annotation")
        raise


def open_results(dt: ResultsInput, gt: GroundTruth, iou_type: str, category_map: CategoryMap | None) -> Table:
    """The results with their derived fields, and with category ids for labels."""
    if _is_coco(dt) or _is_lvis(dt):
        table = _table_of_coco(dt, iou_type)
        results.require_known_images(table, gt.images)
    else:
        name, given = sources.open_results(dt) if isinstance(dt, str | os.PathLike) else (sources.RESULTS_NAME, dt)
        table = _completed(name, given, gt, iou_type)
    if category_map is None:
        return table
    return table.replaced(category_id=table.categories.renamed(functools.partial(relabel, category_map)))


def _table_of_coco(coco: Any, iou_type: str) -> Table:
    if _is_lvis(coco):
        return DictTable(sources.RESULTS_NAME, coco.dataset["annotations"])
    image_ids = sources.annotated_images(coco)
    if not image_ids:
        return DictTable(sources.RESULTS_NAME, [])
    request, fields = Request(iou_type, image_ids, [], False), fields_read(iou_type, is_truth=False)
    return prepare_from_coco(coco, sources.RESULTS_NAME, request, fields).whole


def _completed(name: str, given: Any, gt: GroundTruth, iou_type: str) -> Table:
    if not isinstance(given, Scan):
        results.require_list(name, given)
    table = given.table if isinstance(given, Scan) else DictTable(name, given)
    table.load(field for field in fields_read(iou_type, is_truth=False) if field not in ("id", "area"))
    results.require_known_images(table, gt.images)
    if not len(table):
        return table
    if results.kind_of(table) in (results.ResultKind.CAPTION, results.ResultKind.UNKNOWN):
        raise ValueError(f"{table.describe(0)} has no 'bbox', 'segmentation' or 'keypoints' to score")
    completed = results.with_derived_columns(table)
    if completed is not None:
        return completed
    copies = DictTable(name, given.records() if isinstance(given, Scan) else map(dict, given))
    results.add_derived_fields(copies)
    return copies
