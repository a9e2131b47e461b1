"""A fast drop-in for pycocotools that gives the same bits."""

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
