"""What matching needs to know of each annotation, whatever its geometry."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._data.table import Rows


class Instances(NamedTuple):
    """One side of an evaluation, with an entry for each row of its table. One whose image or category is -1 is out."""

    image: Rows
    category: Rows
    id: NDArray[np.float64]  # NaN for one that is no number.
    area: NDArray[np.float64]
    ignore: NDArray[np.bool_]  # A ground truth that never counts, or a detection that counts only if it matches.
    crowd: NDArray[np.bool_] | None = None  # Ground truth only. It is always free, and is compared by its own rule.
    given_id: NDArray[Any] | None = None  # Ground truth only.
    score: NDArray[np.float64] | None = None  # Detections only.
    origin: Rows | None = None  # Each row's position in the user's input, where that is another.
    shapes: Any = None  # The geometry's, once they are read.

    def void(self) -> NDArray[np.bool_] | None:
        """Flag the rows that can match nothing: their score is NaN, or their row of coordinates is not finite.

        None stands for no such row. Shapes of other forms show their NaNs in their similarities.
        """
        flags: list[Any] = []
        if self.score is not None and np.isnan(self.score.max(initial=0)):
            flags.append(np.isnan(self.score))
        if isinstance(self.shapes, np.ndarray) and not np.isfinite(self.shapes).all():
            flags.append(~np.isfinite(self.shapes).all(axis=1))
        return np.logical_or.reduce(flags) if flags else None
