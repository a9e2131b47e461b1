from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

@disjoint_base
class Reader:
    @property
    def values(self) -> NDArray[Any]: ...
    @property
    def kinds(self) -> NDArray[np.uint8]: ...
    @property
    def objects(self) -> list[Any] | None: ...

@final
class NumberReader(Reader):
    def __new__(cls, key: str, count: int, keep_objects: bool) -> NumberReader: ...

@final
class VectorReader(Reader):
    def __new__(cls, key: str, count: int, width: int) -> VectorReader: ...

@final
class LabelReader(Reader):
    def __new__(cls, key: str, count: int) -> LabelReader: ...
    @property
    def code_of(self) -> dict[Any, int]: ...

def read_records(records: list[Any], readers: tuple[Reader, ...], describe: Callable[[int], str]) -> None: ...
def group(keys: Iterable[_Key], values: Iterable[_Value]) -> defaultdict[_Key, list[_Value]]: ...
