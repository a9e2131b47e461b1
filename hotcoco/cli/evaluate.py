"""`hotcoco eval`."""

import argparse
import os

from hotcoco._utils.errors import import_extra
from hotcoco._utils.tables import text_table
from hotcoco.cli.common import Commands, add_command, add_report_flags, report, write_file
from hotcoco.cli.options import add_evaluation_arguments, add_protocol_flag, evaluation_options
from hotcoco.evaluation import evaluate
from hotcoco.result._classes import class_cells

EXAMPLES = """\
  hotcoco eval instances_val2017.json boxes.json
  hotcoco eval instances_val2017.json masks.json.gz --iou-type segm --json
  hotcoco eval instances_val2017.json boxes.json --per-class --plots plots
  python predict.py | hotcoco eval instances_val2017.json - --fail-under AP=0.35"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", "score boxes, masks or keypoints by AP and AR", EXAMPLES)
    add_evaluation_arguments(parser)
    add_protocol_flag(parser, "--protocol", "whose rules (default: coco)", default="coco")
    parser.add_argument("--per-class", action="store_true", help="add a table with a row for each class")
    parser.add_argument("--plots", metavar="DIR", help="write four plots into this folder, as PNG files")
    add_report_flags(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments)
    if arguments.plots is not None:  # Whatever would stop the plots should do so before the long work.
        import_extra("matplotlib", "plot")
        os.makedirs(arguments.plots, exist_ok=True)
    options["keep_shapes"] = arguments.plots is not None
    result = evaluate(arguments.gt, arguments.results, arguments.iou_type, protocol=arguments.protocol, **options)
    status = 0
    if arguments.plots is not None:
        from hotcoco import plot

        status = write_file(lambda: plot.save_all(result, arguments.plots), arguments.plots)
    table = f"{result}\n\n{text_table(class_cells(result.per_class))}" if arguments.per_class else str(result)
    return max(status, report(arguments, table, result.to_dict, result.stats))
