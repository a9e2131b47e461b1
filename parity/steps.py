"""Steps that many scenarios take."""

import json
from collections import defaultdict
from pathlib import Path

from parity.sides import observe


def read(path):
    return json.loads(Path(path).read_text())


def write(path, value):
    path.write_text(json.dumps(value))
    return str(path)


def by_image(items):
    groups = defaultdict(list)
    for item in items:
        groups[item["image_id"]].append(item)
    return groups


def from_dataset(lib, dataset):
    coco = lib.COCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco


def printed(call):
    return observe(call)[1]


def tables(ev):
    return {key: ev.eval[key] for key in ("counts", "precision", "recall", "scores")}


def finish(ev):
    ev.accumulate()
    ev.summarize()
    return tables(ev) | {"stats": ev.stats}


def score(ev):
    ev.evaluate()
    return finish(ev)


def index(coco):
    """Every table of a `COCO`."""
    return {name: getattr(coco, name) for name in ("dataset", "anns", "imgs", "cats", "imgToAnns", "catToImgs")}
