"""One model's result or several named ones, as the plots and the report take them."""

from collections.abc import Mapping
from typing import TypeVar

from hotcoco._utils.errors import InputError, InputTypeError

_Result = TypeVar("_Result")


def named(models: _Result | Mapping[str, _Result], kind: type[_Result]) -> dict[str, _Result]:
    """Give the results by name. A result that comes alone has an empty one."""
    if isinstance(models, kind):
        return {"": models}
    if not isinstance(models, Mapping) or not all(isinstance(each, kind) for each in models.values()):
        raise InputTypeError("give a Result from hotcoco.evaluate, or a dict from each model's name to its Result")
    results = {str(name): result for name, result in models.items()}
    if not results or len(results) < len(models):
        raise InputError("give at least one model, and each with a name of its own")
    return results
