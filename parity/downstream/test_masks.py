"""The `mask` module, as transforms, result writers and trackers use it."""

import json

import numpy as np

from parity.downstream.samples import blobs
from parity.sides import raised, same_in_both


@same_in_both
def test_polygons_to_masks(lib, data):
    """torchvision's and detectron2's transforms: frPyObjects, then decode or merge, on lists and on arrays."""
    dataset, m, out = data.dataset(), lib.mask, []
    sizes = {i["id"]: (i["height"], i["width"]) for i in dataset["images"]}
    for ann in dataset["annotations"]:
        shape, size = ann["segmentation"], sizes[ann["image_id"]]
        rles = m.frPyObjects(shape, *size)
        if ann["iscrowd"]:
            out += [rles, m.frPyObjects([shape], *size), m.decode(rles)]
        elif len(shape) > 1:
            out += [rles, m.merge(rles), m.merge(rles, intersect=True), np.packbits(m.decode(rles).any(axis=2))]
        else:  # Cropped and scaled to a 28 x 28 target, so that it runs off the edges.
            x, y, w, h = ann["bbox"]
            moved = (np.reshape(shape[0], (-1, 2)) - (x + w / 8, y + h / 8)) * (36 / w, 36 / h)
            out += [rles, m.decode(m.merge(m.frPyObjects([moved.ravel()], 28, 28)))]
    return out, m.decode(m.frPyObjects(np.array([[2.5, 3, 10, 8.2], [0, 0, 40, 4]]), 20, 30))


@same_in_both
def test_encode_masks(lib, data):
    """Result writers: encode on 3-D and 2-D arrays, counts from bytes to str for JSON, area and toBbox on both."""
    m, bitmaps = lib.mask, blobs(6)
    stack = np.asfortranarray(bitmaps.transpose(1, 2, 0), dtype=np.uint8)
    rles, one = m.encode(stack), m.encode(np.asfortranarray(bitmaps[2], dtype=np.uint8))
    text = json.dumps([r | {"counts": r["counts"].decode("utf-8")} for r in rles])
    again = json.loads(text)
    return {
        "encoded": [rles, one, m.encode(np.array(bitmaps[3][:, :, None], order="F", dtype="uint8")), text],
        "boolean": raised(lambda: m.encode(np.asfortranarray(bitmaps[1]))),
        "measured": [f(x) for f in (m.area, m.toBbox) for x in (rles, one, again, again[0])],
        "decoded": [m.decode(again), m.decode(one), m.decode(rles).flags.f_contiguous, m.encode(m.decode(again[4]))],
    }


@same_in_both
def test_iou_dispatch(lib, data):
    """Trackers, NMS and TIDE: mask.iou on arrays, lists and RLEs, with crowd flags, and [] when a side is empty."""
    m, boxes = lib.mask, [r["bbox"] for r in data.boxes() if r["image_id"] == 257]
    rles = [r["segmentation"] for r in data.masks() if r["image_id"] == 257]
    a, b, crowd = boxes, boxes[:3], [0, 1, 0]
    return {
        "lists": [m.iou(a, b, crowd), m.iou([a[0]], [a[0]], [False])],
        "integers": m.iou([[0, 0, 4, 4]], [[2, 2, 4, 4], [4, 0, 0, 0]], [0, 0]),
        "arrays": [
            m.iou(np.array(a, t), np.array(b, t), np.array(crowd, np.uint8)) for t in (np.float64, np.float32, np.int64)
        ],
        "mixed": [m.iou(list(np.array(a)), b, np.array(crowd, bool)), m.iou(np.array(a)[::2], b, crowd)],
        "rles": [m.iou(rles, rles[:3], crowd), m.iou(rles, rles[:3], crowd).flags.f_contiguous],
        "sizes_differ": m.iou(rles[:1], [m.encode(np.ones((n, n), np.uint8, order="F")) for n in (2, 700)], [0, 0]),
        "empty": [
            m.iou([], b, crowd),
            m.iou(rles, [], []),
            m.iou([], [], []),
            m.iou(np.zeros((0, 4)), np.array(b), crowd),
        ],
    }
