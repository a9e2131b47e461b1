"""Seeded videos with tracks, in YouTube-VIS's format."""

import json

import numpy as np

from hotcoco import mask


def _spelled(box, size, form):
    """Give a rectangle as polygons, as a list of counts, or as compressed counts."""
    x, y, width, height = box
    polygons = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    rle = mask.merge(mask.frPyObjects(polygons, *size))
    if form == "polygons":
        return polygons, int(mask.area(rle))
    if form == "text":
        return {"size": list(size), "counts": rle["counts"].decode()}, int(mask.area(rle))
    changes = np.flatnonzero(np.diff(mask.decode(rle).ravel("F"), prepend=0))
    counts = np.diff(changes, prepend=0, append=size[0] * size[1]).tolist()
    return {"counts": counts, "size": list(size)}, int(mask.area(rle))


def _track(boxes, size, forms, random):
    """Some frames are null, some masks are empty, and now and then all of them are."""
    presence = random.choice([0, 0.6, 0.9, 1], p=[0.05, 0.15, 0.4, 0.4])
    frames = []
    for box in boxes.tolist():
        if random.random() < presence:
            frames.append(_spelled(box, size, random.choice(forms)))
        else:
            frames.append((None, None) if random.random() < 0.7 else _spelled([0, 0, 0, 0], size, "text"))
    return [shape for shape, _ in frames], [area for _, area in frames]


def videos_and_results(seed, num_videos=5):
    """Objects of all sizes and forms, with crowds, tied scores, repeated results, and areas that differ from masks'."""
    random = np.random.default_rng(seed)
    videos, objects, results = [], [], []
    for video_id in (random.permutation(num_videos) * 3).tolist():
        length, size = int(random.integers(1, 6)), random.integers(300, 340, 2).tolist()
        names = [f"clip{video_id}/{frame}.jpg" for frame in range(length)]
        videos.append({"id": video_id, "length": length, "height": size[0], "width": size[1], "file_names": names})
        for _ in range(random.integers(0, 5)):
            side = random.choice([16, 64, 128, 200, 256, 280])
            boxes = np.hstack([random.integers(0, 12, (length, 2)), np.full((length, 2), side)])
            forms = [["text"], ["counts"], ["text", "counts", "polygons"]][random.integers(3)]
            shapes, areas = _track(boxes, size, forms, random)
            scale = random.choice([1, 1, 0.9 / 0.7])
            labels = {"id": len(objects) + 1, "video_id": video_id, "category_id": int(random.integers(1, 4))}
            frames = {"segmentations": shapes, "areas": [area and float(area * scale) for area in areas]}
            if random.random() < 0.85:
                objects.append(labels | frames | {"iscrowd": int(random.random() < 0.15)})
            for _ in range(random.integers(0, 5)):
                moved = boxes + random.integers(0, random.choice([1, side // 8, side // 3]), boxes.shape)
                category = labels["category_id"] if random.random() < 0.8 else int(random.integers(1, 5))
                result = {"video_id": video_id, "category_id": category, "score": round(random.random(), 1)}
                results.append(result | {"segmentations": _track(moved, size, ["text"], random)[0]})
    categories = [{"id": key, "name": f"class {key}", "supercategory": f"group {key % 2}"} for key in (2, 1, 3, 4)]
    random.shuffle(results)
    return {"videos": videos, "categories": categories, "annotations": objects}, results


def saved(folder, gt, results, **style):
    paths = folder / "gt.json", folder / "results.json"
    for path, contents in zip(paths, (gt, results), strict=True):
        path.write_text(json.dumps(contents, **style))
    return tuple(map(str, paths))
