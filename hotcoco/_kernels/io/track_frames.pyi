from typing import Any

import numpy as np
from numpy.typing import NDArray

def pack_frames(text: bytes, start: int) -> tuple[bytes, bytes, int] | None: ...
def unpack_frames(counts: bytes, frames: NDArray[np.uint32], compresses: bool) -> list[Any]: ...
