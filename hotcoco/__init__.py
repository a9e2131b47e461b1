"""A fast drop-in for pycocotools that gives the same bits."""

from hotcoco._errors import HotcocoWarning
from hotcoco._version import __version__

__all__ = ["HotcocoWarning", "__version__"]
