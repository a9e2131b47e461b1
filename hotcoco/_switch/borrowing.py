"""How a module of the stand-in package takes its names from one of hotcoco's."""

import sys
from collections.abc import Iterable
from types import ModuleType


def borrow(stand_in: str, source: ModuleType, names: Iterable[str]) -> None:
    """Give the module `stand_in` these names of `source`.

    Assigning to one assigns in `source` too. Programs patch `pycocotools.cocoeval.Params`, for
    instance, and expect `COCOeval` to use the patch.
    """
    borrowed = {name: getattr(source, name) for name in names}

    class WriteThrough(ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name in borrowed:
                setattr(source, name, value)

    module = sys.modules[stand_in]
    vars(module).update(borrowed)
    module.__class__ = WriteThrough
