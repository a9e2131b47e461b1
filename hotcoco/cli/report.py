"""`hotcoco report`."""

import argparse
import os
import re
import warnings
from collections.abc import Mapping, Sequence

from hotcoco import analysis, report
from hotcoco._utils.errors import HotcocoWarning, InputError, import_extra, warn
from hotcoco._utils.files import refuse_inputs
from hotcoco._utils.inputs import note_inputs
from hotcoco.cli.common import Commands, add_command, add_threads_flag
from hotcoco.cli.options import add_evaluation_arguments, add_group_by_flag, add_protocol_flag, evaluation_options
from hotcoco.cli.output import print_error, print_written
from hotcoco.evaluation import evaluate
from hotcoco.io.internal import photos

EXAMPLES = """\
  hotcoco report instances_val2017.json boxes.json --images val2017 -o report.html
  hotcoco report instances_val2017.json old.json new.json --images val2017 --slice-by weather"""


def register(commands: Commands) -> None:
    parser = add_command(commands, "report", "write an HTML page on one model or several, with the images", EXAMPLES)
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="report.html", help="where to write (default: report.html)"
    )
    add_evaluation_arguments(parser, several=True)
    add_protocol_flag(parser, "--protocol", "the rules to score by (default: coco)", default="coco")
    group = parser.add_argument_group("the page")
    group.add_argument("--title", help="the heading of the page")
    group.add_argument("--model-names", metavar="A,B", help="what to call the models (default: their files' names)")
    group.add_argument("--score", type=float, help="count and draw the errors at this threshold (default: best F1)")
    group.add_argument(
        "--slice-by",
        metavar="KEY",
        action="append",
        default=[],
        help="add the AP for each value of this key of the images",
    )
    group.add_argument("--max-images", metavar="N", type=int, help="how many images the gallery holds (default: 120)")
    group.add_argument("--resamples", metavar="N", type=int, help="resample the images N times (default: 1000)")
    group.add_argument("--seed", metavar="N", type=int, help="the seed for resampling (default: 0)")
    add_group_by_flag(group)
    add_threads_flag(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    options = evaluation_options(arguments)
    files = dict(zip(_model_names(arguments.results, arguments.model_names), arguments.results, strict=True))
    _refuse_early(arguments)
    results, remarks = {}, {}
    for name, file in files.items():
        with warnings.catch_warnings(record=True) as remarks[name]:
            warnings.simplefilter("always", HotcocoWarning)
            results[name] = evaluate(arguments.gt, file, arguments.iou_type, **options)
    refuse_inputs([arguments.output])
    findings = _with_remarks(analysis.check(arguments.gt, None, arguments.iou_type, **options).findings, remarks)
    names = ("images", "title", "score", "slice_by", "max_images", "resamples", "seed", "group_by")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    path = report.write(results, arguments.output, findings=findings, **given)
    for note in dict.fromkeys(note for result in results.values() for note in result.notes):
        print_error(f"note: {note}")
    print_written(path, f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
    return 0


def _with_remarks(
    findings: list[analysis.Finding], remarks: Mapping[str, list[warnings.WarningMessage]]
) -> list[analysis.Finding]:
    """Pass on each model's warnings, and put those that the ground truth's findings lack before them."""
    known, own = {finding.message for finding in findings}, []
    for name, caught in remarks.items():
        for message in dict.fromkeys(str(each.message) for each in caught):
            warn(message)
            if message not in known:
                own.append(analysis.Finding("evaluation", "warning", f"{name}: {message}"))
    return own + findings


def _refuse_early(arguments: argparse.Namespace) -> None:
    """Whatever would stop the page should do so before the long work."""
    note_inputs([arguments.gt, *arguments.results])
    refuse_inputs([arguments.output])
    import_extra("jinja2", "report")
    if arguments.images is not None:
        import_extra("PIL", "report")
        photos.photo_folder(arguments.images)


def _model_names(files: Sequence[str], given: str | None) -> list[str]:
    """Name each model by its file, with as much of the path as tells the files apart."""
    if given is not None:
        names = [name.strip() for name in given.split(",")]
        if not len(files) == len(names) == len(set(names) - {""}):
            raise InputError(f"--model-names needs {len(files)} different names, one for each file of results")
        return names
    paths = [re.sub(r"(\.json|\.csv)?(\.gz)?$", "", os.path.abspath(file)).split(os.sep) for file in files]
    for depth in range(1, max(map(len, paths)) + 1):
        if len(set(names := ["/".join(path[-depth:]) for path in paths])) == len(files):
            return names
    return [f"{path[-1]} ({number})" for number, path in enumerate(paths, 1)]
