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
    def objects(self) -> NDArray[np.object_] | None: ...

@final
class NumberReader(Reader):
    def __new__(cls, key: str, count: int, keeps_objects: bool) -> NumberReader: ...

@final
class VectorReader(Reader):
    def __new__(cls, key: str, count: int, width: int) -> VectorReader: ...

def read_records(records: list[Any], readers: tuple[Reader, ...], describe: Callable[[int], str]) -> None: ...
def id_as_number(annotation_id: object) -> float: ...
def private_list(records: Iterable[_Value]) -> list[_Value]: ...
def group(keys: Iterable[_Key], values: Iterable[_Value]) -> defaultdict[_Key, list[_Value]]: ...
