from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_Int32s: TypeAlias = NDArray[np.int32]
_Int64s: TypeAlias = NDArray[np.int64]

@disjoint_base
class Side:
    def __new__(
        cls,
        image: _Int32s,
        category: _Int32s,
        score: NDArray[np.float64] | None,
        num_images: int,
        num_categories: int,
        pooled: bool,
    ) -> Side: ...
    def work_to_rank(self) -> _Int64s | None: ...
    def rank(self, first: int, last: int) -> None: ...

def group_by_cell(
    gt: Side, dt: Side, max_det: int
) -> tuple[_Int32s, _Int32s, _Int64s, _Int64s, _Int64s, _Int32s, _Int32s]: ...
