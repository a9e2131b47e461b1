"""`hotcoco semantic`: mIoU of two folders of label maps."""

import argparse

from hotcoco._utils.errors import InputError
from hotcoco.cli import gate
from hotcoco.cli.common import Commands, add_command, add_void_flag
from hotcoco.cli.scores import add_score_flags, report

_EXAMPLES = """\
  hotcoco semantic labels predictions --classes names.txt --per-class
  hotcoco semantic ade20k/annotations/validation predictions --classes 150 --reduce-zero-label
  hotcoco semantic gtFine/val predictions --gt-suffix _gtFine_labelTrainIds --pred-suffix _leftImg8bit
  hotcoco semantic labels predictions --json --fail-under mIoU=0.4"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "semantic", "score semantic segmentation by mIoU and accuracy", _EXAMPLES)
    parser.add_argument("gt", metavar="GT", help="a folder of greyscale or palette PNGs of class indices, or one PNG")
    parser.add_argument("pred", metavar="PRED", help="the predictions, with the same file names")
    parser.add_argument(
        "--classes",
        "--names",
        metavar="N|FILE",
        help="the number of classes, a data.yaml, or a file with a name on each line (default: the labels decide)",
    )
    add_void_flag(parser, "--ignore-index", "leave out the pixels with this ground truth")
    parser.add_argument(
        "--reduce-zero-label",
        action="store_true",
        help="leave out the ground truth's 0, and shift its other labels down by one, as for ADE20K",
    )
    for side in ("gt", "pred"):
        help_text = f"read only the files of {side.upper()} whose names end so, and pair them by the rest"
        parser.add_argument(f"--{side}-suffix", metavar="TEXT", default=".png", help=help_text)
    add_score_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.semantic import evaluate

    baseline = gate.read_baseline(arguments)
    result = evaluate(
        arguments.gt,
        arguments.pred,
        None if arguments.classes is None else _classes(arguments.classes),
        ignore_index=arguments.ignore_index,
        reduce_zero_label=arguments.reduce_zero_label,
        gt_suffix=arguments.gt_suffix,
        pred_suffix=arguments.pred_suffix,
    )
    return report(arguments, arguments.pred, result, baseline)


def _classes(word: str) -> int | list[str]:
    from hotcoco.io.internal import names_by_label

    if word.isdecimal():
        return int(word)
    names = names_by_label(word)
    if list(names) != list(range(len(names))):
        raise InputError(f"{word} must number the classes from 0, with no gap")
    return list(names.values())
