"""A fast drop-in for pycocotools that gives the same bits."""

import importlib
from types import ModuleType

from hotcoco import mask, metrics, primitives
from hotcoco._errors import HotcocoWarning
from hotcoco._switch import init_as_pycocotools
from hotcoco._version import __version__
from hotcoco.coco import COCO
from hotcoco.cocoeval import COCOeval, Params
from hotcoco.evaluation import evaluate
from hotcoco.result import Result
from hotcoco.streaming import StreamingEval

__all__ = [
    "COCO",
    "COCOeval",
    "HotcocoWarning",
    "Params",
    "Result",
    "StreamingEval",
    "__version__",
    "evaluate",
    "init_as_pycocotools",
    "mask",
    "metrics",
    "primitives",
]


def __getattr__(name: str) -> ModuleType:
    """`hotcoco.plot` and the families work after `import hotcoco`, but load only when they are first used."""
    if name not in ("lvis", "panoptic", "plot", "testing", "tracking"):
        raise AttributeError(f"module 'hotcoco' has no attribute {name!r}")
    return importlib.import_module(f"hotcoco.{name}")
