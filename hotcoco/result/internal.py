"""What the plots and the report share: one model's result or several named ones. It is not public."""

from collections.abc import Mapping

from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco.result._result import Result


def named(models: Result | Mapping[str, Result]) -> dict[str, Result]:
    """Give the results by name. A result that comes alone has an empty one."""
    if isinstance(models, Result):
        return {"": models}
    if not isinstance(models, Mapping) or not all(isinstance(each, Result) for each in models.values()):
        raise InputTypeError("give a Result from hotcoco.evaluate, or a dict from each model's name to its Result")
    results = {str(name): result for name, result in models.items()}
    if not results or len(results) < len(models):
        raise InputError("give at least one model, and each with a name of its own")
    return results
