"""faster_coco_eval's `COCO`: pycocotools', with snake-case aliases, integer image ids and a quiet default."""

import copy
import json
import logging
import os
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from hotcoco import coco
from hotcoco._compat import sources
from hotcoco._compat.index import install_index
from hotcoco._compat.lazy import has_fast_path, set_origin
from hotcoco._compat.params import as_collection
from hotcoco._compat.stand_ins import _shared
from hotcoco._compat.stand_ins.faster_coco_eval import mask as maskUtils
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import Record
from hotcoco._kernels.compat.plain_objects import snapshot
from hotcoco._utils.errors import CONVERSION_ERRORS, InputTypeError, with_context
from hotcoco._utils.files import FilePath, write_file
from hotcoco.io.internal import Scan, pluck, read_json, require_dataset

__all__ = ["COCO", "maskUtils"]

logger = logging.getLogger("faster_coco_eval.core.coco")


def alias(name: str) -> Any:
    """Make a second name for an attribute."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


class COCO(coco.COCO):
    """A dataset from a file or a dict. Progress goes to `print_function`."""

    print_function = alias("_print_function")
    img_ann_map, cat_img_map = alias("imgToAnns"), alias("catToImgs")

    def __init__(
        self,
        annotation_file: FilePath | Record | None = None,
        use_deepcopy: bool = False,
        print_function: _shared.Say = logger.debug,
    ) -> None:
        super().__init__()
        self.print_function, self.use_deepcopy, self.annotation_file = print_function, use_deepcopy, annotation_file
        if annotation_file is None:
            return
        print_function("loading annotations into memory...")
        started = time.time()
        dataset: sources.Source | Record
        if isinstance(annotation_file, str | os.PathLike):
            name, dataset = sources.open_dataset(annotation_file)
        else:
            name, dataset = DATASET_NAME, require_dataset(DATASET_NAME, _given(annotation_file, use_deepcopy))
        print_function(f"Done (t={time.time() - started:0.2f}s)")
        coco.fill_and_index(self, sources.install_dataset, name, _with_integer_images(name, dataset), print_function)
        print_function(f"Done (t={time.time() - started:0.2f}s)")

    @has_fast_path
    def createIndex(self) -> None:
        started = time.time()
        self.print_function("creating index...")
        _with_integer_images(DATASET_NAME, self.dataset)
        install_index(self, DATASET_NAME)
        set_origin(self, "")
        self.print_function("index created!")
        self.print_function(f"Done (t={time.time() - started:0.2f}s)")

    def info(self) -> None:
        for key, value in sources.header_of(self)["info"].items():
            self.print_function(f"{key}: {value}")

    @has_fast_path
    def getAnnIds(self, imgIds: Any = None, catIds: Any = None, areaRng: Any = None, iscrowd: Any = None) -> list[Any]:
        return super().getAnnIds(_distinct(imgIds), _distinct(catIds), () if areaRng is None else areaRng, iscrowd)

    @has_fast_path
    def getAnns(self, imgIds: Any = None, catIds: Any = None) -> list[Record]:
        """List the annotations of these images and categories. An empty filter passes all."""
        images, categories = _distinct(imgIds), _distinct(catIds)
        anns = sources.annotations_of(self, images) if images else self.dataset["annotations"]
        return [ann for ann in anns if not categories or ann["category_id"] in categories]

    def getCatIds(self, catNms: Any = None, supNms: Any = None, catIds: Any = None) -> list[Any]:
        filters = {"name": _distinct(catNms), "supercategory": _distinct(supNms), "id": _distinct(catIds)}
        return [
            category["id"]
            for category in sources.header_of(self)["categories"]
            if all(not wanted or category.get(field) in wanted for field, wanted in filters.items())
        ]

    @has_fast_path
    def getImgIds(self, imgIds: Any = None, catIds: Any = None) -> list[Any]:
        return super().getImgIds(_or_none(imgIds), _or_none(catIds))

    @has_fast_path
    def loadAnns(self, ids: Any = None) -> Any:
        return super().loadAnns(_or_none(ids))

    def loadCats(self, ids: Any = None) -> Any:
        return super().loadCats(_or_none(ids))

    def loadImgs(self, ids: Any = None) -> Any:
        return super().loadImgs(_or_none(ids))

    def get_ann_ids(self, img_ids: Any = None, cat_ids: Any = None, area_rng: Any = None, iscrowd: Any = None) -> Any:
        return self.getAnnIds(img_ids, cat_ids, area_rng, iscrowd)

    def get_cat_ids(self, cat_names: Any = None, sup_names: Any = None, cat_ids: Any = None) -> list[Any]:
        return self.getCatIds(cat_names, sup_names, cat_ids)

    def get_img_ids(self, img_ids: Any = None, cat_ids: Any = None) -> list[Any]:
        return self.getImgIds(img_ids, cat_ids)

    def load_anns(self, ids: Any) -> Any:
        return self.loadAnns(ids)

    def load_cats(self, ids: Any) -> Any:
        return self.loadCats(ids)

    def load_imgs(self, ids: Any) -> Any:
        return self.loadImgs(ids)

    @staticmethod
    def load_json(json_file: Any, use_deepcopy: bool = False) -> Any:
        """Parse a file, or copy what is parsed already."""
        return read_json(json_file) if isinstance(json_file, str | os.PathLike) else _given(json_file, use_deepcopy)

    def loadRes(self, resFile: Any, min_score: float = 0.0) -> "COCO":
        """Load results on this dataset, without those that score under `min_score`. There may be none."""
        say = getattr(self, "print_function", logger.debug)  # Programs also call it on pycocotools' COCO.
        say("Loading and preparing results...")
        if isinstance(resFile, str | os.PathLike):
            name, given = sources.open_results(resFile)
        elif isinstance(resFile, np.ndarray):
            name, given = RESULTS_NAME, coco._rows_as_results(resFile, say)
        else:
            name, given = RESULTS_NAME, _given(resFile, getattr(self, "use_deepcopy", False))
        if min_score and isinstance(given, Scan | list):
            given = given.records() if isinstance(given, Scan) else given
            given = [result for result in given if result.get("score", 1) >= min_score]
        results = COCO()
        _shared.load_results(self, name, given, results, say, results.print_function, "Done" if given == [] else "DONE")
        if given == []:
            results.dataset["categories"] = snapshot(sources.header_of(self).get("categories", []))
            results.createIndex()
        return results

    def loadNumpyAnnotations(self, data: Any) -> list[Record]:
        return coco._rows_as_results(data, self.print_function)

    def to_dict(self, separate_fn: bool = False) -> Record:
        """Copy the dataset from the index. `separate_fn` moves missed objects to categories of their own."""
        categories, anns = ([dict(each) for each in table.values()] for table in (self.cats, self.anns))
        if separate_fn:
            shift = max(self.cats)
            categories += [each | {"id": each["id"] + shift, "name": f"{each['name']}_fn"} for each in categories]
            anns = [ann | {"category_id": ann["category_id"] + shift} if ann.get("fn") else ann for ann in anns]
        info = {"description": "Created from faster-coco-eval"}
        return {"info": info, "images": list(self.imgs.values()), "annotations": anns, "categories": categories}

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return iter(self.to_dict().items())

    def dump(self, output_file: FilePath) -> None:
        """Write `to_dict()` as JSON."""
        write_file(output_file, json.dumps(self.to_dict(), ensure_ascii=False, indent=4).encode())


def _given(parsed: object, deep: bool) -> Any:
    if not isinstance(parsed, dict | list | tuple):
        raise InputTypeError(f"type {type(parsed)} is not supported: pass a path, a dict or a list")
    return copy.deepcopy(parsed) if deep else copy.copy(parsed)


def _or_none(values: Any) -> Any:
    return () if values is None else values


def _distinct(values: Any) -> set[Any]:
    return set(as_collection(_or_none(values)))


def _with_integer_images(name: str, dataset: sources.Source | Record) -> sources.Source | Record:
    """Turn image ids such as "7" or NumPy's 7 into Python's integers, in place."""
    if isinstance(dataset, sources.Source):
        ids = [*pluck(dataset.header.get("images", ()), "id", f"{name}: image"), *dataset.image_ids]
        if set(map(type, ids)) <= {int}:
            return dataset
        dataset = dict(dataset.materialize()["dataset"])
    for part, field in (("images", "id"), ("annotations", "image_id")):
        records = dataset.get(part, ())
        ids = pluck(records, field, f"{name}: {part[:-1]}")
        for record, image_id in zip(records, ids, strict=True) if set(map(type, ids)) - {int} else ():
            try:
                record[field] = int(image_id)
            except CONVERSION_ERRORS as error:
                raise with_context(error, f"{name}: faster_coco_eval needs integers for image ids") from error
    return dataset
