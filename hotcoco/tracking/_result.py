"""What `evaluate` returns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.tables import Cells, html_table, text_table
from hotcoco.tracking._combine import combine
from hotcoco.tracking._frames import Scores

_PERCENTAGES = ("HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDF1")
_COUNTS = ("IDSW", "Frag", "MT", "ML", "CLR_FP", "CLR_FN")


class TrackingResult:
    """A tracker's scores, under TrackEval's field names. It prints as a table.

    `stats` holds the fields of all sequences combined, and `sequences` those of each by name.
    Scores are fractions, and HOTA's fields are means over its thresholds. `removed` holds for each
    sequence how many rows of `"gt"` and of `"tracker"` the preprocessing of `benchmark` removed.
    """

    __module__ = "hotcoco.tracking"

    def __init__(self, benchmark: str, scores: dict[str, Scores], removed: dict[str, dict[str, int]]) -> None:
        self._scores = scores
        self._combined = combine(scores.values())
        self.benchmark = benchmark
        self.removed = removed
        self.sequences = {name: _averaged(fields) for name, fields in scores.items()}
        self.stats = _averaged(self._combined)

    def per_threshold(self, sequence: str | None = None) -> dict[str, NDArray[Any]]:
        """HOTA's fields at each of `HOTA_THRESHOLDS`, for one sequence or for all combined."""
        if sequence is not None and sequence not in self._scores:
            raise KeyError(f"the sequence {sequence!r} was not scored")
        scores = self._combined if sequence is None else self._scores[sequence]
        return {field: values.copy() for field, values in scores.items() if isinstance(values, np.ndarray)}

    def to_dict(self) -> dict[str, Any]:
        """`{"sequences": {name: {field: value}}, "combined": {field: value}}`, as strict JSON."""
        sequences = {name: dict(fields) for name, fields in self.sequences.items()}
        return {"sequences": sequences, "combined": dict(self.stats)}

    def __str__(self) -> str:
        return f"{text_table(self._cells())}\n\n{self._preprocessing()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._preprocessing())

    def _cells(self) -> Cells:
        rows = [["Sequence", *_PERCENTAGES, *_COUNTS]]
        for name, fields in [*self.sequences.items(), ("COMBINED", self.stats)]:
            percentages = (f"{100 * fields[field]:.1f}" for field in _PERCENTAGES)
            rows.append([name, *percentages, *(str(fields[field]) for field in _COUNTS)])
        return rows

    def _preprocessing(self) -> str:
        gt, tracker = (sum(counts[side] for counts in self.removed.values()) for side in ("gt", "tracker"))
        return f"{self.benchmark} preprocessing removed {gt} ground-truth and {tracker} tracker rows."


def _averaged(scores: Scores) -> dict[str, float]:
    return {field: float(value.mean()) if isinstance(value, np.ndarray) else value for field, value in scores.items()}
