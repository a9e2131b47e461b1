"""What `evaluate` returns, and merging several of those."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotcoco._family.scores import Scores, fingerprint_of
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.tables import Cells, html_table, text_table
from hotcoco.tracking._combine import average, pool
from hotcoco.tracking._events import Decisions, events_of
from hotcoco.tracking._frames import Fields

_PERCENTAGES = ("HOTA", "DetA", "AssA", "LocA", "MOTA", "MOTP", "IDF1")
_COUNTS = ("IDSW", "Frag", "MT", "ML", "CLR_FP", "CLR_FN")


class TrackingResult(Scores):
    """A tracker's scores, under TrackEval's field names. `evaluate` and `TrackingEval` make it. It prints as a table.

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
    sequences : dict
        The fields of each sequence, by name. By class, each score is the mean over the classes of its ground truth.
    benchmark : str
        As given.
    removed : dict
        As given.

    Notes
    -----
    The fields are these. `to_dict()` also has `sequences`, and `stats` again under `combined`. By class, it has
    `pooled` too.

    - HOTA: `HOTA`, `DetA`, `AssA`, `DetRe`, `DetPr`, `AssRe`, `AssPr`, `LocA`, `OWTA`, `HOTA_TP`, `HOTA_FN`, `HOTA_FP`,
      `HOTA(0)`, `LocA(0)` and `HOTALocA(0)`.
    - CLEAR: `MOTA`, `MOTP`, `MODA`, `CLR_Re`, `CLR_Pr`, `MTR`, `PTR`, `MLR`, `sMOTA`, `CLR_F1`, `FP_per_frame`,
      `MOTAL`, `CLR_TP`, `CLR_FN`, `CLR_FP`, `IDSW`, `MT`, `PT`, `ML`, `Frag`, `CLR_Frames` and `MOTP_sum`.
    - Identity: `IDF1`, `IDR`, `IDP`, `IDTP`, `IDFN` and `IDFP`.
    - Counts: `Dets`, `GT_Dets`, `IDs` and `GT_IDs`.

    py-motmetrics has `mota`, `idf1`, `idp` and `idr` in lower case, and other names for these:

    - `recall` and `precision` are `CLR_Re` and `CLR_Pr`.
    - `num_switches`, `num_misses`, `num_false_positives` and `num_fragmentations` are `IDSW`, `CLR_FN`, `CLR_FP` and
      `Frag`.
    - `num_detections`, `num_objects`, `num_predictions` and `num_unique_objects` are `CLR_TP`, `GT_Dets`, `Dets` and
      `GT_IDs`.
    - `mostly_tracked`, `partially_tracked` and `mostly_lost` are `MT`, `PT` and `ML`.
    """

    __module__ = "hotcoco.tracking"

    _CLASS_SCORES = _PERCENTAGES
    _UNDEFINED = None  # MOTA can be -1.
    _ERROR_COUNTS = (
        "IDSW",
        "Frag",
        "ML",
        "MLR",
        "CLR_FP",
        "CLR_FN",
        "FP_per_frame",
        "IDFN",
        "IDFP",
        "HOTA_FN",
        "HOTA_FP",
    )

    # Earlier releases' pickles lack these.
    _by_class: Mapping[int, dict[str, Fields]] = {}  # Each class's fields for each sequence.
    _class_names: Mapping[int, str] = {}
    _are_classes_chosen = True  # If not, a mean is over those that have ground truth.
    _decisions: dict[str, dict[int | None, Decisions]] | None = None
    _truths: list[int] | None = None

    def __init__(self, benchmark: str, scores: dict[str, Fields], removed: dict[str, dict[str, int]]) -> None:
        self._scores = scores
        self._combined = pool(list(scores.values()))
        self.benchmark = benchmark
        self.removed = removed
        self.sequences = {name: _over_thresholds(fields) for name, fields in scores.items()}

    @functools.cached_property
    def stats(self) -> dict[str, float]:
        """The fields of all sequences combined. By class, each score is the mean over the classes."""
        return _over_thresholds(self._combined)

    @property
    def per_class(self) -> list[dict[str, Any]]:
        """A dict for each class: its `id`, `name` and fields over all sequences. Empty unless scored by class."""
        return [
            {"id": key, "name": self._class_names.get(key, str(key)), **_over_thresholds(_pooled(scores))}
            for key, scores in self._by_class.items()
        ]

    @property
    def settings(self) -> dict[str, Any]:
        """The `benchmark`, whether the scores are `by_class`, and the `classes` that were chosen, if any."""
        classes = list(self._by_class) if self._by_class and self._are_classes_chosen else None
        return {"benchmark": self.benchmark, "by_class": bool(self._by_class), "classes": classes}

    @property
    def fingerprint(self) -> str | None:
        """A checksum of each sequence's ground truth."""
        return None if self._truths is None else fingerprint_of(self._truths)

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
        result = TrackingResult(self.benchmark, self._by_class[class_id], self.removed)
        if self._decisions is not None:
            own = {name: each[class_id] for name, each in self._decisions.items() if class_id in each}
            result._decisions = {name: {class_id: decisions} for name, decisions in own.items()}
        return result

    def events(self) -> dict[str, NDArray[Any]]:
        """List what CLEAR decided for each ground truth and each tracked object.

        Returns
        -------
        dict of str to ndarray
            A table, by sequence and frame: `sequence`, `frame`, `event` ("match", "switch", "miss" or "fp"), `gt_id`,
            `track_id`, the `previous_track_id` that the ground truth matched, and `similarity`. By class it also has
            `class_id`. An id that is absent is -1, or None among strings, and a similarity NaN.

        Raises
        ------
        InputError
            For a result that a hotcoco before 0.3 saved.

        Examples
        --------
        >>> from hotcoco.tracking import evaluate
        >>> events = evaluate("examples/tracking/gt", "examples/tracking/tracker").events()
        >>> events["frame"][events["event"] == "switch"].tolist()
        [5, 5]
        """
        if self._decisions is None:
            raise InputError("this result has kept no events: score the tracks again")
        return events_of(self._decisions)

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

    def __str__(self) -> str:
        return f"{text_table(self._cells())}\n\n{self._preprocessing()}"

    def _repr_html_(self) -> str:
        return html_table(self._cells(), self._preprocessing())

    def _title(self) -> str:
        return "Tracking by class" if self._by_class else f"Tracking under the rules of {self.benchmark}"

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"sequences": self.sequences, "combined": self.stats}
        if self._by_class:
            details["pooled"] = self.pooled
        return details

    def _main_stats(self) -> list[str]:
        return [*_PERCENTAGES, *_COUNTS]

    def _num_objects(self, row: Mapping[str, Any]) -> int:
        return int(row["GT_Dets"])

    def _class_cells(self) -> Cells:
        return self._cells()

    def _cells(self) -> Cells:
        if self._by_class:
            heading, named = "Class", [(fields["name"], fields) for fields in self.per_class]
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


def result_by_class(
    benchmark: str, by_class: dict[int, dict[str, Fields]], removed: dict[str, dict[str, int]], *, are_chosen: bool
) -> TrackingResult:
    """Make the result whose scores are means over the chosen classes, or else over those of the ground truth."""
    sequences = {}
    for name in removed:
        classes = _with_rows([scores[name] for scores in by_class.values()])
        sequences[name] = average(classes, [fields["GT_Dets"] > 0 for fields in classes])
    result = TrackingResult(benchmark, sequences, removed)
    result._by_class, result._are_classes_chosen = by_class, are_chosen
    classes = [_pooled(scores) for scores in by_class.values()]
    result._combined = average(classes, [are_chosen or fields["GT_Dets"] > 0 for fields in classes])
    return result


def combine(sequences: Iterable[Fields | TrackingResult]) -> Fields:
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
    classes: dict[int | None, list[Fields]] = {}
    chosen: set[int] = set()
    for item in [sequences] if isinstance(sequences, TrackingResult) else sequences:
        if isinstance(item, TrackingResult):
            chosen.update(item._by_class if item._are_classes_chosen else ())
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
    pooled = {key: pool(scores) for key, scores in classes.items()}
    return average(list(pooled.values()), [key in chosen or fields["GT_Dets"] > 0 for key, fields in pooled.items()])


def _pooled(by_sequence: Mapping[str, Fields]) -> Fields:
    return pool(_with_rows(list(by_sequence.values())))


def _with_rows(parts: list[Fields]) -> list[Fields]:
    """Most videos lack most classes. Such parts are all alike, and change no sum and no mean."""
    return [fields for fields in parts if fields["GT_Dets"] or fields["Dets"]] or parts[:1]


def _over_thresholds(scores: Fields) -> dict[str, float]:
    return {field: float(value.mean()) if isinstance(value, np.ndarray) else value for field, value in scores.items()}
