import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.tracking.frames import Overlaps

def on_distractors(overlaps: Overlaps, is_distractor: NDArray[np.bool_], num_tracked: int) -> NDArray[np.bool_]: ...
