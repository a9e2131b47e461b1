"""Whether two evaluations measure the same thing. Comparisons and baselines both ask."""

import reprlib
from collections.abc import Mapping
from typing import Any

_CHOICES = ("image_ids", "category_ids")  # The fingerprint shows whether they chose the same.
_NOT_RULES = (*_CHOICES, "category_map")  # Each model may have labels of its own.


def mismatch(a: Mapping[str, Any], b: Mapping[str, Any]) -> str | None:
    """Say why the scores of two `Result.to_dict()` do not measure the same thing, if they do not."""
    differing = [key for key, value in b["settings"].items() if a["settings"].get(key, value) != value]
    for key in differing:
        if key not in _NOT_RULES:
            return f"their {key} differs, {reprlib.repr(a['settings'][key])} and {reprlib.repr(b['settings'][key])}"
    fingerprints = a.get("fingerprint"), b.get("fingerprint")
    if fingerprints[0] == fingerprints[1] is not None:
        fields = a.get("fields_fingerprint"), b.get("fields_fingerprint")
        if None in fields or fields[0] == fields[1]:
            return None
        return (
            "they were scored on different ground truth: its objects are the same, but not the fields of its images "
            f"or categories that the protocol {b['settings']['protocol']} reads"
        )
    for key in _CHOICES:
        if key in differing:
            return f"their {key} differ"
    if None in fingerprints:
        return None
    return "they were scored on different ground truth, with the fingerprints {} and {}".format(*fingerprints)
