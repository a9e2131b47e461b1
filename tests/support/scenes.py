"""Seeded images, each a prediction and a target as `StreamingEval` takes them, and the same as COCO's JSON."""

import json

import numpy as np

from hotcoco import mask


def rectangles(boxes):
    """Give the corners of `[cx, cy, width, height, radians clockwise]` boxes."""
    centre, size, turn = boxes[:, 0] + 1j * boxes[:, 1], boxes[:, 2:4] / 2, np.exp(1j * boxes[:, 4])
    corners = centre[:, None] + turn[:, None] * (size[:, :1] * [-1, 1, 1, -1] + 1j * size[:, 1:] * [-1, -1, 1, 1])
    return np.stack([corners.real, corners.imag], axis=-1)


def _shapes(iou_type, boxes, skeleton, rng):
    if iou_type == "obb":
        return {"boxes": rectangles(boxes)}
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])
    if iou_type == "segm":
        y, x = np.mgrid[:64, :64]
        left, top, right, bottom = corners.T[..., None, None]
        return {"masks": (x >= left) & (x < right) & (y >= top) & (y < bottom)}
    if iou_type == "keypoints":
        flags = rng.integers(0, 3, (len(boxes), len(skeleton), 1)) * (rng.random((len(boxes), 1, 1)) < 0.9)
        points = boxes[:, None, :2] + boxes[:, None, 2:4] * skeleton
        return {"boxes": corners, "keypoints": np.concatenate([points, flags], axis=2)}
    return {"boxes": corners}


def random_scenes(seed, iou_type="bbox", *, images=12, classes=4, keypoints=17):
    """Objects huddle, so that detections compete for them. Scores are distinct, and come best first."""
    rng, scenes = np.random.default_rng(seed), []
    skeleton = rng.uniform(-0.5, 0.5, (keypoints, 2))
    for image in range(images):
        count = rng.integers(0, 9) if image else 8
        objects = np.hstack(
            [rng.normal(32, 3, (count, 2)), rng.uniform(14, 30, (count, 2)), rng.normal(1, 0.3, (count, 1))]
        )
        labels, seen = rng.integers(1, classes + 1, count), rng.integers(0, count or 1, rng.integers(0, 2 * count + 1))
        noise = rng.normal(0, [1, 1, 2, 2, 0.1], (len(seen), 5)) * rng.uniform(0, 1.5, (len(seen), 1))
        strays = rng.uniform(5, 50, (rng.integers(0, 3), 5))
        found = np.concatenate([labels[seen], rng.integers(1, classes + 1, len(strays))])
        prediction = {"labels": found, "scores": np.sort(rng.random(len(found)))[::-1]}
        prediction |= _shapes(iou_type, np.vstack([objects[seen] + noise, strays]), skeleton, rng)
        target = {"image_id": image, "labels": labels, **_shapes(iou_type, objects, skeleton, rng)}
        target |= {flag: rng.random(count) < 0.2 for flag in ("difficult", "is_group_of")}
        target |= {key: rng.integers(1, classes + 1, rng.integers(0, 3)).tolist() for key in ("pos", "neg")}
        scenes.append((prediction, target))
    return scenes


def real_scenes(gt_path, dt_path):
    """Read the boxes of COCO files. Crowds are difficult, and groups. Categories count from 1. No scores tie."""
    gt, found = (json.loads(path.read_text()) for path in (gt_path, dt_path))
    found = sorted(found, key=lambda each: -each["score"])
    found = [each | {"score": each["score"] * (1 - rank * 1e-11)} for rank, each in enumerate(found)]
    label_of = {category["id"]: label for label, category in enumerate(gt["categories"], 1)}

    def side(annotations, image, **fields):
        own = [each for each in annotations if each["image_id"] == image and each["category_id"] in label_of]
        boxes = np.array([each["bbox"] for each in own], float).reshape(-1, 4)
        arrays = {key: np.array([each[field] for each in own], kind) for key, (field, kind) in fields.items()}
        labels = np.array([label_of[each["category_id"]] for each in own], int)
        return arrays | {"labels": labels, "boxes": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])}

    flags = dict.fromkeys(["difficult", "is_group_of"], ("iscrowd", bool))
    return [
        (
            side(found, image["id"], scores=("score", float)),
            side(gt["annotations"], image["id"], **flags) | {"image_id": at, "pos": [], "neg": [1, 3]},
        )
        for at, image in enumerate(gt["images"])
    ]


def as_coco(scenes, classes=4):
    """Give the ground truth and the results."""

    def annotations(side, image):
        for row, label in enumerate(side["labels"].tolist()):
            record = {"image_id": image, "category_id": label}
            record |= {flag: int(side[flag][row]) for flag in ("difficult", "is_group_of") if flag in side}
            record |= {"score": float(side["scores"][row])} if "scores" in side else {}
            record |= {"keypoints": side["keypoints"][row].ravel().tolist()} if "keypoints" in side else {}
            if "masks" in side:
                rle = mask.encode(np.asfortranarray(side["masks"][row], np.uint8))
                yield record | {"segmentation": rle | {"counts": rle["counts"].decode()}}
            elif (box := side["boxes"][row]).size == 8:
                yield record | {"obb": box.ravel().tolist()}
            else:
                yield record | {"bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]}

    objects = [each for _, target in scenes for each in annotations(target, target["image_id"])]
    gt = {
        "images": [
            {"id": target["image_id"], "pos_category_ids": target["pos"], "neg_category_ids": target["neg"]}
            for _, target in scenes
        ],
        "categories": [{"id": label, "name": f"c{label}"} for label in range(1, classes + 1)],
        "annotations": [{"id": number, **each} for number, each in enumerate(objects, 1)],
    }
    return gt, [each for prediction, target in scenes for each in annotations(prediction, target["image_id"])]


def without_labels(gt):
    return gt | {"images": [{"id": image["id"]} for image in gt["images"]]}


def sides(scenes):
    """Give the targets and the predictions, in the order of `evaluate`."""
    return [target for _, target in scenes], [prediction for prediction, _ in scenes]
