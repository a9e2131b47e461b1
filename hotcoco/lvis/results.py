"""`LVISResults`, in the shape of `lvis.results`."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import has_fast_path, is_overridden
from hotcoco._compat.lvis import sources
from hotcoco._compat.sources import Source, open_results
from hotcoco._data.dataset import RESULTS_NAME
from hotcoco._data.table import Record
from hotcoco._protocols.federated import DETECTIONS_PER_IMAGE
from hotcoco._utils.files import FilePath
from hotcoco.io.internal import Scan
from hotcoco.lvis.lvis import LVIS, install, open_dataset

__all__ = ["LVISResults"]


class LVISResults(LVIS):
    """Results on a dataset.

    Those that are kept get `id`, `area`, and `segmentation` or `bbox` where they lack it.

    Parameters
    ----------
    lvis_gt : LVIS, path or dict
        The ground truth.
    results : path or list of dict
        A JSON file, or its parsed contents.
    max_dets : int, default 300
        How many of its best results each image keeps, or all if it is negative.
    """

    @raises_builtins
    def __init__(
        self,
        lvis_gt: LVIS | FilePath | dict[str, Any],
        results: FilePath | Sequence[Record],
        max_dets: int = DETECTIONS_PER_IMAGE,
    ) -> None:
        self.logger = logging.getLogger(__name__)
        self.logger.info("Loading and preparing results.")
        install(self, _load(self, results, _header_of(self, lvis_gt), max_dets))

    @has_fast_path
    def limit_dets_per_image(self, anns: list[Record], max_dets: int) -> list[Record]:
        """Keep each image's best results.

        Parameters
        ----------
        anns : list of dict
            The results.
        max_dets : int
            The limit for each image.

        Returns
        -------
        list of dict
            The results by image. Those of an image over the limit are in order of falling score.
        """
        return sources.within_limit(anns, max_dets)

    def get_top_results(self, img_id: Any, score_thrs: float) -> list[Record]:
        """List an image's confident results.

        Parameters
        ----------
        img_id : int
            The image.
        score_thrs : float
            The score that they must exceed.

        Returns
        -------
        list of dict
            The results.
        """
        return [ann for ann in self.load_anns(self.get_ann_ids(img_ids=[img_id])) if ann["score"] > score_thrs]


def _header_of(results: LVISResults, gt: Any) -> dict[str, Any]:
    if isinstance(gt, LVIS):
        return sources.header_of(gt)
    if not isinstance(gt, str | os.PathLike | dict):
        raise TypeError(f"Unsupported type {type(gt).__name__} of lvis_gt: pass an LVIS or a path")
    dataset = open_dataset(results, gt)
    return dataset.header if isinstance(dataset, Source) else sources.copy_header(dataset)


def _load(results: LVISResults, given: Any, header: dict[str, Any], limit: int) -> Source | dict[str, Any]:
    name = RESULTS_NAME
    if isinstance(given, str | os.PathLike):
        name, given = (name, results._load_json(given)) if is_overridden(results, "_load_json") else open_results(given)
    if isinstance(given, Scan):
        if not is_overridden(results, "limit_dets_per_image") and (
            source := sources.results_from_scan(given, header, limit)
        ):
            return source
        given = given.records()
    return sources.results_from_list(
        name, given, header, lambda anns: results.limit_dets_per_image(anns, limit) if limit >= 0 else anns
    )
