"""The `COCO` object, as data loaders and result writers use it."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest

from parity.sides import raised, same_in_both
from parity.steps import printed, score


@same_in_both
def test_load_res_fills_results(lib, data):
    """Scripts that go on using their results list, which loadRes has given id, area, iscrowd, bbox and segmentation."""
    out = []
    for path, results in ((data.gt, data.boxes()), (data.gt, data.masks()), (data.pose_gt, data.poses())):
        results[1] |= {"id": 77, "area": 5, "iscrowd": 1, "track": "a"}
        gt = lib.COCO(path)
        dt = gt.loadRes(results)
        out += [copy.deepcopy(results), [list(r) for r in results[:2]]]  # Before anything else is asked of dt.
        out += [dt.anns[1] is results[0], dt.dataset["annotations"] is results, list(dt.dataset)]
        out += [
            dt.dataset["images"][0] is gt.dataset["images"][0],
            dt.dataset["categories"][0] is gt.dataset["categories"][0],
        ]
    return out


@same_in_both
def test_captions(lib, data):
    """The caption toolkit and CocoCaptions: annotations with no category or box, and results for a few images."""
    anns = [
        {"image_id": i, "id": 10 * i + n, "caption": f'Café nº {n}, "{i}" 🐕'} for i in data.image_ids for n in range(3)
    ]
    gt = lib.COCO(
        data.write("captions", {"info": {"year": 2014}, "images": data.dataset()["images"], "annotations": anns})
    )
    dt = gt.loadRes(data.write("guesses", [{"image_id": i, "caption": f"image {i}"} for i in data.image_ids[::3]]))
    pairs = {i: (gt.imgToAnns[i], dt.imgToAnns[i]) for i in dt.getImgIds()}
    first = gt.loadAnns(gt.getAnnIds(imgIds=data.image_ids[0]))
    return pairs, dt.getImgIds(), dt.dataset, printed(lambda: gt.showAnns(first)), printed(gt.info)


@same_in_both
def test_loader_queries(lib, data):
    """Dataset classes: get*Ids with every filter, given scalars, lists, tuples, views and arrays, and load*."""
    gt = lib.COCO(data.full_gt)
    ids = sorted(gt.imgs.keys())
    area = gt.loadAnns(gt.getAnnIds(ids[0]))[0]["area"]
    selections = (ids[3], np.int64(ids[3]), ids[9::-1], (74, 74, -1), np.array(ids), gt.imgs.keys())
    return {
        "all": [gt.getAnnIds(), gt.getImgIds(), gt.getCatIds()],
        "by_image": [gt.getAnnIds(x) for x in selections],
        "by_class": [gt.getAnnIds(catIds=c) for c in (1, [62, 3], [999])]
        + [gt.getAnnIds(imgIds=ids[:30], catIds=[62, 1])],
        "by_area": [
            gt.getAnnIds(areaRng=r) for r in ([0, 1024], [area, float("inf")], [0, area])
        ],  # Open at both ends.
        "by_crowd": [gt.getAnnIds(iscrowd=True), gt.getAnnIds(imgIds=257, iscrowd=False), gt.getAnnIds(257, 1, [], 1)],
        "classes": [gt.getCatIds(catNms=["dog", "person"]), gt.getCatIds(supNms=["animal"], catIds=[18, 1, 17])],
        "substring": [gt.getCatIds(catNms="hot dog"), gt.getCatIds("carrot")],  # A bare name also matches dog, and car.
        "images": [gt.getImgIds(catIds=c) for c in (1, [1, 62], [999])]
        + [gt.getImgIds(ids[:40], [1]), gt.getImgIds([42, -1])],
        "loaded": [
            gt.loadImgs(ids[0]),
            gt.loadImgs(np.array(ids[:3])),
            gt.loadCats([3, 1, 3]),
            gt.loadAnns(gt.getAnnIds(257)),
        ],
        "odd": [gt.loadAnns(), raised(lambda: gt.loadImgs([-1]))],
        "tables": [len(gt.anns), list(gt.anns)[:20], list(gt.imgToAnns), dict(gt.cats), gt.dataset["licenses"]],
    }


@same_in_both
def test_loader_masks(lib, data):
    """Segmentation datasets: annToRLE and annToMask on polygons, crowd counts and compressed RLEs, as a label map."""
    gt = lib.COCO(data.gt)
    dt, out = gt.loadRes(data.segm), []
    for coco in (gt, dt):
        anns = coco.loadAnns(coco.getAnnIds(imgIds=257))
        labels = np.zeros((coco.imgs[257]["height"], coco.imgs[257]["width"]), np.uint8)
        for ann in anns:
            bitmap = coco.annToMask(ann)
            bitmap *= ann["category_id"]
            labels = np.maximum(labels, bitmap)
        out += [
            labels,
            bitmap,
            bitmap.flags.f_contiguous,
            [coco.annToRLE(a) for a in coco.dataset["annotations"]],
            anns,
        ]
    return out, gt.annToRLE({"image_id": 257, "segmentation": [[5, 5, 60.5, 9, 30, 70]]})


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@same_in_both
def test_forked_workers(lib, data):
    """A DataLoader's second epoch: workers forked after the parent has evaluated, which query, decode and evaluate."""
    gt = lib.COCO(data.gt)

    def work(images):
        anns = gt.loadAnns(gt.getAnnIds(imgIds=images))
        ev = lib.COCOeval(gt, gt.loadRes(data.segm), "segm")
        ev.params.imgIds = images
        return [int(gt.annToMask(a).sum()) for a in anns[:10]], score(ev)

    fork = multiprocessing.get_context("fork")
    out, pipes = [work(data.image_ids)], []
    for worker in range(2):
        receiver, sender = fork.Pipe(duplex=False)
        fork.Process(target=lambda s, n: s.send(work(data.image_ids[n::2])), args=(sender, worker), daemon=True).start()
        sender.close()
        pipes.append(receiver)
    for receiver in pipes:
        if not receiver.poll(60):
            raise TimeoutError("a forked worker hangs")
        out.append(receiver.recv())
    return out


@same_in_both
def test_pickle_coco(lib, data):
    """Spawned workers and dataset caches: COCO through pickle and deepcopy, with an attribute of the caller's on it."""
    out = []
    for clone in (lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy):
        gt = lib.COCO(data.gt)
        gt.split = "val"
        gt, dt = clone((gt, gt.loadRes(data.bbox)))
        out += [
            score(lib.COCOeval(gt, dt, "bbox")),
            gt.split,
            gt.getAnnIds(catIds=[1]),
            dict(gt.catToImgs),
            dict(dt.imgs),
        ]
        first = gt.dataset["annotations"][0]
        out.append(gt.anns[first["id"]] is first is gt.imgToAnns[first["image_id"]][0])
    return out
