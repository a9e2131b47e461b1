"""`COCO`, in the shape of `pycocotools.coco`."""

import functools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask as maskUtils
from hotcoco._compat import sources
from hotcoco._compat.errors import as_builtin, raises_builtins
from hotcoco._compat.index import install_index
from hotcoco._compat.lazy import Lazy, deferred, has_fast_path, is_overridden, origin_of, set_origin, unmaterialized
from hotcoco._compat.params import as_collection, is_array_like
from hotcoco._data.annotations import default_area, to_rle
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import Record, Table
from hotcoco._utils.errors import CONVERSION_ERRORS, warn, with_context
from hotcoco._utils.files import FilePath, download_file
from hotcoco._utils.gc import collection_paused

__all__ = ["COCO", "maskUtils"]

_PATHS = (str, bytes, os.PathLike)
_ROWS_BETWEEN_REPORTS = 1_000_000


_isArrayLike = is_array_like  # Programs import it under pycocotools' name.


def _as_ids(ids: Any) -> Any:
    if isinstance(ids, str) and len(ids) > 1:
        warn(f"a bare string is read as one id for each character, so {ids!r} itself is not found. Pass [{ids!r}].")
    return as_collection(ids)


class COCO(Lazy):
    """A dataset in COCO's format, or results on one, with look-up tables.

    `dataset` is the parsed JSON. `anns`, `imgs` and `cats` map ids to its dicts, `imgToAnns` gives each
    image's annotations, and `catToImgs` the image of each annotation of a category. A file's annotation
    dicts are built when first asked for, and an evaluation does not ask. `getAnnIds` with images and `loadAnns`
    build only those that they find.

    Parameters
    ----------
    annotation_file : path or dict, optional
        The JSON file, or its parsed contents. Without it the dataset is empty.
    """

    dataset: Any = deferred()
    anns: Any = deferred()
    imgs: Any = deferred()
    imgToAnns: Any = deferred()
    catToImgs: Any = deferred()

    @raises_builtins
    def __init__(self, annotation_file: FilePath | dict[str, Any] | None = None) -> None:
        self.dataset, self.anns = {}, {}
        self.cats: dict[Any, Record] = {}
        self.imgs, self.imgToAnns, self.catToImgs = {}, defaultdict(list), defaultdict(list)
        if annotation_file is None:
            return
        print("loading annotations into memory...")
        started = time.time()
        dataset: sources.Source | dict[str, Any]
        if isinstance(annotation_file, dict):
            name, dataset = DATASET_NAME, annotation_file
        else:
            name, dataset = sources.open_dataset(annotation_file)
        print(f"Done (t={time.time() - started:0.2f}s)")
        fill_and_index(self, sources.install_dataset, name, dataset)

    @has_fast_path
    @raises_builtins
    def createIndex(self) -> None:
        """Build the look-up tables anew from `dataset`."""
        print("creating index...")
        install_index(self, DATASET_NAME)
        set_origin(self, "")  # The dataset may no longer be the file's.
        print("index created!")

    def info(self) -> None:
        """Print the dataset's `info`."""
        for key, value in sources.header_of(self)["info"].items():
            print(f"{key}: {value}")

    @has_fast_path
    def getAnnIds(self, imgIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None) -> list[Any]:
        """List the ids of the annotations that pass every filter given.

        Parameters
        ----------
        imgIds, catIds : id or list of ids, optional
            The images and the categories.
        areaRng : (float, float), optional
            The lowest and the highest area, both excluded.
        iscrowd : bool, optional
            Only crowds, or none.

        Returns
        -------
        list
            The ids, image by image.
        """
        imgIds, catIds = _as_ids(imgIds), as_collection(catIds)
        found = sources.annotations_of(self, imgIds) if len(imgIds) else self.dataset["annotations"]
        anns = [ann for ann in found if ann["category_id"] in catIds] if len(catIds) else found
        if len(areaRng):
            anns = [ann for ann in anns if areaRng[0] < _area_of(self, ann) < areaRng[1]]
        if iscrowd is not None:
            anns = [ann for ann in anns if ann.get("iscrowd", 0) == iscrowd]
        return [ann["id"] for ann in anns]

    def getCatIds(self, catNms: Any = (), supNms: Any = (), catIds: Any = ()) -> list[Any]:
        """List the ids of the categories that pass every filter given.

        Parameters
        ----------
        catNms, supNms : list of str, optional
            Their names, and those of their supercategories.
        catIds : id or list of ids, optional
            Their ids.

        Returns
        -------
        list
            The ids, in the dataset's order.
        """
        categories = sources.header_of(self)["categories"]
        for field, given in (("name", catNms), ("supercategory", supNms), ("id", catIds)):
            wanted = as_collection(given)
            if len(wanted):
                categories = [category for category in categories if category[field] in wanted]
                _warn_of_substring(wanted, [category[field] for category in categories])
        return [category["id"] for category in categories]

    @has_fast_path
    def getImgIds(self, imgIds: Any = (), catIds: Any = ()) -> list[Any]:
        """List the ids of the images that pass every filter given.

        Parameters
        ----------
        imgIds : id or list of ids, optional
            The images to choose among.
        catIds : id or list of ids, optional
            Categories that an image must all show.

        Returns
        -------
        list
            The ids.
        """
        imgIds, catIds = _as_ids(imgIds), _as_ids(catIds)
        if not len(imgIds) and not len(catIds):
            return list(self.imgs)
        ids = set(imgIds)
        for position, category in enumerate(catIds):
            if position == 0 and not ids:
                ids = set(self.catToImgs[category])
            else:
                ids &= set(self.catToImgs[category])
        return list(ids)

    @has_fast_path
    def loadAnns(self, ids: Any = ()) -> Any:
        """Look annotations up.

        Parameters
        ----------
        ids : id or list of ids
            Their ids.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        source = unmaterialized(self, "anns", sources.FileSource)
        lent = None if source is None else source.with_ids(list(as_collection(ids)))
        return _look_up(self.anns, ids) if lent is None else lent

    def loadCats(self, ids: Any = ()) -> Any:
        """Look categories up.

        Parameters
        ----------
        ids : id or list of ids
            Their ids.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        return _look_up(self.cats, ids)

    def loadImgs(self, ids: Any = ()) -> Any:
        """Look images up.

        Parameters
        ----------
        ids : id or list of ids
            Their ids.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        return _look_up(self.imgs, ids)

    def showAnns(self, anns: Sequence[Record], draw_bbox: bool = False) -> int | None:
        """Draw masks and keypoints on matplotlib's current axes, or print captions.

        Parameters
        ----------
        anns : list of dict
            The annotations.
        draw_bbox : bool, default False
            Whether to draw their boxes too.

        Returns
        -------
        int or None
            0 if there are no annotations.
        """
        if not len(anns):
            return 0
        if "segmentation" in anns[0] or "keypoints" in anns[0]:
            from hotcoco._compat.drawing import draw_annotations

            draw_annotations(self, anns, draw_bbox)
        elif "caption" in anns[0]:
            for ann in anns:
                print(ann["caption"])
        else:
            raise ValueError("datasetType not supported: the annotations have no segmentation, keypoints or caption")
        return None

    @raises_builtins
    def loadRes(self, resFile: FilePath | Sequence[Record] | NDArray[Any]) -> "COCO":
        """Load results on this dataset.

        The dicts get `id`, `area` and whichever of `bbox`, `segmentation` and `iscrowd` their kind implies.

        Parameters
        ----------
        resFile : path, list of dict or ndarray
            A JSON file, its parsed contents, or rows as for `loadNumpyAnnotations`.

        Returns
        -------
        COCO
            The results, with this dataset's images and categories.
        """
        header = sources.results_header(self)
        print("Loading and preparing results...")
        started = time.time()
        name, given = RESULTS_NAME, resFile
        if isinstance(resFile, _PATHS):
            name, given = sources.open_results(resFile)
        elif isinstance(resFile, np.ndarray):
            given = self.loadNumpyAnnotations(resFile)
        loaded = sources.load_results(self, header, name, given)
        print(f"DONE (t={time.time() - started:0.2f}s)")
        results = COCO()
        fill_and_index(results, sources.install_results, name, loaded)
        return results

    def download(self, tarDir: FilePath | None = None, imgIds: Any = ()) -> int | None:
        """Fetch images from their `coco_url`. Files that are there already stay.

        Parameters
        ----------
        tarDir : path
            The folder to save them in.
        imgIds : list of ids, optional
            The images. By default, all.

        Returns
        -------
        int or None
            -1 if no folder was given.
        """
        if tarDir is None:
            print("Please specify target directory")
            return -1
        images = self.loadImgs(imgIds) if len(imgIds) else list(self.imgs.values())
        os.makedirs(tarDir, exist_ok=True)
        for done, image in enumerate(images):
            started, target = time.time(), os.path.join(tarDir, image["file_name"])
            if not os.path.exists(target):
                download_file(image["coco_url"], target)
            print(f"downloaded {done}/{len(images)} images (t={time.time() - started:0.1f}s)")
        return None

    def loadNumpyAnnotations(self, data: NDArray[Any]) -> list[Record]:
        """Turn an array of detections into result dicts.

        Parameters
        ----------
        data : ndarray
            Rows of `[image_id, x, y, width, height, score, category_id]`.

        Returns
        -------
        list of dict
            A result for each row.
        """
        return _rows_as_results(data, print)

    @has_fast_path
    def annToRLE(self, ann: Record) -> maskUtils.RLE:
        """Turn an annotation's polygons or counts into one compressed RLE.

        Parameters
        ----------
        ann : dict
            An annotation with a `segmentation`.

        Returns
        -------
        dict
            `size` and `counts`.
        """
        try:
            return to_rle(ann, functools.partial(getattr, self, "imgs"))
        except CONVERSION_ERRORS as error:
            raise as_builtin(with_context(error, f"{_describe(self, ann)}, segmentation")) from None

    def annToMask(self, ann: Record) -> NDArray[np.uint8]:
        """Decode an annotation's mask.

        Parameters
        ----------
        ann : dict
            An annotation with a `segmentation`.

        Returns
        -------
        ndarray
            0 and 1, of shape (height, width).
        """
        rle = self.annToRLE(ann)
        try:
            return maskUtils.decode(rle)
        except CONVERSION_ERRORS as error:
            raise as_builtin(with_context(error, f"{_describe(self, ann)}, segmentation")) from None

    def _as_columns(self, fields: Sequence[str]) -> tuple[str, Table | None]:
        """Let `hotcoco.evaluate` read this object without building its dicts."""
        return sources.as_columns(self, fields)

    def _loaded_from(self) -> str:
        """Give the file's path. For other sources it is a name that no file has."""
        return origin_of(self, "")


def _rows_as_results(data: NDArray[Any], say: Callable[[Any], object]) -> list[Record]:
    say("Converting ndarray to lists...")
    if not isinstance(data, np.ndarray):
        raise AssertionError(f"results must be a NumPy array, not a {type(data).__name__}")
    say(data.shape)
    if data.shape[1] != 7:
        raise AssertionError(f"each row is [image_id, x, y, width, height, score, category_id], not {data.shape}")
    for done in range(0, len(data), _ROWS_BETWEEN_REPORTS):
        say(f"{done}/{len(data)}")
    with collection_paused():
        return [
            {"image_id": int(image), "bbox": box, "score": score, "category_id": int(category)}
            for image, *box, score, category in zip(*data.T, strict=True)
        ]


def _describe(coco: COCO, ann: Record) -> str:
    return f"{origin_of(coco, DATASET_NAME)}: annotation {ann.get('id')!r}"


def _area_of(coco: COCO, ann: Record) -> Any:
    area = ann.get("area")
    try:
        return default_area(ann, functools.partial(getattr, coco, "imgs")) if area is None else area
    except CONVERSION_ERRORS as error:
        raise as_builtin(with_context(error, f"{_describe(coco, ann)}, area")) from None


def fill_and_index(
    coco: COCO, install: Any, name: str, dataset: sources.Source | dict[str, Any], say: Callable[[str], object] = print
) -> None:
    if not is_overridden(coco, "createIndex"):
        say("creating index...")
        install(coco, name, dataset)
        say("index created!")
    else:
        coco.dataset = dataset.materialize()["dataset"] if isinstance(dataset, sources.Source) else dataset
        coco.createIndex()


def _look_up(table: Mapping[Any, Record], ids: Any) -> list[Record] | None:
    if isinstance(ids, int | str | np.generic):
        return [table[ids]]
    return [table[each] for each in ids] if is_array_like(ids) else None


def _warn_of_substring(wanted: Any, found: list[Any]) -> None:
    others = [name for name in found if name != wanted] if isinstance(wanted, str) else []
    if others:
        warn(f"a bare string is searched as a container, so {wanted!r} also finds {others[0]!r}. Pass [{wanted!r}].")
