"""`hotcoco vos`: J and F of two folders of sequences."""

import argparse

from hotcoco.cli import gate
from hotcoco.cli.common import Commands, add_command, add_void_flag
from hotcoco.cli.scores import add_score_flags, report

_EXAMPLES = """\
  hotcoco vos DAVIS predictions --per-object
  hotcoco vos Annotations predictions --sequences val.txt
  hotcoco vos DAVIS predictions --json --fail-under 'J&F=0.8'"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "vos", "score video object segmentation by J and F", _EXAMPLES)
    parser.add_argument("gt", metavar="GT", help="a folder with a folder of PNGs for each sequence, or DAVIS's root")
    parser.add_argument("pred", metavar="PRED", help="the predictions, with the same names and labels")
    parser.add_argument("--split", metavar="NAME", help="which list in DAVIS's ImageSets to score (default: val)")
    parser.add_argument("--sequences", metavar="FILE", help="score only the sequences that this file lists")
    parser.add_argument("--all-frames", action="store_true", help="score each sequence's first and last frames too")
    add_void_flag(parser, "--void", "the label that counts as background")
    parser.add_argument(
        "--per-object", "--per-class", dest="per_class", action="store_true", help="add a row for each object"
    )
    add_score_flags(parser, per_class=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco.vos import evaluate

    baseline = gate.read_baseline(arguments)
    result = evaluate(
        arguments.gt,
        arguments.pred,
        split=arguments.split,
        sequences=arguments.sequences,
        skip_first_and_last=not arguments.all_frames,
        void=arguments.void,
    )
    return report(arguments, arguments.pred, result, baseline)
