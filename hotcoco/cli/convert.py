"""`hotcoco convert`: a dataset, or predictions, from one format to another."""

import argparse
from pathlib import Path

from hotcoco._data.dataset import AnyShape, ClassKey, ReadOptions
from hotcoco._data.shapes import ANGLE_CONVENTIONS, SHAPE_KINDS
from hotcoco._utils.table_files import TABLE_SUFFIXES
from hotcoco.cli.common import Commands, add_command, require_one_standard_input
from hotcoco.cli.options import add_reading_flags, reading_options
from hotcoco.cli.output import print_written
from hotcoco.io.internal import FILE_FORMATS, WRITTEN_FORMATS

_EXAMPLES = """\
  hotcoco convert data.yaml instances.json --split val
  hotcoco convert instances.json dataset --to yolo --iou-type segm
  hotcoco convert VOC2007 dataset --to yolo --split test --names classes.txt
  hotcoco convert instances.json doubted.xml --image-ids issues.csv
  hotcoco convert runs/detect/val/labels results.json --gt instances.json"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "convert", "write annotations or predictions in another format", _EXAMPLES)
    parser.add_argument("source", metavar="SOURCE", help="a file or a folder; one with scores holds predictions")
    parser.add_argument("target", metavar="TARGET", help="a folder for yolo, voc and dota, and otherwise a file")
    parser.add_argument(
        "--from", dest="format", choices=FILE_FORMATS, help="the format of SOURCE, if it cannot be detected"
    )
    parser.add_argument(
        "--to",
        choices=WRITTEN_FORMATS,
        help="the format of TARGET, unless it ends in .json, .xml, .csv (open-images), .parquet or .jsonl",
    )
    parser.add_argument(
        "--iou-type",
        choices=list(SHAPE_KINDS),
        help="which shapes to write as yolo, voc or cvat (for yolo, default: the richest that all objects have)",
    )
    parser.add_argument(
        "--gt", metavar="GT", help="give predictions the ids, classes and image sizes of this ground truth"
    )
    parser.add_argument(
        "--image-ids",
        nargs="+",
        action="extend",
        metavar="ID",
        help="write only these images: their ids, or a table with a column image_id, as check --issues saves",
    )
    parser.add_argument(
        "--angle-convention", choices=list(ANGLE_CONVENTIONS), help="how to read the angle of a five-number box"
    )
    parser.add_argument("--overwrite", "--force", action="store_true", help="replace files that exist")
    add_reading_flags(parser, with_formats=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.io.internal import Request, read_source
    from hotcoco.io.internal import writing as files

    require_one_standard_input(arguments.source, arguments.gt)
    format = files.format_of_target(arguments.target, arguments.to)
    options = ReadOptions(AnyShape(), gt_format=arguments.format, **reading_options(arguments))
    dataset = read_source(arguments.source, format, options, arguments.gt)
    # With --gt the classes are the ground truth's, and Open Images' names may be a table of descriptions.
    numbers_classes = not dataset.is_joined and dataset.origin.format != "open-images"
    if dataset.class_key is ClassKey.LABEL and format in ("coco", "table"):
        numbers_classes = False  # A table's labels are ids already, which --names only names.
    request = Request(
        format,
        Path(arguments.target),
        iou_type=arguments.iou_type,
        split=arguments.split,
        names=arguments.names if numbers_classes else None,
        image_ids=_image_ids(arguments.image_ids),
        angle_convention=arguments.angle_convention,
        overwrite=arguments.overwrite,
    )
    written = files.write(dataset, request)
    rows = "detections" if dataset.has_scores else "objects"
    message = (
        f"Wrote {arguments.target} as {format} (images: {len(written.images):,}; {rows}: {len(written.records):,})"
    )
    if dataset.origin.other_splits and not dataset.is_joined:
        message += f" from the split {dataset.origin.split}, without {', '.join(dataset.origin.other_splits)}"
    print_written(arguments.target, message)
    return 0


def _image_ids(words: list[str] | None) -> str | list[str] | None:
    if words is None:
        return None
    if len(words) == 1 and words[0].lower().endswith(TABLE_SUFFIXES):
        return words[0]
    return [each.strip().strip('"') for word in words for each in word.split(",") if each.strip()]
