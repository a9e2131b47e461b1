"""`hotcoco eval`."""

import argparse
import functools
import os
from collections.abc import Callable
from typing import Any

from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.table_files import table_suffix, write_table
from hotcoco.cli import gate
from hotcoco.cli.common import Commands, add_command, require_one_standard_input, try_writing
from hotcoco.cli.options import add_evaluation_arguments, add_group_by_flag, add_protocol_flag, evaluation_options
from hotcoco.cli.scores import add_score_flags, report
from hotcoco.evaluation import evaluate
from hotcoco.result import Result

EXAMPLES = """\
  hotcoco eval instances_val2017.json boxes.json
  hotcoco eval instances_val2017.json masks.json.gz --iou-type segm --json
  hotcoco eval instances_val2017.json boxes.json --per-class --plots plots
  hotcoco eval instances_val2017.json boxes.json --score 0.5 --errors --slice-by crowding
  hotcoco eval instances_val2017.json boxes.json --baseline main.json --max-drop AP=0.005
  python predict.py | hotcoco eval instances_val2017.json - --fail-under AP=0.35"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", "score boxes, masks or keypoints by AP and AR", EXAMPLES)
    add_evaluation_arguments(parser)
    add_protocol_flag(parser, "--protocol", "the rules to score by (default: coco)", default="coco")
    parser.add_argument(
        "--matches",
        metavar="FILE",
        help="write each true positive, false positive and miss, at --score if given, as .csv, .parquet or .jsonl",
    )
    parser.add_argument("--plots", metavar="DIR", help="write four plots into this folder, as PNG files")
    add_score_flags(parser)
    group = parser.add_argument_group("analysis")
    group.add_argument(
        "--score",
        metavar="SCORE",
        type=_target,
        nargs="?",
        const={},
        help="add the counts at this threshold, at the best F1 if none is given, or for precision=0.9 or recall=0.9",
    )
    group.add_argument(
        "--confidence", metavar="SHARE", type=float, help="the confidence of the intervals, and of --score's target"
    )
    group.add_argument("--errors", action="store_true", help="add the errors by type (TIDE), LRP and calibration")
    group.add_argument("--interval", action="store_true", help="add an interval for each score")
    group.add_argument(
        "--slice-by",
        metavar="KEY",
        action="append",
        default=[],
        help="add the AP for each value of this key of the images, or by crowding or image_size; repeat it for more",
    )
    add_group_by_flag(group)
    parser.set_defaults(run=run)


def _target(word: str) -> dict[str, float]:
    name, _, value = word.rpartition("=")
    try:
        if name in ("", "precision", "recall"):
            return {} if word == "best" else {name or "score": float(value)}
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number, best, precision=SHARE or recall=SHARE, not {word!r}")


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments)
    require_one_standard_input(arguments.gt, arguments.results, arguments.baseline)
    has_intervals = arguments.interval or arguments.slice_by or arguments.score is not None
    if arguments.confidence is not None and not has_intervals:  # It is what YOLO's `--conf` abbreviates.
        raise InputError(
            "--confidence is the level of the intervals of --interval, --score or --slice-by, and not a threshold. "
            "AP takes in all detections. For the counts at a threshold, use --score"
        )
    if arguments.group_by is not None and not has_intervals:
        raise InputError("--group-by is for the intervals of --interval, --score or --slice-by, so give one of those")
    baseline = gate.read_baseline(arguments)
    if arguments.plots is not None:  # Whatever would stop the plots should do so before the long work.
        import_extra("matplotlib", "plot")
        os.makedirs(arguments.plots, exist_ok=True)
    if arguments.matches is not None:
        table_suffix(arguments.matches)
    options["keep_shapes"] = arguments.errors or arguments.plots is not None or arguments.matches is not None
    result = evaluate(arguments.gt, arguments.results, arguments.iou_type, **options)
    status = 0
    if arguments.plots is not None:
        from hotcoco import plot

        status = try_writing(lambda: plot.save_all(result, arguments.plots))
    texts, additions = _analyses(arguments, result)
    if arguments.matches is not None:
        table = result.to_table(score=_chosen_score(additions))
        status = max(status, try_writing(lambda: write_table(arguments.matches, table)))
    if result.notes:
        additions["notes"] = result.notes
    judged = report(
        arguments, arguments.results, result, baseline, texts=texts, additions=additions, notes=result.notes
    )
    return max(status, judged)


def _spelled_target(arguments: argparse.Namespace) -> str:
    """Say how the threshold was chosen, as the flags would."""
    if not arguments.score:
        return "--score best"
    [(name, value)] = arguments.score.items()
    if name == "score":
        return f"--score {value}"
    confidence = "" if arguments.confidence is None else f" --confidence {arguments.confidence}"
    return f"--score {name}={value}{confidence}"


def _chosen_score(additions: dict[str, Any]) -> float | None:
    """Give the threshold that `--score` has settled on."""
    score: float | None = additions["operating_point"]["stats"]["score"] if "operating_point" in additions else None
    return score


def _analyses(arguments: argparse.Namespace, result: Result) -> tuple[list[str], dict[str, Any]]:
    """Run the analyses that the flags ask for. Give their texts, and what they add to the JSON."""
    if arguments.score is None and not (arguments.errors or arguments.interval or arguments.slice_by):
        return [], {}
    from hotcoco import analysis

    texts = []
    level = {name: value for name in ("confidence", "group_by") if (value := getattr(arguments, name)) is not None}

    def shown(value: Any) -> Any:
        texts.append(str(value))
        return value.to_dict()

    def where_meaningful(function: Callable[[Result], Any]) -> Any:
        try:
            return shown(function(result))
        except InputError as reason:
            texts.append(f"Left out: {reason}.")
            return None

    additions = {}
    if arguments.interval:
        additions["interval"] = shown(analysis.interval(result, **level))
    if arguments.score is not None:
        additions["operating_point"] = shown(analysis.operating_point(result, **arguments.score, **level))
        additions[gate.THRESHOLD_CHOICE] = _spelled_target(arguments)
    if arguments.errors:
        additions["errors"] = shown(analysis.errors(result))
        additions["lrp"] = where_meaningful(analysis.lrp)
        deployed = _chosen_score(additions)
        additions["calibration"] = where_meaningful(functools.partial(analysis.calibration, min_score=deployed))
    if arguments.slice_by:
        additions["slices"] = {key: shown(analysis.slices(result, key, **level)) for key in arguments.slice_by}
    return texts, additions
