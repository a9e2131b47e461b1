"""What `evaluate` returns, and merging several of those."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.tables import Cells, html_table, text_table
from hotcoco._version import __version__
from hotcoco.tracking._combine import average, pool
from hotcoco.tracking._frames import Scores

_PERCENTAGES = ("HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDF1")
_COUNTS = ("IDSW", "Frag", "MT", "ML", "CLR_FP", "CLR_FN")


class TrackingResult:
    """A tracker's scores, under TrackEval's field names. `evaluate` makes it, and it prints as a table.

    Scores are fractions, and HOTA's fields are means over its thresholds.

    Parameters
    ----------
    benchmark : str
        Whose preprocessing was applied.
    scores : dict
        Each sequence's fields by its name, with HOTA's at each threshold.
    removed : dict
        For each sequence, how many rows of `"gt"` and of `"tracker"` the preprocessing removed.

    Attributes
    ----------
    stats : dict
        The fields of all sequences combined. By class, each score is the mean over the classes.
    sequences : dict
        The fields of each sequence, by name. By class, each score is the mean over the classes that occur in it.
    benchmark : str
        As given.
    removed : dict
        As given.
    """

    __module__ = "hotcoco.tracking"

    # Each class's scores for each sequence. Pickles of results that are not by class lack it.
    _by_class: Mapping[int, dict[str, Scores]] = {}

    def __init__(self, benchmark: str, scores: dict[str, Scores], removed: dict[str, dict[str, int]]) -> None:
        self._scores = scores
        self._combined = pool(list(scores.values()))
        self.benchmark = benchmark
        self.removed = removed
        self.sequences = {name: _over_thresholds(fields) for name, fields in scores.items()}
        self.stats = _over_thresholds(self._combined)

    @property
    def per_class(self) -> list[dict[str, float]]:
        """A dict for each class, with its `id` and its fields over all sequences. Empty unless scored by class."""
        return [{"id": key, **_over_thresholds(_pooled(scores))} for key, scores in self._by_class.items()]

    @property
    def pooled(self) -> dict[str, float]:
        """The fields with every box weighing the same, whatever its class. Unless scored by class, `stats`."""
        if not self._by_class:
            return dict(self.stats)
        return _over_thresholds(pool([_pooled(scores) for scores in self._by_class.values()]))

    def for_class(self, class_id: int) -> "TrackingResult":
        """Give the result of one class.

        Parameters
        ----------
        class_id : int
            An `id` of `per_class`.

        Returns
        -------
        TrackingResult
            With that class's `stats`, `sequences` and `per_threshold`.

        Raises
        ------
        KeyError
            If the class was not scored.
        """
        if class_id not in self._by_class:
            raise KeyError(f"the class {class_id!r} was not scored")
        return TrackingResult(self.benchmark, self._by_class[class_id], self.removed)

    def per_threshold(self, sequence: str | None = None) -> dict[str, NDArray[np.float64 | np.int64]]:
        """Give HOTA's fields at each of `HOTA_THRESHOLDS`.

        Parameters
        ----------
        sequence : str, optional
            A sequence's name. By default, all combined.

        Returns
        -------
        dict
            An array for each field.

        Raises
        ------
        KeyError
            If the sequence was not scored.
        """
        if sequence is not None and sequence not in self._scores:
            raise KeyError(f"the sequence {sequence!r} was not scored")
        scores = self._combined if sequence is None else self._scores[sequence]
        return {field: values.copy() for field, values in scores.items() if isinstance(values, np.ndarray)}

    def to_dict(self) -> dict[str, Any]:
        """Give the scores as strict JSON.

        Returns
        -------
        dict
            `version`, `stats`, `sequences`, and `combined`, which repeats `stats`. By class, also `per_class`
            and `pooled`.
        """
        sequences = {name: dict(fields) for name, fields in self.sequences.items()}
        document = {"version": __version__, "stats": dict(self.stats), "sequences": sequences}
        by_class = {"per_class": self.per_class, "pooled": self.pooled} if self._by_class else {}
        return {**document, "combined": dict(self.stats), **by_class}

    def __str__(self) -> str:
        return f"{text_table(self._cells())}\n\n{self._preprocessing()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._preprocessing())

    def _cells(self) -> Cells:
        if self._by_class:
            heading, named = "Class", [(str(fields["id"]), fields) for fields in self.per_class]
            named += [("AVERAGE", self.stats), ("POOLED", self.pooled)]
        else:
            heading, named = "Sequence", [*self.sequences.items(), ("COMBINED", self.stats)]
        rows = [[heading, *_PERCENTAGES, *_COUNTS]]
        for name, fields in named:
            percentages = (f"{100 * fields[field]:.1f}" for field in _PERCENTAGES)
            rows.append([name, *percentages, *(str(fields[field]) for field in _COUNTS)])
        return rows

    def _preprocessing(self) -> str:
        gt, tracker = (sum(counts[side] for counts in self.removed.values()) for side in ("gt", "tracker"))
        rules = "Preprocessing" if self._by_class else f"{self.benchmark} preprocessing"
        return f"{rules} removed {gt} ground-truth and {tracker} tracker rows."


def result_by_class(by_class: dict[int, dict[str, Scores]], removed: dict[str, dict[str, int]]) -> TrackingResult:
    """Make the result whose scores are means over the classes. As under MOT15, no class is a distractor."""
    sequences = {}
    for name in removed:
        classes = [scores[name] for scores in by_class.values()]
        sequences[name] = average([fields for fields in classes if fields["GT_Dets"] or fields["Dets"]] or classes)
    result = TrackingResult("MOT15", sequences, removed)
    result._by_class = by_class
    result._combined = average([_pooled(scores) for scores in by_class.values()])
    result.stats = _over_thresholds(result._combined)
    return result


def combine(sequences: Iterable[Scores | TrackingResult]) -> Scores:
    """Merge the scores of several sequences as TrackEval does: the counts add up, and the scores follow from them.

    Parameters
    ----------
    sequences : iterable of dict or TrackingResult
        What `hota`, `clear` or `identity` gave for each sequence, where one dict may hold the fields of several
        metrics; or results of `evaluate`. Results by class are merged class by class, and then averaged.

    Returns
    -------
    dict
        The same fields, with HOTA's as arrays over `HOTA_THRESHOLDS`.

    Raises
    ------
    InputError
        If there is nothing to merge, or the items are not from the same metrics.

    Examples
    --------
    >>> from hotcoco.tracking import identity
    >>> found, lost = identity([[1]], [[7]], [[[1.0]]]), identity([[1, 2, 3]], [[]], [[]])
    >>> combine([found, lost])["IDR"]
    0.25
    """
    classes: dict[int | None, list[Scores]] = {}
    for item in [sequences] if isinstance(sequences, TrackingResult) else sequences:
        if isinstance(item, TrackingResult):
            for key, scores in item._by_class.items() or [(None, item._scores)]:
                classes.setdefault(key, []).extend(scores.values())
        elif isinstance(item, Mapping):
            classes.setdefault(None, []).append(item)
        else:
            raise InputTypeError(f"combine takes a list of results or of dicts of scores, not of {type(item).__name__}")
    if classes.keys() <= {None}:
        return pool(classes.get(None, []))
    if None in classes:
        raise InputError("combine cannot merge results by class with other scores")
    return average([pool(scores) for scores in classes.values()])


def _pooled(by_sequence: Mapping[str, Scores]) -> Scores:
    return pool(list(by_sequence.values()))


def _over_thresholds(scores: Scores) -> dict[str, float]:
    return {field: float(value.mean()) if isinstance(value, np.ndarray) else value for field, value in scores.items()}
