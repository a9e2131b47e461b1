"""`YTVOS` and `YTVOSeval`, from the fork of pycocotools that scores YouTube-VIS: videos for images, and tracks."""

import copy
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import coco, cocoeval
from hotcoco import mask as maskUtils
from hotcoco._compat import accumulate, one_cell, stages
from hotcoco._compat.dialect import Dialect, ignore_crowd
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import has_fast_path, is_overridden
from hotcoco._compat.params import CocoParams, as_collection, copy_of, require_iou_type, sorted_distinct
from hotcoco._core.cells import group_by_cell
from hotcoco._core.selection import Selection
from hotcoco._data import results
from hotcoco._data.annotations import to_rle
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.table import Categorical, Column, DictTable, Record
from hotcoco._data.tracks import Tracks, mean_area, misfit_with_videos, tracks_of
from hotcoco._geometry.skeletons import person_sigmas
from hotcoco._geometry.tracks import track_ious
from hotcoco._kernels.compat.one_cell import best_first, match_record
from hotcoco._kernels.io.coco_json import TEXT_PADDING
from hotcoco._kernels.io.outlines import parse_header
from hotcoco._kernels.masks.mask_ops import compress, measure
from hotcoco._protocols.youtube_vis import AREA_RANGES
from hotcoco._utils.errors import warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco.io.internal import name_of, parse_json, read_bytes, require_dataset

__all__ = ["YTVOS", "Params", "YTVOSeval", "maskUtils"]


@collection_paused()
def _opened(source: Any, name: str) -> tuple[str, Any]:
    if not isinstance(source, str | os.PathLike):
        return name, source
    contents = read_bytes(source)
    try:
        return name_of(source), parse_header(contents + bytes(TEXT_PADDING))
    except ValueError:  # It is not strict JSON in UTF-8.
        return name_of(source), parse_json(name_of(source), contents)


def _as_objects(tracks: Iterable[Record]) -> list[Record]:
    """Copy tracks with COCO's names for their video and their area, which the engine reads."""
    return [{**track, "image_id": track["video_id"], "area": track.get("avg_area")} for track in tracks]


@collection_paused()
def _measured(tracks: Iterable[Record], name: str, videos: dict[Any, Record], *, quietly: bool) -> Tracks:
    """Read the masks, and unless `quietly`, warn of what the fork scores in silence."""
    table = DictTable(name, _as_objects(tracks))
    rows = np.arange(len(table), dtype=np.int32)
    found = tracks_of(table, rows, lambda: videos, quietly=quietly)
    if not quietly and (misfit := misfit_with_videos(found, table, rows, lambda: videos)):
        warn(f"{misfit}. YTVOSeval leaves such frames out of the IoU, where hotcoco.evaluate refuses them.")
    return found


class YTVOS:
    """A dataset of videos, or results on one. `anns`, `vids` and `cats` map ids to the dicts of `dataset`."""

    # These read only `dataset`, `anns` and `cats`.
    getCatIds: Any = coco.COCO.getCatIds
    loadCats: Any = coco.COCO.loadCats
    loadAnns: Any = coco.COCO.loadAnns

    @raises_builtins
    def __init__(self, annotation_file: FilePath | Record | None = None) -> None:
        self.dataset: Record = {}
        self.anns: dict[Any, Record] = {}
        self.cats: dict[Any, Record] = {}
        self.vids: dict[Any, Record] = {}
        self.vidToAnns: dict[Any, list[Record]] = defaultdict(list)
        self.catToVids: dict[Any, list[Any]] = defaultdict(list)
        if annotation_file is None:
            return
        print("loading annotations into memory...")
        started = time.time()
        self.dataset = require_dataset(*_opened(annotation_file, DATASET_NAME))
        print(f"Done (t={time.time() - started:0.2f}s)")
        self.createIndex()

    def createIndex(self) -> None:
        """Build the look-up tables anew from `dataset`."""
        print("creating index...")
        tracks = self.dataset.get("annotations") or ()
        self.anns = {track["id"]: track for track in tracks}
        self.vids = {video["id"]: video for video in self.dataset.get("videos", ())}
        self.cats = {category["id"]: category for category in self.dataset.get("categories", ())}
        self.vidToAnns, self.catToVids = defaultdict(list), defaultdict(list)
        for track in tracks:
            self.vidToAnns[track["video_id"]].append(track)
            if "categories" in self.dataset:
                self.catToVids[track["category_id"]].append(track["video_id"])
        print("index created!")

    def info(self) -> None:
        """Print the dataset's `info`."""
        for key, value in self.dataset["info"].items():
            print(f"{key}: {value}")

    def getAnnIds(self, vidIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None) -> list[Any]:
        """List the ids of the tracks that pass every filter given. `areaRng` is for `avg_area`."""
        vidIds, catIds = as_collection(vidIds), as_collection(catIds)
        if len(vidIds):
            tracks = list(itertools.chain.from_iterable(self.vidToAnns.get(each, ()) for each in vidIds))
        else:
            tracks = self.dataset["annotations"]
        if len(catIds):
            wanted = set(catIds)
            tracks = [track for track in tracks if track["category_id"] in wanted]
        if len(areaRng):
            tracks = [track for track in tracks if areaRng[0] < track["avg_area"] < areaRng[1]]
        if iscrowd is not None:
            tracks = [track for track in tracks if track["iscrowd"] == iscrowd]
        return [track["id"] for track in tracks]

    def getVidIds(self, vidIds: Any = (), catIds: Any = ()) -> list[Any]:
        """List the ids of those videos that show all of these categories."""
        as_images: Any = SimpleNamespace(imgs=self.vids, catToImgs=self.catToVids)
        return coco.COCO.getImgIds(as_images, vidIds, catIds)

    def loadVids(self, ids: Any = ()) -> Any:
        """Look videos up."""
        return coco._look_up(self.vids, ids)

    @raises_builtins
    def loadRes(self, resFile: FilePath | list[Record]) -> "YTVOS":
        """Load results on this dataset. The dicts get `id`, `areas`, `avg_area`, `iscrowd` and `bboxes`."""
        loaded = YTVOS()
        loaded.dataset["videos"] = list(self.dataset["videos"])
        print("Loading and preparing results...")
        started = time.time()
        name, tracks = _opened(resFile, RESULTS_NAME)
        results.require_list(name, tracks)
        known = set(self.getVidIds())
        for stray in [track["video_id"] for track in tracks if track["video_id"] not in known][:1]:
            raise AssertionError(f"Results do not correspond to current coco set: it has no video {stray!r}")
        if not tracks or "segmentations" in tracks[0]:
            loaded.dataset["categories"] = copy.deepcopy(self.dataset["categories"])
            _add_derived_fields(tracks, _measured(tracks, name, self.vids, quietly=True))
        print(f"DONE (t={time.time() - started:0.2f}s)")
        loaded.dataset["annotations"] = tracks
        loaded.createIndex()
        return loaded

    @has_fast_path
    def annToRLE(self, ann: Record, frameId: int) -> maskUtils.RLE:
        """Give a track's mask in one frame as a compressed RLE. `frameId` counts from 0."""
        return to_rle({"segmentation": ann["segmentations"][frameId], "image_id": ann["video_id"]}, lambda: self.vids)

    def annToMask(self, ann: Record, frameId: int) -> NDArray[np.uint8]:
        """Give a track's mask in one frame as pixels."""
        return maskUtils.decode(self.annToRLE(ann, frameId))


def _add_derived_fields(tracks: list[Record], found: Tracks) -> None:
    measured = np.empty((len(found.areas), 4))
    measure(found.masks, 0, len(measured), None, measured)
    areas: list[Any] = list(found.areas)
    boxes: list[Any] = list(measured)
    for entry in np.flatnonzero(~found.has_mask).tolist():
        areas[entry] = boxes[entry] = None
    spans = itertools.pairwise(found.start.tolist())
    for number, (track, (first, end)) in enumerate(zip(tracks, spans, strict=True), 1):
        track["areas"] = areas[first:end]
        given = track.setdefault("bboxes", [])
        if len(given) < end - first:
            given += boxes[first + len(given) : end]
        track.update(id=number, avg_area=mean_area(track["areas"]), iscrowd=0)


class Params(cocoeval.Params):
    """pycocotools' parameters, with `vidIds` for `imgIds`, and larger ranges of area."""

    vidIds: Any

    def setDetParams(self) -> None:
        super().setDetParams()
        self._rename_ids()
        self.areaRng[1:] = map(list, AREA_RANGES.values())

    def setKpParams(self) -> None:
        super().setKpParams()
        self._rename_ids()
        del self.kpt_oks_sigmas

    def _rename_ids(self) -> None:
        self.__dict__ = {"vidIds": [], **vars(self)}  # First, as in the fork.
        self.vidIds = vars(self).pop("imgIds")


def _in_coco_spelling(params: Any) -> CocoParams:
    return SimpleNamespace(**vars(params) | {"imgIds": params.vidIds, "kpt_oks_sigmas": person_sigmas()})


class VideoDialect(Dialect):
    """Cells of a video and a category, which `computeIoU` compares one by one, since each takes long."""

    match_method = "evaluateVid"

    @property
    def params(self) -> CocoParams:
        return _in_coco_spelling(self.evaluator.params)

    def prepare(self) -> None:
        params = self.evaluator.params
        filters = {"catIds": params.catIds} if params.useCats else {}
        gts, dts = (each.loadAnns(each.getAnnIds(vidIds=params.vidIds, **filters)) for each in self.datasets)
        if params.iouType == "segm":
            _convert_masks(gts, self.datasets[0], DATASET_NAME)
            _convert_masks(dts, self.datasets[1], RESULTS_NAME)
        for gt in gts:
            ignore_crowd(gt)
            if params.iouType == "keypoints":
                gt["ignore"] = gt["num_keypoints"] == 0 or gt["ignore"]
        self.evaluator._gts, self.evaluator._dts = _by_cell(gts), _by_cell(dts)

    def as_scored(self, selection: Selection, *, is_truth: bool) -> Selection:
        table = selection.table
        videos = getattr(self.datasets[0], "vids", {})
        video_ids = Column.of_objects([table.record(row)["video_id"] for row in range(len(table))])
        table = table.replaced(image_id=Categorical.of(video_ids), area=table.column("avg_area"))
        return selection._replace(table=table, images=lambda: videos)

    @staticmethod
    def translate_records(records: list[Record | None]) -> None:
        records[:] = [record and _of_a_video(record) for record in records]


def _of_a_video(record: Record) -> Record:
    video_id = record.pop("image_id")
    return {"video_id": video_id, **record}


def _area_of(track: Record, _: object) -> Any:
    return track["avg_area"]


def _by_cell(tracks: list[Record]) -> dict[tuple[Any, Any], list[Record]]:
    cells = defaultdict(list)
    for track in tracks:
        cells[track["video_id"], track["category_id"]].append(track)
    return cells


def _convert_masks(tracks: list[Record], dataset: Any, name: str) -> None:
    """Replace polygons and plain counts by compressed RLEs, and give each track its `avg_area`."""
    if is_overridden(dataset, "annToRLE"):
        for track in tracks:
            frames = track["segmentations"]
            frames[:] = [shape and dataset.annToRLE(track, index) for index, shape in enumerate(frames)]
    found = _measured(tracks, name, getattr(dataset, "vids", {}), quietly=False)
    entries, owners = found.masks.uncompressed_rows(), found.owners()
    for entry, rle in zip(entries, compress(found.masks, entries), strict=True):
        tracks[owners[entry]]["segmentations"][entry - found.start[owners[entry]]] = rle
    for track in tracks:
        track["avg_area"] = mean_area(track["areas"])


class YTVOSeval(cocoeval.COCOeval):
    """Scores tracks of masks. As in the fork, the records are in `evalImgs`, and `evalVids` stays empty."""

    _hotcoco_dialect = VideoDialect
    params: Params

    def __init__(self, cocoGt: Any = None, cocoDt: Any = None, iouType: str = "segm") -> None:
        super().__init__(None, cocoDt, iouType)
        self.cocoGt, self.params = cocoGt, Params(iouType)
        self.evalVids: Any = defaultdict(list)
        if cocoGt is not None:
            self.params.vidIds = sorted(cocoGt.getVidIds())
            self.params.catIds = sorted(cocoGt.getCatIds())

    @raises_builtins
    def _prepare(self) -> None:
        """Sort the chosen tracks into `_gts` and `_dts`, turn their masks into RLEs, and give them `avg_area`."""
        VideoDialect(self).prepare()
        self.evalVids = defaultdict(list)
        self.eval = {}

    def evaluate(self) -> None:
        """Match results with objects in each video and category."""
        started, params = time.time(), self.params
        print("Running per image evaluation...")
        if params.useSegm is not None:
            params.iouType = "segm" if params.useSegm == 1 else "bbox"
            print(f"useSegm (deprecated) is not None. Running {params.iouType} evaluation")
        print(f"Evaluate annotation type *{params.iouType}*")
        params.vidIds = sorted_distinct(params.vidIds)
        if params.useCats:
            params.catIds = sorted_distinct(params.catIds)
        params.maxDets = sorted(params.maxDets)
        self._prepare()
        require_iou_type(params.iouType)
        stages.run(VideoDialect(self))
        self._paramsEval = copy_of(self.params)
        print(f"DONE (t={time.time() - started:0.2f}s).")

    def _cell(self, video_id: Any, category_id: Any) -> tuple[list[Record], list[Record]]:
        return one_cell.pooled(self, video_id, [category_id] if self.params.useCats else self.params.catIds)

    @raises_builtins
    def computeIoU(self, vidId: Any, catId: Any) -> Any:
        """Give a row for each result, best first, and a column for each object. `[]` if the cell has neither."""
        gts, dts = self._cell(vidId, catId)
        if not (gts or dts):
            return []
        if self.params.iouType != "segm":
            raise ValueError(f"YTVOSeval compares only masks, so iouType must be 'segm', not {self.params.iouType!r}")
        dts = best_first(dts, self.params.maxDets[-1])
        if not (gts and dts):
            return np.zeros((len(dts), len(gts)))
        gt_cells, dt_cells = (np.zeros(len(side), np.int32) for side in (gts, dts))
        cells = group_by_cell((gt_cells, gt_cells), (dt_cells, dt_cells), None, (1, 1), len(dts))
        gt, dt = _measured(gts, DATASET_NAME, {}, quietly=True), _measured(dts, RESULTS_NAME, {}, quietly=True)
        values = track_ious(cells, gt, dt, 0.0, bytearray(1))
        return values.reshape(len(gts), len(dts)).T.copy()

    def computeOks(self, imgId: Any, catId: Any) -> Any:
        """Compare one cell's keypoints by OKS, with `avg_area` as each object's area."""
        gts, dts = (_as_objects(side[imgId, catId]) for side in (self._gts, self._dts))
        shown = SimpleNamespace(params=_in_coco_spelling(self.params), cocoGt=self.cocoGt, cocoDt=self.cocoDt)
        return one_cell.keypoint_similarity(gts, dts, shown)

    @has_fast_path
    def evaluateVid(self, vidId: Any, catId: Any, aRng: Any, maxDet: int) -> Record | None:
        """Match one cell on `ious`, for one range of area. None if the cell is empty."""
        gts, dts = self._cell(vidId, catId)
        if not (gts or dts):
            return None
        shown_gts, shown_dts = _as_objects(gts), _as_objects(dts)
        ious, thresholds = self.ious[vidId, catId], self.params.iouThrs
        record = match_record(shown_gts, shown_dts, ious, thresholds, vidId, catId, aRng, maxDet, _area_of, None)
        for gt, shown in zip(gts, shown_gts, strict=True):
            gt["_ignore"] = shown["_ignore"]
        return _of_a_video(record)

    def accumulate(self, p: Any = None) -> None:
        """Turn the matches into precision and recall, in `eval`. `p` says what to accumulate, if not `params`."""
        print("Accumulating evaluation results...")
        started, dialect = time.time(), VideoDialect(self)
        if not self._paramsEval:
            raise AttributeError("Please run evaluate() first: there is nothing to accumulate")
        params = self.params if p is None else p
        if params.useCats != 1:
            params.catIds = [-1]
        wanted = _in_coco_spelling(params)
        curves = accumulate.curves_of(dialect, wanted, _in_coco_spelling(self._paramsEval))
        known = {"params": params, "counts": accumulate.counts_of(wanted), "date": accumulate.timestamp()}
        self.eval = known | curves._asdict()
        print(f"DONE (t={time.time() - started:0.2f}s).")
