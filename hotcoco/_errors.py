"""How the library reports a probable mistake, and a missing optional dependency."""

import importlib
import os
import sys
import warnings
from types import FrameType, ModuleType

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class HotcocoWarning(UserWarning):
    """The input has a well-defined result, but is probably a mistake."""

    __module__ = "hotcoco"


def warn(message: str) -> None:
    """Give a `HotcocoWarning` that points at the caller's line, however deep in the library we are."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, HotcocoWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras, or say how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing. It comes with the [{extra}] extra: "
            f'run `pip install ".[{extra}]"` in a clone of hotcoco, or `pip install {module.partition(".")[0]}`',
            name=error.name,
        ) from None
