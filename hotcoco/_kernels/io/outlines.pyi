from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class FieldValues:
    def __new__(
        cls, key: str, values: NDArray[np.float64], kinds: NDArray[np.uint8], codes: NDArray[np.int32] | None = None
    ) -> FieldValues: ...

def join_members(text: NDArray[np.uint8], starts: NDArray[np.int64], quoted_key: bytes) -> bytes: ...
def parse_header(text: bytes) -> Any: ...
def build_records(
    outlines: Any, rows: NDArray[np.int32], fields: list[FieldValues | None], count: int
) -> list[dict[str, Any]] | None: ...
