"""A fast drop-in for pycocotools that gives identical results."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from hotcoco import _kernels  # noqa: F401  An unbuilt tree says so at once.
from hotcoco._utils.errors import (
    HotcocoWarning,
    InputError,
    InputJSONError,
    InputLengthError,
    InputMismatchError,
    InputOverflowError,
    InputTypeError,
    MissingFieldError,
)
from hotcoco._version import __version__

if TYPE_CHECKING:
    from hotcoco import mask, metrics, primitives, rle
    from hotcoco._compat.switch import init_as, init_as_pycocotools
    from hotcoco.coco import COCO
    from hotcoco.cocoeval import COCOeval, Params
    from hotcoco.evaluation import evaluate
    from hotcoco.reconciliation import reconcile
    from hotcoco.result import Result
    from hotcoco.streaming import StreamingEval

__all__ = [
    "COCO",
    "COCOeval",
    "HotcocoWarning",
    "InputError",
    "InputJSONError",
    "InputLengthError",
    "InputMismatchError",
    "InputOverflowError",
    "InputTypeError",
    "MissingFieldError",
    "Params",
    "Result",
    "StreamingEval",
    "__version__",
    "evaluate",
    "init_as",
    "init_as_pycocotools",
    "mask",
    "metrics",
    "primitives",
    "reconcile",
    "rle",
]

# Stored pickles name modules that have moved. This folder answers for them.
__path__.append(os.path.join(__path__[0], "_migrations"))

# Each part loads when it is first used, so that a data loader's worker pays for `mask` alone.
_MODULE_OF = {
    "COCO": "coco",
    "COCOeval": "cocoeval",
    "Params": "cocoeval",
    "Result": "result",
    "StreamingEval": "streaming",
    "evaluate": "evaluation",
    "init_as": "_compat.switch",
    "init_as_pycocotools": "_compat.switch",
    "reconcile": "reconciliation",
}
_MODULES = {
    *_MODULE_OF.values(),
    "analysis",
    "io",
    "lvis",
    "mask",
    "metrics",
    "panoptic",
    "plot",
    "primitives",
    "report",
    "rle",
    "semantic",
    "testing",
    "torchmetrics",
    "tracking",
    "vos",
}


def __getattr__(name: str) -> Any:
    module_name = _MODULE_OF.get(name, name)
    if module_name not in _MODULES:
        raise AttributeError(f"module 'hotcoco' has no attribute {name!r}")
    module = importlib.import_module(f"hotcoco.{module_name}")
    return globals().setdefault(name, getattr(module, name) if name in _MODULE_OF else module)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
