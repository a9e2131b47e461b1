"""`hotcoco compare`."""

import argparse

from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import one_line, strict_json, text_table
from hotcoco.analysis import Comparison, changes, compare
from hotcoco.cli import markdown
from hotcoco.cli.common import BAD_INPUT, BELOW_FLOOR, Commands, Failure, add_command, add_output_flags, finish
from hotcoco.cli.options import add_evaluation_arguments, add_group_by_flag, add_protocol_flag, evaluation_options
from hotcoco.evaluation import evaluate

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
    add_group_by_flag(parser)
    parser.add_argument(
        "--score",
        metavar="A[,B]",
        type=_scores,
        help="count what changed at this threshold, or at one for each model (default: each one's best F1)",
    )
    parser.add_argument("--per-class", action="store_true", help="add a table with a row for each class")
    parser.add_argument("--fail-on-regression", action="store_true", help="exit with 1 if B is significantly worse")
    add_output_flags(parser, markdown=True)
    parser.set_defaults(run=run)


def _scores(word: str) -> list[float]:
    try:
        scores = [float(each) for each in word.split(",")]
    except ValueError:
        scores = []
    if len(scores) not in (1, 2):
        raise argparse.ArgumentTypeError(f"expected a number, or two with a comma between them, not {word!r}")
    return [scores[0], scores[-1]]


def run(arguments: argparse.Namespace) -> int:
    if len(arguments.results or ()) != 2:
        raise InputError("three files are required: GT, the annotations, and the predictions of A and of B")
    options = evaluation_options(arguments)
    a, b = (evaluate(arguments.gt, each, arguments.iou_type, **options) for each in arguments.results)
    resampling = {name: getattr(arguments, name) for name in ("resamples", "confidence", "seed", "group_by")}
    comparison = compare(a, b, **resampling)
    changed = changes(a, b, score=arguments.score)
    failures = [Failure(0, f"note: {note}") for note in dict.fromkeys(a.notes + b.notes)]
    regression = _regression(comparison) if arguments.fail_on_regression else []
    failures += regression
    tables = comparison.tables(per_class=arguments.per_class)
    if arguments.markdown:
        parts = [] if comparison.verdict == "worse" and regression else [comparison.summary]
        for heading, cells in tables.items():
            parts += [heading, markdown.table(cells)]
        title = f"{arguments.results[1]} (B) against {arguments.results[0]} (A)"
        text = markdown.summary(
            arguments, title, failures, [*parts, markdown.escaped(comparison.method), markdown.verbatim(str(changed))]
        )
    else:
        sides = one_line("A is {}, and B is {}.".format(*arguments.results))
        parts = [f"{heading}\n{text_table(cells)}".lstrip() for heading, cells in tables.items()]
        text = "\n\n".join([f"{sides}\n{comparison.summary}", *parts, comparison.method, str(changed)])
    counts = {"stats": changed.stats, "scores": changed.scores, "iou": changed.iou}
    return finish(arguments, text, lambda: comparison.to_dict() | {"changes": strict_json(counts)}, failures)


def _regression(comparison: Comparison) -> list[Failure]:
    """A comparison without an interval could never fail, so it has checked nothing."""
    if comparison.stats["difference"] is None:
        raise InputError("--fail-on-regression: AP is undefined, since the ground truth has no objects to score")
    if comparison.stats["low"] is None:
        message = f"--fail-on-regression cannot judge. {comparison.method} For a fixed limit, use `eval --max-drop`"
        return [Failure(BAD_INPUT, message)]
    return [Failure(BELOW_FLOOR, comparison.summary)] if comparison.verdict == "worse" else []
