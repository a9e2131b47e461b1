"""`hotcoco parity`: the user's own files, through pycocotools or one of its kin, and through hotcoco."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from hotcoco._compat.switch import chosen_packages
from hotcoco._compat.switch.finder import STAND_INS
from hotcoco.cli.common import Commands, add_command, add_threads_flag
from hotcoco.cli.options import add_evaluation_arguments, evaluation_options
from hotcoco.cli.output import print_output

if TYPE_CHECKING:
    from hotcoco.testing._side_by_side import Comparison
    from hotcoco.testing._stand_ins import StandInComparison

__all__ = ["register"]

EXAMPLES = """\
  hotcoco parity instances.json boxes.json
  hotcoco parity instances.json masks.json --iou-type segm
  hotcoco parity instances.json boxes.json --package faster_coco_eval

The exit status is 0 if the results are identical, 1 on a difference, and 2 if the check could not run."""

_KINDS_OF_KEYPOINTS = ("crowd", "wholebody", "foot", "face", "lefthand", "righthand")  # As xtcocotools names them.


def register(commands: Commands) -> None:
    summary = "check on your files that hotcoco agrees with pycocotools or a similar package"
    parser = add_command(commands, "parity", summary, EXAMPLES)
    packages = ", ".join(STAND_INS)
    parser.add_argument("--package", default="pycocotools", help=f"one of {packages} (default: pycocotools)")
    add_evaluation_arguments(parser, [f"keypoints_{kind}" for kind in _KINDS_OF_KEYPOINTS], only_coco=True)
    add_threads_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.testing._side_by_side import run_side_by_side
    from hotcoco.testing._stand_ins import compare_stand_in

    [package] = chosen_packages([arguments.package])
    task = arguments.gt, arguments.results, arguments.iou_type or "bbox", evaluation_options(arguments)
    if package == "pycocotools":
        comparison = run_side_by_side(*task)
        difference, report = comparison.difference, _agreement(comparison)
    else:
        stand_in = compare_stand_in(package, *task)
        difference, report = stand_in.difference, _stand_in_agreement(package, stand_in)
    print_output(report if difference is None else f"Different: {difference}")
    return 0 if difference is None else 1


def _stand_in_agreement(package: str, comparison: StandInComparison) -> str:
    verdict = f"Within {comparison.tolerance:g} of" if comparison.tolerance else "Identical to"
    theirs, ours = comparison.seconds
    return f"{verdict} {package}: {', '.join(comparison.compared)}\n{package} took {theirs:.3f} s, hotcoco {ours:.3f} s"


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
            f"Identical to pycocotools {version('pycocotools')} "
            f"({params.iouType}; images: {len(params.imgIds):,}; categories: {len(params.catIds):,})",
            *(f"  {name:<10} {amount}" for name, amount in compared.items()),
            f"pycocotools took {comparison.reference.seconds:.3f} s, hotcoco {comparison.ours.seconds:.3f} s",
        ]
    )
