"""Datasets with two equally good models, in several kinds of scene. Any sure verdict on them is false."""

import numpy as np

from hotcoco import evaluate


def _ordinary(rng, num_images):
    """A few objects of three classes in each image, each found or not by itself."""
    image = np.repeat(np.arange(num_images), rng.integers(1, 6, num_images))
    return image, rng.integers(3, size=len(image)), [rng.random(len(image)) for _ in "ab"]


def _good_and_bad_days(rng, num_images):
    """One model finds all of an image, and the other nothing. Some images have far more objects than the others."""
    image = np.repeat(np.arange(num_images), np.minimum(rng.pareto(1.5, num_images) * 2 + 1, 40).astype(int))
    winner = rng.integers(2, size=num_images)[image]
    return image, np.zeros(len(image), int), [winner * 1.0, 1.0 - winner]


def _rare_classes(rng, num_images):
    """Most classes have one or two objects."""
    image = np.repeat(np.arange(num_images), 2)
    return image, np.minimum(rng.zipf(1.3, len(image)), 80) - 1, [rng.random(len(image)) for _ in "ab"]


def _nearly_the_same(rng, num_images):
    """The models differ on four images, in each of which one of them misses the object."""
    errors = np.zeros((2, num_images))
    differing = rng.permutation(num_images)[:4]
    errors[rng.integers(2, size=len(differing)), differing] = 1
    return np.arange(num_images), np.zeros(num_images, int), errors


def _one_lone_object(rng, num_images):
    """A class of one object, which only one model finds, decides half of the AP."""
    errors = rng.random((2, num_images + 1)) / 3
    errors[:, -1] = rng.permutation(2)
    return np.append(np.arange(num_images), num_images - 1), np.append(np.zeros(num_images, int), 1), errors


SCENES = {
    "ordinary": _ordinary,
    "good and bad days": _good_and_bad_days,
    "rare classes": _rare_classes,
    "one lone object": _one_lone_object,
    "nearly the same": _nearly_the_same,
}


def equal_models(scene, rng, num_images, frames=1):
    """Evaluate both models. With `frames`, each image is a video of that many identical frames."""
    image, classes, errors = SCENES[scene](rng, num_images)
    left = 50.0 * (np.arange(len(image)) - image.searchsorted(image))
    noise = rng.random(len(image)) / 2

    def records(shift, **columns):
        boxes = np.column_stack([left + shift, np.zeros(len(image)), np.full((len(image), 2), 20)])
        columns |= {"category_id": classes, "bbox": boxes}
        rows = [
            dict(zip(columns, row, strict=True))
            for row in zip(*(each.tolist() for each in columns.values()), strict=True)
        ]
        return [
            row | {"image_id": at * frames + frame}
            for row, at in zip(rows, image.tolist(), strict=True)
            for frame in range(frames)
        ]

    gt = {
        "images": [
            {"id": at} | ({"video_id": at // frames} if frames > 1 else {}) for at in range(num_images * frames)
        ],
        "categories": [{"id": each} for each in np.unique(classes).tolist()],
        "annotations": [row | {"id": at, "area": 400} for at, row in enumerate(records(0), 1)],
    }
    models = (records(10 * error, score=1 - error / 2 - noise) for error in errors)
    return [evaluate(gt, dt, iou_thrs=[0.5, 0.75], area_ranges={}, max_dets=100) for dt in models]
