"""How a module of a stand-in package takes its names from one of hotcoco's."""

import importlib
import importlib.util
import opcode
import os
import sys
from collections.abc import Iterable, Mapping
from types import FrameType, ModuleType

from hotcoco._compat.switch import VERIFY_VARIABLE
from hotcoco._compat.switch.finder import lacking


def borrow(
    stand_in: str,
    source: ModuleType | None = None,
    names: Iterable[str] = (),
    on_demand: Mapping[str, str] | None = None,
) -> None:
    """Give the module `stand_in` these names of `source`, and let the names that it lacks explain themselves.

    Assigning to one assigns in `source` too. Programs patch `pycocotools.cocoeval.Params`, for instance, and expect
    `COCOeval` to use the patch. `on_demand` maps further names to submodules that only the real package has.
    """
    borrowed = {name: getattr(source, name) for name in names}

    class StandIn(ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name in borrowed:
                setattr(source, name, value)

        def __getattr__(self, name: str) -> object:
            if on_demand and name in on_demand and importlib.util.find_spec(f"{stand_in}.{on_demand[name]}"):
                return getattr(importlib.import_module(f"{stand_in}.{on_demand[name]}"), name)
            raise _missing(stand_in, name, sys._getframe(1))

    module = sys.modules[stand_in]
    vars(module).update(borrowed)
    module.__class__ = StandIn
    if VERIFY_VARIABLE in os.environ:
        from hotcoco._compat.switch.verify.watching import watch

        watch(module)


def _missing(stand_in: str, name: str, caller: FrameType) -> Exception:
    # `from module import name` would replace an AttributeError's message by its own.
    if caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]:
        return ImportError(lacking(f"cannot import name {name!r} from {stand_in!r}", stand_in), name=stand_in)
    return AttributeError(lacking(f"module {stand_in!r} has no attribute {name!r}", stand_in))
