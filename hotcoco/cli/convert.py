"""`hotcoco convert`: a dataset, or predictions, from one format to another."""

import argparse

from hotcoco._data.dataset import AnyShape, ReadOptions
from hotcoco.cli.common import Commands, add_command, require_one_standard_input
from hotcoco.cli.options import add_reading_flags, reading_options
from hotcoco.cli.output import print_written
from hotcoco.io._formats import FILE_FORMATS

_EXAMPLES = """\
  hotcoco convert data.yaml instances.json --split val
  hotcoco convert instances.json dataset --to yolo --iou-type segm
  hotcoco convert VOC2007 dataset --to yolo --split test --names classes.txt
  hotcoco convert runs/detect/val/labels results.json --gt instances.json"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "convert", "write annotations or predictions in another format", _EXAMPLES)
    parser.add_argument("source", metavar="SOURCE", help="a file or a folder; one with scores holds predictions")
    parser.add_argument(
        "target", metavar="TARGET", help="a file for coco, cvat and open-images, and otherwise a folder"
    )
    parser.add_argument(
        "--from", dest="format", choices=FILE_FORMATS, help="the format of SOURCE, if it cannot be detected"
    )
    parser.add_argument(
        "--to", choices=FILE_FORMATS, help="the format of TARGET, unless it ends in .json, .xml or .csv"
    )
    parser.add_argument(
        "--iou-type",
        choices=["bbox", "segm", "keypoints", "obb"],
        help="which shapes to write as yolo (default: the richest that all objects have)",
    )
    parser.add_argument(
        "--gt", metavar="GT", help="give predictions the ids, classes and image sizes of this ground truth"
    )
    parser.add_argument("--overwrite", "--force", action="store_true", help="replace files that exist")
    add_reading_flags(parser, with_formats=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco import io
    from hotcoco.io._formats.writing import format_of_target
    from hotcoco.io._readers import read

    require_one_standard_input(arguments.source, arguments.gt)
    format = format_of_target(arguments.target, arguments.to)
    options = ReadOptions(AnyShape(), gt_format=arguments.format, **reading_options(arguments))
    dataset = read(arguments.source, options, arguments.gt, also_read=["split"] if format == "yolo" else [])
    how = {"iou_type": arguments.iou_type, "split": arguments.split, "overwrite": arguments.overwrite}
    io.write(dataset, arguments.target, format, **how)
    rows = "detections" if dataset.has_scores else "objects"
    images = len(dataset.images or dataset.annotations.images.ids)
    message = f"Wrote {arguments.target} as {format} (images: {images:,}; {rows}: {len(dataset):,})"
    print_written(arguments.target, message)
    return 0
