"""`hotcoco panoptic`."""

import argparse

from hotcoco.cli.common import Commands, add_command, add_report_flags, report, require_one_standard_input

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
    parser.add_argument("--per-class", action="store_true", help="add a table with a row for each class")
    add_report_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco._utils.tables import text_table
    from hotcoco.panoptic import evaluate

    require_one_standard_input(arguments.gt, arguments.pred)
    evaluator = evaluate(arguments.gt, arguments.pred, gt_folder=arguments.gt_folder, pred_folder=arguments.pred_folder)
    table = f"{evaluator}\n\n{text_table(evaluator._class_cells())}" if arguments.per_class else str(evaluator)
    return report(arguments, table, evaluator.to_dict, evaluator.stats)
