"""Evaluators that score a batch at a time, or build their `COCO` objects by hand."""

import copy

import numpy as np

from parity.downstream.samples import blobs
from parity.sides import same_in_both
from parity.steps import by_image, finish, from_dataset, score


def merge_batches(ev, image_ids: list, blocks: list[np.ndarray]) -> dict:
    """Join per-batch records along the image axis, drop repeated images and hand them back to the evaluator."""
    unique, first = np.unique(np.array(image_ids), return_index=True)
    ev.evalImgs = list(np.concatenate(blocks, axis=2)[..., first].flatten())
    ev.params.imgIds = list(unique)
    ev._paramsEval = copy.deepcopy(ev.params)
    return finish(ev)


def metric_inputs(lib, data):
    """Two COCO objects built by hand: image ids and labels from 0, no image sizes, no loadRes."""
    images = {image: n for n, image in enumerate(data.image_ids)}
    sides = (data.dataset()["annotations"], data.boxes())
    classes = sorted({a["category_id"] - 1 for side in sides for a in side})
    for side in sides:
        anns = []
        for a in side:
            box = np.float32(a["bbox"]).tolist()
            ann = {
                "id": len(anns) + 1,
                "image_id": images[a["image_id"]],
                "category_id": a["category_id"] - 1,
                "bbox": box,
            }
            anns.append(
                ann
                | {"area": box[2] * box[3], "iscrowd": a.get("iscrowd", 0)}
                | {k: a[k] for k in a.keys() & {"score"}}
            )
        categories = [{"id": c, "name": str(c)} for c in classes]
        yield from_dataset(
            lib, {"images": [{"id": n} for n in images.values()], "annotations": anns, "categories": categories}
        )


@same_in_both
def test_torchvision_batches(lib, data):
    """torchvision's reference CocoEvaluator: evaluate() per batch, the records merged and assigned back."""
    gt, out = copy.deepcopy(lib.COCO(data.gt)), {}
    ids = data.image_ids[::-1] + data.image_ids[-2:]  # A distributed sampler pads with repeats.
    for kind, results in (("bbox", data.boxes()), ("segm", data.masks())):
        ev, groups, seen, blocks = lib.COCOeval(gt, iouType=kind), by_image(results), [], []
        for start in range(0, len(ids), 4):
            batch = list(np.unique(ids[start : start + 4]))
            found = [] if start == 4 else [dict(r) for i in batch for r in groups[i]]
            ev.cocoDt = lib.COCO.loadRes(gt, found) if found else lib.COCO()
            ev.params.imgIds = list(batch)
            ev.evaluate()
            blocks.append(np.asarray(ev.evalImgs).reshape(-1, len(ev.params.areaRng), len(ev.params.imgIds)))
            seen += batch
        out[kind] = merge_batches(ev, seen, blocks)
    return out


@same_in_both
def test_detr_own_evaluate(lib, data):
    """DETR and its descendants: a private copy of evaluate() that calls _prepare, computeIoU and evaluateImg."""
    out = {}
    for kind, path, results in (("bbox", data.gt, data.boxes()), ("keypoints", data.pose_gt, data.poses())):
        gt, groups, blocks, overlaps = lib.COCO(path), by_image(results), [], []
        ev, ids = lib.COCOeval(gt, iouType=kind), sorted(groups)
        for batch in (ids[:3], ids[3:]):
            ev.cocoDt = lib.COCO.loadRes(gt, [r for i in batch for r in groups[i]])
            p = ev.params
            assert p.useSegm is None
            p.imgIds, p.catIds, p.maxDets = list(np.unique(batch)), list(np.unique(p.catIds)), sorted(p.maxDets)
            ev.params = p
            ev._prepare()
            similarity = ev.computeOks if p.iouType == "keypoints" else ev.computeIoU
            ev.ious = {(i, c): similarity(i, c) for i in p.imgIds for c in p.catIds}
            records = [ev.evaluateImg(i, c, a, p.maxDets[-1]) for c in p.catIds for a in p.areaRng for i in p.imgIds]
            blocks.append(np.asarray(records).reshape(len(p.catIds), len(p.areaRng), len(p.imgIds)))
            overlaps.append(dict(ev.ious))
        out[kind] = merge_batches(ev, ids, blocks) | {"ious": overlaps}
    return out


@same_in_both
def test_convert_to_coco_api(lib, data):
    """torchvision on a custom dataset: COCO() given a dataset made from arrays, masks as RLEs with bytes counts."""
    bitmaps, dataset, results = blobs(12), {"images": [], "annotations": []}, []
    for n, bitmap in enumerate(bitmaps):
        image, label = n // 3, n % 2 + 1
        if n % 3 == 0:
            dataset["images"].append({"id": image, "height": 37, "width": 53})
        rows, columns = bitmap.nonzero()
        box = np.float32([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]).tolist()
        ann = {"id": n + 1, "image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
        dataset["annotations"].append(
            ann | {"segmentation": lib.mask.encode(np.asfortranarray(bitmap, dtype=np.uint8))}
        )
        guess = lib.mask.encode(np.asfortranarray(np.roll(bitmap, n % 5, axis=1), dtype=np.uint8))
        results.append({"image_id": image, "category_id": label, "segmentation": guess, "score": 1 / (1 + n * 5 % 12)})
    dataset["categories"] = [{"id": 1}, {"id": 2}]  # No names, and no info.
    gt = from_dataset(lib, dataset)
    return gt.getImgIds(), gt.getCatIds(), score(lib.COCOeval(gt, gt.loadRes(results), "segm"))


@same_in_both
def test_torchmetrics_map(lib, data):
    """torchmetrics' MeanAveragePrecision: thresholds that came through float32, its own maxDets, and ious."""
    ev = lib.COCOeval(*metric_inputs(lib, data), iouType="bbox")
    ev.params.iouThrs = np.array(np.linspace(0.5, 0.95, 10, dtype=np.float32).tolist(), dtype=np.float64)
    ev.params.recThrs = np.array(np.linspace(0, 1, 101, dtype=np.float32).tolist(), dtype=np.float64)
    ev.params.maxDets = [1, 5, 8]
    return score(ev), dict(ev.ious.items())


@same_in_both
def test_torchmetrics_per_class(lib, data):
    """torchmetrics with class_metrics: a new evaluator for each class, some of which have no ground truth."""
    gt, dt = metric_inputs(lib, data)
    out = {}
    for label in gt.getCatIds():
        ev = lib.COCOeval(gt, dt, iouType="bbox")
        ev.params.iouThrs = np.array([0.3, 0.5, 0.75])
        ev.params.catIds = [label]
        out[label] = score(ev)
    return out
