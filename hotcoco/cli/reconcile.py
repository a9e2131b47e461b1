"""`hotcoco reconcile`."""

import argparse

from hotcoco.cli.common import Commands, add_command, add_output_flags, finish
from hotcoco.cli.gate import add_floor_flag, check_floor
from hotcoco.cli.options import add_evaluation_arguments, add_protocol_flag, evaluation_options
from hotcoco.reconciliation import reconcile

EXAMPLES = """\
  hotcoco reconcile instances_val2017.json boxes.json --from coco --to ultralytics
  hotcoco reconcile data.yaml runs/detect/val/labels --from ultralytics@8.3.0 --to ultralytics --json"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "reconcile", "show, rule by rule, why two protocols give two mAPs", EXAMPLES)
    add_evaluation_arguments(parser)
    parser.usage = "%(prog)s GT RESULTS --from PROTOCOL --to PROTOCOL [options]"
    add_protocol_flag(parser, "--from", "the rules to start from", dest="source", required=True)
    add_protocol_flag(parser, "--to", "the rules to end on", dest="target", required=True)
    add_floor_flag(parser)
    add_output_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments) | {"iou_type": arguments.iou_type}
    found = reconcile(arguments.gt, arguments.results, arguments.source, arguments.target, **options)
    failures = [each for name, floor in arguments.fail_under for each in check_floor(name, floor, found.stats, -1)]
    return finish(arguments, str(found), found.to_dict, failures)
