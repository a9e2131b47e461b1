"""What the patterns run on."""

import random

import numpy as np

from parity.steps import by_image, read, write


class Samples:
    """The real files whole, and a small set cut from them. Every method returns fresh objects."""

    def __init__(self, root, scratch):
        self.scratch = scratch
        self.full_gt = str(root / "coco/instances_val2014_100.json")
        self.full_bbox = str(root / "coco/instances_val2014_fakebbox100_results.json")
        self.full_segm = str(root / "coco/instances_val2014_fakesegm100_results.json")
        self.pose_gt = str(root / "keypoints/example_coco_val.json")
        self.pose_dt = str(root / "keypoints/example_coco_preds.json")

        dataset = read(self.full_gt)
        crowded = sorted({a["image_id"] for a in dataset["annotations"] if a["iscrowd"]})
        self.image_ids = sorted({i["id"] for i in dataset["images"][:16]} | set(crowded[:4]))
        dataset["images"] = [i for i in dataset["images"] if i["id"] in self.image_ids]
        dataset["annotations"] = [a for a in dataset["annotations"] if a["image_id"] in self.image_ids]
        self.gt = self.write("gt", dataset)

        # The fake results have one detection per object: add duplicates, wrong labels and tied scores.
        rng, labels = random.Random(0), sorted({a["category_id"] for a in dataset["annotations"]})
        boxes, masks = (
            [r for r in read(f) if r["image_id"] in self.image_ids] for f in (self.full_bbox, self.full_segm)
        )
        for results in (boxes, masks):
            for result in results[::2]:
                label = rng.choice(labels) if rng.random() < 0.3 else result["category_id"]
                extra = result | {"category_id": label, "score": round(rng.random(), 1)}
                results.append(extra | {"bbox": jitter(result["bbox"], rng)} if "bbox" in result else extra)
        self.bbox, self.segm = self.write("bbox", boxes), self.write("segm", masks)

    def write(self, name: str, value) -> str:
        return write(self.scratch / f"{name}.json", value)

    def dataset(self) -> dict:
        return read(self.gt)

    def boxes(self) -> list[dict]:
        return read(self.bbox)

    def masks(self) -> list[dict]:
        return read(self.segm)

    def poses(self) -> list[dict]:
        return read(self.pose_dt)

    def dense_boxes(self) -> list[dict]:
        """boxes() plus 400 people in one image, so that maxDets of 100, 300 and 1000 all differ."""
        rng, people = random.Random(1), by_image(a for a in self.dataset()["annotations"] if a["category_id"] == 1)
        image, anns = max(people.items(), key=lambda item: len(item[1]))
        boxes = [jitter(rng.choice(anns)["bbox"], rng) for _ in range(400)]
        return self.boxes() + [
            {"image_id": image, "category_id": 1, "bbox": b, "score": round(rng.random(), 3)} for b in boxes
        ]


def jitter(box: list, rng) -> list[float]:
    return [round(v + rng.uniform(-0.2, 0.2) * size, 2) for v, size in zip(box, box[2:] * 2, strict=True)]


def blobs(count: int, height: int = 37, width: int = 53) -> np.ndarray:
    """Boolean discs, count x height x width in C order, as a model emits them."""
    y, x = np.mgrid[:height, :width]
    return np.stack([(y - 7 * n % height) ** 2 + (x - 11 * n % width) ** 2 < (6 + 2 * n) ** 2 for n in range(count)])
