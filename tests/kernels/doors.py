"""Public calls with sound arguments, which between them reach every kernel. `test_lengths` spoils the arguments."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
from PIL import Image

import hotcoco
from hotcoco import analysis, io, lvis, mask, metrics, panoptic, primitives, rle, semantic, tracking, vos
from hotcoco._compat.stand_ins.faster_coco_eval.mask import rleToBoundary
from hotcoco._compat.stand_ins.ytvos import YTVOS

SIZE = 12
BOXES = [[1, 1, 6, 6], [4, 3, 7, 8], [0, 6, 4, 5]]
SCORES = [0.9, 0.5, 0.7]


def pixels_of(box):
    x, y, width, height = box
    pixels = np.zeros((SIZE, SIZE), np.uint8)
    pixels[y : y + height, x : x + width] = 1
    return pixels


def corners_of(box):
    x, y, width, height = box
    return [x, y, x + width, y, x + width, y + height, x, y + height]


PIXELS = np.stack([pixels_of(box) for box in BOXES])
RLES = [each | {"counts": each["counts"].decode()} for each in mask.encode(PIXELS.transpose(1, 2, 0))]
POLYGONS = [corners_of(box) for box in BOXES]
POSES = [[x, y, 2, x + width, y + height, 1] for x, y, width, height in BOXES]
LABELS = (PIXELS[0] + 2 * PIXELS[2]).clip(0, 2)
SEGMENTS = [
    {"id": 1, "category_id": 1, "iscrowd": 0, "area": 33},
    {"id": 2, "category_id": 2, "iscrowd": 0, "area": 20},
]
CATEGORIES = [
    {"id": 1, "name": "a", "isthing": 1, "frequency": "f"},
    {"id": 2, "name": "b", "isthing": 0, "frequency": "r"},
]
IMAGE = {"height": SIZE, "width": SIZE, "neg_category_ids": [2], "not_exhaustive_category_ids": []}
SHAPES = {
    "bbox": {"bbox": BOXES},
    "segm": {"segmentation": RLES},
    "boundary": {"segmentation": RLES},
    "keypoints": {"keypoints": POSES},
    "obb": {"obb": POLYGONS},
}
OWN_OPTIONS = {"keypoints": {"sigmas": [0.1, 0.1]}, "obb": {"angle_convention": "ultralytics"}}
TRACKS = [
    [frame, track, *box, 1, kind, 1]
    for frame in (1, 2)
    for track, (box, kind) in enumerate(zip(BOXES, [1, 1, 7], strict=True), 1)
]


def rows(**columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def truth(**shapes):
    counts = {"size": [SIZE, SIZE], "counts": [20, 30, 94]}
    shapes = {"bbox": BOXES, "segmentation": [[POLYGONS[0]], RLES[1], counts], "keypoints": POSES} | shapes
    common = {
        "id": [1, 2, 3],
        "image_id": [1, 1, 2],
        "category_id": [1, 1, 1],
        "area": [36, 56, 20],
        "iscrowd": [0] * 3,
    }
    images = [IMAGE | {"id": each, "file_name": f"{each}.png"} for each in (1, 2)]
    return {"images": images, "categories": CATEGORIES, "annotations": rows(**common, **shapes)}


def results(**shapes):
    return rows(image_id=[1, 1, 2], category_id=[1, 1, 1], score=SCORES, **shapes)


def saved(name, document):
    Path(name).write_text(json.dumps(document))
    return name


def saved_rows(name, table, separator):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(separator.join(map(str, row)) + "\n" for row in table))
    return name


def score(gt, dt, options):
    result = hotcoco.evaluate(gt, dt, **options)
    result.matches()
    pickle.loads(pickle.dumps(result)).confusion_matrix()
    return result


def score_files(gt, dt, options):
    score(saved("gt.json", gt), saved("dt.json", dt), options)


def weigh(gt, dt, weights):
    score(gt, dt, {}).weighted(weights)


def analyse(gt, dt):
    analysis.errors(score(gt, dt, {}))
    analysis.check(gt, dt)


def convert(gt, iou_type):
    io.write(gt, "converted", "yolo", iou_type=iou_type, overwrite=True)


def score_text(labels, found):
    saved_rows("labels/a.txt", labels, " ")
    saved_rows("found/a.txt", found, " ")
    hotcoco.evaluate("labels", "found")


def stream(found, targets, iou_type):
    evaluator = hotcoco.StreamingEval(iou_type, **OWN_OPTIONS.get(iou_type, {}))
    for _ in range(4):  # Later batches take a short cut.
        evaluator.update(found, targets)
    evaluator.compute()


class ByCell(hotcoco.COCOeval):
    def computeIoU(self, *cell):
        return super().computeIoU(*cell)

    def evaluateImg(self, *cell):
        return super().evaluateImg(*cell)


class ByMatrix(hotcoco.COCOeval):
    def computeIoU(self, *cell):
        return super().computeIoU(*cell)


def drop_in(gt, dt, params, kind, iou_type, in_files):
    coco = hotcoco.COCO(saved("gt.json", gt) if in_files else gt)
    evaluator = kind(coco, coco.loadRes(saved("dt.json", dt) if in_files else dt), iou_type)
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    copy.deepcopy(evaluator).accumulate()
    evaluator.evalImgs = list(evaluator.evalImgs)
    evaluator.accumulate()
    evaluator.summarize()
    return coco.loadAnns(coco.getAnnIds(1)), coco.dataset, evaluator.ious


def in_batches(gt, dt, image_ids):
    coco = hotcoco.COCO(gt)
    evaluator = hotcoco.COCOeval(coco, iouType="bbox")
    for batch in image_ids:
        evaluator.cocoDt = coco.loadRes([each for each in dt if each["image_id"] in batch])
        evaluator.params.imgIds = batch
        evaluator.evaluate()
        list(evaluator.evalImgs)


def accumulate(records):
    coco = hotcoco.COCO(truth())
    evaluator = hotcoco.COCOeval(coco, coco.loadRes(results(bbox=BOXES)), "bbox")
    evaluator.evaluate()
    evaluator.evalImgs = evaluator.evalImgs if records is None else records
    evaluator.accumulate()
    return evaluator.evalImgs


def federated(gt, dt):
    lvis.LVISEval(saved("gt.json", gt), dt, "segm").run()


def video_maps(gt, pred):
    evaluator = vos.VOSEval()
    evaluator.update(gt, pred)
    return evaluator.compute()


def panoptic_maps(gt, gt_segments, pred, pred_segments):
    evaluator = panoptic.PanopticEval.from_categories(CATEGORIES)
    evaluator.update(gt, gt_segments, pred, pred_segments)
    evaluator.compute()


def panoptic_files(gt, pred):
    for name, (labels, segments) in {"truth": gt, "prediction": pred}.items():
        Path(name).mkdir(exist_ok=True)
        Image.fromarray(np.dstack([labels, 0 * labels, 0 * labels])).save(f"{name}/1.png")
        entry = {"image_id": 1, "file_name": "1.png", "segments_info": segments}
        saved(f"{name}.json", {"images": [{"id": 1}], "categories": CATEGORIES, "annotations": [entry]})
    panoptic.evaluate("truth.json", "prediction.json")


def unpack_tracks(gt):
    return YTVOS(saved("videos.json", gt)).dataset


def track_files(gt, found):
    tracking.evaluate(saved_rows("gt.txt", gt, ","), saved_rows("tracks.txt", found, ","))


def doors():
    """Give each function with its arguments, in the order of its parameters."""
    for iou_type, shapes in SHAPES.items():
        gt = truth(obb=[[5, 5, 4, 3, 0.5]] * 3) if iou_type == "obb" else truth()
        options = {"iou_type": iou_type, "iou_thrs": [0.5, 0.75], "max_dets": [1, 5]} | OWN_OPTIONS.get(iou_type, {})
        yield score, gt, results(**shapes), options
        yield score_files, gt, results(**shapes), options
        if iou_type != "boundary":
            yield (
                score,
                gt,
                results(**shapes),
                {"iou_type": iou_type, "protocol": "ultralytics"} | OWN_OPTIONS.get(iou_type, {}),
            )
    for protocol in ("lvis", "voc", "open-images"):
        yield score, truth(), results(bbox=BOXES), {"protocol": protocol}
    yield score, truth(), results(bbox=BOXES), {"iou_type": "segm"}
    video = {"id": 1, "length": 3, "height": SIZE, "width": SIZE}
    tracks = rows(video_id=[1, 1], category_id=[1, 1], score=SCORES[:2], segmentations=[RLES, [None, *RLES[1:]]])
    videos = {"videos": [video], "categories": CATEGORIES, "annotations": tracks}
    yield score_files, videos, tracks, {"protocol": "youtube-vis"}
    yield unpack_tracks, videos | {"annotations": [each | {"id": at} for at, each in enumerate(tracks)]}
    yield tracking.evaluate, videos, tracks
    named = truth()
    for each in named["annotations"]:
        each["id"] = f"number {each['id']}"
    yield score_files, named, results(bbox=BOXES), {}
    yield score_files, truth(note=["to be read in pieces" * 30_000] * 3), results(bbox=BOXES), {}
    yield weigh, truth(), results(bbox=BOXES), np.array([[1, 2], [0, 1]])
    yield analyse, truth(), results(bbox=BOXES)
    yield convert, truth(), "segm"
    yield score_text, [[0, 0.5, 0.5, 0.2, 0.2]] * 2, [[0, 0.5, 0.5, 0.2, 0.2, 0.9]] * 2

    arrays = {"boxes": np.array(POLYGONS, float)[:, [0, 1, 4, 5]], "labels": np.array([1.0, 1, 2])}
    for iou_type, more in {
        "bbox": {},
        "segm": {"masks": PIXELS},
        "keypoints": {"keypoints": np.reshape(POSES, (3, 2, 3))},
    }.items():
        yield stream, [arrays | more | {"scores": np.array(SCORES)}] * 2, [arrays | more] * 2, iou_type

    params = {"iouThrs": np.array([0.5, 0.75]), "recThrs": [0, 0.5, 1], "areaRng": [[0, 99], [0, 9], [9, 50], [50, 99]]}
    params |= {"maxDets": [1, 2, 100], "imgIds": [1, 2], "catIds": [1, 2], "kpt_oks_sigmas": np.array([0.1, 0.1])}
    for iou_type in ("bbox", "segm", "keypoints"):
        for kind, in_files in ((hotcoco.COCOeval, False), (hotcoco.COCOeval, True), (ByCell, False), (ByMatrix, True)):
            yield drop_in, truth(), results(**SHAPES[iou_type]), params, kind, iou_type, in_files
    yield in_batches, truth(), results(bbox=BOXES), [[1], [2]] * 3
    yield accumulate, accumulate(None)
    yield federated, truth(), results(segmentation=RLES)

    yield mask.encode, np.asfortranarray(PIXELS.T)
    for function in (mask.decode, mask.area, mask.toBbox):
        yield function, RLES
        yield function, RLES[0]
    yield mask.merge, RLES
    yield rleToBoundary, RLES[0]
    for side in (RLES, BOXES, np.array(BOXES)):
        yield mask.iou, side, side, [0, 1, 0]
    for shapes in (POLYGONS, np.array(BOXES), {"size": [3, 3], "counts": [2, 7]}):
        yield mask.frPyObjects, shapes, SIZE, SIZE

    yield rle.encode, PIXELS
    yield rle.encode, PIXELS.astype(np.float32), 0.5
    yield rle.decode, RLES, [1, 1, 5, 5]
    yield rle.from_label_map, LABELS
    yield rle.to_label_map, RLES, [3, 2, 1]
    yield rle.from_logits, PIXELS - np.float32(0.5), [20, 20], np.array(POLYGONS)[:, [0, 1, 4, 5]]
    yield rle.from_polygons, POLYGONS, [SIZE, SIZE]
    yield rle.to_polygons, RLES[0]
    yield rle.crop, RLES, [1, 1, 5, 5]
    yield rle.paste, RLES, [20, 20], [2, 3]
    yield rle.flip, RLES, 1
    yield rle.resize, RLES, [20, 7]
    yield rle.subtract, RLES, RLES[0]
    yield rle.intersections, RLES, RLES
    yield rle.nms, RLES, SCORES, 0.1, [1, 1, 2]
    yield rle.components, RLES[0]
    yield rle.remove_small, RLES, 3, 3

    ious = primitives.bbox_iou(BOXES, BOXES)
    yield primitives.bbox_iou, BOXES, np.array(BOXES), [0, 1, 0]
    yield primitives.mask_iou, RLES, RLES, [0, 1, 0]
    yield primitives.polygon_iou, POLYGONS, np.array(POLYGONS), [0, 1, 0]
    yield primitives.greedy_match, ious, SCORES, [0.1, 0.5], [0, 0, 1], [0, 1, 0], [1, 0, 0]
    yield primitives.voc_match, ious, SCORES
    yield primitives.lsap, ious
    yield primitives.segment_overlaps, LABELS, LABELS.astype(np.int64)
    yield primitives.match_segments, SEGMENTS, SEGMENTS, primitives.segment_overlaps(LABELS, LABELS)
    yield metrics.average_precision, SCORES, [1, 0, 1], 3, [0, 1, 0], [0, 0.5, 1]
    yield metrics.precision_recall_curve, SCORES, [1, 0, 1], 3, [0, 1, 0]

    yield panoptic_maps, LABELS, SEGMENTS, LABELS, SEGMENTS
    yield panoptic_files, (LABELS, SEGMENTS), (LABELS, SEGMENTS)
    yield semantic.evaluate, LABELS, LABELS.T, ["a", "b", "c"]
    yield video_maps, np.stack([LABELS] * 3), np.stack([LABELS.T] * 3)
    yield tracking.evaluate, np.array(TRACKS), np.array(TRACKS)[:, :7]
    yield track_files, TRACKS, [row[:7] for row in TRACKS]
    for metric in (tracking.hota, tracking.clear, tracking.identity):
        yield metric, [[1, 2, 3]] * 2, [[4, 5, 6]] * 2, [ious] * 2
