"""`hotcoco eval`."""

import argparse

from hotcoco._protocols import PROTOCOLS
from hotcoco.cli.common import Commands, add_command, add_report_flags, report
from hotcoco.cli.options import add_evaluation_arguments, evaluation_options
from hotcoco.evaluation import evaluate

EXAMPLES = """\
  hotcoco eval instances_val2017.json boxes.json
  hotcoco eval instances_val2017.json masks.json.gz --iou-type segm --json
"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", "Score detections, masks or keypoints.", EXAMPLES)
    add_evaluation_arguments(parser)
    parser.add_argument("--protocol", choices=list(PROTOCOLS), default="coco", help="whose rules (default: coco)")
    add_report_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments)
    result = evaluate(arguments.gt, arguments.results, arguments.iou_type, protocol=arguments.protocol, **options)
    return report(arguments, str(result), result.to_dict(), result.stats)
