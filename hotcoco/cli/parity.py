"""`hotcoco parity`: the user's own files, through pycocotools or one of its kin, and through hotcoco."""

import argparse

from hotcoco._compat.switch.finder import STAND_INS
from hotcoco.cli.common import BELOW_FLOOR, Commands, add_command, add_output_flags, finish
from hotcoco.cli.options import add_evaluation_arguments, evaluation_options

__all__ = ["register"]

EXAMPLES = """\
  hotcoco parity instances.json boxes.json
  hotcoco parity instances.json masks.json --iou-type segm
  hotcoco parity data.yaml runs/detect/val/labels --json
  hotcoco parity instances.json boxes.json --package faster_coco_eval

The exit status is 0 if the results are identical, 1 on a difference, and 2 if the check could not run."""

_KINDS_OF_KEYPOINTS = ("crowd", "wholebody", "foot", "face", "lefthand", "righthand")  # As xtcocotools names them.


def register(commands: Commands) -> None:
    summary = "check on your files that hotcoco agrees with pycocotools or a similar package"
    parser = add_command(commands, "parity", summary, EXAMPLES)
    packages = ", ".join(STAND_INS)
    parser.add_argument("--package", default="pycocotools", help=f"one of {packages} (default: pycocotools)")
    add_evaluation_arguments(parser, [f"keypoints_{kind}" for kind in _KINDS_OF_KEYPOINTS])
    add_output_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.testing.internal import compare_with

    options = evaluation_options(arguments)
    findings = compare_with(arguments.package, arguments.gt, arguments.results, arguments.iou_type or "bbox", options)
    status = finish(arguments, str(findings), findings.to_dict, [])
    return status if findings.difference is None else BELOW_FLOOR
