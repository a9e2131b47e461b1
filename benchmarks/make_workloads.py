"""Grow the real annotations in $HOTCOCO_DATA into benchmark files of COCO val2017's size.

    python -m benchmarks.make_workloads WORK_DIR [--only bbox mot] [--images 5000] [--seed 0]

A workload that WORK_DIR already holds is kept, so give each size and seed a folder of its own.
"""

import argparse
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.workloads import copies, detection, panoptic, protocols, scaling, semantic, tracking, yolo

# Each workload's writer, and the file that it writes last.
WORKLOADS: dict[str, tuple[Callable[[Path, int, np.random.Generator], None], str]] = {
    **{task: (partial(detection.write, task), f"{task}_dt.json") for task in detection.TASKS},
    "detr": (copies.write_detr, "detr_dt.json"),
    "loader": (copies.write_loader, "loader_gt.json"),
    "panoptic": (panoptic.write, "panoptic_pred.json"),
    "semantic": (semantic.write, "semantic_classes.json"),
    "mot": (tracking.write, f"mot/tracker/walk-{len(tracking.SEQUENCES):02d}.txt"),
    "mots": (partial(tracking.write, masks=True), f"mots/tracker/walk-{len(tracking.MASK_SEQUENCES):02d}.txt"),
    "protocols": (protocols.write, "obb_dt.json"),
    "yolo": (yolo.write, "yolo.names"),
    "tenfold": (scaling.write_tenfold, "tenfold_dt.json"),
    "categories": (scaling.write_categories, "categories_dt.json"),
    "objects365": (scaling.write_objects365, "objects365_size.json"),
    "crowded": (scaling.write_crowded, "crowded_dt.json"),
}


def make_missing(work: Path, names: Iterable[str], num_images: int, seed: int) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for name in names:
        write, last_file = WORKLOADS[name]
        if not (work / last_file).exists():
            print(f"Making the {name} workload", file=sys.stderr)
            write(work, num_images, np.random.default_rng(seed))


def add_workload_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("work", type=Path, metavar="WORK_DIR")
    parser.add_argument("--images", type=int, default=5000, help="the size of new workloads (default: 5000)")
    parser.add_argument("--seed", type=int, default=0, help="the seed of new workloads (default: 0)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_workload_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    make_missing(arguments.work, arguments.only, arguments.images, arguments.seed)


if __name__ == "__main__":
    main()
