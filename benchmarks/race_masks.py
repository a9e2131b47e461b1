"""Time `hotcoco.rle` beside its peers, on SAM 2's masks: `python -m benchmarks.race_masks DATA`.

DATA holds `video/sa-v/auto.json`. The masks are 848 by 480 pixels, and are enlarged for the rows at 24 megapixels.
Every contestant goes from dict to dict, on one thread, in the quickest way that it offers, and is timed by the CPU's
clock. The dense way is `hotcoco.mask` with NumPy and OpenCV, cut to the mask's box where that helps. The `logits` part
needs PyTorch.
"""

import argparse
import collections
import json
import math
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rlemasklib
from rlemasklib import RLEMask

from hotcoco import mask, rle

LARGE = (6512, 3686)
PHOTO = (3000, 4000)
SMALL_AREA = 50  # Pixels, for holes and islands.

Call = Callable[[], Any]


@dataclass
class Race:
    name: str
    ours: Call
    peer: Call | None
    dense: Call | None
    peer_agrees: bool = True  # False where rlemasklib follows another rule, so that only the times compare.
    dense_agrees: bool = True


def seconds(*calls: Call | None, budget: float = 0.15) -> list[float]:
    """The best of three rounds for each, taken in turns so that all meet the same machine."""
    best = [math.inf] * len(calls)
    for round_number in range(3):
        for at, call in enumerate(calls):
            if call is None or (round_number > 1 and best[at] > 1):
                continue
            count, start = 0, time.process_time()
            while not count or time.process_time() - start < budget / 3:
                call()
                count += 1
            best[at] = min(best[at], (time.process_time() - start) / count)
    return best


def plain(value: Any) -> Any:
    """A result in a form that compares across libraries."""
    if isinstance(value, dict) and "counts" in value:
        counts = value["counts"]
        return list(value["size"]), counts if isinstance(counts, str) else counts.decode()
    if isinstance(value, dict):
        return {int(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return value.shape, hash(value.astype(np.uint8 if value.itemsize == 1 else np.int64).tobytes("F"))
    return list(map(plain, value)) if isinstance(value, list) else value


def box_of(one: Any) -> tuple[slice, slice]:
    x, y, width, height = mask.toBbox(one).astype(int)
    return slice(y, y + height), slice(x, x + width)


def dense_paste(one: Any, size: tuple[int, int], offset: int) -> Any:
    canvas, box = np.zeros(size, np.uint8, order="F"), box_of(one)
    canvas[offset:, offset:][box] = mask.decode(one)[box]
    return mask.encode(canvas)


def dense_flip(one: Any, axis: int) -> Any:
    return mask.encode(cv2.flip(mask.decode(one).T, 1 - axis).T)


def dense_resize(one: Any, size: tuple[int, int]) -> Any:
    return mask.encode(cv2.resize(mask.decode(one).T, size, interpolation=cv2.INTER_NEAREST_EXACT).T)


def dense_subtract(rles: list[Any], other: Any) -> Iterator[Any]:
    box = box_of(other)
    outside = mask.decode(other)[box] ^ 1
    for one in rles:
        pixels = mask.decode(one)
        pixels[box] &= outside
        yield mask.encode(pixels)


def dense_intersections(rles: list[Any]) -> Any:
    pixels, boxes = list(map(mask.decode, rles)), list(map(box_of, rles))
    shared = np.zeros((len(rles), len(rles)), np.int64)
    for i, j in np.ndindex(shared.shape):
        both = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(boxes[i], boxes[j], strict=True))
        shared[i, j] = np.count_nonzero(pixels[i][both] & pixels[j][both])
    return shared


def dense_nms(rles: list[Any]) -> Any:
    shared, kept = dense_intersections(rles), []
    ious = shared / (shared.diagonal() + shared.diagonal()[:, None] - shared)
    for at in range(len(rles)):
        if not (ious[at, kept] > 0.5).any():
            kept.append(at)
    return np.array(kept)


def dense_components(one: Any) -> Iterator[Any]:
    pixels, box = mask.decode(one), box_of(one)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels[box].T)
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable"):
        pixels[box] = label == labels.T
        yield mask.encode(pixels)


def dense_remove_small(one: Any) -> Any:
    pixels, box = mask.decode(one), box_of(one)
    inside = np.pad(pixels[box].T, 1)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(inside ^ 1, connectivity=4)
    for label in np.flatnonzero(stats[2:, cv2.CC_STAT_AREA] < SMALL_AREA) + 2:
        inside[labels == label] = 1
    _, labels, stats, _ = cv2.connectedComponentsWithStats(inside)
    for label in np.flatnonzero(stats[:, cv2.CC_STAT_AREA] < SMALL_AREA):
        inside[labels == label] = 0
    pixels[box] = inside[1:-1, 1:-1].T
    return mask.encode(pixels)


def peer_remove_small(one: Any) -> Any:
    filled = RLEMask.from_dict(one).fill_small_holes(SMALL_AREA, connectivity=4, inplace=True)
    return filled.remove_small_components(SMALL_AREA, connectivity=8, inplace=True).to_dict()


def dense_contours(one: Any, tolerance: float) -> list[Any]:
    rows, columns = box = box_of(one)
    corner = (rows.start, columns.start)
    contours, _ = cv2.findContours(mask.decode(one)[box].T, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    if tolerance:
        contours = [cv2.approxPolyDP(each, tolerance, True) for each in contours]
    return [each[..., ::-1].ravel().tolist() for each in contours]


def dense_polygons(polygons: list[Any], size: tuple[int, int]) -> Any:
    canvas = np.zeros(size[::-1], np.uint8)
    cv2.fillPoly(canvas, [np.int32(each).reshape(-1, 2)[:, ::-1] for each in polygons], 1)
    return mask.encode(canvas.T)


def dense_label_map(rles: list[Any]) -> Any:
    labels = np.zeros(rles[0]["size"], np.uint8, order="F")
    for label, one in enumerate(rles, 1):
        box = box_of(one)
        np.copyto(labels[box], label, where=mask.decode(one)[box].view(bool))
    return labels


def races(rles: list[Any], singly: bool) -> Iterator[Race]:
    size = height, width = tuple(rles[0]["size"])
    left, top, right, bottom = window = (width // 8, height // 8, width * 7 // 8, height * 7 // 8)
    other, scores = mask.merge(rle.paste(rles[:3], size, (9, 9))), -np.arange(len(rles))

    def each(function: Callable[[Any], Any], items: Any = rles) -> Call:
        return lambda: [function(one) for one in items]

    def ours(function: Any, *arguments: Any, **options: Any) -> Call:
        if singly:
            return lambda: [function(one, *arguments, **options) for one in rles]
        return lambda: function(rles, *arguments, **options)

    def objects() -> list[RLEMask]:
        return [RLEMask.from_dict(one) for one in rles]

    def through_object(method: str, *arguments: Any) -> Call:
        return each(lambda one: getattr(RLEMask.from_dict(one), method)(*arguments).to_dict())

    for order, name in [("C", "by rows"), ("F", "by columns")]:
        arrays = [np.array(mask.decode(one), order=order) for one in rles]
        yield Race(f"encode, {name}", each(rle.encode, arrays), each(rlemasklib.encode, arrays), None)

    def each_dropped(function: Callable[[Any], Any]) -> Call:
        """Holding every bitmap would time the system's handing out of pages."""
        return lambda: collections.deque(map(function, rles), maxlen=1)[0]

    yield Race("decode", each_dropped(rle.decode), each_dropped(rlemasklib.decode), None)
    yield Race("np.zeros, which decoding cannot beat", each_dropped(lambda _: np.zeros(size, bool)), None, None)

    labels = rle.to_label_map(rles[:255])
    yield Race(
        "to_label_map",
        lambda: rle.to_label_map(rles),
        lambda: RLEMask.merge_to_label_map(objects()),
        lambda: dense_label_map(rles),
    )
    for order, name in [("C", "by rows"), ("F", "by columns")]:
        array = np.asarray(labels, order=order)
        yield Race(
            f"from_label_map, {name}",
            lambda array=array: rle.from_label_map(array),
            lambda array=array: {label: one.to_dict() for label, one in RLEMask.from_label_map(array).items()},
            None,
        )

    boxes = np.array([[left, top, right - left, bottom - top]] * len(rles))
    yield Race(
        "crop",
        ours(rle.crop, window),
        each(lambda one: rlemasklib.crop(one, boxes[0])) if singly else lambda: rlemasklib.crop(rles, boxes),
        each(lambda one: mask.encode(mask.decode(one)[top:bottom, left:right])),
    )
    padded = (height + 200, width + 200)
    yield Race(
        "paste",
        ours(rle.paste, padded, (100, 100)),
        each(lambda one: rlemasklib.pad(one, [100] * 4)) if singly else lambda: rlemasklib.pad(rles, [100] * 4),
        each(lambda one: dense_paste(one, padded, 100)),
    )
    for axis in (0, 1):
        dense = each(lambda one, axis=axis: dense_flip(one, axis))
        yield Race(f"flip, axis {axis}", ours(rle.flip, axis), through_object("flip", axis), dense)
    for factor in (0.6, 1.3):
        new = (round(height * factor), round(width * factor))
        dense = each(lambda one, new=new: dense_resize(one, new))
        yield Race(f"resize by {factor}", ours(rle.resize, new), through_object("resize", new), dense, False, False)
    yield Race(
        "subtract",
        ours(rle.subtract, other),
        each(lambda one: rlemasklib.difference(one, other)),
        lambda: list(dense_subtract(rles, other)),
    )
    yield Race(
        "intersections",
        lambda: rle.intersections(rles, rles),
        lambda: RLEMask.iou_matrix(objects(), objects()),
        lambda: dense_intersections(rles),
        peer_agrees=False,
    )
    yield Race("nms", lambda: rle.nms(rles, scores, 0.5), None, lambda: dense_nms(rles))
    yield Race(
        "components",
        each(rle.components),
        each(lambda one: rlemasklib.connected_components(one, 8)),
        each(lambda one: list(dense_components(one))),
        peer_agrees=False,
    )
    yield Race(
        "remove_small",
        ours(rle.remove_small, islands=SMALL_AREA, holes=SMALL_AREA),
        each(peer_remove_small),
        each(dense_remove_small),
        peer_agrees=False,
    )
    for tolerance in (0, 1):
        trace = each(lambda one, tolerance=tolerance: rle.to_polygons(one, tolerance=tolerance))
        dense = each(lambda one, tolerance=tolerance: dense_contours(one, tolerance))
        yield Race(f"to_polygons, tolerance {tolerance}", trace, None, dense, dense_agrees=False)
    outlines = [[max(rle.to_polygons(one, tolerance=height / 800), key=len)] for one in rles]
    yield Race(
        "from_polygons",
        each(lambda polygons: rle.from_polygons(polygons, size), outlines),
        each(lambda polygons: rlemasklib.from_polygon(polygons[0], size), outlines),
        each(lambda polygons: dense_polygons(polygons, size), outlines),
        dense_agrees=False,
    )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def race_functions(title: str, rles: list[Any], options: argparse.Namespace) -> None:
    print_heading(f"{title}, in µs for each mask", "Function", "hotcoco", "rlemasklib", "Dense")
    for race in races(rles, options.singly):
        if options.function not in race.name:
            continue
        for other, agrees in [(race.peer, race.peer_agrees), (race.dense, race.dense_agrees)]:
            if other and agrees and plain(other()) != plain(race.ours()):
                sys.exit(f"{race.name}: the results differ")
        own, *others = (each * 1e6 / len(rles) for each in seconds(race.ours, race.peer, race.dense))
        cells = [f"{each:,.1f} ({each / own:.1f}x)" if each < math.inf else "" for each in others]
        print_row(race.name, f"{own:,.1f}", *cells)


def logits_of(rles: list[Any]) -> Any:
    """Small maps as a model gives them: steep at the outline, and level elsewhere."""
    maps = np.empty((len(rles), 256, 256), np.float32)
    for at, one in enumerate(rles):
        maps[at] = cv2.resize(mask.decode(one).astype(np.float32, order="C"), (256, 256), interpolation=cv2.INTER_AREA)
        maps[at] = (maps[at] - 0.5) * 20
    return maps


def megabytes_of(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def peak_megabytes_added(rles: list[Any]) -> float:
    """Run in a new process, which has little freed memory to use again. The result counts too."""
    logits = logits_of(rles)
    before = megabytes_of("VmRSS")
    rle.from_logits(logits, PHOTO)
    return megabytes_of("VmHWM") - before


def race_logits(rles: list[Any]) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        megabytes = pool.apply(peak_megabytes_added, [rles])
    import torch

    def by_pytorch() -> list[Any]:
        enlarged = (torch.nn.functional.interpolate(one[None, None], PHOTO, mode="bilinear") for one in logits)
        return [rle.encode(one[0, 0] > 0) for one in enlarged]

    torch.set_num_threads(1)
    logits = torch.from_numpy(logits_of(rles))
    own, theirs = seconds(lambda: rle.from_logits(logits, PHOTO), by_pytorch)
    print_heading(f"{len(rles)} maps of 256 by 256 to 12 megapixels", "from_logits", "Memory added", "PyTorch, encode")
    print_row(f"{own * 1e3:.0f} ms", f"{megabytes:.1f} MB", f"{theirs * 1e3:,.0f} ms ({theirs / own:.0f}x)")


def scaling_calls(width: int) -> dict[str, Call]:
    """Noise near the density at which its parts join: many parts, and one with many holes."""
    pixels = np.random.default_rng(0).random((300, width)) < 0.62
    noise, size = rle.encode(pixels), pixels.shape
    other, polygons = rle.flip(noise, 1), rle.to_polygons(noise)
    comb = rle.encode(np.arange(20)[:, None] >= np.resize([0, 19], 30 * width))
    return {
        "crop": lambda: rle.crop(noise, (1, 1, width, 299)),
        "flip": lambda: rle.flip(noise, 1),
        "resize": lambda: rle.resize(noise, (400, 2 * width)),
        "subtract": lambda: rle.subtract(noise, other),
        "intersections": lambda: rle.intersections([noise], [other]),
        "components": lambda: rle.components(noise, connectivity=4),
        "remove_small": lambda: rle.remove_small(noise, islands=5, holes=5),
        "to_polygons": lambda: rle.to_polygons(noise),
        "to_polygons, tolerance 1": lambda: rle.to_polygons(noise, tolerance=1),
        "to_polygons of a comb, tolerance 1": lambda: rle.to_polygons(comb, tolerance=1),
        "from_polygons": lambda: rle.from_polygons(polygons, size),
    }


def race_scaling() -> None:
    print_heading("Noise of 300 rows, with 141 runs in a column, in ms", "Function", "500 columns", "5,000 columns")
    few, many = scaling_calls(500), scaling_calls(5000)
    for name in few:
        short, long = seconds(few[name], many[name])
        print_row(name, f"{short * 1e3:.2f}", f"{long * 1e3:.2f} ({long / short:.1f}x)")


def main() -> None:
    parts = ["small", "large", "logits", "scaling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--function", default="", help="only the rows whose name holds this")
    parser.add_argument("--singly", action="store_true", help="one mask in each call, and not the list")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    frames = json.loads((options.data / "video/sa-v/auto.json").read_text(encoding="utf-8"))["masklet"]
    masks = [one for frame in frames for one in frame if mask.area(one)]
    if "small" in options.only:
        race_functions("848 by 480 pixels", masks[::19], options)
    if "large" in options.only:
        enlarged = [rle.from_logits(rle.decode(one), LARGE, threshold=0.5) for one in masks[::97]]
        race_functions("24 megapixels", enlarged, options)
    if "logits" in options.only:
        race_logits(masks[:300])
    if "scaling" in options.only:
        race_scaling()


if __name__ == "__main__":
    main()
