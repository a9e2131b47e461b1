"""The CI gate of `hotcoco eval`: floors on scores, and limits on their fall from a baseline."""

import argparse
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from hotcoco._utils.errors import InputError, warn
from hotcoco._utils.tables import Cells, cell, signed
from hotcoco.cli.common import BAD_INPUT, BELOW_FLOOR, Failure, check_floor, named_numbers
from hotcoco.io._sources.files import name_of, read_json
from hotcoco.result import Result

Document: TypeAlias = Mapping[str, Any]

_CLASS_SCORES = ("AP", "AP50", "AP75", "AR", "F1")
_EVERY_CLASS = "*"
_USUAL_MIN_OBJECTS = 10
_ROUNDING = 1e-12


def add_gate_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "CI gate", "A NAME, here and in --fail-under, is a score such as AP50, or a class's as in AP/person or 'AP/*'."
    )
    group.add_argument("--baseline", metavar="FILE", help="compare with an earlier output of --json")
    group.add_argument(
        "--max-drop",
        metavar="NAME=AMOUNT",
        type=lambda word: named_numbers(word, "NAME=AMOUNT, such as AP=0.005"),
        action="extend",
        default=[],
        help="exit with 1 if this score has dropped from the baseline's by more than AMOUNT",
    )
    group.add_argument(
        "--min-objects",
        metavar="N",
        type=int,
        default=_USUAL_MIN_OBJECTS,
        help=f"do not judge a class with fewer objects (default: {_USUAL_MIN_OBJECTS})",
    )


def read_baseline(arguments: argparse.Namespace) -> Document | None:
    """Check the flags and the baseline, before the long work."""
    for name, amount in arguments.max_drop:
        if not 0 <= amount < 1:
            raise InputError(f"--max-drop: {name}={amount:g} is not a fraction from 0 to 1. One point of AP is 0.01")
    if arguments.baseline is None:
        if arguments.max_drop:
            raise InputError("--max-drop needs --baseline FILE, an earlier output of `hotcoco eval --json`")
        return None
    baseline: Document = read_json(arguments.baseline)
    if not _is_document(baseline):
        raise InputError(f"{name_of(arguments.baseline)} is not a baseline: make one with `hotcoco eval --json`")
    return baseline


def _is_document(found: Any) -> bool:
    forms = {"settings": dict, "images": dict, "stats": dict, "per_class": list}
    if not isinstance(found, dict) or not all(isinstance(found.get(key), form) for key, form in forms.items()):
        return False
    if not all(isinstance(row, dict) and isinstance(row.get("id"), int | float | str) for row in found["per_class"]):
        return False
    scores = [*found["stats"].values(), *(row.get(key) for row in found["per_class"] for key in _CLASS_SCORES)]
    # VOC 2007 adds up eleven elevenths, which is a little more than 1.
    return all(score is None or (isinstance(score, int | float) and -1 <= score <= 1 + 1e-9) for score in scores)


def require_comparable(baseline: Document, document: Document, path: str) -> None:
    from hotcoco.analysis._compare import mismatch  # A run without a baseline need not load the analyses.

    reason, counts = mismatch(baseline, document), [each["images"].get("scored") for each in (baseline, document)]
    if reason is None and counts[0] != counts[1]:
        reason = "they have {} and {} images".format(*counts)
    if reason is not None:
        raise InputError(
            f"the baseline {name_of(path)} cannot be compared with this run: {reason}. "
            "If the change is intended, score the baseline's model again"
        )
    if baseline.get("fingerprint") is None:
        warn(f"the baseline {name_of(path)} has no fingerprint, so it may be for other ground truth. Make it again")


def changes(baseline: Mapping[str, float], stats: Mapping[str, float]) -> dict[str, dict[str, float | None]]:
    """Give each score's `baseline`, `value` and `change`."""
    pairs = {key: (defined(baseline.get(key)), defined(now)) for key, now in stats.items()}
    return {
        key: {"baseline": before, "value": now, "change": None if before is None or now is None else now - before}
        for key, (before, now) in pairs.items()
    }


def change_cells(rows: Mapping[str, Mapping[str, Any]]) -> Cells:
    body = ([key, cell(row["baseline"]), cell(row["value"]), signed(row["change"])] for key, row in rows.items())
    return [["score", "baseline", "now", "change"], *body]


def defined(score: float | None) -> float | None:
    return None if score is None or score == -1 else float(score)


class _Score(NamedTuple):
    name: str
    now: float | None
    before: float | None


def failures(arguments: argparse.Namespace, result: Result, baseline: Document | None) -> list[Failure]:
    """Judge the floors and the drops."""
    found = []
    for flag, limits in ("--fail-under", arguments.fail_under), ("--max-drop", arguments.max_drop):
        for name, limit in limits:
            for each in _named(flag, name, result, baseline or {"stats": {}, "per_class": []}, arguments.min_objects):
                if isinstance(each, Failure):
                    found.append(each)
                elif flag == "--max-drop":
                    found += _check_drop(each, limit)
                else:
                    found += check_floor(each.name, limit, {each.name: each.now}, None)
    return found


def _named(flag: str, name: str, result: Result, baseline: Document, min_objects: int) -> Iterator[_Score | Failure]:
    """Find the scores that a name stands for, and say what is not judged. A class's name alone means its AP."""
    if name in result.stats:
        yield _Score(name, defined(result.stats[name]), defined(baseline["stats"].get(name)))
        return
    key, _, wanted = name.partition("/")
    key, wanted = (key, wanted) if key in _CLASS_SCORES and wanted else ("AP", name)
    classes = result.per_class
    rows = [row for row in classes if wanted in (row["name"], _EVERY_CLASS)]
    if not (rows := rows or [row for row in classes if str(row["id"]) == wanted]):
        lacking = f"class with the name or id {wanted!r}"
        if wanted == name:
            lacking = f"score named {name!r}, only {', '.join(result.stats)}, and a class's as in AP/NAME"
        yield Failure(BAD_INPUT, f"{flag}: there is no {lacking}")
        return
    before, judged = {row["id"]: row.get(key) for row in baseline["per_class"]}, max(min_objects, 1)
    yield from (
        _Score(f"{key}/{row['name']}", row[key], before.get(row["id"])) for row in rows if row["num_gt"] >= judged
    )
    if skipped := sum(row["num_gt"] < judged for row in rows):
        which = f"{skipped} of {len(rows)} classes" if len(rows) > 1 else "the class"
        yield Failure(0, f"{flag} {name} skips {which}, with fewer than {judged} objects (--min-objects)")


def _check_drop(score: _Score, amount: float) -> list[Failure]:
    name, now, before = score
    if now is None or before is None:
        return [
            Failure(BAD_INPUT, f"--max-drop: {name} is undefined in {'this run' if now is None else 'the baseline'}")
        ]
    if before - now <= amount + _ROUNDING:
        return []
    message = f"{name} fell by {before - now:.4g}, from {before:.4f} to {now:.4f}, and may fall by {amount:g} at most"
    return [Failure(BELOW_FLOOR, message)]
