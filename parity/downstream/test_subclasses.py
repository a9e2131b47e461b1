"""Subclasses that replace or extend a stage."""

import copy

import numpy as np

from parity.sides import same_in_both
from parity.steps import printed, score


@same_in_both
def test_detectron2_max_dets(lib, data):
    """detectron2's COCOevalMaxDets: a subclass with its own summarize(), for a limit other than 100."""

    class AnyLimit(lib.COCOeval):
        def summarize(self):
            assert self.eval
            p, self.stats = self.params, np.zeros((2, len(self.params.areaRngLbl)))
            for a, label in enumerate(p.areaRngLbl):
                for row, key in enumerate(("precision", "recall")):
                    cells = self.eval[key][np.where(p.iouThrs >= 0.75)[0]][..., a, p.maxDets.index(250)]
                    self.stats[row, a] = cells[cells > -1].mean()
                    print(f"{p.iouType} {key} {label} {p.iouThrs[-1]:.2f} {self.stats[row, a]:.3f}")

    gt = lib.COCO(data.gt)
    ev = AnyLimit(gt, gt.loadRes(data.dense_boxes()), "bbox")
    ev.params.maxDets = [1, 10, 250]
    return score(ev), printed(ev.summarize)


@same_in_both
def test_mmdet_snake_case(lib, data):
    """mmdetection's dataset: a COCO subclass with snake-case names that keeps aliases of imgToAnns and catToImgs."""

    class Snake(lib.COCO):
        def __init__(self, annotation_file=None):
            super().__init__(annotation_file=annotation_file)
            self.img_ann_map, self.cat_img_map = self.imgToAnns, self.catToImgs

        def get_ann_ids(self, img_ids=(), cat_ids=(), area_rng=(), iscrowd=None):
            return self.getAnnIds(img_ids, cat_ids, area_rng, iscrowd)

        def get_cat_ids(self, cat_names=(), sup_names=(), cat_ids=()):
            return self.getCatIds(cat_names, sup_names, cat_ids)

    gt = Snake(data.gt)
    labels = gt.get_cat_ids(cat_names=("toaster", "chair", "person", "car"))  # File order comes back, not this order.
    images = copy.deepcopy(gt.cat_img_map)
    out = {"labels": labels, "images": [images[c] for c in labels], "unknown": gt.img_ann_map[-1]}
    out["anns"] = [gt.get_ann_ids(img_ids=[i]) for i in gt.getImgIds()]
    dt = gt.loadRes(data.bbox)
    ev = lib.COCOeval(gt, dt, "bbox")
    ev.params.catIds, ev.params.imgIds = labels, gt.getImgIds()
    return out | {"plain_results": type(dt) is lib.COCO} | score(ev)


@same_in_both
def test_yolox_own_kernels(lib, data):
    """YOLOX's and detectron2's COCOeval_opt: evaluate() and accumulate() replaced, fed from _gts and _dts."""

    class Fast(lib.COCOeval):
        def evaluate(self):
            p = self.params
            p.imgIds, p.catIds = list(np.unique(p.imgIds)), list(np.unique(p.catIds))
            self._prepare()
            self.ious = {(i, c): self.computeIoU(i, c) for i in p.imgIds for c in p.catIds}
            self.inputs = [
                [
                    (int(o["id"]), o.get("score", 0.0), o["area"], bool(o["iscrowd"]), bool(o.get("ignore")))
                    for o in side[key]
                ]
                for side in (self._gts, self._dts)
                for key in self.ious
            ]
            self.evalImgs, self._paramsEval = None, copy.deepcopy(p)

        def accumulate(self):
            p = self._paramsEval
            counts = [len(p.iouThrs), len(p.recThrs), len(p.catIds), len(p.areaRng), len(p.maxDets)]
            precision = np.full(counts, -1.0)
            for k, c in enumerate(p.catIds):
                best = [v for i in p.imgIds if len(self.ious[i, c]) for v in self.ious[i, c].max(axis=0)]
                if best:  # Any numbers will do, so long as summarize() reads these and not its own.
                    precision[:, :, k] = (np.array(best) >= p.iouThrs[:, None]).mean(axis=1)[:, None, None, None]
            self.eval = {
                "params": p,
                "counts": counts,
                "precision": precision,
                "recall": precision[:, 0],
                "scores": precision,
            }

    gt = lib.COCO(data.gt)
    ev = Fast(gt, gt.loadRes(data.masks()), "segm")
    return score(ev), ev.inputs, printed(ev.summarize)


@same_in_both
def test_override_compute_iou(lib, data):
    """Rotated-box and boundary evaluators: computeIoU overridden, here to read a fifth box value and return float32."""

    class Rotated(lib.COCOeval):
        def computeIoU(self, imgId, catId):
            gt, dt = self._gts[imgId, catId], sorted(self._dts[imgId, catId], key=lambda d: -d["score"])
            if not gt or not dt:
                return []
            dt = dt[: self.params.maxDets[-1]]
            upright = lib.mask.iou([d["bbox"][:4] for d in dt], [g["bbox"] for g in gt], [g["iscrowd"] for g in gt])
            return np.float32(upright * np.cos(np.radians([d["bbox"][4] for d in dt]))[:, None])

    class Boundary(lib.COCOeval):
        def computeIoU(self, imgId, catId):
            ious = super().computeIoU(imgId, catId)
            return np.minimum(ious, ious**2 + 0.1) if len(ious) else ious

    gt = lib.COCO(data.gt)
    boundary = score(Boundary(gt, gt.loadRes(data.segm), "segm"))
    turned = [r | {"bbox": [*r["bbox"], n % 7 * 6.0]} for n, r in enumerate(data.boxes())]
    return boundary, score(Rotated(gt, gt.loadRes(turned), "bbox"))


@same_in_both
def test_override_prepare_and_match(lib, data):
    """Pedestrian and federated benchmarks: _prepare extended to ignore and drop objects, evaluateImg to add a field."""

    class Tall(lib.COCOeval):
        def _prepare(self):
            super()._prepare()
            for objects in self._gts.values():
                for g in objects:
                    g["ignore"] = g["ignore"] or g["bbox"][3] < 40
            for key in list(self._dts):
                if key not in self._gts:
                    del self._dts[key]

    class Counted(lib.COCOeval):
        def evaluateImg(self, imgId, catId, aRng, maxDet):
            record = super().evaluateImg(imgId, catId, aRng, min(maxDet, 3))
            return record and record | {"missed": int((record["gtMatches"][0] == 0).sum())}

    gt = lib.COCO(data.gt)
    tall, counted = (kind(gt, gt.loadRes(data.bbox), "bbox") for kind in (Tall, Counted))
    return score(tall), score(counted), [r["missed"] for r in counted.evalImgs if r]
