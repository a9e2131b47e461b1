"""`hotcoco parity`: the user's own files, through pycocotools and through hotcoco."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from hotcoco.cli.common import Commands, add_command, add_threads_flag
from hotcoco.cli.options import add_evaluation_arguments, evaluation_options
from hotcoco.cli.output import print_output

if TYPE_CHECKING:
    from hotcoco.testing._side_by_side import Comparison

__all__ = ["register"]

EXAMPLES = """\
  hotcoco parity instances.json boxes.json
  hotcoco parity instances.json masks.json --iou-type segm

The exit status is 0 if every bit agrees, 1 on a difference, and 2 if the check could not run."""


def register(commands: Commands) -> None:
    parser = add_command(commands, "parity", "check that hotcoco gives pycocotools' bits on your files", EXAMPLES)
    add_evaluation_arguments(parser)
    add_threads_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.testing._side_by_side import run_side_by_side

    comparison = run_side_by_side(arguments.gt, arguments.results, arguments.iou_type, evaluation_options(arguments))
    if comparison.difference is not None:
        print_output(f"Different: {comparison.difference}")
        return 1
    print_output(_agreement(comparison))
    return 0


def _agreement(comparison: Comparison) -> str:
    from importlib.metadata import version

    evaluator = comparison.reference.evaluator
    params, curves = evaluator.params, evaluator.eval
    compared = {
        "ious": f"{sum(table.size for table in evaluator.ious.values() if len(table)):,} values",
        "evalImgs": f"{sum(record is not None for record in evaluator.evalImgs):,} records",
        **{name: f"{curves[name].size:,} values" for name in ("precision", "recall", "scores")},
        "stats": f"{len(evaluator.stats)} values, and the printed summary",
    }
    return "\n".join(
        [
            f"Identical to pycocotools {version('pycocotools')}, bit for bit "
            f"({params.iouType}; images: {len(params.imgIds):,}; categories: {len(params.catIds):,})",
            *(f"  {name:<10} {amount}" for name, amount in compared.items()),
            f"pycocotools took {comparison.reference.seconds:.3f} s, hotcoco {comparison.ours.seconds:.3f} s",
        ]
    )
