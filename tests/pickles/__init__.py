"""Pickles that released versions wrote. Users have such files, so one is never written again to fit the code.

    python -m tests.pickles FORMAT

freezes today's format as `format_FORMAT.pickle.gz`: each case's pickle, beside what its object reported.
"""

import json

import numpy as np

from hotcoco import StreamingEval, evaluate, semantic, tracking, vos
from hotcoco.panoptic import PanopticEval
from tests.support.families import FAMILIES
from tests.support.streams import EXAMPLES, example, fed, pairs_of

GEOMETRIES_OF = {"coco": ("bbox", "segm", "keypoints"), "voc": ("bbox", "segm", "keypoints"), "lvis": ("bbox", "segm")}
OPTIONS = {
    "defaults": {},
    "options": {"max_dets": [1, 3], "iou_thrs": [0.3, 0.5], "area_ranges": {"tiny": (0, 900)}, "image_ids": [1, 2, 4]},
    "pooled": {"class_agnostic": True},
}
CASES = [
    (protocol, iou_type, options)
    for protocol, iou_types in GEOMETRIES_OF.items()
    for iou_type in iou_types
    for options in OPTIONS
]
CASES += [(protocol, "bbox", "defaults") for protocol in ("ultralytics", "ultralytics@8.4.36", "voc07", "open-images")]
CASES += [("coco", "boundary", "defaults")]
STREAMED_IMAGES = 3


def inputs(protocol, iou_type):
    dataset, results = example(shapes_of(iou_type))
    return json.loads((EXAMPLES / "lvis.json").read_text()) if "lvis" in protocol else dataset, results


def shapes_of(iou_type):
    return "segm" if iou_type == "boundary" else iou_type


def result_of(protocol, iou_type, options):
    return evaluate(*inputs(protocol, iou_type), iou_type, protocol=protocol, **OPTIONS[options])


def stream_of(protocol, iou_type, options, *, with_gt):
    """An empty evaluator, and the pairs to feed it."""
    dataset, results = inputs(protocol, iou_type)
    gt = dataset if with_gt else None
    evaluator = StreamingEval(iou_type, gt=gt, box_format="xywh", protocol=protocol, **OPTIONS[options])
    return evaluator, pairs_of(dataset, results, shapes_of(iou_type), ids_only=with_gt)


def takes_targets(protocol, iou_type):
    """Federated rules need `gt`, and the example's masks are polygons, which targets cannot be."""
    return protocol not in ("lvis", "open-images") and shapes_of(iou_type) != "segm"


def everything():
    """Each object to freeze, by its kind and case."""
    for case in CASES:
        yield ("result", *case), result_of(*case)
        for with_gt in (True, False) if takes_targets(*case[:2]) else (True,):
            evaluator, pairs = stream_of(*case, with_gt=with_gt)
            yield ("streaming", *case, with_gt), fed(evaluator, pairs[:STREAMED_IMAGES])
        yield ("streamed result", *case), evaluator.compute()
    yield ("result", "lvis-fixed"), result_of("lvis-fixed", "segm", "defaults")
    oriented = [f"examples/oriented/{side}" for side in ("labels", "results")]
    for protocol in ("dota", "coco", "ultralytics"):
        yield ("result", protocol, "obb"), evaluate(*oriented, "obb", protocol=protocol)
    yield ("semantic",), semantic.evaluate("examples/semantic/gt", "examples/semantic/pred")
    panoptic = PanopticEval(*(f"examples/panoptic/{side}.json" for side in ("gt", "pred")))
    panoptic.evaluate()
    yield ("panoptic",), panoptic
    yield ("tracking",), tracking.evaluate("examples/tracking/gt", "examples/tracking/tracker")
    for name, family in FAMILIES.items():
        evaluator = family.make()
        family.feed(evaluator, list(range(STREAMED_IMAGES)))
        yield ("evaluator", name), evaluator
    yield from rarer_states()


def rarer_states():
    """What the examples and `FAMILIES` do not store: videos, masks, ids of text, unscored files and a shard."""
    yield ("panoptic", "unscored"), PanopticEval("examples/panoptic/gt.json", "examples/panoptic/pred.json")
    yield ("vos",), vos.evaluate("examples/vos/gt", "examples/vos/pred")
    classes = "examples/tracking/classes/gt.txt", "examples/tracking/classes/tracks.txt"
    yield ("tracking", "by class"), tracking.evaluate(*classes, by_class=True)

    tracker, masks = tracking.TrackingEval(), np.tri(6, dtype=bool)[None]
    for track_id in "aab":
        tracker.update({"ids": ["duck"], "masks": masks}, {"ids": [track_id], "masks": np.tril(masks, -1)})
    yield ("other evaluator", "tracked masks"), tracker
    yield ("tracking", "masks"), tracker.compute()

    triangle = [[0, 0, 6, 6, 0, 6]]
    track = {"video_id": 1, "category_id": 1, "segmentations": [triangle] * 3}
    videos = [{"id": 1, "width": 6, "height": 6, "length": 3}]
    gt = {"videos": videos, "categories": [{"id": 1, "name": "duck"}], "annotations": [track | {"id": 1}]}
    found = [track | {"score": 0.9, "segmentations": [triangle, triangle, None]}]
    yield ("result", "youtube-vis"), evaluate(gt, found, protocol="youtube-vis")
    stream = StreamingEval(protocol="youtube-vis", gt=gt)
    stream.update([{"masks": [masks.repeat(3, axis=0)], "scores": [0.9], "labels": [1]}], [{"video_id": 1}])
    yield ("other evaluator", "youtube-vis"), stream

    dataset, results = example()
    large = dataset | {"images": dataset["images"] + [{"id": key} for key in range(100, 2100)]}
    shard = fed(StreamingEval(gt=large, box_format="xywh"), pairs_of(dataset, results, ids_only=True))
    yield ("other evaluator", "shard"), shard


def contents(kind, stored):
    """What an object reports, in plain types."""
    result = stored.compute() if kind in ("streaming", "evaluator", "other evaluator") else stored
    document = result.to_dict()
    document.pop("version", None)
    reported = {"text": str(result), "stats": dict(result.stats), "document": document}
    if kind in ("result", "streamed result", "streaming"):
        reported["worst images"] = result.worst_images(score=0)
    if kind == "result":
        reported["confusions"] = result.confusion_matrix(score=0.1).tolist()
    if kind == "tracking" and result.fingerprint is not None:  # Results from before 0.3 have neither.
        reported["events"] = repr({key: column.tolist() for key, column in result.events().items()})
    return reported
