"""`hotcoco check`."""

import argparse
import json

from hotcoco import analysis
from hotcoco._utils.errors import InputError
from hotcoco._utils.table_files import table_suffix
from hotcoco.cli.common import BELOW_FLOOR, Commands, add_command
from hotcoco.cli.options import add_evaluation_arguments, add_protocol_flag, evaluation_options
from hotcoco.cli.output import print_output

_EXAMPLES = """\
  hotcoco check instances_val2017.json
  hotcoco check instances_val2017.json boxes.json --issues issues.csv

The exit status is 1 if there is an error, and 0 if there are only warnings."""


def register(commands: Commands) -> None:
    parser = add_command(commands, "check", "look for flaws in ground truth, and in results for it", _EXAMPLES)
    add_evaluation_arguments(parser)
    parser.usage = "%(prog)s GT [RESULTS] [options]"
    add_protocol_flag(parser, "--protocol", "the rules that the files are meant for (default: coco)", default="coco")
    parser.add_argument(
        "--issues", metavar="FILE", help="write the labels that RESULTS cast doubt on, as .csv, .parquet or .jsonl"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is a warning too")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments, needs_results=False)
    if arguments.issues is not None:
        table_suffix(arguments.issues)
        if arguments.results is None:
            raise InputError("--issues needs RESULTS, a model's predictions, to find the labels that it disagrees with")
    found = analysis.check(arguments.gt, arguments.results, arguments.iou_type, **options)
    print_output(json.dumps(found.to_dict(), indent=2) if arguments.json else str(found))
    if arguments.issues is not None:
        if found.label_issues is None:
            raise InputError(f"{arguments.issues} is not written: the results cannot be held against these labels")
        found.label_issues.save(arguments.issues)
    return BELOW_FLOOR if found.stats["errors"] or (arguments.strict and found.findings) else 0
