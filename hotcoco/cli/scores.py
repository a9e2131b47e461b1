"""What every command that scores a model does with its `Scores`: print them in some form, and judge them."""

import argparse
from collections.abc import Mapping, Sequence
from typing import Any

from hotcoco._family.scores import Scores
from hotcoco._utils.tables import text_table
from hotcoco.cli import gate, markdown
from hotcoco.cli.common import Failure, add_output_flags, finish


def add_score_flags(parser: argparse.ArgumentParser, *, per_class: bool = True) -> None:
    """Add the flags that `gate.read_baseline` and `report` read. Without `per_class`, the table has the classes."""
    if per_class:
        parser.add_argument("--per-class", action="store_true", help="add a table with a row for each class")
    parser.set_defaults(per_class=False)
    gate.add_floor_flag(parser)
    add_output_flags(parser, markdown=True)
    gate.add_gate_flags(parser)


def report(
    arguments: argparse.Namespace,
    model: str,
    result: Scores,
    baseline: gate.Document | None,
    *,
    texts: Sequence[str] = (),
    additions: Mapping[str, Any] = {},
    notes: Sequence[str] = (),
) -> int:
    """Print the scores of the predictions that `model` names, and give the exit status.

    `texts` follow the tables, `additions` go into the JSON, and `notes` to standard error.
    """
    document = dict(additions)
    tables = []
    if baseline is not None:
        gate.require_comparable(baseline, result, arguments.baseline)
        document["baseline"] = gate.changes(baseline, result)
        tables.append(gate.change_cells({name: document["baseline"][name] for name in result._main_stats()}))
    elif arguments.markdown:
        tables.append(result._cells())
    if arguments.per_class:
        tables.append(result._class_cells())

    failures = [Failure(0, f"note: {note}") for note in notes]
    if arguments.fail_under or arguments.max_drop:
        failures += gate.failures(arguments, result, additions, baseline)
    if arguments.markdown:
        parts = [*map(markdown.table, tables), *map(markdown.verbatim, texts)]
        text = markdown.summary(arguments, f"{model}: {result._title()}", failures, parts)
    else:
        text = "\n\n".join([str(result), *map(text_table, tables), *texts])
    return finish(arguments, text, lambda: result.to_dict() | document, failures)
