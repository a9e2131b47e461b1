"""One result or several named ones, as the plots and the report take them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from hotcoco._data.table import sorted_ids
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.result._result import Result

Models: TypeAlias = Result | Mapping[str, Result]


def named(models: Models) -> dict[str, Result]:
    """Give the results by name. A result that comes alone has an empty one."""
    if isinstance(models, Result):
        return {"": models}
    if not isinstance(models, Mapping) or not all(isinstance(each, Result) for each in models.values()):
        raise InputTypeError("give a Result from hotcoco.evaluate, or a dict from each model's name to its Result")
    results = {str(name): result for name, result in models.items()}
    if not results or len(results) < len(models):
        raise InputError("give at least one model, and each with a name of its own")
    return results


def with_same_classes(results: Sequence[Result]) -> list[Result]:
    """Let comparable results list the same classes. One streamed without `gt` has only the labels that it has seen."""
    records = {record["id"]: record for result in results for record in result._data.classes}
    every = [records[key] for key in sorted_ids(records)]
    return [
        result if len(result._data.classes) == len(every) else Result(result._data.with_categories(every))
        for result in results
    ]
