"""Why two protocols give two numbers: from one to the other, a rule at a time."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hotcoco._checks import CHECKS, Checker
from hotcoco._core.curves import UNDEFINED
from hotcoco._core.evaluation_data import EvaluationData
from hotcoco._core.limits import risen_for
from hotcoco._core.settings import Settings, exceeding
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
from hotcoco._protocols.ultralytics.geometries import EXACT_FORMS
from hotcoco._utils.errors import InputError
from hotcoco._utils.tables import strict_json, text_table
from hotcoco._version import __version__
from hotcoco.evaluation import score
from hotcoco.io.internal import readers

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
# The inputs are checked once, and whoever compares protocols needs no advice on which to use.
_CHECKS_OF_INPUTS = {name: check for name, check in CHECKS.items() if name != "federated"}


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

    Notes
    -----
    The rule "crowds" also covers difficult objects, verified labels and a hierarchy. "thresholds" also covers whether
    reaching a threshold is enough for a match.

    Examples
    --------
    >>> steps = reconcile("examples/instances.json", "examples/boxes.json", "voc", "voc07").steps
    >>> [step["rule"] for step in steps]
    ['voc', 'thresholds', 'integration', 'similarity']
    """
    scoring, reading = split_options(options)
    a, b = protocol_named(from_protocol), protocol_named(to_protocol)
    has_iou_type = iou_type is not None
    if iou_type is None:  # A protocol that is made for one geometry decides.
        iou_type = geometry_named(None, a if len(a.geometries or ()) == 1 else b).name
    ends = [
        (own.name, {name: value for name, value in scoring.items() if name in own.options or name not in other.options})
        for own, other in ((a, b), (b, a))
    ]
    source, target = (settings_for(name, iou_type, given) for name, given in ends)
    if source.geometry.kind is not target.geometry.kind:
        kinds = f"{a.name} scores {source.geometry.kind.plural}, and {b.name} {target.geometry.kind.plural}"
        raise InputError(f"{kinds}, so no files can be scored by both")
    fields = tuple(dict.fromkeys(a.selector.annotation_fields + b.selector.annotation_fields))
    how = read_options(target if source.geometry.is_scale_free else source, reading, has_iou_type=has_iou_type)
    how = dataclasses.replace(how, annotation_fields=fields, screen=None)  # Each step has its own.
    truth, predictions = readers.read_inputs(gt, dt, how)
    source, target = (fitted_to(truth, each, given) for each, (_, given) in zip((source, target), ends, strict=True))
    return _walk(truth, predictions, source, target)


def _with_records(settings: Settings, **records: Any) -> Settings:
    return settings._replace(protocol=settings.protocol._replace(**records))


def _stages(source: Settings, target: Settings) -> Iterator[tuple[str, Settings]]:
    """Take over the target's records one after another, and give the settings after each that differs."""
    ours, theirs = source.protocol, target.protocol
    now = source
    if (ours.selector, source.area_ranges) != (theirs.selector, target.area_ranges):
        now = _with_records(now, selector=theirs.selector)
        now = now._replace(area_ranges=target.area_ranges, area_names=target.area_names, options=target.options)
        yield "crowds", now
    if (ours.limit, source.max_dets) != (theirs.limit, target.max_dets):
        now = _with_records(now, limit=theirs.limit)._replace(max_dets=target.max_dets)
        yield "limit", now
    # Rounding the thresholds belongs with the geometry's rounding, which comes last.
    is_strict = [each.matcher.least_matching is exceeding for each in (ours, theirs)]
    if source.iou_thrs != target.iou_thrs or is_strict[0] != is_strict[1]:
        least_matching = (theirs if any(is_strict) else ours).matcher.least_matching
        now = _with_records(now, matcher=ours.matcher._replace(least_matching=least_matching))
        now = now._replace(iou_thrs=target.iou_thrs)
        yield "thresholds", now
    matcher = theirs.matcher._replace(least_matching=now.protocol.matcher.least_matching)
    if matcher != now.protocol.matcher:
        now = _with_records(now, matcher=matcher)
        yield "matcher", now
    # A tail is taken off before the way to integrate changes, and put on after that.
    for rule, integrator in (
        ("tail", ours.integrator.without_tail if ours.integrator != theirs.integrator else None),
        ("integration", theirs.integrator.without_tail if ours.integrator != theirs.integrator else None),
        ("integration" if theirs.integrator.without_tail is None else "tail", theirs.integrator),
    ):
        if integrator not in (None, now.protocol.integrator):
            now = _with_records(now, integrator=integrator)
            yield rule, now
    geometries = {type(source.geometry), type(target.geometry)}
    if len(geometries) > 1:
        only_rounds = len({EXACT_FORMS.get(each, each) for each in geometries}) == 1
        yield "precision" if only_rounds else "similarity", target


def _walk(truth: Dataset, predictions: Dataset, source: Settings, target: Settings) -> Reconciliation:
    source, target = (risen_for(truth, each._replace(max_dets=each.max_dets[-1:])) for each in (source, target))
    stages = [(source.protocol.name, source), *_stages(source, target)]
    if len(stages) > 1:  # The last step also takes whatever no rule names, so both ends are exact.
        stages[-1] = stages[-1][0], target
    scores, notes = [], []
    for _, settings in stages:
        screen = settings.protocol.selector.screen
        loaded = truth if screen is None else screen(truth, predictions, settings)
        data = score(loaded, predictions, settings, Checker(_CHECKS_OF_INPUTS if settings is source else {}))
        scores.append(_ap(data))
        notes += data.remarks() if settings is source or settings is target else []
    changes = [0.0, *(0.0 if UNDEFINED in pair else pair[1] - pair[0] for pair in pairwise(scores))]
    steps = [
        {"rule": name, "AP": ap, "change": change}
        for (name, _), ap, change in zip(stages, scores, changes, strict=True)
    ]
    return Reconciliation(source.protocol.name, target.protocol.name, steps, list(dict.fromkeys(notes)))


def _ap(data: EvaluationData) -> float:
    return score_of(SummaryRow("AP", "AP"), data.settings.integrate(data.table), data.settings)
