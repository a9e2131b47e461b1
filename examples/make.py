"""Write the small, made-up detection examples beside this file: `python examples/make.py`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco import mask

HEIGHT, WIDTH = 240, 320
CATEGORIES = {1: "person", 3: "car", 18: "dog"}
IMAGES = [{"id": number, "file_name": f"{number}.jpg", "height": HEIGHT, "width": WIDTH} for number in range(1, 9)]
random = np.random.default_rng(5)


def rounded(values: NDArray[np.float64]) -> Any:
    return values.round(1).ravel().tolist()


def random_box() -> NDArray[np.float64]:
    size = random.choice([24, 64, 130]) * random.uniform(0.8, 1.2, 2)
    return np.concatenate([random.uniform(0, [WIDTH, HEIGHT] - size), size])


def octagon(box: NDArray[np.float64]) -> list[float]:
    corners = np.array([[1, 0], [3, 0], [4, 1], [4, 3], [3, 4], [1, 4], [0, 3], [0, 1]]) / 4
    return rounded(box[:2] + corners * box[2:])


def rle_of(box: NDArray[np.float64]) -> dict[str, Any]:
    (rle,) = mask.frPyObjects([octagon(box)], HEIGHT, WIDTH)
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def pose(box: NDArray[np.float64]) -> list[float]:
    steps = np.arange(17)
    points = box[:2] + np.stack([0.5 + 0.4 * (-1.0) ** steps * steps / 16, (steps + 1) / 18], axis=1) * box[2:]
    return rounded(np.column_stack([points, np.full(17, 2)]))


def annotation(number: int, image: int, category: int, box: NDArray[np.float64]) -> dict[str, Any]:
    shape = {"bbox": rounded(box), "area": int(mask.area(rle_of(box))), "segmentation": [octagon(box)]}
    return {"id": number, "image_id": image, "category_id": category, "iscrowd": 0, **shape}


def guesses(
    image: int, category: int, box: NDArray[np.float64], noise: float = 0.05
) -> list[tuple[dict[str, Any], NDArray[np.float64]]]:
    """Usually one near the object, sometimes of the wrong class, and sometimes another anywhere."""
    near = box + random.normal(0, noise, 4) * np.tile(box[2:], 2)
    label = category if random.random() < 0.9 else int(random.choice(list(CATEGORIES)))
    found = [(label, random.uniform(0.45, 1), near)] if random.random() < 0.9 else []
    found += [(category, random.uniform(0.05, 0.65), random_box())] if random.random() < 0.3 else []
    return [({"image_id": image, "category_id": each, "score": round(score, 3)}, at) for each, score, at in found]


def lines(records: list[dict[str, Any]]) -> str:
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]"


def dataset(categories: list[dict[str, Any]], annotations: list[dict[str, Any]], images: Any = IMAGES) -> str:
    parts = {"images": images, "categories": categories, "annotations": annotations}
    return "{" + ",\n".join(f'"{name}": {lines(part)}' for name, part in parts.items()) + "}"


def federated(categories: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> str:
    """In LVIS's form. Even images say which categories they lack, and odd ones may show more people."""
    shown = {(each["image_id"], each["category_id"]) for each in annotations}
    images = [
        {
            **image,
            "neg_category_ids": [each for each in CATEGORIES if (number, each) not in shown and number % 2 == 0],
            "not_exhaustive_category_ids": [1] if number % 2 else [],
        }
        for number, image in enumerate(IMAGES, 1)
    ]
    categories = [{**each, "frequency": frequency} for each, frequency in zip(categories, "fcr", strict=True)]
    return dataset(categories, [{key: each[key] for key in each if key != "iscrowd"} for each in annotations], images)


def main() -> None:
    objects = [(image["id"], int(each), random_box()) for image in IMAGES for each in random.choice([*CATEGORIES], 4)]
    annotations = [annotation(number, *each) for number, each in enumerate(objects, 1)]
    categories = [{"id": number, "name": name} for number, name in CATEGORIES.items()]
    people = [
        {**each, "num_keypoints": 17, "keypoints": pose(np.array(each["bbox"]))}
        for each in annotations
        if each["category_id"] == 1
    ]
    results = [guess for each in objects for guess in guesses(*each)]
    tighter = [guess for each in objects for guess in guesses(*each, noise=0.02)]
    texts = {
        "instances": dataset(categories, annotations),
        "lvis": federated(categories, annotations),
        "people": dataset(categories[:1], people),
        "boxes": lines([{**head, "bbox": rounded(box)} for head, box in results]),
        "boxes_v2": lines([{**head, "bbox": rounded(box)} for head, box in tighter]),
        "masks": lines([{**head, "segmentation": rle_of(box)} for head, box in results]),
        "poses": lines([{**head, "keypoints": pose(box)} for head, box in results if head["category_id"] == 1]),
    }
    for name, text in texts.items():
        Path(__file__).with_name(f"{name}.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
