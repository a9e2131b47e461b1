import enum

import numpy as np
from numpy.typing import NDArray

class Kind(enum.IntEnum):
    ABSENT = 0
    INTEGER = 1
    FLOAT = 2
    FLOAT32 = 3
    NUMERIC = 4
    UNPARSED = 5

class MaskKind(enum.IntEnum):
    POLYGON_TEXT = 1
    STRING_TEXT = 2
    COUNTS_TEXT = 3

def kinds_in(kinds: NDArray[np.uint8]) -> int: ...
def number_distinct(values: NDArray[np.float64]) -> tuple[NDArray[np.int32], list[int]]: ...
def translate(codes: NDArray[np.int32], table: NDArray[np.int32]) -> NDArray[np.int32]: ...
def count_each(codes: NDArray[np.int32], size: int) -> NDArray[np.int64]: ...
def flag_listed(
    groups: NDArray[np.int32],
    members: NDArray[np.int32],
    starts: NDArray[np.int64],
    listed: NDArray[np.int32],
    num_members: int,
) -> NDArray[np.bool_]: ...
def agree_by_group(groups: NDArray[np.int32], values: NDArray[np.uint64], seen: NDArray[np.uint64]) -> bool: ...
