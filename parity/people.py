"""Seeded random poses, for the references that score other skeletons than COCO's."""

import random

import numpy as np

PARTS = {"keypoints": 17, "foot_kpts": 6, "face_kpts": 68, "lefthand_kpts": 21, "righthand_kpts": 21}
CROWDPOSE_SIGMAS = np.repeat([0.79, 0.72, 0.62, 1.07, 0.87, 0.89, 0.79], 2) / 10


def people(seed):
    """Whole bodies with ids from 0. Some parts are unlabelled, and some detections lack a part or its score."""
    rng = random.Random(seed)

    def points(count, box, flags):
        x, y, width, height = box
        flag = rng.choice(flags)
        return [v for _ in range(count) for v in (x + rng.random() * width, y + rng.random() * height, flag())]

    anns, results = [], []
    for number in range(14):
        box = [rng.randrange(50), rng.randrange(50), rng.choice([30, 44, 90.5]), rng.choice([44, 120, 200])]
        flags = [lambda: 0, lambda: 2, lambda: rng.randrange(3), lambda: rng.randrange(3)]
        ann = {"id": number, "image_id": rng.randrange(4), "category_id": 1, "bbox": box}
        ann |= {field: points(count, box, flags) for field, count in PARTS.items()}
        ann |= {"num_keypoints": rng.choice([0, 5, 5]), "area": box[2] * box[3] * 0.7}
        anns.append(
            ann | rng.choice([{}, {"iscrowd": 0}, {"iscrowd": 0}, {"iscrowd": 1}] if seed % 2 else [{"iscrowd": 0}])
        )
        for noise in rng.choices([0.1, 1, 4], k=rng.randrange(4)):
            result = {"image_id": ann["image_id"], "category_id": 1, "score": rng.choice([0.5, rng.random()])}
            for field in PARTS:
                flag = rng.choice([0, 0.3, 1, 1])
                result[field] = [flag if at % 3 == 2 else v + rng.gauss(0, noise) for at, v in enumerate(ann[field])]
            named = rng.sample(["foot", "face", "lefthand", "righthand", "wholebody"], 3)
            results.append(result | {f"{part}_score": rng.random() for part in named})
    images = [{"id": image, "crowdIndex": index} for image, index in enumerate([0.1, 0.2, 0.8, 0.5, 0.0])]
    return {"images": images, "annotations": anns, "categories": [{"id": 1, "name": "person"}]}, results
