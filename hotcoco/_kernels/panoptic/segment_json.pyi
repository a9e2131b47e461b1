import numpy as np
from numpy.typing import NDArray

def lift_segments(text: bytes) -> tuple[bytes, list[NDArray[np.void]]] | None: ...
