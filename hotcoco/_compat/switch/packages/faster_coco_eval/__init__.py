"""hotcoco, standing in for faster_coco_eval."""

import sys

from hotcoco._compat.stand_ins.faster_coco_eval.cocoeval import COCO, COCOeval_faster
from hotcoco._compat.switch.borrowing import borrow as _borrow

from .core import coco, mask
from .core import faster_eval_api as cocoeval
from .version import __author__, __version__

_borrow(__name__)

__all__ = ["COCO", "COCOeval_faster", "__author__", "__version__", "coco", "cocoeval", "init_as_pycocotools", "mask"]


def init_as_pycocotools() -> None:
    """Make `pycocotools` give this package's classes, which are hotcoco's, so the switch stays in force."""
    modules = {"": sys.modules[__name__], ".coco": coco, ".cocoeval": cocoeval, ".mask": mask}
    sys.modules.update({f"pycocotools{suffix}": module for suffix, module in modules.items()})
