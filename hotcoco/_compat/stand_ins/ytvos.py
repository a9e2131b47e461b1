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
from hotcoco._compat import accumulate, one_cell, stages, track_sources
from hotcoco._compat.dialect import Dialect, ignore_crowd
from hotcoco._compat.errors import raises_builtins
from hotcoco._compat.lazy import Lazy, building, defer, deferred, has_fast_path, is_overridden, origin_of, set_origin
from hotcoco._compat.params import CocoParams, as_collection, begin_evaluation, copy_of, require_iou_type
from hotcoco._compat.sources import header_of
from hotcoco._compat.track_sources import PreparedTracks, TrackSource, index_of, unseen_tracks
from hotcoco._core.cells import Cells, group_by_cell
from hotcoco._core.selection import Selection
from hotcoco._core.settings import Settings
from hotcoco._data import results
from hotcoco._data.annotations import to_rle
from hotcoco._data.dataset import DATASET_NAME, RESULTS_NAME
from hotcoco._data.fields import RowSelector
from hotcoco._data.table import Categorical, Column, DictTable, Record, Table
from hotcoco._data.tracks import PackedFrames, Tracks, mean_area, misfit_with_videos, tracks_of
from hotcoco._geometry.skeletons import person_sigmas
from hotcoco._geometry.tracks import MaskTracks, track_ious
from hotcoco._kernels.compat.one_cell import best_first, match_record
from hotcoco._kernels.masks.mask_ops import compress
from hotcoco._protocols.youtube_vis import AREA_RANGES
from hotcoco._utils.errors import warn
from hotcoco._utils.files import FilePath
from hotcoco._utils.gc import collection_paused
from hotcoco.io.internal import require_dataset, video_tracks

__all__ = ["YTVOS", "Params", "YTVOSeval", "maskUtils"]

_PATHS = (str, os.PathLike)
_LAZY_DICT: property = vars(Lazy)["__dict__"]
_ATTRIBUTES = ("dataset", "anns", "cats", "vids", "vidToAnns", "catToVids")


def _as_objects(tracks: Iterable[Record]) -> list[Record]:
    """Copy tracks with COCO's names for their video and their area, which the engine reads."""
    return [{**track, "image_id": track["video_id"], "area": track.get("avg_area")} for track in tracks]


@collection_paused()
def _measured(tracks: Iterable[Record], name: str, videos: dict[Any, Record]) -> Tracks:
    table = DictTable(name, _as_objects(tracks))
    return tracks_of(table, np.arange(len(table), dtype=np.int32), lambda: videos, quietly=True)


class YTVOS(Lazy):
    """A dataset of videos, or results on one. `anns`, `vids` and `cats` map ids to the dicts of `dataset`."""

    dataset: Any = deferred()
    anns: Any = deferred()
    vidToAnns: Any = deferred()
    catToVids: Any = deferred()

    # These read only `dataset`, `anns` and `cats`.
    getCatIds: Any = coco.COCO.getCatIds
    loadCats: Any = coco.COCO.loadCats
    loadAnns: Any = coco.COCO.loadAnns

    @raises_builtins
    def __init__(self, annotation_file: FilePath | Record | None = None) -> None:
        self.dataset, self.anns = {}, {}
        self.cats: dict[Any, Record] = {}
        self.vids: dict[Any, Record] = {}
        self.vidToAnns, self.catToVids = defaultdict(list), defaultdict(list)
        if annotation_file is None:
            return
        print("loading annotations into memory...")
        started = time.time()
        name, contents = video_tracks.opened(annotation_file, DATASET_NAME)
        self.dataset = require_dataset(name, contents)
        set_origin(self, name)
        print(f"Done (t={time.time() - started:0.2f}s)")
        _index(self, None, is_from_file=isinstance(annotation_file, _PATHS))

    @_LAZY_DICT.getter
    def __dict__(self) -> dict[str, Any]:
        """List the attributes in the fork's order, whichever was built first."""
        attributes = super().__dict__
        for name in dict.fromkeys([*_ATTRIBUTES, *attributes]):
            if name in attributes:
                attributes[name] = attributes.pop(name)
        return attributes

    @has_fast_path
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
        for key, value in header_of(self)["info"].items():
            print(f"{key}: {value}")

    @has_fast_path
    def getAnnIds(self, vidIds: Any = (), catIds: Any = (), areaRng: Any = (), iscrowd: Any = None) -> list[Any]:
        """List the ids of the tracks that pass every filter given. `areaRng` is for `avg_area`."""
        vidIds, catIds = as_collection(vidIds), as_collection(catIds)
        index = index_of(self)
        if len(vidIds):
            tracks = list(itertools.chain.from_iterable(index.vidToAnns.get(each, ()) for each in vidIds))
        else:
            tracks = index.dataset["annotations"]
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
        as_images: Any = SimpleNamespace(imgs=self.vids, catToImgs=index_of(self).catToVids)
        return coco.COCO.getImgIds(as_images, vidIds, catIds)

    def loadVids(self, ids: Any = ()) -> Any:
        """Look videos up."""
        return coco._look_up(self.vids, ids)

    @raises_builtins
    def loadRes(self, resFile: FilePath | list[Record]) -> "YTVOS":
        """Load results on this dataset. The dicts get `id`, `areas`, `avg_area`, `iscrowd` and `bboxes`."""
        loaded = YTVOS()
        loaded.dataset["videos"] = list(header_of(self)["videos"])
        print("Loading and preparing results...")
        started = time.time()
        name, tracks = video_tracks.opened(resFile, RESULTS_NAME)
        results.require_list(name, tracks)
        known = set(self.getVidIds())
        for stray in [track["video_id"] for track in tracks if track["video_id"] not in known][:1]:
            raise AssertionError(f"Results do not correspond to current coco set: it has no video {stray!r}")
        measured = None
        if not tracks or "segmentations" in tracks[0]:
            loaded.dataset["categories"] = copy.deepcopy(header_of(self)["categories"])
            measured = _measured(tracks, name, self.vids)
            track_sources.add_track_fields(tracks, measured)
        print(f"DONE (t={time.time() - started:0.2f}s)")
        loaded.dataset["annotations"] = tracks
        set_origin(loaded, name)
        _index(loaded, measured, is_from_file=isinstance(resFile, _PATHS))
        return loaded

    @has_fast_path
    def annToRLE(self, ann: Record, frameId: int) -> maskUtils.RLE:
        """Give a track's mask in one frame as a compressed RLE. `frameId` counts from 0."""
        return to_rle({"segmentation": ann["segmentations"][frameId], "image_id": ann["video_id"]}, lambda: self.vids)

    def annToMask(self, ann: Record, frameId: int) -> NDArray[np.uint8]:
        """Give a track's mask in one frame as pixels."""
        return maskUtils.decode(self.annToRLE(ann, frameId))


def _index(dataset: YTVOS, measured: Tracks | None, *, is_from_file: bool) -> None:
    """Call `createIndex`. A file's frames stay packed, unless an override is about to see them."""
    if is_from_file and not is_overridden(dataset, "createIndex"):
        dataset.createIndex()
        defer(dataset, TrackSource(dataset, measured))
    else:
        track_sources.complete(dataset.dataset, measured)
        dataset.createIndex()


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


class _AnyTracks(MaskTracks):
    """The fork scores tracks that do not fit their video. `_prepare` has warned of them."""

    def read(self, selection: Selection, compared: RowSelector, *, is_truth: bool) -> Tracks:
        return tracks_of(selection.table, selection.rows(), selection.images, quietly=True)


class VideoDialect(Dialect):
    """Cells of a video and a category."""

    match_method = "evaluateVid"

    @property
    def params(self) -> CocoParams:
        return _in_coco_spelling(self.evaluator.params)

    def settings(self) -> Settings:
        settings = super().settings()
        return settings._replace(geometry=_AnyTracks()) if self.params.iouType == "segm" else settings

    def suits_columns(self) -> bool:
        return self.params.iouType != "bbox" and super().suits_columns()

    def prepare(self) -> None:
        with building():
            gt = self._prepared(self.datasets[0], DATASET_NAME, is_truth=True)
            dt = self._prepared(self.datasets[1], RESULTS_NAME, is_truth=False)
        defer(self.evaluator, gt, ("_gts",))
        defer(self.evaluator, dt, ("_dts",))

    def _prepared(self, dataset: Any, name: str, *, is_truth: bool) -> PreparedTracks:
        """Choose one side's tracks, and write into them what the fork does."""
        params, videos = self.evaluator.params, getattr(dataset, "vids", {})
        source = None if is_overridden(dataset, "getAnnIds", "loadAnns", "annToRLE") else unseen_tracks(dataset)
        filters = {"catIds": params.catIds} if params.useCats else {}
        ids = dataset.getAnnIds(vidIds=params.vidIds, **filters)
        tracks = dataset.loadAnns(ids) if source is None else [source.index.anns[each] for each in ids]
        has_masks = params.iouType == "segm"
        has_fresh_areas = source is not None and source.measured is not None
        has_own_conversion = is_overridden(dataset, "annToRLE")
        for track in tracks:
            if has_masks and has_own_conversion:
                frames = track["segmentations"]
                frames[:] = [shape and dataset.annToRLE(track, index) for index, shape in enumerate(frames)]
            if has_masks and not has_fresh_areas:
                track["avg_area"] = mean_area(track["areas"])
            if is_truth:
                ignore_crowd(track)
            if is_truth and params.iouType == "keypoints":
                track["ignore"] = track["num_keypoints"] == 0 or track["ignore"]
        table = DictTable(origin_of(dataset, name), _as_objects(tracks))
        prepared = PreparedTracks(self.request(), tracks, table, lambda: videos, source)
        if has_masks:
            prepared.masks = _converted_masks(tracks, table, videos)
        return prepared

    def as_scored(self, selection: Selection, *, is_truth: bool) -> Selection:
        table = selection.table
        videos = getattr(self.datasets[0], "vids", {})
        video_ids = Column.of_objects([table.record(row)["video_id"] for row in range(len(table))])
        table = table.replaced(image_id=Categorical.of(video_ids), area=table.column("avg_area"))
        return selection._replace(table=table, images=lambda: videos)

    @staticmethod
    def translate_records(records: list[Record | None]) -> None:
        records[:] = [record and _of_a_video(record) for record in records]

    @staticmethod
    def translate_ious(ious: dict[Any, Any], cells: Cells, image_ids: list[Any], category_ids: list[Any]) -> None:
        """The fork's matrices are in C's order, and a cell with one side has an empty one."""
        shapes = zip(np.diff(cells.dt_start).tolist(), np.diff(cells.gt_start).tolist(), strict=True)
        for video, category, shape in zip(cells.image, cells.category, shapes, strict=True):
            key = image_ids[video], category_ids[category]
            ious[key] = np.reshape(ious[key], shape).copy()


def _of_a_video(record: Record) -> Record:
    video_id = record.pop("image_id")
    return {"video_id": video_id, **record}


def _area_of(track: Record, _: object) -> Any:
    return track["avg_area"]


@collection_paused()
def _converted_masks(tracks: list[Record], table: Table, videos: dict[Any, Record]) -> Tracks:
    """Replace polygons and plain counts by compressed RLEs, and warn of what the fork scores in silence."""
    rows = np.arange(len(table), dtype=np.int32)
    found = tracks_of(table, rows, lambda: videos)
    if misfit := misfit_with_videos(found, table, rows, lambda: videos):
        warn(f"{misfit}. YTVOSeval leaves such frames out of the IoU, where hotcoco.evaluate refuses them.")
    entries, owners = found.masks.uncompressed_rows(), found.owners()
    for entry, rle in zip(entries, compress(found.masks, entries), strict=True):
        tracks[owners[entry]]["segmentations"][entry - found.start[owners[entry]]] = rle
    for track in tracks:
        if isinstance(track["segmentations"], PackedFrames):
            track["segmentations"] = track["segmentations"].compressed()
    return found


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

    @has_fast_path
    @raises_builtins
    def _prepare(self) -> None:
        """Sort the chosen tracks into `_gts` and `_dts`, turn their masks into RLEs, and give them `avg_area`."""
        VideoDialect(self).prepare()
        self.evalVids = defaultdict(list)
        self.eval = {}

    def evaluate(self) -> None:
        """Match results with objects in each video and category."""
        started = time.time()
        begin_evaluation(self.params, "vidIds")
        self._prepare()
        require_iou_type(self.params.iouType)
        stages.run(VideoDialect(self))
        self._paramsEval = copy_of(self.params)
        print(f"DONE (t={time.time() - started:0.2f}s).")

    def _cell(self, video_id: Any, category_id: Any) -> tuple[list[Record], list[Record]]:
        return one_cell.pooled(self, video_id, [category_id] if self.params.useCats else self.params.catIds)

    @has_fast_path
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
        gt, dt = _measured(gts, DATASET_NAME, {}), _measured(dts, RESULTS_NAME, {})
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
