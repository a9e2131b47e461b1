"""Running one scenario under pycocotools and under hotcoco, and comparing what comes back and what is printed."""

import contextlib
import functools
import importlib
import inspect
import io
import re
import traceback
import warnings
from types import SimpleNamespace

from hotcoco import HotcocoWarning
from hotcoco._compat.switch.finder import STAND_INS
from hotcoco.testing._difference import first_difference


def library(package):
    coco, cocoeval, mask = (importlib.import_module(f"{package}.{name}") for name in ("coco", "cocoeval", "mask"))
    return SimpleNamespace(name=package, COCO=coco.COCO, COCOeval=cocoeval.COCOeval, Params=cocoeval.Params, mask=mask)


REFERENCE, OURS = library("pycocotools"), library("hotcoco")


def observe(call):
    """What a call returns, what it prints with the times masked, and the messages of its `HotcocoWarning`s."""
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stdout(io.StringIO()) as text:
        warnings.simplefilter("always")
        value = call()
    messages = [str(warning.message) for warning in caught if warning.category is HotcocoWarning]
    return value, re.sub(r"t=\d+\.(\d+)s", lambda time: f"t=?.{'?' * len(time[1])}s", text.getvalue()), messages


def assert_identical(expected, found, name="result"):
    __tracebackhide__ = True
    if difference := first_difference(expected, found):
        raise AssertionError(difference.describe(name))


def assert_same(scenario):
    """`scenario(lib)` returns and prints the same under both libraries. Gives hotcoco's warnings."""
    __tracebackhide__ = True
    expected, expected_text, _ = observe(lambda: scenario(REFERENCE))
    found, found_text, messages = observe(lambda: scenario(OURS))
    assert expected is not None, "the scenario returns nothing to compare"
    assert_identical(expected, found)
    assert_identical(expected_text, found_text, "printed")
    return messages


def same_in_both(scenario):
    """Make a test of a scenario whose first argument is the library. pytest or Hypothesis gives the others."""

    @functools.wraps(scenario)
    def test(**arguments):
        __tracebackhide__ = True
        assert_same(lambda lib: scenario(lib, **arguments))

    signature = inspect.signature(scenario)
    others = [p.replace(kind=p.KEYWORD_ONLY) for p in list(signature.parameters.values())[1:]]
    test.__signature__ = signature.replace(parameters=others)
    return test


def raised(call):
    """The name of the exception that a caller would catch, or else the result.

    Only an error that comes out of a library counts. A typo in the scenario would be the same on both sides.
    """
    try:
        return call()
    except Exception as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        if not any(module.partition(".")[0] in {"hotcoco", *STAND_INS} for module in modules):
            raise
        return type(error).__name__
