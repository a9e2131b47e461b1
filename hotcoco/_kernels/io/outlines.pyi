from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class FieldValues:
    def __new__(
        cls, key: str, values: NDArray[np.float64], kinds: NDArray[np.uint8], codes: NDArray[np.int32] | None = None
    ) -> FieldValues: ...

@final
class RecordBuilder:
    def __new__(cls, outlines: Any, fields: list[FieldValues | None], count: int) -> RecordBuilder: ...
    def build(self, rows: list[int]) -> list[dict[str, Any]] | None: ...

def join_members(text: NDArray[np.uint8], starts: NDArray[np.int64], quoted_key: bytes) -> bytes: ...
def parse_header(text: bytes) -> Any: ...
