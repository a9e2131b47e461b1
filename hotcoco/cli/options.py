"""The flags that stand for the options of `evaluate`."""

import argparse
import itertools
import json
import os
import re
from collections.abc import Callable
from typing import Any

from hotcoco._core.settings import IOU_TYPES
from hotcoco._io.files import read_json
from hotcoco._options import CategoryMap, Options
from hotcoco.cli.common import require_one_standard_input

_FILE_NAME = re.compile(r"-|.*\.(json|gz)", re.IGNORECASE)


class _File(argparse.Action):
    """GT and RESULTS, in the order in which they come."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, word: Any, flag: str | None = None) -> None:
        if arguments.results is not None:
            parser.error(f"unrecognized arguments: {word}")
        setattr(arguments, "gt" if arguments.gt is None else "results", word)


class _Values(_File):
    """A flag of several values. argparse also hands it the files that follow, as in `--max-dets 300 GT RESULTS`."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, words: Any, flag: str | None = None) -> None:
        count = 1 + len(list(itertools.takewhile(lambda word: not _FILE_NAME.fullmatch(word), words[1:])))
        setattr(arguments, self.dest, (getattr(arguments, self.dest) or []) + words[:count])
        for word in words[count:]:
            super().__call__(parser, arguments, word)


def add_evaluation_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s GT RESULTS [options]"
    files = {"gt": "the annotations: a .json or .json.gz file, or - for standard input", "results": "the predictions"}
    for name, summary in files.items():
        parser.add_argument(name, metavar=name.upper(), action=_File, help=summary).required = False
    parser.add_argument("--iou-type", choices=IOU_TYPES, default="bbox", help="what to compare (default: bbox)")
    group = parser.add_argument_group("settings", "Separate several values by spaces or commas.")

    def add(flag: str, metavar: str, summary: str) -> None:
        group.add_argument(flag, nargs="+", action=_Values, metavar=metavar, help=summary)

    add("--max-dets", "N", "limits on detections for each image and category")
    add("--iou-thrs", "IOU", "thresholds for a match")
    add("--sigmas", "SIGMA", "each keypoint's tolerance")
    add("--image-ids", "ID", "score only these images; quote a string of digits, as in '\"42\"'")
    add("--category-ids", "ID", "score only these categories")
    add("--area-ranges", "NAME=LOW:HIGH", "ranges of area, in place of small, medium and large")
    add(
        "--category-map",
        "ENTRY",
        "the category id of each label: ids in order of label, LABEL=ID pairs, or a JSON file",
    )
    group.add_argument("--class-agnostic", action="store_true", help="let any detection match any object")


def evaluation_options(arguments: argparse.Namespace) -> Options:
    if arguments.results is None:
        raise ValueError("two files are required: GT, the annotations, and RESULTS, the predictions")
    require_one_standard_input(arguments.gt, arguments.results)
    return Options(
        max_dets=_values("--max-dets", arguments.max_dets, int),
        iou_thrs=_values("--iou-thrs", arguments.iou_thrs, float),
        sigmas=_values("--sigmas", arguments.sigmas, float),
        image_ids=_values("--image-ids", arguments.image_ids, _id),
        category_ids=_values("--category-ids", arguments.category_ids, _id),
        class_agnostic=arguments.class_agnostic,
        area_ranges=arguments.area_ranges and _area_ranges(arguments.area_ranges),
        category_map=arguments.category_map and _category_map(arguments.category_map),
    )


def _values(flag: str, words: list[str] | None, convert: Callable[[str], Any]) -> list[Any] | None:
    if words is None:
        return None
    try:
        return [convert(value.strip()) for word in words for value in word.split(",") if value.strip()]
    except ValueError:
        raise ValueError(f"{flag} cannot read {' '.join(words)!r}") from None


def _id(word: str) -> Any:
    """A number, a quoted string, null, or else the word itself."""
    try:
        return json.loads(word)
    except ValueError:
        return word


def _area_ranges(words: list[str]) -> dict[str, tuple[float, float]]:
    """A comma before a name parts two ranges. Any other parts two bounds."""
    ranges = [_area_range(each.strip()) for word in words for each in re.split(",(?=[^,=]*=)", word)]
    if len(dict(ranges)) < len(ranges):
        raise ValueError(f"--area-ranges has a name twice in {' '.join(words)!r}")
    return dict(ranges)


def _area_range(word: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = word.rpartition("=")
    try:
        low, high = map(float, bounds.replace(",", ":").split(":"))
    except ValueError:
        raise ValueError(f"--area-ranges takes NAME=LOW:HIGH, such as tiny=0:256, not {word!r}") from None
    return name, (low, high)


def _category_map(words: list[str]) -> CategoryMap:
    if len(words) == 1 and (words[0].startswith(("{", "[")) or words[0].endswith(".json") or os.path.isfile(words[0])):
        category_map = _id(words[0]) if words[0].startswith(("{", "[")) else read_json(words[0])
        if not isinstance(category_map, dict | list):
            raise ValueError(f"--category-map: {words[0]} is not a JSON list or object")
        return category_map
    entries = _values("--category-map", words, lambda entry: [_id(side) for side in entry.split("=")]) or []
    if all(len(entry) == 1 for entry in entries):
        return [category_id for (category_id,) in entries]
    if all(len(entry) == 2 for entry in entries):
        return dict(entries)
    raise ValueError("--category-map takes either ids in order of label, or LABEL=ID pairs")
