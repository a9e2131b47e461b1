"""Whole evaluations, with the settings and the result formats of well-known code."""

import copy

import numpy as np

from parity.sides import raised, same_in_both
from parity.steps import printed, read, score, tables


def demo(lib, gt_path: str, dt_path: str, kind: str) -> dict:
    gt = lib.COCO(gt_path)
    ev = lib.COCOeval(gt, gt.loadRes(dt_path), kind)
    ev.params.imgIds = sorted(gt.getImgIds())[:100]
    ev.evaluate()
    ev.accumulate()
    text = printed(ev.summarize)
    return tables(ev) | {"stats": ev.stats, "text": text, "counts": ev.eval["counts"], "keys": sorted(ev.eval)}


@same_in_both
def test_demo_bbox(lib, data):
    """The official demo, on boxes."""
    return demo(lib, data.full_gt, data.full_bbox, "bbox")


@same_in_both
def test_demo_segm(lib, data):
    """The official demo, on masks."""
    return demo(lib, data.full_gt, data.full_segm, "segm")


@same_in_both
def test_demo_keypoints(lib, data):
    """The official demo, on keypoints."""
    return demo(lib, data.pose_gt, data.pose_dt, "keypoints")


@same_in_both
def test_detectron2_per_class_ap(lib, data):
    """detectron2: bbox dropped from mask results so that areas come from the masks, then AP per class name."""
    gt = lib.COCO(data.gt)
    both = [r | {"bbox": lib.mask.toBbox(r["segmentation"]).tolist()} for r in data.masks()]
    dropped = copy.deepcopy(both)
    for result in dropped:
        result.pop("bbox", None)
    names, out = [c["name"] for c in gt.loadCats(sorted(gt.getCatIds()))], []
    for results in (dropped, both):
        ev = lib.COCOeval(gt, gt.loadRes(results), "segm")
        out.append(score(ev))
        curves = {name: ev.eval["precision"][:, :, k, 0, -1] for k, name in enumerate(names)}
        out.append(
            {name: float(np.mean(c[c > -1]) * 100) if (c > -1).any() else float("nan") for name, c in curves.items()}
        )
    return out


@same_in_both
def test_detectron2_keypoint_sigmas(lib, data):
    """detectron2 and mmpose on another skeleton: five keypoints, their own kpt_oks_sigmas, a box with each result."""
    dataset, results = read(data.pose_gt), data.poses()
    for item in dataset["annotations"] + results:
        item["keypoints"] = item["keypoints"][15:30]
    for ann in dataset["annotations"]:
        ann["num_keypoints"] = sum(v > 0 for v in ann["keypoints"][2::3])
    for result in results:
        result["bbox"] = [*result["center"], *(100 * s for s in result["scale"])]
    gt = lib.COCO(data.write("five", dataset))
    ev = lib.COCOeval(gt, gt.loadRes(results), "keypoints")
    default = ev.params.kpt_oks_sigmas
    ev.params.kpt_oks_sigmas = np.array([0.02, 0.03, 0.025, 0.05, 0.04])
    ev.params.useSegm = None
    return score(ev), default, len(next(iter(gt.anns.values()))["keypoints"])


@same_in_both
def test_mmdet_proposals(lib, data):
    """mmdetection's CocoMetric: maxDets of 100, 300 and 1000, useCats=0 for proposals, IndexError for no results."""
    gt = lib.COCO(data.gt)
    dt, out = gt.loadRes(data.dense_boxes()), [raised(lambda: gt.loadRes([]) and None)]
    for use_cats in (1, 0):
        ev = lib.COCOeval(gt, dt, "bbox")
        ev.params.maxDets, ev.params.useCats = [100, 300, 1000], use_cats
        ev.params.iouThrs = np.linspace(0.5, 0.95, 10)
        out += [score(ev), printed(ev.summarize), [int(c) for c in ev.params.catIds]]
    return out


@same_in_both
def test_yolo_string_ids(lib, data):
    """YOLO validators: file stems as image ids, and imgIds narrowed to the images that were run."""
    dataset, results = data.dataset(), data.boxes()
    for image in dataset["images"]:
        image["id"] = f"frame_{image['id']}"
    for item in dataset["annotations"] + results:
        item["image_id"] = f"frame_{item['image_id']}"
    gt = lib.COCO(data.write("stems_gt", dataset))
    ev = lib.COCOeval(gt, gt.loadRes(data.write("stems_dt", results)), "bbox")
    ev.params.imgIds = [image["id"] for image in dataset["images"][3:]]
    stranger = raised(lambda: gt.loadRes([results[0] | {"image_id": "frame_0"}]) and None)
    return score(ev), [str(i) for i in ev.params.imgIds], stranger


@same_in_both
def test_custom_area_ranges(lib, data):
    """Small-object benchmarks: a Params of their own with more areaRng, other labels and an edge on an area."""
    gt = lib.COCO(data.gt)
    ev, p = lib.COCOeval(gt, gt.loadRes(data.bbox), "bbox"), lib.Params(iouType="bbox")
    edge = min(a["area"] for a in data.dataset()["annotations"] if a["area"] > 300)  # Counts on both sides.
    p.imgIds, p.catIds = gt.getImgIds(), gt.getCatIds()
    p.areaRng = [[0, 1e10], [0, edge], [edge, 32**2], [32**2, 96**2], [96**2, float("inf")]]
    p.areaRngLbl = ["all", "tiny", "small", "medium", "huge"]
    ev.params = p
    ev.params.maxDets[1] = 5  # In place.
    return score(ev), printed(ev.summarize)


@same_in_both
def test_results_from_array(lib, data):
    """EfficientDet and the MLPerf references: loadRes on an N x 7 array."""
    gt, out = lib.COCO(data.gt), []
    for dtype in (np.float64, np.float32):
        rows = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in data.boxes()], dtype=dtype)
        dt = gt.loadRes(rows)
        out += [
            score(lib.COCOeval(gt, dt, iouType="bbox")),
            dt.loadAnns([1, len(rows)]),
            gt.loadNumpyAnnotations(rows[:2]),
        ]
    return out


@same_in_both
def test_read_eval_imgs(lib, data):
    """Error analysis and confusion-matrix scripts: true positives, false positives and misses read from evalImgs."""
    gt = lib.COCO(data.gt)
    dt = gt.loadRes(data.bbox)
    ev = lib.COCOeval(gt, dt, "bbox")
    ev.evaluate()
    hits, false, missed = [], [], []
    for r in ev.evalImgs:
        if r is None or r["aRng"] != ev.params.areaRng[0]:
            continue
        for d, match, ignored in zip(r["dtIds"], r["dtMatches"][0], r["dtIgnore"][0], strict=True):
            if not ignored:
                (hits if match else false).append((dt.anns[d]["score"], gt.anns[match]["bbox"] if match else None))
        missed += [
            g for g, m, ignored in zip(r["gtIds"], r["gtMatches"][0], r["gtIgnore"], strict=True) if not (m or ignored)
        ]
    return hits, false, missed, len(ev.evalImgs), ev.evalImgs[3], ev.evalImgs[:5], list(ev.evalImgs)


@same_in_both
def test_float32_results(lib, data):
    """Validation loops that skip tolist(): numpy ids, float32 scores and boxes, whose areas round in float32."""
    gt, results = lib.COCO(data.gt), data.boxes()
    results += [results[0] | {"bbox": [1, 1, w, 1024 / w], "score": 0.99} for w in (30.1, 31.7, 33.3, 35.9, 41.3)]
    for r in results:
        r.update(image_id=np.int64(r["image_id"]), category_id=np.int32(r["category_id"]))
        r.update(bbox=list(np.float32(r["bbox"])), score=np.float32(r["score"]))
    dt = gt.loadRes(results)
    return score(lib.COCOeval(gt, dt, "bbox")), dt.loadAnns(dt.getAnnIds()[-5:])
