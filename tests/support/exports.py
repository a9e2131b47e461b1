"""Small datasets, and files as labelling tools save them. Every image is 200 by 100."""

import json
import warnings

import numpy as np

from hotcoco import io

TARGETS = {
    "coco": "a.json",
    "yolo": "a",
    "voc": "a",
    "dota": "a",
    "open-images": "a.csv",
    "cvat": "a.xml",
    "table": "a.jsonl",
}


def saved(root, files):
    """Write each file's text, bytes or JSON below `root`."""
    for name, contents in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = contents if isinstance(contents, str | bytes) else json.dumps(contents)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def dataset(*annotations, names=("cat", "traffic light"), files=("0001.jpg", "b.v2.png")):
    """The images' ids count from 10, and the classes have 3, 5 and so on."""
    return {
        "images": [{"id": 10 + n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate(files)],
        "categories": [{"id": 3 + 2 * n, "name": name} for n, name in enumerate(names)],
        "annotations": [{"id": n, "image_id": 10, "category_id": 3, **each} for n, each in enumerate(annotations, 1)],
    }


def scene():
    """Ground truth, and a dataset of detections near it."""
    rng = np.random.default_rng(0)
    objects = [
        {"image_id": 10 + n % 2, "category_id": 3 + n // 6 * 2, "bbox": rng.uniform(10, 45, 4).round(2).tolist()}
        for n in range(12)
    ]
    found = [each | {"bbox": (each["bbox"] + rng.normal(0, 2, 4)).tolist(), "score": rng.random()} for each in objects]
    return dataset(*objects), dataset(*found)


def written(source, folder, format, **options):
    """Give the target, and the warnings' text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        io.write(source, folder / TARGETS[format], format, **options)
    return folder / TARGETS[format], " ".join(str(each.message) for each in caught)


def blank_images(folder, source):
    from PIL import Image

    for image in source["images"]:
        (folder / image["file_name"]).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (image["width"], image["height"])).save(folder / image["file_name"])
    return folder


def objects_of(source, **options):
    """Give COCO's annotations, each with its class's `name`."""
    coco = io.to_coco(io.read(source, **options))
    names = {category["id"]: category["name"] for category in coco["categories"]}
    return [each | {"name": names[each["category_id"]]} for each in coco["annotations"]]


def voc(*objects, name="shed.jpg"):
    """Each object is a class, four corners, and perhaps more XML."""
    items = "".join(
        f"<object><name>{label}</name><bndbox><xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax>"
        f"</bndbox>{''.join(more)}</object>\n"
        for label, a, b, c, d, *more in objects
    )
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>{name}</filename>{size}\n{items}</annotation>"
