"""The flags that stand for the options of `evaluate`."""

import argparse
import itertools
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from hotcoco._core.options import CategoryMap, Option
from hotcoco._data.dataset import READING_OPTIONS
from hotcoco._geometry import GEOMETRIES
from hotcoco._protocols.settings import all_options, protocol_named, protocol_names
from hotcoco._utils.errors import InputError
from hotcoco.cli.common import require_one_standard_input
from hotcoco.io.internal import FILE_FORMATS, read_json

_FILE_NAME = re.compile(r"-|.*\.(jsonl?|gz|ya?ml|xml|csv|parquet|txt)|\.+|\.+[/\\].*|.*[/\\]|/dev/.*", re.IGNORECASE)


class _File(argparse.Action):
    """GT and RESULTS, in the order in which they come."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, word: Any, flag: str | None = None) -> None:
        for each in word if isinstance(word, list) else [word]:
            if arguments.gt is None:
                arguments.gt = each
            elif arguments.takes_several:
                arguments.results = [*(arguments.results or ()), each]
            elif arguments.results is None:
                arguments.results = each
            else:
                hint = ". For several models, use `hotcoco compare` or `hotcoco report`"
                parser.error(f"unrecognized arguments: {each}{hint if _FILE_NAME.fullmatch(each) else ''}")


class _Values(_File):
    """A flag of several values. argparse also hands it the files that follow, as in `--max-dets 300 GT RESULTS`."""

    def __call__(self, parser: Any, arguments: argparse.Namespace, words: Any, flag: str | None = None) -> None:
        count = 1 + len(list(itertools.takewhile(self._is_value, words[1:])))
        setattr(arguments, self.dest, (getattr(arguments, self.dest) or []) + words[:count])
        if arguments.gt is None:
            arguments.last_flag = self.dest
        for word in words[count:]:
            super().__call__(parser, arguments, word)

    def _is_value(self, word: str) -> bool:
        """Tell by the spelling alone, so that a command means the same in every folder."""
        if all_options()[self.dest].item_type in (int, float):
            return re.fullmatch(r"[\d.,eE+ -]*\d[\d., ]*|,", word) is not None
        return not _FILE_NAME.fullmatch(word)


def _take_back_files(arguments: argparse.Namespace, count: int) -> None:
    """A folder's name can look like a class's. If files are missing, they are the last values before the others."""
    files = [arguments.gt, *(arguments.results or () if arguments.takes_several else [arguments.results])]
    files = [file for file in files if file is not None]
    values = getattr(arguments, arguments.last_flag) if arguments.last_flag else []
    if len(files) < count < len(files) + len(values):
        while len(files) < count:
            files.insert(0, values.pop())
        arguments.gt = files[0]
        arguments.results = files[1:] if arguments.takes_several else next(iter(files[1:]), None)


def add_evaluation_arguments(
    parser: argparse.ArgumentParser,
    other_iou_types: Sequence[str] = (),
    *,
    several: bool = False,
) -> None:
    """Add GT, RESULTS and the options of `evaluate`. With `several`, `results` is a list of one or more."""
    parser.usage = f"%(prog)s GT RESULTS{'...' if several else ''} [options]"
    parser.set_defaults(takes_several=several, last_flag=None)
    results = "the predictions: a file or a folder for each model" if several else "the predictions"
    files = {"gt": "the annotations: a file, a folder, or - for standard input", "results": results}
    for name, summary in files.items():
        count = "+" if several and name == "results" else None
        parser.add_argument(name, metavar=name.upper(), nargs=count, action=_File, help=summary).required = False
    parser.add_argument(
        "--iou-type",
        choices=[*GEOMETRIES, *other_iou_types],
        help="what to compare (default: bbox, or the protocol's own)",
    )
    add_reading_flags(parser)
    group = parser.add_argument_group("settings", "Separate several values by spaces or commas.")
    for name, option in all_options().items():
        if option.metavar is None:
            group.add_argument(_flag(name), action="store_true", help=option.summary)
        else:
            how: dict[str, Any] = {"nargs": "+", "action": _Values} if option.is_list else {"type": option.item_type}
            group.add_argument(_flag(name), metavar=option.metavar, help=option.summary, **how)


def add_reading_flags(parser: argparse.ArgumentParser, *, with_formats: bool = True) -> None:
    """Add the flags of every command that reads a dataset."""
    group = parser.add_argument_group("reading")
    for name, option in READING_OPTIONS.items():
        if option.summary is None:
            continue
        if option.metavar is None:
            group.add_argument(_flag(name), action="store_true", default=None, help=option.summary)
        elif option.metavar != "FORMAT":
            group.add_argument(_flag(name), metavar=option.metavar, help=option.summary)
        elif with_formats:
            group.add_argument(_flag(name), choices=FILE_FORMATS, help=option.summary)


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Give the reading flags that were used, as keywords."""
    return {name: value for name in READING_OPTIONS if (value := getattr(arguments, name, None)) is not None}


def add_group_by_flag(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--group-by",
        metavar="KEY",
        help="for intervals, count the images that share this key as one (default: video_id, where they have it)",
    )


def add_protocol_flag(parser: argparse.ArgumentParser, flag: str, summary: str, **how: Any) -> None:
    parser.add_argument(
        flag, metavar="PROTOCOL", type=_protocol, help=f"{summary}: {', '.join(protocol_names())}", **how
    )


def _protocol(name: str) -> str:
    try:
        return protocol_named(name).name
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def evaluation_options(arguments: argparse.Namespace, *, needs_results: bool = True) -> dict[str, Any]:
    _take_back_files(arguments, 2 if needs_results else 1)
    if arguments.gt is None and not needs_results:
        raise InputError("a file is required: GT, the annotations")
    if arguments.results is None and needs_results:
        raise InputError("two files are required: GT, the annotations, and RESULTS, the predictions")
    require_one_standard_input(arguments.gt, *(arguments.results if arguments.takes_several else [arguments.results]))
    scoring = {name: _parsed(name, option, getattr(arguments, name)) for name, option in all_options().items()}
    if "protocol" in arguments:
        scoring["protocol"] = arguments.protocol
    return scoring | reading_options(arguments)


def _parsed(name: str, option: Option, words: Any) -> Any:
    if words is None or option.metavar is None or not option.is_list:
        return words
    own_syntax: dict[str, Callable[[list[str]], Any]] = {"area_ranges": _area_ranges, "category_map": _category_map}
    return own_syntax[name](words) if name in own_syntax else _values(_flag(name), words, option.item_type or _id)


def _values(flag: str, words: list[str] | None, convert: Callable[[str], Any]) -> list[Any] | None:
    if words is None:
        return None
    try:
        return [convert(value.strip()) for word in words for value in word.split(",") if value.strip()]
    except ValueError:
        raise InputError(f"{flag} cannot read {' '.join(words)!r}") from None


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
        raise InputError(f"--area-ranges has a name twice in {' '.join(words)!r}")
    return dict(ranges)


def _area_range(word: str) -> tuple[str, tuple[float, float]]:
    name, _, bounds = word.rpartition("=")
    try:
        low, high = map(float, bounds.replace(",", ":").split(":"))
    except ValueError:
        raise InputError(f"--area-ranges takes NAME=LOW:HIGH, such as tiny=0:256, not {word!r}") from None
    return name, (low, high)


def _category_map(words: list[str]) -> CategoryMap:
    if len(words) == 1 and (words[0].startswith(("{", "[")) or _FILE_NAME.fullmatch(words[0])):
        category_map = _id(words[0]) if words[0].startswith(("{", "[")) else read_json(words[0])
        if not isinstance(category_map, dict | list):
            raise InputError(f"--category-map: {words[0]} is not a JSON list or object")
        return category_map
    entries = _values("--category-map", words, lambda entry: [_id(side) for side in entry.split("=")]) or []
    if all(len(entry) == 1 for entry in entries):
        return [category_id for (category_id,) in entries]
    if all(len(entry) == 2 for entry in entries):
        return dict(entries)
    raise InputError("--category-map takes either ids in order of label, or LABEL=ID pairs")
