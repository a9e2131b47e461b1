"""What users store besides results and evaluators: datasets, analyses, the drop-ins' objects and baselines.

    python -m tests.pickles.others VERSION

freezes them as `others_VERSION.pickle.gz` and `baselines_VERSION.json.gz`, from the root of the repository.
"""

import contextlib
import dataclasses
import gzip
import io
import json
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import hotcoco
from hotcoco import analysis, evaluate
from hotcoco.cli import main

GT, DT = "examples/instances.json", "examples/boxes.json"
ORIENTED = ["examples/oriented/labels", "examples/oriented/results"]
OPEN_IMAGES = ["examples/open-images/boxes.csv", "examples/open-images/predictions.csv"]

COMMANDS = [
    [GT, DT],
    [GT, DT, "--score", "0.5", "--errors", "--interval"],
    [GT, "examples/masks.json", "--iou-type", "segm"],
    [GT, "examples/masks.json", "--iou-type", "boundary"],
    [GT, DT, "--protocol", "ultralytics"],
    [GT, DT, "--protocol", "voc07"],
    ["examples/people.json", "examples/poses.json", "--iou-type", "keypoints"],
    ["examples/lvis.json", DT, "--protocol", "lvis"],
    ["examples/lvis.json", DT, "--protocol", "lvis-fixed"],
    ["examples/voc/gt.json", "examples/voc/results.json", "--protocol", "voc"],
    [*ORIENTED, "--protocol", "dota"],
    [*OPEN_IMAGES, "--protocol", "open-images", "--image-labels", "examples/open-images/labels.csv"],
]


def datasets(folder):
    """Each ground truth with its predictions and its options, as `io.read` gives them."""
    read = hotcoco.io.read
    yield "coco", (read(GT), read(DT), {})
    yield "coco masks", (read(GT), read("examples/masks.json"), {"iou_type": "segm"})
    poses = json.loads(Path("examples/poses.json").read_text())
    yield "coco poses", (read("examples/people.json"), poses, {"iou_type": "keypoints"})
    yield "dicts", (*(read(json.loads(Path(side).read_text())) for side in (GT, DT)), {})
    yield "dota", (*map(read, ORIENTED), {"protocol": "dota"})
    labelled = read(OPEN_IMAGES[0], image_labels="examples/open-images/labels.csv")
    yield "open-images", (labelled, read(OPEN_IMAGES[1]), {"protocol": "open-images"})
    hotcoco.io.write(read(DT, gt=GT), folder / "predictions", "yolo")
    for format, name in {"yolo": "yolo", "voc": "voc", "cvat": "cvat.xml"}.items():
        hotcoco.io.write(GT, folder / name, format, **({"iou_type": "bbox"} if format == "yolo" else {}))
        gt = read(folder / name)
        with contextlib.suppress(hotcoco.InputError):
            pair = gt, read(folder / "predictions"), {}
            evaluate(*pair[:2])
            yield format, pair
            yield f"{format}, joined", (gt, read(folder / "predictions", gt=gt), {})


def findings():
    result, other = evaluate(GT, DT), evaluate(GT, "examples/boxes_v2.json")
    for name in ("calibration", "errors", "interval", "label_issues", "lrp", "operating_point"):
        yield name, getattr(analysis, name)(result)
    yield "slices", analysis.slices(result, "crowding")
    yield "compare", analysis.compare(result, other)
    yield "check", analysis.check(GT, DT)
    yield "reconcile", hotcoco.reconcile(GT, DT, "coco", "ultralytics")
    for name in ("matches", "overlaps", "shapes", "curves"):
        yield name, getattr(result, name)()
    yield "weighted", result.weighted(np.ones((2, len(result.images))))


def drop_ins():
    hotcoco.init_as()
    import faster_coco_eval
    import lvis
    import xtcocotools.coco
    import xtcocotools.cocoeval

    def scored(dataset, evaluator, gt, dt, iou_type):
        truth = dataset(gt)
        return run(evaluator(truth, truth.loadRes(dt), iouType=iou_type))

    def run(evaluator):
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator

    yield "pycocotools", scored(hotcoco.COCO, hotcoco.COCOeval, GT, DT, "bbox")
    yield "faster_coco_eval", scored(faster_coco_eval.COCO, faster_coco_eval.COCOeval_faster, GT, DT, "bbox")
    poses = "examples/people.json", "examples/poses.json", "keypoints"
    yield "xtcocotools", scored(xtcocotools.coco.COCO, xtcocotools.cocoeval.COCOeval, *poses)
    yield "lvis", run(lvis.LVISEval("examples/lvis.json", DT, "bbox"))


def plain(value):
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return repr(value.tolist() if hasattr(value, "tolist") else value)  # As text, so that NaN equals NaN.


def contents(kind, stored):
    """What an object reports, in plain types."""
    if kind == "datasets":
        gt, dt, options = stored
        objects = hotcoco.io.to_coco(gt)["annotations"] if gt.in_pixels else None
        sizes = [len(gt), len(dt), len(gt.images), len(gt.categories)]
        return {"sizes": sizes, "objects": objects, "stats": evaluate(gt, dt, **options).stats}
    if kind == "finding":
        return plain(stored)
    with contextlib.redirect_stdout(io.StringIO()):
        stored.summarize()
    return plain(stored.results if hasattr(stored, "lvis_gt") else stored.stats)


def baseline_of(arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["eval", *arguments, "--json"]) == 0
    return printed.getvalue()


def freeze(name, data):
    with (Path(__file__).parent / name).open("xb") as file:
        file.write(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        Path("examples").symlink_to(Path(__file__).resolve().parents[2] / "examples")
        kinds = {"datasets": datasets(Path()), "finding": findings(), "drop-in": drop_ins()}
        frozen = {
            (kind, name): (pickle.dumps(stored, 4), contents(kind, stored))
            for kind, objects in kinds.items()
            for name, stored in objects
        }
        baselines = [{"arguments": arguments, "json": baseline_of(arguments)} for arguments in COMMANDS]
    freeze(f"others_{sys.argv[1]}.pickle.gz", pickle.dumps(frozen, 4))
    freeze(f"baselines_{sys.argv[1]}.json.gz", json.dumps(baselines).encode())
