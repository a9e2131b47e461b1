"""What the analyses share: the form of their values, checks of their arguments, and a few steps on arrays."""

import dataclasses
import itertools
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.comparable import mismatch
from hotcoco._utils.errors import InputError, InputTypeError
from hotcoco._utils.sweep import Sweep
from hotcoco._utils.tables import cell, strict_json, text_table
from hotcoco.result import Matches, Result

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Row: TypeAlias = dict[str, Any]
Columns: TypeAlias = dict[str, NDArray[Any]]

NOT_IN_JSON = {"json": False}  # The metadata of a field that is as long as the detections.


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    stats: dict[Any, Any]

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as strict JSON, but for those that hold arrays.

        Returns
        -------
        dict
            It has `stats`, and the other attributes by their names.
        """
        names = [field.name for field in dataclasses.fields(self) if field.metadata != NOT_IN_JSON]
        document: dict[str, Any] = strict_json({name: getattr(self, name) for name in names})
        return document

    def __repr__(self) -> str:
        return str(self) if type(self).__str__ is not object.__str__ else object.__repr__(self)


def require_result(result: object) -> None:
    if not isinstance(result, Result):
        raise InputTypeError(
            f"an analysis takes the Result of hotcoco.evaluate or StreamingEval.compute, not a {type(result).__name__}"
        )


def require_comparable(a: Result, b: Result) -> None:
    require_result(a)
    require_result(b)
    ids_a, ids_b = ([image["id"] for image in each.images] for each in (a, b))
    if ids_a != ids_b:
        raise InputError(
            f"the two results are for different images, {len(ids_a):,} and {len(ids_b):,} with "
            f"{len(set(ids_a) & set(ids_b)):,} in common. Compare each one's subset() of those"
        )
    keys = "settings", "fingerprint", "fields_fingerprint"
    if reason := mismatch(*({key: getattr(each, key) for key in keys} for each in (a, b))):
        raise InputError(f"the two results cannot be compared: {reason}")


def number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or math.isnan(value):
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def fraction(name: str, value: Any, *, may_be_one: bool = True) -> float:
    if not (0 < number(name, value) < 1 or (may_be_one and value == 1)):
        raise InputError(f"{name} must be above 0 and {'at most' if may_be_one else 'below'} 1, not {value!r}")
    return float(value)


def whole_number(name: str, value: Any, lowest: int, highest: float = math.inf) -> int:
    if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
        bounds = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest:,}"
        raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
    return int(value)


def defined(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(value)


def score_of(result: Result, key: str) -> float | None:
    return None if result.stats[key] == -1 else result.stats[key]


def mean_of(rows: Iterable[Row], key: str) -> float | None:
    values = [row[key] for row in rows if row[key] is not None]
    return math.fsum(values) / len(values) if values else None


def class_rows(result: Result, matches: Matches) -> list[Row]:
    """Start each class's row, with its `id`, `name` and `num_gt`."""
    classes, objects = result.categories, matches.objects
    counts = np.bincount(objects["class_index"][~objects["ignored"]], minlength=len(classes))
    return [{"id": each["id"], "name": each["name"], "num_gt": int(counts[at])} for at, each in enumerate(classes)]


def counted(matches: Matches) -> tuple[NDArray[np.intp], Flags]:
    """Find the detections that are not ignored, and flag the true positives among them."""
    status = matches.detections["status"]
    at = np.flatnonzero(status != "ignored")
    return at, (status == "tp")[at]


def best_score(matches: Matches) -> float | None:
    """Find the threshold with the best F1 over all classes. There is none where nothing is found."""
    at, is_hit = counted(matches)
    num_gt = int(np.count_nonzero(~matches.objects["ignored"]))
    return Sweep.of(matches.detections["score"][at], is_hit, num_gt).best_score


def require_fractions(what: str, name: str, values: Floats) -> None:
    outside = values[(values < 0) | (values > 1 + 1e-6)]  # The IoU of equal boxes can round to just above 1.
    if len(outside):
        raise InputError(f"{what} has a meaning only for {name} from 0 to 1, but one is {outside[0]:g}")


def parts_by_class(class_index: Ints, count: int) -> list[slice]:
    """Cut rows that are in order of class."""
    return [slice(*ends) for ends in itertools.pairwise(class_index.searchsorted(np.arange(count + 1)).tolist())]


def order_by(*keys: Ints) -> NDArray[np.intp]:
    """Sort stably by whole numbers of at least 0, the first key first. One packed key sorts faster than several."""
    columns = (*keys, np.arange(len(keys[0])))
    widths = [int(key.max(initial=0)).bit_length() for key in columns]
    if sum(widths) > 63:
        if len(keys) == 1:
            return np.argsort(keys[0], kind="stable")
        order = order_by(*keys[1:])
        return order[order_by(keys[0][order])]
    packed = np.zeros(len(keys[0]), np.int64)
    for key, width in zip(columns, widths, strict=True):
        packed <<= width
        packed |= key
    packed.sort()
    packed &= (1 << widths[-1]) - 1
    return packed.astype(np.intp, copy=False)


def score_ranks(scores: Floats) -> NDArray[np.int64]:
    """Number the distinct scores from the highest down. NaN comes last."""
    falling = np.where(np.isnan(scores), np.inf, -scores)
    order = np.argsort(falling)
    falling, ranks = falling[order], np.zeros(len(scores), np.int64)
    ranks[order[1:]] = np.cumsum(falling[1:] != falling[:-1])
    return ranks


def table(first: str, rows: Iterable[tuple[Any, Mapping[str, Any]]], keys: Sequence[str]) -> str:
    """Print named rows, with a column for each key."""
    return text_table([[first, *keys], *([str(name), *(cell(row[key]) for key in keys)] for name, row in rows)])


def percent(share: float) -> str:
    return f"{100 * share:g}%"
