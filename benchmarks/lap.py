"""One timed evaluation by one library, reported as a line of JSON.

    python lap.py MODULE WORK_DIR WORKLOAD MODE

This runs as a script, in a fresh process of any interpreter, so it imports nothing from the project.
Imports stay outside the timing. Equal digests mean equal bits.
"""

import contextlib
import copy
import hashlib
import io
import json
import multiprocessing
import os
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

BATCH_SIZE = 8
EPOCHS, WORKERS = 10, 4
PIECE_BYTES = 1 << 20
TORCHMETRICS_STATS = [
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
]

Record: TypeAlias = dict[str, Any]


class Lap(NamedTuple):
    run: Callable[[], Any]
    arrays: Callable[[Any], Sequence[Any]]  # What to digest of the run's outcome, once the clock has stopped.
    summary: Callable[[Any], Iterable[float]] = lambda _: []  # For the second digest, which `evaluate()` can give too.


class Task(NamedTuple):
    module: str
    work: Path
    workload: str
    mode: str

    def path(self, side: str) -> str:
        return str(self.work / f"{self.workload.replace('boundary', 'segm')}_{side}.json")

    def load(self, side: str) -> Any:
        return json.loads(Path(self.path(side)).read_text())

    @property
    def iou_type(self) -> str:
        whole = self.workload.partition("-")[0]
        return whole if whole in ("segm", "boundary", "keypoints") else "bbox"


def by_image(records: Iterable[Record]) -> defaultdict[int, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record["image_id"]].append(record)
    return groups


def batched(image_ids: list[int], size: int = BATCH_SIZE) -> list[list[int]]:
    return [image_ids[start : start + size] for start in range(0, len(image_ids), size)]


def coco_classes(module: str) -> tuple[Any, Any]:
    if module == "pycocotools":
        return import_module("pycocotools.coco").COCO, import_module("pycocotools.cocoeval").COCOeval
    library = import_module(module)
    return library.COCO, getattr(library, "COCOeval_faster", None) or library.COCOeval


def match_by_steps(evaluator: Any) -> list[Record | None]:
    params = evaluator.params
    evaluator._prepare()
    similarity = evaluator.computeOks if params.iouType == "keypoints" else evaluator.computeIoU
    evaluator.ious = {(image, cat): similarity(image, cat) for image in params.imgIds for cat in params.catIds}
    return [
        evaluator.evaluateImg(image, cat, area, params.maxDets[-1])
        for cat in params.catIds
        for area in params.areaRng
        for image in params.imgIds
    ]


def evaluate_in_batches(evaluator: Any, detections: list[Record], mode: str) -> None:
    detections_in, blocks, by_steps = by_image(detections), [], mode == "steps"
    image_ids = sorted(detections_in)
    for batch in batched(image_ids, 1 if mode == "singles" else BATCH_SIZE):
        evaluator.cocoDt = evaluator.cocoGt.loadRes([found for image in batch for found in detections_in[image]])
        evaluator.params.imgIds = batch
        if not by_steps:
            evaluator.evaluate()
        records = match_by_steps(evaluator) if by_steps else evaluator.evalImgs
        blocks.append(np.asarray(records).reshape(-1, len(evaluator.params.areaRng), len(batch)))
    evaluator.evalImgs = list(np.concatenate(blocks, axis=2).ravel())
    evaluator.params.imgIds = image_ids
    evaluator._paramsEval = copy.deepcopy(evaluator.params)


def coco_lap(task: Task) -> Lap:
    dataset_class, evaluator_class = coco_classes(task.module)
    detections: Any = task.path("dt") if task.mode in ("files", "records") else task.load("dt")
    needs_flag = task.module == "ultrafast_pycocotools" and task.mode not in ("files", "lists")
    options = {"store_eval_imgs": True} if needs_flag else {}

    def run() -> Any:
        gt = dataset_class(task.path("gt"))
        if task.mode in ("batches", "singles", "steps"):
            evaluator = evaluator_class(gt, None, task.iou_type, **options)
            evaluate_in_batches(evaluator, detections, task.mode)
        else:
            evaluator = evaluator_class(gt, gt.loadRes(detections), task.iou_type, **options)
            evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        if task.mode == "records":
            sum(len(record["dtMatches"]) for record in evaluator.evalImgs if record is not None)
        return evaluator

    def arrays(done: Any) -> list[Any]:
        return [*(done.eval[key] for key in ("precision", "recall", "scores")), done.stats]

    return Lap(run, arrays, lambda done: done.stats)


def faster_coco_lap(task: Task) -> Lap:
    """From files as Ultralytics does, or else D-FINE's loop. The real package's last bits are not pycocotools'."""
    api, detections_in = import_module(task.module), by_image(task.load("dt") if task.mode == "batches" else [])

    def run() -> Any:
        gt = api.COCO(task.path("gt"))
        if task.mode == "files":
            evaluator = api.COCOeval_faster(gt, gt.loadRes(task.path("dt")), task.iou_type)
            evaluator.evaluate()
        else:
            evaluator, blocks = api.COCOeval_faster(gt, None, task.iou_type, separate_eval=True), []
            params, image_ids = evaluator.params, sorted(detections_in)
            for batch in batched(image_ids):
                # As in a validation loop, a batch's dicts do not outlive it.
                evaluator.cocoDt = gt.loadRes([found for image in batch for found in detections_in.pop(image)])
                params.imgIds = batch
                evaluator.evaluate()
                blocks.append(np.array(evaluator._evalImgs_cpp).reshape(-1, len(params.areaRng), len(batch)))
            evaluator._evalImgs_cpp, params.imgIds = np.concatenate(blocks, axis=2).ravel().tolist(), image_ids
            evaluator._paramsEval = copy.deepcopy(params)
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator

    return Lap(run, lambda done: [done.eval[key].astype(np.float32) for key in ("precision", "recall", "scores")])


def evaluate_lap(task: Task) -> Lap:
    evaluate, protocol = import_module(task.module).evaluate, "lvis" if task.workload == "lvis" else "coco"
    return Lap(
        lambda: evaluate(task.path("gt"), task.path("dt"), task.iou_type, protocol=protocol),
        lambda _: [],
        lambda result: result.stats.values(),
    )


def command_lap(task: Task) -> Lap:
    main = import_module(f"{task.module}.cli").main
    import_module(f"{task.module}.evaluation")

    def run() -> None:
        if status := main(["eval", task.path("gt"), task.path("dt")]):
            sys.exit(status)

    return Lap(run, lambda _: [])


def report_lap(task: Task) -> Lap:
    """The whole command, from the two files to the page. One noisy photograph stands in for each image's file."""
    main, folder = import_module(f"{task.module}.cli").main, task.work / "report_images"
    if not folder.exists():
        pillow, images = import_module("PIL.Image"), task.load("gt")["images"]
        folder.mkdir()
        noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
        pillow.fromarray(noise).resize((640, 480)).save(folder / "photograph.jpg", quality=90)
        for image in images:
            os.link(folder / "photograph.jpg", folder / image["file_name"])

    def run() -> None:
        files = [task.path("gt"), task.path("dt"), "--images", str(folder), "-o", str(task.work / "report.html")]
        if status := main(["report", *files]):
            sys.exit(status)

    return Lap(run, lambda _: [])


def floor_lap(task: Task) -> Lap:
    """No evaluation can be faster than reading both files once, on all cores, and touching each byte."""
    cores = len(os.sched_getaffinity(0))

    def read_share(core: int) -> None:
        buffer = np.empty(PIECE_BYTES, np.uint8)
        for path in map(task.path, ("gt", "dt")):
            with open(path, "rb", buffering=0) as file:
                for start in range(core * PIECE_BYTES, os.path.getsize(path), cores * PIECE_BYTES):
                    file.seek(start)
                    buffer[: file.readinto(buffer.data)].max()

    def run() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(read_share, range(cores)))

    return Lap(run, lambda _: [])


def vernier_lap(task: Task) -> Lap:
    """vernier's pycocotools shim loads with pycocotools, so its native API is what races. It gives only the summary."""
    if task.mode != "files":
        sys.exit("vernier races in files mode only")
    api = import_module("vernier.instance")
    kernels, threads = import_module("vernier._core"), len(os.sched_getaffinity(0))

    def run() -> Any:
        dataset = api.CocoDataset.from_json(Path(task.path("gt")).read_bytes())
        evaluator = api.Evaluator(iou=getattr(api, task.iou_type.capitalize())(), parity_mode="strict")
        return evaluator.evaluate(dataset, Path(task.path("dt")).read_bytes(), num_threads=threads)

    def run_lvis() -> Any:
        dataset = api.CocoDataset.from_lvis_json(Path(task.path("gt")).read_bytes())
        options = {"parity_mode": "strict", "max_dets_per_image": 300, "use_cats": True, "num_threads": threads}
        grid = kernels.evaluate_bbox_grid(dataset, Path(task.path("dt")).read_bytes(), **options)
        return grid.accumulate([300]).summarize_lvis(dataset)

    return Lap(run_lvis if task.workload == "lvis" else run, lambda _: [], lambda summary: summary.stats)


def lvis_lap(task: Task) -> Lap:
    api = import_module(task.module)

    def run() -> Any:
        gt = api.LVIS(task.path("gt"))
        evaluator = api.LVISEval(gt, api.LVISResults(gt, task.path("dt")), "bbox")
        evaluator.run()
        return evaluator

    def run_ultrafast() -> Any:
        gt = api.COCO(task.path("gt"))
        evaluator = api.COCOeval(gt, gt.loadRes(task.path("dt")), "bbox", lvis_style=True)
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator

    def summary(done: Any) -> list[float]:
        return [*done.results.values()] if task.module == "hotcoco.lvis" else done.stats

    chosen = run_ultrafast if task.module == "ultrafast_pycocotools" else run
    return Lap(chosen, lambda done: [done.eval["precision"], done.eval["recall"]], summary)


def panoptic_lap(task: Task) -> Lap:
    api: Any = import_module(task.module)
    if task.mode == "single-core":
        api.pq_compute_multi_core = lambda *arguments: api.pq_compute_single_core(0, *arguments)

    def scores(results: Record) -> list[Any]:
        rows = [results[group] for group in ("All", "Things", "Stuff")]
        rows += [row for _, row in sorted(results["per_class"].items())]
        return [[row["pq"], row["sq"], row["rq"]] for row in rows]

    return Lap(lambda: api.pq_compute(task.path("gt"), task.path("pred")), scores)


def semantic_lap(task: Task) -> Lap:
    """From two folders of PNGs, or from arrays image by image, with predictions in int64 as an argmax gives them."""
    api, names = import_module(task.module), task.load("classes")
    folders = [task.work / f"semantic_{side}" for side in ("gt", "pred")]
    evaluator = api.SemanticEval(names)
    is_rust = hasattr(evaluator, "update_folders")
    pairs: list[tuple[Any, Any]] = []
    if task.mode == "arrays":
        with np.load(task.work / "semantic_arrays.npz") as saved:
            pairs = [(saved[f"gt{index}"], saved[f"pred{index}"].astype(np.int64)) for index in range(len(saved) // 2)]
        pairs *= len(os.listdir(folders[0])) // len(pairs)

    def run() -> Any:
        if task.mode == "files":
            (evaluator.update_folders if is_rust else evaluator.update)(*folders)
        for gt, pred in pairs:
            evaluator.update(gt, pred)
        return evaluator.stats

    return Lap(run, lambda _: [evaluator.confusion() if is_rust else evaluator.confusion_matrix])


def tensor_batches(task: Task) -> list[tuple[list[Record], list[Record]]]:
    """(predictions, targets) as a torchvision model and its loader give them."""
    torch, gt = import_module("torch"), task.load("gt")

    def tensors(records: list[Record], **fields: tuple[str, Any]) -> Record:
        boxes = torch.tensor([record["bbox"] for record in records], dtype=torch.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        fields["labels"] = "category_id", torch.int64
        columns = {name: torch.tensor([r[key] for r in records], dtype=dtype) for name, (key, dtype) in fields.items()}
        return columns | {"boxes": boxes}

    detections, truths = by_image(task.load("dt")), by_image(gt["annotations"])
    target_fields = {"iscrowd": ("iscrowd", torch.int64), "area": ("area", torch.float32)}
    return [
        (
            [tensors(detections[image], scores=("score", torch.float32)) for image in batch],
            [tensors(truths[image], **target_fields) | {"image_id": torch.tensor(image)} for image in batch],
        )
        for batch in batched(sorted(image["id"] for image in gt["images"]))
    ]


def streaming_lap(task: Task) -> Lap:
    api, batches = import_module(task.module), tensor_batches(task)
    is_torchmetrics = "torchmetrics" in task.module
    # torchmetrics' own defaults are COCO's thresholds rounded to float32, which moves the scores.
    grid = {"iou_thresholds": np.linspace(0.5, 0.95, 10).tolist(), "rec_thresholds": np.linspace(0, 1, 101).tolist()}
    evaluator = api.MeanAveragePrecision(**grid) if is_torchmetrics else api.StreamingEval()

    def run() -> Any:
        for predictions, targets in batches:
            evaluator.update(predictions, targets)
        return evaluator.compute()

    def scores(result: Any) -> list[Any]:
        stats = [float(result[name]) for name in TORCHMETRICS_STATS] if is_torchmetrics else [*result.stats.values()]
        return [np.array(stats, np.float32)]  # torchmetrics keeps no more than float32.

    return Lap(run, scores)


def updates_lap(task: Task) -> Lap:
    """`StreamingEval` on one image at a time, from arrays. `compute` is timed too, so no work can be left for it."""
    evaluator, gt = import_module(task.module).StreamingEval(box_format="xywh"), task.load("gt")
    detections, truths = by_image(task.load("dt")), by_image(gt["annotations"])

    def arrays(records: list[Record], **keys: str) -> Record:
        columns = {name: np.array([record[key] for record in records]) for name, key in keys.items()}
        boxes = np.array([record["bbox"] for record in records], np.float32).reshape(-1, 4)
        return columns | {"boxes": boxes, "labels": np.array([record["category_id"] for record in records], np.int64)}

    images = [
        (arrays(detections[image], scores="score"), arrays(truths[image], iscrowd="iscrowd") | {"image_id": image})
        for image in sorted(image["id"] for image in gt["images"])
    ]

    def run() -> Any:
        for prediction, target in images:
            evaluator.update([prediction], [target])
        return evaluator.compute()

    return Lap(run, lambda result: [[*result.stats.values()]])


loaded: Any = None  # The dataset that forked workers inherit.


def load_batch(image_ids: list[int]) -> list[tuple[str, list[Record]]]:
    """What torchvision's `CocoDetection` asks for each image, without opening its file."""
    return [(loaded.loadImgs(each)[0]["file_name"], loaded.loadAnns(loaded.getAnnIds(each))) for each in image_ids]


def loader_lap(task: Task) -> Lap:
    """Loading the file, and then shuffled epochs. As a `DataLoader` does, each forks its workers anew."""
    dataset_class, rng = coco_classes(task.module)[0], np.random.default_rng(0)

    def run() -> Any:
        global loaded
        loaded, kept = dataset_class(task.path("gt")), []
        image_ids = sorted(loaded.imgs)
        for _ in range(EPOCHS):
            with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
                batches = pool.imap(load_batch, batched(rng.permutation(image_ids).tolist()))
                kept.append(deque(batches, maxlen=BATCH_SIZE))
        return kept

    return Lap(run, lambda kept: [np.frombuffer(repr(kept).encode(), np.uint8)])


def evaluated(task: Task, detections: Any) -> Any:
    """What a library's analyses start from: our result, or Rust hotcoco's evaluator."""
    library = import_module(task.module)
    if hasattr(library, "analysis"):
        return library.evaluate(task.path("gt"), detections)
    gt = library.COCO(task.path("gt"))
    evaluator = library.COCOeval(gt, gt.loadRes(detections), "bbox")
    evaluator.evaluate()
    return evaluator


def errors_lap(task: Task) -> Lap:
    """TIDE's errors, with the files already read. tidecv sums in another order, so the digest has nine places."""
    library = import_module(task.module)
    if task.module != "tidecv":
        result = evaluated(task, task.path("dt"))
        if hasattr(result, "tide_errors"):
            return Lap(result.tide_errors, lambda _: [])
        return Lap(lambda: library.analysis.errors(result), lambda found: [np.round([*found.stats.values()], 9)])
    gt, truths, dataset = task.load("gt"), library.Data("gt"), library.datasets.COCOResult(task.path("dt"))
    for image in gt["images"]:
        truths.add_image(image["id"], "")
    for each in gt["annotations"]:
        add = truths.add_ignore_region if each["iscrowd"] else truths.add_ground_truth
        add(each["image_id"], each["category_id"], each["bbox"])
    tide = library.TIDE()

    def run() -> list[float]:
        done = tide.evaluate(truths, dataset)
        return [done.ap, *done.fix_main_errors().values(), *done.fix_special_errors().values()]

    return Lap(run, lambda percents: [np.round(np.divide(percents, 100), 9)])


def compare_lap(task: Task) -> Lap:
    """A paired bootstrap of two evaluations. The mode is `compare:RESAMPLES`, and B is A with disturbed scores."""
    library, resamples, detections = import_module(task.module), int(task.mode.partition(":")[2]), task.load("dt")
    a = evaluated(task, task.path("dt"))
    for each, factor in zip(
        detections, np.random.default_rng(0).uniform(0.8, 1, len(detections)).tolist(), strict=True
    ):
        each["score"] *= factor
    b = evaluated(task, detections)
    if hasattr(library, "analysis"):
        return Lap(lambda: library.analysis.compare(a, b, resamples=resamples), lambda _: [])
    return Lap(lambda: library.compare(a, b, n_bootstrap=resamples), lambda _: [])


def prepare(task: Task) -> Lap:
    if task.mode.startswith(("errors", "compare:")):
        return errors_lap(task) if task.mode == "errors" else compare_lap(task)
    own_laps = {"streaming": streaming_lap, "evaluate": evaluate_lap, "command": command_lap, "floor": floor_lap}
    own_laps |= {"report": report_lap, "updates": updates_lap, "loader": loader_lap}
    if task.mode in own_laps:
        return own_laps[task.mode](task)
    if "faster_coco_eval" in task.module:
        return faster_coco_lap(task)
    if task.module == "vernier":
        return vernier_lap(task)
    return {"lvis": lvis_lap, "panoptic": panoptic_lap, "semantic": semantic_lap}.get(task.workload, coco_lap)(task)


def digest(arrays: Sequence[Any]) -> str | None:
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array, dtype=np.float64).data)
    return hashed.hexdigest()[:10] if arrays else None


def peak_mb() -> float:
    """This process's own peak. `getrusage` would report its parent's, if that were higher."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    module, work, workload, mode = sys.argv[1:]
    with contextlib.redirect_stdout(io.StringIO()):
        lap = prepare(Task(module, Path(work), workload, mode))
        start = time.perf_counter()
        outcome = lap.run()
        seconds = time.perf_counter() - start
    measures = {"seconds": seconds, "mb": peak_mb()}
    digests = {"digest": digest(lap.arrays(outcome)), "summary_digest": digest(list(lap.summary(outcome)))}
    print(json.dumps(measures | digests), flush=True)
    os._exit(0)  # Freeing a gigabyte of dicts would take seconds.


if __name__ == "__main__":
    main()
