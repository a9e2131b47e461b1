"""All that looks wrong in a dataset, and its statistics. This needs no model, so it reads the inputs themselves."""

import collections
import dataclasses
from dataclasses import dataclass
from typing import Any

from hotcoco._checks.dataset import RULES, Document, flaws_of, id_of, objects_by
from hotcoco._checks.documents import document_of
from hotcoco._data.shapes import ShapeKind
from hotcoco._geometry import GEOMETRIES
from hotcoco._geometry.boxes import Boxes
from hotcoco._utils.errors import InputError, collected_warnings
from hotcoco._utils.tables import one_line
from hotcoco.analysis._common import NOT_IN_JSON, Analysis, Row
from hotcoco.analysis._labels import LabelIssues, label_issues
from hotcoco.evaluation import evaluate
from hotcoco.result import Result

_EXAMPLES = 3


@dataclass(frozen=True)
class Finding:
    """One kind of flaw in a dataset.

    Attributes
    ----------
    check : str
        The name of the check that found it.
    severity : {"error", "warning"}
        An error stops an evaluation, or makes it score something else than the file says.
    message : str
        What was seen.
    count : int
        How many records have the flaw. It is 1 for a warning of the evaluation, whose message says more.
    examples : list of str
        The first few of those records.
    """

    __module__ = "hotcoco.analysis"

    check: str
    severity: str
    message: str
    count: int = 1
    examples: list[str] = dataclasses.field(default_factory=list)


@dataclass(frozen=True, repr=False, eq=False)
class DataCheck(Analysis):
    """What `check` found.

    Attributes
    ----------
    stats : dict
        The numbers of `errors` and `warnings`; of `images`, `categories`, `objects`, `crowds` and
        `images_without_objects`; and `most_objects_in_an_image`.
    findings : list of Finding
        The errors, and then the warnings.
    per_class : list of dict
        Each category's `id`, `name` and number of `objects`.
    label_issues : LabelIssues or None
        The labels that the results cast doubt on, for a person to review. None without results.
    notes : tuple of str
        What is worth knowing and is no flaw, such as which split was read.
    """

    __module__ = "hotcoco.analysis"

    findings: list[Finding]
    per_class: list[Row]
    label_issues: LabelIssues | None = dataclasses.field(default=None, metadata=NOT_IN_JSON)
    notes: tuple[str, ...] = dataclasses.field(default=(), metadata=NOT_IN_JSON)

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as strict JSON.

        Returns
        -------
        dict
            It has `stats`, `findings` and `per_class`, and with results also `label_issues`.
        """
        doubts = {} if self.label_issues is None else {"label_issues": self.label_issues.to_dict()}
        return super().to_dict() | {"findings": list(map(dataclasses.asdict, self.findings))} | doubts

    def __str__(self) -> str:
        lines = [", ".join(f"{key.replace('_', ' ')}: {count:,}" for key, count in list(self.stats.items())[2:])]
        lines += [f"note: {note}" for note in self.notes]
        for each in self.findings:
            count = f" ({each.count:,})" if each.examples else ""
            lines += [f"{each.severity}, {each.check}{count}: {each.message}", *(f"  {text}" for text in each.examples)]
        text = "\n".join(map(one_line, lines if self.findings else [*lines, "Nothing looks wrong."]))
        return text if self.label_issues is None else f"{text}\n\n{self.label_issues}"


def check(gt: object, results: object = None, iou_type: str | None = None, **options: Any) -> DataCheck:
    """Look for flaws in ground truth, and report all of them at once.

    Besides reading every record, this runs the checks behind the warnings of `evaluate`.

    Parameters
    ----------
    gt : object
        The ground truth, in any form that `evaluate` takes.
    results : object, optional
        Detections, to check that they fit the ground truth, and to look for wrong labels.
    iou_type : str, optional
        What is to be compared, as for `evaluate`.
    **options
        The other options of `evaluate`.

    Returns
    -------
    DataCheck
        The findings, with counts and examples, and the dataset's statistics.

    Raises
    ------
    InputError
        If `gt` cannot be read as a dataset at all.

    Examples
    --------
    >>> import hotcoco
    >>> hotcoco.analysis.check("examples/instances.json").stats["errors"]
    0
    """
    with collected_warnings():  # Reading for the evaluation gives the same ones.
        gt, document = document_of(gt, iou_type, options)
    with collected_warnings() as caught:
        try:
            result = evaluate(gt, [] if results is None else results, iou_type, **options)
            refusals = []
        except InputError as error:
            result = None
            refusals = [Finding("evaluation", "error", str(error))]
    with collected_warnings():  # The findings say the same.
        scored = iou_type if result is None else result.settings["iou_type"]
        findings = _record_findings(document, GEOMETRIES.get(scored or "", Boxes).kind) + refusals
    findings += [Finding(each._check or "evaluation", "warning", str(each)) for each in caught]
    findings.sort(key=lambda finding: finding.severity)
    by_class = objects_by(document, "category_id")
    per_class = [
        {"id": each.get("id"), "name": each.get("name"), "objects": by_class[id_of(each)]}
        for each in document.categories
    ]
    doubts = None if results is None else _doubts(result)
    notes = () if result is None else tuple(result.notes)
    return DataCheck(_statistics(document, findings), findings, per_class, doubts, notes)


def _doubts(result: Result | None) -> LabelIssues | None:
    try:
        return None if result is None else label_issues(result)
    except InputError:  # It has no meaning under these options.
        return None


def _record_findings(document: Document, kind: ShapeKind) -> list[Finding]:
    examples = collections.defaultdict(list)
    for rule, example in flaws_of(document, kind):
        examples[rule].append(example)
    return [
        Finding(name, rule.severity, f"{rule.message}.", len(examples[name]), examples[name][:_EXAMPLES])
        for name, rule in RULES.items()
        if name in examples
    ]


def _statistics(document: Document, findings: list[Finding]) -> dict[str, int]:
    by_image, errors = objects_by(document, "image_id"), sum(each.severity == "error" for each in findings)
    return {
        "errors": errors,
        "warnings": len(findings) - errors,
        "images": len(document.images),
        "categories": len(document.categories),
        "objects": len(document.annotations),
        "crowds": sum(each.get("iscrowd") in (1, "1") for each in document.annotations),
        "images_without_objects": sum(not by_image[id_of(each)] for each in document.images),
        "most_objects_in_an_image": max(by_image.values(), default=0),
    }
