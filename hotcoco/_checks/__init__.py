"""The one table of checks for input that has a well-defined score, but is probably a mistake. Every door runs it.

A check is a function from the `Evidence` of an evaluation to a message, or None. It changes no number. A warning that
cries wolf is worse than none, so a check must stay silent on good data and on an honestly bad model. It must also be
quick: one that would look at every detection looks at a sample.
"""

import enum
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from hotcoco._checks import alignment, detections, labels, objects, shapes
from hotcoco._checks.evidence import Evidence
from hotcoco._kernels.masks.masks import Masks
from hotcoco._utils.errors import warn


class When(enum.Enum):
    ALWAYS = enum.auto()  # Loops pass over ordinary boxes: see `_kernels/common/ordinary_boxes.pxd`.
    NOW_AND_THEN = enum.auto()  # In a loop, on batches 1, 2, 4, 8 and so on.
    WHOLE = enum.auto()  # Never on one batch of a loop, which may honestly look like this.


class Check(NamedTuple):
    find: Callable[[Evidence], str | None]
    when: When = When.ALWAYS
    explained_by: Collection[str] = ()  # It is skipped if one of these has found the cause already.


_PLAIN_CAUSES = ("unknown category", "nan", "negative size", "normalised", "padding")

CHECKS = {
    "unknown category": Check(labels.unknown_category),
    "federated": Check(objects.looks_federated),
    "id 0": Check(objects.zero_id),
    "padding": Check(objects.padding),
    "nan": Check(shapes.not_a_number),
    "negative size": Check(shapes.negative_size),
    "crossed corners": Check(shapes.crossed_corners, When.NOW_AND_THEN),
    "normalised": Check(shapes.normalised),
    "empty masks": Check(shapes.empty_masks, When.WHOLE),
    "nothing counts": Check(objects.nothing_counts, When.WHOLE),
    "object area": Check(objects.unusable_area, When.NOW_AND_THEN, _PLAIN_CAUSES),
    "missing scale": Check(objects.keypoints_without_area, When.NOW_AND_THEN),
    "over the limit": Check(objects.more_than_the_limit, When.NOW_AND_THEN),
    "detection area": Check(detections.overflowed_area, When.NOW_AND_THEN, _PLAIN_CAUSES),
    "few images": Check(detections.few_images, When.WHOLE),
    "repeated detections": Check(detections.repeated, When.NOW_AND_THEN),
    "scores": Check(detections.uninformative_scores, When.WHOLE),
    "misaligned": Check(alignment.misaligned, When.NOW_AND_THEN, _PLAIN_CAUSES),
}


def _findings(evidence: Evidence, checks: Mapping[str, Check], *, is_due: bool) -> Iterator[tuple[str, str]]:
    """Run the checks, and give the name and the message of each that finds something."""
    runs = {When.ALWAYS: True, When.NOW_AND_THEN: is_due or evidence.is_whole, When.WHOLE: evidence.is_whole}
    found: set[str] = set()
    for name, check in checks.items():
        if runs[check.when] and found.isdisjoint(check.explained_by) and (message := check.find(evidence)):
            found.add(name)
            yield name, message


class Checker:
    """Gives the warnings of one evaluation, or of all the batches of a loop."""

    def __init__(self, checks: Mapping[str, Check] = CHECKS) -> None:
        self._checks = checks
        self._runs = 0
        self.warnings_given = 0
        self._first_messages: dict[str, str] = {}

    def run(self, evidence: Evidence, *, skip: Collection[str] = ()) -> None:
        """Run the table. `skip` names checks whose warning the caller has given."""
        if not evidence.settings.keeps_accidents:
            shapes.require_one_mask_size(evidence)
            shapes.require_one_form_of_track(evidence)
        for side in (evidence.inputs.gt, evidence.inputs.dt):
            if isinstance(side.shapes, Masks):
                side.shapes.give_warnings()
        is_due = self.is_due_next()
        self._runs += 1
        if evidence.is_whole:
            self._first_messages.clear()
        for name, message in _findings(evidence, self._checks, is_due=is_due):
            if name not in skip:
                self.warn(name, message)

    def is_due_next(self) -> bool:
        """Tell whether the next batch gets the checks that run now and then."""
        return (self._runs + 1).bit_count() == 1

    def pass_over(self) -> None:
        """Count a batch in which the caller knows that the checks of every batch would find nothing."""
        self._runs += 1

    def warn(self, name: str, message: str) -> None:
        """Repeat a check's first message. A mistake recurs in every batch, and Python shows the same text once."""
        self.warnings_given += 1
        warn(self._first_messages.setdefault(name, message), name)
