import numpy as np
from numpy.typing import NDArray

def plain_segments(segments: object) -> NDArray[np.void] | None: ...
