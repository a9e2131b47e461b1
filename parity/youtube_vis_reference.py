"""YouTube-VIS's evaluator, as mmdetection ships it, under the names of the original. The benchmarks use it too."""

import functools
import importlib.util
from types import SimpleNamespace

import numpy as np

from parity.other_references import unpacked


class _OldNumpy:
    """NumPy with the `float` that it had until 1.24."""

    float = float

    def __getattr__(self, name):
        setattr(self, name, getattr(np, name))
        return getattr(np, name)


def _module(name):
    path = unpacked("mmdet==3.3.0") / f"mmdet/evaluation/functional/{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.np = _OldNumpy()
    return module


@functools.cache
def reference():
    scoring = _module("ytviseval")
    return SimpleNamespace(YTVOS=_module("ytvis").YTVIS, YTVOSeval=scoring.YTVISeval, Params=scoring.Params)


def evaluated(package, gt, results, **params):
    """Run the usual five calls, with the reference or with its stand-in."""
    truth = package.YTVOS(gt)
    evaluator = package.YTVOSeval(truth, truth.loadRes(results), "segm")
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator
