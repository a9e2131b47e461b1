"""Lowering a threshold through every distinct score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Sweep(NamedTuple):
    """What keeping the detections of at least each score gives, from the highest score down."""

    order: NDArray[np.intp]  # The detections, from the best down. No threshold keeps a NaN, so those are left out.
    score: NDArray[np.float64]
    kept: NDArray[np.intp]
    tp: NDArray[np.intp]
    num_gt: int

    @classmethod
    def of(cls, scores: NDArray[np.float64], is_hit: NDArray[np.bool_], num_gt: int) -> "Sweep":
        order = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
        ranked = scores[order]
        # A threshold keeps all of a run of tied scores or none of it, so only the end of each run is a choice.
        ends = np.flatnonzero(ranked != np.append(ranked[1:], np.nan))
        return cls(order, ranked[ends], ends + 1, np.cumsum(is_hit[order], dtype=np.intp)[ends], num_gt)

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.tp / self.kept

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.tp / (self.num_gt or np.nan)

    @property
    def f1(self) -> NDArray[np.float64]:
        return 2 * self.tp / (self.kept + self.num_gt)

    @property
    def best(self) -> int | None:
        """The position of the highest threshold with the best F1. Where nothing is found, there is none."""
        return int(self.f1.argmax()) if self.tp.any() else None

    @property
    def best_score(self) -> float | None:
        best = self.best
        return None if best is None else float(self.score[best])
