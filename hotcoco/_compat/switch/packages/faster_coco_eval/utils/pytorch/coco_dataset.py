"""`faster_coco_eval.utils.pytorch.coco_dataset`, by hotcoco."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import torchvision

from hotcoco._compat.switch.borrowing import borrow as _borrow

from ... import init_as_pycocotools

_borrow(__name__)


class FasterCocoDetection(torchvision.datasets.CocoDetection):  # type: ignore[misc]
    """torchvision's dataset, whose `coco` is faster_coco_eval's."""

    def __init__(
        self,
        root: str | PathLike[str],
        annFile: str,
        transform: Callable[..., Any] | None = None,
        target_transform: Callable[..., Any] | None = None,
        transforms: Callable[..., Any] | None = None,
    ) -> None:
        init_as_pycocotools()
        super().__init__(root, annFile, transform, target_transform, transforms)
