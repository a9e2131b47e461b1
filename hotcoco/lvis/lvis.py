"""`LVIS`, in the shape of `lvis.lvis`."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask
from hotcoco._compat.errors import as_builtin, raises_builtins
from hotcoco._compat.lazy import Lazy, deferred, has_fast_path, is_overridden
from hotcoco._compat.lvis import sources
from hotcoco._compat.sources import Source
from hotcoco._data.annotations import to_rle
from hotcoco._data.dataset import DATASET_NAME
from hotcoco._data.table import Record
from hotcoco._utils.errors import with_context
from hotcoco._utils.files import FilePath, download_file
from hotcoco.io.internal import read_json, require_dataset

__all__ = ["LVIS"]


class LVIS(Lazy):
    """A dataset in LVIS's format, with look-up tables.

    `dataset` is the parsed JSON. `anns`, `imgs` and `cats` map ids to its dicts, `img_ann_map` gives each
    image's annotations, and `cat_img_map` the image of each annotation of a category. A file's annotation
    dicts are built when first asked for, and an evaluation does not ask.

    Parameters
    ----------
    annotation_path : path or dict
        The JSON file, or its parsed contents.
    """

    dataset: Any = deferred()
    anns: Any = deferred()
    img_ann_map: Any = deferred()
    cat_img_map: Any = deferred()
    cats: dict[Any, Record]
    imgs: dict[Any, Record]

    @raises_builtins
    def __init__(self, annotation_path: FilePath | dict[str, Any]) -> None:
        self.logger = logging.getLogger(__name__)
        self.logger.info("Loading annotations.")
        install(self, open_dataset(self, annotation_path))

    @has_fast_path
    def _load_json(self, path: FilePath) -> Any:
        return read_json(path)

    @has_fast_path
    @raises_builtins
    def _create_index(self) -> None:
        """Build the look-up tables anew from `dataset`."""
        sources.create_index(self)

    @has_fast_path
    def get_ann_ids(
        self,
        img_ids: Iterable[Any] | None = None,
        cat_ids: Iterable[Any] | None = None,
        area_rng: Sequence[float] | None = None,
    ) -> list[Any]:
        """List the ids of the annotations that pass every filter given.

        Parameters
        ----------
        img_ids, cat_ids : list of ids, optional
            The images and the categories.
        area_rng : (float, float), optional
            The lowest and the highest area, both excluded. With `cat_ids` it defaults to `[0, inf]`, which leaves out
            empty objects.

        Returns
        -------
        list
            The ids, image by image.
        """
        anns = self.dataset["annotations"] if img_ids is None else sources.annotations_of(self, list(img_ids))
        if cat_ids is not None:
            wanted = set(cat_ids)
            anns = [ann for ann in anns if ann["category_id"] in wanted]
        if area_rng is not None:
            anns = [ann for ann in anns if area_rng[0] < ann["area"] < area_rng[1]]
        elif cat_ids is not None:
            anns = [ann for ann in anns if ann.get("area") is None or 0 < ann["area"] < math.inf]
        return [ann["id"] for ann in anns]

    def get_cat_ids(self) -> list[Any]:
        """List the categories.

        Returns
        -------
        list
            Their ids.
        """
        return list(self.cats)

    def get_img_ids(self) -> list[Any]:
        """List the images.

        Returns
        -------
        list
            Their ids.
        """
        return list(self.imgs)

    @has_fast_path
    def _load_helper(self, _dict: Mapping[Any, Record], ids: Iterable[Any] | None) -> list[Record]:
        return list(_dict.values()) if ids is None else [_dict[each] for each in ids]

    @has_fast_path
    def load_anns(self, ids: Iterable[Any] | None = None) -> list[Record]:
        """Look annotations up.

        Parameters
        ----------
        ids : list of ids, optional
            Their ids. By default, all.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        if ids is not None and not is_overridden(self, "_load_helper"):
            ids = list(ids)
            if (lent := sources.lend(self, ids)) is not None:
                return lent
        return self._load_helper(self.anns, ids)

    def load_cats(self, ids: Iterable[Any] | None = None) -> list[Record]:
        """Look categories up.

        Parameters
        ----------
        ids : list of ids, optional
            Their ids. By default, all.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        return self._load_helper(self.cats, ids)

    def load_imgs(self, ids: Iterable[Any] | None = None) -> list[Record]:
        """Look images up.

        Parameters
        ----------
        ids : list of ids, optional
            Their ids. By default, all.

        Returns
        -------
        list of dict
            The dataset's own dicts.
        """
        return self._load_helper(self.imgs, ids)

    def download(self, save_dir: FilePath, img_ids: Iterable[Any] | None = None) -> None:
        """Fetch images from their `coco_url`. Files that are there already stay.

        Parameters
        ----------
        save_dir : path
            The folder to save them in.
        img_ids : list of ids, optional
            The images. By default, all.
        """
        images = self.load_imgs(img_ids)
        os.makedirs(save_dir, exist_ok=True)
        for image in images:
            target = os.path.join(save_dir, image["coco_url"].rpartition("/")[2])
            if not os.path.exists(target):
                download_file(image["coco_url"], target)

    @has_fast_path
    def ann_to_rle(self, ann: Record) -> mask.RLE:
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
            return to_rle(ann, lambda: self.imgs)
        except (LookupError, TypeError, ValueError) as error:
            raise as_builtin(with_context(error, f"annotation {ann.get('id')!r}, segmentation")) from None

    def ann_to_mask(self, ann: Record) -> NDArray[np.uint8]:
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
        return mask.decode(self.ann_to_rle(ann))


def open_dataset(lvis: LVIS, given: FilePath | dict[str, Any]) -> Source | dict[str, Any]:
    if isinstance(given, dict):
        return given
    if not is_overridden(lvis, "_load_json"):
        return sources.open_dataset(given)
    return require_dataset(DATASET_NAME, lvis._load_json(given))


def install(lvis: LVIS, dataset: Source | dict[str, Any]) -> None:
    if isinstance(dataset, Source) and not is_overridden(lvis, "_create_index"):
        sources.defer_index(lvis, dataset)
    else:
        lvis.dataset = dataset.materialize()["dataset"] if isinstance(dataset, Source) else dataset
        lvis._create_index()
