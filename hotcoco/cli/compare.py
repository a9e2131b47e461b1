"""`hotcoco compare`."""

import argparse
import os

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import one_line, text_table
from hotcoco.analysis import Comparison, _compare, compare
from hotcoco.analysis._interval import method
from hotcoco.cli import markdown
from hotcoco.cli.common import BELOW_FLOOR, Commands, Failure, add_command, add_output_flags, finish
from hotcoco.cli.options import add_evaluation_arguments, add_protocol_flag, evaluation_options
from hotcoco.evaluation import evaluate
from hotcoco.io._sources.files import read_json

EXAMPLES = """\
  hotcoco compare instances_val2017.json old.json new.json
  hotcoco compare instances_val2017.json old.json new.json --fail-on-regression --markdown"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "compare", "say whether model B is really better than model A", EXAMPLES)
    add_evaluation_arguments(parser, several=True)
    parser.usage = "%(prog)s GT A B [options]"
    add_protocol_flag(parser, "--protocol", "the rules to score by (default: coco)", default="coco")
    parser.add_argument(
        "--resamples", metavar="N", type=int, default=1000, help="resample the images N times (default: 1000)"
    )
    parser.add_argument(
        "--confidence", metavar="SHARE", type=float, default=0.95, help="the intervals' confidence (default: 0.95)"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="the seed for resampling (default: 0)")
    parser.add_argument("--per-class", action="store_true", help="add a table with a row for each class")
    parser.add_argument("--fail-on-regression", action="store_true", help="exit with 1 if B is significantly worse")
    add_output_flags(parser, markdown=True)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.results or ()) != 2:
        raise InputError("three files are required: GT, the annotations, and the predictions of A and of B")
    options, gt = evaluation_options(arguments), arguments.gt
    options["keep_shapes"] = False
    if gt == "-" or (os.path.exists(gt) and not os.path.isfile(gt) and not os.path.isdir(gt)):
        gt = read_json(gt)  # A pipe can be read only once.
    a, b = (
        evaluate(gt, each, arguments.iou_type, protocol=arguments.protocol, **options) for each in arguments.results
    )
    comparison = compare(a, b, resamples=arguments.resamples, confidence=arguments.confidence, seed=arguments.seed)
    failures = []
    if arguments.fail_on_regression and comparison.stats["difference"] is None:
        raise InputError("--fail-on-regression: AP is undefined, since the ground truth has no objects to score")
    if arguments.fail_on_regression and comparison.verdict == "worse":
        failures.append(Failure(BELOW_FLOOR, _compare.verdict_of(comparison)))
    classes = _compare.class_cells(comparison.per_class) if arguments.per_class else None
    if arguments.markdown:
        parts = [*_markdown_parts(comparison), *([markdown.table(classes)] if classes else [])]
        title = f"{arguments.results[1]} (B) against {arguments.results[0]} (A)"
        text = markdown.summary(arguments, title, failures, parts[bool(failures) :])
    else:
        sides = one_line("A is {}, and B is {}.".format(*arguments.results))
        text = f"{sides}\n{comparison}" + (f"\n\n{text_table(classes)}" if classes else "")
    return finish(arguments, text, comparison.to_dict, failures)


def _markdown_parts(comparison: Comparison) -> list[str]:
    parts = [_compare.verdict_of(comparison), markdown.table(_compare.cells_of("score", comparison.scores.items()))]
    if comparison.moved:
        parts += [_compare.moved_heading(comparison), markdown.table(_compare.moved_cells(comparison))]
    return [*parts, method(comparison.resamples, comparison.confidence)]
