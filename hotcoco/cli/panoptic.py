"""`hotcoco panoptic`."""

import argparse

from hotcoco.cli import gate
from hotcoco.cli.common import Commands, add_command, require_one_standard_input
from hotcoco.cli.scores import add_score_flags, report

_EXAMPLES = """\
  hotcoco panoptic panoptic_val2017.json predictions.json
  hotcoco panoptic gt.json pred.json --gt-folder gt_pngs --pred-folder pred_pngs --json
  hotcoco panoptic gt.json pred.json --per-class --fail-under PQ=0.4"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "panoptic", "score panoptic segmentation by PQ, SQ and RQ", _EXAMPLES)
    parser.add_argument("gt", metavar="GT", help="the ground truth, in COCO's panoptic format, or - for standard input")
    parser.add_argument("pred", metavar="PRED", help="the predictions, in the same format")
    parser.add_argument("--gt-folder", metavar="DIR", help="the ground truth's PNGs (default: GT without .json)")
    parser.add_argument("--pred-folder", metavar="DIR", help="the predictions' PNGs (default: PRED without .json)")
    add_score_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.panoptic import evaluate

    require_one_standard_input(arguments.gt, arguments.pred, arguments.baseline)
    baseline = gate.read_baseline(arguments)
    result = evaluate(arguments.gt, arguments.pred, gt_folder=arguments.gt_folder, pred_folder=arguments.pred_folder)
    return report(arguments, arguments.pred, result, baseline)
