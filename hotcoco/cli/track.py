"""`hotcoco track`: HOTA, CLEAR and IDF1 of a tracker's output."""

import argparse

from hotcoco.cli import gate
from hotcoco.cli.common import Commands, add_command, require_one_standard_input, try_writing
from hotcoco.cli.scores import add_score_flags, report

_EXAMPLES = """\
  hotcoco track MOT17/train runs/mine
  hotcoco track dancetrack/val runs/mine --seqmap dancetrack/val_seqmap.txt
  hotcoco track traffic/val runs/mine --by-class --events events.csv
  hotcoco track gt.txt tracks.txt --benchmark MOT15 --json
  python track.py | hotcoco track gt.txt - --fail-under HOTA=0.6"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "track", "score a multi-object tracker by HOTA, CLEAR and IDF1", _EXAMPLES)
    parser.add_argument("gt", metavar="GT", help="a folder of SEQUENCE/gt/gt.txt, one such file, or YouTube-VIS's JSON")
    parser.add_argument(
        "tracker", metavar="TRACKER", help="a folder of SEQUENCE.txt, one such file, or - for standard input"
    )
    parser.add_argument(
        "--benchmark",
        metavar="NAME",
        type=str.upper,
        help="whose preprocessing to apply: MOT15, MOT16, MOT17, MOT20, MOTS or KITTI-MOTS "
        "(default: MOT20 for its sequences, KITTI-MOTS for label_02, MOTS for other masks, and otherwise MOT17)",
    )
    parser.add_argument("--seqmap", metavar="FILE", help="score only the sequences that this file lists")
    parser.add_argument("--by-class", action="store_true", help="score each class of column 8, and average over them")
    parser.add_argument("--classes", metavar="ID,ID", type=_classes, help="score by class, and only these classes")
    parser.add_argument(
        "--events", metavar="FILE", help="write each match, switch, miss and false positive as .csv, .jsonl or .parquet"
    )
    add_score_flags(parser, per_class=False)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from hotcoco._utils.table_files import table_suffix, write_table
    from hotcoco.io.internal import read_seqmap
    from hotcoco.tracking import evaluate

    require_one_standard_input(arguments.gt, arguments.tracker, arguments.seqmap, arguments.baseline)
    baseline = gate.read_baseline(arguments)
    if arguments.events is not None:
        table_suffix(arguments.events)
    sequences = None if arguments.seqmap is None else read_seqmap(arguments.seqmap)
    result = evaluate(
        arguments.gt,
        arguments.tracker,
        benchmark=arguments.benchmark,
        sequences=sequences,
        by_class=arguments.by_class,
        classes=arguments.classes,
    )
    status = 0
    if arguments.events is not None:
        status = try_writing(lambda: write_table(arguments.events, result.events()))
    return max(status, report(arguments, arguments.tracker, result, baseline))


def _classes(word: str) -> list[int]:
    try:
        return [int(each) for each in word.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected whole numbers, such as 1,2,5, not {word!r}") from None
