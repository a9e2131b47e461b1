"""Why two protocols give two numbers: from one to the other, a rule at a time."""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from hotcoco._checks import CHECKS, Checker
from hotcoco._checks.evidence import Evidence
from hotcoco._core.curves import UNDEFINED
from hotcoco._core.settings import Settings
from hotcoco._core.summary import SummaryRow, score_of
from hotcoco._data.dataset import Dataset
from hotcoco._protocols.settings import (
    fitted_to,
    geometry_named,
    protocol_named,
    read_options,
    settings_for,
    split_options,
)
from hotcoco._utils.tables import strict_json, text_table
from hotcoco._version import __version__
from hotcoco.evaluation import score
from hotcoco.io import _readers as readers
from hotcoco.result._data import EvaluationData

__all__ = ["Reconciliation", "reconcile"]

_MEANINGS = {
    "crowds": "which objects count",
    "limit": "how many detections count",
    "thresholds": "the overlap that a match needs",
    "matcher": "which object a detection takes",
    "integration": "how the curve becomes a number",
    "tail": "the curve after the last detection",
    "precision": "float32 or float64 arithmetic",
    "similarity": "how overlap is measured",
}


@dataclass(frozen=True, repr=False)
class Reconciliation:
    """The way from one protocol's AP to another's. `str()` gives it as a table.

    Attributes
    ----------
    from_protocol, to_protocol : str
        The two protocols' names.
    steps : list of dict
        The starting point, and then each rule in which the two differ. Each has the `rule`, the `AP` once that rule
        and all before it are changed, and the `change` that it makes. An undefined AP is -1.
    notes : list of str
        Why a protocol's own program may have printed yet another number.
    """

    from_protocol: str
    to_protocol: str
    steps: list[dict[str, Any]]
    notes: list[str]

    @property
    def stats(self) -> dict[str, float]:
        """The first AP as `from`, the last as `to`, and their `difference`."""
        first, last = self.steps[0]["AP"], self.steps[-1]["AP"]
        return {"from": first, "to": last, "difference": last - first}

    def to_dict(self) -> dict[str, Any]:
        """Give everything as strict JSON.

        Returns
        -------
        dict
            It has `version`, `from`, `to`, `steps`, `stats` and `notes`.
        """
        names = {"version": __version__, "from": self.from_protocol, "to": self.to_protocol}
        document: dict[str, Any] = strict_json(names | {"steps": self.steps, "stats": self.stats, "notes": self.notes})
        return document

    def __str__(self) -> str:
        start, *steps = self.steps
        rows = [["rule", "AP", "change"], [self.from_protocol, f"{start['AP']:.5f}", ""]]
        rows += [[f"  {step['rule']}", f"{step['AP']:.5f}", f"{step['change']:+.5f}"] for step in steps]
        rows += [[self.to_protocol, f"{self.stats['to']:.5f}", f"{self.stats['difference']:+.5f}"]]
        meanings = ["what changes", "", *(_MEANINGS[step["rule"]] for step in steps), ""]
        lines = [f"{line}  {each}".rstrip() for line, each in zip(text_table(rows).splitlines(), meanings, strict=True)]
        return "\n\n".join(["\n".join(lines), *(f"Note: {note}" for note in self.notes)])

    __repr__ = __str__


def reconcile(
    gt: object, dt: object, from_protocol: str, to_protocol: str, *, iou_type: str | None = None, **options: Any
) -> Reconciliation:
    """Go from one protocol to another, changing one rule at a time, and measure what each does to AP.

    Parameters
    ----------
    gt, dt : object
        The ground truth and the detections, in any form that `evaluate` takes.
    from_protocol, to_protocol : str
        Any two protocols that share a geometry, such as "coco" and "ultralytics".
    iou_type : str, optional
        What to compare, as for `evaluate`.
    **options
        The other options of `evaluate`. They apply to both protocols.

    Returns
    -------
    Reconciliation
        Its first and last AP are exactly those that `evaluate` gives for the two protocols.

    Raises
    ------
    InputError
        If an input or an option cannot be used, or a protocol does not score this `iou_type`.

    Examples
    --------
    >>> steps = reconcile("examples/instances.json", "examples/boxes.json", "voc", "voc07").steps
    >>> [step["rule"] for step in steps]
    ['voc', 'thresholds', 'integration', 'similarity']
    """
    scoring, reading = split_options(options)
    a, b = protocol_named(from_protocol), protocol_named(to_protocol)
    if iou_type is None:  # A protocol that is made for one geometry decides.
        iou_type = geometry_named(None, a if len(a.geometries or ()) == 1 else b).name
    ends = [
        (own.name, {name: value for name, value in scoring.items() if name in own.options or name not in other.options})
        for own, other in ((a, b), (b, a))
    ]
    source, target = (settings_for(name, iou_type, given) for name, given in ends)
    fields = tuple(dict.fromkeys(a.annotation_fields + b.annotation_fields))
    how = read_options(target if source.geometry.is_scale_free else source, reading)
    how = dataclasses.replace(how, annotation_fields=fields)
    truth = readers.read_ground_truth(gt, how)
    source, target = (fitted_to(truth, each, given) for each, (_, given) in zip((source, target), ends, strict=True))
    return _walk(truth, readers.read_predictions(dt, truth, how), source, target)


class _Rule(NamedTuple):
    """The fields that change together: of the settings, of the protocol, and of its matcher."""

    name: str
    settings: Collection[str] = ()
    protocol: Collection[str] = ()
    matcher: Collection[str] = ()

    def values_in(self, of: Settings) -> list[dict[str, Any]]:
        parts = (of, self.settings), (of.protocol, self.protocol), (of.protocol.matcher, self.matcher)
        return [{name: getattr(part, name) for name in names} for part, names in parts]

    def applied(self, to: Settings, of: Settings) -> Settings:
        settings, protocol, matcher = self.values_in(of)
        changed = dataclasses.replace(to.protocol, **protocol, matcher=to.protocol.matcher._replace(**matcher))
        return to._replace(**settings, protocol=changed)


_OBJECTS = _Rule("crowds", ["area_ranges", "options"], ["prepare", "expand"])


def _rules_between(source: Settings, target: Settings) -> Iterator[_Rule]:
    """List the rules that differ, but for those about which objects count."""
    tail, integration = _Rule("tail", protocol=["ramps_down"]), _Rule("integration", protocol=["integrate"])
    for rule in (
        _Rule("limit", ["max_dets"], ["limit"]),
        _Rule("thresholds", ["iou_thrs"], matcher=["is_strict"]),
        _Rule("matcher", matcher=["rule", "ties_in_input_order"]),
        # Only a way to integrate that draws a tail can show what the tail does.
        *((integration, tail) if target.protocol.ramps_down else (tail, integration)),
    ):
        if rule.values_in(source) != rule.values_in(target):
            yield rule
    if type(source.geometry) is not type(target.geometry):
        exact = {each.geometry.approximates or type(each.geometry) for each in (source, target)}
        yield _Rule("precision" if len(exact) == 1 else "similarity", ["geometry"], matcher=["threshold_type"])


def _walk(truth: Dataset, predictions: Dataset, source: Settings, target: Settings) -> Reconciliation:
    source, target = (each._replace(max_dets=each.max_dets[-1:]) for each in (source, target))
    # Going back from the target leaves to the first step whatever no rule names, so both ends are exact.
    stages, settings = list[tuple[str, Settings]](), target
    for rule in reversed(list(_rules_between(source, target))):
        stages.insert(0, (rule.name, settings))
        settings = rule.applied(settings, source)
    if _OBJECTS.values_in(source) != _OBJECTS.values_in(target):
        stages.insert(0, (_OBJECTS.name, settings))
    stages = [(source.protocol.name, source), *stages]
    scores, notes = [], []
    for _, settings in stages:
        data = score(truth, predictions, settings, _Skipping(["federated"] if settings is source else CHECKS))
        scores.append(_ap(data))
        notes += data.remarks() if settings is source or settings is target else []
    changes = [0.0, *(0.0 if UNDEFINED in pair else pair[1] - pair[0] for pair in pairwise(scores))]
    steps = [
        {"rule": name, "AP": ap, "change": change}
        for (name, _), ap, change in zip(stages, scores, changes, strict=True)
    ]
    return Reconciliation(source.protocol.name, target.protocol.name, steps, list(dict.fromkeys(notes)))


def _ap(data: EvaluationData) -> float:
    return score_of(SummaryRow("AP", "AP"), data.settings.protocol.integrate(data.table, data.settings), data.settings)


class _Skipping(Checker):
    """The inputs are checked once, and whoever compares protocols needs no advice on which to use."""

    def __init__(self, skipped: Collection[str]) -> None:
        super().__init__()
        self._skipped = skipped

    def run(self, evidence: Evidence, *, skip: Collection[str] = ()) -> None:
        super().run(evidence, skip=self._skipped)
