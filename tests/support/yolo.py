"""Small YOLO datasets on disk."""

import json

from PIL import Image

PHOTO = (160, 120)
YAML = "train: images/val\nval: images/val\nnames: [hen, duck]\n"
LEFT, RIGHT = "0 0.3 0.4 0.2 0.3", "0 0.7 0.6 0.2 0.3"
LEFT_PIXELS, RIGHT_PIXELS = [32, 30, 32, 36], [96, 54, 32, 36]  # The same boxes, in a PHOTO.


def put(root, files):
    """Write files by their names. A tuple is an image's size, and a list or a dict is JSON."""
    for name, contents in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, tuple):
            Image.new("RGB", contents).save(path, "JPEG" if path.suffix == ".jfif" else None)
        elif isinstance(contents, bytes):
            path.write_bytes(contents)
        else:
            path.write_text(contents if isinstance(contents, str) else json.dumps(contents), encoding="utf-8")
    return root


def labelled(labels, images="images/val"):
    """The files of one split, from each image's lines."""
    files = {f"{images}/{name}": PHOTO for name in labels}
    folder = images.replace("images", "labels")
    return files | {f"{folder}/{name.rpartition('.')[0]}.txt": lines for name, lines in labels.items()}


def dataset(labels, found=(), settings=YAML):
    """The files of a dataset, and of a folder `found` of predictions."""
    return {"data.yaml": settings} | labelled(labels) | {f"found/{name}.txt": found[name] for name in found}


def saved(image, box, category_id=1, score=0.9):
    """One record of predictions.json."""
    stem = image.rpartition(".")[0]
    ids = {"image_id": int(stem) if stem.isdigit() else stem, "file_name": image, "category_id": category_id}
    return ids | {"bbox": box, "score": score}
