"""`pycocotools.ytvos`, which the fork for YouTube-VIS adds, by hotcoco."""

import copy  # noqa: F401
import itertools  # noqa: F401
import json  # noqa: F401
import time  # noqa: F401
from collections import defaultdict  # noqa: F401

import numpy as np  # noqa: F401

import hotcoco._compat.stand_ins.ytvos as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(__name__, _source, ["YTVOS", "maskUtils"])
