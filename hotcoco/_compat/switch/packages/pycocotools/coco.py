"""`pycocotools.coco`, by hotcoco."""

import copy  # noqa: F401
import itertools  # noqa: F401
import json  # noqa: F401
import os  # noqa: F401
import sys  # noqa: F401
import time  # noqa: F401
from collections import defaultdict  # noqa: F401

import numpy as np  # noqa: F401

import hotcoco.coco as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

__version__ = "2.0"

_borrow(__name__, _source, ["COCO", "maskUtils", "_isArrayLike"])
