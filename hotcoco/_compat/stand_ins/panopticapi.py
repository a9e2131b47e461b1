"""panopticapi's `utils` and `evaluation`, on `hotcoco.panoptic`."""

import argparse
import functools
import json
import multiprocessing
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from hotcoco._data.table import Record
from hotcoco._utils.files import FilePath, write_file
from hotcoco.panoptic.internal import Counts, ImageMatches, match_as_panopticapi, report, totals_of

VOID = 0
OFFSET = 256**3
_COLOUR_JITTER = 30

Categories: TypeAlias = Mapping[int, Record]
AnnotationPairs: TypeAlias = Sequence[tuple[Record, Record]]


def rgb2id(color: Any) -> Any:
    """Turn a colour, or an image of colours, into segment ids."""
    if not (isinstance(color, np.ndarray) and color.ndim == 3):
        red, green, blue = np.asarray(color[:3]).tolist()
        return int(red + 256 * green + 256**2 * blue)
    wide = color.astype(np.int32) if color.dtype == np.uint8 else color
    return wide[..., 0] + 256 * wide[..., 1] + 256**2 * wide[..., 2]


def id2rgb(id_map: Any) -> Any:
    """Turn a segment id, or an array of them, into colours."""
    if not isinstance(id_map, np.ndarray):
        return [id_map % 256, id_map // 256 % 256, id_map // 256 // 256 % 256]
    # The low three bytes of each id, in little-endian order.
    return np.ascontiguousarray(id_map.astype(np.int64).astype("<u4")[..., None].view(np.uint8)[..., :3])


def save_json(d: object, file: FilePath) -> None:
    write_file(file, json.dumps(d).encode())


def get_traceback(f: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a worker's function so that it prints its own traceback, which a pool would lose."""

    @functools.wraps(f)
    def reporting(*arguments: object, **options: object) -> object:
        try:
            return f(*arguments, **options)
        except Exception:
            print("Caught exception in worker thread:")
            traceback.print_exc()
            raise

    return reporting


class IdGenerator:
    """Gives each segment a colour of its own near its category's, and so an id. Stuff keeps the category's colour."""

    def __init__(self, categories: Categories) -> None:
        self.categories = categories
        self.taken_colors = {tuple(each["color"]) for each in categories.values() if not each["isthing"]}

    def get_color(self, cat_id: int) -> Any:
        base = self.categories[cat_id]["color"]
        if not self.categories[cat_id]["isthing"]:
            return base
        colour = tuple(base)
        while colour in self.taken_colors:  # NumPy's global generator, so that a program's seed decides.
            colour = tuple(np.clip(base + np.random.randint(-_COLOUR_JITTER, _COLOUR_JITTER + 1, 3), 0, 255))
        self.taken_colors.add(colour)
        return colour

    def get_id(self, cat_id: int) -> int:
        return self.get_id_and_color(cat_id)[0]

    def get_id_and_color(self, cat_id: int) -> tuple[int, Any]:
        colour = self.get_color(cat_id)
        return rgb2id(colour), colour


class PQStatCat:
    """One category's sum of IoUs, and its true positives, false positives and false negatives."""

    def __init__(self, iou: float = 0.0, tp: int = 0, fp: int = 0, fn: int = 0) -> None:
        self.iou, self.tp, self.fp, self.fn = iou, tp, fp, fn

    def __iadd__(self, other: "PQStatCat") -> "PQStatCat":
        for name in ("iou", "tp", "fp", "fn"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self

    def as_counts(self) -> Counts:
        return Counts(self.iou, self.tp, self.fp, self.fn)


class PQStat:
    """A `PQStatCat` for each category id."""

    def __init__(self) -> None:
        self.pq_per_cat: dict[int, PQStatCat] = defaultdict(PQStatCat)

    def __getitem__(self, category_id: int) -> PQStatCat:
        return self.pq_per_cat[category_id]

    def __iadd__(self, other: "PQStat") -> "PQStat":
        for category_id, counts in other.pq_per_cat.items():
            self.pq_per_cat[category_id] += counts
        return self

    def pq_average(self, categories: Categories, isthing: bool | None) -> tuple[dict[str, float], dict[int, Any]]:
        """Give the mean `pq`, `sq` and `rq` of things, of stuff or, for None, of both, and each category's own."""
        chosen = {key: self[key] for key, each in categories.items() if isthing in (None, each.get("isthing") == 1)}
        totals = {key: each.as_counts() for key, each in chosen.items()}
        results = report.results({}, totals)
        return results["All"], results["per_class"]


def _added_up(images: list[ImageMatches], num_parts: int) -> PQStat:
    """Add up each part of the images, and then the parts. The last digit depends on how many there are."""
    whole = PQStat()
    for part in np.array_split(np.arange(len(images)), num_parts):
        outcomes = [outcome for image in part.tolist() for outcome in images[image].outcomes]
        for category_id, counts in totals_of([outcomes], (outcome[0] for outcome in outcomes)).items():
            whole.pq_per_cat[category_id] += PQStatCat(counts.iou_sum, counts.tp, counts.fp, counts.fn)
    return whole


def _matched(
    pairs: AnnotationPairs, gt_folder: FilePath, pred_folder: FilePath, categories: Categories
) -> list[ImageMatches]:
    gt, pred = ([{**pair[side], "image_id": number} for number, pair in enumerate(pairs)] for side in (0, 1))
    listed = [{"isthing": 0, **category, "id": key} for key, category in categories.items()]
    _, images = match_as_panopticapi(
        {"categories": listed, "annotations": gt}, {"annotations": pred}, gt_folder, pred_folder
    )
    return images


def pq_compute_single_core(
    proc_id: int, annotation_set: AnnotationPairs, gt_folder: FilePath, pred_folder: FilePath, categories: Categories
) -> PQStat:
    """Count pairs of a ground-truth annotation and its prediction, as one of panopticapi's workers does."""
    return _added_up(_matched(annotation_set, gt_folder, pred_folder, categories), 1)


def pq_compute_multi_core(
    matched_annotations_list: AnnotationPairs, gt_folder: FilePath, pred_folder: FilePath, categories: Categories
) -> PQStat:
    """Count such pairs as all of panopticapi's workers do, one for each core."""
    images = _matched(matched_annotations_list, gt_folder, pred_folder, categories)
    return _added_up(images, multiprocessing.cpu_count())


def pq_compute(
    gt_json_file: FilePath,
    pred_json_file: FilePath,
    gt_folder: FilePath | None = None,
    pred_folder: FilePath | None = None,
) -> dict[str, Any]:
    """Score two files, print the table, and return `All`, `Things`, `Stuff` and `per_class`."""
    started = time.time()
    print("Evaluation panoptic segmentation metrics:")
    categories, images = match_as_panopticapi(gt_json_file, pred_json_file, gt_folder, pred_folder)
    whole = _added_up(images, multiprocessing.cpu_count())
    results = report.results(categories, {key: whole[key].as_counts() for key in categories})
    print(report.table(results))
    print(f"Time elapsed: {time.time() - started:0.2f} seconds")
    return results


def main() -> None:
    """Be `python -m panopticapi.evaluation`."""
    parser = argparse.ArgumentParser(description="Score predictions in COCO's panoptic format.")
    for name in ("gt_json_file", "pred_json_file", "gt_folder", "pred_folder"):
        parser.add_argument(f"--{name}", required=name.endswith("file"))
    pq_compute(**vars(parser.parse_args()))
