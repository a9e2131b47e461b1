from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

def build_records(
    cells: Any,
    verdicts: Any,
    gt_counted: NDArray[np.uint64],
    pairs: NDArray[np.void],
    num_thresholds: int,
    keys: tuple[list[Any], list[Any], list[Any], Any],
    gt_ids: tuple[list[Any], NDArray[np.float64]],
    dt_ids: tuple[list[Any], NDArray[np.float64], list[Any]],
) -> list[dict[str, Any] | None]: ...

@disjoint_base
class RecordReader:
    def __new__(cls, max_det: int) -> RecordReader: ...
    @property
    def num_thresholds(self) -> int: ...
    def read(self, records: Sequence[Any], offset: int, positions: list[int]) -> tuple[int, int]: ...
    def columns(self) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.uint64], NDArray[np.uint64]]: ...
