"""The drop-ins' objects at each stage of their work, and what they give once it is finished.

    python PATH/resumed.py VERSION KIND...

freezes them as `resumed_KIND_VERSION.pickle.gz`, from the root of a clone of that release. The kinds `baselines` and
`baselines_of_tasks` freeze what the commands print with `--json`. This file uses only what every release has.
"""

import contextlib
import gzip
import io
import json
import pickle
import sys
from pathlib import Path

import hotcoco
import hotcoco.cli
import hotcoco.lvis

GT, DT = "examples/instances.json", "examples/boxes.json"
TASKS = {
    "bbox": (GT, DT),
    "segm": (GT, "examples/masks.json"),
    "keypoints": ("examples/people.json", "examples/poses.json"),
}
COMMANDS = [
    *([*files, "--iou-type", iou_type] for iou_type, files in TASKS.items()),
    [GT, DT, "--max-dets", "1", "3", "--iou-thrs", "0.3", "0.5", "--area-ranges", "tiny=0:900"],
    [GT, DT, "--image-ids", "1", "2", "4", "--category-ids", "1", "3"],
    [GT, DT, "--class-agnostic"],
    [GT, DT, "--category-map", "1=1", "3=3", "18=18"],
    [*TASKS["keypoints"], "--iou-type", "keypoints", "--sigmas", *["0.1"] * 17],
    ["examples/lvis.json", DT, "--protocol", "lvis"],
    ["examples/voc/gt.json", "examples/voc/results.json", "--protocol", "voc"],
]
TASK_COMMANDS = [
    ["track", "examples/tracking/gt", "examples/tracking/tracker"],
    ["panoptic", "examples/panoptic/gt.json", "examples/panoptic/pred.json"],
    ["semantic", "examples/semantic/gt", "examples/semantic/pred"],
    ["track", "examples/tracking/classes/gt.txt", "examples/tracking/classes/tracks.txt", "--by-class"],
    ["vos", "examples/vos/gt", "examples/vos/pred"],
]


def drop_ins():
    for iou_type, (gt, dt) in TASKS.items():
        truth = hotcoco.COCO(gt)
        evaluator = hotcoco.COCOeval(truth, truth.loadRes(dt), iou_type)
        yield f"COCOeval {iou_type} new", evaluator
        evaluator.evaluate()
        yield f"COCOeval {iou_type} evaluated", evaluator
    evaluator.accumulate()
    evaluator.summarize()
    yield "COCOeval summarized", evaluator
    evaluator = hotcoco.lvis.LVISEval("examples/lvis.json", DT, "bbox")
    yield "LVISEval new", evaluator
    evaluator.evaluate()
    yield "LVISEval evaluated", evaluator
    evaluator.run()
    yield "LVISEval summarized", evaluator


def batch(image_ids):
    """Each image's prediction and target, as tensors."""
    import torch

    def side(annotations, image_id):
        own = [each for each in annotations if each["image_id"] == image_id]
        boxes = torch.tensor([each["bbox"] for each in own]).reshape(-1, 4).float()
        boxes[:, 2:] += boxes[:, :2]
        masks = torch.zeros(len(own), 60, 80, dtype=torch.bool)
        for pixels, (left, top, right, bottom) in zip(masks, (boxes / 8).int().clamp(0).tolist(), strict=True):
            pixels[top:bottom, left:right] = True
        labels, scores = (torch.tensor([each.get(key, 1) for each in own]) for key in ("category_id", "score"))
        return {"boxes": boxes, "masks": masks, "labels": labels.long(), "scores": scores.float()}

    sides = json.loads(Path(DT).read_text()), json.loads(Path(GT).read_text())["annotations"]
    return [[side(annotations, each) for each in image_ids] for annotations in sides]


def new_metric():
    from hotcoco.torchmetrics import MeanAveragePrecision

    metric = MeanAveragePrecision(iou_type=("bbox", "segm"), class_metrics=True)
    metric.persistent(True)
    return metric


def torch_objects():
    metric = new_metric()
    metric.update(*batch([1, 2, 3]))
    yield from {"metric": metric, "state_dict": metric.state_dict(), "metric_state": metric.metric_state}.items()
    hotcoco.init_as()
    from faster_coco_eval import COCO
    from faster_coco_eval.utils.pytorch import FasterCocoEvaluator

    evaluator = FasterCocoEvaluator(COCO(GT), ["bbox"])
    evaluator.update(dict(zip([1, 2, 3], batch([1, 2, 3])[0], strict=True)))
    yield "FasterCocoEvaluator", evaluator


def finished(name, stored):
    """Do the rest of an object's work, and give its scores in plain types."""
    if name.startswith(("COCOeval", "LVISEval")):
        if name.endswith("new"):
            stored.evaluate()
        if not name.endswith("summarized"):
            stored.accumulate()
        stored.summarize()
        return dict(stored.results) if name.startswith("LVIS") else stored.stats.tolist()
    rest = [4, 5, 6, 7, 8]
    if name == "FasterCocoEvaluator":
        stored.update(dict(zip(rest, batch(rest)[0], strict=True)))
        stored.synchronize_between_processes()
        stored.accumulate()
        stored.summarize()
        return stored.coco_eval["bbox"].stats.tolist()
    metric = stored if name == "metric" else new_metric()
    if name == "state_dict":
        metric.load_state_dict(stored)
    elif name == "metric_state":
        metric.merge_state(stored)
    metric.update(*batch(rest))
    return {key: value.tolist() for key, value in metric.compute().items()}


def frozen(kind):
    """Each object's pickle by its name, beside what it gave."""
    files = sorted(Path(__file__).parent.glob(f"resumed_{kind}_*.pickle.gz"))
    return {
        (path.name, name): each
        for path in files
        for name, each in pickle.loads(gzip.decompress(path.read_bytes())).items()
    }


def baselines(commands):
    for command, *arguments in commands:
        if Path(arguments[0]).exists():  # An early release lacks a command, and its example.
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                assert hotcoco.cli.main([command, *arguments, "--json"]) == 0
            yield {"command": command, "arguments": arguments, "json": printed.getvalue()}


if __name__ == "__main__":
    version, *kinds = sys.argv[1:]
    for kind in kinds:
        if kind.startswith("baselines"):
            commands = [["eval", *each] for each in COMMANDS] if kind == "baselines" else TASK_COMMANDS
            file_name, data = f"{kind}_{version}.json.gz", json.dumps(list(baselines(commands))).encode()
        else:
            objects = {"drop-ins": drop_ins, "torch": torch_objects}[kind]()
            pickles = {name: pickle.dumps(each, 4) for name, each in objects}
            answers = {name: (pickled, finished(name, pickle.loads(pickled))) for name, pickled in pickles.items()}
            file_name, data = f"resumed_{kind}_{version}.pickle.gz", pickle.dumps(answers, 4)
        with (Path(__file__).parent / file_name).open("xb") as file:
            file.write(gzip.compress(data, mtime=0))
