"""Race single calls against the peers installed beside hotcoco, on real geometry from $HOTCOCO_DATA.

    python -m benchmarks.race_kernels [--match TEXT] [--alone] [--json]

Prints the best peer's time over hotcoco's, then each library's microseconds a call. This also runs as a script in
the interpreter of PyPI's Rust hotcoco, so it imports nothing from the project.
"""

import argparse
import hashlib
import json
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as reference

Function: TypeAlias = Callable[..., Any]

MASK_PEERS = {
    "pycocotools": "pycocotools.mask",
    "faster-coco-eval": "faster_coco_eval.core.mask",
    "ultrafast": "ultrafast_pycocotools.mask",
}
TURNS = 7
SECONDS_A_TURN = 0.015


class Case(NamedTuple):
    name: str
    ours: Function | None
    peers: dict[str, Function]  # The first is the reference.
    calls: list[tuple[Any, ...]]


def encode_rows(encode: Function, mask: NDArray[np.uint8]) -> Any:
    """Give a library the C-order mask if it takes one, or else pay for the copy as its users do."""
    try:
        return encode(mask)
    except (ValueError, TypeError):
        return encode(np.asfortranarray(mask))


def mask_cases(data: Path) -> Iterator[Case]:
    ours = getattr(import_module("hotcoco"), "mask", None) or import_module("hotcoco.mask")
    peers = {label: import_module(name) for label, name in MASK_PEERS.items() if find_spec(name.partition(".")[0])}

    def case(name: str, calls: list[tuple[Any, ...]], through: Function | None = None) -> Case:
        def function(module: object) -> Function:
            plain: Function = getattr(module, name.partition(",")[0])
            return partial(through, plain) if through else plain

        return Case(name, function(ours), {label: function(module) for label, module in peers.items()}, calls)

    annotations = json.loads((data / "coco/instances_val2014_100.json").read_text())["annotations"]
    polygons = [annotation["segmentation"] for annotation in annotations if not annotation["iscrowd"]][:200]
    rles = [reference.merge(reference.frPyObjects(parts, 480, 640)) for parts in polygons]
    masks = [reference.decode(rle) for rle in rles[:40]]
    boxes = reference.toBbox(rles)
    many_boxes = np.tile(boxes, (5, 1))
    yield case("iou, 10x5 box arrays", [(boxes[:10], boxes[10:15], [0] * 5)] * 100)
    yield case("iou, 10x5 box lists", [(boxes[:10].tolist(), boxes[10:15].tolist(), [0] * 5)] * 100)
    yield case("iou, 1000x1000 boxes", [(many_boxes, many_boxes, [0] * 1000)])
    yield case("iou, 100x20 RLEs", [(rles[:100], rles[100:120], [0] * 20)])
    yield case("encode, 480x640", [(mask,) for mask in masks])
    yield case("encode, 480x640 from C order", [(np.ascontiguousarray(mask),) for mask in masks], encode_rows)
    yield case("decode, 480x640", [(rle,) for rle in rles[:40]])
    yield case("area, one RLE", [(rle,) for rle in rles])
    yield case("toBbox, one RLE", [(rle,) for rle in rles])
    yield case("merge, 10 RLEs", [(rles[start : start + 10],) for start in range(0, 200, 10)])
    yield case("frPyObjects, one object", [(parts, 480, 640) for parts in polygons])


def unique_overlaps(gt: NDArray[np.uint32], pred: NDArray[np.uint32]) -> dict[tuple[int, int], int]:
    keys, counts = np.unique(gt.astype(np.uint64) * 256**3 + pred, return_counts=True)
    return {divmod(key, 256**3): count for key, count in zip(keys.tolist(), counts.tolist(), strict=True)}


def primitive_cases(data: Path) -> Iterator[Case]:
    ours, rng = import_module("hotcoco.primitives"), np.random.default_rng(0)
    scipy = {"SciPy": import_module("scipy.optimize").linear_sum_assignment}
    for size in (20, 200, 1000):
        yield Case(f"lsap, {size}x{size}", getattr(ours, "lsap", None), scipy, [(rng.random((size, size)),)])
    colours = np.asarray(Image.open(data / "panoptic/panoptic_examples/000000142238.png").convert("RGB"))
    ids = colours @ np.array([1, 256, 65536], dtype=np.uint32)
    maps = ids, np.roll(ids, (4, 4), (0, 1))
    overlaps = getattr(ours, "segment_overlaps", None)  # The Rust library has none.
    yield Case("segment_overlaps, 427x640", overlaps, {"np.unique": unique_overlaps}, [maps])


def canonical(value: Any) -> bytes:
    """A result's values, whatever types hold them."""
    if isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if isinstance(value, dict):
        return canonical(sorted(value.items()))
    if isinstance(value, list | tuple):
        return b"".join(map(canonical, value))
    return np.asarray(value, dtype=np.float64).tobytes()


def digest(function: Function, calls: list[tuple[Any, ...]]) -> str:
    hashed = hashlib.sha256()
    for arguments in calls:
        hashed.update(canonical(function(*arguments)))
    return hashed.hexdigest()[:10]


def seconds_a_call(function: Function, calls: list[tuple[Any, ...]]) -> float:
    start, rounds = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS_A_TURN or not rounds:
        for arguments in calls:
            function(*arguments)
        rounds += 1
    return elapsed / rounds / len(calls)


def measure(case: Case, alone: bool) -> dict[str, dict[str, Any]]:
    """Each library's best turn, and its digest. The reference comes first."""
    functions = ({} if alone else case.peers) | ({"hotcoco": case.ours} if case.ours else {})
    digests = {label: digest(function, case.calls) for label, function in functions.items()}
    best = dict.fromkeys(functions, math.inf)
    for _ in range(TURNS):
        for label, function in functions.items():
            best[label] = min(best[label], seconds_a_call(function, case.calls))
    return {label: {"seconds": best[label], "digest": digests[label]} for label in functions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--match", default="", metavar="TEXT", help="race only the calls whose name holds this")
    parser.add_argument("--alone", action="store_true", help="time no peers")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if not os.environ.get("HOTCOCO_DATA"):
        parser.error("set HOTCOCO_DATA to the folder of real annotations")
    warnings.simplefilter("ignore")
    data = Path(os.environ["HOTCOCO_DATA"])
    cases = [case for case in (*mask_cases(data), *primitive_cases(data)) if arguments.match in case.name]
    table = {case.name: measure(case, arguments.alone) for case in cases}
    if arguments.json:
        print(json.dumps(table))
        return
    for name, timings in table.items():
        times = {label: timing["seconds"] * 1e6 for label, timing in timings.items()}
        best_peer = min((times[label] for label in times if label != "hotcoco"), default=math.nan)
        columns = "  ".join(f"{label} {microseconds:.1f}" for label, microseconds in times.items())
        print(f"{name:30}{best_peer / times.get('hotcoco', math.nan):7.2f}x  {columns}")


if __name__ == "__main__":
    main()
