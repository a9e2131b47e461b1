"""An evaluator of each family, with some images to feed it and the result of one pass over them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hotcoco import StreamingEval, evaluate, semantic, tracking, vos
from hotcoco.panoptic import PanopticEval
from tests.support.streams import example, pairs_of

COUNT = 8


class Family(NamedTuple):
    make: Callable  # Gives an empty evaluator.
    make_other: Callable  # Gives one with other settings.
    feed: Callable  # Adds the images of some positions from 0 to `COUNT`, with their ids.
    in_one_pass: Callable  # Gives the result of all images, by another door.


def detection():
    dataset, results = example()
    pairs = pairs_of(dataset, results, ids_only=True)
    return Family(
        lambda: StreamingEval(gt=dataset, box_format="xywh"),
        lambda: StreamingEval(gt=dataset, box_format="xywh", max_dets=3),
        lambda evaluator, chosen: evaluator.update([pairs[at][0] for at in chosen], [pairs[at][1] for at in chosen]),
        lambda: evaluate(dataset, results),
    )


def label_maps():
    rng = np.random.default_rng(0)
    gt = rng.integers(1, 6, (COUNT, 4, 5)).repeat(3, axis=1).repeat(3, axis=2)
    return gt, np.where(rng.random(gt.shape) < 0.2, rng.integers(1, 6, gt.shape), gt)


def semantic_segmentation():
    gt, pred = label_maps()
    return Family(
        semantic.SemanticEval,
        lambda: semantic.SemanticEval(9),
        lambda evaluator, chosen: evaluator.update(gt[chosen], pred[chosen], image_ids=chosen),
        lambda: semantic.evaluate(gt, pred),
    )


def panoptic_segmentation():
    categories = [{"id": key, "isthing": key} for key in (0, 1)]
    images = [
        [
            part
            for labels in maps
            for part in (labels, [{"id": key, "category_id": key % 2} for key in np.unique(labels)])
        ]
        for maps in zip(*label_maps(), strict=True)
    ]

    def feed(evaluator, chosen):
        for at in chosen:
            evaluator.update(*images[at], image_id=at)

    def in_one_pass():
        evaluator = PanopticEval.from_categories(categories)
        for image in images:
            evaluator.update(*image)
        return evaluator

    return Family(
        lambda: PanopticEval.from_categories(categories),
        lambda: PanopticEval.from_categories(categories[:1]),
        feed,
        in_one_pass,
    )


def tracks():
    rng = np.random.default_rng(0)
    frames = [(name, frame) for name in "ab" for frame in range(1, 1 + COUNT // 2)]

    def rows(frame):
        return [[frame, track, 20 * track + rng.integers(0, 6), 0, 10, 10] for track in range(3)]

    sides = [(np.array(rows(frame)), np.add(rows(frame), [0, frame // 3, 0, 0, 0, 0])) for _, frame in frames]

    def feed(evaluator, chosen):
        for at in chosen:
            gt, tracker = ({"ids": side[:, 1], "boxes": side[:, 2:]} for side in sides[at])
            evaluator.update(gt, tracker, sequence=frames[at][0], frame=frames[at][1])

    def in_one_pass():
        gt, tracker = (np.split(np.concatenate(side), 2) for side in zip(*sides, strict=True))
        return tracking.evaluate(
            dict(zip("ab", gt, strict=True)), dict(zip("ab", tracker, strict=True)), benchmark="MOT15"
        )

    return Family(lambda: tracking.TrackingEval(box_format="xywh"), tracking.TrackingEval, feed, in_one_pass)


def video_object_segmentation():
    gt, pred = label_maps()
    length = COUNT // 2

    def feed(evaluator, chosen):
        for at in chosen:
            evaluator.update(gt[at], pred[at], sequence="ab"[at // length], frame=at % length)

    def in_one_pass():
        evaluator = vos.VOSEval()
        evaluator.update(gt[:length], pred[:length], sequence="a")
        evaluator.update(gt[length:], pred[length:], sequence="b")
        return evaluator

    return Family(vos.VOSEval, lambda: vos.VOSEval(skip_first_and_last=False), feed, in_one_pass)


FAMILIES = {
    "detection": detection(),
    "panoptic": panoptic_segmentation(),
    "semantic": semantic_segmentation(),
    "tracking": tracks(),
    "vos": video_object_segmentation(),
}
