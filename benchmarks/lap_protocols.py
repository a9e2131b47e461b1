"""One timed evaluation by another protocol than COCO's, reported as a line of JSON.

    python lap_protocols.py ours|peer WORK_DIR ultralytics|dota|obb|open-images

The peers are Ultralytics' own functions with NumPy in place of torch, DOTA's devkit, and for the last two Rust
hotcoco, which runs in an interpreter of its own. The digest is the AP, to nine places.
"""

import contextlib
import io
import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

Run = Callable[[], float]


def _ours(*inputs: Any, **options: Any) -> Run:
    evaluate = import_module("hotcoco").evaluate
    return lambda: float(evaluate(*inputs, **options).stats["AP"])


def _rust(gt: Path, dt: Path, iou_type: str, hierarchy: Path | None = None) -> Run:
    rust = import_module("hotcoco")

    def run() -> float:
        truth, options = rust.COCO(str(gt)), {}
        if hierarchy is not None:
            id_of = {each["name"]: each["id"] for each in truth.loadCats(truth.getCatIds())}
            tree = json.loads(hierarchy.read_text())
            options = {"oid_style": True, "hierarchy": rust.Hierarchy.from_dict(tree, label_to_id=id_of)}
        evaluator = rust.COCOeval(truth, truth.loadRes(str(dt)), iou_type, **options)
        evaluator.run()
        return float(evaluator.stats[0])

    return run


def ultralytics(work: Path, is_ours: bool) -> Run:
    """Both start from each image's float32 arrays, as validation has them."""
    saved, sides = np.load(work / "ultralytics.npz"), []
    gt, dt = saved["gt"], saved["dt"]
    for rows in (gt, dt):
        images = np.split(rows, np.searchsorted(rows[:, 0], np.arange(1, max(gt[-1, 0], dt[-1, 0]) + 1)))
        sides.append([{"labels": e[:, 1].copy(), "boxes": e[:, 2:6].copy(), "scores": e[:, 6].copy()} for e in images])
    if is_ours:
        return _ours(*sides, protocol="ultralytics")
    references, scenes = import_module("parity.other_references"), list(zip(*sides[::-1], strict=True))
    references.ultralytics("8.4.190")
    return lambda: float(references.ultralytics_scores("8.4.190", scenes)[0]["AP"])


def dota(work: Path, is_ours: bool) -> Run:
    if is_ours:
        for entry in import_module("hotcoco.io._formats").FORMATS.values():
            import_module(entry.module)  # Which is not to be timed.
        return _ours(work / "dota/labels", work / "dota/results", protocol="dota")
    references = import_module("parity.other_references")
    import_module("dotadevkit.evaluate.task1")
    return lambda: float(np.mean(list(references.devkit_ap(work / "dota").values())))


def oriented_boxes(work: Path, is_ours: bool) -> Run:
    files = work / "obb_gt.json", work / "obb_dt.json"
    return _ours(*files, "obb", angle_convention="mmrotate") if is_ours else _rust(*files, "obb")


def open_images(work: Path, is_ours: bool) -> Run:
    files, tree = (work / "open-images_gt.json", work / "bbox_dt.json"), work / "open-images_hierarchy.json"
    return _ours(*files, protocol="open-images", hierarchy=tree) if is_ours else _rust(*files, "bbox", tree)


def main() -> None:
    side, work, race = sys.argv[1:]
    prepare = {"ultralytics": ultralytics, "dota": dota, "obb": oriented_boxes, "open-images": open_images}[race]
    with contextlib.redirect_stdout(io.StringIO()):
        run = prepare(Path(work), side == "ours")
        start = time.perf_counter()
        ap = run()
        seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "digest": f"{ap:.9f}"}))


if __name__ == "__main__":
    main()
